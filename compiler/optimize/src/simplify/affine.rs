//! A chain of constant scales and offsets collapses to `x * a + b`.
//!
//! `(x + b) * a` alone stays, unless `x` was rounded already: when `b` is minus a large mean the
//! sum is exact, and `x * a + b * a` would cancel.

use super::SMALL;
use crate::graph::{Graph, Node};
use crate::inspect::Inspect;
use firnc_base::BinaryOp::{self, Add, Multiply};
use firnc_base::UnaryOp::Negate;
use firnc_hlo::{Op, Value};

/// Larger constants are there to force a rounding or an overflow, as `(x + 2^23) - 2^23` does.
const MAX_MODERATE: f64 = (1 << 22) as f64;
/// How much larger than the final offset an offset may be that is multiplied out.
const MAX_CANCELLATION: f64 = 256.0;

pub(super) fn rule(graph: &mut Graph, node: &Node) -> Option<Value> {
    let (&Op::Binary(op @ (Add | Multiply)), &[x, c]) = (&node.op, &node.operands[..]) else {
        return None;
    };
    if !graph.is_sole_use(x) || !is_moderate(graph, c) {
        return None;
    }
    // -x * a = x * -a
    if op == Multiply
        && let Some(x) = graph.as_unary(x, Negate)
    {
        let negated = graph.unary(Negate, c);
        return graph.known(negated).map(|_| graph.multiply(x, negated));
    }
    if node.shape().element.is_float() && graph.keeps_rounding() && !follows_contraction(graph, x) {
        return None;
    }
    // (x + b) + c = x + (b + c), and (x * a) * c = x * (a * c)
    if let Some((x, inner)) = step(graph, x, op) {
        let both = combine(graph, op, inner, c)?;
        return Some(graph.binary(op, x, both));
    }
    match op {
        Multiply => scale_offset(graph, x, c).or_else(|| scale_scale(graph, x, c)),
        _ => offset_scale_offset(graph, x, c),
    }
}

/// Whether `value` is known, finite and of an ordinary size.
pub(crate) fn is_moderate(graph: &Graph, value: Value) -> bool {
    graph.known(value).is_some_and(|known| known.magnitude() <= MAX_MODERATE)
}

/// `x` and `c`, if `value` is `op(x, c)` and may be taken apart.
fn step(graph: &Graph, value: Value, op: BinaryOp) -> Option<(Value, Value)> {
    graph
        .as_binary_of(value, op)
        .filter(|&(_, c)| graph.is_sole_use(value) && is_moderate(graph, c))
}

/// Whether `x` is a sum of no fixed order, perhaps with a bias.
fn follows_contraction(graph: &Graph, x: Value) -> bool {
    graph.is_contraction(step(graph, x, Add).map_or(x, |(x, _)| x))
}

/// `op(a, b)` as one constant, unless that is larger than both or underflows to zero.
fn combine(graph: &mut Graph, op: BinaryOp, a: Value, b: Value) -> Option<Value> {
    let value = graph.binary(op, a, b);
    let (a, b, both) = (graph.known(a)?, graph.known(b)?, graph.known(value)?);
    let [a_count, b_count, count] = [&a, &b, &both].map(|known| known.literal.shape().count());
    let underflows = op == Multiply
        && both.magnitude() < f32::MIN_POSITIVE.into()
        && a.magnitude() * b.magnitude() > 0.0;
    let spreads = both.varying.len() > a.varying.len().max(b.varying.len());
    (count <= SMALL.max(a_count).max(b_count) && !spreads && !underflows).then_some(value)
}

/// `(x + b) * a = x * a + b * a`, if `x` can take the scale in.
fn scale_offset(graph: &mut Graph, sum: Value, a: Value) -> Option<Value> {
    let (x, b) = step(graph, sum, Add)?;
    let takes_scale = step(graph, x, Multiply).is_some() || graph.is_contraction(x);
    if !takes_scale || !graph.is_sole_use(x) {
        return None;
    }
    let offset = combine(graph, Multiply, b, a)?;
    let scaled = graph.multiply(x, a);
    Some(graph.add(scaled, offset))
}

/// `(x * broadcast(y)) * a = x * broadcast(y * a)`, as in instance normalisation.
fn scale_scale(graph: &mut Graph, product: Value, a: Value) -> Option<Value> {
    let (x, y) = graph.as_binary_of(product, Multiply)?;
    let (_, varying) = graph.unbroadcast(y);
    let is_within = graph.unbroadcast(a).1.iter().all(|dim| varying.contains(dim));
    (graph.is_broadcast(y) && graph.known(y).is_none() && is_within).then(|| {
        let both = graph.multiply(y, a);
        graph.multiply(x, both)
    })
}

/// `(x + b) * a + c = x * a + (b * a + c)`
fn offset_scale_offset(graph: &mut Graph, product: Value, c: Value) -> Option<Value> {
    let (sum, a) = step(graph, product, Multiply)?;
    let (x, b) = step(graph, sum, Add)?;
    let moved = combine(graph, Multiply, b, a)?;
    if graph.known(moved)?.magnitude() > MAX_CANCELLATION * graph.known(c)?.magnitude() {
        return None;
    }
    let offset = combine(graph, Add, moved, c)?;
    let scaled = graph.multiply(x, a);
    Some(graph.add(scaled, offset))
}
