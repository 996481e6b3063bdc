"""Ops that write or accumulate elements at indices."""

import numpy as np

from arrays import (
    EVERY_TYPE,
    FLOATS,
    NUMBERS,
    SHAPES,
    below,
    c64,
    distinct,
    f32,
    f64,
    floats,
    ints,
    pairs,
    s32,
    s64,
    special,
    u8,
    values,
)
from cases import cases, const, op, variable

COMBINERS = ("Add", "Sub", "Max", "Min")


@cases
def test_scatter_nd():
    for dtype in (*NUMBERS, np.bool_):
        yield op.ScatterNd(below(3, 6, 1), values(6, 2, dtype=dtype), [3, 2])
    for depth in (1, 2, 3):
        for batch in ((1,), (0,), (2, 5)):
            updates = floats(*batch, *(3, 4, 5)[depth:])
            yield op.ScatterNd(below(3, *batch, depth, dtype=s64), updates, const([3, 4, 5], s64))
    outside = np.array([[0, 1], [3, 1], [-1, 0], [1, 4]], s32)
    yield op.ScatterNd(outside, floats(4), [3, 4]).via_xla()
    yield op.ScatterNd(outside, floats(4), [3, 4], bad_indices_policy="IGNORE")


@cases
def test_tensor_scatter():
    for dtype in EVERY_TYPE:
        tensor, updates = values(5, 3, dtype=dtype), values(4, 3, dtype=dtype)
        yield op.TensorScatterUpdate(tensor, distinct(4, 1, dtype=s32), updates)
    for name in (f"TensorScatter{combiner}" for combiner in COMBINERS):
        yield op[name](floats(3, 4), below(3, 9, 2), floats(9))
        yield op[name](ints(3, 19), below(3, 2, 2, 1, dtype=s64), ints(2, 2, 19))
        old, updates = pairs(special(), special())
        yield op[name](old, np.arange(len(old))[:, None], updates)
        yield op[name](floats(3, 2), below(3, 0, 1), floats(0, 2))
        yield op[name](floats(3), np.array([[3], [-1], [1]], s32), floats(3)).via_xla()
    yield op.TensorScatterAdd(floats(3, 4), below(3, 5, 2), floats()).via_xla()
    yield op.TensorScatterUpdate(floats(4), np.array([[1], [1], [1]], s32), floats(3))


@cases
def test_resource_scatter():
    old, updates = pairs(special(), special())
    for combiner in ("Max", "Min"):
        places = np.arange(len(old))
        yield op[f"ResourceScatter{combiner}"](variable(old), places, updates)
        yield op[f"ResourceScatterNd{combiner}"](variable(old), places[:, None], updates)
    for combiner in (*COMBINERS, "Mul", "Div", "Update"):
        scatter = op[f"ResourceScatter{combiner}"]
        yield scatter(variable(floats(4, 3)), below(4, 2, 3), floats(2, 3, 3, low=1))
        yield scatter(variable(ints(4) * 99), below(4, 5, dtype=s64), ints(5, low=1))
        yield scatter(variable(floats(4, 2, dtype=f64)), below(4, 3), floats(dtype=f64))
        yield scatter(variable(floats(4, 2)), below(4), floats(2))
        yield scatter(variable(floats(4, 2)), below(4, 0), floats(0, 2))
    for combiner in (*COMBINERS, "Update"):
        scatter = op[f"ResourceScatterNd{combiner}"]
        yield scatter(variable(floats(3, 4, 2)), below(3, 5, 2), floats(5, 2))
        yield scatter(variable(ints(3)), below(3, 2, 2, 1, dtype=s64), ints(2, 2))


