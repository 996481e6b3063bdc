//! Ops that rearrange, join, pad and repeat elements.

use super::arithmetic::broadcast;
use super::rerun::{all_bounded, entries, padded_inputs, positions, rerun, rerun_all};
use crate::bounded::{Bounded, concatenate, extent};
use crate::ops::binary::floor_mod;
use crate::ops::movement::{amounts, mirror_edge};
use crate::ops::prelude::*;
use firnc_hlo::other_dims;

pub(super) const RULES: Table = ops! {
    "Concat" => |node| concat(node, 0, 1),
    "ConcatV2" => |node| concat(node, node.input_count().saturating_sub(1), 0),
    "ConjugateTranspose" | "Transpose" => transpose,
    "ExpandDims" => |node| with_new_dim(node, vec![node.bounded(0)?], node.int(1)?),
    "MirrorPad" => mirror_pad,
    "MirrorPadGrad" => fold_mirrors,
    "Pack" => |node| {
        with_new_dim(node, all_bounded(node, 0..node.input_count())?, node.attr_or("axis", 0)?)
    },
    "Pad" => |node| pad(node, node.bounded(0)?.padded.scalar_like(0)),
    "PadV2" => |node| pad(node, node.scalar(2)?),
    "Reverse" => |node| {
        let marks = (0..).zip(node.literal(1)?.to_i64s()).filter(|&(_, mark)| mark != 0);
        reverse(node, marks.map(|(dim, _)| dim).collect())
    },
    "ReverseV2" => |node| reverse(node, node.ints(1)?),
    "Roll" => roll,
    "Squeeze" => squeeze,
    "Tile" => tile,
    "Unpack" => unpack,
};

fn axes(axes: Vec<i64>, x: &Bounded) -> Result<Vec<usize>> {
    axes.into_iter().map(|each| axis(each, x.rank())).collect()
}

fn transpose<'a>(node: &Node<'a>) -> Result<Bounded<'a>> {
    let x = node.bounded(0)?;
    let sizes = axes(node.ints(1)?, &x)?.into_iter().map(|dim| x.sizes[dim]).collect();
    rerun(node, &[(0, x.padded)], sizes)
}

fn with_new_dim<'a>(node: &Node<'a>, mut parts: Vec<Bounded<'a>>, at: i64) -> Result<Bounded<'a>> {
    let mut sizes = broadcast(&mut parts);
    sizes.insert(axis(at, sizes.len() + 1)?, None);
    rerun(node, &padded_inputs(&parts, 0), sizes)
}

/// An open dimension stays unless it is named, since a rank cannot depend on the data.
fn squeeze<'a>(node: &Node<'a>) -> Result<Bounded<'a>> {
    let mut x = node.bounded(0)?;
    let mut dims = axes(node.attr_or("squeeze_dims", Vec::new())?, &x)?;
    if dims.is_empty() {
        dims.extend((0..x.rank()).filter(|&dim| x.sizes[dim].is_none() && x.padded.dim(dim) == 1));
    }
    for dim in x.open_dims().into_iter().filter(|dim| dims.contains(dim)) {
        x = x.with_bound(dim, 1);
    }
    let sizes = other_dims(x.rank(), &dims).into_iter().map(|dim| x.sizes[dim]).collect();
    Bounded::new(x.padded.squeeze(&dims), sizes)
}

fn unpack<'a>(node: &Node<'a>) -> Result<Vec<Bounded<'a>>> {
    let mut x = node.bounded(0)?;
    let dim = axis(node.attr_or("axis", 0)?, x.rank())?;
    if x.sizes.remove(dim).is_some() {
        x = x.with_bound(dim, node.attr("num")?);
    }
    let parts = rerun_all(node, &[(0, x.padded)])?;
    parts.into_iter().map(|part| Bounded::new(part, x.sizes.clone())).collect()
}

fn concat<'a>(node: &Node<'a>, axis_input: usize, first: usize) -> Result<Bounded<'a>> {
    let parts = all_bounded(node, first..first + node.input_count() - 1)?;
    concatenate(parts, node.axis(axis_input, node.bounded(first)?.rank())?)
}

fn reverse<'a>(node: &Node<'a>, dims: Vec<i64>) -> Result<Bounded<'a>> {
    let x = node.bounded(0)?;
    Ok(axes(dims, &x)?.into_iter().fold(x, |x, dim| match x.sizes[dim] {
        Some(size) => x.map(|x| x.take(dim, size - 1 - positions(node, x.dim(dim)))),
        None => x.map(|x| x.reverse(&[dim])),
    }))
}

