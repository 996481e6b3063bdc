//! How ops work on [`Bounded`] arrays, and on sizes that are known only at run time.
//!
//! An op's own function fails on either, and the op's rule here is then tried. Most rules put
//! something harmless in the padding, run that function on the padded arrays, and say which
//! dimensions of its results are open. An op with no rule keeps its error, so padding can never be
//! taken for data.

mod arithmetic;
mod indexing;
mod movement;
mod sizes;
mod slices;
mod windows;

use super::prelude::*;
use super::{Translate, binary, complex, find_in, special, unary};
use crate::bounded::{Bounded, Size};
use crate::item::Item;
use crate::limits::limits;
use firnc_base::Error;

const RULES: &[Table] = &[
    arithmetic::RULES,
    indexing::RULES,
    movement::RULES,
    sizes::RULES,
    slices::RULES,
    windows::RULES,
];

const ELEMENTWISE: &[Table] = &[binary::OPS, complex::OPS, special::OPS, unary::OPS];

/// The inputs of an op that decide the size of its result, of those that may vary.
fn size_inputs(op: &str) -> &'static [usize] {
    match op {
        "Fill" => &[0],
        "Bincount" | "BroadcastTo" | "DenseBincount" | "OneHot" | "Reshape" | "Tile" | "TopKV2" => {
            &[1]
        }
        "Pad" | "PadV2" | "SplitV" => &[1],
        "Range" => &[0, 1, 2],
        "Slice" | "StridedSlice" => &[1, 2],
        _ if op == "ScatterNd" || op.contains("Segment") => &[2],
        _ => &[],
    }
}

fn rule(op: &str) -> Option<Translate> {
    let elementwise: Translate = |node| super::outputs_of(node, arithmetic::elementwise);
    find_in(RULES, op).or_else(|| find_in(ELEMENTWISE, op).map(|_| elementwise))
}

/// Translates a node whose op's own function failed with `error`.
pub(crate) fn retry<'a>(node: &Node<'a>, error: Error) -> Result<Vec<Item<'a>>> {
    let is_bounded = node.items.iter().any(|item| matches!(item, Item::Bounded(_)));
    let varies = |&index: &usize| node.input(index).is_ok_and(|size| !size.is_constant());
    match rule(node.op()) {
        Some(rule) if is_bounded => rule(node),
        Some(rule) if size_inputs(node.op()).iter().any(varies) => rule(node).map_err(|_| error),
        _ => Err(error),
    }
}

/// Runs the node's own op with some inputs replaced. Any other that is bounded is an error.
fn rerun_all<'a>(node: &Node<'a>, inputs: &[(usize, Tensor<'a>)]) -> Result<Vec<Tensor<'a>>> {
    let mut node = node.clone();
    for &(index, input) in inputs {
        node.items[index] = input.checked()?.into();
    }
    let translate = super::find(node.op()).ok_or_else(|| error!("the op is not supported"))?;
    translate(&node)?.iter().map(Item::tensor).collect()
}

/// As [`rerun_all`], for an op whose one result has `sizes`.
fn rerun<'a>(
    node: &Node<'a>,
    inputs: &[(usize, Tensor<'a>)],
    sizes: Vec<Size<'a>>,
) -> Result<Bounded<'a>> {
    Bounded::new(rerun_all(node, inputs)?[0], sizes)
}

fn all_bounded<'a>(node: &Node<'a>, inputs: std::ops::Range<usize>) -> Result<Vec<Bounded<'a>>> {
    inputs.map(|index| node.bounded(index)).collect()
}

/// The padded arrays, as the inputs from `first` on.
fn padded_inputs<'a>(arrays: &[Bounded<'a>], first: usize) -> Vec<(usize, Tensor<'a>)> {
    (first..).zip(arrays.iter().map(|array| array.padded)).collect()
}

/// The bound and the size of a dimension.
type Extent<'a> = (usize, Size<'a>);

/// The extent of a dimension whose size is an integer scalar.
fn extent(size: Tensor) -> Result<Extent> {
    let [(low, high)] = limits(size)?[..] else { bail!("{} is not a size", size.shape()) };
    if high > MAX_BOUND {
        let error = error!("a size has no bound that is known at compile time");
        return Err(error.help("give it one with `tf.minimum`"));
    }
    let bound = high.max(0) as usize;
    Ok((bound, (low != high).then(|| size.reshape(&[]).clamp(0, bound).convert(S32))))
}

/// A limit above this comes from the range of an integer type rather than from any array.
const MAX_BOUND: i64 = 1 << 26;

/// The elements of a vector with one for each dimension of an array.
fn entries(vector: Tensor) -> Result<Vec<Tensor>> {
    let fits = vector.element().is_integer() && vector.count() <= 2 * firnc_hlo::MAX_RANK;
    ensure!(fits, "{} is not a short list of integers", vector.shape());
    Ok((0..vector.count()).map(|position| vector.flatten().index(0, position)).collect())
}

/// The bounds and the sizes that an input which holds a shape gives.
fn shape_input<'a>(node: &Node<'a>, index: usize) -> Result<(Vec<usize>, Vec<Size<'a>>)> {
    entries(node.input(index)?)?.into_iter().map(extent).collect()
}

/// The positions along a dimension of `bound`.
fn positions<'a>(node: &Node<'a>, bound: usize) -> Tensor<'a> {
    node.tracer().iota(&Shape::new(S32, [bound]), 0)
}
