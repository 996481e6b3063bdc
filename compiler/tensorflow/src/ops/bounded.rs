//! How ops work on [`Bounded`](crate::bounded::Bounded) arrays, and on sizes that are known only at
//! run time.
//!
//! An op's own function fails on either, and the op's rule here is then tried. Most rules put
//! something harmless in the padding, run that function on the padded arrays, and say which
//! dimensions of its results are open; for many ops an [`equation`] does all that. What no rule
//! takes is left to [`cases`], so padding can never be taken for data.

mod arithmetic;
mod blocks;
mod carried;
mod cases;
mod diagonals;
mod equation;
mod indexing;
mod movement;
mod rerun;
mod sizes;
mod slices;
mod windows;
mod xla;

use super::prelude::*;
use super::table::{find_in, outputs_of};
use super::{binary, complex, control_flow, special, unary};
use crate::eval::Translate;
use crate::item::Item;
use cases::{Cases, MAX_CASES};
use firnc_base::Error;

const RULES: &[Table] = &[
    arithmetic::RULES,
    blocks::RULES,
    carried::RULES,
    diagonals::RULES,
    indexing::RULES,
    movement::RULES,
    sizes::RULES,
    slices::RULES,
    windows::RULES,
    xla::RULES,
];

const ELEMENTWISE: &[Table] = &[binary::OPS, complex::OPS, special::OPS, unary::OPS];

/// The inputs of an op that decide the size of its result, of those that may vary.
fn size_inputs(op: &str) -> &'static [usize] {
    match op {
        "AvgPool3DGrad" | "AvgPoolGrad" | "Empty" | "Fill" => &[0],
        "Bincount" | "BroadcastTo" | "DenseBincount" | "OneHot" | "Reshape" | "Tile" | "TopKV2" => {
            &[1]
        }
        "Pad" | "PadV2" | "SparseToDense" | "SplitV" => &[1],
        "BroadcastArgs" | "BroadcastGradientArgs" => &[0, 1],
        "Range" | "StridedSliceGrad" => &[0, 1, 2],
        "Slice" | "StridedSlice" | "TensorStridedSliceUpdate" => &[1, 2],
        _ if op == "ScatterNd" || op.contains("Segment") => &[2],
        _ if ["BackpropInput", "Random", "TruncatedNormal"].iter().any(|s| op.contains(s)) => &[0],
        _ => &[],
    }
}

fn rule(op: &str) -> Option<Translate> {
    let elementwise: Translate = |node| outputs_of(node, arithmetic::elementwise);
    find_in(RULES, op).or_else(|| find_in(ELEMENTWISE, op).map(|_| elementwise))
}

/// Translates a node whose op's own function failed with `error`.
pub(super) fn retry<'a>(node: &Node<'a>, error: Error) -> Result<Vec<Item<'a>>> {
    let by_rule = |rule: Translate| {
        let outputs = rule(node);
        node.tracer().check().and(outputs)
    };
    let varies = |&index: &usize| node.input(index).is_ok_and(|size| !size.is_constant());
    let is_bounded = node.items.iter().any(|item| matches!(item, Item::Bounded(_)));
    // A call hands bounded arrays on as they are, so its error is that of a node inside.
    let is_call = find_in(&[control_flow::OPS], node.op()).is_some();
    match rule(node.op()) {
        Some(rule) if is_bounded => by_rule(rule).or_else(|error| by_cases(node, error)),
        Some(rule) if size_inputs(node.op()).iter().any(varies) => by_rule(rule).map_err(|_| error),
        None if is_bounded && !is_call => by_cases(node, error),
        _ => Err(error),
    }
}

fn by_cases<'a>(node: &Node<'a>, error: Error) -> Result<Vec<Item<'a>>> {
    let help = format!(
        "keep the size fixed, by masking elements instead of removing them, or its bound under \
         {MAX_CASES}"
    );
    Cases::of(node).ok_or_else(|| error.help(help))?.run(node)
}
