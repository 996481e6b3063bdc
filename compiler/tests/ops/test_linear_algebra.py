"""Factorisations and linear systems."""

import numpy as np
import tensorflow as tf

from arrays import c64, c128, f16, f32, f64, floats
from cases import cases, op

# The shape of a batch, the size of each matrix, and the element type.
SQUARES = (((), 1, f32), ((2, 1), 5, f32), ((), 20, f64), ((2,), 4, c64), ((), 3, c128))
# Large enough to be taken in blocks.
SQUARES += (((), 130, f64), ((2,), 53, c128))
EMPTY = (((0,), 2, f32), ((2,), 0, f32))


def adjoint(matrix):
    return np.conj(np.swapaxes(matrix, -1, -2))


def dominant(batch, size, dtype):
    """Far from singular."""
    return (floats(*batch, size, size, dtype=dtype) / max(size, 1) + 3 * np.eye(size)).astype(dtype)


def needs_pivots(batch, size, dtype):
    return np.roll(dominant(batch, size, dtype), 1, -2)


@cases
def test_cholesky():
    for square in SQUARES + EMPTY:
        factor = dominant(*square)
        # What is above the diagonal is not to be read.
        yield op.Cholesky(np.tril(factor @ adjoint(factor)) + np.triu(factor, 1))
    one_is_indefinite = np.array([[[1, 2], [2, 1]], [[2, 1], [1, 2]]], f32)
    yield op.Cholesky(one_is_indefinite).then(lambda factor: tf.linalg.band_part(factor, -1, 0))


@cases
def test_determinants():
    for square in SQUARES + EMPTY:
        yield op.MatrixDeterminant(needs_pivots(*square))
        yield op.LogMatrixDeterminant(needs_pivots(*square))
    singular = np.array([[[1, 2], [2, 4]], [[0, 0], [0, 1]]], f32)
    yield op.MatrixDeterminant(singular)
    yield op.LogMatrixDeterminant(singular)
    yield op.MatrixDeterminant(np.diag([1e30, 1e30, 1e-30, -1e-30]).astype(f32))


@cases
def test_solve_and_inverse():
    for number, (batch, size, dtype) in enumerate(SQUARES + EMPTY):
        matrix, rhs = needs_pivots(batch, size, dtype), floats(*batch, size, 3, dtype=dtype)
        yield op.MatrixSolve(matrix, rhs, adjoint=number % 2 == 0)
        yield op.MatrixInverse(matrix, adjoint=number % 2 == 1)
    yield op.MatrixInverse(needs_pivots((), 3, f16))
    yield op.MatrixDeterminant(needs_pivots((), 3, f16)).via_f32()


@cases
def test_triangular_solve():
    for lower in (False, True):
        for flip in (False, True):
            matrix, rhs = dominant((), 4, c64), floats(4, 2, dtype=c64)
            yield op.MatrixTriangularSolve(matrix, rhs, lower=lower, adjoint=flip)
    yield op.MatrixTriangularSolve(dominant((2, 1), 5, f32), floats(3, 5, 1))
    yield op.MatrixTriangularSolve(dominant((), 40, f64), floats(2, 40, 3, dtype=f64))
    yield op.MatrixTriangularSolve(dominant((2,), 110, f32), floats(110, 3), lower=False)
    yield op.MatrixTriangularSolve(dominant((), 2, f32), floats(2, 0))


@cases
def test_qr():
    for shape, dtype in (((1, 1), f32), ((2, 5, 3), f32), ((3, 6), c64), ((19, 19), f64)):
        yield op.Qr(floats(*shape, dtype=dtype))
    yield op.Qr(floats(5, 2, dtype=c128), full_matrices=True)
    yield op.Qr(floats(2, 70, 100, dtype=f64))
    yield op.Qr(floats(90, 50, dtype=c128), full_matrices=True)
    yield op.Qr(floats(3, 2, dtype=f16)).within(1e-2)
    yield op.Qr(np.stack([np.triu(floats(3, 3)), np.zeros((3, 3), f32)]))
    yield op.Qr(floats(0, 3, 2))
    yield op.Qr(floats(2, 0), full_matrices=True)


