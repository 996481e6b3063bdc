"""The ops that backward passes are made of."""

import functools

import numpy as np
import tensorflow as tf
from tensorflow.python.framework import function

from arrays import (
    COMPLEX,
    FLOATS,
    SHAPES,
    distinct,
    f16,
    f32,
    f64,
    floats,
    ints,
    pairs,
    s32,
    s64,
    special,
    values,
)
from cases import apply, case, cases, const, op

ACTIVATIONS = ("Relu", "Relu6", "LeakyRelu", "Elu", "Selu", "Softplus", "Softsign")
FUNCTIONS = ("Reciprocal", "Inv", "Rsqrt", "Sqrt", "Sigmoid", "Tanh")


@cases
def test_elementwise_gradients():
    for name in (*ACTIVATIONS, *FUNCTIONS):
        gradient = op[f"{name}Grad"]
        for dtype in FLOATS if name in ACTIVATIONS else FLOATS + COMPLEX:
            yield gradient(floats(19, dtype=dtype), floats(19, dtype=dtype))
        yield gradient(floats(2, 0), floats(2, 0))
        yield gradient(floats(), floats())
        yield gradient(*pairs(special(), special()))
    yield op.Relu6Grad(ints(17), np.arange(-8, 9, dtype=s32))
    yield op.ReluGrad(ints(9), ints(9))
    yield op.LeakyReluGrad(floats(9), floats(9), alpha=-3.0)


@cases
def test_shape_gradients():
    for shape in ((2, 3, 1), (1, 0, 3), (2, 3, 1, 5), (2, 1, 3, 2, 2)):
        yield op.BiasAddGrad(floats(*shape))
        yield op.BiasAddGrad(floats(*shape), data_format="NCHW")
    yield op.BiasAddGrad(ints(4, 3))
    yield op.BiasAddGrad(floats(300, 3, dtype=f16, low=0))
    for first in (*SHAPES[:2], (3, 1), (1, 1), (2, 3, 1), (2, 3, 5)):
        for second in ((), (1,), (5,), (1, 3, 1)):
            yield op.BroadcastGradientArgs(const(first, s32), const(second, s32))
    yield op.BroadcastGradientArgs(const([0, 1], s64), const([1, 4], s64))
    yield op.ConcatOffset(1, [const([2, n, 3], s32) for n in (4, 0, 1)])
    yield op.ConcatOffset(-1, [const([n], s64) for n in (4, 2)])
    for mode in ("REFLECT", "SYMMETRIC"):
        yield op.MirrorPadGrad(floats(6, 7), [[1, 2], [2, 2]], mode=mode)
        yield op.MirrorPadGrad(ints(2, 5, 1), const([[0, 0], [0, 2], [0, 0]], s64), mode=mode)
    yield op.MirrorPadGrad(floats(9), [[3, 3]], mode="SYMMETRIC")


def backward(name, *inputs, wrt, **attributes):
    """The gradient with respect to one input, for a result gradient that varies."""
    result = tf.nest.flatten(apply(name, *inputs, **attributes))[0]
    weights = np.sin(np.arange(result.shape.num_elements())).reshape(result.shape)
    return tf.gradients(result, inputs[wrt], tf.constant(weights, result.dtype))[0]


def through(name, *inputs, wrt=0, **attributes):
    return case(functools.partial(backward, name), *inputs, wrt=wrt, **attributes)


@cases
def test_filter_gradients():
    def conv(name, image, kernel, strides, padding, dtype=f32, **attributes):
        operands = floats(*image, dtype=dtype), floats(*kernel, dtype=dtype)
        return through(name, *operands, wrt=1, strides=strides, padding=padding, **attributes)

    explicit = {"explicit_paddings": [0, 0, 2, 0, 1, 3, 0, 0]}
    for name in ("Conv2D", "DepthwiseConv2dNative"):
        for padding in ("SAME", "VALID"):
            yield conv(name, (2, 7, 6, 3), (3, 2, 3, 2), [1, 1, 1, 1], padding)
            yield conv(name, (1, 8, 9, 2), (3, 3, 2, 1), [1, 2, 2, 1], padding, f64)
            yield conv(name, (2, 5, 5, 1), (1, 1, 1, 4), [1, 3, 3, 1], padding)
        yield conv(name, (2, 5, 4, 3), (2, 3, 3, 2), [1, 2, 2, 1], "EXPLICIT", **explicit)
        yield conv(name, (2, 3, 6, 5), (2, 2, 3, 2), [1] * 4, "SAME", data_format="NCHW").via_xla()
        dilations = [1, 2, 3, 1]
        yield conv(name, (1, 8, 9, 2), (3, 2, 2, 2), [1] * 4, "SAME", dilations=dilations).via_xla()
    yield conv("Conv2D", (0, 5, 4, 3), (2, 3, 3, 2), [1, 1, 1, 1], "SAME")
    yield conv("Conv2D", (2, 6, 7, 2), (2, 3, 2, 3), [1, 2, 3, 1], "SAME", f16).within(2e-2)
    yield conv("Conv2D", (2, 5, 5, 6), (2, 2, 2, 9), [1, 1, 2, 1], "VALID").via_xla()
    yield conv("Conv3D", (2, 4, 5, 3, 2), (2, 3, 1, 2, 3), [1, 2, 1, 2, 1], "SAME")
    layout = {"data_format": "NCDHW", "dilations": [1, 1, 2, 1, 1]}
    yield conv("Conv3D", (1, 2, 5, 4, 3), (2, 2, 2, 2, 3), [1] * 5, "VALID", **layout).via_xla()


