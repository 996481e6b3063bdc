"""Quantised integers, and floats that imitate them."""

import itertools

import numpy as np
import tensorflow as tf
from tensorflow.core.util.quantization import uniform_quant_ops_attr_pb2

from arrays import (
    FLOATS,
    SHAPES,
    bf16,
    f16,
    f32,
    f64,
    floats,
    ints,
    s8,
    s16,
    s32,
    special,
    u32,
    u64,
)
from cases import apply, case, cases, const, op

NARROW = (tf.qint8, tf.quint8, tf.qint16, tf.quint16)


def stored(dtype):
    return np.iinfo(np.dtype(dtype.as_numpy_dtype)[0])


def quantized(*shape, dtype=tf.qint8, low=-(2**31), high=2**31):
    low, high = max(low, stored(dtype).min), min(high, stored(dtype).max + 1)
    return ints(*shape, dtype=stored(dtype).dtype.type, low=low, high=high).view(
        dtype.as_numpy_dtype
    )


def scalar(value, dtype=f32):
    return np.array(value, dtype)


@cases
def test_dequantize():
    for mode in ("MIN_COMBINED", "MIN_FIRST", "SCALED"):
        for dtype in (*NARROW, tf.qint32):
            yield op.Dequantize(quantized(19, dtype=dtype), scalar(-1.3), scalar(2.1), mode=mode)
        yield op.Dequantize(quantized(2, 3), -3.0, 1.0, mode=mode, narrow_range=True)
        yield op.Dequantize(quantized(2, 3), 1.5, 1.5, mode=mode)
        yield op.Dequantize(const(quantized(4, dtype=tf.quint8)), 0.5, 6.0, mode=mode)
    for axis, mode in enumerate(("MIN_COMBINED", "SCALED", "MIN_COMBINED")):
        low, high = floats(3, high=0), floats(3, low=0.1)
        yield op.Dequantize(quantized(3, 3, 3), low, high, mode=mode, axis=axis)
    for shape in SHAPES:
        yield op.Dequantize(quantized(*shape), -1.0, 1.0)
    yield op.Dequantize(quantized(9, dtype=tf.quint8), 0.0, 6.0, dtype=bf16)


@cases
def test_xla_dequantize():
    for shape, transpose in itertools.product(((3,), (2, 1, 3)), (False, True)):
        packed = ints(*shape, dtype=u32, high=2**32)
        attributes = {"min_range": -1, "max_range": 3, "mode": "MIN_COMBINED"}
        yield op.XlaDequantize(packed, **attributes, transpose_output=transpose).via_xla()


FAKE_FORMATS = ({}, {"num_bits": 3, "narrow_range": True}, {"num_bits": 16})
FAKE_RANGES = ((-1.1, 1.7), (0.2, 1.5), (-1.5, -0.1), (-0.5, 254.5))


@cases
def test_fake_quant():
    for attributes, (low, high) in zip(itertools.cycle(FAKE_FORMATS), FAKE_RANGES):
        x, gradient = floats(3, 13), floats(3, 13)
        yield op.FakeQuantWithMinMaxArgs(x, min=low, max=high, **attributes)
        yield op.FakeQuantWithMinMaxArgsGradient(gradient, x, min=low, max=high, **attributes)
        yield op.FakeQuantWithMinMaxVars(x, scalar(low), scalar(high), **attributes)
        yield op.FakeQuantWithMinMaxVarsGradient(gradient, x, low, high, **attributes)
    for shape in SHAPES:
        yield op.FakeQuantWithMinMaxArgs(floats(*shape, low=-8, high=8))
    yield op.FakeQuantWithMinMaxArgs(special(), min=0, max=255)
    halfway = (np.arange(-128, 127, dtype=f32) + 0.5) * f32(12 / 255)
    around = np.stack([halfway + steps * np.spacing(halfway) for steps in range(-4, 5)])
    yield op.FakeQuantWithMinMaxArgs(around)
    yield op.FakeQuantWithMinMaxVars(around, scalar(-6), scalar(6))
    yield op.FakeQuantWithMinMaxVars(floats(5), scalar(0), scalar(0))
    yield op.FakeQuantWithMinMaxVarsGradient(floats(5), floats(5), scalar(0), scalar(0))
    low, high = np.array([*FAKE_RANGES, (0, 0)], f32).T
    for attributes, shape in zip(FAKE_FORMATS, ((5,), (7, 5), (2, 1, 3, 5)), strict=True):
        x, gradient = floats(*shape), floats(*shape)
        yield op.FakeQuantWithMinMaxVarsPerChannel(x, low, high, **attributes)
        yield op.FakeQuantWithMinMaxVarsPerChannelGradient(gradient, x, low, high, **attributes)
    yield op.FakeQuantWithMinMaxArgs(floats(2), num_bits=17).refused("num_bits")


