//! Slices whose ends are known only at run time.

use super::rerun::{entries, positions, shaped};
use crate::bounded::{Bounded, MAX_PARTS, extent};
use crate::limits::known_int;
use crate::ops::prelude::*;
use crate::ops::slices::{Subscript, subscripts};

pub(super) const RULES: Table = ops! {
    "Slice" => slice,
    "Split" => split_evenly,
    "SplitV" => split_by_sizes,
    "StridedSlice" => strided_slice,
    "StridedSliceGrad" => |node| {
        write(node, shaped(node, 0, node.bounded(4)?.padded.scalar_like(0))?)
    },
    "TensorStridedSliceUpdate" => |node| write(node, node.bounded(0)?),
};

/// Takes `count` elements along `dim`, `stride` apart from `start`.
fn span<'a>(
    node: &Node<'a>,
    x: Bounded<'a>,
    dim: usize,
    [start, count]: [Tensor<'a>; 2],
    stride: i64,
) -> Result<Bounded<'a>> {
    let most = x.padded.dim(dim).div_ceil(stride.unsigned_abs() as usize);
    let (bound, size) = extent(count.min(most))?;
    let part = x.map(|x| match known_int(start).map(usize::try_from) {
        Some(Ok(start)) if stride == 1 && start + bound <= x.dim(dim) => {
            x.slice_in(dim, start..start + bound)
        }
        _ => x.take(dim, start + positions(node, bound) * stride),
    });
    Ok(part.with_size(dim, size))
}

fn slice<'a>(node: &Node<'a>) -> Result<Bounded<'a>> {
    let mut x = node.bounded(0)?;
    let [starts, counts] = [node.input(1)?, node.input(2)?].map(|list| entries(list.convert(S32)));
    let (starts, counts) = (starts?, counts?);
    let fits = starts.len() == x.rank() && counts.len() == x.rank();
    ensure!(fits, "it needs a start and a size for each of {} dimensions", x.rank());
    for (dim, (start, count)) in starts.into_iter().zip(counts).enumerate() {
        let rest = x.visible_size(dim) - start;
        x = span(node, x, dim, [start, count.less(0).select(rest, count)], 1)?;
    }
    Ok(x)
}

fn split_evenly<'a>(node: &Node<'a>) -> Result<Vec<Bounded<'a>>> {
    let (x, parts) = (node.bounded(1)?, part_count(node)?);
    let dim = node.axis(0, x.rank())?;
    split(node, &x, dim, vec![x.visible_size(dim) / parts; parts])
}

/// A size of -1 stands for whatever the others leave.
fn split_by_sizes<'a>(node: &Node<'a>) -> Result<Vec<Bounded<'a>>> {
    let (x, sizes) = (node.bounded(0)?, node.input(1)?.convert(S32));
    let dim = node.axis(2, x.rank())?;
    let rest = x.visible_size(dim) - sizes.max(0).sum(&[0]);
    let count = |part| sizes.index(0, part).less(0).select(rest, sizes.index(0, part));
    split(node, &x, dim, (0..part_count(node)?).map(count).collect())
}

fn part_count(node: &Node) -> Result<usize> {
    let count = node.attr("num_split")?;
    ensure!((1..=MAX_PARTS).contains(&count), "it must make from 1 to {MAX_PARTS} parts");
    Ok(count)
}

fn split<'a>(
    node: &Node<'a>,
    x: &Bounded<'a>,
    dim: usize,
    counts: Vec<Tensor<'a>>,
) -> Result<Vec<Bounded<'a>>> {
    let mut end = node.tracer().scalar(S32, 0);
    let part = |count| {
        let start = end;
        end = start + count;
        span(node, x.clone(), dim, [start, count], 1)
    };
    counts.into_iter().map(part).collect()
}

fn strided_slice<'a>(node: &Node<'a>) -> Result<Bounded<'a>> {
    let mut x = node.bounded(0)?;
    let mut dim = 0;
    for subscript in subscripts(node, x.rank())? {
        match subscript {
            Subscript::New => {
                x.padded = x.padded.expand_dims(&[dim]);
                x.sizes.insert(dim, None);
            }
            Subscript::Single(index) => {
                x.padded = x.padded.take(dim, from_start(index, x.size(dim)));
                x.sizes.remove(dim);
                continue;
            }
            Subscript::Range { begin: None, end: None, stride: 1 } => {}
            Subscript::Range { begin, end, stride } => {
                let (ends, step) = range(&x, dim, [begin, end], stride);
                x = span(node, x, dim, ends, step)?;
            }
        }
        dim += 1;
    }
    Ok(x)
}

/// Python's `begin:end:stride` along `dim`, as a start and a count, and a stride.
fn range<'a>(
    x: &Bounded<'a>,
    dim: usize,
    [begin, end]: [Option<Tensor<'a>>; 2],
    stride: i64,
) -> ([Tensor<'a>; 2], i64) {
    let size = x.visible_size(dim);
    let ends = [size.scalar_like(0), size].map(|end| if stride < 0 { end - 1 } else { end });
    let [from, to] = if stride < 0 { [ends[1], ends[0]] } else { ends };
    let place = |index| from_start(index, size).min(ends[1]).max(ends[0]);
    let (begin, end) = (begin.map_or(from, place), end.map_or(to, place));
    let step = stride.abs().min(x.padded.dim(dim).max(1) as i64);
    ([begin, ((end - begin) * stride.signum() + (step - 1)) / step], step * stride.signum())
}

/// `x` with the node's slice replaced by input 4. Each element looks up its own replacement.
fn write<'a>(node: &Node<'a>, x: Bounded<'a>) -> Result<Bounded<'a>> {
    let (subscripts, values) = (subscripts(node, x.rank())?, node.bounded(4)?.padded);
    let rank = subscripts.iter().filter(|each| !matches!(each, Subscript::Single(_))).count();
    let mut values = values.expand_dims(&Vec::from_iter(0..rank.saturating_sub(values.rank())));
    let (mut is_written, mut dim) = (node.tracer().scalar(Pred, true), 0);
    for subscript in subscripts {
        let ([start, count], stride) = match subscript {
            Subscript::New => {
                values = values.index(dim, 0);
                continue;
            }
            Subscript::Single(index) => {
                values = values.expand_dims(&[dim]);
                ([from_start(index, x.size(dim)), node.tracer().scalar(S32, 1)], 1)
            }
            Subscript::Range { begin, end, stride } => range(&x, dim, [begin, end], stride),
        };
        let offset = positions(node, x.padded.dim(dim)) - start;
        let source = offset / stride;
        let is_hit = (offset % stride).equal(0) & source.greater_equal(0) & source.less(count);
        is_written = is_written & is_hit.broadcast_in_dim(&x.padded.dims(), &[dim]);
        values = values.take(dim, source);
        dim += 1;
    }
    Ok(x.map(|x| is_written.select(values, x)))
}

/// An index that counts from the end if it is negative.
fn from_start<'a>(index: Tensor<'a>, size: Tensor<'a>) -> Tensor<'a> {
    let index = index.convert(S64).min(i32::MAX).max(i32::MIN).convert(S32);
    index.less(0).select(index + size, index)
}
