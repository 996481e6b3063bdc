//! The QR factorisation, by Householder reflections, with LAPACK's choice of signs.

use super::matrix::{adjoint, identity_matrix, matrix_dims, positions, row_dim};
use super::matrix::{square_dims, squared_magnitude, take_rows};
use crate::Tensor;
use firnc_base::ElementType::S32;
use firnc_base::{Result, Shape};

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
        let (_, rows, columns) = matrix_dims(matrix)?;
        let clear = |step, state: &mut [Tensor<'t>]| clear_column(&mut state[0], step, step).tau;
        Self::by_steps(vec![matrix], rows.min(columns), clear).map(|(reflections, _)| reflections)
    }

    /// Of the columns in another order, in which each has the most left of it when its turn comes.
    /// Gives where each was, too.
    pub(crate) fn pivoted(matrix: Tensor<'t>) -> Result<(Self, Tensor<'t>)> {
        let (batch, rows, columns) = matrix_dims(matrix)?;
        let down = batch.len();
        let own = matrix.tracer().iota(&Shape::new(S32, [batch, vec![columns]].concat()), down);
        Self::by_steps(vec![matrix, own], rows.min(columns), |step, state| {
            let left = positions(matrix).0.less(step).select(0, squared_magnitude(state[0]));
            let best =
                own.less(step).select(-1, left.sum(&[down])).argmax(down).expand_dims(&[down]);
            let swap = own.equal(step).select(best, own.equal(best).select(step, own));
            state[0] = take_rows(state[0].matrix_transpose(), swap).matrix_transpose();
            state[1] = state[1].take_along(down, swap);
            clear_column(&mut state[0], step, step).tau
        })
        .map(|(reflections, state)| (reflections, state[1]))
    }

    /// Those that leave one diagonal below the main one, when applied on both sides. Each `v`
    /// starts a row further down.
    pub(crate) fn to_hessenberg(matrix: Tensor<'t>) -> Result<Self> {
        let steps = square_dims(matrix)?.1.saturating_sub(1);
        let clear = |step: Tensor<'t>, state: &mut [Tensor<'t>]| {
            let Reflector { vector, tau, .. } = clear_column(&mut state[0], step, step + 1);
            state[0] = state[0] - state[0].matmul(vector) * (tau * adjoint(vector));
            tau
        };
        Self::by_steps(vec![matrix], steps, clear).map(|(reflections, _)| reflections)
    }

    /// Each step changes a state that starts with the matrix, and gives a `tau`.
    fn by_steps(
        mut state: Vec<Tensor<'t>>,
        steps: usize,
        run: impl FnOnce(Tensor<'t>, &mut [Tensor<'t>]) -> Tensor<'t>,
    ) -> Result<(Self, Vec<Tensor<'t>>)> {
        let (matrix, last) = (state[0], state.len());
        let (tracer, batch) = (matrix.tracer(), matrix_dims(matrix)?.0);
        let down = batch.len();
        state.push(tracer.zeros(&matrix.shape().with_dims([batch, vec![steps]].concat())));
        if state[last].count() > 0 {
            state = tracer.for_loop(steps, &state, |step, state| {
                let mut next = state.to_vec();
                let tau = run(step, &mut next).squeeze(&[down]);
                next[last] = next[last].dynamic_update_slice_in(down, tau, step);
                next
            });
        }
        Ok((Self { packed: state[0], taus: state[last] }, state))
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

/// The reflection whose adjoint clears a column below one of its rows.
#[derive(Clone, Copy)]
pub(super) struct Reflector<'t> {
    vector: Tensor<'t>,
    tau: Tensor<'t>,
    /// What is left of the column, and `vector` in the cleared part.
    packed: Tensor<'t>,
}

impl<'t> Reflector<'t> {
    pub(super) fn of(column: Tensor<'t>, top: Tensor<'t>) -> Self {
        let (down, (row, _)) = (row_dim(column), positions(column));
        let head = column.dynamic_slice_in(down, top, 1);
        let below = row.greater(top).select(squared_magnitude(column), 0);
        let rest = below.sum(&[down]).expand_dims(&[down]) + head.imag().square();
        let is_clear = rest.equal(0);

        // The sign is the one with which `head - beta` does not cancel.
        let norm = (head.real().square() + rest).sqrt();
        let beta = head.real().less(0).select(norm, -norm).convert(column.element());
        let packed = row.greater(top).select(column / (head - beta), beta);
        let packed = (is_clear | row.less(top)).select(column, packed);
        Self { vector: unpack(packed, top), tau: is_clear.select(0, (beta - head) / beta), packed }
    }

    pub(super) fn apply(self, matrix: Tensor<'t>) -> Tensor<'t> {
        reflect(matrix, self.vector, self.tau)
    }
}

/// Clears column `step` below row `top`, and packs the reflection there.
fn clear_column<'t>(matrix: &mut Tensor<'t>, step: Tensor<'t>, top: Tensor<'t>) -> Reflector<'t> {
    let across = row_dim(*matrix) + 1;
    let reflector = Reflector::of(matrix.dynamic_slice_in(across, step, 1), top);
    let reflected = reflect(*matrix, reflector.vector, reflector.tau.conj());
    let updated = positions(*matrix).1.greater(step).select(reflected, *matrix);
    *matrix = updated.dynamic_update_slice_in(across, reflector.packed, step);
    reflector
}

/// The `v` that a packed column holds.
fn unpack<'t>(column: Tensor<'t>, step: Tensor<'t>) -> Tensor<'t> {
    let (row, _) = positions(column);
    row.greater(step).select(column, row.equal(step).convert(column.element()))
}

fn reflect<'t>(matrix: Tensor<'t>, vector: Tensor<'t>, tau: Tensor<'t>) -> Tensor<'t> {
    matrix - vector * (tau * adjoint(vector).matmul(matrix))
}
