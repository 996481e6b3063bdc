//! `lookup(table, i) · w + b = lookup(table · w + b, i)`: a dense layer on a small vocabulary's
//! embeddings is computed once for each word, by the compiler. One on one-hot rows is a lookup too.

use crate::graph::{Graph, Node, rewrite};
use crate::inspect::Inspect;
use crate::product::{factors, is_dense};
use crate::simplify;
use firnc_base::BinaryOp::{Add, Maximum, Minimum};
use firnc_base::Comparison;
use firnc_base::ElementType::{S32, S64};
use firnc_hlo::{Computation, IndexingDims, Op, Value};

pub(crate) fn fold_tables(computation: Computation) -> Computation {
    rewrite(computation, &[simplify::rule, of_one_hot, rule])
}

/// `one_hot(i) · w = lookup(w, i)`, or zero if `i` is out of range. The weights must be finite,
/// since the others are multiplied by zero.
fn of_one_hot(graph: &mut Graph, node: &Node) -> Option<Value> {
    let (Op::Dot(dot), &[rows, table]) = (&node.op, &node.operands[..]) else { return None };
    is_dense(graph, &factors(dot, &node.operands)).then_some(())?;
    let indices = as_one_hot(graph, rows)?;
    let weights = graph.literal(table).filter(|it| it.shape().element.is_float())?;
    let (&[count, width], true) = (&weights.shape().dims[..], weights.is_finite()) else {
        return None;
    };
    let outer = Vec::from_iter(0..node.shape().rank() - 1);
    let indices = graph.restrict(indices, &outer);
    let [first, last] = [0, count - 1].map(|bound| graph.full_like(indices, bound));
    let clamped = graph.binary(Maximum, indices, first);
    let clamped = graph.binary(Minimum, clamped, last);
    let is_inside = graph.emit(Op::Compare(Comparison::Eq), &[clamped, indices]);
    let is_inside = graph.broadcast(is_inside, node.dims(), &outer);

    let vectors = graph.reshape(clamped, &[&node.dims()[..outer.len()], &[1]].concat());
    let gather = Op::Gather { dims: whole_rows(outer.len()), slice_sizes: vec![1, width] };
    let (found, zero) = (graph.emit(gather, &[table, vectors]), graph.full(node.shape(), 0));
    Some(graph.emit(Op::Select, &[is_inside, found, zero]))
}

/// The indices, broadcast along the last dimension, at which the rows of `value` are one.
fn as_one_hot(graph: &Graph, value: Value) -> Option<Value> {
    let is_hot = match (graph.op(value), graph.operands(value)) {
        (Op::Select, &[test, on, off]) if graph.is(on, 1.0) && graph.is(off, 0.0) => test,
        (Op::Convert(_), &[test]) => test,
        _ => return None,
    };
    let (Op::Compare(Comparison::Eq), &[a, b]) = (graph.op(is_hot), graph.operands(is_hot)) else {
        return None;
    };
    let last = graph.shape(value).rank() - 1;
    let counts = |x: Value| match graph.op(x) {
        Op::Iota { shape, dim } => *dim == last && matches!(shape.element, S32 | S64),
        _ => false,
    };
    let is_index = |x: Value| !graph.unbroadcast(x).1.contains(&last);
    [(a, b), (b, a)].into_iter().find(|&(x, y)| counts(x) && is_index(y)).map(|pair| pair.1)
}

/// Of a gather from a matrix, whose rows become dimension `last`.
fn whole_rows(last: usize) -> IndexingDims {
    IndexingDims { window: vec![last], collapsed: vec![0], indexed: vec![0] }
}

fn rule(graph: &mut Graph, node: &Node) -> Option<Value> {
    let &[rows, constant] = &node.operands[..] else { return None };
    let (dims, table, indices) = as_lookup(graph, rows)?;
    let last = graph.shape(rows).rank() - 1;
    let table = match &node.op {
        Op::Dot(dot) if is_dense(graph, &factors(dot, &node.operands)) => {
            let &[_, width] = &graph.literal(constant)?.shape().dims[..] else { return None };
            let is_smaller =
                graph.dims(table)[0] * width <= graph.count(table) + graph.count(constant);
            is_smaller.then(|| graph.dense(table, constant))?
        }
        Op::Binary(Add) if graph.known(constant)?.varying.iter().all(|&dim| dim == last) => {
            let bias = graph.restrict(constant, &[last]);
            let bias = graph.broadcast(bias, &graph.dims(table), &[1]);
            graph.add(table, bias)
        }
        _ => return None,
    };
    let slice_sizes = vec![1, graph.literal(table)?.shape().dims[1]];
    Some(graph.emit(Op::Gather { dims, slice_sizes }, &[table, indices]))
}

/// The gather that makes `value`, if it takes whole rows of a constant that nothing else reads.
fn as_lookup(graph: &Graph, value: Value) -> Option<(IndexingDims, Value, Value)> {
    let (Op::Gather { dims, slice_sizes }, &[table, indices]) =
        (graph.op(value), graph.operands(value))
    else {
        return None;
    };
    let &[_, width] = &graph.literal(table)?.shape().dims[..] else { return None };
    let last = graph.shape(value).rank().checked_sub(1)?;
    let takes_rows = *dims == whole_rows(last) && slice_sizes[1] == width;
    let is_own = graph.is_sole_use(value) && graph.is_sole_use(table);
    (takes_rows && is_own).then(|| (dims.clone(), table, indices))
}