def gram(vectors):
    return tf.matmul(vectors, vectors, adjoint_a=True)


def product(scales, left, right):
    """A matrix from its factors, and how orthogonal they are. Neither depends on their signs."""
    size = tf.shape(scales)[-1]
    scaled = left[..., :size] * tf.cast(scales, left.dtype)[..., None, :]
    return scales, tf.matmul(scaled, right[..., :size], adjoint_b=True), gram(left), gram(right)


def values_alone(values, *vectors):
    """Vectors that were not asked for have a shape, but hold anything."""
    return values, *map(tf.zeros_like, vectors)


def awkward_matrices(size):
    """Zero, of rank one, with repeated values, and with tiny and huge elements."""
    plain = floats(size, size)
    return np.stack(
        [0 * plain, 0 * plain + 1, np.eye(size), plain * 1e-25, plain * 1e25], dtype=f32
    )


def rescaled(scales, left, right):
    """Brings the last two of `awkward_matrices` back to where errors can be seen."""
    return product(scales * np.array([[1], [1], [1], [1e25], [1e-25]], f32), left, right)


@cases
def test_eigendecomposition():
    for batch, size, dtype in SQUARES:
        matrix = floats(*batch, size, size, dtype=dtype)
        yield op.SelfAdjointEigV2(matrix).then(lambda e, v: product(e, v, v))
    for size in (5, 21):
        yield op.SelfAdjointEigV2(awkward_matrices(size)).then(lambda e, v: rescaled(e, v, v))
    yield op.SelfAdjointEigV2(floats(2, 2), compute_v=False).then(values_alone)
    yield op.SelfAdjointEigV2(floats(0, 3, 3))
    for lower in (False, True):
        eigen = op.XlaSelfAdjointEig(floats(4, 4), lower=lower, max_iter=30, epsilon=1e-7)
        yield eigen.then(lambda e, v: product(e, v, v)).via_xla()


@cases
def test_singular_value_decomposition():
    for shape, dtype in (((1, 1), f32), ((2, 5, 3), f32), ((3, 6), c64), ((21, 18), f64)):
        yield op.Svd(floats(*shape, dtype=dtype)).then(product)
    yield op.Svd(floats(5, 2, dtype=c128), full_matrices=True).then(product)
    yield op.Svd(floats(1, 4), full_matrices=True).then(product)
    yield op.Svd(awkward_matrices(4)).then(rescaled)
    yield op.Svd(floats(70, 15, dtype=c64), full_matrices=True).then(product)
    yield op.Svd(floats(2, 3, 4), compute_uv=False).then(values_alone)
    yield op.Svd(floats(0, 3, 2))
    yield op.Svd(floats(2, 0), full_matrices=True)
    svd = op.XlaSvd(floats(3, 4), max_iter=30, epsilon=1e-7, precision_config="")
    yield svd.then(product).via_xla()


@cases
def test_tridiagonal():
    for batch, size, dtype in (*SQUARES, ((), 2, f32), EMPTY[0]):
        diagonals = floats(*batch, 3, size, dtype=dtype)
        rhs = floats(*batch, size, 2, dtype=dtype)
        yield op.TridiagonalMatMul(*np.split(diagonals, 3, -2), rhs)
        diagonals = diagonals + np.array([[0], [7], [0]], dtype)
        yield op.TridiagonalSolve(diagonals, rhs, partial_pivoting=False)
    for dtype in (f64, c128):
        diagonals = floats(3, 3, 8, dtype=dtype)
        diagonals[0, 1, 0] = 0
        yield op.TridiagonalSolve(diagonals, floats(3, 8, 2, dtype=dtype))
    singular = np.array([[[1, 0, 0], [1, 1, 2], [0, 1, 0]], [[1, 1, 0], [2, 3, 4], [0, 1, 1]]], f64)
    for perturb in (False, True):
        yield op.TridiagonalSolve(singular, floats(2, 3, 1, dtype=f64), perturb_singular=perturb)
