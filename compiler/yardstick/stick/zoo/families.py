"""Each family of ops alone, small and large. A case's name ends in the side of its matrix."""

from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf

from .freeze import Builder, Model, Rng
from .weights import normal

_SIDES = (64, 1024)
_FAMILIES: dict[str, Callable[[Rng, int], Model]] = {}


def _family(model: Callable[[Rng, int], Model]) -> None:
    _FAMILIES[model.__name__] = model


def _on_matrix(name: str, function: Callable[[Any], Any]) -> None:
    _FAMILIES[name] = lambda rng, n: Model(function, lambda: [normal(rng, n, n)])


def _on_image(name: str, function: Callable[[Any, Any], Any], *kernel: int) -> None:
    """An image of 64 channels that has as many elements as the matrix, and constant weights."""

    def model(rng: Rng, n: int) -> Model:
        weights = normal(rng, *kernel) / 16
        return Model(lambda x: function(x, weights), lambda: [normal(rng, 1, n // 8, n // 8, 64)])

    _FAMILIES[name] = model


def _upwards(x: Any, weights: Any) -> Any:
    return tf.nn.conv2d_transpose(x, weights, (1, 2 * x.shape[1], 2 * x.shape[2], 32), 2)


def _in_int8(x: Any) -> Any:
    small = tf.cast(16 * x, tf.int8)
    return tf.raw_ops.BatchMatMulV3(x=small, y=small, Tout=tf.int32)


def _through(dtype: Any) -> Callable[[Any], Any]:
    return lambda x: tf.cast(tf.cast(x, dtype) * tf.cast(x[::-1], dtype), tf.float32)


def _positive_definite(x: Any) -> Any:
    n = x.shape[0] // 4
    return tf.matmul(x[:n], x[:n], transpose_b=True) / (4 * n) + tf.eye(n)


def _uniform(x: Any) -> Any:
    return x + tf.random.stateless_uniform(x.shape, tf.cast(1000 * x[0, :2], tf.int32))


_on_matrix("transpose", tf.transpose)
_on_matrix("sum_rows", lambda x: tf.reduce_sum(x, 1) / 8)
_on_matrix("sum_columns", lambda x: tf.reduce_sum(x, 0) / 8)
_on_matrix("sum_short_rows", lambda x: tf.reduce_sum(tf.reshape(x, (-1, 4)), 1))
_on_matrix("max_all", lambda x: tf.reduce_max(x) * x[0])
_on_matrix("argmax", lambda x: tf.argmax(x, 1))
_on_matrix("softmax", lambda x: 8 * tf.nn.softmax(x))
_on_matrix("sort", tf.sort)
_on_matrix("top_5", lambda x: tf.math.top_k(x, 5).values)
_on_matrix("top_quarter", lambda x: tf.math.top_k(x, x.shape[1] // 4).values)
_on_matrix("scan_rows", lambda x: tf.cumsum(x, 1) / 8)
_on_matrix("scan_columns", lambda x: tf.cumsum(x, 0) / 8)
_on_matrix("scan_all", lambda x: tf.cumsum(tf.reshape(tf.round(x), [-1])) / (2 * x.shape[0]))
_on_matrix("fft", lambda x: tf.abs(tf.signal.rfft(x)) / 8)
_on_matrix("cholesky", lambda x: tf.linalg.cholesky(_positive_definite(x)))
_on_matrix("inverse", lambda x: tf.linalg.inv(_positive_definite(x)))
_on_matrix("qr", lambda x: tf.abs(tf.linalg.qr(_positive_definite(x)).r))
_on_matrix("random", _uniform)
_on_matrix("trigonometry", lambda x: tf.sin(x) * tf.atan(x))
_on_matrix("matmul_fed", lambda x: tf.matmul(x, x[::-1]) / 32)
_on_matrix("matmul_transposed", lambda x: tf.matmul(x, x, transpose_b=True) / 64)
_on_matrix("matmul_int8", _in_int8)
_on_matrix("float16", _through(tf.float16))
_on_matrix("bfloat16", _through(tf.bfloat16))

_on_image("to_nchw", lambda x, _: tf.transpose(x, (0, 3, 1, 2)))
_on_image("resize", lambda x, _: tf.image.resize(x, (3 * x.shape[1] // 2, 2 * x.shape[2])))
_on_image("max_pool", lambda x, _: tf.nn.max_pool2d(x, 3, 2, "SAME"))
_on_image("average_pool", lambda x, _: tf.nn.avg_pool2d(x, 3, 1, "SAME"))
_on_image("conv_grouped", lambda x, w: tf.nn.conv2d(x, w, 1, "SAME"), 3, 3, 8, 64)
_on_image("conv_dilated", lambda x, w: tf.nn.conv2d(x, w, 1, "SAME", dilations=2), 3, 3, 64, 32)
_on_image("conv_transposed", _upwards, 3, 3, 32, 64)


def _indexed(function: Callable[[Any, Any], Any], rng: Rng, n: int) -> Model:
    return Model(function, lambda: [normal(rng, n, n), rng.integers(n, size=n, dtype=np.int32)])


@_family
def gather_rows(rng: Rng, n: int) -> Model:
    return _indexed(tf.gather, rng, n)


@_family
def gather_columns(rng: Rng, n: int) -> Model:
    return _indexed(lambda x, i: tf.gather(x, i, axis=1), rng, n)


@_family
def scatter_rows(rng: Rng, n: int) -> Model:
    return _indexed(lambda x, i: tf.math.unsorted_segment_sum(x, i, n), rng, n)


def _sized(name: str, side: int) -> Builder:
    def builder(rng: Rng) -> Model:
        return _FAMILIES[name](rng, side)

    builder.__name__ = f"{name}_{side}"
    return builder


MODELS = [_sized(name, side) for name in _FAMILIES for side in _SIDES]
