"""Graph plumbing, shapes and generated tensors."""

import numpy as np
import tensorflow as tf

from arrays import (
    COMPLEX,
    EVERY_TYPE,
    SHAPES,
    bf16,
    f16,
    f32,
    f64,
    floats,
    ints,
    s32,
    s64,
    special,
    values,
)
from cases import apply, case, cases, const, op


def listed(dtype, shape, **fields):
    """A constant whose elements are in the list for their type, as TensorFlow writes few."""
    tensor = tf.make_tensor_proto(0, tf.float32, shape)
    tensor.ClearField("float_val")
    tensor.ClearField("tensor_content")
    tensor.dtype = tf.as_dtype(dtype).as_datatype_enum
    for field, numbers in fields.items():
        getattr(tensor, field).extend(numbers)
    return apply("Const", value=tensor, dtype=dtype)


@cases
def test_constants():
    for dtype in EVERY_TYPE:
        yield op.Identity(const(values(2, 3, dtype=dtype))).exactly()
        yield op.Identity(const(values(dtype=dtype))).exactly()
        yield op.Identity(const(values(0, 3, dtype=dtype)))
    yield case(listed, f32, [2, 3], float_val=[1.5])
    yield case(listed, f32, [2, 3], float_val=[1, 2, 3])
    yield case(listed, s64, [4])
    yield case(listed, np.int8, [3], int_val=[-3, 4])
    yield case(listed, f16, [3], half_val=[0x3C00, 0xC000])
    yield case(listed, COMPLEX[0], [3], scomplex_val=[1, 2, 3, 4])


@cases
def test_plumbing():
    def after(operation, x):
        with tf.control_dependencies([operation]):
            return x + 1

    for name in ("Identity", "PreventGradient", "Snapshot", "StopGradient"):
        yield op[name](special(f32)).exactly()
    yield op.CheckNumerics(floats(3), message="all is well")
    yield op.IdentityN([floats(2), ints(0), floats(dtype=f64)])
    yield op.PlaceholderWithDefault(floats(2, 3), shape=[None, 3])
    yield op.EnsureShape(floats(2, 3), shape=[None, 3])
    yield op.DeviceIndex(device_names=["GPU", "CPU"])
    yield op.DeviceIndex(device_names=["GPU", "TPU"])
    yield op.FakeParam(dtype=f32, shape=[2, 3]).then(tf.shape)
    yield case(lambda x: after(tf.no_op(), x), floats(2))
    yield case(lambda x: after(apply("ControlTrigger"), x), floats(2))
    yield case(lambda x: after(apply("Assert", x < 9, [tf.strings.as_string(x)]), x), floats())
    yield case(
        lambda x: tf.ensure_shape(apply("PlaceholderWithDefault", x, shape=None), [4]), floats(3)
    ).refused(r"f32\[3\], which is not \[4\]")


@cases
def test_shapes():
    for shape in SHAPES:
        for name in ("OnesLike", "Rank", "Shape", "Size", "ZerosLike"):
            yield op[name](floats(*shape))
        yield op.Fill(const(shape, s32), floats())
        yield op.Empty(const(shape, s32), dtype=s64, init=True)
    for dtype in (np.bool_, bf16, *COMPLEX):
        yield op.OnesLike(values(2, dtype=dtype))
        yield op.Fill(const([2, 1], s64), values(dtype=dtype))
    yield op.Shape(ints(4, 2), out_type=s64)
    yield op.Size(ints(4, 2), out_type=s64)
    yield op.ShapeN([floats(), floats(2, 0)], out_type=s64)
    yield op.BroadcastArgs([2, 1, 0], [3, 1])
    yield op.BroadcastArgs(const([], s64), const([5], s64))
    yield op.Fill(ints(2, low=1), 1.0).refused("input 0 .* must be known at compile time")
    yield op.Fill([1 << 20, 1 << 20], 1.0).refused("past the limit")


@cases
def test_formats():
    yield op.DataFormatDimMap(np.arange(-4, 4, dtype=s32))
    yield op.DataFormatDimMap(np.arange(-5, 5), src_format="NDHWC", dst_format="CWNHD")
    yield op.DataFormatVecPermute(ints(4))
    yield op.DataFormatVecPermute(ints(4, 2, dtype=s64), src_format="HWNC", dst_format="NHWC")
    yield op.DataFormatVecPermute(ints(2), src_format="NHWC", dst_format="NCWH")
    yield op.DataFormatVecPermute(ints(3, 2), src_format="NDHWC", dst_format="NCWDH")


@cases
def test_sequences():
    for dtype in (s32, s64, f32, f64):
        for bounds in ((0, 7, 1), (3, 3, 2), (9, -4, -3), (-5, 6, 20), (2, 2, -1)):
            yield op.Range(*(const(bound, dtype) for bound in bounds))
    yield op.Range(0.0, 1.0, 0.1)
    yield op.Range(1.0, 1.3, 0.1)
    yield op.Range(const(1 << 60, s64), const((1 << 60) + 3, s64), const(1, s64))
    for count in (1, 2, 37):
        yield op.LinSpace(floats(), floats(), count)
        yield op.LinSpace(floats(dtype=f64), floats(dtype=f64), const(count, s64))
    yield op.UnravelIndex(ints(7, low=0, high=60), [3, 4, 5])
    yield op.UnravelIndex(ints(dtype=s64, low=0, high=6), np.array([2, 1, 3]))
