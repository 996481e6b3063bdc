//! Schur's form and the eigenvectors of matrices that need not be Hermitian.
//!
//! Reflections make a matrix Hessenberg, Francis's double shifts leave blocks of at most two rows
//! on its diagonal, and a rotation splits each block. Matrices are scaled, but not balanced.

use super::matrix::{adjoint, diagonal, identity_matrix, normalize, positions, row_dim};
use super::matrix::{square_dims, squared_magnitude};
use super::qr::{Reflections, Reflector};
use crate::Tensor;
use firnc_base::ElementType::{F64, S32};
use firnc_base::Result;

/// A block comes off after two or three sweeps. After so many, the result is NaN.
const MOST_SWEEPS: usize = 300;
/// Every so many sweeps in vain, other shifts break a cycle.
const PATIENCE: usize = 10;

/// A batch of matrices as `vectors triangle vectorsᴴ`.
#[derive(Clone, Copy)]
pub(crate) struct Schur<'t> {
    /// If it is real, its diagonal has a block `[[a, b], [c, a]]` for each complex pair.
    pub(crate) triangle: Tensor<'t>,
    /// They are unitary.
    pub(crate) vectors: Tensor<'t>,
}

impl<'t> Schur<'t> {
    pub(crate) fn of(matrix: Tensor<'t>) -> Result<Self> {
        let ((batch, size), tracer) = (square_dims(matrix)?, matrix.tracer());
        if size < 2 || matrix.count() == 0 {
            return Ok(Self { triangle: matrix, vectors: matrix.full_like(1) });
        }
        let (down, count) = (batch.len(), batch.iter().product());
        let (scaled, scale) = normalize(matrix);
        let reflections = Reflections::to_hessenberg(scaled)?;
        let (vectors, (row, column)) = (reflections.product_below()?, positions(matrix));
        let hessenberg = row.greater(column + 1).select(0, reflections.packed);

        let all = [hessenberg, vectors].map(|each| each.reshape(&[count, size, size]));
        let all = tracer.for_loop(count, &all, |index, all| {
            let [triangle, vectors] = [0, 1].map(|i| all[i].dynamic_slice_in(0, index, 1));
            let done = Self { triangle: triangle.squeeze(&[0]), vectors: vectors.squeeze(&[0]) };
            let done = done.iterate().parts().map(|each| each.expand_dims(&[0]));
            Vec::from_iter((0..2).map(|i| all[i].dynamic_update_slice_in(0, done[i], index)))
        });
        let [triangle, vectors] = [0, 1].map(|i| all[i].reshape(&matrix.dims()));
        let Self { triangle, vectors } = Self { triangle, vectors }.split_blocks();
        Ok(Self {
            triangle: triangle * scale.expand_dims(&[down]).convert(matrix.element()),
            vectors,
        })
    }

