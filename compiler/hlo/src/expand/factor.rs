//! Cholesky and LU factors, and triangular systems. Each is a loop that settles one row or column
//! of all matrices at a time, so the code's size does not depend on theirs.

use super::matrix::{adjoint, diagonal, matrix_dims, positions, square_dims};
use crate::{Tensor, broadcast_dims};
use firnc_base::ElementType::S32;
use firnc_base::{Result, Shape, ensure};

/// The lower `l` with `l lᴴ = matrix`, of which only the lower triangle is read. A matrix that is
/// not positive definite gives NaN throughout.
pub fn cholesky(matrix: Tensor<'_>) -> Tensor<'_> {
    let tracer = matrix.tracer();
    tracer.attempt(|| {
        let (batch, size) = square_dims(matrix)?;
        let (down, across, element) = (batch.len(), batch.len() + 1, matrix.element());
        if matrix.count() == 0 {
            return Ok(matrix);
        }
        let factor = tracer.for_loop(size, &[matrix.zeros_like()], |step, state| {
            let known = state[0].matmul(adjoint(state[0].dynamic_slice_in(down, step, 1)));
            let column = matrix.dynamic_slice_in(across, step, 1) - known;
            let root = column.dynamic_slice_in(down, step, 1).real().sqrt().convert(element);
            let (row, _) = positions(column);
            let column = row.greater(step).select(column / root, row.equal(step).select(root, 0));
            vec![state[0].dynamic_update_slice_in(across, column, step)]
        })[0];
        let is_definite = diagonal(factor).real().greater(0).all(&[down]);
        Ok(is_definite.expand_dims(&[down, across]).select(factor, f64::NAN))
    })
}

/// Which system [`triangular_solve`] solves.
#[derive(Clone, Copy, Debug, Default)]
pub struct TriangularSolve {
    /// `op(a) x = b` rather than `x op(a) = b`.
    pub left_side: bool,
    /// Which triangle of `a` is read.
    pub lower: bool,
    /// Whether the diagonal is taken as ones, and not read.
    pub unit_diagonal: bool,
    /// Whether `op` transposes.
    pub transpose: bool,
    /// Whether `op` conjugates.
    pub conjugate: bool,
}

/// The batch dimensions broadcast.
pub fn triangular_solve<'t>(a: Tensor<'t>, b: Tensor<'t>, how: TriangularSolve) -> Tensor<'t> {
    let transpose = |x: Tensor<'t>, does: bool| if does { x.matrix_transpose() } else { x };
    // `x a = b` is `aᵀ xᵀ = bᵀ`, and an upper triangle is a lower one backwards.
    let is_transposed = how.transpose == how.left_side;
    let a = transpose(if how.conjugate { a.conj() } else { a }, is_transposed);
    let b = transpose(b, !how.left_side);
    let x = a.tracer().attempt(|| {
        if how.lower != is_transposed {
            return substitute(a, b, how.unit_diagonal);
        }
        let down = |x: Tensor| x.rank().max(2) - 2;
        let a = a.reverse(&[down(a), down(a) + 1]);
        let x = substitute(a, b.reverse(&[down(b)]), how.unit_diagonal)?;
        Ok(x.reverse(&[down(x)]))
    });
    transpose(x, !how.left_side)
}

/// Forward substitution.
fn substitute<'t>(a: Tensor<'t>, b: Tensor<'t>, unit_diagonal: bool) -> Result<Tensor<'t>> {
    let ((a_batch, size), (b_batch, rows, columns)) = (square_dims(a)?, matrix_dims(b)?);
    ensure!(rows == size, "a system of {size} equations has {rows} right-hand sides");
    let batch = broadcast_dims(&a_batch, &b_batch)?;
    let (down, b) = (batch.len(), b.broadcast_to(&[&batch[..], &[rows, columns]].concat()));
    if b.count() == 0 {
        return Ok(b);
    }
    let state = a.tracer().for_loop(size, &[b.zeros_like()], |step, state| {
        let row = a.dynamic_slice_in(a_batch.len(), step, 1);
        let known = positions(row).1.less(step).select(row, 0).matmul(state[0]);
        let mut x = b.dynamic_slice_in(down, step, 1) - known;
        if !unit_diagonal {
            x = x / row.dynamic_slice_in(a_batch.len() + 1, step, 1);
        }
        vec![state[0].dynamic_update_slice_in(down, x, step)]
    });
    Ok(state[0])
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
    let down = matrix.rank().max(2) - 2;
    let (row, column) = positions(matrix);
    let pivot_row = matrix.dynamic_slice_in(down, step, 1);
    let pivot = pivot_row.dynamic_slice_in(down + 1, step, 1);
    let multipliers = matrix.dynamic_slice_in(down + 1, step, 1) / pivot.equal(0).select(1, pivot);
    let updated = column.equal(step).select(multipliers, matrix - multipliers * pivot_row);
    (row.greater(step) & column.greater_equal(step)).select(updated, matrix)
}
