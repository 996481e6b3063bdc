//! XLA's own operations. As there, a slice that is as large as a bound takes the whole dimension.

use super::equation::{carry, carry_filled, letter};
use super::rerun::{all_bounded, entries, rerun, rerun_all, total_order_ends};
use super::windows::steps;
use crate::bounded::{Bounded, Size};
use crate::ops::prelude::*;
use crate::ops::xla::{convolution_form, dot_dims, indexing, reduced_window};
use firnc_hlo::{GeneralIndexing, other_dims};

pub(super) const RULES: Table = ops! {
    "XlaBroadcastHelper" => match_ranks,
    "XlaConv" | "XlaConvV2" => convolution,
    "XlaDot" | "XlaDotV2" => dot,
    "XlaDynamicSlice" => dynamic_slice,
    "XlaDynamicUpdateSlice" => dynamic_update_slice,
    "XlaGather" => gather,
    "XlaKeyValueSort" => |node| carry_filled(node, "...,...->...,...", sorting_last),
    "XlaPad" => pad,
    "XlaReduce" | "XlaVariadicReduce" | "XlaVariadicReduceV2" => reduce,
    "XlaReduceWindow" => |node| {
        let x = node.bounded(0)?;
        let sizes = x.sizes.iter().zip(reduced_window(node)?);
        let sizes = sizes.map(|(size, along)| size.map(|size| steps(size, &along))).collect();
        rerun(node, &[(0, x.filled(node.scalar(1)?))], sizes)
    },
    "XlaScatter" => scatter,
    "XlaSort" => |node| carry_filled(node, "...->...", sorting_last),
    "XlaVariadicSort" => sort,
};

fn sorting_last<'a>(keys: &Bounded<'a>) -> Tensor<'a> {
    keys.filled(total_order_ends(keys.padded.element())[1])
}

fn match_ranks<'a>(node: &Node<'a>) -> Result<Vec<Bounded<'a>>> {
    let (inputs, mapping) = (all_bounded(node, 0..2)?, node.sizes(2)?);
    let results = rerun_all(node, &[(0, inputs[0].padded), (1, inputs[1].padded)])?;
    let sized = |(x, y): (Bounded<'a>, Tensor<'a>)| {
        if x.rank() == y.rank() {
            return Bounded::new(y, x.sizes);
        }
        let places = mapping.iter().zip(x.sizes);
        Ok(places.fold(y.into(), |y: Bounded, (&dim, size)| y.with_size(dim, size)))
    };
    inputs.into_iter().zip(results).map(sized).collect()
}

fn dot<'a>(node: &Node<'a>) -> Result<Vec<Bounded<'a>>> {
    let (dims, [left, right]) =
        (dot_dims(node)?, [node.bounded(0)?.rank(), node.bounded(1)?.rank()]);
    let pairs = [&dims.lhs_batch[..], &dims.lhs_contracting].concat();
    let pairs = pairs.into_iter().zip([&dims.rhs_batch[..], &dims.rhs_contracting].concat());
    let name = |dim| pairs.clone().find(|pair| pair.1 == dim).map_or(left + dim, |pair| pair.0);
    let free = dims.lhs_free(left).into_iter().chain(dims.rhs_free(right).into_iter().map(name));
    let result: String = dims.lhs_batch.iter().copied().chain(free).map(letter).collect();
    let (lhs, rhs): (String, String) =
        ((0..left).map(letter).collect(), (0..right).map(name).map(letter).collect());
    carry(node, &format!("{lhs},{rhs}->{result}"))
}

fn convolution<'a>(node: &Node<'a>) -> Result<Bounded<'a>> {
    let (x, kernel) = (node.bounded(0)?, node.bounded(1)?);
    let form = convolution_form(node, kernel.padded)?;
    let y = Bounded::from(rerun_all(node, &[(0, x.filled(0)), (1, kernel.filled(0))])?[0]);
    let spatial = form.window.len();
    let is_open = |x: &Bounded, dims: &[usize]| dims.iter().any(|&dim| x.sizes[dim].is_some());
    let has_open_features = kernel.is_open() || is_open(&x, &form.input[spatial + 1..]);
    let fits = form.batch_groups == 1
        && (form.feature_groups == 1 || !has_open_features)
        && !is_open(&kernel, &form.kernel[..spatial]);
    ensure!(fits, "the shape of its kernel or of its groups depends on the data");
    let windows = form.input[1..].iter().zip(&form.window);
    let windows = windows.map(|(&dim, along)| x.sizes[dim].map(|size| steps(size, along)));
    let features = kernel.sizes[form.kernel[spatial + 1]];
    let sizes = [x.sizes[form.input[0]]].into_iter().chain(windows).chain([features]);
    Ok(form.output.iter().zip(sizes).fold(y, |y, (&dim, size)| y.with_size(dim, size)))
}

