//! Pads and concatenations merge with their like.

use crate::graph::Graph;
use crate::inspect::Inspect;
use firnc_hlo::{Op, PadDim, SliceDim, Value, other_dims};

/// Concatenations merge up to this many operands, so that a long chain takes linear time.
const MAX_MERGED: usize = 64;

pub(super) fn pad(graph: &mut Graph, x: Value, fill: Value, padding: &[PadDim]) -> Option<Value> {
    let adds = |(pad, size): (&PadDim, usize)| pad.low + pad.high + pad.interior * (size - 1) > 0;
    if !padding.iter().zip(graph.dims(x)).any(adds) {
        return Some(x);
    }
    // pad(pad(x, c), c) = pad(x, c)
    let (Op::Pad(inner), &[source, inner_fill]) = (graph.op(x), graph.operands(x)) else {
        return None;
    };
    if inner_fill != fill || padding.iter().any(|pad| pad.interior > 0) {
        return None;
    }
    let sum = |(outer, inner): (&PadDim, &PadDim)| PadDim {
        low: outer.low + inner.low,
        high: outer.high + inner.high,
        interior: inner.interior,
    };
    let padding = padding.iter().zip(inner).map(sum).collect();
    Some(graph.emit(Op::Pad(padding), &[source, fill]))
}

pub(super) fn concatenate(
    graph: &mut Graph,
    pieces: &[Value],
    dim: usize,
    dims: &[usize],
) -> Option<Value> {
    if let [only] = pieces {
        return Some(*only);
    }
    // concatenate(x, x, ...) = broadcast(x), if `x` does not vary along the dimension.
    let (source, varying) = graph.unbroadcast(pieces[0]);
    let is_same = |&piece: &Value| graph.unbroadcast(piece) == (source, varying.clone());
    if !varying.contains(&dim) && pieces.iter().all(is_same) {
        let kept = other_dims(dims.len(), &[dim]);
        let piece = graph.restrict(pieces[0], &kept);
        return Some(graph.broadcast(piece, dims, &kept));
    }
    let mut fewer: Vec<Value> = Vec::new();
    for piece in flattened(graph, pieces, dim) {
        match fewer.last().and_then(|&last| joined(graph, last, piece, dim)) {
            Some(both) => *fewer.last_mut()? = both,
            None => fewer.push(piece),
        }
    }
    (fewer != pieces).then(|| graph.concatenate(&fewer, dim))
}

/// `concatenate(a, concatenate(b, c)) = concatenate(a, b, c)`
fn flattened(graph: &Graph, pieces: &[Value], dim: usize) -> Vec<Value> {
    let mut flat = Vec::new();
    for &piece in pieces {
        let inner = graph.operands(piece);
        let is_nested = *graph.op(piece) == Op::Concatenate { dim } && graph.is_sole_use(piece);
        match is_nested && pieces.len() + inner.len() <= MAX_MERGED {
            true => flat.extend(inner),
            false => flat.push(piece),
        }
    }
    flat
}

/// `concatenate(x[a:b], x[b:c]) = x[a:c]`
fn joined(graph: &mut Graph, first: Value, second: Value, dim: usize) -> Option<Value> {
    let (Op::Slice(a), Op::Slice(b)) = (graph.op(first), graph.op(second)) else { return None };
    let touch = a[dim].limit == b[dim].start && a[dim].stride == 1 && b[dim].stride == 1;
    let agree = || (0..a.len()).all(|other| other == dim || a[other] == b[other]);
    if graph.source(first) != graph.source(second) || !touch || !agree() {
        return None;
    }
    let mut both = a.clone();
    both[dim] = SliceDim::range(a[dim].start..b[dim].limit);
    Some(graph.slice(graph.source(first), both))
}
