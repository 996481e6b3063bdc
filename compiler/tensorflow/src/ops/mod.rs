//! The ops: for each, a function that records its HLO. A file holds a family, with a table of its
//! own, and TensorFlow's CPU kernels say what is right.

mod activations;
mod audio;
mod binary;
mod bounded;
mod complex;
mod control_flow;
mod convolution;
mod data_dependent;
mod diagonals;
mod fourier;
mod fused;
mod gather;
mod gradients;
mod images;
mod linear_algebra;
mod lists;
mod matmul;
mod movement;
mod optimizers;
mod optionals;
mod plumbing;
mod pooling;
mod prelude;
mod quantization;
mod random;
mod recurrent;
mod reductions;
mod scatter;
mod shapes;
mod slices;
mod sorting;
mod special;
mod suppression;
mod table;
mod tensor_arrays;
mod unary;
mod variables;
mod windows;
mod xla;

use crate::eval::{Node, Ops, Translate};
use crate::item::Item;
use firnc_base::{Error, Result};
use rustc_hash::FxHashMap;
use std::sync::LazyLock;
use table::Table;

const FAMILIES: &[Table] = &[
    activations::OPS,
    audio::OPS,
    binary::OPS,
    complex::OPS,
    control_flow::OPS,
    convolution::OPS,
    data_dependent::OPS,
    diagonals::OPS,
    fourier::OPS,
    fused::OPS,
    gather::OPS,
    gradients::OPS,
    images::OPS,
    linear_algebra::OPS,
    lists::OPS,
    matmul::OPS,
    movement::OPS,
    optimizers::OPS,
    optionals::OPS,
    plumbing::OPS,
    pooling::OPS,
    quantization::OPS,
    random::OPS,
    recurrent::OPS,
    reductions::OPS,
    scatter::OPS,
    shapes::OPS,
    slices::OPS,
    sorting::OPS,
    special::OPS,
    suppression::OPS,
    tensor_arrays::OPS,
    unary::OPS,
    variables::OPS,
    xla::OPS,
];

/// Ops that steer the evaluator, and are handled there.
const DATAFLOW: &[&str] =
    &["ControlTrigger", "Enter", "Exit", "LoopCond", "Merge", "NextIteration", "Switch"];

fn entries() -> impl Iterator<Item = (&'static str, Translate)> {
    let entries = FAMILIES.iter().copied().flatten();
    entries.flat_map(|&(names, translate)| names.iter().map(move |&name| (name, translate)))
}

pub(crate) struct AllOps;

impl Ops for AllOps {
    fn own(&self, op: &str) -> Option<Translate> {
        static BY_NAME: LazyLock<FxHashMap<&str, Translate>> =
            LazyLock::new(|| entries().collect());
        BY_NAME.get(op).copied()
    }

    fn retry<'a>(&self, node: &Node<'a>, error: Error) -> Result<Vec<Item<'a>>> {
        bounded::retry(node, error)
    }
}

pub(crate) fn is_supported(op: &str) -> bool {
    AllOps.own(op).is_some() || DATAFLOW.contains(&op.trim_prefix("Ref"))
}

/// The names of the supported ops, sorted.
pub fn op_names() -> Vec<&'static str> {
    let mut names: Vec<_> =
        entries().map(|(name, _)| name).chain(DATAFLOW.iter().copied()).collect();
    names.sort_unstable();
    names
}
