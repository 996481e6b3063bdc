//! Ops that read an array's sizes, or make an array of given sizes.

use super::arithmetic::broadcast;
use super::rerun::{entries, positions, rerun_all, shape_input, shaped};
use crate::bounded::{Bounded, extent};
use crate::limits::limits;
use crate::ops::prelude::*;
use crate::types::PartialDims;
use firnc_base::row_major_strides;

pub(super) const RULES: Table = ops! {
    "BroadcastArgs" => broadcast_shapes,
    "BroadcastGradientArgs" => broadcast_axes,
    "BroadcastTo" => broadcast_to,
    "Empty" => |node| shaped(node, 0, node.tracer().scalar(node.attr("dtype")?, 0)),
    "EnsureShape" => ensure_shape,
    "Fill" => |node| shaped(node, 0, node.scalar(1)?),
    "RandomStandardNormal" | "RandomUniform" | "RandomUniformInt" | "StatelessRandomNormal"
        | "StatelessRandomNormalV2" | "StatelessRandomUniform" | "StatelessRandomUniformFullInt"
        | "StatelessRandomUniformFullIntV2" | "StatelessRandomUniformInt"
        | "StatelessRandomUniformIntV2" | "StatelessRandomUniformV2" | "StatelessTruncatedNormal"
        | "StatelessTruncatedNormalV2" | "TruncatedNormal" => random,
    "Range" => range,
    "Rank" => |node| Ok(node.tracer().scalar(S32, node.bounded(0)?.rank())),
    "Reshape" => reshape,
    "Shape" | "ShapeN" => |node| {
        (0..node.input_count()).map(|index| shape(node, index)).collect::<Result<Vec<_>>>()
    },
    "Size" => |node| Ok(shape(node, 0)?.product(&[0])),
};

fn shape<'a>(node: &Node<'a>, index: usize) -> Result<Tensor<'a>> {
    let (x, element) = (node.bounded(index)?, node.attr_or("out_type", S32)?);
    let size = |dim| x.visible_size(dim).convert(element);
    Ok(match x.rank() {
        0 => node.tracer().zeros(&Shape::new(element, [0])),
        rank => node.tracer().stack(&Vec::from_iter((0..rank).map(size)), 0),
    })
}

/// The sizes that the graph promises become fixed.
fn ensure_shape<'a>(node: &Node<'a>) -> Result<Bounded<'a>> {
    let mut x = node.bounded(0)?;
    for (dim, size) in node.attr::<PartialDims>("shape")?.0.into_iter().flatten().enumerate() {
        if let (Some(size), Some(_)) = (size, x.open_size(dim)) {
            x = x.with_bound(dim, size).with_size(dim, None);
        }
    }
    Ok(x)
}

fn broadcast_to<'a>(node: &Node<'a>) -> Result<Bounded<'a>> {
    let mut both = [node.bounded(0)?, shape_input(node, 1)?];
    let sizes = both[1].sizes.clone();
    broadcast(&mut both);
    Bounded::new(both[0].padded.broadcast_to(&both[1].padded.dims()), sizes)
}

fn broadcast_shapes<'a>(node: &Node<'a>) -> Result<Tensor<'a>> {
    let shapes = node.inputs::<2>()?;
    let rank = shapes[0].count().max(shapes[1].count());
    let [a, b] = shapes.map(|shape| shape.pad_in(0, 1, (rank - shape.count()) as i64, 0));
    Ok(a.equal(1).select(b, a))
}

/// The axes must be known at compile time, so a dimension that is open is taken not to be spread.
fn broadcast_axes<'a>(node: &Node<'a>) -> Result<Vec<Tensor<'a>>> {
    let stand_in = |index| {
        let shape = node.input(index)?;
        let sizes = limits(shape)?.into_iter().map(|ends| if ends == (1, 1) { 1 } else { 2 });
        Ok((index, node.tracer().vector(shape.element(), sizes)))
    };
    rerun_all(node, &(0..2).map(stand_in).collect::<Result<Vec<_>>>()?)
}

/// The first numbers that are drawn do not depend on how many are.
fn random<'a>(node: &Node<'a>) -> Result<Bounded<'a>> {
    let form = shape_input(node, 0)?;
    let mut inputs = vec![(0, node.tracer().vector(S64, [form.padded.count()]))];
    if node.op().ends_with("V2") {
        // Only the start of a counter is read.
        inputs.push((2, node.bounded(2)?.padded));
    }
    Ok(unpacked(rerun_all(node, &inputs)?[0], form))
}

fn range<'a>(node: &Node<'a>) -> Result<Bounded<'a>> {
    let (start, limit, delta) = (node.scalar(0)?, node.scalar(1)?, node.scalar(2)?);
    let steps = match start.element().is_integer() {
        true => (limit.convert(F64) - start.convert(F64)) / delta.convert(F64),
        false => (limit - start) / delta,
    };
    let (bound, size) = extent(steps.ceil().convert(S32))?;
    Bounded::new(start + positions(node, bound).convert(start.element()) * delta, vec![size])
}

/// Whether the real elements come before all the padding, in row-major order.
fn is_packed(x: &Bounded) -> bool {
    x.open_dims().into_iter().all(|dim| x.padded.dims()[..dim].iter().all(|&bound| bound == 1))
}

/// The real elements in row-major order, and then padding.
fn packed<'a>(node: &Node<'a>, x: &Bounded<'a>) -> Tensor<'a> {
    if is_packed(x) {
        return x.padded.flatten();
    }
    let mut rest = positions(node, x.padded.count());
    let mut sources = rest.zeros_like();
    for (dim, stride) in row_major_strides(&x.padded.dims()).into_iter().enumerate().rev() {
        sources = sources + rest % x.size(dim) * stride;
        rest = rest / x.size(dim);
    }
    x.padded.flatten().take(0, sources)
}

/// The inverse of [`packed`], for an array with the sizes of `form`.
fn unpacked<'a>(elements: Tensor<'a>, form: Bounded<'a>) -> Bounded<'a> {
    let shape = form.padded.shape().with_element(S32);
    let padded = match is_packed(&form) {
        true => Bounded::from(elements).with_bound(0, shape.count()).padded.reshape(&shape.dims),
        false => {
            let tracer = elements.tracer();
            let step = |outer, dim| outer * form.size(dim) + tracer.iota(&shape, dim);
            elements.take(0, (0..form.rank()).fold(tracer.zeros(&shape), step))
        }
    };
    form.map(|_| padded)
}

/// A size that is negative stands for whatever the others leave.
fn reshape<'a>(node: &Node<'a>) -> Result<Bounded<'a>> {
    let (x, wanted) = (node.bounded(0)?, node.input(1)?.flatten().convert(S32));
    let entries = entries(wanted)?;
    let least: Vec<_> = limits(wanted)?.into_iter().map(|(low, _)| low).collect();
    let least_product = least.iter().fold(1i64, |product, &low| product.saturating_mul(low.max(1)));
    let rest = x.count(0..x.rank()) / wanted.abs().product(&[0]).max(1);
    let rest = rest.clamp(0, x.padded.count() as i64 / least_product);
    let size = |(size, low): (Tensor<'a>, i64)| match low {
        ..0 => extent(size.less(0).select(rest, size)),
        _ => extent(size),
    };
    let (bounds, sizes): (Vec<_>, _) =
        entries.into_iter().zip(least).map(size).collect::<Result<_>>()?;
    let form = Bounded::new(x.padded.scalar_like(0).broadcast_to(&bounds), sizes)?;
    Ok(unpacked(packed(node, &x), form))
}
