//! Cholesky and LU factors.
//!
//! A large matrix is halved a few times, which turns most of the work into matrix products. What is
//! left is a loop that settles one column of all matrices at a time.

use super::matrix::{adjoint, diagonal, matrix_dims, positions, row_dim, square_dims, take_rows};
use super::matrix::{cut, from_quarters, quarters};
use super::triangular::{MOST_HALVINGS, Triangle, middle};
use crate::Tensor;
use firnc_base::ElementType::S32;
use firnc_base::Shape;

/// The lower `l` with `l lᴴ = matrix`, of which only the lower triangle is read. A matrix that is
/// not positive definite gives NaN throughout.
pub fn cholesky(matrix: Tensor<'_>) -> Tensor<'_> {
    matrix.tracer().attempt(|| {
        let down = square_dims(matrix)?.0.len();
        if matrix.count() == 0 {
            return Ok(matrix);
        }
        let factor = cholesky_by_halves(matrix, MOST_HALVINGS);
        let is_definite = diagonal(factor).real().greater(0).all(&[down]);
        Ok(is_definite.expand_dims(&[down, down + 1]).select(factor, f64::NAN))
    })
}

fn cholesky_by_halves(matrix: Tensor<'_>, halvings: u32) -> Tensor<'_> {
    let Some(at) = middle(matrix.dim(row_dim(matrix)), halvings) else {
        return cholesky_by_columns(matrix);
    };
    let [[first, unread], [below, last]] = quarters(matrix, at);
    let first = cholesky_by_halves(first, halvings - 1);
    let beside = Triangle::LOWER.by_halves(first, adjoint(below), halvings - 1);
    let last = cholesky_by_halves(last - adjoint(beside).matmul(beside), halvings - 1);
    from_quarters([[first, unread.zeros_like()], [adjoint(beside), last]])
}

fn cholesky_by_columns(matrix: Tensor<'_>) -> Tensor<'_> {
    let (down, across, element) = (row_dim(matrix), row_dim(matrix) + 1, matrix.element());
    matrix.tracer().for_loop(matrix.dim(down), &[matrix.zeros_like()], |step, state| {
        let known = state[0].matmul(adjoint(state[0].dynamic_slice_in(down, step, 1)));
        let column = matrix.dynamic_slice_in(across, step, 1) - known;
        let root = column.dynamic_slice_in(down, step, 1).real().sqrt().convert(element);
        let (row, _) = positions(column);
        let column = row.greater(step).select(column / root, row.equal(step).select(root, 0));
        vec![state[0].dynamic_update_slice_in(across, column, step)]
    })[0]
}

/// `matrix[permutation] = l u`.
#[derive(Clone, Copy, Debug)]
pub struct Lu<'t> {
    /// `u`, and below the diagonal `l`, whose own diagonal is ones.
    pub factors: Tensor<'t>,
    /// `s32[..., min(rows, columns)]`: the row that each was swapped with in turn, from zero.
    pub pivots: Tensor<'t>,
    /// `s32[..., rows]`.
    pub permutation: Tensor<'t>,
}

/// With partial pivoting, as in LAPACK. A singular matrix gives a zero on the diagonal.
pub fn lu(matrix: Tensor<'_>) -> Lu<'_> {
    lu_by_halves(matrix, MOST_HALVINGS)
}

fn lu_by_halves(matrix: Tensor<'_>, halvings: u32) -> Lu<'_> {
    let (tracer, down) = (matrix.tracer(), row_dim(matrix));
    let steps = matrix_dims(matrix).map_or(0, |(_, rows, columns)| rows.min(columns));
    let Some(at) = middle(steps, halvings).filter(|_| matrix.count() > 0) else {
        return lu_by_columns(matrix);
    };
    let [left, right] = cut(matrix, down + 1, at);
    let left = lu_by_halves(left, halvings - 1);
    let [first, below] = cut(left.factors, down, at);
    let [beside, last] = cut(take_rows(right, left.permutation), down, at);
    let beside =
        Triangle { is_unit: true, ..Triangle::LOWER }.by_halves(first, beside, halvings - 1);
    let last = lu_by_halves(last - below.matmul(beside), halvings - 1);
    let [settled, rest] = cut(left.permutation, down, at);
    Lu {
        factors: from_quarters([
            [first, beside],
            [take_rows(below, last.permutation), last.factors],
        ]),
        pivots: tracer.concatenate(&[left.pivots, last.pivots + at], down),
        permutation: tracer.concatenate(&[settled, rest.take_along(down, last.permutation)], down),
    }
}

fn lu_by_columns(matrix: Tensor<'_>) -> Lu<'_> {
    let tracer = matrix.tracer();
    let state = tracer.attempt_all(3, || {
        let (batch, rows, columns) = matrix_dims(matrix)?;
        let (down, steps) = (batch.len(), rows.min(columns));
        let iota = |size| tracer.iota(&Shape::new(S32, [&batch[..], &[size]].concat()), down);
        let initial = vec![matrix, iota(steps), iota(rows)];
        if matrix.count() == 0 {
            return Ok(initial);
        }
        Ok(tracer.for_loop(steps, &initial, |step, state| {
            let column = state[0].dynamic_slice_in(down + 1, step, 1);
            let size = column.real().abs() + column.imag().abs();
            let pivot = positions(size).0.less(step).select(-1, size).argmax(down).max(step);
            vec![
                eliminate(swap(state[0], down, step, pivot.expand_dims(&[down])), step),
                state[1].dynamic_update_slice_in(down, pivot, step),
                swap(state[2], down, step, pivot),
            ]
        }))
    });
    Lu { factors: state[0], pivots: state[1], permutation: state[2] }
}

/// Swaps position `step` of `dim` with a position that differs from matrix to matrix.
fn swap<'t>(x: Tensor<'t>, dim: usize, step: Tensor<'t>, other: Tensor<'t>) -> Tensor<'t> {
    let here = x.dynamic_slice_in(dim, step, 1);
    let there = x.take_along(dim, other.broadcast_to(&here.dims()));
    let position = x.tracer().iota(&x.shape().with_element(S32), dim);
    position.equal(step).select(there, position.equal(other).select(here, x))
}

fn eliminate<'t>(matrix: Tensor<'t>, step: Tensor<'t>) -> Tensor<'t> {
    let down = row_dim(matrix);
    let (row, column) = positions(matrix);
    let pivot_row = matrix.dynamic_slice_in(down, step, 1);
    let pivot = pivot_row.dynamic_slice_in(down + 1, step, 1);
    let multipliers = matrix.dynamic_slice_in(down + 1, step, 1) / pivot.equal(0).select(1, pivot);
    let updated = column.equal(step).select(multipliers, matrix - multipliers * pivot_row);
    (row.greater(step) & column.greater_equal(step)).select(updated, matrix)
}
