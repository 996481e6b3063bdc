//! `repeat(x) · w = repeat(x · w)`: a dense layer on rows that repeat is computed once for each.
//!
//! A graph network gathers each node for all its edges, and a conditional one joins the same
//! features to every row. Pieces of a concatenation that repeat become terms of their own.

use crate::graph::{Graph, Node, rewrite};
use crate::inspect::Inspect;
use crate::product::{factors, is_dense};
use crate::simplify;
use firnc_hlo::{Computation, Op, Value, WindowDim};

/// A piece must save this many products for each result, which then has to fetch and add its term.
const LEAST_SAVED_STEPS: usize = 6;

pub(crate) fn spare_repeats(computation: Computation) -> Computation {
    rewrite(computation, &[simplify::rule, rule])
}

fn rule(graph: &mut Graph, node: &Node) -> Option<Value> {
    let &[input, weights] = &node.operands[..] else { return None };
    let is_layer = match &node.op {
        Op::Dot(dot) => {
            is_dense(graph, &factors(dot, &node.operands)) && graph.shape(weights).rank() == 2
        }
        Op::Convolution(it) => {
            it.feature_groups == 1 && it.window.iter().all(|dim| *dim == WindowDim::of_size(1))
        }
        _ => false,
    };
    let may_regroup = node.shape().element.is_float() && !graph.keeps_rounding();
    graph.literal(weights).filter(|_| is_layer && may_regroup)?;

    let rows = graph.unreshaped(input);
    let last = graph.shape(rows).rank().checked_sub(1)?;
    let pieces = match graph.op(rows) {
        _ if width(graph, rows) != width(graph, input) => return None,
        &Op::Concatenate { dim } if dim == last => graph.operands(rows).to_vec(),
        _ => vec![rows],
    };
    let outputs = *node.dims().last()?;
    pieces.iter().any(|&piece| repeats(graph, piece, outputs)).then_some(())?;

    let weights = graph.reshape(weights, &[width(graph, input), outputs]);
    let (mut terms, mut others, mut start) = (Vec::new(), Vec::new(), 0);
    for piece in pieces {
        let end = start + width(graph, piece);
        let part = graph.slice_in(weights, 0, start..end);
        match repeats(graph, piece, outputs) {
            true => terms.push(repeated_product(graph, piece, part)),
            false => others.push((piece, part)),
        }
        start = end;
    }
    if !others.is_empty() {
        let (pieces, parts): (Vec<_>, Vec<_>) = others.into_iter().unzip();
        let (input, weights) = (graph.concatenate(&pieces, last), graph.concatenate(&parts, 0));
        terms.insert(0, graph.dense(input, weights));
    }
    let sum = terms.into_iter().reduce(|sum, term| graph.add(sum, term))?;
    Some(graph.reshape(sum, node.dims()))
}

fn width(graph: &Graph, rows: Value) -> usize {
    graph.shape(rows).dims.last().copied().unwrap_or(1)
}

/// Whether an array is made of whole rows of a computed one that has enough fewer. Their
/// products, of so many `outputs`, are all stored, and so must take no more room than the array.
fn repeats(graph: &Graph, rows: Value, outputs: usize) -> bool {
    let last = |value| graph.shape(value).rank().checked_sub(1);
    let takes_rows = match graph.op(rows) {
        Op::Broadcast { mapping, .. } => mapping.last().copied() == last(rows),
        Op::Gather { dims, slice_sizes } => {
            let source = graph.source(rows);
            let is_whole = |dim: usize| {
                slice_sizes[dim] == width(graph, source) && !dims.collapsed.contains(&dim)
            };
            dims.window.last().copied() == last(rows) && last(source).is_some_and(is_whole)
        }
        _ => false,
    };
    takes_rows && graph.known(graph.source(rows)).is_none() && {
        let (few, many) = (graph.count(graph.source(rows)), graph.count(rows));
        let width = width(graph, rows);
        few * outputs.max(2 * width) <= many * width
            && width * (many - few) >= LEAST_SAVED_STEPS * many
    }
}

fn repeated_product(graph: &mut Graph, rows: Value, weights: Value) -> Value {
    let (mut op, mut operands) = (graph.op(rows).clone(), graph.operands(rows).to_vec());
    operands[0] = graph.dense(operands[0], weights);
    if let Op::Broadcast { dims: sizes, .. } | Op::Gather { slice_sizes: sizes, .. } = &mut op {
        *sizes.last_mut().expect("rows have a dimension") = width(graph, weights);
    }
    graph.emit(op, &operands)
}
