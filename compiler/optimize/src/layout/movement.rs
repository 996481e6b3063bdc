//! `op(view(x)) = view(op'(x))` for operations that name dimensions, if the view keeps those whole.

use super::View;
use super::elementwise::{follows, leading_view};
use crate::dims::reshape_groups;
use crate::graph::{Graph, Node};
use crate::inspect::Inspect;
use firnc_base::{argsort, pick};
use firnc_hlo::{Op, PadDim, Region, SliceDim, Value, WindowDim, other_dims};

pub(super) fn sink(graph: &mut Graph, node: &Node) -> Option<Value> {
    if let Op::Concatenate { dim } = node.op {
        return concatenate(graph, node, dim);
    }
    let (&x, rest) = node.operands.split_first()?;
    let view = View::of(graph, x)?;
    let mut rest = rest.to_vec();
    let op = match &node.op {
        Op::Slice(slice) => Op::Slice(view.restate(graph, x, slice, |n| SliceDim::range(0..n))?),
        Op::Pad(padding) => Op::Pad(view.restate(graph, x, padding, |_| PadDim::default())?),
        Op::Reverse { dims } => {
            let dims = dims.iter().map(|&dim| view.source_dim(dim)).collect::<Option<_>>()?;
            Op::Reverse { dims }
        }
        Op::ReduceWindow { window, reducer } => {
            let window = view.restate(graph, x, window, |_| WindowDim::of_size(1))?;
            Op::ReduceWindow { window, reducer: reducer.clone() }
        }
        Op::DynamicSlice { sizes } => {
            let unmoved = argsort(view.permutation.as_ref()?);
            rest = pick(&rest, &unmoved);
            Op::DynamicSlice { sizes: pick(sizes, &unmoved) }
        }
        Op::Reduce { dims, reducer } => return reduce(graph, node, &view, dims, reducer),
        _ => return None,
    };
    let result = graph.emit(op, &[vec![view.source], rest].concat());
    Some(view.apply(graph, result, node.dims()))
}

fn concatenate(graph: &mut Graph, node: &Node, dim: usize) -> Option<Value> {
    let view = leading_view(graph, &node.operands)?;
    let source_dim = view.source_dim(dim)?;
    let dims_of = |graph: &Graph, piece: Value| {
        let mut dims = graph.dims(view.source);
        dims[source_dim] = graph.shape(piece).dims[dim];
        dims
    };
    if !node.operands.iter().all(|&piece| follows(graph, &view, piece, &dims_of(graph, piece))) {
        return None;
    }
    let undo = |&piece: &Value| view.undo(graph, piece, &dims_of(graph, piece));
    let pieces: Vec<_> = node.operands.iter().map(undo).collect();
    let result = graph.concatenate(&pieces, source_dim);
    Some(view.apply(graph, result, node.dims()))
}

fn reduce(
    graph: &mut Graph,
    node: &Node,
    view: &View,
    dims: &[usize],
    reducer: &Region,
) -> Option<Value> {
    let (sizes, viewed) = (graph.dims(view.source), graph.dims(node.operands[0]));
    let mut reduced = Vec::new();
    match &view.permutation {
        Some(permutation) => reduced = pick(permutation, dims),
        None => {
            for group in reshape_groups(&sizes, &viewed) {
                match group.to.iter().filter(|dim| dims.contains(dim)).count() {
                    0 => {}
                    count if count == group.to.len() => reduced.extend(group.from),
                    _ => return None,
                }
            }
        }
    }
    reduced.sort_unstable();
    let op = Op::Reduce { dims: reduced, reducer: reducer.clone() };
    let result = graph.emit(op, &[view.source, node.operands[1]]);
    Some(match &view.permutation {
        Some(permutation) => {
            let kept = pick(permutation, &other_dims(sizes.len(), dims));
            graph.transpose(result, &argsort(&argsort(&kept)))
        }
        None => graph.reshape(result, node.dims()),
    })
}
