//! Transforms a filter, in `f64` and at compile time.

use super::Winograd;
use super::problem::{Cover, over, points};
use firnc_base::{ElementType::F32, Literal, Shape};
use itertools::{Itertools, izip};

impl Winograd<'_> {
    /// By the point, the piece, the element of a stride, the input and the output.
    pub(super) fn transform_weights(&self, weights: &Literal) -> Literal {
        let (problem, tile) = (&self.problem, &self.tile[..]);
        let (inputs, outputs) = (problem.inputs() / problem.groups, problem.outputs());
        let dims =
            [points(tile), over(tile, Cover::pieces), problem.stride_volume(), inputs, outputs];
        let planes = Vec::from_iter(weights.elements().chunks_exact(inputs * outputs));
        Literal::build(Shape::new(F32, dims), |result: &mut [f32]| {
            let places = itertools::iproduct!(
                self.each(|cover| cover.transform.products()),
                self.each(Cover::pieces),
                self.each(|cover| cover.window.stride)
            );
            for ((point, piece, within), result) in places.zip(result.chunks_mut(inputs * outputs))
            {
                let shares = izip!(tile, point, piece, within)
                    .map(|(&cover, point, piece, within)| shares(cover, point, piece, within));
                let term = |taps: Vec<(usize, f64)>| {
                    let position =
                        izip!(tile, &taps).fold(0, |at, (it, tap)| at * it.window.size + tap.0);
                    (planes[position], taps.iter().map(|tap| tap.1).product())
                };
                weighted_sum(&Vec::from_iter(shares.multi_cartesian_product().map(term)), result);
            }
        })
    }
}

/// The taps along one dimension that go into a factor, each with its coefficient.
fn shares(cover: Cover, point: usize, piece: usize, within: usize) -> Vec<(usize, f64)> {
    let taps = (piece * cover.transform.taps..).map(|tap| tap * cover.window.stride + within);
    let shares = taps.zip(cover.transform.weight_row(point));
    shares.filter(|&(tap, coefficient)| tap < cover.window.size && coefficient != 0.0).collect()
}

fn weighted_sum(terms: &[(&[f32], f64)], result: &mut [f32]) {
    const CHUNK: usize = 512;
    for (index, result) in result.chunks_mut(CHUNK).enumerate() {
        let mut sums = [0.0; CHUNK];
        for (plane, coefficient) in terms {
            let pairs = sums.iter_mut().zip(&plane[index * CHUNK..]);
            pairs.for_each(|(sum, &weight)| *sum += coefficient * f64::from(weight));
        }
        result.iter_mut().zip(sums).for_each(|(result, sum)| *result = sum as f32);
    }
}
