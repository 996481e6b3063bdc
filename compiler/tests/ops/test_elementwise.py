"""Unary and binary arithmetic, comparisons, logic and bits."""

import itertools

import numpy as np
import tensorflow as tf

from arrays import (
    COMPLEX,
    EVERY_TYPE,
    FLOATS,
    INTEGERS,
    NUMBERS,
    REALS,
    SHAPES,
    SIGNED,
    bf16,
    bools,
    c64,
    c128,
    f16,
    f32,
    f64,
    floats,
    ints,
    pairs,
    s8,
    s16,
    s32,
    s64,
    special,
    u8,
    u16,
    values,
)
from cases import case, cases, const, op

ANALYTIC = "Acosh Asinh Atanh Cos Cosh Exp Expm1 Inv Log Log1p Reciprocal Rsqrt Sin Sinh Sqrt Tan"
REAL_ONLY = "Acos Asin Atan Ceil Erf Erfc Floor IsFinite IsInf IsNan Rint Round"
BROADCASTS = [((), ()), ((3, 1), (5,)), ((), (37,)), ((2, 0, 1), (1, 3)), ((2, 1, 3, 1), (4, 1, 2))]


def moderate(dtype):
    """The special values, but for those whose reciprocals or products are subnormal."""
    x = special(dtype)
    size = np.abs(x.astype(f64))
    return x[~np.isfinite(size) | (size == 0) | ((size > 1e-4) & (size < 1e3))]


@cases
def test_real_functions():
    for name in f"{ANALYTIC} {REAL_ONLY} Abs Neg Sign Square".split():
        yield op[name](np.concatenate([moderate(f32), floats(37, low=-4, high=4)]))
        wide = np.concatenate([moderate(f64), floats(9, dtype=f64)])
        # TensorFlow's erf of an infinite f64 is NaN. In f32, and in firnc, it is ±1.
        yield op[name](wide[~np.isinf(wide)] if name == "Erf" else wide)
        yield op[name](floats(2, 0, 3))
        narrow = op[name](floats(3, 1, 2, dtype=bf16, low=0.2, high=0.9))
        yield narrow.via_xla() if name == "Rint" else narrow
    for name in ("Erf", "Erfc", "Exp", "Log", "Round", "Rsqrt", "IsNan"):
        yield op[name](moderate(f16))


@cases
def test_tails_and_small_arguments():
    for dtype in (f32, f64):
        for size in (1e-20, 1e-6, 1e6, 1e30):
            for name in ("Asinh", "Atan", "Acosh", "Asin", "Atanh", "Sinh"):
                yield op[name](np.array([size, -size], dtype))
        for x in (0.01, 3, 6, 9):
            yield op.Erfc(np.array(x, dtype))
        yield op.Cosh(np.array([89, -89], dtype))
        yield op.Sinh(np.array([89, -89], dtype))


@cases
def test_complex_functions():
    for name in f"{ANALYTIC} Neg Sign Square".split():
        yield op[name](floats(11, dtype=c64))
        yield op[name](floats(2, 3, dtype=c128))
    for name in ("Acos", "Asin", "Atan"):
        yield op[name](floats(11, dtype=c128)).via_xla()


@cases
def test_integer_functions():
    for dtype in SIGNED:
        for name in ("Abs", "Neg", "Sign", "Square"):
            yield op[name](special(dtype))
    for dtype in INTEGERS:
        yield op.Invert(special(dtype))
        yield op.PopulationCount(special(dtype))
    yield op.Round(ints(5))
    yield op.LogicalNot(bools(3, 5))


@cases
def test_cast():
    for source, target in itertools.product(EVERY_TYPE, repeat=2):
        x = bools(5) if source is np.bool_ else floats(5, dtype=f64, low=0, high=99).astype(source)
        yield op.Cast(x, DstT=target).exactly()
    for target in (f16, bf16, f64, np.bool_):
        yield op.Cast(special(f32), DstT=target).exactly()
    yield op.Cast(special(s64), DstT=s8)
    yield op.Cast(floats(9, low=-99, high=99), DstT=s32)
    for source, target in ((f32, bf16), (f32, f16), (f64, f32), (c128, c64), (f16, f32)):
        yield op.Cast(floats(33, dtype=source), DstT=target, Truncate=True).exactly()


@cases
def test_bitcast():
    yield op.Bitcast(special(f32), type=s32)
    yield op.Bitcast(floats(2, 3), type=u8)
    yield op.Bitcast(floats(), type=u16)
    yield op.Bitcast(ints(3, 4, dtype=s16), type=s64)
    yield op.Bitcast(floats(3, dtype=c64), type=f32).exactly()
    yield op.Bitcast(ints(0, 2), type=s64)
    yield op.Bitcast(const([1, 2], s32), type=s8)