WINDOWS = [
    {"ksize": [1, 2, 2, 1], "strides": [1, 2, 2, 1], "padding": "VALID"},
    {"ksize": [1, 3, 3, 1], "strides": [1, 2, 2, 1], "padding": "SAME"},
    {"ksize": [1, 3, 2, 1], "strides": [1, 1, 3, 1], "padding": "SAME"},
    {"ksize": [1, 1, 1, 1], "strides": [1, 3, 2, 1], "padding": "VALID"},
    {"ksize": [1, 7, 6, 1], "strides": [1, 1, 1, 1], "padding": "VALID"},
]
CHANNELS_FIRST = {"ksize": [1, 1, 3, 2], "strides": [1, 1, 2, 1], "data_format": "NCHW"}
VOLUME = {"ksize": [1, 2, 3, 2, 1], "strides": [1, 2, 1, 2, 1]}


def second_order(name, x, direction, **window):
    return apply(f"{name}GradGrad", x, apply(name, x, **window), direction, **window)


def version_2(x, direction, ksize, strides, padding):
    pooled = apply("MaxPoolV2", x, ksize, strides, padding=padding)
    gradient = apply("MaxPoolGradV2", x, pooled, pooled + 1, ksize, strides, padding=padding)
    second = apply("MaxPoolGradGradV2", x, pooled, direction, ksize, strides, padding=padding)
    return gradient, second


@cases
def test_pooling_gradients():
    for window in WINDOWS:
        yield through("AvgPool", floats(2, 7, 6, 3), **window)
        yield through("MaxPool", floats(2, 7, 6, 3), **window)
        # Of equal elements, the first gets the gradient.
        ties = ints(1, 7, 6, 2, dtype=f32, low=-2, high=0)
        yield through("MaxPool", ties, **window)
        yield case(functools.partial(second_order, "MaxPool"), ties, floats(1, 7, 6, 2), **window)
    yield case(version_2, floats(2, 5, 4, 3), floats(2, 5, 4, 3), **WINDOWS[1])
    explicit = {"padding": "EXPLICIT", "explicit_paddings": [0, 0, 1, 2, 0, 1, 0, 0]}
    yield through("MaxPool", floats(1, 5, 4, 2), **WINDOWS[1] | explicit)
    for name in ("AvgPool", "MaxPool"):
        yield through(name, floats(2, 3, 5, 4), padding="SAME", **CHANNELS_FIRST).via_xla()
        yield through(name, floats(0, 4, 4, 2), **WINDOWS[0])
        for dtype in (f16, f64):
            yield through(name, distinct(1, 5, 4, 2, dtype=dtype), **WINDOWS[1])
        for padding in ("SAME", "VALID"):
            yield through(f"{name}3D", floats(2, 5, 4, 3, 2), padding=padding, **VOLUME)
    volumes = floats(1, 4, 5, 3, 2), floats(1, 4, 5, 3, 2)
    yield case(functools.partial(second_order, "MaxPool3D"), *volumes, padding="SAME", **VOLUME)


@cases
def test_normalization_gradients():
    def batch_norm(version, shape, dtype=f32, **attributes):
        channels = shape[1] if attributes.get("data_format", "").startswith("NC") else shape[-1]
        operands = [floats(*shape, dtype=dtype), floats(*shape, dtype=dtype)]
        operands += [floats(channels), floats(channels), floats(channels, low=0.1)]
        operands += [floats(0)] * (version == "V3")
        return op[f"FusedBatchNormGrad{version}"](*operands, **attributes)

    for training in (True, False):
        for version in ("", "V2", "V3"):
            yield batch_norm(version, (2, 3, 2, 5), is_training=training)
        yield batch_norm("V3", (2, 3, 1, 2), f16, is_training=training, epsilon=0.1)
        yield batch_norm("V3", (2, 2, 3, 1, 2), is_training=training, data_format="NDHWC")
    yield batch_norm("V3", (2, 3, 4, 5), data_format="NCHW")
    yield batch_norm("V3", (2, 3, 4, 1, 2), data_format="NCDHW")
    yield through("LRN", floats(2, 3, 1, 13))
    yield through("LRN", floats(1, 2, 2, 7), depth_radius=2, bias=2.0, alpha=0.3, beta=0.75)
    yield through("LRN", values(1, 1, 1, 1, dtype=f16), depth_radius=0)


def symbolic(body, *inputs):
    """The gradient of a function of the first two inputs; the rest are its results' gradients."""
    types = [each.dtype for each in inputs[:2]]
    forward = function.Defun(*types)(body)
    forward.add_to_graph(tf.compat.v1.get_default_graph())
    return apply("SymbolicGradient", list(inputs), Tout=types, f=forward)


@cases
def test_symbolic_gradient():
    def gradient(body, *inputs):
        return case(functools.partial(symbolic, body), *inputs)

    yield gradient(lambda x, y: tf.tanh(x * y) - tf.exp(y), floats(2, 3), floats(3), floats(2, 3))
    yield gradient(lambda x, w: tf.nn.relu(x @ w), floats(2, 3), floats(3, 4), floats(2, 4))
    yield gradient(lambda x, y: (tf.square(x), x / y), *(floats(3, low=1) for _ in range(4)))
    yield gradient(
        lambda x, n: tf.reduce_sum(tf.sqrt(x), 1), floats(2, 3, low=1), ints(), floats(2)
    )
