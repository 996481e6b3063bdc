"""Ops that rearrange, pad and slice."""

import numpy as np
import tensorflow as tf

from arrays import SHAPES, bf16, c64, f64, floats, ints, s32, s64, u8, values
from cases import case, cases, const, op

TYPES = (np.bool_, u8, bf16, s64, f64, c64)


@cases
def test_reshaping():
    for shape in SHAPES:
        x, rank = floats(*shape), len(shape)
        yield op.Reshape(x, [-1])
        yield op.ExpandDims(x, -1)
        yield op.ExpandDims(x, const([0], s64))
        yield op.Squeeze(x)
        yield op.Transpose(x, const(np.roll(np.arange(rank), 1), s32))
        yield op.BroadcastTo(x, [2, *shape])
        yield op.Tile(x, const([2, 1, 3, 2, 1, 2][:rank], s64))
    yield op.Reshape(floats(1, 1), const([], s32))
    yield op.Reshape(floats(4, 6), const([2, -1, 3], s64))
    yield op.Reshape(floats(0, 6), [-1, 0, 2])
    yield op.Squeeze(floats(1, 2, 1, 1), squeeze_dims=[-1, 0])
    yield op.Tile(floats(2, 3), [0, 2])
    yield op.BroadcastTo(floats(1, 3, 1), const([2, 4, 3, 2], s64))
    for dtype in TYPES:
        yield op.Transpose(values(3, 4, 5, dtype=dtype), [2, 0, 1])
    yield case(lambda x: tf.reshape(x, tf.shape(x)[::-1] * [1, 1]), floats(2, 3))


@cases
def test_joining_and_splitting():
    for dtype in TYPES:
        parts = [values(2, size, 3, dtype=dtype) for size in (1, 0, 4)]
        yield op.ConcatV2(parts, -2)
        yield op.Pack([parts[0], parts[0]], axis=-1)
        yield op.Unpack(parts[2], num=4, axis=1)
    yield op.Concat(1, [floats(2, 3), const(floats(2, 1))])
    yield op.ConcatV2([floats(0, 2), floats(0, 3)], const(1, s64))
    yield op.Pack([floats(), floats(), 2.0])
    yield op.Pack([floats(0, 2)], axis=1)
    yield op.Unpack(floats(2, 0), num=2)
    yield op.Split(-1, floats(2, 9), num_split=3)
    yield op.Split(0, floats(0, 2), num_split=2)
    yield op.Split(0, floats(5), num_split=1)
    yield op.SplitV(floats(3, 7), [2, -1, 0, 1], 1, num_split=4)
    yield op.SplitV(floats(7), const([7], s64), -1, num_split=1)


@cases
def test_padding():
    for dtype in TYPES:
        yield op.Pad(values(2, 3, dtype=dtype), [[1, 0], [2, 3]])
        yield op.PadV2(values(3, dtype=dtype), const([[2, 1]], s64), values(dtype=dtype))
    yield op.Pad(floats(0, 2), [[1, 1], [0, 0]])
    yield op.Pad(floats(), const(np.zeros((0, 2)), s32))
    for mode in ("REFLECT", "SYMMETRIC"):
        yield op.MirrorPad(floats(3, 4), [[2, 1], [0, 3]], mode=mode)
        yield op.MirrorPad(ints(1, 2, 3, 2, 2), [[0, 0]] + [[1, 1]] * 4, mode=mode)
    yield op.MirrorPad(floats(1, 3), [[1, 1], [3, 3]], mode="SYMMETRIC")


