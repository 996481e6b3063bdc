//! Jacobi's method for eigenvalues and singular values.
//!
//! A round rotates each row in the top half against its partner in the bottom half, all at once,
//! and then changes partners as a round-robin tournament does. After a sweep of such rounds every
//! pair has met, and the rows are in their first order again. Sweeps go on until no pair needs a
//! rotation, so the results are as accurate as the element type allows.

use super::matrix::{adjoint, diagonal, matrix_dims, positions, row_dim, squared_magnitude};
use crate::Tensor;
use firnc_base::ElementType::{Pred, S32};
use firnc_base::Result;

/// Convergence is quadratic and takes about ten. This only ensures an end.
const MOST_SWEEPS: usize = 40;

#[derive(Clone, Copy)]
pub(super) enum Sides<'t> {
    /// Makes the rows of `G A` orthogonal.
    Left,
    /// Makes `G A Gᴴ` diagonal, but for elements no larger than these, which are `[..., 1]`.
    Both { negligible: Tensor<'t> },
}

/// What `sides` makes of `matrix`, and `rotations` after the unitary `G` that does so.
pub(super) fn diagonalize<'t>(
    [matrix, rotations]: [Tensor<'t>; 2],
    sides: Sides<'t>,
) -> Result<[Tensor<'t>; 2]> {
    let (batch, rows, columns) = matrix_dims(matrix)?;
    let (tracer, down) = (matrix.tracer(), batch.len());
    if rows < 2 || matrix.count() == 0 {
        return Ok([matrix, rotations]);
    }

    // A row of zeros is a partner that never needs a rotation.
    let extra = (rows % 2) as i64;
    let rotations = rotations.pad_in(down, 0, 0, extra);
    let padded = matrix.pad_in(down, 0, 0, extra);
    let (padded, is_needed) = match sides {
        Sides::Left => (padded, tracer.scalar(Pred, true)),
        Sides::Both { negligible } => {
            let (row, column) = positions(matrix);
            let is_large = matrix.abs().greater(negligible.expand_dims(&[down]));
            let is_needed = (row.not_equal(column) & is_large).flatten().any(&[0]);
            (padded.pad_in(down + 1, 0, 0, extra), is_needed)
        }
    };
    let initial = [tracer.scalar(S32, 0), padded, rotations, is_needed];
    let state = tracer.while_loop(
        &initial,
        |state| state[0].less(MOST_SWEEPS) & state[3],
        |state| [vec![state[0] + 1], sweep(state[1], state[2], sides)].concat(),
    );
    let reduced = state[1].slice_in(down, 0..rows).slice_in(down + 1, 0..columns);
    Ok([reduced, state[2].slice_in(down, 0..rows)])
}

/// The next matrix and rotations, and whether anything turned.
fn sweep<'t>(matrix: Tensor<'t>, rotations: Tensor<'t>, sides: Sides<'t>) -> Vec<Tensor<'t>> {
    let (tracer, down) = (matrix.tracer(), row_dim(matrix));
    let initial = [matrix, rotations, tracer.scalar(Pred, false)];
    tracer.for_loop(matrix.dim(down) - 1, &initial, |_, state| {
        let rotation = Rotation::of(state[0], sides);
        let matrix = match sides {
            Sides::Left => rotation.apply(state[0]),
            Sides::Both { .. } => rotation.apply(adjoint(rotation.apply(state[0]))),
        };
        vec![matrix, rotation.apply(state[1]), state[2] | rotation.turns.flatten().any(&[0])]
    })
}

/// The top and bottom halves along `dim`.
fn halves(tensor: Tensor<'_>, dim: usize) -> (Tensor<'_>, Tensor<'_>) {
    let size = tensor.dim(dim);
    (tensor.slice_in(dim, 0..size / 2), tensor.slice_in(dim, size / 2..size))
}

/// A plane rotation for each pair of rows, as what each row takes of itself and of its partner.
struct Rotation<'t> {
    own: Tensor<'t>,
    partner: Tensor<'t>,
    /// For each pair, whether it needs one.
    turns: Tensor<'t>,
}

impl<'t> Rotation<'t> {
    /// The smaller of the rotations that make `[[a, g], [conj g, b]]` diagonal.
    fn of(matrix: Tensor<'t>, sides: Sides<'t>) -> Self {
        let (down, element) = (row_dim(matrix), matrix.element());
        let (top, bottom) = halves(matrix, down);
        let (weights, g) = match sides {
            Sides::Left => {
                let norms = squared_magnitude(matrix).sum(&[down + 1]);
                (norms, (top * bottom.conj()).sum(&[down + 1]))
            }
            Sides::Both { .. } => (diagonal(matrix).real(), diagonal(halves(top, down + 1).1)),
        };
        let ((a, b), size) = (halves(weights, down), g.abs());

        let epsilon = element.epsilon();
        let noise = epsilon * (matrix.dim(down + 1) as f64).sqrt();
        let mut turns = size.greater((noise * (a * b).abs().sqrt()).max(epsilon * epsilon));
        if let Sides::Both { negligible } = sides {
            turns = turns & size.greater(negligible);
        }

        let cotangent = (b - a) / (2.0 * size);
        let root = (1.0 + cotangent.square()).sqrt();
        let tangent = turns.select(1.0 / (cotangent + cotangent.less(0).select(-root, root)), 0);
        let cosine = 1.0 / (1.0 + tangent.square()).sqrt();
        let sine = turns.select(tangent * cosine / size, 0).convert(element) * g;
        let joined = |top, bottom| matrix.tracer().concatenate(&[top, bottom], down);
        Self {
            own: joined(cosine, cosine).convert(element),
            partner: joined(-sine, sine.conj()),
            turns,
        }
    }

    /// Rotates the pairs, and then moves every row but the first one place round the table.
    fn apply(&self, matrix: Tensor<'t>) -> Tensor<'t> {
        let down = row_dim(matrix);
        let (size, half) = (matrix.dim(down), matrix.dim(down) / 2);
        let source = |seat: usize| match seat {
            _ if seat == 0 || half == 1 => seat,
            1 => half,
            _ if seat < half => seat - 1,
            _ if seat + 1 < size => seat + 1,
            _ => half - 1,
        };
        let rows = |shift: usize| {
            matrix.tracer().vector(S32, (0..size).map(|seat| (source(seat) + shift) % size))
        };
        let share = |weights: Tensor<'t>, shift| {
            weights.take(down, rows(0)).expand_dims(&[down + 1]) * matrix.take(down, rows(shift))
        };
        share(self.own, 0) + share(self.partner, half)
    }
}
