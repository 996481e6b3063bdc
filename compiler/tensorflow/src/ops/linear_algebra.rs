//! Factorisations and linear systems, over batches of matrices.
//!
//! Where TensorFlow stops at a singular matrix with an error, results here are infinite or NaN.

use super::prelude::*;
use firnc_hlo::expand::{self, TriangularSolve, adjoint, diagonal, identity_matrix};
use firnc_hlo::expand::{Pivoting, Tridiagonal, matrix_dims, square_dims};

pub(super) const OPS: Table = ops! {
    "Cholesky" => |node| precisely(node, |[matrix]| Ok([expand::cholesky(matrix)])),
    "LogMatrixDeterminant" => |node| precisely(node, |[matrix]| log_determinant(matrix)),
    "MatrixDeterminant" => |node| precisely(node, |[matrix]| determinant(matrix)),
    "MatrixInverse" => |node| precisely(node, |[matrix]| {
        square_dims(matrix)?;
        solve(node, matrix, identity_matrix(node.tracer(), &matrix.shape()))
    }),
    "MatrixSolve" => |node| precisely(node, |[matrix, rhs]| solve(node, matrix, rhs)),
    "MatrixTriangularSolve" => |node| precisely(node, |[matrix, rhs]| triangular(node, matrix, rhs)),
    "Qr" => |node| precisely(node, |[matrix]| {
        expand::qr(matrix, node.attr_or("full_matrices", false)?).map(Into::<[_; 2]>::into)
    }),
    "SelfAdjointEigV2" => |node| eigh(node, true, node.attr_or("compute_v", true)?),
    "XlaSelfAdjointEig" => |node| eigh(node, node.attr("lower")?, true),
    "Svd" => |node| {
        svd(node, node.attr_or("full_matrices", false)?, node.attr_or("compute_uv", true)?)
    },
    "XlaSvd" => |node| svd(node, true, true),
    "TridiagonalMatMul" => tridiagonal_matmul,
    "TridiagonalSolve" => |node| precisely(node, |system| tridiagonal_solve(node, system)),
};

/// Runs an algorithm on the inputs in at least single precision, and gives its results their type.
fn precisely<'a, const IN: usize, const OUT: usize>(
    node: &Node<'a>,
    algorithm: impl FnOnce([Tensor<'a>; IN]) -> Result<[Tensor<'a>; OUT]>,
) -> Result<[Tensor<'a>; OUT]> {
    let inputs: [_; IN] = node.inputs()?;
    let element = inputs[0].element();
    ensure!(element.real().is_float(), "expected floats, not {}", inputs[0].shape());
    let results = algorithm(inputs.map(|x| if element.is_half() { x.convert(F32) } else { x }))?;
    Ok(results.map(|result| result.convert(element)))
}

/// The determinant's direction from zero, and the logarithm of its size.
fn log_determinant(matrix: Tensor<'_>) -> Result<[Tensor<'_>; 2]> {
    let (batch, _) = square_dims(matrix)?;
    let (down, lu) = (batch.len(), expand::lu(matrix));
    let pivots = diagonal(lu.factors);
    let is_swap = lu.pivots.not_equal(matrix.tracer().iota(&lu.pivots.shape(), down));
    let sign = is_swap.select(-pivots, pivots).sign().product(&[down]);
    // A sum of logarithms cannot overflow on the way to a result that does not.
    let log = pivots.abs().convert(F64).log().sum(&[down]);
    let is_finite = log.is_finite();
    let limit = log.greater(0).select(f64::INFINITY, log.full_like(f64::NEG_INFINITY));
    Ok([is_finite.select(sign, 0), is_finite.select(log, limit)])
}

fn determinant(matrix: Tensor<'_>) -> Result<[Tensor<'_>; 1]> {
    let [sign, log] = log_determinant(matrix)?;
    Ok([sign * log.exp().convert(sign.element())])
}

fn solve<'a>(node: &Node<'a>, matrix: Tensor<'a>, rhs: Tensor<'a>) -> Result<[Tensor<'a>; 1]> {
    let (batch, rows, _) = matrix_dims(rhs)?;
    let fits = square_dims(matrix)? == (batch, rows);
    ensure!(fits, "{} is not a right-hand side for {}", rhs.shape(), matrix.shape());
    let lu = expand::lu(if node.attr_or("adjoint", false)? { adjoint(matrix) } else { matrix });
    let permuted = expand::take_rows(rhs, lu.permutation);
    let lower = TriangularSolve { unit_diagonal: true, ..from_the_left(true, false) };
    let halfway = expand::triangular_solve(lu.factors, permuted, lower);
    Ok([expand::triangular_solve(lu.factors, halfway, from_the_left(false, false))])
}

fn triangular<'a>(node: &Node<'a>, matrix: Tensor<'a>, rhs: Tensor<'a>) -> Result<[Tensor<'a>; 1]> {
    let form = from_the_left(node.attr_or("lower", true)?, node.attr_or("adjoint", false)?);
    Ok([expand::triangular_solve(matrix, rhs, form)])
}

fn from_the_left(lower: bool, adjoint: bool) -> TriangularSolve {
    let (transpose, conjugate) = (adjoint, adjoint);
    TriangularSolve { left_side: true, lower, unit_diagonal: false, transpose, conjugate }
}

/// TensorFlow gives a scalar in place of vectors that were not asked for.
fn if_wanted(wanted: bool, vectors: Tensor<'_>) -> Tensor<'_> {
    if wanted { vectors } else { vectors.scalar_like(0) }
}

fn eigh<'a>(node: &Node<'a>, lower: bool, with_vectors: bool) -> Result<[Tensor<'a>; 2]> {
    precisely(node, |[matrix]| {
        let (values, vectors) = expand::eigh(matrix, lower)?;
        Ok([values, if_wanted(with_vectors, vectors)])
    })
}

fn svd<'a>(node: &Node<'a>, full: bool, with_vectors: bool) -> Result<[Tensor<'a>; 3]> {
    precisely(node, |[matrix]| {
        let (values, left, right) = expand::svd(matrix, full)?;
        Ok([values, if_wanted(with_vectors, left), if_wanted(with_vectors, right)])
    })
}

/// Each diagonal is a matrix of one row.
fn tridiagonal_matmul<'a>(node: &Node<'a>) -> Result<Tensor<'a>> {
    let [upper, main, lower, rhs] = node.inputs()?;
    let down = matrix_dims(rhs)?.0.len();
    let [lower, main, upper] = [lower, main, upper].map(|row| row.squeeze(&[down]));
    Tridiagonal { lower, main, upper }.matmul(rhs)
}

fn tridiagonal_solve<'a>(
    node: &Node<'a>,
    [diagonals, rhs]: [Tensor<'a>; 2],
) -> Result<[Tensor<'a>; 1]> {
    let (batch, count, _) = matrix_dims(diagonals)?;
    ensure!(count == 3, "{} does not hold three diagonals", diagonals.shape());
    let [upper, main, lower] = [0, 1, 2].map(|row| diagonals.index(batch.len(), row));
    let pivoting = match node.attr_or("partial_pivoting", true)? {
        true if node.attr_or("perturb_singular", false)? => Pivoting::Perturbed,
        true => Pivoting::Partial,
        false => Pivoting::None,
    };
    Ok([Tridiagonal { lower, main, upper }.solve(rhs, pivoting)?])
}
