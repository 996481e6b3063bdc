//! Normal numbers between any bounds, by rejection (Robert, "Simulation of truncated normal
//! variables", 1995).
//!
//! In TensorFlow's kernel each set of parameters takes up the stream where the one before left it.
//! To give the same numbers, a loop goes through the sets, and tests many candidates at a time.

use super::philox::{interleave, lane_count, normal, uniform};
use super::stream::Stream;
use crate::ops::prelude::*;
use crate::ops::reductions::running_sum;
use firnc_hlo::IndexingDims;

/// A set of parameters with which this many candidates in a row fail is given up, and gets NaN.
const MOST_FAILURES: usize = 1000;
/// At a time: enough to fill vectors, and few enough to stay in the cache.
const MOST_CANDIDATES: usize = 1024;

/// `[sets, count]` numbers, for `[sets]` means, deviations, and lower and upper bounds.
pub(super) fn draw<'a>(
    stream: Stream<'a>,
    parameters: [Tensor<'a>; 4],
    count: usize,
) -> Tensor<'a> {
    let (tracer, element, sets) =
        (stream.key.tracer(), parameters[0].element(), parameters[0].count());
    let unfilled = tracer.full(&Shape::new(element, [sets * count]), f64::NAN);
    if unfilled.count() == 0 {
        return unfilled.reshape(&[sets, count]);
    }
    let candidates = (2 * count).min(MOST_CANDIDATES).next_multiple_of(16);
    let zero = tracer.scalar(S32, 0);
    let initial = [unfilled, zero, zero, zero, tracer.scalar(U64, 0)];
    let step = |state: &[Tensor<'a>]| {
        let [numbers, set, filled, failures, position] = std::array::from_fn(|index| state[index]);
        let sampler = Sampler::new(parameters.map(|all| all.take(0, set)));
        let (proposed, accepted) = sampler.propose(stream.skip(position), candidates);
        let after = filled + running_sum(accepted.convert(S32));
        let before = after - accepted.convert(S32);
        let is_wanted = before.less(count);

        let places = (accepted & is_wanted).select(set * count + before, -1).expand_dims(&[1]);
        let dims = IndexingDims { window: Vec::new(), collapsed: vec![0], indexed: vec![0] };
        let numbers = numbers.scatter(places, proposed, &dims, |_, new| new);

        let total = after.index(0, candidates - 1);
        let failures = total.equal(filled).select(failures + candidates, 0);
        let is_done = total.greater_equal(count) | failures.greater_equal(MOST_FAILURES);
        let position = position + sampler.blocks(is_wanted.convert(U64).sum(&[0]));
        let [filled, failures] = [total, failures].map(|x| is_done.select(0, x));
        vec![numbers, set + is_done.convert(S32), filled, failures, position]
    };
    tracer.while_loop(&initial, |state| state[1].less(sets), step)[0].reshape(&[sets, count])
}

/// One set of parameters, as bounds on a standard normal number.
struct Sampler<'a> {
    mean: Tensor<'a>,
    /// Negative if the bounds were mirrored, to make the lower one the one that matters.
    deviation: Tensor<'a>,
    low: Tensor<'a>,
    high: Tensor<'a>,
    /// Of the best exponential proposal.
    rate: Tensor<'a>,
    /// The bounds are wide enough to propose normal numbers.
    is_wide: Tensor<'a>,
    /// They are so narrow that uniform proposals do better than exponential ones.
    is_narrow: Tensor<'a>,
}

impl<'a> Sampler<'a> {
    fn new([mean, deviation, low, high]: [Tensor<'a>; 4]) -> Self {
        let deviation = (deviation.greater(0) & low.less(high)).select(deviation, f64::NAN);
        let is_mirrored = low.equal(f64::NEG_INFINITY) | high.less(mean);
        let deviation = is_mirrored.select(-deviation, deviation);
        let standard = |a, b| (is_mirrored.select(a, b) - mean) / deviation;
        let (low, high) = (standard(high, low), standard(low, high));

        let root = (low.square() + 4).sqrt();
        let rate = (low + root) / 2;
        let is_wide =
            (low.less(-1.3) & high.greater_equal(0)) | (high.greater(1.3) & low.less_equal(0));
        let is_narrow = (high - low).less((0.5 + low * (low - root) / 4).exp() / rate);
        Self { mean, deviation, low, high, rate, is_wide, is_narrow }
    }

    /// `count` candidates, and which of them are accepted.
    fn propose(&self, stream: Stream<'a>, count: usize) -> (Tensor<'a>, Tensor<'a>) {
        let (element, lanes) = (self.mean.element(), lane_count(self.mean.element()));
        let blocks = stream.blocks(stream.positions(2 * count / lanes));
        let normal = interleave(&normal(blocks, element)).slice_in(0, 0..count).convert(element);
        let is_inside = normal.greater_equal(self.low) & normal.less_equal(self.high);

        // The other proposals each need a second number to be tested by. For uniform ones it is
        // in the next block, and for exponential ones it is the next number.
        let uniform = interleave(&uniform(blocks, element));
        let pairs = |apart: usize| {
            let grouped = uniform.reshape(&[count / apart, 2, apart]);
            (grouped.index(1, 0).flatten(), grouped.index(1, 1).flatten())
        };
        let (place, test) = pairs(lanes);
        let flat = place * (self.high - self.low) + self.low;
        let flat_passes = test.less_equal(((self.low.max(0).square() - flat.square()) / 2).exp());

        let (place, test) = pairs(1);
        let tail = self.low - place.log() / self.rate;
        let tail_passes = test.less_equal(((self.rate - tail).square() / -2).exp());

        let accepted = self.pick(is_inside, flat_passes, tail_passes & tail.less(self.high));
        (self.pick(normal, flat, tail) * self.deviation + self.mean, accepted)
    }

    /// How many blocks the first `candidates` use up.
    fn blocks(&self, candidates: Tensor<'a>) -> Tensor<'a> {
        let lanes = lane_count(self.mean.element());
        let holding = |numbers: Tensor<'a>| (numbers + (lanes - 1)) / lanes;
        self.pick(holding(candidates), holding(candidates) * 2, holding(candidates * 2))
    }

    fn pick(&self, normal: Tensor<'a>, uniform: Tensor<'a>, exponential: Tensor<'a>) -> Tensor<'a> {
        self.is_wide.select(normal, self.is_narrow.select(uniform, exponential))
    }
}
