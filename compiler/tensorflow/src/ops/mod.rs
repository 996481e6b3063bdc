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
mod plumbing;
mod pooling;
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
mod tensor_arrays;
mod unary;
mod variables;
mod windows;
mod xla;

pub(crate) use bounded::retry as retry_bounded;
pub(crate) use gradients::Tape;

use crate::bounded::Bounded;
use crate::item::Item;
use crate::list::List;
use crate::node::Node;
use firnc_base::{ElementType, Result};
use firnc_hlo::Tensor;
use rustc_hash::FxHashMap;
use std::sync::LazyLock;

/// What nearly every family needs.
mod prelude {
    pub(super) use super::{Table, ops, widened};
    pub(super) use crate::node::{Node, axis};
    pub(super) use firnc_base::ElementType::{self, *};
    pub(super) use firnc_base::{Result, Shape, bail, ensure, error};
    pub(super) use firnc_hlo::Tensor;
}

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

type Translate = for<'a> fn(&Node<'a>) -> Result<Vec<Item<'a>>>;
type Table = &'static [(&'static [&'static str], Translate)];

/// Makes a family's table of entries such as `"Add" | "AddV2" => add`. A function or a closure
/// takes a `&Node`, and gives a `Result` of any [`Outputs`].
macro_rules! ops {
    ($($($name:literal)|+ => $translate:expr),* $(,)?) => {
        &[$((&[$($name),+], |node| $crate::ops::outputs_of(node, $translate))),*]
    };
}
use ops;

/// What an op's function may give: nothing, one output, or several.
trait Outputs<'a> {
    fn into_items(self) -> Vec<Item<'a>>;
}

impl<'a> Outputs<'a> for () {
    fn into_items(self) -> Vec<Item<'a>> {
        Vec::new()
    }
}

macro_rules! single_outputs {
    ($($type:ident),*) => {
        $(impl<'a> Outputs<'a> for $type<'a> {
            fn into_items(self) -> Vec<Item<'a>> {
                [self].into_items()
            }
        })*
    };
}
single_outputs!(Tensor, Bounded, List, Item);

impl<'a, T: Into<Item<'a>>, const N: usize> Outputs<'a> for [T; N] {
    fn into_items(self) -> Vec<Item<'a>> {
        Vec::from(self).into_items()
    }
}

impl<'a, T: Into<Item<'a>>> Outputs<'a> for Vec<T> {
    fn into_items(self) -> Vec<Item<'a>> {
        self.into_iter().map(Into::into).collect()
    }
}

fn outputs_of<'a, O: Outputs<'a>>(
    node: &Node<'a>,
    translate: impl FnOnce(&Node<'a>) -> Result<O>,
) -> Result<Vec<Item<'a>>> {
    translate(node).map(O::into_items)
}

fn entries() -> impl Iterator<Item = (&'static str, Translate)> {
    let entries = FAMILIES.iter().copied().flatten();
    entries.flat_map(|&(names, translate)| names.iter().map(move |&name| (name, translate)))
}

pub(crate) fn find(op: &str) -> Option<Translate> {
    static BY_NAME: LazyLock<FxHashMap<&str, Translate>> = LazyLock::new(|| entries().collect());
    BY_NAME.get(op).copied()
}

/// As [`find`], in some tables alone.
fn find_in(tables: &[Table], op: &str) -> Option<Translate> {
    let mut entries = tables.iter().copied().flatten();
    entries.find(|(names, _)| names.contains(&op)).map(|&(_, translate)| translate)
}

pub(crate) fn is_supported(op: &str) -> bool {
    find(op).is_some() || DATAFLOW.contains(&op.strip_prefix("Ref").unwrap_or(op))
}

/// The names of the supported ops, sorted.
pub fn op_names() -> Vec<&'static str> {
    let mut names: Vec<_> =
        entries().map(|(name, _)| name).chain(DATAFLOW.iter().copied()).collect();
    names.sort_unstable();
    names
}

/// Runs a formula of several steps in `f32` if `x` is narrower, so that it rounds only once.
fn widened<'a>(x: Tensor<'a>, formula: impl FnOnce(Tensor<'a>) -> Tensor<'a>) -> Tensor<'a> {
    match x.element() {
        half if half.is_half() => formula(x.convert(ElementType::F32)).convert(half),
        _ => formula(x),
    }
}
