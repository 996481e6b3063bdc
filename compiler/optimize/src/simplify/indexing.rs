//! Indexing by values becomes plainer indexing: a gather a dynamic slice, and either a slice.

use super::slice::strided;
use crate::emit::whole;
use crate::graph::{Graph, Node};
use crate::inspect::Inspect;
use firnc_base::{Number, Shape, argsort, pick};
use firnc_hlo::{IndexingDims, Op, SliceDim, Value, other_dims};

/// Each run becomes a kernel, so there may be only so many, and they must be this long on average.
const MAX_RUNS: usize = 48;
const LEAST_RUN: usize = 8;

/// Where a window starts that is asked to start at `start`.
pub(crate) fn clamped_start(start: Number, size: usize, window: usize) -> usize {
    start.to_f64().clamp(0.0, (size - window) as f64) as usize
}

pub(super) fn dynamic_slice(
    graph: &mut Graph,
    x: Value,
    starts: &[Value],
    sizes: &[usize],
) -> Option<Value> {
    let (dims, (_, varying)) = (graph.dims(x), graph.unbroadcast(x));
    let range = |dim: usize| {
        let matters = sizes[dim] < dims[dim] && varying.contains(&dim);
        let start = if matters { graph.splat(starts[dim])? } else { 0.into() };
        let start = clamped_start(start, dims[dim], sizes[dim]);
        Some(SliceDim::range(start..start + sizes[dim]))
    };
    let slice = (0..dims.len()).map(range).collect::<Option<_>>()?;
    Some(graph.slice(x, slice))
}

pub(super) fn gather(
    graph: &mut Graph,
    node: &Node,
    dims: &IndexingDims,
    sizes: &[usize],
) -> Option<Value> {
    let &[x, indices] = &node.operands[..] else { return None };
    if graph.count(indices) == dims.indexed.len() {
        let window = one_window(graph, x, indices, dims, sizes);
        return Some(graph.reshape(window, node.dims()));
    }
    // gather(x, {a, a + s, a + 2s, ...}) = x[a::s], and a few runs are as many slices.
    let (&[dim], size) = (&dims.indexed[..], |dim: usize| graph.dims(x)[dim]) else { return None };
    (sizes[dim] == 1).then_some(())?;
    let parts = match progression(graph, indices, size(dim)) {
        Some(part) => vec![part],
        None => runs(graph, indices, size(dim)).filter(|_| gathers_lanes(sizes, dim))?,
    };
    let slice = |part| {
        let mut slice = whole(sizes);
        slice[dim] = part;
        graph.slice(x, slice)
    };
    let parts = Vec::from_iter(parts.into_iter().map(slice));
    let taken = graph.concatenate(&parts, dim);

    // The result's dimensions in the order of `taken`, where the indices run along `dim`.
    let kept = other_dims(sizes.len(), &dims.collapsed);
    let (before, after) = dims.window.split_at(kept.partition_point(|&other| other < dim));
    let unmoved = [before, &other_dims(node.dims().len(), &dims.window), after].concat();
    let taken = graph.reshape(taken, &pick(node.dims(), &unmoved));
    Some(graph.transpose(taken, &argsort(&unmoved)))
}

/// The dynamic slice at the only index vector.
fn one_window(
    graph: &mut Graph,
    x: Value,
    indices: Value,
    dims: &IndexingDims,
    sizes: &[usize],
) -> Value {
    let zero = graph.full(&Shape::scalar(graph.shape(indices).element), 0);
    let vector = graph.reshape(indices, &[dims.indexed.len()]);
    let mut operands = [vec![x], vec![zero; sizes.len()]].concat();
    for (position, &dim) in dims.indexed.iter().enumerate() {
        let start = graph.slice_in(vector, 0, position..position + 1);
        operands[1 + dim] = graph.reshape(start, &[]);
    }
    graph.emit(Op::DynamicSlice { sizes: sizes.to_vec() }, &operands)
}

/// The slice of `size` elements that `indices` pick, if they rise evenly.
fn progression(graph: &Graph, indices: Value, size: usize) -> Option<SliceDim> {
    let count = graph.count(indices);
    if let Op::Iota { shape, dim } = graph.op(indices) {
        let fits = Number::from(count - 1).convert(shape.element).to_u64() == count as u64 - 1;
        return (shape.dims[*dim] == count && count <= size && fits).then(|| strided(0, 1, count));
    }
    let literal = graph.literal(indices)?;
    let at = |position: usize| clamped_start(literal.number(position), size, 1);
    let (start, stride) = (at(0), at(1).checked_sub(at(0)).filter(|&stride| stride > 0)?);
    (0..count).all(|i| at(i) == start + i * stride).then(|| strided(start, stride, count))
}

/// Whether the elements of a vector would be loaded one by one.
fn gathers_lanes(sizes: &[usize], dim: usize) -> bool {
    sizes[dim..].iter().all(|&size| size == 1)
}

/// The runs of consecutive elements that `indices` pick, if they are few and long.
fn runs(graph: &Graph, indices: Value, size: usize) -> Option<Vec<SliceDim>> {
    let starts = graph.literal(indices)?.numbers().map(|start| clamped_start(start, size, 1));
    let starts = Vec::from_iter(starts);
    let runs = starts.chunk_by(|a, b| a + 1 == *b);
    let range = |run: &[usize]| SliceDim::range(run[0]..run[0] + run.len());
    (runs.clone().count() <= MAX_RUNS.min(starts.len() / LEAST_RUN))
        .then(|| runs.map(range).collect())
}
