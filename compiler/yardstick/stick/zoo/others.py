"""Models of other kinds and sizes than the zoo's, to show whether its speed carries over."""

from typing import Any

import keras
import numpy as np
import tensorflow as tf
from keras import layers

from .freeze import Builder, Model, Rng
from .weights import from_keras, image, normal


def _sequential(rng: Rng, shape: tuple[int, ...], *stack: Any, **options: Any) -> Model:
    net = keras.Sequential([keras.Input(shape[1:]), *stack])
    return from_keras(net, rng, lambda: [normal(rng, *shape)], **options)


def mlp_batch_256(rng: Rng) -> Model:
    hidden = (layers.Dense(width, activation="silu") for width in (300, 150, 75))
    return _sequential(rng, (256, 117), *hidden, layers.Dense(5))


def cnn_odd_channels(rng: Rng) -> Model:
    stack = []
    for width in (13, 27, 55):
        stack += [layers.Conv2D(width, 3, padding="same", activation="elu"), layers.MaxPooling2D()]
    return _sequential(rng, (3, 45, 61, 5), *stack, layers.Flatten(), layers.Dense(11))


def lstm_batch_7(rng: Rng) -> Model:
    return _sequential(rng, (7, 30, 21), layers.LSTM(72), layers.Dense(9), loop_trips=30)


def wavenet(rng: Rng) -> Model:
    """Gated, dilated, causal convolutions over a block of audio."""
    samples = keras.Input((512, 1))
    x = layers.Conv1D(16, 1)(samples)
    for rate in (1, 2, 4, 8, 16, 32):
        both = layers.Conv1D(32, 3, dilation_rate=rate, padding="causal")(x)
        x = x + layers.Conv1D(16, 1)(
            keras.ops.tanh(both[..., :16]) * keras.ops.sigmoid(both[..., 16:])
        )
    net = keras.Model(samples, layers.Conv1D(1, 1)(x))
    return from_keras(net, rng, lambda: [normal(rng, 1, 512, 1)])


def transformer_batch_4(rng: Rng) -> Model:
    x = tokens = keras.Input((50, 96))
    for _ in range(2):
        normalised = layers.LayerNormalization()(x)
        x = x + layers.MultiHeadAttention(3, 32)(normalised, normalised, use_causal_mask=True)
        x = x + layers.Dense(96)(
            layers.Dense(384, activation="relu")(layers.LayerNormalization()(x))
        )
    return from_keras(keras.Model(tokens, x), rng, lambda: [normal(rng, 4, 50, 96)])


def _classifier(application: Any, rng: Rng, size: int, **options: Any) -> Model:
    net = application(
        weights=None, input_shape=(size, size, 3), classifier_activation=None, **options
    )
    return from_keras(net, rng, lambda: [image(rng, size)])


def densenet121(rng: Rng) -> Model:
    return _classifier(keras.applications.DenseNet121, rng, 128)


def mobilenet_v3_small(rng: Rng) -> Model:
    return _classifier(keras.applications.MobileNetV3Small, rng, 224, include_preprocessing=False)


def inception_v3(rng: Rng) -> Model:
    return _classifier(keras.applications.InceptionV3, rng, 160)


def mlp_float64(rng: Rng) -> Model:
    weights = [rng.normal(0, 0.1, shape) for shape in ((40, 128), (128, 128), (128, 3))]

    def function(x: Any) -> Any:
        return tf.tanh(tf.tanh(x @ weights[0]) @ weights[1]) @ weights[2]

    return Model(function, lambda: [rng.normal(size=(32, 40))])


def cnn_nchw(rng: Rng) -> Model:
    """Channels first, with a transpose on each side of each convolution, as converters write it."""
    kernels = [normal(rng, 3, 3, 24, 24) / 12 for _ in range(3)]

    def function(x: Any) -> Any:
        for kernel in kernels:
            y = tf.nn.conv2d(tf.transpose(x, (0, 2, 3, 1)), kernel, 1, "SAME")
            x = tf.nn.leaky_relu(tf.transpose(y, (0, 3, 1, 2))) + x
        return x

    return Model(function, lambda: [normal(rng, 2, 24, 40, 40)])


def mlp_int8(rng: Rng) -> Model:
    weights = rng.integers(-127, 128, (3, 256, 256), dtype=np.int8)

    def function(x: Any) -> Any:
        for matrix in weights:
            sums = tf.raw_ops.BatchMatMulV3(x=x, y=matrix, Tout=tf.int32)
            x = tf.cast(tf.clip_by_value(sums // 1024, 0, 127), tf.int8)
        return x

    return Model(function, lambda: [rng.integers(128, size=(16, 256), dtype=np.int8)])


def training_step(rng: Rng) -> Model:
    """The gradients of a two-layer classifier, whose weights are fed."""

    def function(x: Any, labels: Any, first: Any, second: Any) -> Any:
        with tf.GradientTape() as tape:
            tape.watch([first, second])
            logits = tf.nn.relu(x @ first) @ second
            loss = tf.nn.sparse_softmax_cross_entropy_with_logits(labels, logits)
        return tape.gradient(loss, [first, second])

    def sample() -> list[np.ndarray]:
        labels = rng.integers(10, size=64, dtype=np.int32)
        return [normal(rng, 64, 200), labels, normal(rng, 200, 128) / 14, normal(rng, 128, 10) / 11]

    return Model(function, sample)


MODELS: list[Builder] = [
    mlp_batch_256,
    cnn_odd_channels,
    lstm_batch_7,
    wavenet,
    transformer_batch_4,
    densenet121,
    mobilenet_v3_small,
    inception_v3,
    mlp_float64,
    cnn_nchw,
    mlp_int8,
    training_step,
]
