//! Ops that take parts of a tensor.

use super::prelude::*;
use crate::eval::MAX_CONSTANT_ELEMENTS;
use crate::limits::known_int;
use crate::types::to_size;
use firnc_hlo::{MAX_RANK, Op, SliceDim};

pub(super) const OPS: Table = ops! {
    "Slice" => slice,
    "Split" => split_evenly,
    "SplitV" => split_by_sizes,
    "StridedSlice" => |node| {
        let x = node.input(0)?;
        Ok(StridedSlice::parse(node, &x.dims())?.read(x))
    },
    "Unpack" => unpack,
};

/// The scalars of a vector of indices. One that was packed from scalars is taken apart again, so
/// that those which are constant stay so.
fn indices<'a>(node: &Node<'a>, index: usize) -> Result<Vec<Tensor<'a>>> {
    let vector = node.input(index)?;
    let fits =
        vector.rank() <= 1 && vector.count() <= 2 * MAX_RANK && vector.element().is_integer();
    ensure!(fits, "input {index} is {}, not a short vector of integers", vector.shape());
    let parts = match vector.definition()? {
        (Op::Concatenate { .. }, parts) => parts,
        _ => vec![vector.flatten()],
    };
    Ok(parts
        .into_iter()
        .flat_map(|part| (0..part.count()).map(move |i| part.index(0, i)))
        .collect())
}

fn run_time_size() -> firnc_base::Error {
    error!("the size of the slice is not known until the model runs")
        .help("take a fixed size with `tf.slice`, whose start may vary")
}

fn slice<'a>(node: &Node<'a>) -> Result<Tensor<'a>> {
    let (x, starts, sizes) = (node.input(0)?, indices(node, 1)?, node.ints(2)?);
    let fits = starts.len() == x.rank() && sizes.len() == x.rank();
    ensure!(fits, "it needs a start and a size for each dimension of {}", x.shape());
    let span = |((start, size), whole): ((Tensor<'a>, i64), usize)| {
        let known = known_int(start).map(to_size).transpose()?;
        let count = match (size, known) {
            (-1, Some(start)) => whole.saturating_sub(start),
            (-1, None) => return Err(run_time_size()),
            _ => to_size(size)?,
        };
        let first = known.unwrap_or(0);
        ensure!(first + count <= whole, "{count} elements from {first} are outside {}", x.shape());
        let shift = known.is_none().then_some(start);
        Ok(Span { shift, ..Span::of(first, count) })
    };
    let spans =
        starts.into_iter().zip(sizes).zip(x.dims()).map(span).collect::<Result<Vec<_>>>()?;
    let dims = spans.iter().map(|span| span.count).collect();
    Ok(StridedSlice { spans, dims }.read(x))
}

/// Cuts a dimension into consecutive parts.
pub(super) fn split<'a>(x: Tensor<'a>, dim: usize, sizes: &[usize]) -> Result<Vec<Tensor<'a>>> {
    let fits = sizes.iter().sum::<usize>() == x.dim(dim);
    ensure!(fits, "sizes {sizes:?} do not add up to dimension {dim} of {}", x.shape());
    let mut end = 0;
    let part = |&size: &usize| {
        end += size;
        x.slice_in(dim, end - size..end)
    };
    Ok(sizes.iter().map(part).collect())
}

fn output_count(count: usize) -> Result<usize> {
    ensure!(count <= MAX_CONSTANT_ELEMENTS, "{count} outputs are past the limit");
    Ok(count)
}

fn split_evenly<'a>(node: &Node<'a>) -> Result<Vec<Tensor<'a>>> {
    let (x, count) = (node.input(1)?, output_count(node.attr("num_split")?)?);
    let dim = node.axis(0, x.rank())?;
    let fits = count > 0 && x.dim(dim) % count == 0;
    ensure!(fits, "dimension {dim} of {} is not {count} equal parts", x.shape());
    split(x, dim, &vec![x.dim(dim) / count; count])
}

