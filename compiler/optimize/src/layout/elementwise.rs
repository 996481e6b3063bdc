//! `f(view(x), y) = view(f(x, unview(y)))`
//!
//! The operand that was computed last decides, since that is the one `f` can be fused with.

use super::View;
use crate::graph::{Graph, Node};
use crate::inspect::Inspect;
use crate::simplify::{SMALL, reshape_broadcast, tile_size};
use firnc_hlo::{Op, Value};
use std::cmp::Reverse;
use std::iter::successors;

/// Merging leaves no longer chains of views than this, but for slices between them.
const MAX_VIEWS: usize = 8;

pub(super) fn sink(graph: &mut Graph, node: &Node) -> Option<Value> {
    let view = leading_view(graph, &node.operands)?;
    let dims = graph.dims(view.source);
    if !node.operands.iter().all(|&operand| follows(graph, &view, operand, &dims)) {
        return None;
    }
    let undo = |&operand: &Value| match view.permutation.is_none() && graph.is_broadcast(operand) {
        true => reshape_broadcast(graph, operand, &dims),
        false => view.undo(graph, operand, &dims),
    };
    let operands: Vec<_> = node.operands.iter().map(undo).collect();
    let result = graph.emit(node.op.clone(), &operands);
    Some(view.apply(graph, result, node.dims()))
}

/// `f(crop(view(x))) = crop(f(view(x)))`, so that `f` can sink further. The shuffle after a transposed
/// convolution ends in such a crop.
pub(super) fn sink_crop(graph: &mut Graph, node: &Node) -> Option<Value> {
    let &cropped = node.operands.iter().find(|&&operand| !graph.is_broadcast(operand))?;
    let Op::Slice(slice) = graph.op(cropped).clone() else { return None };
    let whole = graph.source(cropped);
    let dims = graph.dims(whole);
    let is_cropped_alike =
        |x: Value| graph.op(x) == graph.op(cropped) && graph.dims(graph.source(x)) == dims;
    let widens = |&operand: &Value| match graph.is_broadcast(operand) {
        true => graph.unbroadcast(operand).1.iter().all(|&dim| dims[dim] == node.dims()[dim]),
        false => is_cropped_alike(operand),
    };
    let keeps_most = 2 * graph.count(cropped) > graph.count(whole);
    let is_shuffled = graph.as_reshape(whole).is_some() && is_computed(graph, whole);
    if !keeps_most || !is_shuffled || !node.operands.iter().all(widens) {
        return None;
    }
    let widen = |&operand: &Value| match graph.is_broadcast(operand) {
        true => {
            let (_, varying) = graph.unbroadcast(operand);
            let small = graph.restrict(operand, &varying);
            graph.broadcast(small, &dims, &varying)
        }
        false => graph.source(operand),
    };
    let operands: Vec<_> = node.operands.iter().map(widen).collect();
    let result = graph.emit(node.op.clone(), &operands);
    Some(graph.slice(result, slice))
}

/// The view on the operand whose elements were computed last, if it is worth sinking.
pub(super) fn leading_view(graph: &Graph, operands: &[Value]) -> Option<View> {
    let views =
        |x: Value| successors(Some(x), |&x| Some(View::of(graph, x)?.source)).take(MAX_VIEWS);
    let leader = (operands.iter().copied())
        .filter(|&operand| !has_no_layout(graph, operand))
        .max_by_key(|&operand| (origin(graph, operand), Reverse(views(operand).count())))?;
    let view = View::of(graph, leader)?;
    // Regrouping an argument costs nothing, and its users are better off in their own dimensions.
    let regroups = view.permutation.is_none() && graph.as_unit_reshape(leader).is_none();
    (!regroups || is_computed(graph, leader)).then_some(view)
}

/// Whether `operand` can be laid out like the source of `view` at no loss.
pub(super) fn follows(graph: &Graph, view: &View, operand: Value, dims: &[usize]) -> bool {
    let other = View::of(graph, operand).filter(|other| other.permutation == view.permutation);
    match &view.permutation {
        // One transpose is traded for another only to get the last dimension back.
        Some(permutation) => {
            let moves_last = permutation.last() != Some(&(permutation.len() - 1));
            other.is_some()
                || has_no_layout(graph, operand)
                || (moves_last && is_computed(graph, view.source))
        }
        None if graph.is_broadcast(operand) => {
            let tile = tile_size(graph, operand, dims);
            tile == graph.count(graph.source(operand))
                || (tile <= SMALL && graph.known(operand).is_some())
        }
        None => {
            other.is_some_and(|other| graph.dims(other.source) == dims)
                || graph.literal(operand).is_some()
                || graph.as_transpose(view.source).is_none()
        }
    }
}

/// Whether a value can be had in any layout for free.
fn has_no_layout(graph: &Graph, value: Value) -> bool {
    matches!(graph.op(value), Op::Constant(_) | Op::Iota { .. } | Op::Broadcast { .. })
}

/// The value that holds the elements of `value`, under any views and slices.
fn origin(graph: &Graph, value: Value) -> Value {
    use Op::{DynamicSlice, Reshape, Slice, Transpose};
    let is_view = |x| {
        matches!(graph.op(x), Reshape { .. } | Transpose { .. } | Slice(_) | DynamicSlice { .. })
    };
    let chain = successors(Some(value), |&x| is_view(x).then(|| graph.source(x)));
    chain.take(MAX_VIEWS).last().unwrap_or(value)
}

fn is_computed(graph: &Graph, value: Value) -> bool {
    !matches!(graph.op(origin(graph, value)), Op::Parameter { .. })
}
