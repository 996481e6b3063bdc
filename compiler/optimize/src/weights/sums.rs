//! `a · w + b · v = [a b] · [w; v]`, where joining the inputs moves fewer elements than storing one
//! product and reading it back would.

use crate::graph::{Graph, Node, rewrite};
use crate::inspect::Inspect;
use crate::product::{as_dot, is_dense};
use crate::simplify;
use firnc_base::BinaryOp::Add;
use firnc_hlo::{Computation, Op, Value};

pub(crate) fn merge_sums(computation: Computation) -> Computation {
    rewrite(computation, &[simplify::rule, rule])
}

/// `input · weights + bias`, which nothing else reads.
struct Term {
    input: Value,
    weights: Value,
    bias: Option<Value>,
}

impl Term {
    fn of(graph: &Graph, value: Value) -> Option<Self> {
        let biased = graph.as_binary_with_known(value, Add);
        let dot = biased.map_or(value, |(dot, _)| dot);
        let factors = as_dot(graph, dot).filter(|factors| is_dense(graph, factors))?;
        let [input, weights] = factors.map(|factor| factor.value);
        // Shared weights, as in an unrolled loop, would be kept twice.
        let is_own = [value, dot, weights].into_iter().all(|value| graph.is_sole_use(value));
        graph.literal(weights).filter(|_| is_own)?;
        Some(Self { input, weights, bias: biased.map(|(_, bias)| bias) })
    }
}

fn rule(graph: &mut Graph, node: &Node) -> Option<Value> {
    let (Op::Binary(Add), &[a, b]) = (&node.op, &node.operands[..]) else { return None };
    let (a, b) = (Term::of(graph, a)?, Term::of(graph, b)?);
    let rank = graph.shape(a.input).rank();
    let moved = graph.count(a.input) + graph.count(b.input);
    if rank != graph.shape(b.input).rank() || moved > node.shape().count() {
        return None;
    }
    let weights = graph.concatenate(&[a.weights, b.weights], 0);
    graph.literal(weights)?;
    let input = graph.concatenate(&[a.input, b.input], rank - 1);
    let dot = graph.dense(input, weights);
    Some([a.bias, b.bias].into_iter().flatten().fold(dot, |sum, bias| graph.add(sum, bias)))
}