    /// The eigenvalues, which are complex.
    pub(crate) fn values(self) -> Tensor<'t> {
        let (triangle, down) = (self.triangle, row_dim(self.triangle));
        if triangle.element().is_complex() || triangle.count() == 0 {
            return diagonal(triangle).convert(triangle.element().complex());
        }
        let beside = |dim| diagonal(triangle.slice_in(dim, 1..triangle.dim(dim))).abs().sqrt();
        let height = beside(down) * beside(down + 1);
        diagonal(triangle).complex(height.pad_in(down, 0, 0, 1) - height.pad_in(down, 0, 1, 0))
    }

    /// The left and the right eigenvectors, as complex columns. Like LAPACK's, each has a norm of
    /// one, and its largest element is real.
    pub(crate) fn eigenvectors(self) -> [Tensor<'t>; 2] {
        let (complex, down) = (self.triangle.element().complex(), row_dim(self.triangle));
        let [triangle, vectors] =
            [normalize(self.triangle).0, self.vectors].map(|x| x.convert(complex));
        if triangle.count() == 0 {
            return [vectors; 2];
        }
        let Self { triangle, vectors } = Self { triangle, vectors }.split_blocks();
        let flip = |matrix: Tensor<'t>| matrix.reverse(&[down, down + 1]);
        [flip(substitute(flip(adjoint(triangle)))), substitute(triangle)].map(|own| {
            let columns = vectors.matmul(own);
            let sizes = squared_magnitude(columns);
            let largest = columns.take_along(down, sizes.argmax(down).expand_dims(&[down]));
            let norms = sizes.sum(&[down]).sqrt().expand_dims(&[down]);
            columns * largest.sign().conj() / norms.convert(complex)
        })
    }

    fn parts(self) -> [Tensor<'t>; 2] {
        [self.triangle, self.vectors]
    }

    /// Applies a small unitary matrix to the rows and columns from `start` on.
    fn turn(self, unitary: Tensor<'t>, start: Tensor<'t>) -> Self {
        let down = row_dim(self.triangle);
        let update = |matrix: Tensor<'t>, dim, product: &dyn Fn(Tensor<'t>) -> Tensor<'t>| {
            let part = matrix.dynamic_slice_in(dim, start, unitary.dim(down));
            matrix.dynamic_update_slice_in(dim, product(part), start)
        };
        let triangle = update(self.triangle, down, &|rows| adjoint(unitary).matmul(rows));
        let [triangle, vectors] = [triangle, self.vectors]
            .map(|matrix| update(matrix, down + 1, &|columns| columns.matmul(unitary)));
        Self { triangle, vectors }
    }

    /// Takes blocks off the end of one Hessenberg matrix, until there is nothing else.
    fn iterate(self) -> Self {
        let (tracer, size) = (self.triangle.tracer(), self.triangle.dim(0));
        // A border of zeros lets the last reflection have three rows like the others.
        let [triangle, vectors] = self.parts().map(|matrix| matrix.pad(0, &[(0, 1), (0, 1)]));
        let initial = [triangle, vectors, tracer.scalar(S32, size - 1), tracer.scalar(S32, 0)];
        let goes_on = |state: &[Tensor<'t>]| state[2].greater(0) & state[3].less(MOST_SWEEPS);
        let state = tracer.while_loop(&initial, goes_on, |state| {
            let (last, sweeps) = (state[2], state[3]);
            let (triangle, first) = deflate(state[0], last);
            let is_done = (last - first).less(2);
            let is_stuck = (sweeps % PATIENCE).equal(PATIENCE - 1);
            let start = first_column(triangle, [first, last], is_stuck);
            let steps = is_done.select(0, last - first);
            let mut next = tracer.for_loop(steps, &[triangle, state[1]], |step, parts| {
                let schur = Self { triangle: parts[0], vectors: parts[1] };
                schur.chase(first + step, last, step.equal(0), start).parts().into()
            });
            next.extend([is_done.select(first - 1, last), is_done.select(0, sweeps + 1)]);
            next
        });
        let [triangle, vectors] = [0, 1].map(|i| state[i].pad(0, &[(0, -1), (0, -1)]));
        Self { triangle: state[2].greater(0).select(f64::NAN, triangle), vectors }
    }

    /// Moves the bulge at row `at` down by one. The first step makes it, from the column `start`.
    fn chase(
        self,
        at: Tensor<'t>,
        last: Tensor<'t>,
        is_first: Tensor<'t>,
        start: Tensor<'t>,
    ) -> Self {
        let bulge = is_first.select(start, self.triangle.dynamic_slice(&[at, at - 1], &[3, 1]));
        let bulge = (positions(bulge).0 + at).greater(last).select(0, bulge);
        let reflector = Reflector::of(normalize(bulge).0, at.scalar_like(0));
        let identity = identity_matrix(at.tracer(), &bulge.shape().with_dims([3, 3]));
        let Self { triangle, vectors } = self.turn(reflector.apply(identity), at);
        // What is left of the bulge is rounding.
        let left = triangle.dynamic_slice(&[at + 1, at - 1], &[2, 1]);
        let left = is_first.select(left, 0);
        Self { triangle: triangle.dynamic_update_slice(left, &[at + 1, at - 1]), vectors }
    }

    /// Makes each block of two rows triangular or, if real numbers cannot, its diagonal even.
    fn split_blocks(self) -> Self {
        let (tracer, down) = (self.triangle.tracer(), row_dim(self.triangle));
        let steps = self.triangle.dim(down) - 1;
        if steps == 0 {
            return self;
        }
        let parts = tracer.for_loop(steps, &self.parts(), |at, parts| {
            let mut starts = vec![at.scalar_like(0); down];
            starts.extend([at; 2]);
            let sizes = [&parts[0].dims()[..down], &[2, 2]].concat();
            let (rotation, splits) = block_rotation(parts[0].dynamic_slice(&starts, &sizes));
            let turned = Self { triangle: parts[0], vectors: parts[1] }.turn(rotation, at);
            let block = turned.triangle.dynamic_slice(&starts, &sizes);
            let (row, column) = positions(block);
            let mean = diagonal(block).mean(&[down]).expand_dims(&[down, down + 1]);
            let even = row.equal(column).select(mean, block);
            let block = splits.select(row.greater(column).select(0, block), even);
            vec![turned.triangle.dynamic_update_slice(block, &starts), turned.vectors]
        });
        Self { triangle: parts[0], vectors: parts[1] }
    }
}

fn epsilon(x: Tensor) -> f64 {
    if x.element().real() == F64 { f64::EPSILON } else { f32::EPSILON.into() }
}

