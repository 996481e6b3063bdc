//! Dots and convolutions that are simpler than they look.

use crate::dims::product;
use crate::graph::{Graph, Node};
use crate::inspect::Inspect;
use firnc_base::pick;
use firnc_hlo::{Convolution, DotDims, Value};

/// A dot that sums one term is a product of broadcasts.
pub(super) fn dot(graph: &mut Graph, node: &Node, dims: &DotDims) -> Option<Value> {
    let &[lhs, rhs] = &node.operands[..] else { return None };
    if product(&pick(&graph.dims(lhs), &dims.lhs_contracting)) != 1 {
        return None;
    }
    let rows = dims.lhs_free(graph.shape(lhs).rank());
    let columns = dims.rhs_free(graph.shape(rhs).rank());
    let mut spread = |x: Value, batch: &[usize], free: &[usize], first_free: usize| {
        let x = graph.restrict(x, &[batch, free].concat());
        let mapping: Vec<_> = (0..batch.len()).chain(first_free..first_free + free.len()).collect();
        graph.broadcast(x, node.dims(), &mapping)
    };
    let lhs = spread(lhs, &dims.lhs_batch, &rows, dims.lhs_batch.len());
    let rhs = spread(rhs, &dims.rhs_batch, &columns, dims.lhs_batch.len() + rows.len());
    Some(graph.multiply(lhs, rhs))
}

/// A convolution whose kernel is as large as its input is a dot.
pub(super) fn convolution(graph: &mut Graph, node: &Node, details: &Convolution) -> Option<Value> {
    let &[input, kernel] = &node.operands[..] else { return None };
    let sizes = graph.dims(input);
    let covers = details.window.iter().zip(&sizes[1..]).all(|(window, &size)| {
        let is_dense = size == 1 || (window.dilation, window.base_dilation) == (1, 1);
        window.size == size && (window.low, window.high) == (0, 0) && is_dense
    });
    if !covers || details.feature_groups != 1 {
        return None;
    }
    let depth = product(&sizes[1..]);
    let rows = graph.reshape(input, &[sizes[0], depth]);
    let weights = graph.reshape(kernel, &[depth, graph.count(kernel) / depth]);
    let dot = graph.dense(rows, weights);
    Some(graph.reshape(dot, node.dims()))
}