@cases
def test_strided_slice_updates():
    slices = [
        ([1, 0], [3, 5], [1, 1], {}, (2, 5)),
        ([0, 1], [4, 5], [3, 2], {}, (2, 2)),
        ([-1, 4], [0, 0], [-2, -3], {"end_mask": 2}, (2, 2)),
        ([2, 0], [3, 0], [1, 1], {"shrink_axis_mask": 1, "begin_mask": 2, "end_mask": 2}, (5,)),
        ([0, 0, 1], [0, 0, 3], [1, 1, 1], {"new_axis_mask": 1, "ellipsis_mask": 2}, (1, 4, 2)),
        ([2], [2], [1], {}, (0, 5)),
    ]
    for *bounds, masks, shape in slices:
        yield op.TensorStridedSliceUpdate(floats(4, 5), *bounds, floats(*shape), **masks)
        yield op.ResourceStridedSliceAssign(variable(ints(4, 5)), *bounds, ints(*shape), **masks)
        yield op.StridedSliceGrad([4, 5], *bounds, floats(*shape), **masks)
    yield op.TensorStridedSliceUpdate(floats(4, 5), [0], [4], [2], floats(5))
    yield op.ResourceStridedSliceAssign(variable(floats(4, 5)), [1], [3], [1], floats())
    for row in (1, -1):
        bounds = np.array([row], s32), np.array([row + 1], s32), [1]
        yield op.TensorStridedSliceUpdate(floats(4, 5), *bounds, floats(5), shrink_axis_mask=1)
        yield op.StridedSliceGrad([4, 5], *bounds, floats(5), shrink_axis_mask=1)


@cases
def test_segments():
    for reduction in ("Sum", "Prod", "Max", "Min"):
        unsorted = op[f"UnsortedSegment{reduction}"]
        for dtype in (*FLOATS, s32, s64, u8):
            yield unsorted(values(5, 2, dtype=dtype), ints(5, low=-1, high=3), 4)
        for shape in SHAPES:
            yield unsorted(floats(*shape, 3), below(9, *shape, dtype=s64), const(9, s64))
        yield unsorted(floats(0), below(1, 0), 0)
        yield unsorted(np.array([np.inf, -np.inf, 1], f32), np.array([0, 1, 2], s32), 3)
        yield unsorted(np.array([np.nan, 1, 1, np.nan], f32), np.array([0, 0, 1, 1], s32), 2)
        ids = np.array([0, 0, 2, 2, 2, 7], s32)
        yield op[f"Segment{reduction}V2"](floats(6, 3), ids, 4).via_xla()
        yield op[f"Segment{reduction}V2"](ints(6), ids, 9).via_xla()
    for reduction in ("Sum", "Prod"):
        yield op[f"UnsortedSegment{reduction}"](floats(5, dtype=c64), below(2, 5), 3)


@cases
def test_bincount():
    for dtype in (s32, s64, f32, f64):
        none = const([], dtype)
        yield op.Bincount(below(7, 20), 5, none)
        yield op.Bincount(below(7, 3, 4), 9, values(3, 4, dtype=dtype))
        for shape in ((11,), (3, 6)):
            yield op.DenseBincount(below(7, *shape), 5, values(*shape, dtype=dtype))
            yield op.DenseBincount(below(7, *shape, dtype=s64), const(6, s64), none)
            yield op.DenseBincount(below(7, *shape), 8, none, binary_output=True)
    yield op.Bincount(below(1, 0), 3, floats(0))
    yield op.Bincount(below(3, 4), 0, floats(4))
    yield op.DenseBincount(below(3, 0, 2), 3, floats(0))


@cases
def test_sparse_to_dense():
    coordinates = np.array([[0, 1], [1, 0], [2, 3]], s64)
    for dtype in (f32, f64, s32, np.bool_):
        given, default = values(3, dtype=dtype), values(dtype=dtype)
        yield op.SparseToDense(coordinates, const([3, 4], s64), given, default)
    yield op.SparseToDense(np.array([1, 3], s32), [5], floats(), 0.0)
    yield op.SparseToDense(below(5), [5], floats(), -1.0)
    yield op.SparseToDense(below(3, 6, 2), [3, 3], floats(6), 0.0, validate_indices=False)
    yield op.SparseToDense(below(1, 0, 2), [2, 2], floats(0), floats())
    for dtype in (f32, s32, c64):
        given, dense = values(7, dtype=dtype), values(3, 4, dtype=dtype)
        yield op.SparseTensorDenseAdd(below(3, 7, 2, dtype=s64), given, const([3, 4], s64), dense)
    yield op.SparseTensorDenseAdd(below(1, 0, 1), floats(0), [3], floats(3))
