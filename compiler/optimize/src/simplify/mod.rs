//! The rules that are always worth applying. Every optional pass runs them beside its own.
//!
//! They also settle on one spelling of each thing, which the other rules rely on: a constant is the
//! second operand, a splat is a broadcast scalar, a broadcast makes its operand larger, and a
//! transpose moves elements and comes after any reshape that it commutes with.

mod affine;
mod arithmetic;
mod broadcast;
mod contraction;
mod fold;
mod indexing;
mod logic;
mod pieces;
mod reduce;
mod reshape;
mod slice;

pub(crate) use affine::is_moderate;
pub(crate) use broadcast::{reshape_broadcast, tile_size};
pub(crate) use fold::SMALL;
pub(crate) use indexing::clamped_start;

use crate::graph::{Graph, Node, Rules, rebuild};
use firnc_hlo::{Computation, Op, Value};

pub(crate) const RULES: Rules = &[rule];

pub(crate) fn simplify(computation: Computation) -> Computation {
    rebuild(computation, RULES, |graph, _, node| {
        // Rules see only nodes with one result.
        let folded = if node.shapes.len() > 1 { fold::all_results(graph, &node) } else { None };
        folded.unwrap_or_else(|| graph.keep(node))
    })
}

pub(crate) fn rule(graph: &mut Graph, node: &Node) -> Option<Value> {
    // Folding a broadcast would hide that it varies in few dimensions, so it is the last resort.
    if fold::keeps_structure(graph, node) {
        fold::one_result(graph, node).or_else(|| by_family(graph, node))
    } else {
        by_family(graph, node).or_else(|| fold::one_result(graph, node))
    }
}

fn by_family(graph: &mut Graph, node: &Node) -> Option<Value> {
    let operands = &node.operands[..];
    match (&node.op, operands) {
        (op, _) if op.is_elementwise() => {
            [broadcast::elementwise_first, arithmetic::rule, logic::rule, affine::rule]
                .iter()
                .find_map(|rule| rule(graph, node))
        }
        (Op::Constant(literal), _) => broadcast::splat(graph, literal),
        (Op::Iota { shape, dim }, _) => (shape.dims[*dim] == 1).then(|| graph.full(shape, 0)),
        (Op::Broadcast { dims, mapping }, &[x]) => broadcast::broadcast(graph, x, dims, mapping),
        (Op::Reshape { dims }, &[x]) => reshape::reshape(graph, x, dims),
        (Op::Transpose { permutation }, &[x]) => reshape::transpose(graph, x, permutation),
        (Op::Reverse { dims }, &[x]) => reshape::reverse(graph, x, dims),
        (Op::Slice(slice), &[x]) => slice::slice(graph, x, slice, node.dims()),
        (Op::Pad(padding), &[x, fill]) => pieces::pad(graph, x, fill, padding),
        (Op::Concatenate { dim }, _) => pieces::concatenate(graph, operands, *dim, node.dims()),
        (Op::DynamicSlice { sizes }, [x, starts @ ..]) => {
            indexing::dynamic_slice(graph, *x, starts, sizes)
        }
        (Op::DynamicUpdateSlice, &[_, update, ..]) => {
            (graph.shape(update) == node.shape()).then_some(update)
        }
        (Op::Gather { dims, slice_sizes }, _) => indexing::gather(graph, node, dims, slice_sizes),
        (Op::Reduce { dims, reducer }, _) => reduce::reduce(graph, node, dims, reducer),
        (Op::ReduceWindow { window, reducer }, _) => reduce::window(graph, node, window, reducer),
        (Op::Dot(dims), _) => contraction::dot(graph, node, dims),
        (Op::Convolution(details), _) => contraction::convolution(graph, node, details),
        _ => None,
    }
}
