"""The ops that backward passes are made of."""

import functools

import numpy as np
import tensorflow as tf
from tensorflow.core.framework import attr_value_pb2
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
from cases import apply, case, cases, const, op, variable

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


def varying(like):
    return tf.constant(np.cos(np.arange(like.shape.num_elements())), like.dtype, like.shape)


def backward(name, *inputs, wrt, **attributes):
    """The gradient with respect to one input, for a result gradient that varies."""
    result = tf.nest.flatten(apply(name, *inputs, **attributes))[0]
    return tf.gradients(result, inputs[wrt], varying(result))[0]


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


def symbolic(body, x, y, **options):
    """The gradient of a function of two tensors, for result gradients that vary."""
    forward = function.Defun(x.dtype, y.dtype, **options)(lambda a, b: body(a, b))
    forward.add_to_graph(tf.compat.v1.get_default_graph())
    given = [varying(result) for result in tf.nest.flatten(body(x, y))]
    return apply("SymbolicGradient", [x, y, *given], Tout=[x.dtype, y.dtype], f=forward)


def gradient(body, x, y, **options):
    return case(functools.partial(symbolic, body, **options), x, y)


@cases
def test_symbolic_gradient_of_arithmetic():
    names = "abs acos asin atan atanh cos cosh exp expm1 log log1p negative reciprocal rsqrt"
    for name in (*names.split(), "sigmoid", "sign", "sin", "sinh", "sqrt", "square", "tan", "tanh"):
        unary = getattr(tf.math, name)
        yield gradient(lambda x, y, f=unary: f(x) * y, floats(3, low=0.1, high=0.9), floats(3))
    names = "add divide divide_no_nan maximum minimum multiply multiply_no_nan pow subtract xdivy"
    for name in (*names.split(), "squared_difference", "xlog1py", "xlogy"):
        binary = getattr(tf.math, name)
        yield gradient(lambda x, y, f=binary: f(x, y), floats(2, 3, low=0.1), floats(3, low=0.1))
    corners = np.array([-1, 0, 0.5, 6, 7], f32)
    for body in (
        lambda x, y: (tf.nn.relu(x), tf.nn.relu6(y)),
        lambda x, y: (tf.maximum(x, 0.0), tf.math.sinh(y)),
        lambda x, y: (tf.stop_gradient(x) * x, tf.minimum(y, 0.0)),
        lambda x, y: tf.compat.v1.where(x > 0, x * x, tf.cast(tf.cast(y, f64) * 3, f32)),
        lambda x, y: tf.math.divide_no_nan(x + 1, y) + tf.math.multiply_no_nan(x + 1, y),
        lambda x, y: (tf.nn.softmax(x), tf.nn.log_softmax(y)),
    ):
        yield gradient(body, corners, corners)
    yield gradient(lambda x, n: x * x, floats(3), ints())


@cases
def test_symbolic_gradient_of_arrays():
    for body in (
        lambda x, y: tf.matmul(x, y, transpose_b=True),
        lambda x, y: tf.matmul(tf.stack([x, y * x]), y, adjoint_a=True),
        lambda x, y: tf.reduce_max(tf.abs(tf.sign(x)) * x, 0) * tf.reduce_mean(y),
        lambda x, y: tf.transpose(tf.reshape(tf.concat([x, y], 1), [2, 3, 4]), [2, 0, 1]),
        lambda x, y: [x[::-2, 1:] * y[1, :3], *tf.split(tf.reverse(y, [1]), 2, 1)],
        lambda x, y: tf.nn.bias_add(x, tf.unstack(y, 3)[0]) + tf.fill([4], y[0, 0]),
    ):
        yield gradient(body, floats(3, 4), floats(3, 4))
    for body in (
        lambda x, w: tf.nn.max_pool2d(tf.nn.conv2d(x, w, 1, "SAME"), 2, 2, "VALID"),
        lambda x, w: tf.nn.avg_pool2d(tf.nn.conv2d(x, w, 2, "VALID"), 2, 1, "SAME"),
    ):
        yield gradient(body, floats(1, 5, 6, 2), floats(2, 2, 2, 3))

    own = function.Defun(f32, f32, f32)(lambda x, y, g: (g * 7 + x, g - y))
    yield gradient(lambda x, y: x * y, floats(3), floats(3), grad_func=own)
    product = attr_value_pb2.NameAttrList(name="Mul", attr={"T": {"type": "DT_FLOAT"}})
    yield op.SymbolicGradient([floats(2, 3), floats(3), floats(2, 3)], Tout=[f32] * 2, f=product)
    yield gradient(lambda x, y: tf.math.cumprod(x), floats(3), floats(3)).refused("no gradient")


@cases
def test_symbolic_gradient_of_gradients_and_variables():
    def of_variable(handle, x):
        def body(handle, x):
            return tf.sin(apply("ReadVariableOp", handle, dtype=f32)) * x

        forward = function.Defun(tf.resource, f32)(body)
        forward.add_to_graph(tf.compat.v1.get_default_graph())
        return apply("SymbolicGradient", [handle, x, varying(x)], Tout=[f32] * 2, f=forward)

    yield gradient(lambda x, g: apply("StridedSliceGrad", [5], [4], [0], [-2], g), *[floats(2)] * 2)
    yield gradient(lambda x, y: apply("LinSpace", x, y, 3) * x + x // y, floats(), floats())
    yield case(of_variable, variable(floats(3), readonly=True), floats(3))


@cases
def test_symbolic_gradient_against_python():
    """TensorFlow's own op has no gradient for these, or has the wrong one."""

    def by_python(body, x, y):
        result = body(x, y)
        return list(map(tf.convert_to_tensor, tf.gradients(result, [x, y], varying(result))))

    def pooled(x, y):
        window = {"ksize": [1, 2, 2, 1], "strides": [1, 2, 2, 1], "padding": "VALID"}
        x, g = tf.reshape(x, [1, 2, 6, 1]), tf.reshape(y[:, 0], [1, 1, 3, 1])
        return apply("MaxPoolGrad", x, apply("MaxPool", x, **window), g, **window)

    for body in (
        pooled,
        lambda x, y: tf.sort(x) * y,
        lambda x, y: tf.cumsum(x, 1, exclusive=True) * tf.cumsum(y, reverse=True),
        lambda x, y: tf.tensor_scatter_nd_update(x, [[2], [0]], y[1:] * y[:2]),
        lambda x, y: tf.math.unsorted_segment_sum(x * y, [1, -1, 1], 2),
        lambda x, y: tf.while_loop(lambda i, _: i < 3, lambda i, z: (i + 1, z * y), (0, x))[1],
        lambda x, y: tf.math.angle(tf.complex(x, y)) + tf.math.imag(tf.exp(tf.complex(y, x))),
        lambda x, y: tf.math.asinh(x) * tf.math.acosh(y + 4) + tf.where(x > y, x, y * y),
        lambda x, y: tf.math.real(tf.matmul(tf.complex(x, y), tf.complex(y, x), adjoint_b=True)),
        lambda x, y: tf.gather(x, [2, 2, 0]) * tf.gather_nd(y, [[1, 1]]),
        lambda x, y: tf.pad(tf.einsum("ij,kj->ki", x, tf.tile(y, [2, 1])), [[1, 0], [0, 2]]),
        lambda x, y: tf.nn.elu(x) * tf.nn.softplus(y) + tf.math.erf(x) + tf.nn.selu(y),
    ):
        yield gradient(body, floats(3, 4), floats(3, 4)).same_as(functools.partial(by_python, body))
