//! Ops that rearrange, join, pad and repeat elements.

use super::binary::floor_mod;
use super::prelude::*;
use super::windows::Layout;
use crate::limits::known_int;
use crate::types::to_size;
use firnc_base::argsort;
use firnc_hlo::check_size;

pub(super) const OPS: Table = ops! {
    "BatchToSpace" => |node| batch_to_space(node, &[node.attr("block_size")?; 2], 1),
    "BatchToSpaceND" => |node| batch_to_space(node, &node.sizes(1)?, 2),
    "BroadcastTo" => |node| Ok(node.input(0)?.broadcast_to(&node.sizes(1)?)),
    "Concat" => |node| concat(node, 0),
    "ConcatV2" => |node| concat(node, node.input_count().saturating_sub(1)),
    "DepthToSpace" => depth_to_space,
    "ExpandDims" => expand_dims,
    "MirrorPad" => mirror_pad,
    "Pack" => pack,
    "Pad" => |node| pad(node, node.input(0)?.scalar_like(0)),
    "PadV2" => |node| pad(node, node.scalar(2)?),
    "Reshape" => reshape,
    "Reverse" => reverse_marked,
    "ReverseSequence" => reverse_sequence,
    "ReverseV2" => |node| Ok(node.input(0)?.reverse(&sorted(axes(node, node.ints(1)?)?))),
    "Roll" => roll,
    "SpaceToBatch" => |node| space_to_batch(node, &[node.attr("block_size")?; 2], 1),
    "SpaceToBatchND" => |node| space_to_batch(node, &node.sizes(1)?, 2),
    "SpaceToDepth" => space_to_depth,
    "Squeeze" => squeeze,
    "Tile" => tile,
    "Transpose" => |node| Ok(node.input(0)?.transpose(&axes(node, node.ints(1)?)?)),
};

/// Dimensions of the node's first input.
fn axes(node: &Node, axes: Vec<i64>) -> Result<Vec<usize>> {
    let rank = node.input(0)?.rank();
    axes.into_iter().map(|each| axis(each, rank)).collect()
}

fn sorted(mut dims: Vec<usize>) -> Vec<usize> {
    dims.sort_unstable();
    dims.dedup();
    dims
}

fn concat<'a>(node: &Node<'a>, axis_input: usize) -> Result<Tensor<'a>> {
    let mut parts = node.all_inputs()?;
    ensure!(parts.len() > 1, "it has nothing to join");
    parts.remove(axis_input);
    Ok(node.tracer().concatenate(&parts, node.axis(axis_input, parts[0].rank())?))
}

fn pack<'a>(node: &Node<'a>) -> Result<Tensor<'a>> {
    let dim = axis(node.attr_or("axis", 0)?, node.input(0)?.rank() + 1)?;
    Ok(node.tracer().stack(&node.all_inputs()?, dim))
}

fn expand_dims<'a>(node: &Node<'a>) -> Result<Tensor<'a>> {
    let x = node.input(0)?;
    Ok(x.expand_dims(&[node.axis(1, x.rank() + 1)?]))
}

fn squeeze<'a>(node: &Node<'a>) -> Result<Tensor<'a>> {
    let x = node.input(0)?;
    let mut dims = sorted(axes(node, node.attr_or("squeeze_dims", Vec::new())?)?);
    if dims.is_empty() {
        dims.extend((0..x.rank()).filter(|&dim| x.dim(dim) == 1));
    }
    Ok(x.squeeze(&dims))
}

fn reshape<'a>(node: &Node<'a>) -> Result<Tensor<'a>> {
    let (x, sizes) = (node.input(0)?, node.ints(1)?);
    let open = sizes.iter().position(|&size| size == -1);
    let given = |(dim, &size)| if Some(dim) == open { Ok(1) } else { to_size(size) };
    let mut shape =
        x.shape().with_dims(sizes.iter().enumerate().map(given).collect::<Result<Vec<_>>>()?);
    check_size(&shape)?;
    if let Some(open) = open {
        // If both shapes are empty, their other sizes still say what the open one is.
        let least = usize::from(shape.count() == 0);
        let product = |dims: &[usize]| dims.iter().map(|&size| size.max(least)).product::<usize>();
        shape.dims[open] = product(&x.dims()) / product(&shape.dims);
    }
    if shape.count() != x.count() {
        let error = error!("{} cannot be reshaped to {sizes:?}", x.shape());
        return Err(error.help("check the shapes of the feeds"));
    }
    Ok(x.reshape(&shape.dims))
}

