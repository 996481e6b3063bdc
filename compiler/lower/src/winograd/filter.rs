//! Transforms a filter, in `f64` and at compile time.

use super::Winograd;
use firnc_base::{ElementType::F32, Literal, Shape};

impl Winograd<'_> {
    /// The weights by tap and then by feature of a stride, with zeros beyond the filter.
    fn by_strides(&self, weights: &Literal) -> Literal {
        let ([down, across, inputs], dims) = (self.problem.features(), &weights.shape().dims);
        if down * across == 1 {
            return weights.clone();
        }
        let (columns, plane) = (self.problem.taps(1), inputs * dims[3]);
        let shape = Shape::new(F32, [self.problem.taps(0), columns, down, across, plane]);
        Literal::build(shape, |result: &mut [f32]| {
            for (tap, source) in weights.elements().chunks_exact(plane).enumerate() {
                let (row, column) = (tap / dims[1], tap % dims[1]);
                let stride = row / down * columns + column / across;
                let position = (stride * down + row % down) * across + column % across;
                result[position * plane..][..plane].copy_from_slice(source);
            }
        })
    }

    pub(super) fn transform_weights(&self, weights: &Literal) -> Literal {
        const CHUNK: usize = 512;
        let (weights, outputs) = (self.by_strides(weights), self.problem.output.dims[3]);
        let inputs = self.problem.features().iter().product::<usize>();
        let ([down, across], plane) = (self.tile, inputs * outputs);
        let matrix: Vec<Vec<f64>> = (0..self.points())
            .map(|point| {
                let rows = down.weight_row(point / across.products());
                let columns = across.weight_row(point % across.products());
                rows.iter().flat_map(|row| columns.iter().map(move |column| row * column)).collect()
            })
            .collect();
        Literal::build(Shape::new(F32, [self.points(), inputs, outputs]), |result: &mut [f32]| {
            for start in (0..plane).step_by(CHUNK) {
                let length = CHUNK.min(plane - start);
                for (coefficients, result) in matrix.iter().zip(result.chunks_exact_mut(plane)) {
                    let mut sums = [0.0; CHUNK];
                    let taps =
                        coefficients.iter().zip(weights.elements::<f32>().chunks_exact(plane));
                    for (coefficient, tap) in taps.filter(|tap| *tap.0 != 0.0) {
                        let pairs = sums.iter_mut().zip(&tap[start..][..length]);
                        pairs.for_each(|(sum, &weight)| *sum += coefficient * f64::from(weight));
                    }
                    let pairs = result[start..][..length].iter_mut().zip(&sums);
                    pairs.for_each(|(result, &sum)| *result = sum as f32);
                }
            }
        })
    }
}
