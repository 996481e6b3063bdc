"""Activations, normalisations and losses."""

import numpy as np

from arrays import FLOATS, SHAPES, bf16, c64, f16, f32, f64, floats, ints, s8, s32, s64, special, u8
from cases import cases, const, op

ACTIVATIONS = "Elu LeakyRelu Relu Relu6 Selu Sigmoid Softplus Softsign Tanh"


@cases
def test_activations():
    for name in ACTIVATIONS.split():
        for dtype in (f32, f64):
            yield op[name](special(dtype))
        for dtype in FLOATS:
            yield op[name](floats(37, dtype=dtype, low=-8, high=8))
        yield op[name](floats(2, 0))
    for dtype in (s8, u8, s32, s64):
        yield op.Relu(special(dtype))
        yield op.Relu6(special(dtype))
    for alpha in (0.0, -0.5, 3.0):
        yield op.LeakyRelu(floats(9), alpha=alpha)
    yield op.Softplus(floats(5, low=-40, high=-30))
    yield op.Sigmoid(floats(5, dtype=c64))
    yield op.Tanh(floats(5, dtype=c64))


@cases
def test_softmax():
    for name in ("Softmax", "LogSoftmax"):
        for shape in SHAPES[1:]:
            yield op[name](floats(*shape, low=-9, high=9))
        for dtype in FLOATS:
            yield op[name](floats(3, 5, dtype=dtype))
        yield op[name](np.array([[1e4, 1e4 - 1, -1e4], [0, -np.inf, 1], [0, np.nan, 1]], f32))


@cases
def test_bias_add():
    for shape in ((2, 3, 3), (0, 3, 3), (2, 3, 1, 3), (1, 3, 2, 2, 3)):
        yield op.BiasAdd(floats(*shape), floats(3))
        yield op.BiasAdd(floats(*shape), const(floats(3)), data_format="NCHW")
    yield op.BiasAddV1(ints(2, 5), ints(5))


def statistics(channels):
    return floats(channels), floats(channels), floats(channels), floats(channels, low=0.1)


@cases
def test_batch_norm():
    def defined(*outputs):
        return outputs[:5]

    def inferred(*outputs):
        """Outside training, TensorFlow leaves the rest uninitialised."""
        return outputs[:3]

    for name in ("FusedBatchNorm", "FusedBatchNormV2", "FusedBatchNormV3"):
        for layout in ("NHWC", "NCHW"):
            for training, kept in ((True, defined), (False, inferred)):
                attrs = {"data_format": layout, "is_training": training}
                yield op[name](floats(2, 3, 4, 3), *statistics(3), **attrs).then(kept)
    norm = op.FusedBatchNormV3
    yield norm(floats(2, 2, 3, 5), *statistics(5), exponential_avg_factor=0.3).then(defined)
    yield norm(floats(1, 1, 1, 2), floats(2), floats(2), floats(0), floats(0)).then(defined)
    yield norm(floats(2, 3, 1, 2, 4), *statistics(4), data_format="NDHWC", epsilon=0.1).then(
        defined
    )
    yield norm(floats(2, 3, 1, 2, 4), *statistics(3), data_format="NCDHW").then(defined)
    for dtype in (f16, bf16):
        yield norm(floats(2, 3, 2, 4, dtype=dtype), *statistics(4), is_training=False).then(
            inferred
        )


@cases
def test_local_response_norm():
    yield op.LRN(floats(2, 1, 3, 17))
    yield op.LRN(floats(1, 2, 2, 7), depth_radius=2, bias=2.0, alpha=0.1, beta=0.75)
    yield op.LRN(floats(1, 1, 1, 1), depth_radius=0, beta=1.0)
    yield op.LRN(floats(1, 2, 2, 3, dtype=f16), depth_radius=9)


@cases
def test_losses():
    for shape in SHAPES:
        yield op.L2Loss(floats(*shape))
    for dtype in FLOATS:
        logits = floats(3, 5, dtype=dtype)
        yield op.L2Loss(logits)
        yield op.SoftmaxCrossEntropyWithLogits(logits, floats(3, 5, dtype=dtype, low=0, high=0.4))
        yield op.SparseSoftmaxCrossEntropyWithLogits(logits, np.array([4, 0, 2]))
    yield op.SoftmaxCrossEntropyWithLogits(floats(1, 4), floats(3, 1, low=0))
    yield op.SoftmaxCrossEntropyWithLogits(floats(0, 4), floats(0, 4))
    yield op.SparseSoftmaxCrossEntropyWithLogits(np.array([[0, -np.inf, 90]], f32), [0])
    yield op.SparseSoftmaxCrossEntropyWithLogits(floats(3, 2), np.array([-1, 1, 2], s32)).via_xla()