fn split_by_sizes<'a>(node: &Node<'a>) -> Result<Vec<Tensor<'a>>> {
    let (x, mut sizes) = (node.input(0)?, node.ints(1)?);
    let dim = node.axis(2, x.rank())?;
    if let Some(open) = sizes.iter().position(|&size| size == -1) {
        sizes[open] = x.dim(dim) as i64 - (sizes.iter().sum::<i64>() + 1);
    }
    split(x, dim, &sizes.into_iter().map(to_size).collect::<Result<Vec<_>>>()?)
}

fn unpack<'a>(node: &Node<'a>) -> Result<Vec<Tensor<'a>>> {
    let (x, count) = (node.input(0)?, output_count(node.attr("num")?)?);
    let dim = axis(node.attr_or("axis", 0)?, x.rank())?;
    ensure!(x.dim(dim) == count, "dimension {dim} of {} is not {count} long", x.shape());
    Ok((0..count).map(|position| x.index(dim, position)).collect())
}

/// The elements that a slice takes along one dimension.
struct Span<'a> {
    /// The lowest position.
    first: usize,
    count: usize,
    stride: usize,
    is_reversed: bool,
    /// A start that is known only at run time, in place of `first`.
    shift: Option<Tensor<'a>>,
}

impl<'a> Span<'a> {
    fn of(first: usize, count: usize) -> Self {
        Self { first, count, stride: 1, is_reversed: false, shift: None }
    }

    /// Python's `begin:end:stride` in a dimension of `size`.
    fn range(begin: Option<i64>, end: Option<i64>, stride: i64, size: usize) -> Result<Self> {
        let (size, is_reversed) = (size as i64, stride < 0);
        let (from, to) = if is_reversed { (size - 1, -1) } else { (0, size) };
        let place = |index: i64| {
            if index < 0 { index + size } else { index }.clamp(from.min(to), from.max(to))
        };
        let (begin, end) = (begin.map_or(from, place), end.map_or(to, place));
        let step = stride.unsigned_abs().min(size.max(1) as u64) as usize;
        let count = (((end - begin) * stride.signum()).max(0) as usize).div_ceil(step);
        let first = match count {
            0 => 0,
            _ if is_reversed => begin as usize - (count - 1) * step,
            _ => begin as usize,
        };
        Ok(Self { first, count, stride: step, is_reversed, shift: None })
    }

    fn single(index: Tensor<'a>, size: usize) -> Result<Self> {
        let Some(index) = known_int(index) else {
            ensure!(size > 0, "it indexes a dimension that is empty");
            let shift = Some(index.less(0).select(index + size, index));
            return Ok(Self { shift, ..Self::of(0, 1) });
        };
        let first = axis(index, size)
            .map_err(|_| error!("index {index} is outside a dimension of {size}"))?;
        Ok(Self::of(first, 1))
    }

    /// From the lowest position to just past the highest.
    fn extent(&self) -> usize {
        (self.count * self.stride).saturating_sub(self.stride - 1)
    }
}

/// One entry between the brackets of Python's `x[...]`.
#[derive(Clone, Copy)]
pub(super) enum Subscript<'a> {
    New,
    Single(Tensor<'a>),
    Range { begin: Option<Tensor<'a>>, end: Option<Tensor<'a>>, stride: i64 },
}

