//! Shapes, and tensors that are made from a shape.

use super::prelude::*;
use crate::item::Item;
use firnc_hlo::{MAX_ELEMENTS, broadcast_dims};

pub(super) const OPS: Table = ops! {
    "BroadcastArgs" => broadcast_args,
    "DataFormatDimMap" => dim_map,
    "DataFormatVecPermute" => permute_vector,
    "Empty" => |node| Ok(node.tracer().zeros(&Shape::new(node.attr("dtype")?, node.sizes(0)?))),
    "Fill" => |node| Ok(node.scalar(1)?.broadcast_to(&node.sizes(0)?)),
    "LinSpace" => lin_space,
    "OnesLike" => |node| Ok(node.input(0)?.full_like(1)),
    "Range" => range,
    "Rank" => |node| Ok(node.tracer().scalar(S32, node.input(0)?.rank())),
    "Shape" | "ShapeN" => shapes,
    "Size" => |node| Ok(node.tracer().scalar(node.attr_or("out_type", S32)?, node.input(0)?.count())),
    "UnravelIndex" => unravel_index,
    "ZerosLike" => zeros_like,
};

pub(super) fn shape_of<'a>(node: &Node<'a>, x: Tensor) -> Result<Tensor<'a>> {
    Ok(node.tracer().vector(node.attr_or("out_type", S32)?, x.dims()))
}

fn shapes<'a>(node: &Node<'a>) -> Result<Vec<Tensor<'a>>> {
    let shape = |index| match node.item(index)? {
        // To TensorFlow, a list is a scalar.
        Item::List(list) => shape_of(node, list.length),
        _ => shape_of(node, node.input(index)?),
    };
    (0..node.input_count()).map(shape).collect()
}

fn zeros_like<'a>(node: &Node<'a>) -> Result<Item<'a>> {
    match node.item(0)? {
        Item::List(list) => Ok(list.cleared().into()),
        _ => Ok(node.input(0)?.zeros_like().into()),
    }
}

fn broadcast_args<'a>(node: &Node<'a>) -> Result<Tensor<'a>> {
    let dims = broadcast_dims(&node.sizes(0)?, &node.sizes(1)?)?;
    Ok(node.tracer().vector(node.input(0)?.element(), dims))
}

/// The source and target formats, of which one is a permutation of the other.
fn formats<'a>(node: &Node<'a>) -> Result<[&'a str; 2]> {
    Ok([node.attr_or("src_format", "NHWC")?, node.attr_or("dst_format", "NCHW")?])
}

/// Where each letter of `of` is in `within`.
fn positions(of: &str, within: &str) -> Result<Vec<usize>> {
    let positions: Option<Vec<_>> = of.chars().map(|letter| within.find(letter)).collect();
    let positions = positions.filter(|positions| positions.len() == within.len());
    positions.ok_or_else(|| error!("`{of}` is not a permutation of `{within}`"))
}

fn dim_map<'a>(node: &Node<'a>) -> Result<Tensor<'a>> {
    let (x, [source, target]) = (node.input(0)?, formats(node)?);
    let table = node.tracer().vector(x.element(), positions(source, target)?);
    Ok(table.take(0, (x + source.len()) % source.len()))
}

fn permute_vector<'a>(node: &Node<'a>) -> Result<Tensor<'a>> {
    let x = node.input(0)?;
    // The vector may hold the spatial dimensions alone.
    let [source, target] = formats(node)?.map(|format| match format.len() == x.dim(0) {
        true => format.to_owned(),
        false => format.replace(['N', 'C'], ""),
    });
    ensure!(source.len() == x.dim(0), "{} has no row for each of `{source}`", x.shape());
    Ok(x.take(0, node.tracer().vector(S32, positions(&target, &source)?)))
}

fn lin_space<'a>(node: &Node<'a>) -> Result<Tensor<'a>> {
    let (start, stop, count) = (node.scalar(0)?, node.scalar(1)?, node.size(2)?);
    ensure!(count > 0, "it needs at least one point");
    let positions = node.tracer().iota(&Shape::new(S32, [count]), 0);
    let inner = start + (stop - start) / (count - 1) * positions.convert(start.element());
    Ok(positions.equal(0).select(start, positions.equal(count - 1).select(stop, inner)))
}

fn range<'a>(node: &Node<'a>) -> Result<Tensor<'a>> {
    let (start, limit, delta) = (node.scalar(0)?, node.scalar(1)?, node.scalar(2)?);
    let [from, to, step] =
        [node.literal(0)?, node.literal(1)?, node.literal(2)?].map(|x| x.number(0));
    ensure!(!step.is_zero(), "its step is zero");
    let count = if start.element().is_integer() {
        let [from, to, step] = [from, to, step].map(|number| i128::from(number.to_i64()));
        ((to - from).signum()
            * step.signum()
            * (to - from).unsigned_abs().div_ceil(step.unsigned_abs()) as i128) as f64
    } else {
        // In the type itself, whose rounding decides whether the last element is there.
        let steps = ((limit - start) / delta).literal()?.number(0).to_f64();
        steps.abs().ceil().copysign(steps)
    };
    ensure!(count >= 0.0, "its step leads away from its limit");
    ensure!(count <= MAX_ELEMENTS as f64, "it is past the limit of {MAX_ELEMENTS} elements");
    Ok(start + node.tracer().iota(&Shape::new(start.element(), [count as usize]), 0) * delta)
}

fn unravel_index<'a>(node: &Node<'a>) -> Result<Tensor<'a>> {
    let [mut rest, dims] = node.inputs()?;
    let [rank] = dims.dims_of()?;
    ensure!(rank <= firnc_hlo::MAX_RANK, "{rank} dimensions are past the limit");
    let mut coordinates = Vec::new();
    for size in (0..rank).rev().map(|dim| dims.index(0, dim)) {
        coordinates.insert(0, rest % size);
        rest = rest / size;
    }
    Ok(node.tracer().stack(&coordinates, 0))
}
