//! Eigenvalues and singular values, by Jacobi's method.
//!
//! A round rotates each row in the top half against its partner in the bottom half, all at once,
//! and then changes partners as a round-robin tournament does. After a sweep of such rounds every
//! pair has met, and the rows are in their first order again. Sweeps go on until no pair needs a
//! rotation, so the results are as accurate as the element type allows.

use super::matrix::{adjoint, diagonal, identity_matrix, matrix_dims, normalize, positions};
use super::matrix::{row_dim, square_dims, squared_magnitude, take_rows};
use super::qr::qr;
use crate::Tensor;
use firnc_base::ElementType::{Pred, S32};
use firnc_base::{Comparison, Result};

/// Convergence is quadratic and takes about ten. This only ensures an end.
const MOST_SWEEPS: usize = 40;

/// `(values, vectors)` of Hermitian matrices, of which only one triangle is read. The values are
/// real and rise, and the vectors are columns.
pub fn eigh(matrix: Tensor<'_>, lower: bool) -> Result<(Tensor<'_>, Tensor<'_>)> {
    square_dims(matrix)?;
    let (row, column) = positions(matrix);
    let is_given = if lower { row.greater(column) } else { row.less(column) };
    let hermitian = is_given.select(matrix, adjoint(matrix));
    let hermitian = row.equal(column).select(matrix.real().convert(matrix.element()), hermitian);

    let (scaled, scale) = normalize(hermitian);
    let (reduced, rotations) = diagonalize(scaled, Sides::Both)?;
    let (values, order) = sorted(diagonal(reduced).real(), Comparison::Lt);
    Ok((values * scale, adjoint(take_rows(rotations, order))))
}

/// `(s, u, v)` with `matrix = u diag(s) vᴴ`. `s` is real and falls. `u` and `v` are square if
/// `full`, and else have a column for each element of `s`.
pub fn svd(matrix: Tensor<'_>, full: bool) -> Result<(Tensor<'_>, Tensor<'_>, Tensor<'_>)> {
    let (batch, rows, columns) = matrix_dims(matrix)?;
    if rows > columns {
        return svd(adjoint(matrix), full).map(|(values, left, right)| (values, right, left));
    }
    let down = batch.len();
    let (scaled, scale) = normalize(matrix);
    let (orthogonal, rotations) = diagonalize(scaled, Sides::Left)?;
    let norms = squared_magnitude(orthogonal).sum(&[down + 1]).sqrt();
    let (values, order) = sorted(norms, Comparison::Gt);

    // Unlike a division by the norms, this gives unit vectors for rows that have come to nothing.
    let (right, triangle) = qr(adjoint(take_rows(orthogonal, order)), full)?;
    let extra = (right.checked()?.dim(down + 1) - rows) as i64;
    let is_flipped = diagonal(triangle).real().pad_in(down, 0, 0, extra).less(0);
    let right = is_flipped.expand_dims(&[down]).select(-right, right);
    Ok((values * scale, adjoint(take_rows(rotations, order)), right))
}

/// The last dimension in order, and where each element was.
fn sorted(values: Tensor<'_>, before: Comparison) -> (Tensor<'_>, Tensor<'_>) {
    let (tracer, last) = (values.tracer(), values.rank().max(1) - 1);
    let order = tracer.iota(&values.shape().with_element(S32), last);
    let both = tracer.sort(&[values, order], last, |a, b| a[0].compare_total(before, b[0]));
    (both[0], both[1])
}

#[derive(Clone, Copy)]
enum Sides {
    /// Makes the rows of `G A` orthogonal.
    Left,
    /// Makes `G A Gᴴ` diagonal.
    Both,
}

/// What `sides` makes of `matrix`, and the unitary `G` that does so.
fn diagonalize(matrix: Tensor<'_>, sides: Sides) -> Result<(Tensor<'_>, Tensor<'_>)> {
    let (batch, rows, columns) = matrix_dims(matrix)?;
    let (tracer, down) = (matrix.tracer(), batch.len());
    let square = |rows| matrix.shape().with_dims([&batch[..], &[rows, columns.min(rows)]].concat());
    if rows < 2 || matrix.count() == 0 {
        return Ok((matrix, identity_matrix(tracer, &square(rows))));
    }

    // A row of zeros is a partner that never needs a rotation.
    let extra = (rows % 2) as i64;
    let rotations = identity_matrix(tracer, &square(rows)).pad_in(down, 0, 0, extra);
    let padded = match sides {
        Sides::Left => matrix.pad_in(down, 0, 0, extra),
        Sides::Both => matrix.pad_in(down, 0, 0, extra).pad_in(down + 1, 0, 0, extra),
    };
    let initial = [tracer.scalar(S32, 0), padded, rotations, tracer.scalar(Pred, true)];
    let state = tracer.while_loop(
        &initial,
        |state| state[0].less(MOST_SWEEPS) & state[3],
        |state| [vec![state[0] + 1], sweep(state[1], state[2], sides)].concat(),
    );
    let reduced = state[1].slice_in(down, 0..rows).slice_in(down + 1, 0..columns);
    Ok((reduced, state[2].slice_in(down, 0..rows)))
}

/// The next matrix and rotations, and whether anything turned.
fn sweep<'t>(matrix: Tensor<'t>, rotations: Tensor<'t>, sides: Sides) -> Vec<Tensor<'t>> {
    let (tracer, down) = (matrix.tracer(), row_dim(matrix));
    let initial = [matrix, rotations, tracer.scalar(Pred, false)];
    tracer.for_loop(matrix.dim(down) - 1, &initial, |_, state| {
        let rotation = Rotation::of(state[0], sides);
        let matrix = match sides {
            Sides::Left => rotation.apply(state[0]),
            Sides::Both => rotation.apply(adjoint(rotation.apply(state[0]))),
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
    fn of(matrix: Tensor<'t>, sides: Sides) -> Self {
        let (down, element) = (row_dim(matrix), matrix.element());
        let (top, bottom) = halves(matrix, down);
        let (weights, g) = match sides {
            Sides::Left => {
                let norms = squared_magnitude(matrix).sum(&[down + 1]);
                (norms, (top * bottom.conj()).sum(&[down + 1]))
            }
            Sides::Both => (diagonal(matrix).real(), diagonal(halves(top, down + 1).1)),
        };
        let ((a, b), size) = (halves(weights, down), g.abs());

        let epsilon = element.epsilon();
        let noise = epsilon * (matrix.dim(down + 1) as f64).sqrt();
        let turns = size.greater((noise * (a * b).abs().sqrt()).max(epsilon * epsilon));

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