/// From a node's masks and its inputs 1 to 3, with one for each of `rank` dimensions.
pub(super) fn subscripts<'a>(node: &Node<'a>, rank: usize) -> Result<Vec<Subscript<'a>>> {
    let (begins, ends, strides) = (indices(node, 1)?, indices(node, 2)?, node.ints(3)?);
    let count = strides.len();
    let fits = begins.len() == count && ends.len() == count && count < 64;
    ensure!(fits, "its begins, ends and strides differ in length, or are too many");
    let mask = |name| node.attr_or(name, 0i64).map(|mask| move |bit: usize| mask >> bit & 1 == 1);
    let (no_begin, no_end) = (mask("begin_mask")?, mask("end_mask")?);
    let (is_ellipsis, is_new) = (mask("ellipsis_mask")?, mask("new_axis_mask")?);
    let is_single = mask("shrink_axis_mask")?;
    let indexed = (0..count).filter(|&entry| !is_ellipsis(entry) && !is_new(entry)).count();
    ensure!(indexed <= rank, "it has {indexed} indices for a tensor of rank {rank}");

    let mut elided = vec![Subscript::Range { begin: None, end: None, stride: 1 }; rank - indexed];
    let mut all = Vec::new();
    for (entry, stride) in strides.into_iter().enumerate() {
        if is_ellipsis(entry) {
            all.append(&mut elided);
        } else if is_new(entry) {
            all.push(Subscript::New);
        } else if is_single(entry) {
            all.push(Subscript::Single(begins[entry]));
        } else {
            ensure!(stride != 0, "a stride is zero");
            let begin = (!no_begin(entry)).then_some(begins[entry]);
            all.push(Subscript::Range {
                begin,
                end: (!no_end(entry)).then_some(ends[entry]),
                stride,
            });
        }
    }
    all.append(&mut elided);
    Ok(all)
}

/// What Python's `x[...]` picks.
pub(super) struct StridedSlice<'a> {
    spans: Vec<Span<'a>>,
    /// The result's dimensions.
    pub(super) dims: Vec<usize>,
}

impl<'a> StridedSlice<'a> {
    /// From a node's masks and its inputs 1 to 3, for a tensor of `whole`. An index that removes
    /// its dimension may be known only at run time.
    pub(super) fn parse(node: &Node<'a>, whole: &[usize]) -> Result<Self> {
        let bound = |index| known_int(index).ok_or_else(run_time_size);
        let mut slice = Self { spans: Vec::new(), dims: Vec::new() };
        for subscript in subscripts(node, whole.len())? {
            let size = || whole[slice.spans.len()];
            match subscript {
                Subscript::New => slice.dims.push(1),
                Subscript::Single(index) => slice.spans.push(Span::single(index, size())?),
                Subscript::Range { begin, end, stride } => {
                    let (begin, end) = (begin.map(bound).transpose()?, end.map(bound).transpose()?);
                    let span = Span::range(begin, end, stride, size())?;
                    slice.dims.push(span.count);
                    slice.spans.push(span);
                }
            }
        }
        Ok(slice)
    }

    fn each<T>(&self, of: impl Fn(&Span<'a>) -> T) -> Vec<T> {
        self.spans.iter().map(of).collect()
    }

    fn reversed(&self) -> Vec<usize> {
        (0..self.spans.len()).filter(|&dim| self.spans[dim].is_reversed).collect()
    }

    fn starts(&self, x: Tensor<'a>) -> Vec<Tensor<'a>> {
        self.each(|span| span.shift.unwrap_or_else(|| x.tracer().scalar(S32, span.first)))
    }

    pub(super) fn read(&self, mut x: Tensor<'a>) -> Tensor<'a> {
        let is_shifted = self.spans.iter().any(|span| span.shift.is_some());
        if is_shifted {
            x = x.dynamic_slice(&self.starts(x), &self.each(Span::extent));
        }
        let part = x.slice(&self.each(|span| {
            let start = if is_shifted { 0 } else { span.first };
            SliceDim { start, limit: start + span.extent(), stride: span.stride }
        }));
        part.reverse(&self.reversed()).reshape(&self.dims)
    }

    /// `x` with the slice replaced by `values`, which broadcast to it.
    pub(super) fn write(&self, x: Tensor<'a>, values: Tensor<'a>) -> Tensor<'a> {
        let (starts, counts) = (self.starts(x), self.each(|span| span.count));
        let mut block = values.broadcast_to(&self.dims).reshape(&counts).reverse(&self.reversed());
        if counts != self.each(Span::extent) {
            let gaps = self.each(|span| (0, 0, span.stride - 1));
            let is_written =
                x.tracer().full(&Shape::new(Pred, counts), true).pad_interior(false, &gaps);
            let old = x.dynamic_slice(&starts, &self.each(Span::extent));
            block = is_written.select(block.pad_interior(0, &gaps), old);
        }
        x.dynamic_update_slice(block, &starts)
    }
}