/// A constant input of `[rows, 2]` amounts.
pub(super) fn amounts(node: &Node, index: usize, rows: usize) -> Result<Vec<[usize; 2]>> {
    let (shape, amounts) = (node.input(index)?.shape(), node.sizes(index)?);
    ensure!(
        amounts.len() == 2 * rows,
        "input {index} is {shape}, not two amounts for {rows} dimensions"
    );
    Ok(amounts.as_chunks().0.to_vec())
}

fn pad<'a>(node: &Node<'a>, fill: Tensor<'a>) -> Result<Tensor<'a>> {
    let x = node.input(0)?;
    let amounts = amounts(node, 1, x.rank())?.into_iter();
    Ok(x.pad(fill, &Vec::from_iter(amounts.map(|[low, high]| (low as i64, high as i64)))))
}

/// How many elements at an edge a `MirrorPad` does not repeat.
pub(super) fn mirror_edge(node: &Node) -> Result<usize> {
    match node.attr("mode")? {
        "REFLECT" => Ok(1),
        "SYMMETRIC" => Ok(0),
        other => bail!("`{other}` is not a way to mirror"),
    }
}

fn mirror_pad<'a>(node: &Node<'a>) -> Result<Tensor<'a>> {
    let (mut x, edge) = (node.input(0)?, mirror_edge(node)?);
    for (dim, [low, high]) in amounts(node, 1, x.rank())?.into_iter().enumerate() {
        let (size, most) = (x.dim(dim), low.max(high));
        if most > 0 {
            ensure!(most + edge <= size, "a dimension of {size} has no {most} elements to mirror");
            let mirror =
                |start: usize, count| x.slice_in(dim, start..start + count).reverse(&[dim]);
            x = node
                .tracer()
                .concatenate(&[mirror(edge, low), x, mirror(size - edge - high, high)], dim);
        }
    }
    Ok(x)
}

fn tile<'a>(node: &Node<'a>) -> Result<Tensor<'a>> {
    let (mut x, multiples) = (node.input(0)?, node.sizes(1)?);
    ensure!(multiples.len() == x.rank(), "{multiples:?} are not multiples for {}", x.shape());
    for (dim, multiple) in multiples.into_iter().enumerate().rev().filter(|&(_, times)| times != 1)
    {
        let (mut repeated, mut merged) = (x.checked()?.dims(), x.dims());
        repeated.insert(dim, multiple);
        merged[dim] *= multiple;
        x = x.expand_dims(&[dim]).broadcast_to(&repeated).reshape(&merged);
    }
    Ok(x)
}

fn reverse_marked<'a>(node: &Node<'a>) -> Result<Tensor<'a>> {
    let (x, marks) = (node.input(0)?, node.literal(1)?.to_i64s());
    ensure!(marks.len() == x.rank(), "it needs a mark for each dimension of {}", x.shape());
    Ok(x.reverse(&Vec::from_iter((0..x.rank()).filter(|&dim| marks[dim] != 0))))
}

fn reverse_sequence<'a>(node: &Node<'a>) -> Result<Tensor<'a>> {
    let [x, lengths] = node.inputs()?;
    let (time, batch) =
        (axis(node.attr("seq_dim")?, x.rank())?, axis(node.attr_or("batch_dim", 0)?, x.rank())?);
    let (rows, steps) = (x.dim(batch), x.dim(time));
    ensure!(
        time != batch && lengths.dims() == [rows],
        "{} are not lengths for {}",
        lengths.shape(),
        x.shape()
    );
    let lengths = lengths.clamp(0, steps).convert(S32).expand_dims(&[1]);
    let step = node.tracer().iota(&Shape::new(S32, [rows, steps]), 1);
    let row = node.tracer().iota(&step.shape(), 0);
    let source = row * steps + step.less(lengths).select(lengths - 1 - step, step);

    // With the two dimensions first and merged, whole steps are gathered.
    let order = [vec![batch, time], firnc_hlo::other_dims(x.rank(), &[batch, time])].concat();
    let leading = x.transpose(&order);
    let merged = leading.reshape(&[&[rows * steps], &leading.dims()[2..]].concat());
    Ok(merged.take(0, source).broadcast_in_dim(&x.dims(), &order))
}

fn roll<'a>(node: &Node<'a>) -> Result<Tensor<'a>> {
    let (mut x, shifts, dims) =
        (node.input(0)?, node.input(1)?.flatten(), axes(node, node.ints(2)?)?);
    ensure!(shifts.count() == dims.len(), "it needs one shift for each axis");
    if x.count() == 0 {
        return Ok(x);
    }
    for (position, dim) in dims.into_iter().enumerate() {
        let (size, shift) = (x.dim(dim), shifts.index(0, position));
        let start = shift.scalar_like(size) - floor_mod(shift, shift.scalar_like(size));
        x = match known_int(start).map(to_size).transpose()? {
            Some(start) => x
                .tracer()
                .concatenate(&[x.slice_in(dim, start..size), x.slice_in(dim, 0..start)], dim),
            None => x.tracer().concatenate(&[x, x], dim).dynamic_slice_in(dim, start, size),
        };
    }
    Ok(x)
}

