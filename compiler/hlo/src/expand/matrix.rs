//! Batches of matrices, which are the last two dimensions of a tensor.

use crate::{Tensor, Tracer};
use firnc_base::ElementType::S32;
use firnc_base::{Result, Shape, bail, ensure};

/// `(batch dimensions, rows, columns)`.
pub fn matrix_dims(matrix: Tensor) -> Result<(Vec<usize>, usize, usize)> {
    match matrix.checked()?.dims()[..] {
        [ref batch @ .., rows, columns] => Ok((batch.to_vec(), rows, columns)),
        _ => bail!("expected matrices, not {}", matrix.shape()),
    }
}

/// `(batch dimensions, size)`.
pub fn square_dims(matrix: Tensor) -> Result<(Vec<usize>, usize)> {
    let (batch, rows, columns) = matrix_dims(matrix)?;
    ensure!(rows == columns, "expected square matrices, not {}", matrix.shape());
    Ok((batch, rows))
}

/// The dimension that counts rows. It is zero for a failed tensor.
pub(super) fn row_dim(matrix: Tensor) -> usize {
    matrix.rank().saturating_sub(2)
}

/// What comes before and after a position along a dimension.
pub(super) fn cut(x: Tensor<'_>, dim: usize, at: usize) -> [Tensor<'_>; 2] {
    [0..at, at..x.dim(dim)].map(|range| x.slice_in(dim, range))
}

/// The left and the right part of the upper rows, and of the lower.
pub(super) fn quarters(matrix: Tensor<'_>, at: usize) -> [[Tensor<'_>; 2]; 2] {
    let down = row_dim(matrix);
    cut(matrix, down, at).map(|rows| cut(rows, down + 1, at))
}

pub(super) fn from_quarters(quarters: [[Tensor<'_>; 2]; 2]) -> Tensor<'_> {
    let (tracer, down) = (quarters[0][0].tracer(), row_dim(quarters[0][0]));
    tracer.concatenate(&quarters.map(|parts| tracer.concatenate(&parts, down + 1)), down)
}

/// The `s32` row and column of each element.
pub fn positions(matrix: Tensor<'_>) -> (Tensor<'_>, Tensor<'_>) {
    let (shape, down) = (matrix.shape().with_element(S32), row_dim(matrix));
    (matrix.tracer().iota(&shape, down), matrix.tracer().iota(&shape, down + 1))
}

pub fn identity_matrix<'t>(tracer: &'t Tracer, shape: &Shape) -> Tensor<'t> {
    let (row, column) = positions(tracer.zeros(shape));
    row.equal(column).convert(shape.element)
}

/// The conjugate transpose.
pub fn adjoint(matrix: Tensor<'_>) -> Tensor<'_> {
    matrix.conj().matrix_transpose()
}

/// `[..., min(rows, columns)]`.
pub fn diagonal(matrix: Tensor<'_>) -> Tensor<'_> {
    matrix.tracer().attempt(|| {
        let (batch, rows, columns) = matrix_dims(matrix)?;
        let flat = matrix.reshape(&[&batch[..], &[rows * columns]].concat());
        Ok(flat.slice_by(batch.len(), 0..rows.min(columns) * columns, columns + 1))
    })
}

/// `|x|²`, which is real.
pub fn squared_magnitude(x: Tensor<'_>) -> Tensor<'_> {
    if x.element().is_complex() { x.real().square() + x.imag().square() } else { x.square() }
}

/// The rows of each matrix in an `order` of its own, which is `[..., rows]`.
pub fn take_rows<'t>(matrix: Tensor<'t>, order: Tensor<'t>) -> Tensor<'t> {
    matrix.tracer().attempt(|| {
        let (batch, rows, columns) = matrix_dims(matrix)?;
        if matrix.count() == 0 {
            return Ok(matrix);
        }
        let count = batch.iter().product::<usize>();
        let order = order.reshape(&[count, rows]);
        let positions = order + order.tracer().iota(&order.shape(), 0) * rows;
        Ok(matrix.reshape(&[count * rows, columns]).take(0, positions).reshape(&matrix.dims()))
    })
}

/// Each matrix over its largest element, so that no square overflows, and those as `[..., 1]`.
pub(super) fn normalize(matrix: Tensor<'_>) -> (Tensor<'_>, Tensor<'_>) {
    let down = row_dim(matrix);
    let largest = matrix.abs().reduce_max(&[down, down + 1]).expand_dims(&[down]);
    let scale = largest.less_equal(0).select(1, largest);
    (over(matrix, scale.expand_dims(&[down])), scale)
}

/// Divides by a real number, which a complex division would square.
pub(super) fn over<'t>(x: Tensor<'t>, divisor: Tensor<'t>) -> Tensor<'t> {
    match x.element().is_complex() {
        true => (x.real() / divisor).complex(x.imag() / divisor),
        false => x / divisor,
    }
}
