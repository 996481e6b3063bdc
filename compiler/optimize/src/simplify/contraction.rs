//! Dots and convolutions that are simpler than they look.

use crate::dims::product;
use crate::graph::{Graph, Node};
use crate::inspect::Inspect;
use crate::product::{Factors, factors, output_dims};
use firnc_base::BinaryOp::{Maximum, Multiply, Subtract};
use firnc_base::{UnaryOp, pick};
use firnc_hlo::{Convolution, DotDims, Op, Value};

/// Copying an argument of fewer elements than this takes less time than another dot.
const LEAST_COPIED: usize = 4096;
/// A dot that uses each element more often than this hardly notices a copy of them.
const MOST_USES: usize = 4;

pub(super) fn dot(graph: &mut Graph, node: &Node, dims: &DotDims) -> Option<Value> {
    let factors = factors(dims, &node.operands);
    of_one_term(graph, node, dims)
        .or_else(|| (0..2).find_map(|side| of_concatenation(graph, &factors, side)))
        .or_else(|| (0..2).find_map(|side| of_softmax(graph, node, &factors, side)))
}

/// `(exp(x - m) * s) · v = (exp(x - m) · v) * s`, if `s` is the same for all terms of a sum. That
/// saves attention a pass over its scores. With `m` the maximum of `x`, those are at most one.
fn of_softmax(graph: &mut Graph, node: &Node, factors: &Factors, side: usize) -> Option<Value> {
    let softmax = factors[side].value;
    let (scores, scale) = graph.as_binary_of(softmax, Multiply)?;
    let (x, greatest) = graph.as_binary_of(graph.as_unary(scores, UnaryOp::Exp)?, Subtract)?;
    let (greatest, rows) = graph.unbroadcast(greatest);
    let greatest = graph.unreshaped(greatest);
    let Op::Reduce { reducer, dims } = graph.op(greatest) else { return None };
    let (outputs, own) = output_dims(graph, factors, side);
    ((reducer.as_binary(), graph.source(greatest)) == (Some(Maximum), x)
        && rows.iter().all(|dim| !dims.contains(dim))
        && !graph.keeps_rounding()
        && graph.unbroadcast(scale).1.iter().all(|dim| own.contains(dim))
        && node.shape().count() <= graph.count(scores)
        && graph.is_sole_use(softmax))
    .then_some(())?;

    let mut factors = factors.clone();
    factors[side].value = scores;
    let (sums, scale) = (graph.dot(factors), graph.restrict(scale, &own));
    let scale = graph.broadcast(scale, node.dims(), &outputs);
    Some(graph.multiply(sums, scale))
}

/// `x · concatenate(a, b)` is `x · a` beside `x · b`, or their sum with a part of `x` in each. That
/// saves copying `a`, such as the cached keys and values that one token attends to.
fn of_concatenation(graph: &mut Graph, factors: &Factors, side: usize) -> Option<Value> {
    let (joined, other) = (&factors[side], &factors[1 - side]);
    let (&Op::Concatenate { dim }, &[a, b]) =
        (graph.op(joined.value), graph.operands(joined.value))
    else {
        return None;
    };
    let is_copied = |&x: &Value| graph.as_parameter(x).is_some() && graph.count(x) >= LEAST_COPIED;
    let uses = product(&pick(&graph.dims(other.value), &other.free(graph)));
    ([a, b].iter().any(is_copied) && uses <= MOST_USES && graph.is_sole_use(joined.value))
        .then_some(())?;

    let partner = joined.paired().iter().position(|&it| it == dim).map(|at| other.paired()[at]);
    let middle = graph.dims(a)[dim];
    let ranges = [0..middle, middle..graph.dims(joined.value)[dim]];
    graph.share(other.value);
    let [a, b] = [(a, &ranges[0]), (b, &ranges[1])].map(|(piece, range)| {
        let mut factors = factors.clone();
        factors[side].value = piece;
        if let Some(partner) = partner {
            factors[1 - side].value = graph.slice_in(other.value, partner, range.clone());
        }
        graph.dot(factors)
    });
    let (outputs, own) = output_dims(graph, factors, side);
    Some(match own.iter().position(|&it| it == dim) {
        Some(at) => graph.concatenate(&[a, b], outputs[at]),
        None => graph.add(a, b),
    })
}

/// A dot that sums one term is a product of broadcasts.
fn of_one_term(graph: &mut Graph, node: &Node, dims: &DotDims) -> Option<Value> {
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
