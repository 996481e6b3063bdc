"""Trains the keyword spotter, and writes keywords.pb and two clips to try it on.

The speech is synthetic, from espeak-ng, so the model knows no human voice. The graph takes a second
of 8 kHz audio and holds the whole front end: framing, Fourier transform, mel filters, logarithm.
"""

import io
import subprocess
import wave
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf
from numpy.typing import NDArray
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

HERE = Path(__file__).parent
RATE = 8000
KEYWORDS = ["yes", "no", "stop", "go"]
OTHER_WORDS = ["left", "right", "up", "down", "hello", "seven", "cat", "light", ","]
TRAINING_VOICES = ["m1", "m2", "m3", "m4", "m5", "m6", "f1", "f2", "f3"]
TEST_VOICES = ["m7", "f4"]

generator = np.random.default_rng(0)


def say(word: str, voice: str) -> NDArray[np.float64]:
    accent = generator.choice(["en-us", "en-gb"])
    speed, pitch = generator.integers(120, 200), generator.integers(25, 75)
    command = ["espeak-ng", "--stdout", f"-v{accent}+{voice}", f"-s{speed}", f"-p{pitch}", word]
    with wave.open(io.BytesIO(subprocess.check_output(command))) as file:
        second = np.zeros(file.getframerate())
        samples = np.frombuffer(file.readframes(len(second)), np.int16)
    second[: len(samples)] = samples
    return np.asarray(np.fft.irfft(np.fft.rfft(second), RATE) * RATE / len(second), np.float64)


def record(speech: NDArray[np.float64]) -> NDArray[np.int16]:
    """At some moment, at some distance, in some noise."""
    moved = np.roll(speech, generator.integers(RATE // 3)) * generator.uniform(0.2, 1)
    noisy = moved + generator.normal(0, generator.uniform(5, 300), RATE)
    return np.asarray(noisy.clip(-32768, 32767), np.int16)


def examples(voices: list[str]) -> tuple[NDArray[np.int16], NDArray[np.int64]]:
    clips, labels = [], []
    for voice in voices:
        for label, word in [*enumerate(KEYWORDS)] * 6 + [(len(KEYWORDS), w) for w in OTHER_WORDS]:
            speech = say(word, voice)
            clips += [record(speech) for _ in range(4)]
            labels += [label] * 4
    return np.stack(clips), np.array(labels)


def features(audio: tf.Tensor) -> tf.Tensor:
    spectrum = tf.abs(tf.signal.stft(tf.cast(audio, tf.float32) / 32768, 256, 160))
    filters = tf.signal.linear_to_mel_weight_matrix(24, 129, RATE, 60, 3800)
    return tf.math.log(tf.matmul(spectrum, filters) + 0.05)


def main() -> None:
    keras.utils.set_random_seed(0)
    network = keras.Sequential(
        [
            keras.layers.Conv1D(24, 5, strides=2, activation="relu"),
            keras.layers.SeparableConv1D(32, 5, activation="relu"),
            keras.layers.SeparableConv1D(32, 5, activation="relu"),
            keras.layers.GlobalMaxPooling1D(),
            keras.layers.Dense(len(KEYWORDS) + 1, activation="softmax"),
        ]
    )
    (clips, labels), (test_clips, test_labels) = examples(TRAINING_VOICES), examples(TEST_VOICES)
    network.compile(keras.optimizers.Adam(5e-3), "sparse_categorical_crossentropy", metrics=["acc"])
    network.fit(features(clips), labels, epochs=25, verbose=0)
    _, accuracy = network.evaluate(features(test_clips), test_labels, verbose=0)
    print(f"{accuracy:.0%} right on {len(test_labels)} clips of voices that it was not trained on")

    spot = tf.function(lambda audio: tf.identity(network(features(audio)), name="scores"))
    signature = tf.TensorSpec([1, RATE], tf.int16, name="audio")
    frozen = convert_variables_to_constants_v2(spot.get_concrete_function(signature))
    (HERE / "keywords.pb").write_bytes(frozen.graph.as_graph_def().SerializeToString())
    for word, voice in zip(["yes", "stop"], TEST_VOICES, strict=True):
        with wave.open(str(HERE / f"{word}.wav"), "wb") as file:
            file.setparams((1, 2, RATE, RATE, "NONE", ""))
            file.writeframes(record(say(word, voice)).tobytes())


if __name__ == "__main__":
    main()
