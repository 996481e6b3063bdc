//! A dot takes its dimensions in any order, so the views around it can go.

use crate::dims::{keeps_order, merged, non_unit, positions, product};
use crate::graph::{Graph, Node};
use crate::inspect::Inspect;
use crate::product::{Factor, Factors, as_dot, factors, first_free};
use firnc_base::{argsort, pick};
use firnc_hlo::{DotDims, Value};

pub(super) fn absorb(graph: &mut Graph, node: &Node, dims: &DotDims) -> Option<Value> {
    let factors = factors(dims, &node.operands);
    let absorbed = (0..2).find_map(|side| {
        transpose(graph, factors.clone(), side, node.shape().count())
            .or_else(|| reshape(graph, factors.clone(), side))
    });
    let dot = absorbed.or_else(|| plain_weights(graph, factors))?;
    Some(graph.reshape(dot, node.dims()))
}

/// `dot(transpose(x), y) = dot(x, y)`. If that reorders the result, the transpose moves there, as
/// long as the result is the smaller array.
fn transpose(graph: &mut Graph, mut factors: Factors, side: usize, count: usize) -> Option<Value> {
    let old = &factors[side];
    let (value, permutation) = graph.as_transpose(old.value)?;
    let free = pick(&permutation, &old.free(graph));
    if !keeps_order(&free, &graph.dims(value)) && count > graph.count(value) {
        return None;
    }
    let (batch, contracting) =
        (pick(&permutation, &old.batch), pick(&permutation, &old.contracting));
    factors[side] = Factor { value, batch, contracting };
    let first = first_free(graph, &factors, side);
    let dot = graph.dot(factors);
    let mut permutation = Vec::from_iter(0..graph.shape(dot).rank());
    for (position, rank) in argsort(&argsort(&free)).into_iter().enumerate() {
        permutation[first + position] = first + rank;
    }
    Some(graph.transpose(dot, &permutation))
}

/// `dot(reshape(x), y) = reshape(dot(x, reshape(y)))`, if the reshape is only of unit dimensions,
/// or merges those of a transpose that the dot can then absorb.
fn reshape(graph: &mut Graph, mut factors: Factors, side: usize) -> Option<Value> {
    let (old, other) = (&factors[side], &factors[1 - side]);
    let value = graph.as_reshape(old.value)?;
    let sizes = graph.dims(value);
    let sources = merged(&sizes, &graph.dims(old.value))?;
    let split = |dims: &[usize]| Vec::from_iter(dims.iter().flat_map(|&dim| sources[dim].clone()));
    let new = Factor { value, batch: split(&old.batch), contracting: split(&old.contracting) };
    let pays = match graph.as_transpose(value) {
        Some((source, permutation)) => {
            keeps_order(&pick(&permutation, &new.free(graph)), &graph.dims(source))
        }
        None => graph.as_unit_reshape(old.value).is_some(),
    };
    if !pays || old.paired().iter().any(|&dim| sources[dim].is_empty()) {
        return None;
    }

    // The other operand splits its paired dimensions to match.
    let mut parts: Vec<_> = graph.dims(other.value).into_iter().map(|size| vec![size]).collect();
    for (own, partner) in old.paired().into_iter().zip(other.paired()) {
        parts[partner] = pick(&sizes, &sources[own]);
    }
    let start = |dim: usize| parts[..dim].iter().map(Vec::len).sum::<usize>();
    let split = |dims: &[usize]| dims.iter().flat_map(|&dim| start(dim)..start(dim + 1)).collect();
    let (batch, contracting) = (split(&other.batch), split(&other.contracting));
    let value = graph.reshape(other.value, &parts.concat());
    factors[1 - side] = Factor { value, batch, contracting };
    factors[side] = new;
    Some(graph.dot(factors))
}

/// Constant weights are `[batch..., contracted..., free...]`, and are contracted in the order of
/// the input, over one dimension where they can be.
fn plain_weights(graph: &mut Graph, [mut x, w]: Factors) -> Option<Value> {
    graph.literal(w.value)?;
    let rising = argsort(&x.contracting);
    let permutation = [w.batch.clone(), pick(&w.contracting, &rising), w.free(graph)].concat();
    let is_plain = rising.is_sorted() && permutation.is_sorted();
    x.contracting.sort_unstable();
    let (first, count) = (*x.contracting.first()?, x.contracting.len());
    let merges = count > 1
        && x.contracting[count - 1] == first + count - 1
        && x.batch.is_empty()
        && graph.as_transpose(x.value).is_none();
    if is_plain && !merges {
        return None;
    }

    let mut weights = graph.transpose(w.value, &permutation);
    graph.literal(weights)?;
    if merges {
        let merge = |mut dims: Vec<usize>, first: usize| {
            let size = product(&dims[first..first + count]);
            dims.splice(first..first + count, [size]);
            dims
        };
        x.value = graph.reshape(x.value, &merge(graph.dims(x.value), first));
        weights = graph.reshape(weights, &merge(graph.dims(weights), 0));
        x.contracting.truncate(1);
    }
    let batch = x.batch.len();
    let contracting = (batch..batch + x.contracting.len()).collect();
    Some(graph.dot([x, Factor { value: weights, batch: (0..batch).collect(), contracting }]))
}

/// `transpose(dot(x, y)) = dot(y, x)`, with the batch in any order. Weights stay on the right.
pub(super) fn swap(graph: &mut Graph, dot: Value, permutation: &[usize]) -> Option<Value> {
    let factors = as_dot(graph, dot).filter(|_| graph.is_sole_use(dot))?;
    let sizes = graph.dims(dot);
    let (batch, middle) = (factors[0].batch.len(), first_free(graph, &factors, 1));
    let batch_order: Vec<_> = permutation.iter().copied().filter(|&dim| dim < batch).collect();
    let (rows, columns) = (Vec::from_iter(batch..middle), Vec::from_iter(middle..sizes.len()));
    let gives = |first: &[usize], second: &[usize]| {
        let dims = positions(permutation, &[&batch_order[..], first, second].concat());
        dims.is_some_and(|dims| pick(&dims, &non_unit(&pick(&sizes, permutation))).is_sorted())
    };
    let [lhs, rhs] = factors.map(|old| Factor { batch: pick(&old.batch, &batch_order), ..old });
    let factors = match gives(&rows, &columns) {
        true => [lhs, rhs],
        false if gives(&columns, &rows) && graph.literal(rhs.value).is_none() => [rhs, lhs],
        false => return None,
    };
    let dot = graph.dot(factors);
    Some(graph.reshape(dot, &pick(&sizes, permutation)))
}
