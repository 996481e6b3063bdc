//! Reshapes, transposes and reversals merge with each other, and vanish into broadcasts.

use super::{reshape_broadcast, tile_size};
use crate::dims::{keeps_order, merged, non_unit, positions, preserved, reshape_groups, squeezed};
use crate::graph::Graph;
use crate::inspect::Inspect;
use firnc_base::{argsort, pick};
use firnc_hlo::{Op, Value};

pub(super) fn reshape(graph: &mut Graph, x: Value, dims: &[usize]) -> Option<Value> {
    if graph.dims(x) == dims {
        return Some(x);
    }
    match graph.op(x).clone() {
        Op::Reshape { .. } => Some(graph.reshape(graph.source(x), dims)),
        Op::Broadcast { .. } if tile_size(graph, x, dims) == graph.count(graph.source(x)) => {
            Some(reshape_broadcast(graph, x, dims))
        }
        Op::Iota { shape, dim } => {
            let dim = preserved(&shape.dims, dims).iter().position(|&from| from == Some(dim))?;
            Some(graph.emit(Op::Iota { shape: shape.with_dims(dims), dim }, &[]))
        }
        Op::Transpose { permutation } => reshape_first(graph, graph.source(x), &permutation, dims),
        _ => None,
    }
}

/// `reshape(transpose(x)) = transpose(reshape(x))`, if what is merged was adjacent all along.
fn reshape_first(
    graph: &mut Graph,
    x: Value,
    permutation: &[usize],
    dims: &[usize],
) -> Option<Value> {
    let sizes = graph.dims(x);
    let mut runs = Vec::new();
    for group in reshape_groups(&pick(&sizes, permutation), dims) {
        let run = positions(&pick(permutation, &group.from), &non_unit(&sizes))?;
        if run.array_windows().any(|&[this, next]| next != this + 1) {
            return None;
        }
        runs.push((run[0], group.to));
    }
    runs.sort_unstable();
    // The result's dimensions in the order of `x`. Those of size one stay where they are.
    let mut unmoved = Vec::from_iter(0..dims.len());
    for (slot, dim) in non_unit(dims).into_iter().zip(runs.into_iter().flat_map(|(_, to)| to)) {
        unmoved[slot] = dim;
    }
    let x = graph.reshape(x, &pick(dims, &unmoved));
    Some(graph.transpose(x, &argsort(&unmoved)))
}

pub(super) fn transpose(graph: &mut Graph, x: Value, permutation: &[usize]) -> Option<Value> {
    let sizes = graph.dims(x);
    let dims = pick(&sizes, permutation);
    if keeps_order(permutation, &sizes) {
        return Some(graph.reshape(x, &dims));
    }
    match graph.op(x).clone() {
        Op::Transpose { permutation: inner } => {
            Some(graph.transpose(graph.source(x), &pick(&inner, permutation)))
        }
        Op::Broadcast { mapping, .. } => {
            Some(graph.broadcast(graph.source(x), &dims, &pick(&argsort(permutation), &mapping)))
        }
        Op::Iota { shape, dim } => {
            let iota = Op::Iota { shape: shape.with_dims(dims), dim: argsort(permutation)[dim] };
            Some(graph.emit(iota, &[]))
        }
        // transpose(reshape(transpose(x))) = reshape(transpose(x)), if the reshape only merges.
        Op::Reshape { .. } => {
            let inner = graph.source(x);
            graph.as_transpose(inner)?;
            let inner_sizes = graph.dims(inner);
            let sources = merged(&inner_sizes, &sizes)?;
            let moved: Vec<_> = permutation.iter().flat_map(|&dim| sources[dim].clone()).collect();
            let inner = graph.reshape(inner, &squeezed(&inner_sizes));
            let inner = graph.transpose(inner, &positions(&moved, &non_unit(&inner_sizes))?);
            Some(graph.reshape(inner, &dims))
        }
        _ => None,
    }
}

/// Reversing does nothing along a dimension that does not vary, or when it is done twice.
pub(super) fn reverse(graph: &mut Graph, x: Value, dims: &[usize]) -> Option<Value> {
    let (source, inner) = match graph.op(x) {
        Op::Reverse { dims } => (graph.source(x), dims.clone()),
        _ => (x, Vec::new()),
    };
    let (_, mut reversed) = graph.unbroadcast(source);
    reversed.retain(|dim| dims.contains(dim) != inner.contains(dim));
    if reversed.is_empty() {
        return Some(source);
    }
    (source != x || reversed != dims).then(|| graph.emit(Op::Reverse { dims: reversed }, &[source]))
}
