//! Results whose size depends on the data. Each is padded to the most that it can hold, unless its
//! size turns out to be constant.

use super::prelude::*;
use super::scatter::{replace, rows_for, scatter_rows};
use super::sorting::{search, without_negative_zero};
use crate::bounded::{Bounded, MAX_PARTS, align_leading};
use firnc_base::{BinaryOp, Number, row_major_strides};
use firnc_hlo::WindowDim;
use std::ops::Add;

pub(super) const OPS: Table = ops! {
    "DynamicPartition" => partition,
    "ListDiff" => difference,
    "Unique" => |node| unique(node, 0).map(|[y, places, _]| [y, places]),
    "UniqueV2" => unique_along_axis,
    "UniqueWithCounts" => |node| unique(node, 0),
    "Where" => coordinates,
    "XlaRemoveDynamicDimensionSize" => |node| {
        let x = node.bounded(0)?;
        let dim = node.axis(1, x.rank())?;
        Ok(x.with_size(dim, None))
    },
    "XlaSetBound" => |node| Ok(node.scalar(0)?.min(node.int(1)?)),
    "XlaSetDynamicDimensionSize" => |node| {
        let x = node.bounded(0)?;
        let dim = node.axis(1, x.rank())?;
        let size = node.scalar(2)?.convert(S32).clamp(0, x.padded.dim(dim));
        Ok(x.with_size(dim, Some(size)))
    },
};

fn positions(vector: Tensor) -> Tensor {
    vector.tracer().iota(&Shape::new(S32, [vector.dim(0)]), 0)
}

/// For each element of a vector of flags that is set, how many before it are.
fn ranks(flags: Tensor) -> Tensor {
    let length = flags.count().max(1);
    let so_far = WindowDim { low: length as i64 - 1, ..WindowDim::of_size(length) };
    flags.convert(S32).reduce_window_by(BinaryOp::Add, &[so_far]) - 1
}

/// The positions at which a vector of flags is set.
fn compact(flags: Tensor) -> Bounded {
    let (own, targets) = (positions(flags), flags.select(ranks(flags), -1));
    let padded = scatter_rows(own.zeros_like(), targets, own, replace);
    Bounded { padded, sizes: vec![Some(flags.convert(S32).sum(&[0]))] }
}

/// The parts of `x` along `dim` that a vector of positions picks.
fn pick<'a>(x: Bounded<'a>, dim: usize, positions: &Bounded<'a>) -> Bounded<'a> {
    x.map(|x| x.take(dim, positions.padded)).with_size(dim, positions.sizes[0])
}

fn coordinates<'a>(node: &Node<'a>) -> Result<Bounded<'a>> {
    let x = node.bounded(0)?.map(|x| x.not_equal(0)).filled(false);
    let (found, dims) = (compact(x.flatten()), x.dims());
    let [strides, dims] = [row_major_strides(&dims), dims]
        .map(|sizes| node.tracer().vector(S32, sizes.into_iter().map(|size| size.max(1))));
    let coordinates = found.padded.expand_dims(&[1]) / strides % dims;
    Bounded::new(coordinates.convert(S64), vec![found.sizes[0], None])
}

fn partition<'a>(node: &Node<'a>) -> Result<Vec<Bounded<'a>>> {
    let count: usize = node.attr("num_partitions")?;
    ensure!(count <= MAX_PARTS, "{count} partitions are past the limit of {MAX_PARTS}");
    let [data, owners] = &mut [node.bounded(0)?, node.bounded(1)?];
    align_leading(data, owners, owners.rank())?;
    let sizes = [&[None], &data.sizes[owners.rank()..]].concat();
    let rows = Bounded::new(rows_for(owners.padded, data.padded)?, sizes)?;
    let owners = owners.filled(-1).flatten();
    Ok((0..count).map(|part| pick(rows.clone(), 0, &compact(owners.equal(part)))).collect())
}

/// Integers that are equal where numbers other than NaN are.
fn sort_keys(x: Tensor) -> Tensor {
    if x.element() == Pred { x.convert(U8) } else { without_negative_zero(x).total_order_key() }
}

fn difference<'a>(node: &Node<'a>) -> Result<[Bounded<'a>; 2]> {
    let (x, y) = (node.bounded(0)?, node.bounded(1)?.map(sort_keys));
    let ([_], [_]) = (x.padded.dims_of()?, y.padded.dims_of()?);
    let (keys, table) =
        (sort_keys(x.padded), y.filled(Number::highest(y.padded.element())).sort(0));
    let places = search(table.expand_dims(&[0]), keys.expand_dims(&[0]), Tensor::less)?.flatten();
    let is_found = places.less(y.size(0)) & table.take(0, places).equal(keys);
    let kept = compact(x.clone().map(|x| !is_found | x.is_nan()).filled(false));
    let element = node.attr_or("out_idx", S32)?;
    Ok([pick(x, 0, &kept), kept.map(|kept| kept.convert(element))])
}

fn unique_along_axis<'a>(node: &Node<'a>) -> Result<[Bounded<'a>; 2]> {
    let dim = if node.input(1)?.count() == 0 { 0 } else { node.axis(1, node.bounded(0)?.rank())? };
    unique(node, dim).map(|[y, places, _]| [y, places])
}

/// Gives the distinct slices along `dim` in the order in which they first occur, each slice's place
/// among them, and how often each occurs.
fn unique<'a>(node: &Node<'a>, dim: usize) -> Result<[Bounded<'a>; 3]> {
    let (x, element) = (node.bounded(0)?, node.attr_or("out_idx", S32)?);
    let slices = x.filled(0).move_dim(dim, 0).checked()?;
    let rows = slices.reshape(&[slices.dim(0), slices.dims()[1..].iter().product()]);
    let firsts = Bounded::new(first_equal_rows(rows)?, vec![x.sizes[dim]])?;
    let is_first = firsts.filled(-1).equal(positions(rows));
    let (kept, places) = (compact(is_first), firsts.map(|firsts| ranks(is_first).take(0, firsts)));
    let counts = kept.clone().map(|kept| {
        let zeros = kept.zeros_like().convert(element);
        scatter_rows(zeros, places.filled(-1), zeros.scalar_like(1), Add::add)
    });
    Ok([pick(x, dim, &kept), places.map(|places| places.convert(element)), counts])
}

/// For each row of a matrix, the position of the first that equals it. NaN equals nothing.
fn first_equal_rows(rows: Tensor) -> Result<Tensor> {
    let (tracer, own, [count, width]) = (rows.tracer(), positions(rows), rows.dims_of()?);
    if rows.count() == 0 {
        return Ok(own.zeros_like());
    }
    // Stable sorts by each column in turn bring equal rows together, the earliest in front.
    let order = tracer.for_loop(width, &[own], |column, order| {
        let keys = sort_keys(rows.dynamic_slice_in(1, column, 1)).flatten().take(0, order[0]);
        tracer.sort(&[keys, order[0]], 0, |a, b| a[0].less(b[0])).split_off(1)
    })[0];
    let sorted = rows.take(0, order);
    let differs = sorted.slice_in(0, 1..count).not_equal(sorted.slice_in(0, 0..count - 1));
    let groups = ranks(differs.any(&[1]).pad_in(0, true, 1, 0));
    let leaders = scatter_rows(own.full_like(count), groups, order, Tensor::min);
    Ok(scatter_rows(own, order, leaders.take(0, groups), replace))
}