pub(super) fn block_size(node: &Node) -> Result<usize> {
    let block = node.attr("block_size")?;
    ensure!((1..1 << 15).contains(&block), "{block} is not a block size");
    Ok(block)
}

fn depth_to_space<'a>(node: &Node<'a>) -> Result<Tensor<'a>> {
    let (layout, block) = (Layout::of(node)?, block_size(node)?);
    let x = layout.channels_last(node.input(0)?);
    let [batch, height, width, depth] = x.dims_of()?;
    ensure!(depth % (block * block) == 0, "{depth} channels are not blocks of {block} by {block}");
    let depth = depth / (block * block);
    let blocks = x.reshape(&[batch, height, width, block, block, depth]).move_dim(3, 2);
    Ok(layout.restore(blocks.reshape(&[batch, height * block, width * block, depth])))
}

fn space_to_depth<'a>(node: &Node<'a>) -> Result<Tensor<'a>> {
    let (layout, block) = (Layout::of(node)?, block_size(node)?);
    let x = layout.channels_last(node.input(0)?);
    let [batch, height, width, depth] = x.dims_of()?;
    let (rows, columns) = (height / block, width / block);
    ensure!(height % block + width % block == 0, "{height} by {width} is not blocks of {block}");
    let blocks = x.reshape(&[batch, rows, block, columns, block, depth]).move_dim(2, 3);
    Ok(layout.restore(blocks.reshape(&[batch, rows, columns, block * block * depth])))
}

/// Where `[block..., batch, outer..., rest...]` are in `[batch, (outer, block)..., rest...]`.
fn block_order(spatial: usize, rank: usize) -> Vec<usize> {
    let [outer, block] = [1, 2].map(|first| (0..spatial).map(move |dim| first + 2 * dim));
    block.chain([0]).chain(outer).chain(2 * spatial + 1..rank + spatial).collect()
}

/// The number of elements in a block.
fn block_volume(block: &[usize], x: Tensor) -> Result<usize> {
    let volume = x.shape().with_dims(block).count();
    ensure!(block.len() < x.rank() && volume > 0, "{block:?} is not a block of {}", x.shape());
    to_size(volume.try_into().unwrap_or(i64::MAX))
}

fn space_to_batch<'a>(node: &Node<'a>, block: &[usize], paddings: usize) -> Result<Tensor<'a>> {
    let x = node.input(0)?;
    let (volume, spatial) = (block_volume(block, x)?, block.len());
    let mut pads = vec![(0, 0); x.rank()];
    for (dim, [low, high]) in amounts(node, paddings, spatial)?.into_iter().enumerate() {
        pads[dim + 1] = (low as i64, high as i64);
    }
    let x = x.pad(0, &pads).checked()?;
    let (mut split, mut result) = (x.dims(), x.dims());
    for (dim, &size) in block.iter().enumerate().rev() {
        ensure!(
            result[dim + 1] % size == 0,
            "once padded, {} is not blocks of {block:?}",
            x.shape()
        );
        result[dim + 1] /= size;
        split.splice(dim + 1..dim + 2, [result[dim + 1], size]);
    }
    result[0] *= volume;
    Ok(x.reshape(&split).transpose(&block_order(spatial, x.rank())).reshape(&result))
}

fn batch_to_space<'a>(node: &Node<'a>, block: &[usize], crops: usize) -> Result<Tensor<'a>> {
    let x = node.input(0)?;
    let (volume, spatial, mut dims) = (block_volume(block, x)?, block.len(), x.dims());
    ensure!(dims[0] % volume == 0, "the batch of {} is not blocks of {block:?}", x.shape());
    dims[0] /= volume;
    let inverse = argsort(&block_order(spatial, x.rank()));
    let interleaved = x.reshape(&[block, &dims].concat()).transpose(&inverse);
    let mut cuts = vec![(0, 0); x.rank()];
    for (dim, [low, high]) in amounts(node, crops, spatial)?.into_iter().enumerate() {
        dims[dim + 1] *= block[dim];
        cuts[dim + 1] = (-(low as i64), -(high as i64));
    }
    Ok(interleaved.reshape(&dims).pad(0, &cuts))
}
