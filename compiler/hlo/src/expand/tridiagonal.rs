//! Batches of tridiagonal matrices, in time linear in their size.

use super::matrix::{matrix_dims, row_dim};
use crate::Tensor;
use firnc_base::{Result, ensure};

/// Each diagonal is `[..., size]`, with an element for every row, so the first of the lower and
/// the last of the upper are not read.
#[derive(Clone, Copy)]
pub struct Tridiagonal<'t> {
    pub lower: Tensor<'t>,
    pub main: Tensor<'t>,
    pub upper: Tensor<'t>,
}

/// Unless it is perturbed, a pivot of zero makes the whole solution NaN.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Pivoting {
    None,
    Partial,
    /// As `Partial`, and a pivot of zero becomes a rounding error of the largest element.
    Perturbed,
}

/// Moves elements `places` further along `dim`, and brings in zeros.
fn shift(tensor: Tensor<'_>, dim: usize, places: i64) -> Tensor<'_> {
    tensor.pad_in(dim, 0, places, -places)
}

impl<'t> Tridiagonal<'t> {
    /// The diagonals as columns, if they go with `rhs`.
    fn columns(self, rhs: Tensor<'t>) -> Result<[Tensor<'t>; 3]> {
        let (batch, size, _) = matrix_dims(rhs)?;
        let (diagonals, dims) = ([self.lower, self.main, self.upper], [batch, vec![size]].concat());
        let fit = diagonals.iter().all(|diagonal| diagonal.dims() == dims);
        ensure!(fit, "each diagonal must be {dims:?} to go with {}", rhs.shape());
        Ok(diagonals.map(|diagonal| diagonal.expand_dims(&[dims.len()])))
    }

    pub fn matmul(self, rhs: Tensor<'t>) -> Result<Tensor<'t>> {
        let ([lower, main, upper], down) = (self.columns(rhs)?, row_dim(rhs));
        let from_below = shift(shift(upper, down, 1) * rhs, down, -1);
        Ok(main * rhs + from_below + shift(shift(lower, down, -1) * rhs, down, 1))
    }

    /// By Gaussian elimination.
    pub fn solve(self, rhs: Tensor<'t>, pivoting: Pivoting) -> Result<Tensor<'t>> {
        let ([lower, main, upper], down) = (self.columns(rhs)?, row_dim(rhs));
        if rhs.count() == 0 {
            return Ok(rhs);
        }
        let upper = shift(shift(upper, down, 1), down, -1);
        let band = rhs.tracer().concatenate(&[lower, main, upper], down + 1);
        let (band, rhs) = eliminate(band, rhs, pivoting != Pivoting::None);

        let (pivots, matrix) = (band.slice_in(down + 1, 0..1), [down, down + 1]);
        let pivots = if pivoting == Pivoting::Perturbed {
            let (element, largest) = (band.element(), band.abs().reduce_max(&matrix));
            let nudge = (largest * element.epsilon()).max(element.smallest_normal());
            pivots.equal(0).select(nudge.expand_dims(&matrix).convert(element), pivots)
        } else {
            pivots.equal(0).any(&matrix).expand_dims(&matrix).select(f64::NAN, pivots)
        };
        Ok(substitute(pivots, band, rhs))
    }
}

/// Makes the matrix upper triangular. A row of `band` holds three elements from just before the
/// diagonal, and one of the result holds three from the diagonal on.
fn eliminate<'t>(band: Tensor<'t>, rhs: Tensor<'t>, pivoting: bool) -> (Tensor<'t>, Tensor<'t>) {
    let (tracer, down) = (band.tracer(), row_dim(band));
    let lead = |row: Tensor<'t>| row.slice_in(down + 1, 0..1);
    let first = |matrix: Tensor<'t>| matrix.slice_in(down, 0..1);
    let following = [band, rhs].map(|matrix| shift(matrix, down, -1));
    let initial = [band, rhs, shift(first(band), down + 1, -1), first(rhs)];
    let state = tracer.for_loop(band.dim(down), &initial, |row, state| {
        let (current, next) = (&state[2..], following.map(|m| m.dynamic_slice_in(down, row, 1)));
        let swaps = lead(next[0]).abs().greater(lead(current[0]).abs()) & pivoting;
        let pivot = [0, 1].map(|part| swaps.select(next[part], current[part]));
        let other = [0, 1].map(|part| swaps.select(current[part], next[part]));
        let factor = lead(pivot[0]).equal(0).select(0, lead(other[0]) / lead(pivot[0]));
        vec![
            state[0].dynamic_update_slice_in(down, pivot[0], row),
            state[1].dynamic_update_slice_in(down, pivot[1], row),
            shift(other[0] - factor * pivot[0], down + 1, -1),
            other[1] - factor * pivot[1],
        ]
    });
    (state[0], state[1])
}

fn substitute<'t>(pivots: Tensor<'t>, band: Tensor<'t>, rhs: Tensor<'t>) -> Tensor<'t> {
    let down = row_dim(band);
    let (size, nothing) = (band.dim(down), rhs.slice_in(down, 0..1).zeros_like());
    band.tracer().for_loop(size, &[rhs, nothing, nothing], |done, state| {
        let row = (size - 1) as i64 - done;
        let [pivot, band, rhs] = [pivots, band, state[0]].map(|m| m.dynamic_slice_in(down, row, 1));
        let known = |ahead: usize| band.slice_in(down + 1, ahead..ahead + 1) * state[ahead];
        let x = (rhs - known(1) - known(2)) / pivot;
        vec![state[0].dynamic_update_slice_in(down, x, row), x, state[1]]
    })[0]
}
