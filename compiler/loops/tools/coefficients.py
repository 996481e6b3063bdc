"""Prints src/math/coefficients.rs: the fitted polynomials, and the bits of 2/pi.

Run it with NumPy installed, and put the output through rustfmt.
"""

import math
from collections.abc import Callable, Iterable

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]

HALF_LN_2 = math.log(2) / 2 * 1.0001
TANH_LIMIT = 8.25
ERF_LIMIT = 3.8125
ENTRIES = 32


def nodes(low: float, high: float, count: int = 2000) -> Array:
    """Chebyshev nodes, which crowd where a polynomial's error would otherwise peak."""
    angles = np.pi * (np.arange(count, dtype=np.float64) + 0.5) / count
    return np.asarray((low + high) / 2 - (high - low) / 2 * np.cos(angles), dtype=np.float64)


def minimax(columns: Array, wanted: Array, scale: Callable[[Array], Array]) -> Array:
    """Minimises the greatest of `(columns @ c - wanted) / scale(c)`, by Lawson's iteration.

    Each coefficient in turn is rounded to f32 and fixed, and the rest make up for it.
    """
    count = columns.shape[1]
    norms = np.abs(columns).max(axis=0)
    fit = np.zeros(count)
    weights = np.ones(len(wanted))
    for fixed in range(count):
        rest = wanted - columns[:, :fixed] @ fit[:fixed]
        for step in range(300):
            rows = np.sqrt(weights) / scale(fit)
            matrix = columns[:, fixed:] / norms[fixed:] * rows[:, None]
            fit[fixed:] = np.linalg.lstsq(matrix, rest * rows, rcond=1e-16)[0] / norms[fixed:]
            if step > 10:
                weights *= np.abs((columns @ fit - wanted) / scale(fit)) + 1e-15
                weights /= weights.max()
        fit[fixed] = np.float32(fit[fixed])
    return fit


def powers(x: Array, first: int, last: int) -> Array:
    return np.stack([x**power for power in range(first, last + 1)], axis=1)


def exp() -> list[float]:
    r = nodes(-HALF_LN_2, HALF_LN_2)
    return [1.0, *minimax(powers(r, 1, 5), np.expm1(r), lambda _: np.exp(r))]


def exp_step() -> list[float]:
    r = nodes(-HALF_LN_2 / ENTRIES, HALF_LN_2 / ENTRIES)
    return list(minimax(powers(r, 1, 2), np.expm1(r), lambda _: np.exp(r)))


def log_step() -> list[float]:
    r = nodes(-1 / 63, 1 / 32)
    ratio = np.log1p(r) / r
    return [1.0, *minimax(powers(r, 1, 3), ratio - 1, lambda _: ratio)]


def log_entry(position: int) -> tuple[float, float]:
    """For a mantissa whose first bits are `position`: a factor that brings it near one, and what
    to add to the logarithm. The factor is picked so that this is an f32, all but exactly."""
    is_halved = position >= ENTRIES // 2
    octave = float(np.float32(math.log(2))) if is_halved else 0.0
    if position in (0, ENTRIES - 1):
        return 1.0, octave
    middle = (1 + (position + 0.5) / ENTRIES) / (2 if is_halved else 1)
    factors = (1 / middle + np.arange(-500, 500) * 2.0**-23).astype(np.float32).astype(np.float64)
    offsets = octave - np.log(factors)
    best = np.abs(offsets - offsets.astype(np.float32)).argmin()
    return float(factors[best]), float(offsets[best])


def erf_piece(position: int) -> list[float]:
    """`erf(position / 8 + r)` in `r`. The first piece starts from zero, and the last is one."""
    if position == ENTRIES - 1:
        return [1.0, 0.0, 0.0, 0.0, 0.0]
    r = nodes(1e-4 if position == 0 else -1 / 16, 1 / 16, 200)
    y = np.array([math.erf(position / 8 + v) for v in r])
    if position == 0:
        return [0.0, *minimax(powers(r, 1, 4), y, lambda _: y)]
    return list(minimax(powers(r, 0, 4), y, lambda _: y))


def logistic() -> list[float]:
    """`tanh(r/2) = r * (b + c*E) / E` with `E = a + r^2`; gives a, b and c."""
    r = nodes(1e-4, HALF_LN_2)
    half = np.tanh(r / 2)
    columns = np.stack([half, -r, -(r**3)], axis=1)
    a, b, c = minimax(columns, -half * r * r, lambda _: np.ones_like(r))
    return [a, b - a * c, c]


def odd_rational(x: Array, y: Array, slope: float, degree: int) -> tuple[list[float], list[float]]:
    """`y = x * P(x^2) / Q(x^2)`, where `P(0)` is `slope` and `Q(0)` is one."""
    slope = float(np.float32(slope))
    u, ratio = powers(x * x, 1, degree), y / x
    columns = np.stack([u, -u * ratio[:, None]], axis=2).reshape(len(x), -1)
    fit = minimax(columns, ratio - slope, lambda fit: ratio * (1 + u @ fit[1::2]))
    return [slope, *fit[0::2]], [1.0, *fit[1::2]]


