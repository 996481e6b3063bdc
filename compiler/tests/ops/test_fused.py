"""Ops that stand for several others, most of them written by graph optimisers."""

import numpy as np
import tensorflow as tf

from arrays import SHAPES, c64, f16, f64, floats, ints, s64, values
from cases import case, cases, op

ACTIVATIONS = ("Relu", "Relu6", "Elu", "LeakyRelu")


def convolution(*args, **attributes):
    operands = floats(2, 6, 5, 3), floats(3, 2, 3, 4), list(args), []
    window = {"strides": [1, 2, 1, 1], "padding": "SAME"}
    return op._FusedConv2D(*operands, num_args=len(args), **window | attributes)


def statistics(channels):
    return floats(channels), floats(channels), floats(channels), floats(channels, low=0.1)


@cases
def test_fused_contractions():
    for activation in ([], *([name] for name in ACTIVATIONS)):
        yield convolution(floats(4), fused_ops=["BiasAdd", *activation], leakyrelu_alpha=0.3)
        yield convolution(*statistics(4), fused_ops=["FusedBatchNorm", *activation])
    explicit = {"padding": "EXPLICIT", "explicit_paddings": [0, 0, 1, 2, 0, 1, 0, 0]}
    yield convolution(floats(4), fused_ops=["BiasAdd"], **explicit)
    yield convolution(floats(4), fused_ops=["BiasAdd"], strides=[1] * 4, dilations=[1, 2, 2, 1])
    yield convolution(floats(4), fused_ops=["BiasAdd", "Fancy"]).refused("Fancy")
    for activation in ([], *([name] for name in (*ACTIVATIONS, "Tanh", "Sigmoid"))):
        fused_ops = ["BiasAdd", *activation]
        yield op._FusedMatMul(floats(3, 5), floats(5, 7), [floats(7)], fused_ops=fused_ops)
    transposed = {"transpose_a": True, "transpose_b": True}
    yield op._FusedMatMul(
        floats(5, 3), floats(7, 5), [floats(7)], fused_ops=["BiasAdd"], **transposed
    )


@cases
def test_fused_batch_norm():
    def unfused(x, scale, offset, mean, variance, sides, activation_mode="Identity", **attributes):
        results = tf.raw_ops.FusedBatchNormV3(
            x=x, scale=scale, offset=offset, mean=mean, variance=variance, **attributes
        )
        y = sum(sides, results[0])
        return (tf.nn.relu(y) if activation_mode == "Relu" else y), *results[1:3]

    shape = (2, 4, 3, 4)
    for sides, attributes in [
        ([], {"is_training": False}),
        ([floats(*shape)], {"is_training": False, "activation_mode": "Relu", "epsilon": 0.1}),
        ([], {"activation_mode": "Relu", "data_format": "NCHW", "exponential_avg_factor": 0.2}),
    ]:
        fused = op._FusedBatchNormEx(floats(*shape), *statistics(4), sides, **attributes)
        yield fused.then(lambda *results: results[:3]).same_as(unfused)


@cases
def test_unary_compositions():
    bounded = ["Acos", "Asin", "Atanh", "Log1p"]
    positive = ["Inv", "Log", "Reciprocal", "Rsqrt", "Sqrt"]
    anywhere = "Abs Asinh Atan Ceil Cos Cosh Elu Exp Expm1 Floor Neg Relu Relu6 Rint Round Selu"
    for name in [*bounded, *positive, *anywhere.split(), "Sigmoid", "Sin", "Sinh", "Square", "Tan"]:
        yield op._UnaryOpsComposition(floats(5, low=0.1), op_names=["Tanh", name])
    yield op._UnaryOpsComposition(floats(2, 3, dtype=f64), op_names=["Cosh", "Acosh", "Neg", "Elu"])
    yield op._UnaryOpsComposition(floats(3), op_names=["Add"]).refused("Add")


@cases
def test_accumulate_and_parallel_concat():
    for shape in SHAPES:
        yield op.AccumulateNV2([floats(*shape) for _ in range(3)], shape=shape)
    for dtype in (f16, s64, c64):
        yield op.AccumulateNV2([values(4, dtype=dtype)] * 2, shape=[4])
    yield op.AccumulateNV2([ints(2)], shape=[2])
    yield op.ParallelConcat([floats(1, 2, 3) for _ in range(4)], shape=[4, 2, 3])
    yield case(tf.parallel_stack, [ints(), ints()])
    yield op.ParallelConcat([values(1, 5, dtype=np.uint8)], shape=[1, 5])
