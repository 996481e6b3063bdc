//! A slice looks through whatever only placed the elements that it takes, and moves ahead of work
//! that it would mostly discard.

use super::clamped_start;
use crate::dims::product;
use crate::emit::whole;
use crate::graph::Graph;
use crate::inspect::Inspect;
use crate::product::{as_dot, output_dims};
use firnc_base::pick;
use firnc_hlo::{Op, PadDim, SliceDim, Value};
use std::ops::Range;

pub(super) fn slice(
    graph: &mut Graph,
    x: Value,
    slice: &[SliceDim],
    dims: &[usize],
) -> Option<Value> {
    if graph.dims(x) == dims {
        return Some(x);
    }
    let tight: Vec<_> =
        slice.iter().zip(dims).map(|(s, &n)| strided(s.start, s.stride, n)).collect();
    if tight != slice {
        return Some(graph.slice(x, tight));
    }
    match graph.op(x).clone() {
        Op::Slice(inner) => {
            let compose = |((outer, inner), &count): ((&SliceDim, SliceDim), &usize)| {
                strided(
                    inner.start + outer.start * inner.stride,
                    outer.stride * inner.stride,
                    count,
                )
            };
            let slice = slice.iter().zip(inner).zip(dims).map(compose).collect();
            Some(graph.slice(graph.source(x), slice))
        }
        Op::Broadcast { mapping, .. } => {
            let source = graph.slice(graph.source(x), pick(slice, &mapping));
            Some(graph.broadcast(source, dims, &mapping))
        }
        Op::Concatenate { dim } => of_concatenation(graph, x, dim, slice),
        Op::Pad(padding) => of_pad(graph, x, &padding, slice, dims),
        Op::DynamicUpdateSlice => of_update(graph, x, slice),
        // The rest do less work, which pays if most of it would be thrown away.
        _ if !graph.is_sole_use(x) || 2 * product(dims) > graph.count(x) => None,
        Op::Dot(_) => of_dot(graph, x, slice),
        op if op.is_elementwise() => {
            let operands = graph.operands(x).to_vec();
            let operands: Vec<_> = operands.iter().map(|&x| graph.slice(x, slice.into())).collect();
            Some(graph.emit(op, &operands))
        }
        _ => None,
    }
}

/// The one spelling of `count` elements from `start`, `stride` apart.
pub(super) fn strided(start: usize, stride: usize, count: usize) -> SliceDim {
    let stride = if count == 1 { 1 } else { stride };
    SliceDim { start, limit: start + (count - 1) * stride + 1, stride }
}

/// Which of the elements that `slice` takes are in `range`, and the slice of `range` that they are.
fn overlap(slice: SliceDim, range: Range<usize>) -> Option<(Range<usize>, SliceDim)> {
    let before =
        |end: usize| end.min(slice.limit).saturating_sub(slice.start).div_ceil(slice.stride);
    let taken = before(range.start)..before(range.end);
    let start = (slice.start + taken.start * slice.stride).checked_sub(range.start)?;
    (!taken.is_empty()).then(|| (taken.clone(), strided(start, slice.stride, taken.len())))
}

/// `slice(concatenate(a, b, c)) = concatenate(slice(b), slice(c))`
fn of_concatenation(graph: &mut Graph, x: Value, dim: usize, slice: &[SliceDim]) -> Option<Value> {
    if !graph.memo.piece_ends.contains_key(&x) {
        let ends = graph.operands(x).iter().scan(0, |end, &piece| {
            *end += graph.shape(piece).dims[dim];
            Some(*end)
        });
        let ends = ends.collect();
        graph.memo.piece_ends.insert(x, ends);
    }
    let ends = &graph.memo.piece_ends[&x];
    let first = ends.partition_point(|&end| end <= slice[dim].start);
    let last = ends.partition_point(|&end| end < slice[dim].limit);
    if first != last && !graph.is_sole_use(x) {
        return None;
    }
    let part = |index: usize| {
        let piece = graph.operands(x)[index];
        let range = ends[index] - graph.shape(piece).dims[dim]..ends[index];
        let mut slice = slice.to_vec();
        slice[dim] = overlap(slice[dim], range)?.1;
        Some((piece, slice))
    };
    let parts: Vec<_> = (first..=last).filter_map(part).collect();
    let pieces: Vec<_> = parts.into_iter().map(|(piece, part)| graph.slice(piece, part)).collect();
    Some(graph.concatenate(&pieces, dim))
}

/// `slice(x · y) = slice(x) · slice(y)`
fn of_dot(graph: &mut Graph, dot: Value, slice: &[SliceDim]) -> Option<Value> {
    let mut factors = as_dot(graph, dot)?;
    for side in 0..2 {
        let (outputs, own) = output_dims(graph, &factors, side);
        let mut part = whole(&graph.dims(factors[side].value));
        own.into_iter().zip(outputs).for_each(|(own, output)| part[own] = slice[output]);
        factors[side].value = graph.slice(factors[side].value, part);
    }
    Some(graph.dot(factors))
}

/// `slice(pad(x)) = pad(slice(x))`, with what is left of the padding.
fn of_pad(
    graph: &mut Graph,
    padded: Value,
    padding: &[PadDim],
    slice: &[SliceDim],
    dims: &[usize],
) -> Option<Value> {
    let &[x, fill] = graph.operands(padded) else { return None };
    if padding.iter().any(|pad| pad.interior > 0) {
        return None;
    }
    let (mut inner, mut rest) = (Vec::new(), Vec::new());
    for (dim, size) in graph.dims(x).into_iter().enumerate() {
        let low = padding[dim].low;
        let Some((taken, part)) = overlap(slice[dim], low..low + size) else {
            return Some(graph.broadcast(fill, dims, &[]));
        };
        inner.push(part);
        rest.push(PadDim { low: taken.start, high: dims[dim] - taken.end, interior: 0 });
    }
    let is_inside = rest.iter().all(|&pad| pad == PadDim::default());
    (is_inside || graph.is_sole_use(padded)).then(|| {
        let x = graph.slice(x, inner);
        graph.emit(Op::Pad(rest), &[x, fill])
    })
}

/// A slice of an update at a constant place reads the update, or else what was there before.
fn of_update(graph: &mut Graph, updated: Value, slice: &[SliceDim]) -> Option<Value> {
    let [x, update, starts @ ..] = &graph.operands(updated).to_vec()[..] else { return None };
    let (sizes, window) = (graph.dims(*x), graph.dims(*update));
    let mut inner = Vec::new();
    let mut is_inside = true;
    for (dim, &start) in starts.iter().enumerate() {
        let start = clamped_start(graph.splat(start)?, sizes[dim], window[dim]);
        let Some((_, part)) = overlap(slice[dim], start..start + window[dim]) else {
            return Some(graph.slice(*x, slice.to_vec()));
        };
        is_inside &= start <= slice[dim].start && slice[dim].limit <= start + window[dim];
        inner.push(part);
    }
    is_inside.then(|| graph.slice(*update, inner))
}
