"""Ops that put elements in order, or find their place in one."""

import numpy as np

from arrays import (
    REALS,
    SHAPES,
    distinct,
    f16,
    f32,
    f64,
    floats,
    ints,
    s16,
    s32,
    s64,
    special,
    u8,
    values,
)
from cases import cases, const, op


@cases
def test_top_k():
    for dtype in REALS:
        yield op.TopKV2(values(2, 9, dtype=dtype), 4)
    for k in (0, 1, 5, 37):
        yield op.TopKV2(floats(37), k)
        yield op.TopKV2(ints(2, 1, 3, 37, dtype=f32, high=0), k)
    yield op.TopKV2(floats(0, 4), 2)
    yield op.TopKV2(special()[:-1], 22)
    yield op.TopKV2(np.array([-0.0, 0.0, -1, -0.0], f32), 3).exactly()
    yield op.TopKV2(floats(3, 5), const(2, s64), index_type=s64)
    yield op.TopKV2(floats(3, 5), const(1, s16), index_type=s16, sorted=False)
    yield op.TopKV2(floats(3), 2).then(lambda best, _: best)


@cases
def test_approximate_top_k():
    yield op.ApproxTopK(floats(3, 50), k=4).via_xla()
    yield op.ApproxTopK(floats(7, 2, 3), k=2, reduction_dimension=0, is_max_k=False).via_xla()
    yield op.ApproxTopK(distinct(20, dtype=f16), k=1).via_xla()
    for size, k in ((20, 3), (700, 1), (700, 3), (700, 30), (2000, 9)):
        yield op.ApproxTopK(distinct(2, size), k=k, aggregate_to_topk=False).via_xla()


@cases
def test_nth_element():
    for dtype in (f16, f64, s64, u8):
        yield op.NthElement(values(2, 7, dtype=dtype), 3)
    for n in (0, 4, 18, 36):
        for reverse in (False, True):
            yield op.NthElement(floats(2, 1, 37), n, reverse=reverse)
    yield op.NthElement(floats(9), np.array(6, s32))
    yield op.NthElement(floats(2, 9), np.array(2, s32), reverse=True)
    yield op.NthElement(floats(0, 3), 1)


@cases
def test_in_top_k():
    for k in (0, 1, 3, 9):
        yield op.InTopKV2(ints(8, 5, dtype=f32, low=0, high=4), ints(8, low=-1, high=6), k)
    yield op.InTopKV2(floats(4, 37), ints(4, dtype=s64, low=0), np.array(20, s64))
    odd = np.array([[1, np.nan, 0], [np.inf, 1, 0], [1, 0, -np.inf], [1, 0, 0]], f32)
    yield op.InTopKV2(odd, np.zeros(4, s32), 2)
    yield op.InTopKV2(floats(0, 3), ints(0), 1)
    yield op.InTopK(floats(6, 4), ints(6, low=0, high=4), k=2)


@cases
def test_searches():
    for name in ("LowerBound", "UpperBound"):
        for length in (0, 1, 2, 7, 32, 33, 64, 100):
            yield op[name](np.sort(ints(2, length)), ints(2, 21, low=-11, high=12))
        for dtype in (f16, f64, s64, u8):
            ordered = np.sort(values(1, 50, dtype=dtype))
            yield op[name](ordered, values(1, 9, dtype=dtype), out_type=s64)
        for copies in (1, 3):
            yield op[name](np.sort(np.tile(special()[:-1], copies))[None], special()[None])
        yield op[name](np.sort(floats(2, 3)), floats(2, 0))
    for shape in SHAPES:
        yield op.Bucketize(floats(*shape), boundaries=[-1, 0, 0, 0.5])
    for dtype in (s32, s64, f32, f64):
        yield op.Bucketize(special(dtype), boundaries=[-2, 0.001, 1, 1.5, 7])
    yield op.Bucketize(floats(4, 9), boundaries=np.linspace(-2, 2, 70).tolist())
    yield op.Bucketize(floats(3), boundaries=[])


@cases
def test_invert_permutation():
    for length in (0, 1, 37):
        yield op.InvertPermutation(distinct(length, dtype=s32))
    yield op.InvertPermutation(distinct(5, dtype=s64))
    yield op.InvertPermutation([2, 0, 1])
