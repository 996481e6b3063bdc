"""Eigenvalues and singular values of hard matrices, held to their definitions.

TensorFlow's own errors on these are too large for it to judge them.
"""

import jax.numpy as jnp
import numpy as np
import pytest

import jax
from engines import run_firnc

SIZES = [(13, np.float32), (100, np.float32), (51, np.complex64), (60, np.float64)]


def adjoint(matrix):
    return matrix.conj().swapaxes(-1, -2)


def hard_matrices(size, dtype):
    """Hermitian ones, most with eigenvalues that repeat or crowd."""
    parts = np.random.default_rng(size).normal(size=(2, size, size))
    plain = parts[0] + 1j * parts[1] if np.issubdtype(dtype, np.complexfloating) else parts[0]
    vectors, plain = np.linalg.qr(plain)[0], plain + adjoint(plain)
    ranks, falling = np.arange(size), np.logspace(0, -15, size)
    path = np.eye(size, k=1) + np.eye(size, k=-1)
    spectra = (ranks // (size // 2), ranks < 3, falling, 1 + falling, 1 + 1e-7 * ranks)
    return np.stack(
        [
            *(vectors * values @ adjoint(vectors) for values in spectra),
            *(plain * scale for scale in (1, 1e-25, 1e25, np.outer(falling, falling))),
            *(np.ones_like(plain), np.diag(ranks % 5), path, path + np.diag(abs(ranks - size / 2))),
        ]
    ).astype(dtype)


def run(folder, function, matrices):
    with jax.enable_x64():
        (folder / "model.hlo").write_text(jax.jit(function).lower(matrices).as_text("hlo"))
    results, _ = run_firnc(folder, folder / "model.hlo", [matrices])
    return [result.astype(np.complex128) for result in results]


def assert_factors(matrices, left, values, right, exact):
    """Errors may grow with the root of the size, and are relative to the largest value."""
    size = matrices.shape[-1]
    allowed, largest = 16 * size**0.5 * np.finfo(matrices.dtype).eps, abs(exact).max(-1)
    assert (abs(values - exact).max(-1) <= allowed * largest).all()
    residuals = left * values[:, None] @ adjoint(right) - matrices
    assert (abs(residuals).max((-2, -1)) <= allowed * largest).all()
    for vectors in (left, right):
        assert abs(adjoint(vectors) @ vectors - np.eye(size)).max() <= allowed


@pytest.mark.parametrize(("size", "dtype"), SIZES)
def test_eigenvalues(tmp_path, size, dtype):
    matrices = hard_matrices(size, dtype)
    values, vectors = run(tmp_path, jnp.linalg.eigh, matrices)
    exact = np.linalg.eigvalsh(matrices.astype(np.complex128))
    assert_factors(matrices, vectors, values, vectors, exact)


@pytest.mark.parametrize(("size", "dtype"), SIZES)
def test_singular_values(tmp_path, size, dtype):
    matrices = hard_matrices(size, dtype)
    left, values, right = run(tmp_path, jnp.linalg.svd, matrices)
    exact = np.linalg.svd(matrices.astype(np.complex128), compute_uv=False)
    assert_factors(matrices, left, values, adjoint(right), exact)


@pytest.mark.parametrize("function", [jnp.linalg.eigh, jnp.linalg.svd])
def test_nan_stays_in_its_own_matrix(tmp_path, function):
    matrices = hard_matrices(20, np.float32)[:3]
    matrices[1, 7, 7] = np.nan
    for result in run(tmp_path, function, matrices):
        assert np.isnan(result[1]).all()
        assert np.isfinite(result[[0, 2]]).all()