@cases
def test_arithmetic():
    names = "Add AddV2 Atan2 Div DivNoNan Maximum Minimum Mul MulNoNan Pow RealDiv"
    for name in f"{names} SquaredDifference Sub Xdivy Xlog1py Xlogy".split():
        for dtype in (f32, f64):
            yield op[name](*pairs(moderate(dtype), moderate(dtype)))
        for left, right in BROADCASTS:
            yield op[name](floats(*left, low=0.1), floats(*right, low=0.1))
        yield op[name](floats(7, dtype=f16, low=0.1), floats(7, dtype=f16, low=0.1))
    names = "AddV2 DivNoNan Mul MulNoNan Pow RealDiv SquaredDifference Sub Xdivy Xlogy"
    for name in names.split():
        for dtype in COMPLEX:
            yield op[name](floats(2, 3, dtype=dtype), floats(3, dtype=dtype))
    for name, dtype in itertools.product(("AddV2", "Maximum", "Minimum", "Mul", "Sub"), INTEGERS):
        yield op[name](*pairs(special(dtype), special(dtype)))
    for dtype in (s32, s64):
        yield op.Pow(ints(4, 1, dtype=dtype), np.arange(6, dtype=dtype))
        yield op.SquaredDifference(ints(5, dtype=dtype), ints(5, dtype=dtype))
    yield op.AddV2(floats(2, 3), const(floats(3)))


@cases
def test_division_that_rounds():
    for dtype in INTEGERS:
        x = special(dtype)
        dividends, divisors = pairs(x[1:], x[x != 0])
        for name in ("Div", "FloorDiv", "FloorMod", "TruncateDiv"):
            yield op[name](dividends, divisors)
        if dtype in (s32, s64):
            yield op.Mod(dividends, divisors)
            yield op.TruncateMod(dividends, divisors)
    for name in ("FloorDiv", "FloorMod", "Mod", "TruncateDiv", "TruncateMod"):
        for dtype in (f32, f64):
            yield op[name](*pairs(moderate(dtype), moderate(dtype)))
        yield op[name](floats(2, 0), floats())


@cases
def test_next_after():
    for dtype in (f32, f64):
        x, y = pairs(moderate(dtype), moderate(dtype))
        bits = s32 if dtype is f32 else s64
        numbers = ~(np.isnan(x) | np.isnan(y))
        yield op.NextAfter(x[numbers], y[numbers]).then(lambda z, bits=bits: tf.bitcast(z, bits))
        yield op.NextAfter(x[~numbers], y[~numbers])
    yield op.NextAfter(floats(3, 1), floats(4)).exactly()


@cases
def test_add_n_and_clip():
    for shape in SHAPES:
        yield op.AddN([floats(*shape) for _ in range(3)])
        yield op.ClipByValue(floats(*shape), floats(high=0), floats(low=0))
    for dtype in NUMBERS:
        yield op.AddN([values(3, dtype=dtype), values(3, dtype=dtype)])
    yield op.AddN([floats(2)])
    yield op.ClipByValue(ints(9), ints(9, high=0), ints(9, low=0))
    yield op.ClipByValue(special(f32), const(-1, f32), const(2, f32))


@cases
def test_comparisons():
    for name in ("Equal", "Greater", "GreaterEqual", "Less", "LessEqual", "NotEqual"):
        for dtype in REALS:
            yield op[name](*pairs(special(dtype), special(dtype)))
        for left, right in BROADCASTS:
            yield op[name](ints(*left), ints(*right))
    for name in ("Equal", "NotEqual"):
        yield op[name](bools(9), bools(9))
        yield op[name](np.array([1, 1j, 1 + 1j], c64), np.array(1, c64))
        yield op[name](ints(2), ints(3), incompatible_shape_error=False)
    x = floats(9)
    yield op.ApproximateEqual(x, x + floats(9) * f32(1e-5))
    yield op.ApproximateEqual(ints(20, dtype=f64), ints(20, dtype=f64), tolerance=4.0)


@cases
def test_logic_and_bits():
    for dtype in INTEGERS:
        for name in ("BitwiseAnd", "BitwiseOr", "BitwiseXor", "LeftShift", "RightShift"):
            yield op[name](*pairs(special(dtype), special(dtype)))
    for (left, right), name in itertools.product(BROADCASTS, ("LogicalAnd", "LogicalOr")):
        yield op[name](bools(*left), bools(*right))


@cases
def test_select():
    for shape in SHAPES:
        for rank in {0, min(1, len(shape)), len(shape)}:
            yield op.Select(bools(*shape[:rank]), floats(*shape), floats(*shape))
    for dtype in (*FLOATS, c64, s64, u8, np.bool_):
        yield op.SelectV2(bools(3, 1), values(4, dtype=dtype), values(2, 1, 1, dtype=dtype))
    yield op.SelectV2(bools(0), floats(), floats(2, 1))


@cases
def test_errors_name_the_node():
    def hidden(x):
        return tf.compat.v1.placeholder_with_default(x, None)

    yield case(lambda x, y: hidden(x) + y, floats(2), floats(3)).refused(r"AddV2.*\[2\] and \[3\]")