@cases
def test_reversing_and_rolling():
    yield op.Reverse(floats(2, 3, 4), [True, False, True])
    yield op.ReverseV2(floats(2, 3, 4), [-1, 0])
    yield op.ReverseV2(floats(2, 0), const([1], s64))
    yield op.ReverseV2(floats(), const([], s32))
    yield op.ReverseSequence(floats(3, 5, 2), np.array([0, 5, 3]), seq_dim=1)
    yield op.ReverseSequence(ints(4, 2, 3), np.array([1, 4, 2], s32), seq_dim=0, batch_dim=2)
    yield op.ReverseSequence(floats(2, 3, 2, 4), const([3, 1, 4]), seq_dim=3, batch_dim=1)
    yield op.Roll(floats(7), 9, 0)
    yield op.Roll(floats(3, 5), [1, -7, 5], [0, -1, 0])
    yield op.Roll(ints(3, 5), np.array([-4, 12]), [1, 0])
    yield op.Roll(floats(2, 0), [1], [1])


@cases
def test_blocks():
    yield op.DepthToSpace(floats(2, 3, 1, 18), block_size=3)
    yield op.SpaceToDepth(ints(1, 4, 6, 3), block_size=2)
    yield op.DepthToSpace(floats(0, 2, 2, 4), block_size=2)
    yield op.DepthToSpace(floats(2, 8, 3, 2), block_size=2, data_format="NCHW").via_xla()
    yield op.SpaceToDepth(floats(2, 3, 4, 2), block_size=2, data_format="NCHW").via_xla()
    vectorized = {"block_size": 2, "data_format": "NCHW_VECT_C"}
    yield op.DepthToSpace(floats(1, 8, 3, 2, 4), **vectorized).via_xla()
    yield op.SpaceToDepth(floats(1, 2, 4, 2, 4), **vectorized).via_xla()
    yield op.SpaceToBatch(floats(2, 3, 4, 2), [[1, 0], [2, 0]], block_size=2)
    yield op.BatchToSpace(floats(8, 3, 2, 1), [[0, 1], [2, 1]], block_size=2)
    yield op.SpaceToBatchND(floats(2, 7, 3), [3], [[1, 1]])
    yield op.SpaceToBatchND(ints(1, 2, 3, 4), [2, 1, 3], [[0, 0], [1, 0], [0, 2]])
    yield op.BatchToSpaceND(floats(12, 2, 3, 2, 2), const([3, 2], s64), [[2, 0], [1, 1]])
    yield op.BatchToSpaceND(floats(2, 2), [2], [[1, 3]])


@cases
def test_slice():
    yield op.Slice(floats(4, 5, 3), [1, 0, 2], [2, -1, 1])
    yield op.Slice(floats(4), const([4], s64), const([-1], s64))
    yield op.Slice(floats(), const([], s32), const([], s32))
    yield op.Slice(floats(6, 5), np.array([3, 1], s32), [3, 2])
    yield case(lambda x, i: tf.slice(x, [i, 1], [2, -1]), floats(6, 5), np.array(2, s32))


@cases
def test_strided_slice():
    s = np.s_
    indices = [s[1], s[-1, -2], s[::-1], s[1:99:2, ::3], s[3:1], s[-99:2], s[4:0:-3, 99:-99:-2]]
    indices += [s[..., 1], s[None, 1, ..., None, ::-2], s[:, None], s[...], s[1, ..., 2, 0]]
    indices += [s[0:0:-1], s[::7], s[-1:, -2::-1, 2], s[1 : 2**31 - 1]]
    for index in indices:
        yield case(lambda x, index=index: x[index], floats(5, 4, 3))
    for dtype in TYPES:
        yield case(lambda x: x[::-2, 1], values(5, 2, dtype=dtype))
    yield case(lambda x: x[None], floats())
    yield case(lambda x: x[::-1, 1:], floats(0, 3))
    yield op.StridedSlice(floats(9), *(const([n], s64) for n in (-(2**62), 2**63 - 1, 4)))
    for i in (2, -1):
        yield case(lambda x, i: x[1:, i, ::-1], floats(3, 4, 2), np.array(i, s32))
        yield case(lambda x, i: x[i, i], floats(3, 4), np.array(i, s64))
