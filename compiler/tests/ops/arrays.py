"""Seeded and awkward data for cases. Each test draws from a stream of its own."""

import zlib

import ml_dtypes
import numpy as np

f16, bf16, f32, f64 = np.float16, ml_dtypes.bfloat16, np.float32, np.float64
s8, s16, s32, s64 = np.int8, np.int16, np.int32, np.int64
u8, u16, u32, u64 = np.uint8, np.uint16, np.uint32, np.uint64
c64, c128 = np.complex64, np.complex128

FLOATS = (f16, bf16, f32, f64)
COMPLEX = (c64, c128)
SIGNED = (s8, s16, s32, s64)
UNSIGNED = (u8, u16, u32, u64)
INTEGERS = SIGNED + UNSIGNED
REALS = FLOATS + INTEGERS
NUMBERS = REALS + COMPLEX
EVERY_TYPE = (*NUMBERS, np.bool_)

# A scalar, size one, empty, longer than a vector with a tail, odd, and of high rank.
SHAPES = ((), (1,), (2, 0, 3), (37,), (3, 5), (2, 1, 3, 1, 2, 2))

_random = np.random.default_rng(0)


def reseed(name: str) -> None:
    _random.bit_generator.state = np.random.PCG64(zlib.crc32(name.encode())).state


def floats(*shape: int, dtype: type = f32, low: float = -2, high: float = 2) -> np.ndarray:
    """Uniform real or complex numbers."""
    real, imaginary = _random.uniform(low, high, (2, *shape))
    return np.array(real + 1j * imaginary if dtype in COMPLEX else real).astype(dtype)


def ints(*shape: int, dtype: type = s32, low: int = -9, high: int = 10) -> np.ndarray:
    """Whole numbers of any type, from `low` (at least zero, if unsigned) to below `high`."""
    return _random.integers(max(low, 0) if dtype in UNSIGNED else low, high, shape).astype(dtype)


def below(limit: int, *shape: int, dtype: type = s32) -> np.ndarray:
    """Indices into `limit` elements."""
    return ints(*shape, dtype=dtype, low=0, high=limit)


def bools(*shape: int) -> np.ndarray:
    return ints(*shape, dtype=np.bool_, low=0, high=2)


def values(*shape: int, dtype: type = f32) -> np.ndarray:
    """Ordinary values of any type."""
    if dtype is np.bool_:
        return bools(*shape)
    return ints(*shape, dtype=dtype) if dtype in INTEGERS else floats(*shape, dtype=dtype)


def distinct(*shape: int, dtype: type = f32) -> np.ndarray:
    """The numbers from zero up, shuffled: for ops in which ties are not defined."""
    return _random.permutation(int(np.prod(shape))).reshape(shape).astype(dtype)


def special(dtype: type = f32) -> np.ndarray:
    """The values at which arithmetic goes wrong: zeros, halves, extremes, infinities and NaN."""
    if dtype in INTEGERS:
        least, most = np.iinfo(dtype).min, np.iinfo(dtype).max
        small = [-7, -2, -1] if dtype in SIGNED else []
        return np.array([least, least + 1, *small, 0, 1, 2, 7, most - 1, most], dtype)
    limits = ml_dtypes.finfo(dtype)
    sizes = [0, limits.smallest_normal, 1e-3, 0.5, 1, 1.5, 2.5, 20, 100, limits.max, np.inf]
    return np.array([*sizes, *(-float(size) for size in sizes), np.nan], dtype)


def pairs(first: np.ndarray, second: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Two vectors that hold every pairing of the elements of two others."""
    return np.repeat(first, len(second)), np.tile(second, len(first))
