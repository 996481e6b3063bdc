//! What the rules share: reading sizes, and running an op's own function on padded arrays.

use crate::bounded::{Bounded, Size, extent};
use crate::item::Item;
use crate::ops::prelude::*;
use firnc_base::Number;

/// Runs the node's own op with some inputs replaced. Any other that is bounded is an error.
pub(super) fn rerun_all<'a>(
    node: &Node<'a>,
    inputs: &[(usize, Tensor<'a>)],
) -> Result<Vec<Tensor<'a>>> {
    let mut node = node.clone();
    for &(index, input) in inputs {
        node.item(index)?;
        node.items[index] = input.checked()?.into();
    }
    let translate = node.importer.ops.own(node.op()).ok_or_else(|| error!("it is not an op"))?;
    translate(&node)?.iter().map(Item::tensor).collect()
}

/// As [`rerun_all`], for an op whose one result has `sizes`.
pub(super) fn rerun<'a>(
    node: &Node<'a>,
    inputs: &[(usize, Tensor<'a>)],
    sizes: Vec<Size<'a>>,
) -> Result<Bounded<'a>> {
    Bounded::new(rerun_all(node, inputs)?[0], sizes)
}

pub(super) fn all_bounded<'a>(
    node: &Node<'a>,
    inputs: std::ops::Range<usize>,
) -> Result<Vec<Bounded<'a>>> {
    inputs.map(|index| node.bounded(index)).collect()
}

/// The padded arrays, as the inputs from `first` on.
pub(super) fn padded_inputs<'a>(arrays: &[Bounded<'a>], first: usize) -> Vec<(usize, Tensor<'a>)> {
    (first..).zip(arrays.iter().map(|array| array.padded)).collect()
}

/// The elements of a vector with one for each dimension of an array.
pub(super) fn entries(vector: Tensor) -> Result<Vec<Tensor>> {
    let fits = vector.element().is_integer() && vector.count() <= 2 * firnc_hlo::MAX_RANK;
    ensure!(fits, "{} is not a short list of integers", vector.shape());
    Ok((0..vector.count()).map(|position| vector.flatten().index(0, position)).collect())
}

/// A scalar, repeated to the shape that an input holds.
pub(super) fn shaped<'a>(node: &Node<'a>, index: usize, value: Tensor<'a>) -> Result<Bounded<'a>> {
    let extents = entries(node.input(index)?)?.into_iter().map(extent);
    let (bounds, sizes): (Vec<_>, _) = extents.collect::<Result<_>>()?;
    Bounded::new(value.broadcast_to(&bounds), sizes)
}

/// An array that serves only for its bounds and sizes, which an input holds.
pub(super) fn shape_input<'a>(node: &Node<'a>, index: usize) -> Result<Bounded<'a>> {
    shaped(node, index, node.tracer().scalar(S32, 0))
}

/// The dimensions of an array, as an input that holds a shape.
pub(super) fn dims_input(array: Tensor) -> Tensor {
    array.tracer().vector(S32, array.dims())
}

/// The positions along a dimension of `bound`.
pub(super) fn positions<'a>(node: &Node<'a>, bound: usize) -> Tensor<'a> {
    node.tracer().iota(&Shape::new(S32, [bound]), 0)
}

/// The first and the last number of a type when sorted.
pub(super) fn total_order_ends(element: ElementType) -> [Number; 2] {
    match element.is_float() {
        true => [-1.0, 1.0].map(|sign| f64::NAN.copysign(sign).into()),
        false => [Number::lowest(element), Number::highest(element)],
    }
}