@cases
def test_quantize_and_dequantize():
    for signed, given, narrow in itertools.product((False, True), repeat=3):
        attributes = {"signed_input": signed, "range_given": given, "narrow_range": narrow}
        low, high = scalar(-1.2), scalar(0.9)
        yield op.QuantizeAndDequantizeV2(floats(3, 7), low, high, num_bits=5, **attributes)
        yield op.QuantizeAndDequantizeV3(floats(21), low, high, scalar(3, s32), **attributes)
    for axis, given in ((0, True), (1, False), (2, True)):
        x, low, high = floats(3, 3, 3), floats(3, high=0), floats(3, low=0)
        yield op.QuantizeAndDequantizeV3(x, low, high, 8, axis=axis, range_given=given)
    halves = np.arange(-4, 4, 0.5, dtype=f32)
    for mode in ("HALF_TO_EVEN", "HALF_UP"):
        yield op.QuantizeAndDequantizeV2(halves, -128.0, 127.0, range_given=True, round_mode=mode)
    yield op.QuantizeAndDequantizeV4(floats(9, dtype=f64), 0, 0, num_bits=40)
    yield op.QuantizeAndDequantizeV4(floats(9, dtype=f16), 0, 0).via_f32()
    yield op.QuantizeAndDequantizeV4(np.zeros(3, f32), 0, 0)
    yield op.QuantizeAndDequantizeV4(floats(2, 0), -1, 1, range_given=True)


def parameters(*shape):
    """Scales and zero points."""
    return floats(*shape, low=0.01, high=0.1), ints(*shape)


def limits(prefix, dtype, axis=-1, margin=0):
    return {
        f"{prefix}quantization_axis": axis,
        f"{prefix}quantization_min_val": stored(dtype).min + margin,
        f"{prefix}quantization_max_val": stored(dtype).max - margin,
    }


def by_axis(axis):
    """Parameters for the whole of an array, or along one of its dimensions of size three."""
    return parameters() if axis < 0 else parameters(3)


@cases
def test_uniform_quantization():
    for dtype, axis in itertools.product((tf.qint8, tf.quint8, tf.qint32), (-1, 0, 1)):
        attributes = limits("", dtype, axis, margin=1)
        x = quantized(3, 3, 5, dtype=dtype, low=-100, high=100)
        yield op.UniformQuantize(floats(3, 3, 5) * 4, *by_axis(axis), Tout=dtype, **attributes)
        yield op.UniformDequantize(x, *by_axis(axis), Tout=f32, **attributes)
    for dtype, (first, second) in itertools.product(
        (tf.qint8, tf.qint32), ((-1, -1), (1, -1), (-1, 0), (1, 1))
    ):
        x = quantized(3, 3, 5, dtype=dtype, low=-128, high=128)
        attributes = limits("input_", dtype, first) | limits("output_", tf.qint8, second, 3)
        yield op.UniformRequantize(
            x, *by_axis(first), *by_axis(second), Tout=tf.qint8, **attributes
        )
    # Ratios of scales that make halves, and that are too small or too large for a multiplier.
    attributes = limits("input_", tf.qint32) | limits("output_", tf.qint8)
    for scale in (0.5, 1e-12, 1e6):
        x = quantized(16, dtype=tf.qint32, low=-9, high=9)
        yield op.UniformRequantize(x, scalar(scale), 0, 1.0, 0, Tout=tf.qint8, **attributes)


