//! Non-maximum suppression: greedily keeps the best boxes that do not overlap those kept before.

use super::prelude::*;
use crate::bounded::{Bounded, unify};

pub(super) const OPS: Table = ops! {
    "NonMaxSuppressionV2" => |node| suppress(node, node.tracer().scalar(F32, f32::MIN)),
    "NonMaxSuppressionV3" => |node| suppress(node, node.scalar(4)?),
    "NonMaxSuppressionV4" => with_count,
};

fn with_count<'a>(node: &Node<'a>) -> Result<[Bounded<'a>; 2]> {
    let mut kept = suppress(node, node.scalar(4)?)?;
    let count = kept.size(0);
    if node.attr_or("pad_to_max_output_size", false)? {
        kept = kept.with_bound(0, node.size(2)?).with_size(0, None);
    }
    Ok([kept, count.into()])
}

/// Boxes as a vector for each side, so that one box is compared with all in whole vectors.
#[derive(Clone, Copy)]
struct Boxes<'a> {
    low: [Tensor<'a>; 2],
    high: [Tensor<'a>; 2],
}

impl<'a> Boxes<'a> {
    /// Each row holds two opposite corners.
    fn new(corners: Tensor<'a>) -> Self {
        let ends = [0, 1].map(|axis| [corners.index(1, axis), corners.index(1, axis + 2)]);
        Self { low: ends.map(|[a, b]| a.min(b)), high: ends.map(|[a, b]| a.max(b)) }
    }

    fn pick(self, index: Tensor<'a>) -> Self {
        let pick = |side: Tensor<'a>| side.dynamic_slice_in(0, index, 1);
        Self { low: self.low.map(pick), high: self.high.map(pick) }
    }

    fn area(self) -> Tensor<'a> {
        (self.high[0] - self.low[0]).max(0) * (self.high[1] - self.low[1]).max(0)
    }

    /// Intersection over union. It is NaN for two empty boxes, which exceeds no threshold.
    fn overlap(self, other: Self) -> Tensor<'a> {
        let low = [0, 1].map(|axis| self.low[axis].max(other.low[axis]));
        let high = [0, 1].map(|axis| self.high[axis].min(other.high[axis]));
        let shared = Self { low, high }.area();
        shared / (self.area() + other.area() - shared)
    }
}

/// The score of a box that is out of the running.
const OUT: f64 = f64::NEG_INFINITY;

/// The indices of the boxes that are kept, padded with zeros.
fn suppress<'a>(node: &Node<'a>, least_score: Tensor<'a>) -> Result<Bounded<'a>> {
    let mut inputs = [node.bounded(0)?, node.bounded(1)?].map(|x| x.map(|x| x.convert(F32)));
    unify(&mut inputs, &[(0, 0), (1, 0)]);
    let (corners, scores) = (inputs[0].padded, inputs[1].filled(OUT));
    let [count] = scores.dims_of()?;
    ensure!(corners.dims() == [count, 4], "{} is not {count} boxes", corners.shape());
    let (tracer, most, most_overlap) = (node.tracer(), node.scalar(2)?, node.scalar(3)?);
    let bound = if most.is_constant() { node.size(2)?.min(count) } else { count };
    let none = tracer.zeros(&Shape::new(S32, [bound]));
    if bound == 0 {
        return Ok(none.into());
    }

    let (boxes, indices) = (Boxes::new(corners), tracer.iota(&Shape::new(S32, [count]), 0));
    let scores = scores.greater(least_score.convert(F32)).select(scores, OUT);
    let last = tracer.while_loop(
        &[tracer.scalar(S32, 0), none, scores],
        |state| state[0].less(most) & state[2].greater(OUT).any(&[0]),
        |state| {
            let (found, kept, scores) = (state[0], state[1], state[2]);
            let best = scores.argmax(0);
            let is_covered = boxes.overlap(boxes.pick(best)).greater(most_overlap.convert(F32));
            let kept = kept.dynamic_update_slice_in(0, best.reshape(&[1]), found);
            vec![found + 1, kept, (is_covered | indices.equal(best)).select(OUT, scores)]
        },
    );
    Bounded::new(last[1], vec![Some(last[0])])
}
