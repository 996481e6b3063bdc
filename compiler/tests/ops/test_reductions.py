"""Reductions and scans."""

import itertools

import numpy as np

from arrays import (
    FLOATS,
    bools,
    c64,
    c128,
    distinct,
    f32,
    f64,
    floats,
    ints,
    s8,
    s32,
    s64,
    special,
    u8,
    values,
)
from cases import cases, const, op

AXES = [
    ((), []),
    ((37,), 0),
    ((3, 5), [-1]),
    ((3, 5), []),
    ((2, 0, 3), [1]),
    ((2, 0, 3), [2, 0]),
    ((2, 1, 3, 1, 2, 2), [4, 0, 1]),
]


@cases
def test_reductions():
    for (shape, axes), keep in itertools.product(AXES, (False, True)):
        for name in ("Max", "Mean", "Min", "Prod", "Sum"):
            yield op[name](floats(*shape), const(axes, s32), keep_dims=keep)
        yield op.All(bools(*shape), const(axes, s64), keep_dims=keep)
        yield op.Any(bools(*shape), const(axes, s32), keep_dims=keep)
    for name in ("EuclideanNorm", "Max", "Mean", "Min", "Prod", "Sum"):
        for dtype in (*FLOATS, s32, s64):
            yield op[name](values(3, 4, dtype=dtype), 1)
        yield op[name](ints(2, 0), 1)
        yield op[name](np.array([[1, np.nan, 2], [np.inf, 1, 2], [0, 3, -np.inf]], f32), 1)
    for name, dtype in itertools.product(("EuclideanNorm", "Mean", "Prod", "Sum"), (c64, c128)):
        yield op[name](floats(3, 4, dtype=dtype), 0)
    yield op.EuclideanNorm(floats(2, 3, 4), [0, 2], keep_dims=True)
    for dtype in (s8, u8, s32):
        yield op.Mean(special(dtype)[-4:], 0)
        yield op.Sum(special(dtype), 0)
    yield op.Sum(floats(2, 3), np.array(0, s32)).refused("must be known at compile time")


@cases
def test_positions():
    for name in ("ArgMax", "ArgMin"):
        for dtype in (*FLOATS, u8, s64):
            yield op[name](distinct(3, 37, dtype=dtype), -1)
        yield op[name](ints(40, 3, low=0, high=3), 0, output_type=s32)
        yield op[name](bools(5, 4), const(1, s64))
        yield op[name](floats(2, 1, 3, 2, 2), 1)
        yield op[name](floats(0, 3), 1)
        yield op[name](np.array([[1, np.inf, -np.inf], [2, 3, np.nan]], f32), 1)


@cases
def test_scans():
    for name in ("Cumprod", "Cumsum", "CumulativeLogsumexp"):
        for exclusive, reverse in itertools.product((False, True), repeat=2):
            yield op[name](floats(3, 5, 2), 1, exclusive=exclusive, reverse=reverse)
            yield op[name](floats(1), 0, exclusive=exclusive, reverse=reverse)
        yield op[name](floats(37, dtype=f64), const(-1, s64))
        yield op[name](floats(2, 0), 1)
        yield op[name](floats(2, 4, dtype=FLOATS[0]), 1)
    yield op.Cumsum(ints(2, 9, dtype=s64), 1)
    yield op.Cumprod(floats(5, dtype=c64), 0)
    yield op.Cumsum(np.array([1, np.inf, 2, -np.inf, 3], f32), 0)
    yield op.CumulativeLogsumexp(np.array([-np.inf, -np.inf, 1, 1000, 1000], f32), 0)
