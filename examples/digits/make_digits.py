"""Trains a small network to read smudged 3x5 digits, and writes it as graph.pbtxt.

The graph is checked in, so the example runs without TensorFlow.
"""

from pathlib import Path

import keras
import numpy as np
import tensorflow as tf

FONT = """
###  .#.  ###  ###  #.#  ###  ###  ###  ###  ###
#.#  ##.  ..#  ..#  #.#  #..  #..  ..#  #.#  #.#
#.#  .#.  ###  ###  ###  ###  ###  .#.  ###  ###
#.#  .#.  #..  ..#  ..#  ..#  #.#  .#.  #.#  ..#
###  ###  ###  ###  ..#  ###  ###  .#.  ###  ###
"""


def train() -> keras.Model:
    rows = [[[c == "#" for c in row] for row in line.split()] for line in FONT.strip().split("\n")]
    glyphs = np.array(rows, np.float32).swapaxes(0, 1)
    generator = np.random.default_rng(0)
    digits = generator.integers(10, size=20_000)
    images = glyphs[digits] + generator.normal(0, 0.25, (len(digits), 5, 3))

    keras.utils.set_random_seed(0)
    layers = keras.layers
    model = keras.Sequential(
        [layers.Flatten(), layers.Dense(32, "tanh"), layers.Dense(10, "softmax")]
    )
    model.compile(keras.optimizers.Adam(0.01), "sparse_categorical_crossentropy")
    model.fit(images, digits, batch_size=200, epochs=5, verbose=0)
    return model


def freeze(model: keras.Model) -> tf.Graph:
    w0, b0, w1, b1 = model.get_weights()
    with tf.Graph().as_default() as graph:
        image = tf.compat.v1.placeholder(tf.float32, [None, 5, 3], "image")
        with tf.name_scope("hidden"):
            hidden = tf.tanh(tf.reshape(image, [-1, 15]) @ w0 + b0)
        with tf.name_scope("output"):
            logits = hidden @ w1 + b1
        tf.nn.softmax(logits, name="probabilities")
    return graph


if __name__ == "__main__":
    Path(__file__).with_name("graph.pbtxt").write_text(str(freeze(train()).as_graph_def()))