fn roll<'a>(node: &Node<'a>) -> Result<Bounded<'a>> {
    let mut x = node.bounded(0)?;
    let (shifts, dims) = (entries(node.input(1)?)?, axes(node.ints(2)?, &x)?);
    ensure!(shifts.len() == dims.len(), "it needs one shift for each axis");
    for (shift, dim) in shifts.into_iter().zip(dims) {
        let size = x.size(dim).max(1);
        let start = size - floor_mod(shift, size.convert(shift.element())).convert(S32);
        x = x.map(|x| x.take(dim, (positions(node, x.dim(dim)) + start) % size));
    }
    Ok(x)
}

fn mirror_pad<'a>(node: &Node<'a>) -> Result<Bounded<'a>> {
    let (mut x, edge) = (node.bounded(0)?, mirror_edge(node)?);
    for (dim, [low, high]) in amounts(node, 1, x.rank())?.into_iter().enumerate() {
        if low + high > 0 {
            let place = positions(node, low + x.padded.dim(dim) + high) - low;
            let (before, after) = (edge as i64 - 1 - place, 2 * x.size(dim) - 1 - edge - place);
            let size = x.sizes[dim].map(|size| size + (low + high));
            x = x.map(|x| x.take(dim, place.max(before).min(after))).with_size(dim, size);
        }
    }
    Ok(x)
}

/// Each element gets its own gradient, and that of each border that has a copy of it.
fn fold_mirrors<'a>(node: &Node<'a>) -> Result<Bounded<'a>> {
    let (mut g, edge) = (node.bounded(0)?, mirror_edge(node)?);
    for (dim, [low, high]) in amounts(node, 1, g.rank())?.into_iter().enumerate() {
        let size = (g.size(dim) - (low + high)).max(0);
        let place = positions(node, g.padded.dim(dim).saturating_sub(low + high));
        // Positions outside the gradient, and those that mirror an edge, are made to read zero.
        let bordered = g.filled_along(&[dim], 0).pad_in(dim, 0, 1, 1);
        let at =
            |is_copied: Tensor<'a>, copy| bordered.take(dim, is_copied.select(copy + (low + 1), 0));
        let before = at(place.greater_equal(edge), edge as i64 - 1 - place);
        let after = at(place.less(size - edge), 2 * size - 1 - edge - place);
        g = g.map(|g| g.take(dim, place + low) + before + after).with_size(dim, Some(size));
    }
    Ok(g)
}

/// The entries of the second input, of which there must be `each` for every dimension of `x`.
fn per_dim<'a>(node: &Node<'a>, x: &Bounded, each: usize) -> Result<Vec<Tensor<'a>>> {
    let entries = entries(node.input(1)?.convert(S32))?;
    ensure!(entries.len() == each * x.rank(), "input 1 does not fit an array of rank {}", x.rank());
    Ok(entries)
}

fn tile<'a>(node: &Node<'a>) -> Result<Bounded<'a>> {
    let mut x = node.bounded(0)?;
    for (dim, copies) in per_dim(node, &x, 1)?.into_iter().enumerate() {
        let period = x.visible_size(dim);
        let (bound, size) = extent(period * copies)?;
        x = x.map(|x| x.take(dim, positions(node, bound) % period)).with_size(dim, size);
    }
    Ok(x)
}

fn pad<'a>(node: &Node<'a>, fill: Tensor<'a>) -> Result<Bounded<'a>> {
    let mut x = node.bounded(0)?;
    for (dim, &amounts) in per_dim(node, &x, 2)?.as_chunks().0.iter().enumerate() {
        x = pad_dim(node, x, dim, amounts, fill)?;
    }
    Ok(x)
}

pub(super) fn pad_dim<'a>(
    node: &Node<'a>,
    x: Bounded<'a>,
    dim: usize,
    [low, high]: [Tensor<'a>; 2],
    fill: Tensor<'a>,
) -> Result<Bounded<'a>> {
    let (bound, size) = extent(low + x.visible_size(dim) + high)?;
    // Positions before and after the array are clamped to a border of `fill`.
    let bordered = x.filled_along(&[dim], fill).pad_in(dim, fill, 1, 1);
    Ok(x.map(|_| bordered.take(dim, positions(node, bound) - low + 1)).with_size(dim, size))
}
