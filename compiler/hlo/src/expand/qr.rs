//! The QR factorisation, by Householder reflections, with LAPACK's choice of signs.

use super::matrix::{adjoint, identity_matrix, matrix_dims, positions, row_dim, squared_magnitude};
use crate::Tensor;
use firnc_base::Result;

/// A batch of matrices as products of reflections `I - tau v vᴴ` and an upper triangle.
pub struct Reflections<'t> {
    /// The triangle, and below it each `v` but for its leading one.
    pub packed: Tensor<'t>,
    /// `[..., min(rows, columns)]`.
    pub taus: Tensor<'t>,
}

/// `(q, r)`. `q` is square if `full`, and else no wider than `matrix`.
pub fn qr(matrix: Tensor<'_>, full: bool) -> Result<(Tensor<'_>, Tensor<'_>)> {
    let (_, rows, columns) = matrix_dims(matrix)?;
    let inner = if full { rows } else { rows.min(columns) };
    let reflections = Reflections::of(matrix)?;
    let upper = reflections.packed.slice_in(row_dim(matrix), 0..inner);
    let (row, column) = positions(upper);
    Ok((reflections.product(inner)?, row.less_equal(column).select(upper, 0)))
}

impl<'t> Reflections<'t> {
    pub fn of(matrix: Tensor<'t>) -> Result<Self> {
        let (batch, rows, columns) = matrix_dims(matrix)?;
        let (tracer, down, steps) = (matrix.tracer(), batch.len(), rows.min(columns));
        let taus = tracer.zeros(&matrix.shape().with_dims([&batch[..], &[steps]].concat()));
        if matrix.count() == 0 {
            return Ok(Self { packed: matrix, taus });
        }
        let state = tracer.for_loop(steps, &[matrix, taus], |step, state| {
            let (packed, tau) = clear_column(state[0], step);
            vec![packed, state[1].dynamic_update_slice_in(down, tau.squeeze(&[down]), step)]
        });
        Ok(Self { packed: state[0], taus: state[1] })
    }

    /// The first `columns` columns of the product of the reflections.
    pub fn product(&self, columns: usize) -> Result<Tensor<'t>> {
        let (batch, rows, _) = matrix_dims(self.packed)?;
        let (tracer, down) = (self.packed.tracer(), batch.len());
        let shape = self.packed.shape().with_dims([&batch[..], &[rows, columns]].concat());
        let (identity, steps) = (identity_matrix(tracer, &shape), self.taus.dim(down));
        if steps == 0 {
            return Ok(identity);
        }
        let state = tracer.for_loop(steps, &[identity], |done, state| {
            let step = (steps - 1) as i64 - done;
            let vector = unpack(self.packed.dynamic_slice_in(down + 1, step, 1), step);
            let tau = self.taus.dynamic_slice_in(down, step, 1).expand_dims(&[down]);
            vec![reflect(state[0], vector, tau)]
        });
        Ok(state[0])
    }
}

/// Reflects what is below the diagonal in one column away. Gives the packed matrix and the `tau`.
fn clear_column<'t>(matrix: Tensor<'t>, step: Tensor<'t>) -> (Tensor<'t>, Tensor<'t>) {
    let (down, element) = (row_dim(matrix), matrix.element());
    let column = matrix.dynamic_slice_in(down + 1, step, 1);
    let (row, _) = positions(column);
    let head = column.dynamic_slice_in(down, step, 1);
    let below = row.greater(step).select(squared_magnitude(column), 0);
    let rest = below.sum(&[down]).expand_dims(&[down]) + head.imag().square();
    let is_clear = rest.equal(0);

    // The sign is the one with which `head - beta` does not cancel.
    let norm = (head.real().square() + rest).sqrt();
    let beta = head.real().less(0).select(norm, -norm).convert(element);
    let tau = is_clear.select(0, (beta - head) / beta);
    let packed = row.greater(step).select(column / (head - beta), beta);
    let packed = (is_clear | row.less(step)).select(column, packed);

    let reflected = reflect(matrix, unpack(packed, step), tau.conj());
    let updated = positions(matrix).1.greater(step).select(reflected, matrix);
    (updated.dynamic_update_slice_in(down + 1, packed, step), tau)
}

/// The `v` that a packed column holds.
fn unpack<'t>(column: Tensor<'t>, step: Tensor<'t>) -> Tensor<'t> {
    let (row, _) = positions(column);
    row.greater(step).select(column, row.equal(step).convert(column.element()))
}

fn reflect<'t>(matrix: Tensor<'t>, vector: Tensor<'t>, tau: Tensor<'t>) -> Tensor<'t> {
    matrix - vector * (tau * adjoint(vector).matmul(matrix))
}
