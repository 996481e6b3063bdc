//! Removes operations on arrays that have no elements. Such arrays are left only as the entry's
//! parameters, as a custom call's results, and as constants for results and custom calls.

use super::contains;
use crate::graph::{Graph, Node, map_regions, rebuild};
use crate::inspect::Inspect;
use firnc_base::{Literal, Shape};
use firnc_hlo::{Computation, IndexingDims, Op, Value};

pub(crate) fn remove_empty(computation: Computation) -> Computation {
    if !contains(&computation, &|instruction| instruction.shapes.iter().any(is_empty)) {
        return computation;
    }
    rebuild(computation, &[], |graph, _, node| expand(graph, node))
}

fn is_empty(shape: &Shape) -> bool {
    shape.count() == 0
}

fn expand(graph: &mut Graph, mut node: Node) -> Vec<Value> {
    if node.op.is_control_flow() {
        let operands = non_empty(graph, &node.operands);
        let results = graph.emit_all(map_regions(node.op, without_empty_ports), &operands);
        return with_empty(graph, results, &node.shapes);
    }
    if node.shapes.iter().all(is_empty) && !node.op.has_side_effect() {
        return with_empty(graph, Vec::new(), &node.shapes);
    }
    node.op = map_regions(node.op, remove_empty);
    let operands = non_empty(graph, &node.operands);
    if operands.len() == node.operands.len() {
        return graph.keep(node);
    }
    let fill = |graph: &mut Graph, scalars: &[Value]| {
        scalars.iter().map(|&scalar| graph.broadcast(scalar, node.dims(), &[])).collect()
    };
    match &node.op {
        Op::Concatenate { dim } => vec![graph.concatenate(&operands, *dim)],
        Op::Pad(_) | Op::Reduce { .. } | Op::ReduceWindow { .. } => fill(graph, &operands),
        Op::Dot(_) | Op::Convolution(_) => vec![graph.full(node.shape(), 0)],
        Op::DynamicUpdateSlice => vec![node.operands[0]],
        Op::Scatter { .. } if graph.count(node.operands[2]) == 0 => vec![node.operands[0]],
        Op::Gather { .. } | Op::Scatter { .. } => vec![index_by_zero(graph, node)],
        _ => graph.keep(node),
    }
}

/// Index vectors of no length start every window at the origin. So does an index of zero in a new
/// dimension of size one.
fn index_by_zero(graph: &mut Graph, Node { mut op, mut operands, shapes }: Node) -> Value {
    let add_dim = |dims: &mut IndexingDims| {
        dims.collapsed = [0].into_iter().chain(dims.collapsed.iter().map(|dim| dim + 1)).collect();
        dims.indexed = vec![0];
    };
    match &mut op {
        Op::Gather { dims, slice_sizes } => {
            add_dim(dims);
            slice_sizes.insert(0, 1);
        }
        Op::Scatter { dims, .. } => add_dim(dims),
        _ => unreachable!("{} has no indices", op.name()),
    }
    let mut indices = graph.shape(operands[1]).clone();
    indices.dims.pop();
    indices.dims.push(1);
    operands[0] = graph.reshape(operands[0], &[vec![1], graph.dims(operands[0])].concat());
    operands[1] = graph.full(&indices, 0);
    let result = graph.emit(op, &operands);
    graph.reshape(result, &shapes[0].dims)
}

/// The region without its empty parameters and results.
fn without_empty_ports(region: Computation) -> Computation {
    let mut graph = Graph::new(&[]);
    let shapes = region.parameter_shapes();
    let parameters = graph.parameters(shapes.iter().filter(|shape| !is_empty(shape)).cloned());
    let arguments = with_empty(&mut graph, parameters, &shapes);
    let results = graph.inline_with(&region, &arguments, |graph, _, node| expand(graph, node));
    let results = non_empty(&graph, &results);
    graph.finish(&results)
}

fn non_empty(graph: &Graph, values: &[Value]) -> Vec<Value> {
    values.iter().copied().filter(|&value| graph.count(value) > 0).collect()
}

/// A value for each of `shapes`: a constant for an empty one, and else the next of `values`.
fn with_empty(graph: &mut Graph, mut values: Vec<Value>, shapes: &[Shape]) -> Vec<Value> {
    for (position, shape) in shapes.iter().enumerate().filter(|(_, shape)| is_empty(shape)) {
        values.insert(position, graph.constant(Literal::zeros(shape.clone())));
    }
    values
}
