//! Triangular systems.
//!
//! A large one is halved a few times, which turns most of the work into matrix products. What is
//! left is a loop that settles one row of all systems at a time.

use super::matrix::{cut, matrix_dims, positions, quarters, row_dim, square_dims};
use crate::{Tensor, broadcast_dims};
use firnc_base::{Result, ensure};

/// Bounds the size of the code.
pub(super) const MOST_HALVINGS: u32 = 4;
/// Halves are multiples of this, so that their rows are whole vectors.
const GRAIN: usize = 16;

/// Where to cut so many rows in two, if they are enough for that to pay.
pub(super) fn middle(size: usize, halvings: u32) -> Option<usize> {
    (halvings > 0 && size > 3 * GRAIN).then(|| (size / 2).next_multiple_of(GRAIN))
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
    // `x a = b` is `aᵀ xᵀ = bᵀ`.
    let is_transposed = how.transpose == how.left_side;
    let a = transpose(if how.conjugate { a.conj() } else { a }, is_transposed);
    let b = transpose(b, !how.left_side);
    let triangle = Triangle { is_lower: how.lower != is_transposed, is_unit: how.unit_diagonal };
    transpose(a.tracer().attempt(|| triangle.solve(a, b)), !how.left_side)
}

/// What is read of `a`, in `a x = b`.
#[derive(Clone, Copy)]
pub(super) struct Triangle {
    pub is_lower: bool,
    pub is_unit: bool,
}

impl Triangle {
    pub(super) const LOWER: Self = Self { is_lower: true, is_unit: false };

    fn solve<'t>(self, a: Tensor<'t>, b: Tensor<'t>) -> Result<Tensor<'t>> {
        let ((a_batch, size), (b_batch, rows, columns)) = (square_dims(a)?, matrix_dims(b)?);
        ensure!(rows == size, "a system of {size} equations has {rows} right-hand sides");
        let b =
            b.broadcast_to(&[broadcast_dims(&a_batch, &b_batch)?, vec![rows, columns]].concat());
        Ok(if b.count() == 0 { b } else { self.by_halves(a, b, MOST_HALVINGS) })
    }

    pub(super) fn by_halves<'t>(self, a: Tensor<'t>, b: Tensor<'t>, halvings: u32) -> Tensor<'t> {
        let Some(at) = middle(b.dim(row_dim(b)), halvings) else { return self.by_rows(a, b) };
        let (a, mut x) = (quarters(a, at), cut(b, row_dim(b), at));
        let [first, last] = if self.is_lower { [0, 1] } else { [1, 0] };
        x[first] = self.by_halves(a[first][first], x[first], halvings - 1);
        let rest = x[last] - a[last][first].matmul(x[first]);
        x[last] = self.by_halves(a[last][last], rest, halvings - 1);
        b.tracer().concatenate(&x, row_dim(b))
    }

    fn by_rows<'t>(self, a: Tensor<'t>, b: Tensor<'t>) -> Tensor<'t> {
        let (down, size) = (row_dim(b), b.dim(row_dim(b)));
        a.tracer().for_loop(size, &[b.zeros_like()], |done, state| {
            let step = if self.is_lower { done } else { size as i64 - 1 - done };
            let row = a.dynamic_slice_in(row_dim(a), step, 1);
            let (_, column) = positions(row);
            let is_known = if self.is_lower { column.less(step) } else { column.greater(step) };
            let mut x =
                b.dynamic_slice_in(down, step, 1) - is_known.select(row, 0).matmul(state[0]);
            if !self.is_unit {
                x = x / row.dynamic_slice_in(row_dim(a) + 1, step, 1);
            }
            vec![state[0].dynamic_update_slice_in(down, x, step)]
        })[0]
    }
}
