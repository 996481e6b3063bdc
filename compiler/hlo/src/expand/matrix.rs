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
    let order = order.expand_dims(&[order.rank()]).broadcast_to(&matrix.dims());
    matrix.take_along(row_dim(matrix), order)
}

/// Each matrix over its largest element, so that no square overflows, and those as `[..., 1]`.
pub(super) fn normalize(matrix: Tensor<'_>) -> (Tensor<'_>, Tensor<'_>) {
    let down = row_dim(matrix);
    let largest = matrix.abs().reduce_max(&[down, down + 1]).expand_dims(&[down]);
    let scale = largest.less_equal(0).select(1, largest);
    let divisor = scale.expand_dims(&[down]);
    let scaled = match matrix.element().is_complex() {
        true => (matrix.real() / divisor).complex(matrix.imag() / divisor),
        false => matrix / divisor,
    };
    (scaled, scale)
}
