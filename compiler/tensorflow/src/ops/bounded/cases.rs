//! The last resort, which suits every op: a branch for each size that its inputs can have, in which
//! they are plain tensors. The code grows with the bounds, so these must be small.

use crate::bounded::Bounded;
use crate::item::Item;
use crate::ops::prelude::*;

pub(super) const MAX_CASES: usize = 128;

/// The distinct open sizes of a node's inputs, each with how many values it can take.
pub(super) struct Cases<'a>(Vec<(Tensor<'a>, usize)>);

impl<'a> Cases<'a> {
    /// Nothing, if there would be too many.
    pub(super) fn of(node: &Node<'a>) -> Option<Self> {
        let mut cases = Self(Vec::new());
        for item in &node.items {
            let Item::Bounded(array) = item else { continue };
            for dim in array.open_dims() {
                if cases.0.iter().all(|&(size, _)| size != array.size(dim)) {
                    cases.0.push((array.size(dim), array.padded.dim(dim) + 1));
                }
                (cases.count() <= MAX_CASES).then_some(())?;
            }
        }
        Some(cases)
    }

    fn count(&self) -> usize {
        self.0.iter().map(|&(_, values)| values).fold(1, usize::saturating_mul)
    }

    /// A case's number has a digit for each size, the first being the lowest.
    fn selector(&self, node: &Node<'a>) -> Tensor<'a> {
        let zero = node.tracer().scalar(S32, 0);
        self.0.iter().rev().fold(zero, |higher, &(size, values)| higher * values + size)
    }

    fn cut(&self, mut array: Bounded<'a>, mut case: usize) -> Tensor<'a> {
        for &(size, values) in &self.0 {
            for dim in array.open_dims() {
                if array.size(dim) == size {
                    array = array.with_bound(dim, case % values);
                }
            }
            case /= values;
        }
        array.padded
    }

    /// Sizes that the op refuses are an error in TensorFlow, and give any result here. It is an
    /// error if it refuses all.
    pub(super) fn run(&self, node: &Node<'a>) -> Result<Vec<Item<'a>>> {
        let mut outcome = Err(error!("it has no case"));
        let mut run = |case: usize| {
            let mut node = node.clone();
            for item in &mut node.items {
                if let Item::Bounded(array) = item {
                    *item = self.cut(array.clone(), case).into();
                }
            }
            let outputs = node.importer.translate(&node);
            if outcome.is_err() {
                outcome = outputs.as_ref().map(drop).map_err(Clone::clone);
            }
            // Plain tensors of different shapes would have no common form.
            let opened = |item: Item<'a>| item.bounded().map_or(item, Item::Bounded);
            Ok(outputs.unwrap_or_default().into_iter().map(opened).collect())
        };
        let outputs = node.importer.branch(self.selector(node), self.count(), &mut run)?;
        let closed = |item: Item<'a>| item.bounded().map_or(item, Item::from);
        outcome.map(|()| outputs.into_iter().map(closed).collect())
    }
}
