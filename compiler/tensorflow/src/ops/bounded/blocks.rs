//! Ops that move blocks of pixels to and from the batch or the channels.
//!
//! There a dimension holds a fixed number of *blocks*, each of an open size. For the op, each block
//! must have padding of its own.

use super::movement::pad_dim;
use super::rerun::{positions, rerun};
use crate::bounded::Bounded;
use crate::ops::movement::{amounts, block_size};
use crate::ops::prelude::*;
use crate::ops::windows::Layout;

pub(super) const RULES: Table = ops! {
    "BatchToSpace" => |node| batch_to_space(node, &[block_size(node)?; 2], 1),
    "BatchToSpaceND" => |node| batch_to_space(node, &node.sizes(1)?, 2),
    "DepthToSpace" => depth_to_space,
    "SpaceToBatch" => |node| space_to_batch(node, &[block_size(node)?; 2], 1),
    "SpaceToBatchND" => |node| space_to_batch(node, &node.sizes(1)?, 2),
    "SpaceToDepth" => space_to_depth,
};

/// Gives each of `count` blocks along `dim` its padding. The size is then that of one block.
fn open_blocks<'a>(node: &Node<'a>, x: Bounded<'a>, dim: usize, count: usize) -> Bounded<'a> {
    let Some(size) = x.open_size(dim).map(|size| size / count) else { return x };
    let bound = x.padded.dim(dim) / count;
    let place = positions(node, bound * count);
    x.map(|x| x.take(dim, place / bound * size + place % bound)).with_size(dim, Some(size))
}

/// The inverse of [`open_blocks`].
pub(super) fn close_blocks<'a>(
    node: &Node<'a>,
    x: Bounded<'a>,
    dim: usize,
    count: usize,
) -> Bounded<'a> {
    let Some(size) = x.open_size(dim) else { return x };
    let (place, bound) = (positions(node, x.padded.dim(dim)), x.padded.dim(dim) / count);
    x.map(|x| x.take(dim, place / size * bound + place % size)).with_size(dim, Some(size * count))
}

/// Makes a bound a multiple of `block`. The size is then the number of blocks.
fn in_blocks(x: Bounded, dim: usize, block: usize) -> Bounded {
    let Some(size) = x.open_size(dim) else { return x };
    let bound = x.padded.dim(dim) / block * block;
    x.with_bound(dim, bound).with_size(dim, Some(size / block))
}

fn out_of_blocks(x: Bounded, dim: usize, block: usize) -> Bounded {
    let size = x.open_size(dim).map(|size| size * block);
    x.with_size(dim, size)
}

/// The dimensions of the height, the width and the channels.
fn image_dims(node: &Node, x: &Bounded) -> Result<[usize; 3]> {
    let layout = Layout::of(node)?;
    let is_plain = layout != Layout::Vectorized || x.open_size(1).or(x.open_size(4)).is_none();
    ensure!(is_plain, "the number of its channels depends on the data");
    Ok(if layout == Layout::ChannelsLast { [1, 2, 3] } else { [2, 3, 1] })
}

fn space_to_depth<'a>(node: &Node<'a>) -> Result<Bounded<'a>> {
    let (x, block) = (node.bounded(0)?, block_size(node)?);
    let [height, width, depth] = image_dims(node, &x)?;
    let x = in_blocks(in_blocks(x, height, block), width, block);
    Ok(close_blocks(node, rerun(node, &[(0, x.padded)], x.sizes)?, depth, block * block))
}

fn depth_to_space<'a>(node: &Node<'a>) -> Result<Bounded<'a>> {
    let (x, block) = (node.bounded(0)?, block_size(node)?);
    let [height, width, depth] = image_dims(node, &x)?;
    let x = open_blocks(node, x, depth, block * block);
    let y = rerun(node, &[(0, x.padded)], x.sizes)?;
    Ok(out_of_blocks(out_of_blocks(y, height, block), width, block))
}

/// The number of pixels in a block.
fn volume(block: &[usize], x: &Bounded) -> Result<usize> {
    let volume = Shape::new(S32, block).count();
    let fits = block.len() < x.rank() && (1..1 << 30).contains(&volume);
    ensure!(fits, "{block:?} is not a block of an array of rank {}", x.rank());
    Ok(volume)
}

fn space_to_batch<'a>(node: &Node<'a>, block: &[usize], paddings: usize) -> Result<Bounded<'a>> {
    let mut x = node.bounded(0)?;
    let (volume, zero) = (volume(block, &x)?, x.padded.scalar_like(0));
    for (dim, amounts) in (1..).zip(amounts(node, paddings, block.len())?) {
        let amounts = amounts.map(|amount| node.tracer().scalar(S32, amount));
        x = in_blocks(pad_dim(node, x, dim, amounts, zero)?, dim, block[dim - 1]);
    }
    let y = rerun(node, &[(0, x.padded), (paddings, node.input(paddings)?.zeros_like())], x.sizes)?;
    Ok(close_blocks(node, y, 0, volume))
}

fn batch_to_space<'a>(node: &Node<'a>, block: &[usize], crops: usize) -> Result<Bounded<'a>> {
    let x = node.bounded(0)?;
    let volume = volume(block, &x)?;
    let x = open_blocks(node, x, 0, volume);
    let mut y = rerun(node, &[(0, x.padded)], x.sizes)?;
    for (dim, [low, high]) in (1..).zip(amounts(node, crops, block.len())?) {
        y.sizes[dim] = y.sizes[dim].map(|size| (size * block[dim - 1] - (low + high)).max(0));
    }
    Ok(y)
}