@cases
def test_uniform_quantized_arithmetic():
    def wide(*shape, low=-999, high=999):
        return quantized(*shape, dtype=tf.qint32, low=low, high=high)

    def all_limits(dtype, axes, margin=0):
        lhs, rhs, output = axes
        inputs = limits("lhs_", dtype, lhs) | limits("rhs_", dtype, rhs)
        return inputs | limits("output_", tf.qint32, output, margin)

    def arguments(lhs, rhs, axes):
        return lhs, rhs, *by_axis(axes[0]), *by_axis(axes[1]), *by_axis(axes[2])

    for axis, shape in ((-1, ()), (1, (3,))):
        bounds = wide(*shape, high=0), wide(*shape, low=0)
        attributes = limits("", tf.qint32, axis)
        yield op.UniformQuantizedClipByValue(wide(4, 3, 2), *bounds, *by_axis(axis), **attributes)
    for shape, axes in (((), (-1, -1, -1)), ((3,), (1, -1, -1)), ((1, 3), (1, 1, 1))):
        attributes = all_limits(tf.qint32, axes, margin=2**31 - 900)
        yield op.UniformQuantizedAdd(*arguments(wide(5, 3), wide(*shape), axes), **attributes)
    for axes in ((-1, -1, -1), (-1, 1, -1), (-1, 1, 1)):
        operands = arguments(quantized(4, 17), quantized(17, 3), axes)
        yield op.UniformQuantizedDot(*operands, Tout=tf.qint32, **all_limits(tf.qint8, axes))

    def convolution(lhs, rhs, axes=(-1, -1, -1), **attributes):
        operands = arguments(quantized(*lhs), quantized(*rhs), axes)
        attributes |= all_limits(tf.qint8, axes)
        return op.UniformQuantizedConvolution(*operands, Tout=tf.qint32, **attributes)

    channels_last = uniform_quant_ops_attr_pb2.UniformQuantizedConvolutionDimensionNumbersAttr(
        input_batch_dimension=0,
        input_feature_dimension=3,
        input_spatial_dimensions=[1, 2],
        kernel_input_feature_dimension=2,
        kernel_output_feature_dimension=3,
        kernel_spatial_dimensions=[0, 1],
        output_batch_dimension=0,
        output_feature_dimension=3,
        output_spatial_dimensions=[2, 1],
    ).SerializeToString()
    image, kernel = (2, 2, 6, 5), (3, 2, 3, 2)
    yield convolution(image, kernel, padding="VALID")
    yield convolution(image, kernel, (-1, 0, 1), padding="SAME", window_strides=[2, 3])
    yield convolution(image, kernel, padding="SAME", lhs_dilation=[2, 1], rhs_dilation=[1, 2])
    yield convolution(image, kernel, (-1, 0, -1), padding="EXPLICIT", explicit_padding=[1, 0, 2, 3])
    yield convolution((1, 4, 5), (6, 2, 2), padding="VALID", feature_group_count=2)
    yield convolution((4, 2, 5), (6, 2, 2), padding="VALID", batch_group_count=2)
    yield convolution(
        (1, 5, 4, 2), (2, 3, 2, 3), (-1, 3, 3), padding="SAME", dimension_numbers=channels_last
    )


@cases
def test_stochastic_cast():
    """TensorFlow's choices depend on its vector width, so only the distribution is defined."""
    key, counter = np.array([7], u64), np.array([1, 2], u64)

    def cast(x, dtype):
        return apply("StochasticCastToInt", x, key, counter, 1, Tout=dtype)

    def is_unbiased(rounded):
        assert np.array_equal(rounded.min(1), [-3, 0]) and np.array_equal(rounded.max(1), [-2, 1])
        assert np.allclose(rounded.mean(1), [-2.25, 0.875], atol=0.05), rounded.mean(1)

    for source, dtype in zip(FLOATS, (s8, s16, s32, s8), strict=True):
        fractions = np.repeat([[-2.25], [0.875]], 2000, 1).astype(source)
        yield case(cast, fractions, dtype).judged_by(is_unbiased)
        yield case(cast, np.array([0, -3, 100, np.nan, -np.inf], source), dtype)
    yield case(cast, np.array([300, np.inf, -1e9], f32), s8)
