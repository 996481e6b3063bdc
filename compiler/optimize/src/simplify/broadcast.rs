//! Broadcasts come as late as they can, so that work is done on the small array.

use crate::dims::{non_unit, product, reshape_groups, squeezed};
use crate::graph::{Graph, Node};
use crate::inspect::Inspect;
use firnc_base::{Literal, Shape, pick};
use firnc_hlo::{Op, Value};

/// `{c, c, ...} = broadcast(c)`
pub(super) fn splat(graph: &mut Graph, literal: &Literal) -> Option<Value> {
    let Shape { element, dims } = literal.shape();
    if literal.shape().count() <= 1 || !literal.is_splat() {
        return None;
    }
    let first = Literal::from_bytes(Shape::scalar(*element), &literal.bytes()[..element.bytes()]);
    let scalar = graph.constant(first);
    Some(graph.broadcast(scalar, dims, &[]))
}

pub(super) fn broadcast(
    graph: &mut Graph,
    x: Value,
    dims: &[usize],
    mapping: &[usize],
) -> Option<Value> {
    if graph.count(x) == product(dims) {
        return Some(graph.reshape(x, dims));
    }
    match graph.op(x).clone() {
        // broadcast(broadcast(x)) = broadcast(x)
        Op::Broadcast { mapping: inner, .. } => {
            Some(graph.broadcast(graph.source(x), dims, &pick(mapping, &inner)))
        }
        // broadcast(iota) = iota
        Op::Iota { shape, dim } => {
            Some(graph.emit(Op::Iota { shape: shape.with_dims(dims), dim: mapping[dim] }, &[]))
        }
        Op::Constant(_) => without_unit_dims(graph, x, dims, mapping),
        // broadcast(reshape(x)) = broadcast(x), if the reshape is of unit dimensions.
        Op::Reshape { .. } => {
            let source = graph.as_unit_reshape(x)?;
            let varying = pick(mapping, &non_unit(&graph.dims(x)));
            match with_unit_dims(&graph.dims(source), &varying, dims) {
                Some(mapping) => Some(graph.broadcast(source, dims, &mapping)),
                None => without_unit_dims(graph, x, dims, mapping),
            }
        }
        _ => None,
    }
}

fn without_unit_dims(
    graph: &mut Graph,
    x: Value,
    dims: &[usize],
    mapping: &[usize],
) -> Option<Value> {
    let sizes = graph.dims(x);
    sizes.contains(&1).then(|| {
        let x = graph.reshape(x, &squeezed(&sizes));
        graph.broadcast(x, dims, &pick(mapping, &non_unit(&sizes)))
    })
}

/// Extends `varying` to a mapping for all of `sizes`, if `dims` has unit dimensions to match.
fn with_unit_dims(sizes: &[usize], varying: &[usize], dims: &[usize]) -> Option<Vec<usize>> {
    let mut varying = varying.iter().copied();
    let mut mapping: Vec<usize> = Vec::new();
    for &size in sizes {
        let next = mapping.last().map_or(0, |last| last + 1);
        let dim =
            if size == 1 { (next..dims.len()).find(|&d| dims[d] == 1) } else { varying.next() };
        mapping.push(dim.filter(|&dim| dim >= next)?);
    }
    Some(mapping)
}

/// `f(broadcast(x), broadcast(y)) = broadcast(f(x, y))`
pub(super) fn elementwise_first(graph: &mut Graph, node: &Node) -> Option<Value> {
    let mut kept = Vec::new();
    for &operand in &node.operands {
        let Op::Broadcast { mapping, .. } = graph.op(operand) else { return None };
        kept.extend(mapping);
    }
    kept.sort_unstable();
    kept.dedup();
    if product(&pick(node.dims(), &kept)) == node.shape().count() {
        return None;
    }
    let operands: Vec<_> = node.operands.iter().map(|&x| graph.restrict(x, &kept)).collect();
    let small = graph.emit(node.op.clone(), &operands);
    Some(graph.broadcast(small, node.dims(), &kept))
}

/// The dimensions, before and after a reshape to `dims`, that `x` cannot be broadcast along.
fn tile_dims(graph: &Graph, x: Value, dims: &[usize]) -> (Vec<usize>, Vec<usize>) {
    let (_, varying) = graph.unbroadcast(x);
    let mut groups = reshape_groups(&graph.dims(x), dims);
    groups.retain(|group| group.from.iter().any(|dim| varying.contains(dim)));
    let from = groups.iter().flat_map(|group| &group.from).copied().collect();
    (from, groups.into_iter().flat_map(|group| group.to).collect())
}

/// How many elements the operand of [`reshape_broadcast`]'s result has.
pub(crate) fn tile_size(graph: &Graph, x: Value, dims: &[usize]) -> usize {
    product(&pick(dims, &tile_dims(graph, x, dims).1))
}

/// `reshape(broadcast(x)) = broadcast(reshape(x'))`, where `x'` is `x` repeated along the
/// dimensions that the reshape mixes with its own.
pub(crate) fn reshape_broadcast(graph: &mut Graph, x: Value, dims: &[usize]) -> Value {
    let (from, to) = tile_dims(graph, x, dims);
    let tile = graph.restrict(x, &from);
    let tile = graph.reshape(tile, &pick(dims, &to));
    graph.broadcast(tile, dims, &to)
}