def log() -> list[float]:
    s = nodes(1e-3, 0.2)
    ratio = 2 * np.arctanh(s) / s
    return [2.0, *minimax(powers(s * s, 1, 3), ratio - 2, lambda _: ratio)]


def erfc() -> list[float]:
    """Interpolates `erfc(x) * exp(x^2)` in `t = (2x - 5) / (x + 2)`, in extended precision."""
    count = 17
    pi = np.arccos(np.longdouble(-1))
    angles = pi * (np.arange(count, dtype=np.longdouble) + 0.5) / count
    t = np.cos(angles)
    x = (5 + 2 * t) / (2 - t)
    fraction = x
    for term in range(2000, 0, -1):
        fraction = x + term / 2 / fraction
    values = 1 / (np.sqrt(pi) * fraction)
    series = np.array([2 * np.mean(values * np.cos(k * angles)) for k in range(count)])
    series[0] /= 2
    return [float(c) for c in np.polynomial.chebyshev.cheb2poly(series)]


def two_over_pi(words: int) -> list[int]:
    """By Machin's formula, in integers."""
    bits = 32 * words
    one: int = 1 << (bits + 64)

    def arccot(n: int) -> int:
        return sum((-1) ** k * (one // n ** (2 * k + 1) // (2 * k + 1)) for k in range(bits))

    value = (2 * one << bits) // (16 * arccot(5) - 4 * arccot(239))
    return [value >> 32 * (words - 1 - word) & 0xFFFFFFFF for word in range(words)]


def table(name: str, doc: str, values: Iterable[float], *, single: bool = True) -> None:
    texts = [str(np.float32(value)) if single else repr(value) for value in values]
    kind = "f32" if single else "f64"
    print(f"\n/// {doc}\npub(super) const {name}: [{kind}; {len(texts)}] = [{', '.join(texts)}];")


def main() -> None:
    print("//! Made by tools/coefficients.py. Polynomials start with their constant term.")
    table("EXP", "`exp(r)` for `|r| <= ln(2) / 2`.", exp())
    doc = "`tanh(r / 2) = r * (b + c * E) / E` there too, with `E = a + r^2`."
    table("LOGISTIC", doc, logistic())
    table("LOG", "`2 * atanh(s) / s` in `s^2`, for `|s| <= 0.2`.", log())
    steps = [2 ** (i / ENTRIES) for i in range(ENTRIES)]
    table("POWERS_OF_TWO", "`2^(i / 32)`.", steps, single=False)
    table("EXP_STEP", "`(exp(r) - 1) / r` for `|r| <= ln(2) / 64`.", exp_step())
    factors, offsets = zip(*map(log_entry, range(ENTRIES)), strict=True)
    table("LOG_FACTORS", "Each brings the mantissas with one set of first bits near one.", factors)
    doc = "Minus their logarithms, and `ln(2)` more where the mantissa has been halved."
    table("LOG_OFFSETS", doc, offsets)
    table("LOG_STEP", "`log(1 + r) / r` for what the factors leave.", log_step())
    print(f"\npub(super) const ERF_END: f64 = {(ENTRIES - 1) / 8};")
    terms = np.array([erf_piece(position) for position in range(ENTRIES)], np.float32).T
    rows = ", ".join(f"[{', '.join(map(str, row))}]" for row in terms)
    print("\n/// For each power of `r`, its coefficient in `erf(i / 8 + r)`.")
    print(f"pub(super) const ERF_PIECES: [[f32; {ENTRIES}]; {len(terms)}] = [{rows}];")
    functions = [
        ("TANH", math.tanh, TANH_LIMIT, 1.0, 4),
        ("ERF", math.erf, ERF_LIMIT, 2 / math.sqrt(math.pi), 5),
    ]
    for name, function, limit, slope, degree in functions:
        x = nodes(1e-3, limit)
        above, below = odd_rational(x, np.array([function(v) for v in x]), slope, degree)
        print(f"\npub(super) const {name}_LIMIT: f64 = {limit};")
        table(
            f"{name}_ABOVE", f"`{name.lower()}(x) / x` in `x^2` up to the limit is this...", above
        )
        table(f"{name}_BELOW", "...over this.", below)
    doc = "`erfc(x) * exp(x^2)` in `(2x - 5) / (x + 2)`, for `x` from one to seven."
    table("ERFC", doc, erfc(), single=False)
    words = [f"0x{word >> 16:04x}_{word & 0xFFFF:04x}" for word in two_over_pi(37)]
    print("\n/// The bits of `2 / pi` after the point.\n#[rustfmt::skip]")
    print(f"pub(super) const TWO_OVER_PI: [u32; {len(words)}] = [")
    for start in range(0, len(words), 7):
        print(f"    {', '.join(words[start : start + 7])},")
    print("];")


if __name__ == "__main__":
    main()
