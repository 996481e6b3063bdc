//! Ops that rearrange, join, pad and repeat elements.

use super::arithmetic::broadcast;
use super::{all_bounded, entries, extent, padded_inputs, positions, rerun, rerun_all};
use crate::bounded::{Bounded, unify};
use crate::ops::prelude::*;
use firnc_hlo::other_dims;

pub(super) const RULES: Table = ops! {
    "Concat" => |node| concat(node, 0, 1),
    "ConcatV2" => |node| concat(node, node.input_count().saturating_sub(1), 0),
    "ConjugateTranspose" | "Transpose" => transpose,
    "ExpandDims" => |node| with_new_dim(node, vec![node.bounded(0)?], node.int(1)?),
    "Pack" => |node| {
        with_new_dim(node, all_bounded(node, 0..node.input_count())?, node.attr_or("axis", 0)?)
    },
    "Pad" => |node| pad(node, node.bounded(0)?.padded.scalar_like(0)),
    "PadV2" => |node| pad(node, node.scalar(2)?),
    "ReverseV2" => reverse,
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

/// Each part is written over the padding of the one before.
fn concat<'a>(node: &Node<'a>, axis_input: usize, first: usize) -> Result<Bounded<'a>> {
    let mut parts = all_bounded(node, first..first + node.input_count() - 1)?;
    let (count, rank) = (parts.len(), parts.first().map_or(0, Bounded::rank));
    ensure!(parts.iter().all(|part| part.rank() == rank), "its inputs differ in rank");
    let (joined, mut sizes) = (node.axis(axis_input, rank)?, vec![None; rank]);
    for dim in other_dims(rank, &[joined]) {
        sizes[dim] = unify(&mut parts, &Vec::from_iter((0..count).map(|part| (part, dim))));
    }
    let mut whole = rerun(node, &padded_inputs(&parts, first), sizes)?;
    if let Some(open) = parts.iter().position(|part| part.sizes[joined].is_some()) {
        let mut end = node.tracer().scalar(S32, 0);
        for (position, part) in parts.iter().enumerate() {
            if position > open {
                whole.padded = whole.padded.dynamic_update_slice_in(joined, part.padded, end);
            }
            end = end + part.size(joined);
        }
        whole.sizes[joined] = Some(end);
    }
    Ok(whole)
}

fn reverse<'a>(node: &Node<'a>) -> Result<Bounded<'a>> {
    let x = node.bounded(0)?;
    Ok(axes(node.ints(1)?, &x)?.into_iter().fold(x, |x, dim| match x.sizes[dim] {
        Some(size) => x.map(|x| x.take(dim, size - 1 - positions(node, x.dim(dim)))),
        None => x.map(|x| x.reverse(&[dim])),
    }))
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
    for (dim, &[low, high]) in per_dim(node, &x, 2)?.as_chunks().0.iter().enumerate() {
        let (bound, size) = extent(low + x.visible_size(dim) + high)?;
        // Positions before and after the array are clamped to a border of `fill`.
        let bordered = x.filled_along(&[dim], fill).pad_in(dim, fill, 1, 1);
        x = x.map(|_| bordered.take(dim, positions(node, bound) - low + 1)).with_size(dim, size);
    }
    Ok(x)
}
