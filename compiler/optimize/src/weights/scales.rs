//! Constant scales on either side of a dot or a convolution move into its weights, and offsets
//! before it move into its bias. Batch normalisation is a scale and an offset by now.

use super::layer::Layer;
use crate::graph::{Graph, Node, rewrite};
use crate::inspect::Inspect;
use crate::product::as_dot;
use crate::simplify::{self, is_moderate, reshape_broadcast, tile_size};
use firnc_base::BinaryOp::{self, Add, Multiply};
use firnc_base::UnaryOp::Negate;
use firnc_hlo::{Computation, Op, Value};

pub(crate) fn fold_scales(computation: Computation) -> Computation {
    rewrite(computation, &[simplify::rule, scale_after, scale_through, arithmetic_before])
}

/// `(x · w) * a = x · (w * a)`
fn scale_after(graph: &mut Graph, node: &Node) -> Option<Value> {
    let &product = node.operands.first().filter(|&&product| graph.is_sole_use(product))?;
    let layer = Layer::new(graph, graph.op(product), graph.operands(product))?;
    let scale = match node.op {
        Op::Binary(Multiply) if is_moderate(graph, node.operands[1]) => node.operands[1],
        Op::Unary(Negate) => graph.full_like(product, -1),
        _ => return None,
    };
    let scale = graph.carry(scale, layer.output_dims(graph), &graph.dims(layer.weights()))?;
    let weights = layer.scaled_weights(graph, scale)?;
    Some(layer.emit(graph, layer.input(), weights))
}

/// `(x · y) * a = (x * a) · y` for one number `a`, if `x` comes from a layer that can take it in,
/// as attention's queries do.
fn scale_through(graph: &mut Graph, node: &Node) -> Option<Value> {
    let (Op::Binary(Multiply), &[dot, scale]) = (&node.op, &node.operands[..]) else { return None };
    let number =
        graph.splat(scale).filter(|_| is_moderate(graph, scale) && graph.is_sole_use(dot))?;
    let mut factors = as_dot(graph, dot)?;
    let is_layer = |&x: &Value| {
        let biased = graph.unreshaped(x);
        let product =
            graph.as_binary_with_known(biased, Add).map_or(biased, |(product, _)| product);
        [x, biased, product].into_iter().all(|value| graph.is_sole_use(value))
            && Layer::new(graph, graph.op(product), graph.operands(product)).is_some()
    };
    let x = factors.iter_mut().map(|factor| &mut factor.value).find(|x| is_layer(x))?;
    let (layer, dims) = (graph.unreshaped(*x), graph.dims(*x));
    let scale = graph.full_like(layer, number);
    let scaled = graph.multiply(layer, scale);
    *x = graph.reshape(scaled, &dims);
    Some(graph.dot(factors))
}

/// `(x * a) · w = x · (a * w)`, and `(x * a + b) · w = (x * a) · w + b · w`
fn arithmetic_before(graph: &mut Graph, node: &Node) -> Option<Value> {
    let layer = Layer::new(graph, &node.op, &node.operands)?;
    let limit = graph.count(layer.weights());
    let scaled = peel(graph, layer.input(), Multiply, limit);
    if let Some((x, scale)) = scaled.or_else(|| peel_pieces(graph, layer.input(), limit)) {
        let scale = layer.onto_weights(graph, scale)?;
        let weights = layer.scaled_weights(graph, scale)?;
        return Some(layer.emit(graph, x, weights));
    }
    let (x, offset) = peel(graph, layer.input(), Add, limit)?;
    if graph.is(offset, 0.0) {
        return Some(layer.emit(graph, x, layer.weights()));
    }
    let (_, scale) = peel(graph, x, Multiply, limit)?;
    layer.onto_weights(graph, scale)?;
    let bias = layer.response(graph, offset, node.dims())?;
    let product = layer.emit(graph, x, layer.weights());
    Some(graph.add(product, bias))
}

/// `x` and `c`, if `value` is `op(x, c)` for a constant of up to `limit` elements, perhaps under a
/// reshape, and nothing else needs it.
fn peel(graph: &mut Graph, value: Value, op: BinaryOp, limit: usize) -> Option<(Value, Value)> {
    let (inner, dims) = (graph.unreshaped(value), graph.dims(value));
    let split = |graph: &Graph, value: Value| {
        let operands = graph.as_binary_of(value, op).filter(|_| graph.is_sole_use(value))?;
        is_moderate(graph, operands.1).then_some(operands)
    };
    let (x, constant) = split(graph, inner).or_else(|| {
        // (x * c) * y = (x * y) * c, as in GELU.
        let (a, b) = graph.as_binary_of(inner, Multiply).filter(|_| op == Multiply)?;
        let ((x, c), y) =
            [(a, b), (b, a)].into_iter().find_map(|(a, y)| Some((split(graph, a)?, y)))?;
        graph.is_sole_use(inner).then(|| (graph.multiply(x, y), c))
    })?;
    if !graph.is_sole_use(value) || tile_size(graph, constant, &dims) > limit {
        return None;
    }
    let constant = reshape_broadcast(graph, constant, &dims);
    graph.known(constant)?;
    Some((graph.reshape(x, &dims), constant))
}

/// `x` and `c`, if `value` joins features of which some are scaled, and so is `x * c`.
fn peel_pieces(graph: &mut Graph, value: Value, limit: usize) -> Option<(Value, Value)> {
    let dim = graph.shape(value).rank().checked_sub(1)?;
    if *graph.op(value) != (Op::Concatenate { dim }) || !graph.is_sole_use(value) {
        return None;
    }
    let (mut pieces, mut scales) = (Vec::new(), Vec::new());
    for piece in graph.operands(value).to_vec() {
        let is_by_feature =
            |graph: &Graph, scale| graph.unbroadcast(scale).1.iter().all(|&d| d == dim);
        let peeled = peel(graph, piece, Multiply, limit).filter(|&(_, c)| is_by_feature(graph, c));
        let (piece, scale) = peeled.unwrap_or_else(|| (piece, graph.full_like(piece, 1)));
        pieces.push(piece);
        scales.push(graph.restrict(scale, &[dim]));
    }
    if pieces == graph.operands(value) {
        return None;
    }
    let scale = graph.concatenate(&scales, 0);
    graph.known(scale)?;
    Some((graph.concatenate(&pieces, dim), graph.broadcast(scale, &graph.dims(value), &[dim])))
}
