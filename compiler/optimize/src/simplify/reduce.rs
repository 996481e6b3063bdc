//! Reductions that are simpler than they look. Those with several results are left alone.

use super::arithmetic::is_identity;
use crate::graph::{Graph, Node};
use crate::inspect::Inspect;
use firnc_base::{BinaryOp, pick};
use firnc_hlo::{Op, Region, Value, WindowDim, other_dims};

pub(super) fn reduce(
    graph: &mut Graph,
    node: &Node,
    dims: &[usize],
    reducer: &Region,
) -> Option<Value> {
    let &[x, initial] = &node.operands[..] else { return None };
    let op = reducer.as_binary()?;
    let is_plain_sum = op == BinaryOp::Add && graph.is(initial, 0.0);
    if !is_plain_sum && !is_identity(graph, op, initial) {
        return None;
    }
    // A reduction of one element is that element.
    if graph.count(x) == node.shape().count() {
        return Some(graph.reshape(x, node.dims()));
    }
    // reduce(reduce(x)) = reduce(x)
    let Op::Reduce { dims: inner, reducer: inner_reducer } = graph.op(x) else { return None };
    let &[source, inner_initial] = graph.operands(x) else { return None };
    if inner_reducer.as_binary() != Some(op) || inner_initial != initial || !graph.is_sole_use(x) {
        return None;
    }
    let kept = other_dims(graph.shape(source).rank(), inner);
    let mut dims = [inner.clone(), pick(&kept, dims)].concat();
    dims.sort_unstable();
    Some(graph.emit(Op::Reduce { dims, reducer: reducer.clone() }, &[source, initial]))
}

/// A window that takes either one element or all of each dimension is a plain reduction.
pub(super) fn window(
    graph: &mut Graph,
    node: &Node,
    window: &[WindowDim],
    reducer: &Region,
) -> Option<Value> {
    let sizes = graph.dims(node.operands[0]);
    let mut dims = Vec::new();
    for (dim, (window, &size)) in window.iter().zip(&sizes).enumerate() {
        let takes_all = node.dims()[dim] == 1
            && (window.base_dilation, window.dilation) == (1, 1)
            && window.low >= 0
            && window.high >= 0
            && window.size >= window.low as usize + size;
        match *window == WindowDim::of_size(1) {
            true => {}
            false if takes_all => dims.push(dim),
            false => return None,
        }
    }
    let reduced = graph.emit(Op::Reduce { dims, reducer: reducer.clone() }, &node.operands);
    Some(graph.reshape(reduced, node.dims()))
}