fn pad<'a>(node: &Node<'a>) -> Result<Bounded<'a>> {
    let x = node.bounded(0)?;
    let y = rerun_all(node, &[(0, x.filled(node.scalar(1)?))])?[0];
    let (low, high, gaps) = (node.ints(2)?, node.ints(3)?, node.ints(4)?);
    let size = |dim: usize| {
        let spread = (x.sizes[dim]? * (gaps[dim] + 1) - gaps[dim]).max(0);
        Some((spread + (low[dim] + high[dim])).max(0))
    };
    Bounded::new(y, (0..x.rank()).map(size).collect())
}

/// The first `count` inputs, with the bounds and sizes of the first.
fn alike<'a>(node: &Node<'a>, count: usize) -> Result<Vec<Bounded<'a>>> {
    let first = node.bounded(0)?;
    (0..count.max(1)).map(|index| node.bounded(index)?.fitted(&first)).collect()
}

fn reduce<'a>(node: &Node<'a>) -> Result<Vec<Bounded<'a>>> {
    let operands = alike(node, node.input_count() / 2)?;
    let dims: Vec<usize> = node.attr("dimensions_to_reduce")?;
    let filled = |(index, x): (usize, &Bounded<'a>)| {
        Ok((index, x.filled_along(&dims, node.scalar(operands.len() + index)?)))
    };
    let inputs = operands.iter().enumerate().map(filled).collect::<Result<Vec<_>>>()?;
    let kept = other_dims(operands[0].rank(), &dims);
    let sizes = Vec::from_iter(kept.into_iter().map(|dim| operands[0].sizes[dim]));
    rerun_all(node, &inputs)?.into_iter().map(|y| Bounded::new(y, sizes.clone())).collect()
}

/// One more operand tells the padding apart, and it goes last.
fn sort<'a>(node: &Node<'a>) -> Result<Vec<Bounded<'a>>> {
    let count = node.input_count().saturating_sub(1);
    let (operands, comparator) = (alike(node, count)?, node.attr("comparator")?);
    let first = &operands[0];
    let is_real = first.clone().map(|x| x.convert(Pred).full_like(true)).filled(false);
    let all = Vec::from_iter(operands.iter().map(|x| x.padded).chain([is_real]));
    let sorted = node.tracer().sort(&all, node.axis(count, first.rank())?, |a, b| {
        let pairs = Vec::from_iter((0..count).flat_map(|operand| [a[operand], b[operand]]));
        let before = node.tracer().attempt_all(1, || node.call_on_tensors(comparator, &pairs));
        before.into_iter().fold(a[count], |is_real, before| is_real & (before | !b[count]))
    });
    sorted[..count].iter().map(|&y| Bounded::new(y, first.sizes.clone())).collect()
}

/// The size of a slice of `length` along `dim`.
fn slice_size<'a>(x: &Bounded<'a>, dim: usize, length: usize) -> Size<'a> {
    x.open_size(dim).filter(|_| length == x.padded.dim(dim))
}

/// The last place at which a slice of `lengths` can start, in each of `dims`.
fn last_starts<'a>(x: &Bounded<'a>, dims: &[usize], lengths: &[usize]) -> Result<Tensor<'a>> {
    let fits = lengths.len() == x.rank() && dims.iter().all(|&dim| dim < x.rank());
    ensure!(fits, "{lengths:?} is not a slice of an array of rank {}", x.rank());
    let lasts = Vec::from_iter(dims.iter().map(|&dim| (x.size(dim) - lengths[dim]).convert(S64)));
    Ok(x.padded.tracer().stack(&lasts, 0))
}

