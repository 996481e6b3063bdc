//! How TensorFlow's CPU kernels turn Philox's blocks into numbers. A block gives four numbers, or
//! two of 64 bits. Each is a *lane*, and the result takes from the lanes in turn.

use super::stream::{BLOCKS_PER_DRAW, Block, Distribution, Stream, join};
use crate::ops::prelude::*;
use std::f64::consts::TAU;

pub(super) fn lane_count(element: ElementType) -> usize {
    if element.bytes() == 8 { 2 } else { 4 }
}

pub(super) fn draw<'a>(
    stream: Stream<'a>,
    distribution: Distribution,
    shape: &Shape,
) -> Tensor<'a> {
    let element = shape.element;
    let positions = stream.positions(shape.count().div_ceil(lane_count(element)));
    let lanes = match distribution {
        Distribution::Bits => bits(stream.blocks(positions), element),
        Distribution::Uniform => uniform(stream.blocks(positions), element),
        Distribution::Normal => normal(stream.blocks(positions), element),
        Distribution::TruncatedNormal => truncated_normal(stream, positions, element),
    };
    interleave(&lanes).slice_in(0, 0..shape.count()).reshape(&shape.dims).convert(element)
}

pub(super) fn interleave<'a>(lanes: &[Tensor<'a>]) -> Tensor<'a> {
    lanes[0].tracer().stack(lanes, 1).flatten()
}

fn bits([a, b, c, d]: Block<'_>, element: ElementType) -> Vec<Tensor<'_>> {
    if lane_count(element) == 2 { vec![join(a, b), join(c, d)] } else { vec![a, b, c, d] }
}

/// From zero to below one.
pub(super) fn uniform([a, b, c, d]: Block<'_>, element: ElementType) -> Vec<Tensor<'_>> {
    let words = bits(if element == F64 { [b, a, d, c] } else { [a, b, c, d] }, element);
    words.into_iter().map(|word| fraction(word, element)).collect()
}

/// The float in `0..1` whose digits are the low bits of `word`.
pub(super) fn fraction(word: Tensor<'_>, element: ElementType) -> Tensor<'_> {
    let digits = word.convert(element.unsigned()) & ((1.0 / element.epsilon()) as u64 - 1);
    let one = word.tracer().scalar(element, 1);
    (one.bitcast(element.unsigned()) | digits).bitcast(element) - one
}

/// Two normal numbers from two uniform ones.
pub(super) fn box_muller<'a>(first: Tensor<'a>, second: Tensor<'a>) -> [Tensor<'a>; 2] {
    let radius = (-2.0 * first.max(1e-7).log()).sqrt();
    let angle = (second.convert(F64) * TAU).convert(second.element());
    [angle.sin() * radius, angle.cos() * radius]
}

/// In at least single precision.
pub(super) fn normal(block: Block<'_>, element: ElementType) -> Vec<Tensor<'_>> {
    let uniform = uniform(block, if element.is_half() { F32 } else { element });
    uniform.chunks(2).flat_map(|pair| box_muller(pair[0], pair[1])).collect()
}

/// Each group of lanes has a stretch of the stream to itself, and takes from it the first normal
/// numbers that are within two of the mean.
fn truncated_normal<'a>(
    stream: Stream<'a>,
    groups: Tensor<'a>,
    element: ElementType,
) -> Vec<Tensor<'a>> {
    let (tracer, lanes) = (groups.tracer(), lane_count(element));
    let wide = if element.is_half() { F32 } else { element };
    let starts = groups * (lanes as u64 * BLOCKS_PER_DRAW / 4);
    let [taken, nothing] = [S32, wide].map(|element| groups.zeros_like().convert(element));
    let initial = [vec![tracer.scalar(U64, 0), taken], vec![nothing; lanes]].concat();
    let mut state = tracer.while_loop(
        &initial,
        |state| state[1].less(lanes).any(&[0]),
        |state| {
            let (round, mut taken, mut kept) = (state[0], state[1], state[2..].to_vec());
            for candidate in normal(stream.blocks(starts + round), element) {
                // One that is rejected holds the place only until the next overwrites it.
                for (lane, kept) in kept.iter_mut().enumerate() {
                    *kept = taken.equal(lane).select(candidate, *kept);
                }
                taken = taken + candidate.abs().less(2).convert(S32);
            }
            [vec![round + 1, taken], kept].concat()
        },
    );
    state.split_off(2)
}
