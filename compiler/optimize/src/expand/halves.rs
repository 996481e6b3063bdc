//! Computes `f16` and `bf16` in `f32`. Each result is rounded, as in TensorFlow's kernels, but sums
//! and other reductions only once, at their end.

use super::contains;
use crate::graph::{Graph, Node, map_regions, rebuild};
use firnc_base::ElementType::{self, F32};
use firnc_base::Shape;
use firnc_hlo::{Computation, Op, Value};

pub(crate) fn halves(computation: Computation) -> Computation {
    if !contains(&computation, &|inst| inst.shapes.iter().any(|shape| shape.element.is_half())) {
        return computation;
    }
    rebuild(computation, &[], |graph, _, node| expand(graph, node))
}

fn expand(graph: &mut Graph, Node { op, operands, shapes }: Node) -> Vec<Value> {
    let op = match op {
        Op::Iota { shape, dim } => Op::Iota { shape: shape.with_element(wide(shape.element)), dim },
        Op::Reduce { .. } | Op::ReduceWindow { .. } => map_regions(op, accumulate_wide),
        Op::Unary(_) | Op::Binary(_) | Op::Compare(_) => op,
        Op::Dot(_) | Op::Convolution(_) | Op::TopK { .. } => op,
        _ => return graph.emit_all(map_regions(op, halves), &operands),
    };
    let operands = widen(graph, &operands);
    let results = graph.emit_all(op, &operands);
    narrow(graph, &results, &shapes)
}

/// The reducer on `f32` accumulators, which it does not round.
fn accumulate_wide(reducer: Computation) -> Computation {
    let mut graph = Graph::new(&[]);
    let shapes = reducer.parameter_shapes();
    let parameters = graph.parameters(shapes.iter().map(|s| s.with_element(wide(s.element))));
    let results = graph.inline_with(&reducer, &parameters, |graph, inst, mut node| {
        if matches!(node.op, Op::Unary(_) | Op::Binary(_) | Op::Compare(_) | Op::Select) {
            return graph.keep(node);
        }
        let shapes = reducer.shapes(reducer[inst].operands.iter().copied());
        node.operands = narrow(graph, &node.operands, &shapes);
        let results = expand(graph, node);
        widen(graph, &results)
    });
    graph.finish(&results)
}

fn wide(element: ElementType) -> ElementType {
    if element.is_half() { F32 } else { element }
}

fn widen(graph: &mut Graph, values: &[Value]) -> Vec<Value> {
    values.iter().map(|&value| graph.convert(value, wide(graph.shape(value).element))).collect()
}

fn narrow(graph: &mut Graph, values: &[Value], shapes: &[Shape]) -> Vec<Value> {
    values.iter().zip(shapes).map(|(&value, shape)| graph.convert(value, shape.element)).collect()
}
