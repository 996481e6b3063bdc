//! Constant folding, by the interpreter, within budgets of size and of work.
//!
//! Work is counted rather than timed, so that the output is the same on every machine.

use crate::dims::product;
use crate::graph::{Graph, Node};
use crate::inspect::Inspect;
use firnc_base::{Literal, pick};
use firnc_hlo::{Op, Value, evaluate};

/// So many elements are cheap to keep as a constant, whatever they were made from.
pub(crate) const SMALL: usize = 4096;
/// So many elements of a broadcast or an iota may be written out in order to fold their user.
const TEMPORARY: usize = 1 << 20;
/// The constants may grow to twice their number of elements, and this many more.
const GROWTH: usize = 1 << 23;
/// The elementary steps that a pass may spend: this many, and some for each weight.
const BASE_WORK: usize = 1 << 28;
const WORK_PER_WEIGHT: usize = 16;
/// The steps that one application of a region counts as.
const REGION_WORK: usize = 32;

/// Whether the result would vary in no more dimensions than some operand does.
pub(super) fn keeps_structure(graph: &Graph, node: &Node) -> bool {
    let is_whole = |&operand: &Value| graph.literal(operand).is_some();
    match node.op.is_elementwise() {
        true => node.operands.iter().any(is_whole),
        false => node.operands.first().is_some_and(is_whole),
    }
}

pub(super) fn one_result(graph: &mut Graph, node: &Node) -> Option<Value> {
    if !is_foldable(graph, node) {
        return None;
    }
    // Each step of an unrolled loop asks for the same transformation of the same weights.
    let key = (node.op.clone(), node.operands.clone());
    let is_alive = |value: &&Value| graph.literal(**value).is_some_and(|l| l.shape().count() > 0);
    if let Some(&value) = graph.memo.folded.get(&key).filter(is_alive) {
        return Some(value);
    }
    let value = all_results(graph, node)?[0];
    if graph.literal(value).is_some() {
        graph.memo.folded.insert(key, value);
    }
    Some(value)
}

pub(super) fn all_results(graph: &mut Graph, node: &Node) -> Option<Vec<Value>> {
    if !is_foldable(graph, node) || !is_small_enough(graph, node) {
        return None;
    }
    let spent = graph.memo.folding_work.saturating_add(work(graph, node));
    if spent > BASE_WORK + WORK_PER_WEIGHT * graph.old_weights() {
        return None;
    }
    graph.memo.folding_work = spent;
    let operands = node.operands.iter().map(|&operand| write_out(graph, operand));
    let results = evaluate(&node.op, &operands.collect::<Option<Vec<_>>>()?).ok()?;
    Some(results.into_iter().map(|literal| graph.constant(literal)).collect())
}

fn is_foldable(graph: &Graph, node: &Node) -> bool {
    use Op::*;
    let is_fixed = |&v: &Value| graph.known(v).is_some() || matches!(graph.op(v), Iota { .. });
    match node.op {
        Constant(_) | Iota { .. } | Broadcast { .. } => false,
        While { .. } | Conditional { .. } | CustomCall(_) => false,
        _ => node.operands.iter().all(is_fixed) && !node.op.has_side_effect(),
    }
}

fn is_small_enough(graph: &Graph, node: &Node) -> bool {
    let literals = node.operands.iter().filter_map(|&operand| graph.literal(operand));
    let limit = SMALL.max(2 * literals.map(|literal| literal.shape().count()).sum::<usize>());
    let made: usize = node.shapes.iter().map(|shape| shape.count()).sum();
    made <= limit
        && (made <= SMALL || graph.weights() + made <= 2 * graph.old_weights() + GROWTH + limit)
        && node.operands.iter().all(|&operand| graph.count(operand) <= limit.max(TEMPORARY))
}

fn work(graph: &Graph, node: &Node) -> usize {
    let (first, made) = (node.operands[0], node.shape().count());
    let expanded = node.operands.iter().filter(|&&operand| graph.literal(operand).is_none());
    let own = match &node.op {
        Op::Reshape { .. } => 0,
        Op::Dot(dims) => made * product(&pick(&graph.dims(first), &dims.lhs_contracting)),
        Op::Convolution(_) => {
            made * (graph.count(node.operands[1]) / node.dims().last().unwrap_or(&1))
        }
        Op::Reduce { reducer, .. } if reducer.as_binary().is_some() => graph.count(first),
        Op::Reduce { .. } | Op::TopK { .. } => graph.count(first) * REGION_WORK,
        Op::ReduceWindow { window, .. } => {
            window.iter().fold(made * REGION_WORK, |work, dim| work.saturating_mul(dim.size))
        }
        Op::Sort { .. } => made * made.max(2).ilog2() as usize * REGION_WORK,
        Op::Scatter { .. } => made + graph.count(node.operands[2]) * REGION_WORK,
        _ => made,
    };
    own.saturating_add(expanded.map(|&operand| graph.count(operand)).sum())
}

/// The elements of a constant, an iota or a broadcast constant.
fn write_out(graph: &Graph, value: Value) -> Option<Literal> {
    let operands = graph.operands(value).iter().map(|&source| graph.literal(source).cloned());
    evaluate(graph.op(value), &operands.collect::<Option<Vec<_>>>()?).ok()?.pop()
}
