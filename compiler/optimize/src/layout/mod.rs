//! Sinks transposes and reshapes towards the results, until they cancel or a dot absorbs them.
//!
//! Every convolution is channels last, with transposes around it if the graph was not. Sinking the
//! one after it down to the one before the next leaves the whole network channels last. Sinking
//! reshapes leaves each chain of elementwise work in the dimensions of the product that it follows.

mod dot;
mod elementwise;
mod movement;
mod view;

pub(crate) use view::View;

use crate::graph::{Graph, Node, Rules, rewrite};
use crate::simplify;
use firnc_hlo::{Computation, Op, Value};

pub(crate) const RULES: Rules = &[simplify::rule, rule];

pub(crate) fn run(computation: Computation) -> Computation {
    rewrite(computation, RULES)
}

fn rule(graph: &mut Graph, node: &Node) -> Option<Value> {
    match &node.op {
        op if op.is_elementwise() => {
            elementwise::sink(graph, node).or_else(|| elementwise::sink_crop(graph, node))
        }
        Op::Dot(dims) => dot::absorb(graph, node, dims),
        Op::Transpose { permutation } => dot::swap(graph, node.operands[0], permutation),
        _ => movement::sink(graph, node),
    }
}
