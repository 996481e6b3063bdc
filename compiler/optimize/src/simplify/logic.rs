//! Identities of comparisons, selections and conversions.

use crate::graph::{Graph, Node};
use crate::inspect::Inspect;
use firnc_base::ElementType::{self, BF16, F16, F32, F64, Pred};
use firnc_base::{Comparison, Number, UnaryOp};
use firnc_hlo::{Op, Value};

pub(super) fn rule(graph: &mut Graph, node: &Node) -> Option<Value> {
    match (&node.op, &node.operands[..]) {
        (&Op::Compare(comparison), &[x, y]) => {
            let outcome = decide(graph, comparison, x, y)?;
            Some(graph.full(node.shape(), outcome))
        }
        (Op::Select, &[condition, x, y]) => select(graph, condition, x, y),
        (&Op::Convert(to), &[x]) => convert(graph, x, to),
        (&Op::BitcastConvert(to), &[x]) if graph.shape(x).element == to => Some(x),
        (Op::BitcastConvert(_), &[x]) if matches!(graph.op(x), Op::BitcastConvert(_)) => {
            Some(graph.emit(node.op.clone(), &[graph.source(x)]))
        }
        _ => None,
    }
}

/// The outcome of comparing an integer with itself, or with an end of its type's range.
fn decide(graph: &Graph, comparison: Comparison, x: Value, y: Value) -> Option<bool> {
    use Comparison::*;
    let element = graph.shape(x).element;
    if !element.is_integer() {
        return None;
    }
    if x == y {
        return Some(matches!(comparison, Eq | Le | Ge));
    }
    match (comparison, graph.splat(y)?) {
        (Lt | Ge, bound) if bound == Number::lowest(element) => Some(comparison == Ge),
        (Gt | Le, bound) if bound == Number::highest(element) => Some(comparison == Le),
        _ => None,
    }
}

fn select(graph: &mut Graph, condition: Value, x: Value, y: Value) -> Option<Value> {
    if let Some(condition) = graph.splat(condition) {
        return Some(if condition.is_zero() { y } else { x });
    }
    if x == y {
        return Some(x);
    }
    if graph.shape(x).element == Pred && graph.is(x, 1.0) && graph.is(y, 0.0) {
        return Some(condition);
    }
    // select(not(c), x, y) = select(c, y, x)
    let condition = graph.as_unary(condition, UnaryOp::Not)?;
    Some(graph.emit(Op::Select, &[condition, y, x]))
}

/// `convert(convert(x)) = convert(x)`, if the inner one loses nothing.
fn convert(graph: &mut Graph, x: Value, to: ElementType) -> Option<Value> {
    let by_way_of = graph.shape(x).element;
    if by_way_of == to {
        return Some(x);
    }
    let Op::Convert(_) = graph.op(x) else { return None };
    let source = graph.source(x);
    let from = graph.shape(source).element;
    // A float saturates into an integer, where an integer would wrap.
    let would_wrap =
        from.is_integer() && by_way_of.is_float() && to.is_integer() && !holds(to, from);
    (holds(by_way_of, from) && !would_wrap).then(|| graph.convert(source, to))
}

/// Whether every value of `narrow` is one of `wide`.
fn holds(wide: ElementType, narrow: ElementType) -> bool {
    match (wide, narrow) {
        _ if wide == narrow => true,
        (_, Pred) | (F32 | F64, F16 | BF16) | (F64, F32) => true,
        _ if !narrow.is_integer() || wide.bytes() <= narrow.bytes() => false,
        _ => wide.is_float() || wide.is_signed() || narrow.is_unsigned(),
    }
}
