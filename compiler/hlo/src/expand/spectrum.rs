//! The eigenvalues of a real, symmetric, tridiagonal matrix by bisection, and its eigenvectors by
//! inverse iteration. Each loop runs down the diagonal, and works on all eigenvalues side by side.

use super::matrix::{positions, row_dim};
use super::qr::qr;
use crate::Tensor;
use firnc_base::ElementType::{S32, U32};
use firnc_base::Result;

/// Shifts are this many roundings off their eigenvalues. All the vectors of a cluster then grow
/// alike, where one that was hit exactly would swamp the others.
const OFFSET: f64 = 4.0;
const INVERSE_ITERATIONS: usize = 2;

/// A batch of matrices whose largest elements are about one, or that are zero.
pub(super) struct Symmetric<'t> {
    main: Tensor<'t>,
    /// What joins each row to the one before it. It starts and ends with a zero.
    side: Tensor<'t>,
    /// `[..., 1]`. No eigenvalue is larger.
    radius: Tensor<'t>,
    /// The last dimension of those.
    along: usize,
    size: usize,
}

impl<'t> Symmetric<'t> {
    pub(super) fn new(main: Tensor<'t>, side: Tensor<'t>) -> Self {
        let along = main.rank().saturating_sub(1);
        let (size, side) = (main.dim(along), side.pad_in(along, 0, 1, 1));
        let [before, after] = [0, 1].map(|first| side.slice_in(along, first..first + size).abs());
        let radius = (main.abs() + before + after).reduce_max(&[along]).expand_dims(&[along]);
        Self { main, side, radius, along, size }
    }

    /// `[..., 1]`: the size of a rounding in any result.
    pub(super) fn rounding(&self) -> Tensor<'t> {
        self.radius.max(1) * self.main.element().epsilon()
    }

    pub(super) fn times(&self, matrix: Tensor<'t>) -> Tensor<'t> {
        let (down, padded) = (self.along, matrix.pad_in(self.along, 0, 1, 1));
        let part = |whole: Tensor<'t>, first: usize| whole.slice_in(down, first..first + self.size);
        let terms = [part(self.side, 0), self.main, part(self.side, 1)];
        let [a, b, c] = [0, 1, 2].map(|i| terms[i].expand_dims(&[down + 1]) * part(padded, i));
        a + b + c
    }

    fn at(&self, diagonal: Tensor<'t>, step: Tensor<'t>) -> Tensor<'t> {
        diagonal.dynamic_slice_in(self.along, step, 1)
    }

    /// The next pivot in the elimination of the matrix less each shift. One that is next to zero is
    /// moved by a rounding, so that it can be divided by.
    fn pivot(&self, step: Tensor<'t>, shifts: Tensor<'t>, last: Tensor<'t>) -> Tensor<'t> {
        let pivot = self.at(self.main, step) - shifts - self.at(self.side, step).square() / last;
        pivot.abs().less(self.rounding()).select(-self.rounding(), pivot)
    }

    /// They rise. As many pivots are negative as there are eigenvalues below the shift.
    pub(super) fn eigenvalues(&self) -> Tensor<'t> {
        let (tracer, zeros) = (self.main.tracer(), self.main.zeros_like());
        let rank = tracer.iota(&zeros.shape().with_element(S32), self.along);
        let halvings = 1 - zeros.element().epsilon().log2() as i64;
        tracer.for_loop(halvings, &[zeros, self.radius / 2], |_, outer| {
            let [middle, distance] = [outer[0], outer[1]];
            let below =
                tracer.for_loop(self.size, &[rank.zeros_like(), zeros + 1], |step, state| {
                    let pivot = self.pivot(step, middle, state[1]);
                    vec![state[0] + pivot.less(0).convert(S32), pivot]
                })[0];
            vec![middle + below.greater(rank).select(-distance, distance), distance / 2]
        })[0]
    }

    /// Orthonormal columns. They are accurate unless eigenvalues crowd in an unlucky way.
    pub(super) fn eigenvectors(&self, values: Tensor<'t>) -> Result<Tensor<'t>> {
        let (tracer, down) = (values.tracer(), self.along);
        let start = scrambled(
            values.expand_dims(&[down]).broadcast_to(&[values.dims(), vec![self.size]].concat()),
        );
        let shifts = values + OFFSET * self.rounding();
        let pivots = self.fill(start.zeros_like(), false, |step, last| {
            self.pivot(step, shifts, step.equal(0).select(1, last))
        });
        let state = tracer.for_loop(INVERSE_ITERATIONS, &[start], |_, state| {
            let grown = self.solve(pivots, state[0]);
            let largest = grown.abs().reduce_max(&[down]).expand_dims(&[down]);
            let tamed = (grown / largest).is_finite().select(grown / largest, 0);
            vec![tracer.attempt(|| Ok(qr(tamed, false)?.0))]
        });
        state[0].checked()
    }

    /// Solves the system of each shift for its own column, by elimination down and then up.
    fn solve(&self, pivots: Tensor<'t>, columns: Tensor<'t>) -> Tensor<'t> {
        let eliminated = self.fill(columns, false, |step, last| {
            (row(columns, step) - self.at(self.side, step) * last) / row(pivots, step)
        });
        self.fill(eliminated, true, |step, next| {
            row(eliminated, step) - self.at(self.side, step + 1) * next / row(pivots, step)
        })
    }

    /// A matrix like `like`, each of whose rows is made from its number and the last one made.
    fn fill(
        &self,
        like: Tensor<'t>,
        is_upwards: bool,
        make: impl FnOnce(Tensor<'t>, Tensor<'t>) -> Tensor<'t>,
    ) -> Tensor<'t> {
        let initial = [like.zeros_like(), self.main.zeros_like()];
        like.tracer().for_loop(self.size, &initial, |done, state| {
            let step = if is_upwards { self.size as i64 - 1 - done } else { done };
            let made = make(step, state[1]);
            let rows = made.expand_dims(&[self.along]);
            vec![state[0].dynamic_update_slice_in(self.along, rows, step), made]
        })[0]
    }
}

fn row<'t>(matrix: Tensor<'t>, number: Tensor<'t>) -> Tensor<'t> {
    matrix.dynamic_slice_in(row_dim(matrix), number, 1).squeeze(&[row_dim(matrix)])
}

/// Matrices like these, with no pattern that an eigenvector could be orthogonal to.
fn scrambled(like: Tensor<'_>) -> Tensor<'_> {
    const MIXER: i64 = 0x45d9_f3b1;
    let (row, column) = positions(like);
    let hash = (row * like.dim(row_dim(like)) + column + 1).convert(U32) * MIXER;
    let hash = (hash ^ (hash >> 15)) * MIXER;
    (hash >> 16).convert(like.element()) / 32768 - 1
}
