//! Ops that put elements in order, or find their place in one.

use super::prelude::*;
use super::scatter::{replace, scatter_rows};

pub(super) const OPS: Table = ops! {
    "ApproxTopK" => approximate_top_k,
    "Bucketize" => bucketize,
    "InTopK" => |node| in_top_k(node, node.tracer().scalar(S64, node.attr::<i64>("k")?)),
    "InTopKV2" => |node| in_top_k(node, node.scalar(2)?),
    "InvertPermutation" => invert_permutation,
    "LowerBound" => |node| bound(node, |entry, value| entry.less(value)),
    "NthElement" => nth_element,
    "TopKV2" => top_k,
    "UpperBound" => |node| bound(node, is_not_above),
};

/// A table no longer than this is scanned, which vectorises, rather than bisected.
const SCANNED_ENTRIES: usize = 32;

/// The same numbers with one kind of zero, so that zeros tie in the total order.
pub(super) fn without_negative_zero(x: Tensor) -> Tensor {
    if x.element().is_float() { x.equal(0).select(0, x) } else { x }
}

fn top_k<'a>(node: &Node<'a>) -> Result<[Tensor<'a>; 2]> {
    let (x, k) = (node.input(0)?, node.size(1)?);
    let (values, positions) = without_negative_zero(x).top_k(k, true);
    // Zeros tie, but each keeps its sign.
    let is_signed = x.element().is_float();
    let values = if is_signed { x.take_along(axis(-1, x.rank())?, positions) } else { values };
    Ok([values, positions.convert(node.attr_or("index_type", S32)?)])
}

/// The answer is exact, as XLA's is on a CPU.
fn approximate_top_k<'a>(node: &Node<'a>) -> Result<[Tensor<'a>; 2]> {
    let x = node.input(0)?;
    let (dim, last) = (axis(node.attr_or("reduction_dimension", -1)?, x.rank())?, x.rank() - 1);
    let mut k = node.attr("k")?;
    if !node.attr_or("aggregate_to_topk", true)? {
        k = candidate_count(node, k, x.dim(dim), if x.rank() == 1 { 1024 } else { 128 })?;
    }
    let (values, positions) = x.move_dim(dim, last).top_k(k, node.attr_or("is_max_k", true)?);
    Ok([values, positions].map(|result| result.move_dim(last, dim)))
}

/// How many of `size` elements XLA keeps, in whole tiles, to hold the best `k` with a given recall.
fn candidate_count(node: &Node, k: usize, size: usize, tile: usize) -> Result<usize> {
    let recall: f64 = node.attr_or("recall_target", 0.95f32.into())?;
    ensure!(recall > 0.0 && recall <= 1.0, "a recall of {recall} is not above 0 and at most 1");
    if size <= tile || k == 1 {
        return Ok(size.min(tile));
    }
    let whole = usize::try_from(node.attr_or("reduction_input_size_override", -1i64)?);
    let needed = (((1.0 - k as f64) / recall.ln()) as usize).clamp(tile, size);
    Ok(match (whole.unwrap_or(size) / needed).checked_ilog2() {
        Some(halvings @ 1..) if recall < 1.0 => {
            let shrinkage = (size / tile).next_power_of_two().min(1 << halvings);
            (size.div_ceil(tile).div_ceil(shrinkage) * tile).min(size)
        }
        _ => size,
    })
}

fn nth_element<'a>(node: &Node<'a>) -> Result<Tensor<'a>> {
    let (x, n, falling) = (node.input(0)?, node.scalar(1)?, node.attr_or("reverse", false)?);
    let last = axis(-1, x.rank())?;
    let length = x.dim(last);
    if !n.is_constant() {
        return Ok(x.sort(last).take(last, if falling { length as i64 - 1 - n } else { n }));
    }
    let n = node.size(1)?;
    ensure!(n < length, "{} has no element {n} in its last dimension", x.shape());
    // Count from the nearer end.
    let (n, falling) = if 2 * n < length { (n, falling) } else { (length - 1 - n, !falling) };
    Ok(x.top_k(n + 1, falling).0.index(last, n))
}

/// A row is never right if it holds a number that is not finite, or if its target is out of range.
fn in_top_k<'a>(node: &Node<'a>, k: Tensor<'a>) -> Result<Tensor<'a>> {
    let [predictions, targets] = node.inputs()?;
    let [_, classes] = predictions.dims_of()?;
    let own = predictions.take_along(1, targets.expand_dims(&[1]));
    let better = predictions.greater(own).convert(S32).sum(&[1]).convert(k.element());
    let is_class = targets.greater_equal(0) & targets.less(classes);
    Ok(better.less(k) & is_class & predictions.is_finite().all(&[1]))
}

fn invert_permutation<'a>(node: &Node<'a>) -> Result<Tensor<'a>> {
    let x = node.input(0)?;
    Ok(scatter_rows(x.zeros_like(), x, node.tracer().iota(&x.shape(), 0), replace))
}

/// Whether an entry of a sorted table comes before the place of a value.
type Precedes<'a> = fn(Tensor<'a>, Tensor<'a>) -> Tensor<'a>;

/// With this, NaN's place is the end.
fn is_not_above<'a>(entry: Tensor<'a>, value: Tensor<'a>) -> Tensor<'a> {
    !value.less(entry)
}

/// For each of a matrix of values, how many entries in the same row of `table` precede it.
pub(super) fn search<'a>(
    table: Tensor<'a>,
    values: Tensor<'a>,
    precedes: Precedes<'a>,
) -> Result<Tensor<'a>> {
    let ([rows, length], [value_rows, _]) = (table.dims_of()?, values.dims_of()?);
    ensure!(rows == value_rows, "{} and {} differ in rows", table.shape(), values.shape());
    let none = table.tracer().zeros(&values.shape().with_element(S32));
    if length <= SCANNED_ENTRIES {
        let vote = |entry| precedes(table.slice_in(1, entry..entry + 1), values).convert(S32);
        return Ok((0..length).fold(none, |count, entry| count + vote(entry)));
    }
    // Settle the count's bits from the highest down.
    Ok((0..=length.ilog2()).rev().fold(none, |count, bit| {
        let more = (count + (1i64 << bit)).min(length);
        precedes(table.take_along(1, more - 1), values).select(more, count)
    }))
}

fn bound<'a>(node: &Node<'a>, precedes: Precedes<'a>) -> Result<Tensor<'a>> {
    let [table, values] = node.inputs()?;
    Ok(search(table, values, precedes)?.convert(node.attr_or("out_type", S32)?))
}

fn bucketize<'a>(node: &Node<'a>) -> Result<Tensor<'a>> {
    let (x, boundaries) = (node.input(0)?, node.attr::<Vec<f64>>("boundaries")?);
    ensure!(boundaries.is_sorted(), "its boundaries are not sorted");
    let element = if x.element() == F64 { F64 } else { F32 };
    let table = node.tracer().vector(element, boundaries).expand_dims(&[0]);
    let values = x.convert(element).reshape(&[1, x.count()]);
    Ok(search(table, values, is_not_above)?.reshape(&x.dims()))
}