/// Input `index`, which holds starts, kept to the real elements.
fn starts<'a>(node: &Node<'a>, index: usize, lengths: &[usize]) -> Result<(usize, Tensor<'a>)> {
    let (x, starts) = (node.bounded(0)?, node.input(index)?);
    let all = Vec::from_iter(0..entries(starts)?.len());
    Ok((index, starts.convert(S64).min(last_starts(&x, &all, lengths)?)))
}

fn dynamic_slice<'a>(node: &Node<'a>) -> Result<Bounded<'a>> {
    let (x, lengths) = (node.bounded(0)?, node.sizes(2)?);
    let sizes = lengths.iter().enumerate().map(|(dim, &length)| slice_size(&x, dim, length));
    rerun(node, &[(0, x.padded), starts(node, 1, &lengths)?], sizes.collect())
}

fn dynamic_update_slice<'a>(node: &Node<'a>) -> Result<Bounded<'a>> {
    let (x, update) = (node.bounded(0)?, node.bounded(1)?);
    let lengths = update.padded.dims();
    let is_whole = |dim: usize| slice_size(&x, dim, lengths[dim]).is_some();
    ensure!(update.open_dims().into_iter().all(is_whole), "the update's size depends on the data");
    rerun(node, &[(0, x.padded), (1, update.padded), starts(node, 2, &lengths)?], x.sizes)
}

/// For each dimension of a gather's result or of a scatter's updates, its size if it is open. The
/// windows have `lengths` in the operand's dimensions.
fn window_and_batch<'a>(
    [x, indices]: &[Bounded<'a>; 2],
    indexing: &GeneralIndexing,
    lengths: impl Fn(usize, usize) -> usize,
) -> Result<Vec<Size<'a>>> {
    let vector = indexing.index_vector_dim;
    let batch = other_dims(indices.rank(), &[vector]).into_iter();
    let mut sizes = Vec::from_iter(batch.map(|dim| indices.sizes[dim]));
    let dropped = [&indexing.dims.collapsed[..], &indexing.operand_batch].concat();
    for (&place, dim) in indexing.dims.window.iter().zip(other_dims(x.rank(), &dropped)) {
        ensure!(place <= sizes.len(), "its window's dimensions are not in order");
        sizes.insert(place, slice_size(x, dim, lengths(place, dim)));
    }
    Ok(sizes)
}

/// The operand and the indices. An index vector's length is the same in every run.
fn indexed<'a>(node: &Node<'a>, indexing: &GeneralIndexing) -> Result<[Bounded<'a>; 2]> {
    let (mut indices, vector) = (node.bounded(1)?, indexing.index_vector_dim);
    if indices.open_size(vector).is_some() {
        indices = indices.with_bound(vector, indexing.dims.indexed.len()).with_size(vector, None);
    }
    Ok([node.bounded(0)?, indices])
}

fn gather<'a>(node: &Node<'a>) -> Result<Bounded<'a>> {
    let (indexing, lengths) = (indexing(node)?, node.sizes(2)?);
    let both = indexed(node, &indexing)?;
    let (starts, dims) = indexing.normalize(both[1].padded)?;
    let starts = starts.convert(S64).min(last_starts(&both[0], &dims.indexed, &lengths)?);
    let sizes = window_and_batch(&both, &indexing, |_, dim| lengths[dim])?;
    Bounded::new(both[0].padded.gather(starts, &dims, &lengths), sizes)
}

/// An index in the padding is made -1, which drops its update.
fn scatter<'a>(node: &Node<'a>) -> Result<Bounded<'a>> {
    let (indexing, updates) = (indexing(node)?, node.bounded(2)?);
    let both = indexed(node, &indexing)?;
    let sizes = window_and_batch(&both, &indexing, |place, _| updates.padded.dim(place))?;
    let is_covered = |dim: usize| sizes.get(dim).is_some_and(Option::is_some);
    ensure!(
        updates.open_dims().into_iter().all(is_covered),
        "the updates' size depends on the data"
    );
    let [x, indices] = both;
    let indices = indices.map(|indices| indices.convert(S64)).filled(-1);
    rerun(node, &[(0, x.padded), (1, indices), (2, updates.padded)], x.sizes)
}
