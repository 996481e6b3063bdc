"""The blocks of newer architectures, a few of each, to find what the other sets do not time."""

from typing import Any

import keras
import numpy as np
import tensorflow as tf
from keras import layers, ops

from .freeze import Builder, Model, Rng
from .weights import from_keras, image, normal


def _model(rng: Rng, source: Any, result: Any, batch: int = 1, **options: Any) -> Model:
    net = keras.Model(source, result)
    return from_keras(net, rng, lambda: [normal(rng, batch, *source.shape[1:])], **options)


def _gelu(x: Any) -> Any:
    return keras.activations.gelu(x, approximate=True)


def _matrix(rng: Rng, inputs: int, outputs: int) -> np.ndarray:
    return np.asarray(normal(rng, inputs, outputs) / inputs**0.5)


def yolo(rng: Rng) -> Model:
    """Mish, split stages, a pyramid of pools and an upsampled head."""

    def conv(x: Any, width: int, size: int, stride: int = 1) -> Any:
        x = layers.Conv2D(width, size, stride, padding="same")(x)
        return layers.Activation("mish")(layers.BatchNormalization()(x))

    x = pixels = keras.Input((160, 160, 3))
    x, stages = conv(x, 16, 3, 2), []
    for width in (32, 64, 128):
        x = conv(x, width, 3, 2)
        kept, y = conv(x, width // 2, 1), conv(x, width // 2, 1)
        x = conv(ops.concatenate([kept, y + conv(y, width // 2, 3)], -1), width, 1)
        stages.append(x)
    pools = [layers.MaxPooling2D(size, 1, "same")(x) for size in (5, 9)]
    x = layers.UpSampling2D()(conv(ops.concatenate([x, *pools], -1), 64, 1))
    boxes = layers.Conv2D(18, 1)(conv(ops.concatenate([x, stages[1]], -1), 64, 3))
    return from_keras(keras.Model(pixels, boxes), rng, lambda: [image(rng, 160)])


def convnext(rng: Rng) -> Model:
    x = pixels = keras.Input((128, 128, 3))
    for width, stride in ((40, 4), (80, 2), (160, 2)):
        x = layers.LayerNormalization()(layers.Conv2D(width, stride, stride)(x))
        for _ in range(2):
            y = layers.LayerNormalization()(layers.DepthwiseConv2D(7, padding="same")(x))
            x = x + layers.Dense(width)(layers.Dense(4 * width, activation=_gelu)(y))
    return _model(rng, pixels, layers.Dense(10)(layers.GlobalAveragePooling2D()(x)))


def vision_transformer(rng: Rng) -> Model:
    pixels = keras.Input((224, 224, 3))
    x = layers.Reshape((196, 192))(layers.Conv2D(192, 16, 16)(pixels))
    x = layers.ZeroPadding1D((1, 0))(x) + normal(rng, 1, 197, 192)
    for _ in range(2):
        y = layers.LayerNormalization()(x)
        x = x + layers.MultiHeadAttention(3, 64)(y, y)
        y = layers.Dense(768, activation=_gelu)(layers.LayerNormalization()(x))
        x = x + layers.Dense(192)(y)
    return _model(rng, pixels, layers.Dense(100)(x[:, 0]))


def decoder_step(rng: Rng) -> Model:
    """One token of a language model, with rotary positions and fed keys and values."""
    heads, depth, past, width = 6, 48, 255, 288
    shapes = [(width, width)] * 4 + [(width, 768)] * 2 + [(768, width)]
    blocks = [[_matrix(rng, *shape) for shape in shapes] for _ in range(2)]

    def normalised(x: Any) -> Any:
        return x * tf.math.rsqrt(tf.reduce_mean(x * x, -1, keepdims=True) + 1e-5)

    def function(x: Any, angles: Any, *caches: Any) -> Any:
        def rotated(v: Any) -> Any:
            (a, b), cos, sin = tf.split(v, 2, -1), tf.cos(angles), tf.sin(angles)
            return tf.concat([a * cos - b * sin, a * sin + b * cos], -1)

        for layer, (*projections, out, gate, up, down) in enumerate(blocks):
            q, k, v = (tf.reshape(normalised(x) @ w, (heads, 1, depth)) for w in projections)
            keys = tf.concat([caches[2 * layer], rotated(k)], 1)
            scores = tf.nn.softmax(tf.matmul(rotated(q), keys, transpose_b=True) / depth**0.5)
            x += tf.reshape(scores @ tf.concat([caches[2 * layer + 1], v], 1), (1, width)) @ out
            x += (tf.nn.silu(normalised(x) @ gate) * (normalised(x) @ up)) @ down
        return x

    inputs = [(1, width), (depth // 2,), *[(heads, past, depth)] * 4]
    return Model(function, lambda: [normal(rng, *shape) for shape in inputs])


def graph_network(rng: Rng) -> Model:
    """Three rounds of messages along the edges of a fed graph."""
    nodes, edges, width = 300, 2000, 24
    rounds = [[_matrix(rng, 2 * width, width) for _ in range(2)] for _ in range(3)]

    def function(x: Any, senders: Any, receivers: Any) -> Any:
        for message, update in rounds:
            ends = tf.concat([tf.gather(x, senders), tf.gather(x, receivers)], 1)
            sums = tf.math.unsorted_segment_sum(tf.nn.softplus(ends @ message), receivers, nodes)
            x = tf.tanh(tf.concat([x, sums / 8], 1) @ update)
        return x

    def sample() -> list[np.ndarray]:
        return [normal(rng, nodes, width), *rng.integers(nodes, size=(2, edges), dtype=np.int32)]

    return Model(function, sample)


def conformer(rng: Rng) -> Model:
    x = frames = keras.Input((75, 144))
    for _ in range(2):
        y = layers.Dense(576, activation="silu")(layers.LayerNormalization()(x))
        x = x + 0.5 * layers.Dense(144)(y)
        y = layers.LayerNormalization()(x)
        x = x + layers.MultiHeadAttention(4, 36)(y, y)
        y = layers.Dense(288)(layers.LayerNormalization()(x))
        y = layers.DepthwiseConv1D(31, padding="same")(y[..., :144] * ops.sigmoid(y[..., 144:]))
        x = x + layers.Dense(144)(ops.silu(layers.BatchNormalization()(y)))
    return _model(rng, frames, x)


def tagger(rng: Rng) -> Model:
    words = keras.Input((41, 50))
    x = layers.Bidirectional(layers.LSTM(150, return_sequences=True))(words)
    return _model(rng, words, layers.Dense(17, activation="softmax")(x), loop_trips=41)


def denoiser(rng: Rng) -> Model:
    """The residual blocks of a diffusion model, with group normalisation."""
    noisy = keras.Input((32, 32, 4))
    x = layers.Conv2D(64, 3, padding="same")(noisy)
    for _ in range(2):
        y = x
        for _ in range(2):
            y = layers.Conv2D(64, 3, padding="same")(ops.silu(layers.GroupNormalization(16)(y)))
        x = x + y
    return _model(rng, noisy, layers.Conv2D(4, 3, padding="same")(x), batch=3)


def volume_classifier(rng: Rng) -> Model:
    x = voxels = keras.Input((24, 24, 24, 1))
    for width in (8, 16, 32):
        x = layers.MaxPooling3D()(layers.Conv3D(width, 3, padding="same", activation="relu")(x))
    return _model(rng, voxels, layers.Dense(2)(layers.Flatten()(x)))


def mel_classifier(rng: Rng) -> Model:
    """From a second of audio, by way of its spectrogram."""
    filters = np.abs(_matrix(rng, 257, 40))
    kernels = [normal(rng, 5, inputs, 48) / (5 * inputs) ** 0.5 for inputs in (40, 48)]

    def function(audio: Any) -> Any:
        x = tf.math.log(tf.abs(tf.signal.stft(audio, 400, 160, 512)) @ filters + 1e-3)
        for kernel in kernels:
            x = tf.nn.relu(tf.nn.conv1d(x, kernel, 2, "SAME"))
        return x

    return Model(function, lambda: [normal(rng, 1, 16000)])


def shufflenet(rng: Rng) -> Model:
    x = features = keras.Input((28, 28, 116))
    for _ in range(4):
        y = layers.Conv2D(58, 1, activation="relu")(x[..., 58:])
        y = layers.Conv2D(58, 1, activation="relu")(layers.DepthwiseConv2D(3, padding="same")(y))
        halves = layers.Reshape((28, 28, 2, 58))(ops.concatenate([x[..., :58], y], -1))
        x = layers.Reshape((28, 28, 116))(layers.Permute((1, 2, 4, 3))(halves))
    return _model(rng, features, x)


def pointnet(rng: Rng) -> Model:
    x = points = keras.Input((1000, 3))
    for width in (64, 128, 256):
        x = layers.Dense(width, activation="relu")(x)
    x = layers.Dense(100, activation="relu")(layers.GlobalMaxPooling1D()(x))
    return _model(rng, points, layers.Dense(40)(x), batch=5)


MODELS: list[Builder] = [
    yolo,
    convnext,
    vision_transformer,
    decoder_step,
    graph_network,
    conformer,
    tagger,
    denoiser,
    volume_classifier,
    mel_classifier,
    shufflenet,
    pointnet,
]
