"""Ops that read elements at indices."""

import numpy as np

from arrays import EVERY_TYPE, SHAPES, below, f32, f64, floats, ints, s16, s32, s64, u8, values
from cases import cases, const, op, variable


@cases
def test_gather():
    for dtype in EVERY_TYPE:
        yield op.GatherV2(values(5, 3, dtype=dtype), below(5, 4), 0)
    for shape in SHAPES:
        yield op.Gather(floats(4, 19), below(4, *shape, dtype=s64))
        yield op.GatherV2(floats(2, 4, 3), below(4, *shape), -2)
    yield op.GatherV2(floats(2, 3, 4), below(4, 5, dtype=s16), const(2, s64))
    yield op.GatherV2(floats(3, 4), [2, 0, 2], 1)
    yield op.GatherV2(floats(3, 4), 2, 0)
    yield op.GatherV2(const(floats(9, 33)), below(9, 2, 3), 0)
    yield op.GatherV2(floats(0, 3), below(1, 0), 0)
    yield op.GatherV2(floats(3, 0), below(3, 2), 0)
    yield op.GatherV2(floats(2, 5), below(5, 2, 3), 1, batch_dims=1)
    yield op.GatherV2(floats(2, 5), below(5, 2), 1, batch_dims=1)
    yield op.GatherV2(floats(2, 3, 4, 5, 2), below(5, 2, 3, 7, dtype=s64), 3, batch_dims=2)
    yield op.GatherV2(floats(2, 3, 4), below(4, 2, 3, 6), 2, batch_dims=-1)
    yield op.GatherV2(floats(0, 5), below(5, 0, 3), 1, batch_dims=1)
    yield op.GatherV2(floats(4, 3), np.array([-1, 4, 2**31 - 1, 1], s32), 0).via_xla()
    yield op.GatherV2(floats(2, 3), np.array([[-1, 3], [7, -4]], s32), 1, batch_dims=1).via_xla()
    yield op.GatherV2(floats(2, 3), below(2, 2), np.array(0, s32)).refused("compile time")
    yield op.ResourceGather(variable(floats(5, 3), readonly=True), below(5, 2, 2), dtype=f32)
    table = variable(floats(2, 5, 3), readonly=True)
    yield op.ResourceGather(table, below(5, 2, 4), dtype=f32, batch_dims=1)


@cases
def test_gather_nd():
    for dtype in EVERY_TYPE:
        yield op.GatherNd(values(3, 4, dtype=dtype), below(3, 5, 2))
    for depth in range(4):
        for batch in ((), (1,), (0,), (2, 3)):
            yield op.GatherNd(floats(3, 4, 5), below(3, *batch, depth, dtype=s64))
    yield op.GatherNd(floats(0, 3), below(1, 0, 1))
    outside = np.array([[0, 1], [3, 1], [-1, 0], [1, 4]], s32)
    yield op.GatherNd(floats(3, 4, 2), outside).via_xla()
    yield op.GatherNd(floats(3, 4, 2), outside, bad_indices_policy="IGNORE")
    yield op.ResourceGatherNd(variable(floats(3, 4), readonly=True), below(3, 5, 1), dtype=f32)


@cases
def test_one_hot():
    for dtype in EVERY_TYPE:
        yield op.OneHot(ints(5, low=-1, high=6), 4, values(dtype=dtype), values(dtype=dtype))
    for shape in SHAPES:
        yield op.OneHot(below(3, *shape, dtype=s64), 3, 1.0, 0.0)
    for axis in (0, 1, 2):
        yield op.OneHot(below(5, 2, 3), 5, const(2, f64), const(-1, f64), axis=axis)
    yield op.OneHot(np.array([0, 3, 255], u8), 300, 1, 0)
    yield op.OneHot(np.array([2**32 + 1, 1], s64), 3, 1, 0)
    yield op.OneHot(below(3, 2), 0, 1, 0)


@cases
def test_dynamic_stitch():
    for name in ("DynamicStitch", "ParallelDynamicStitch"):
        yield op[name]([const([2, 0], s32), const(1, s32)], [floats(2, 3), floats(3)])
        yield op[name]([const([[3, 1], [0, 2]], s32), const([], s32)], [ints(2, 2), ints(0)])
    yield op.DynamicStitch([const([0, 1, 2], s32), const([1], s32)], [floats(3), floats(1)])
    yield op.DynamicStitch([const([], s32)], [floats(0, 4)])
    yield op.DynamicStitch([const([1, 0], s32)], [floats(2, 0)])
