//! The QR factorisation, by Householder reflections, with LAPACK's choice of signs.
//!
//! A large matrix goes by panels of columns, whose reflections are applied to the rest all at once.

use super::matrix::{adjoint, identity_matrix, matrix_dims, positions, row_dim};
use super::matrix::{
    cut, diagonal, from_quarters, over, quarters, square_dims, squared_magnitude, take_rows,
};
use super::triangular::{TriangularSolve, triangular_solve};
use crate::Tensor;
use firnc_base::ElementType::S32;
use firnc_base::{Result, Shape};

/// Panels are multiples of this many columns. Their number bounds the size of the code.
const PANEL: usize = 32;
const MOST_PANELS: usize = 8;

fn panel_width(steps: usize) -> usize {
    steps.div_ceil(MOST_PANELS).max(1).next_multiple_of(PANEL)
}

/// Whether enough is left after a panel to make another.
fn has_panels(steps: usize, width: usize) -> bool {
    steps > width + PANEL / 2
}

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
        Self::by_panels(matrix, panel_width(rows.min(columns)))
    }

    fn by_panels(matrix: Tensor<'t>, width: usize) -> Result<Self> {
        let (batch, rows, columns) = matrix_dims(matrix)?;
        let (down, steps) = (batch.len(), rows.min(columns));
        if !has_panels(steps, width) {
            let clear =
                |step, state: &mut [Tensor<'t>]| clear_column(&mut state[0], step, step).tau;
            return Ok(Self::by_steps(vec![matrix], steps, clear)?.0);
        }
        let [left, right] = cut(matrix, down + 1, width);
        let left = Self::by_panels(left, width)?;
        let [first, below] = cut(left.packed, down, width);
        let [beside, last] = cut(left.apply(right, true), down, width);
        let last = Self::by_panels(last, width)?;
        Ok(Self {
            packed: from_quarters([[first, beside], [below, last.packed]]),
            taus: matrix.tracer().concatenate(&[left.taus, last.taus], down),
        })
    }

    /// The product of the reflections, or its adjoint, times `matrix`. Each takes off a multiple of
    /// its `v` that depends on those before it, so the multiples solve a triangular system.
    fn apply(&self, matrix: Tensor<'t>, is_adjoint: bool) -> Tensor<'t> {
        let vectors = unpack(self.packed, positions(self.packed).1);
        let taus = if is_adjoint { self.taus.conj() } else { self.taus };
        let scaled = taus.expand_dims(&[taus.rank()]) * adjoint(vectors);
        let (left_side, lower, unit_diagonal) = (true, is_adjoint, true);
        let how = TriangularSolve { left_side, lower, unit_diagonal, ..Default::default() };
        matrix
            - vectors.matmul(triangular_solve(scaled.matmul(vectors), scaled.matmul(matrix), how))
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

    /// The same for Hermitian matrices, of which they leave three diagonals. Gives the main one
    /// apart, since `packed` has only what is below it.
    pub(super) fn to_tridiagonal(matrix: Tensor<'t>) -> Result<(Self, Tensor<'t>)> {
        let (tracer, (batch, size)) = (matrix.tracer(), square_dims(matrix)?);
        let (down, width, mut rest) = (batch.len(), panel_width(size), matrix);
        let (mut panels, mut taus, mut main) = (Vec::new(), Vec::new(), Vec::new());
        // Each panel leaves a smaller matrix to the next.
        while let left @ 2.. = rest.checked()?.dim(down) {
            let steps = if has_panels(left, width) { width } else { left - 1 };
            let columns = rest.slice_in(down, 0..steps).zeros_like();
            let (panel, state) = Self::by_steps(vec![columns, rest], steps, |step, state| {
                let column = adjoint(state[1].dynamic_slice_in(down, step, 1));
                let reflector = Reflector::of(column, step + 1);
                let packed = reflector.packed.matrix_transpose();
                state[0] = state[0].dynamic_update_slice_in(down, packed, step);
                state[1] = reflector.on_both_sides(state[1]);
                reflector.tau
            })?;
            panels.push(panel.packed.matrix_transpose().pad_in(down, 0, (size - left) as i64, 0));
            taus.push(panel.taus);
            main.push(diagonal(state[1]).slice_in(down, 0..steps));
            rest = quarters(state[1], steps)[1][1];
        }
        main.push(diagonal(rest));
        let packed = tracer.concatenate(&panels, down + 1);
        let [taus, main] = [taus, main].map(|parts| tracer.concatenate(&parts, down));
        Ok((Self { packed, taus }, main.real()))
    }

    /// The product of reflections that each start a row further down.
    pub(super) fn product_below(&self) -> Result<Tensor<'t>> {
        let (down, size) = (row_dim(self.packed), matrix_dims(self.packed)?.1);
        let below = Self { packed: self.packed.slice_in(down, 1..size), taus: self.taus };
        let padded = below.product(size - 1)?.pad_in(down, 0, 1, 0).pad_in(down + 1, 0, 1, 0);
        let (row, column) = positions(padded);
        Ok((row + column).equal(0).select(1, padded))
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
        self.product_by_panels(columns, panel_width(self.taus.dim(row_dim(self.packed))))
    }

    fn product_by_panels(&self, columns: usize, width: usize) -> Result<Tensor<'t>> {
        let (batch, rows, _) = matrix_dims(self.packed)?;
        let (tracer, down) = (self.packed.tracer(), batch.len());
        let shape = self.packed.shape().with_dims([&batch[..], &[rows, columns]].concat());
        let (identity, steps) = (identity_matrix(tracer, &shape), self.taus.dim(down));
        if steps == 0 {
            return Ok(identity);
        } else if has_panels(steps.min(columns), width) {
            let ([left, right], [taus, later]) =
                (cut(self.packed, down + 1, width), cut(self.taus, down, width));
            let rest = Self { packed: cut(right, down, width)[1], taus: later };
            let mut parts = quarters(identity, width);
            parts[1][1] = rest.product_by_panels(columns - width, width)?;
            return Ok(Self { packed: left, taus }.apply(from_quarters(parts), false));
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
        // Its squares could overflow, or lose their digits.
        let live = row.less(top).select(0, column);
        let scale =
            (live.real().abs() + live.imag().abs()).reduce_max(&[down]).expand_dims(&[down]);
        let scale = scale.max(scale.element().smallest_normal());
        let scaled = over(live, scale);
        let head = scaled.dynamic_slice_in(down, top, 1);
        let below = row.greater(top).select(squared_magnitude(scaled), 0);
        let rest = below.sum(&[down]).expand_dims(&[down]) + head.imag().square();
        let is_clear = rest.equal(0);

        // The sign is the one with which `head - beta` does not cancel.
        let norm = (head.real().square() + rest).sqrt();
        let beta = head.real().less(0).select(norm, -norm);
        let [beta, length] = [beta, beta * scale].map(|it| it.convert(column.element()));
        let packed = row.greater(top).select(scaled / (head - beta), length);
        let packed = (is_clear | row.less(top)).select(column, packed);
        Self { vector: unpack(packed, top), tau: is_clear.select(0, (beta - head) / beta), packed }
    }

    pub(super) fn apply(self, matrix: Tensor<'t>) -> Tensor<'t> {
        reflect(matrix, self.vector, self.tau)
    }

    /// `Hᴴ matrix H` for a Hermitian matrix, in one pass that reads it and one that changes it.
    fn on_both_sides(self, matrix: Tensor<'t>) -> Tensor<'t> {
        let Self { vector, tau, .. } = self;
        let image = tau * adjoint(adjoint(vector).matmul(matrix));
        let image = image - tau * adjoint(image).matmul(vector) / 2 * vector;
        matrix + -vector * adjoint(image) + -image * adjoint(vector)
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
