//! `lookup(table, i) · w + b = lookup(table · w + b, i)`: a dense layer on a small vocabulary's
//! embeddings is computed once for each word, by the compiler.

use crate::graph::{Graph, Node, rewrite};
use crate::inspect::Inspect;
use crate::product::{factors, is_dense};
use crate::simplify;
use firnc_base::BinaryOp::Add;
use firnc_hlo::{Computation, IndexingDims, Op, Value};

pub(crate) fn fold_tables(computation: Computation) -> Computation {
    rewrite(computation, &[simplify::rule, rule])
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
    let window = vec![graph.shape(value).rank().checked_sub(1)?];
    let takes_rows = *dims == IndexingDims { window, collapsed: vec![0], indexed: vec![0] }
        && slice_sizes[1] == width;
    let is_own = graph.is_sole_use(value) && graph.is_sole_use(table);
    (takes_rows && is_own).then(|| (dims.clone(), table, indices))
}
