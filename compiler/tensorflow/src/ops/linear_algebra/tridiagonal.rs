//! Tridiagonal matrices, given as their upper, main and lower diagonals. Each diagonal has an
//! element for every row, so the last of the upper and the first of the lower are not used.

use crate::ops::prelude::*;
use crate::ops::special::smallest_normal;
use firnc_hlo::expand::{matrix_dims, row_dim};

/// Moves elements `places` further along `dim`, and brings in zeros.
fn shift(tensor: Tensor<'_>, dim: usize, places: i64) -> Tensor<'_> {
    tensor.pad_in(dim, 0, places, -places)
}

pub(super) fn matmul<'t>(node: &Node<'t>) -> Result<Tensor<'t>> {
    let [upper, main, lower, rhs] = node.inputs()?;
    let (batch, size, _) = matrix_dims(rhs)?;
    let (down, expected) = (batch.len(), [&batch[..], &[1, size]].concat());
    let fit = [upper, main, lower].iter().all(|diagonal| diagonal.dims() == expected);
    ensure!(fit, "each diagonal must be {expected:?} to go with {}", rhs.shape());
    let [upper, main, lower] = [upper, main, lower].map(Tensor::matrix_transpose);
    let from_below = shift(shift(upper, down, 1) * rhs, down, -1);
    Ok(main * rhs + from_below + shift(shift(lower, down, -1) * rhs, down, 1))
}

/// Gaussian elimination. The solution of a singular system is NaN, unless it is to be perturbed.
pub(super) fn solve<'t>(node: &Node<'t>, [diagonals, rhs]: [Tensor<'t>; 2]) -> Result<Tensor<'t>> {
    let (batch, size, _) = matrix_dims(rhs)?;
    let (down, expected) = (batch.len(), [&batch[..], &[3, size]].concat());
    ensure!(
        diagonals.dims() == expected,
        "the diagonals must be {expected:?} to go with {}",
        rhs.shape()
    );
    if rhs.count() == 0 {
        return Ok(rhs);
    }
    let [upper, main, lower] = [0, 1, 2].map(|row| diagonals.index(down, row));
    let upper = shift(shift(upper, down, 1), down, -1);
    let band = rhs.tracer().stack(&[lower, main, upper], down + 1);
    let pivoting = node.attr_or("partial_pivoting", true)?;
    let (band, rhs) = eliminate(band, rhs, pivoting);

    let (pivots, matrix) = (band.slice_in(down + 1, 0..1), [down, down + 1]);
    let pivots = if pivoting && node.attr_or("perturb_singular", false)? {
        let real = band.element().real();
        let nudge = (band.abs().reduce_max(&matrix) * real.epsilon()).max(smallest_normal(real));
        pivots.equal(0).select(nudge.expand_dims(&matrix).convert(band.element()), pivots)
    } else {
        pivots.equal(0).any(&matrix).expand_dims(&matrix).select(f64::NAN, pivots)
    };
    Ok(substitute(pivots, band, rhs))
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
