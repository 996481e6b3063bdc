//! Eigenvalues of Hermitian matrices, and singular values.
//!
//! Small matrices go by Jacobi's method. Larger ones are made tridiagonal first, which takes a tenth
//! of the work, and Jacobi's method only mends what that leaves inaccurate.

use super::jacobi::{Sides, diagonalize};
use super::matrix::{adjoint, diagonal, identity_matrix, matrix_dims, normalize, positions};
use super::matrix::{row_dim, square_dims, squared_magnitude, take_rows};
use super::qr::{Reflections, qr};
use super::spectrum::Symmetric;
use crate::Tensor;
use firnc_base::ElementType::{F64, S32};
use firnc_base::{Comparison, Result, Shape};

const MOST_ROWS_FOR_JACOBI: usize = 12;
/// What may be left off the diagonal, times the root of the size.
const ROUNDINGS: f64 = 4.0;

/// `(values, vectors)` of Hermitian matrices, of which only one triangle is read. The values are
/// real and rise, and the vectors are columns.
pub fn eigh(matrix: Tensor<'_>, lower: bool) -> Result<(Tensor<'_>, Tensor<'_>)> {
    square_dims(matrix)?;
    let (row, column) = positions(matrix);
    let is_given = if lower { row.greater(column) } else { row.less(column) };
    let hermitian = is_given.select(matrix, adjoint(matrix));
    let hermitian = row.equal(column).select(matrix.real().convert(matrix.element()), hermitian);

    let (scaled, scale) = normalize(hermitian);
    let (values, vectors) = if is_small(matrix) { by_rotations(scaled)? } else { by_band(scaled)? };
    Ok((values * scale, vectors))
}

fn is_small(matrix: Tensor) -> bool {
    matrix.dim(row_dim(matrix)) <= MOST_ROWS_FOR_JACOBI || matrix.count() == 0
}

/// The identity with as many rows.
fn no_rotations(matrix: Tensor<'_>) -> Result<Tensor<'_>> {
    let (batch, rows, _) = matrix_dims(matrix)?;
    let shape = matrix.shape().with_dims([batch, vec![rows, rows]].concat());
    Ok(identity_matrix(matrix.tracer(), &shape))
}

fn by_rotations(matrix: Tensor<'_>) -> Result<(Tensor<'_>, Tensor<'_>)> {
    let zeros = Shape::new(matrix.element().real(), [matrix_dims(matrix)?.0, vec![1]].concat());
    let sides = Sides::Both { negligible: matrix.tracer().zeros(&zeros) };
    let [reduced, rotations] = diagonalize([matrix, no_rotations(matrix)?], sides)?;
    let (values, order) = sorted(diagonal(reduced).real(), Comparison::Lt);
    Ok((values, adjoint(take_rows(rotations, order))))
}

fn by_band(matrix: Tensor<'_>) -> Result<(Tensor<'_>, Tensor<'_>)> {
    let (reflections, main) = Reflections::to_tridiagonal(matrix)?;
    let (down, size) = (row_dim(matrix), matrix.dim(row_dim(matrix)));
    let side = diagonal(reflections.packed.slice_in(down, 1..size)).real();
    let band = Symmetric::new(main, side);
    let values = band.eigenvalues();
    // Eigenvalues crowd around zero, if anywhere. Going last, those cannot spoil the others.
    let guess =
        band.eigenvectors(values.take_along(down, sorted(values.abs(), Comparison::Gt).1))?;

    let start = [adjoint(guess).matmul(band.times(guess)), adjoint(guess)];
    let negligible = band.rounding() * ROUNDINGS * (size as f64).sqrt();
    let [reduced, rotations] = diagonalize(start, Sides::Both { negligible })?;
    let vectors = adjoint(take_rows(rotations, sorted(diagonal(reduced), Comparison::Lt).1));
    Ok((values, reflections.product_below()?.matmul(vectors.convert(matrix.element()))))
}

/// `(s, u, v)` with `matrix = u diag(s) vᴴ`. `s` is real and falls. `u` and `v` are square if
/// `full`, and else have a column for each element of `s`.
pub fn svd(matrix: Tensor<'_>, full: bool) -> Result<(Tensor<'_>, Tensor<'_>, Tensor<'_>)> {
    let (batch, rows, columns) = matrix_dims(matrix)?;
    if rows > columns {
        return svd(adjoint(matrix), full).map(|(values, left, right)| (values, right, left));
    }
    let down = batch.len();
    let (scaled, scale) = normalize(matrix);
    let (values, [orthogonal, rotations]) = orthogonal_rows(scaled)?;

    // Unlike a division by the norms, this gives unit vectors for rows that have come to nothing.
    let (right, triangle) = qr(adjoint(orthogonal), full)?;
    let extra = (right.checked()?.dim(down + 1) - rows) as i64;
    let is_flipped = diagonal(triangle).real().pad_in(down, 0, 0, extra).less(0);
    let right = is_flipped.expand_dims(&[down]).select(-right, right);
    Ok((values * scale, adjoint(rotations), right))
}

/// `G matrix` and the unitary `G` that makes its rows orthogonal, after their falling lengths.
fn orthogonal_rows(matrix: Tensor<'_>) -> Result<(Tensor<'_>, [Tensor<'_>; 2])> {
    let (element, down) = (matrix.element(), row_dim(matrix));
    let mut start = [matrix, no_rotations(matrix)?];
    if !is_small(matrix) {
        // Squaring loses half of the digits. Those of `f64` are enough for `f32` even so.
        let wide = matrix.convert(if element.is_complex() { F64.complex() } else { F64 });
        let (squares, vectors) = eigh(wide.matmul(adjoint(wide)), true)?;
        let rotations = adjoint(vectors).reverse(&[down]).convert(element);
        start = [rotations.matmul(matrix), rotations];
        if element.real() != F64 {
            return Ok((squares.max(0).sqrt().reverse(&[down]).convert(element.real()), start));
        }
    }
    let both = diagonalize(start, Sides::Left)?;
    let lengths = squared_magnitude(both[0]).sum(&[down + 1]).sqrt();
    let (lengths, order) = sorted(lengths, Comparison::Gt);
    Ok((lengths, both.map(|each| take_rows(each, order))))
}

/// The last dimension in order, and where each element was.
fn sorted(values: Tensor<'_>, before: Comparison) -> (Tensor<'_>, Tensor<'_>) {
    let (tracer, last) = (values.tracer(), values.rank().max(1) - 1);
    let order = tracer.iota(&values.shape().with_element(S32), last);
    let both = tracer.sort(&[values, order], last, |a, b| a[0].compare_total(before, b[0]));
    (both[0], both[1])
}