/// Finds the first row of the block that ends at `last`, and clears the element that it has to the
/// left of the diagonal, which is negligible.
fn deflate<'t>(matrix: Tensor<'t>, last: Tensor<'t>) -> (Tensor<'t>, Tensor<'t>) {
    let (size, epsilon) = (matrix.dim(0), epsilon(matrix));
    let (main, below) = (diagonal(matrix).abs(), diagonal(matrix.slice_in(0, 1..size)).abs());
    let beside = (main.slice_in(0, 0..size - 1) + main.slice_in(0, 1..size)).max(epsilon);
    let rows = matrix.tracer().iota(&below.shape().with_element(S32), 0) + 1;
    let is_cut = !below.greater(beside * epsilon) & rows.less_equal(last);
    let first = is_cut.select(rows, 0).reduce_max(&[0]);
    let (row, column) = positions(matrix);
    ((row.equal(first) & column.equal(first - 1)).select(0, matrix), first)
}

/// The first column of `(H - s) (H - t)`, where `H` is a block and the shifts are the eigenvalues
/// of its last two rows.
fn first_column<'t>(
    matrix: Tensor<'t>,
    [first, last]: [Tensor<'t>; 2],
    is_stuck: Tensor<'t>,
) -> Tensor<'t> {
    let near = |corner: Tensor<'t>, row: i32, column: i32| {
        matrix.dynamic_slice(&[corner + row, corner + column], &[1, 1])
    };
    let usual = [near(last, -1, -1), near(last, -1, 0), near(last, 0, -1), near(last, 0, 0)];
    let size = (usual[2].abs() + near(last, -1, -2).abs()).convert(matrix.element());
    let unusual = [usual[3] + 0.75 * size, -0.4375 * size, size, usual[3] + 0.75 * size];
    let [a, b, c, d] = [0, 1, 2, 3].map(|i| is_stuck.select(unusual[i], usual[i]));
    let (top, under) = (near(first, 0, 0), near(first, 1, 0));
    let column = [
        (top - a) * (top - d) - b * c + near(first, 0, 1) * under,
        under * ((top - a) + (near(first, 1, 1) - d)),
        under * near(first, 2, 1),
    ];
    matrix.tracer().concatenate(&column, 0)
}

/// The rotation for a block `[[a, b], [c, d]]`, and whether it clears `c`.
fn block_rotation(block: Tensor<'_>) -> (Tensor<'_>, Tensor<'_>) {
    let (tracer, down) = (block.tracer(), row_dim(block));
    let at =
        |row, column| block.slice_in(down, row..row + 1).slice_in(down + 1, column..column + 1);
    let (half, b, c) = ((at(0, 0) - at(1, 1)) * 0.5, at(0, 1), at(1, 0));
    let discriminant = half.square() + b * c;

    // `(half + root, c)` is an eigenvector. The root's sign is the one that does not cancel, or
    // else the one that puts the eigenvalue with a positive imaginary part first.
    let root = discriminant.sqrt();
    let overlap = (half.conj() * root).real();
    let is_flipped = overlap.less(0) | (overlap.equal(0) & root.imag().less(0));
    let vector = tracer.concatenate(&[half + is_flipped.select(-root, root), c], down);
    let vector = normalize(vector).0;
    let norm = squared_magnitude(vector).sum(&[down]).sqrt().expand_dims(&[down]);
    let vector = vector / norm.convert(block.element());
    let [mut cos, mut sin] = [0, 1].map(|row| vector.slice_in(down, row..row + 1));

    let mut splits = c.equal(0).full_like(true);
    if !block.element().is_complex() {
        splits = c.equal(0) | discriminant.greater_equal(0);
        let angle = 0.5 * (b + c).less(0).select(half, -half).atan2((b + c).abs() * 0.5);
        (cos, sin) = (splits.select(cos, angle.cos()), splits.select(sin, angle.sin()));
    }
    let (cos, sin) = (c.equal(0).select(1, cos), c.equal(0).select(0, sin));
    let rows =
        [[cos, -sin.conj()], [sin, cos.conj()]].map(|row| tracer.concatenate(&row, down + 1));
    (tracer.concatenate(&rows, down), splits)
}

/// The right eigenvectors of upper triangles whose elements are about one at most.
fn substitute(triangle: Tensor<'_>) -> Tensor<'_> {
    let (tracer, down, least) = (triangle.tracer(), row_dim(triangle), epsilon(triangle));
    let (size, values) = (triangle.dim(down), diagonal(triangle).expand_dims(&[down]));
    let identity = identity_matrix(tracer, &triangle.shape());
    tracer.for_loop(size, &[identity], |done, state| {
        let at = (size - 1) as i64 - done;
        let gaps = values - values.dynamic_slice_in(down + 1, at, 1);
        let floor = (values.abs() * least).max(least * least);
        let gaps = gaps.abs().less(floor).select(floor.convert(gaps.element()), gaps);
        let row = triangle.dynamic_slice_in(down, at, 1).matmul(state[0]) / gaps;
        let column = positions(row).1;
        let row = column.greater(at).select(row, column.equal(at).convert(row.element()));
        // Where eigenvalues repeat, the columns would soon overflow.
        let growth = row.abs().max(1).convert(row.element());
        vec![state[0].dynamic_update_slice_in(down, row, at) / growth]
    })[0]
}
