"""The gamma function and its relatives, Bessel functions, and inverses of the error function."""

import numpy as np
import tensorflow as tf
from scipy.special import gammainc, gammaincc

from arrays import SHAPES, f16, f32, f64, floats, pairs, special
from cases import cases, op


def sweep(dtype, most):
    """Both signs of every magnitude up to `most`, and the special values."""
    sizes = np.concatenate([np.geomspace(1e-6, most, 101), floats(60, low=0, high=12)])
    return np.concatenate([sizes, -sizes, special(dtype)]).astype(dtype)


@cases
def test_log_gamma_and_digamma():
    for dtype in (f32, f64):
        yield op.Lgamma(np.append(sweep(dtype, 1e30), dtype([2, 3, 8, -2])))
        # Near the poles, TensorFlow's own tangent loses digits.
        yield op.Digamma(
            np.append(np.abs(sweep(dtype, 1e30)), dtype([-0.3, -1, -2.5, -7.8, -np.inf]))
        )
    for name in ("Lgamma", "Digamma"):
        yield op[name](floats(9, dtype=f16, low=0.1, high=20))
    for shape in SHAPES:
        yield op.Lgamma(floats(*shape, low=0.1, high=9))


@cases
def test_bessel():
    for name in ("BesselI0", "BesselI1"):
        for dtype in (f32, f64):
            yield op[name](sweep(dtype, 80))
            yield op[f"{name}e"](sweep(dtype, 1e30))
        yield op[f"{name}e"](floats(2, 3, dtype=f16))
    yield op.BesselI0(floats(0, 2))


@cases
def test_inverse_error_functions():
    for dtype in (f32, f64):
        tails = np.geomspace(np.finfo(dtype).smallest_normal, 0.5, 99).astype(dtype)
        middle = floats(99, dtype=dtype, low=-0.99, high=0.99)
        yield op.Erfinv(
            np.concatenate([middle, 1 - 2.0 ** -np.arange(23, dtype=dtype), special(dtype)])
        )
        yield op.Ndtri(np.concatenate([middle, tails, 1 - tails, special(dtype)]))
    yield op.Erfinv(floats(1, 0))


def grid(dtype, *edges):
    return pairs(*[np.array([0.01, 0.5, 1, 2, 3.7, 11, 25, *edges], dtype)] * 2)


@cases
def test_incomplete_gamma():
    for name in ("Igamma", "Igammac", "IgammaGradA"):
        yield op[name](*grid(f32, 0, -1, np.nan))
        yield op[name](*grid(f64, 150, 170))
        yield op[name](floats(2, 1, low=0.1), floats(3, low=0.1))
    # TensorFlow gives zero for a sample so unlikely that its density underflows.
    yield op.RandomGammaGrad(*grid(f64, 0, -1, np.nan))
    yield op.RandomGammaGrad(floats(2, 1, low=0.1, high=9), floats(7, low=0.1, high=9))
    for name in ("Igamma", "Igammac"):
        yield op[name](floats(3, low=0.1), np.array(np.inf, f32))
    yield op.Igamma(floats(0), floats())
    for name in ("Igamma", "Igammac"):
        yield op[name](*pairs(np.array([1e16, 1.7e308, np.inf]), np.array([0, 0.5, 20, 1e10])))


@cases
def test_incomplete_gamma_of_large_shapes():
    """TensorFlow stops adding terms long before these have converged."""
    a, deviations = pairs(np.array([1.1e6, 1e10, 1e16]), np.array([-3, -0.5, 0, 1, 4]))
    x = a + deviations * np.sqrt(a)
    for name, truth in (("Igamma", gammainc), ("Igammac", gammaincc)):
        yield op[name](a, x).same_as(lambda *_, truth=truth: tf.constant(truth(a, x)))


@cases
def test_incomplete_beta():
    for dtype in (f32, f64):
        a, b = grid(dtype, 0, -1, np.nan)
        x = np.array([0, 0.02, 0.3, 0.5, 0.9, 1, -0.1, 1.1, np.nan], dtype)
        yield op.Betainc(*map(np.array, np.broadcast_arrays(a[:, None], b[:, None], x)))
    yield op.Betainc(floats(low=1), 2.0, floats(2, 3, low=0, high=1))
    yield op.Betainc(*np.array([[300, 2, 500], [280, 400, 3], [0.51, 0.004, 0.99]]))
    yield op.Betainc(floats(0), floats(0), floats(0))


@cases
def test_zeta_and_polygamma():
    for dtype in (f32, f64):
        q = np.array([0.01, 0.5, 1, 3.7, 25, 1e4, 0, -1, -0.3, -2.3, np.nan], dtype)
        yield op.Zeta(np.array([[0.5], [1], [1.01], [2], [3], [4.5], [15], [np.nan]], dtype), q)
        yield op.Polygamma(np.array([[0], [1], [2], [5], [1.5], [-1]], dtype), q)
    # In f32, TensorFlow stops after nine terms, however far below zero they start.
    yield op.Zeta(np.array([2.0, 3.0]), np.array(-12.3))
    yield op.Zeta(np.array(np.inf), np.array([0.5, 1, 3]))
    yield op.Polygamma(np.array([[1e16], [1e300], [np.inf]]), np.array([0, 0.5, 1]))
    yield op.Zeta(floats(0), floats())
