//! Pads before a window, and crops after a convolution, become the window's own padding.

use super::strided::convolve_slice;
use crate::graph::{Graph, Node};
use crate::inspect::Inspect;
use crate::layout::View;
use firnc_base::BinaryOp::{Maximum, Minimum};
use firnc_hlo::{Convolution, Op, PadDim, Region, SliceDim, Value, WindowDim};

pub(super) fn rule(graph: &mut Graph, node: &Node) -> Option<Value> {
    match (&node.op, &node.operands[..]) {
        (Op::Convolution(details), &[input, kernel]) => convolution(graph, input, kernel, details),
        (Op::ReduceWindow { window, reducer }, &[x, initial]) => {
            reduce_window(graph, x, initial, window, reducer)
        }
        (Op::Slice(slice), &[x]) => crop(graph, x, slice),
        _ => None,
    }
}

/// A pad, restated in the dimensions of a reshape that follows it.
struct Padded {
    source: Value,
    fill: Value,
    padding: Vec<PadDim>,
    /// The dimensions of the source, once it is reshaped likewise.
    dims: Vec<usize>,
}

impl Padded {
    fn of(graph: &Graph, value: Value) -> Option<Self> {
        let pad = graph.unreshaped(value);
        let (Op::Pad(amounts), &[source, fill]) = (graph.op(pad), graph.operands(pad)) else {
            return None;
        };
        let view = View::of(graph, value);
        let mut dims = graph.dims(value);
        let mut padding = vec![PadDim::default(); dims.len()];
        for (from, &amount) in amounts.iter().enumerate().filter(|(_, a)| **a != PadDim::default())
        {
            let is_it = |dim: &usize| {
                view.as_ref().map_or(Some(*dim), |v| v.source_dim(*dim)) == Some(from)
            };
            let dim = (0..dims.len()).find(is_it)?;
            (padding[dim], dims[dim]) = (amount, graph.shape(source).dims[from]);
        }
        Some(Self { source, fill, padding, dims })
    }
}

fn widened(window: &[WindowDim], padding: &[PadDim]) -> Option<Vec<WindowDim>> {
    let widen = |(&window, pad): (&WindowDim, &PadDim)| {
        let (low, high) = (window.low + pad.low as i64, window.high + pad.high as i64);
        (pad.interior == 0 && window.base_dilation == 1).then_some(WindowDim {
            low,
            high,
            ..window
        })
    };
    window.iter().zip(padding).map(widen).collect()
}

fn convolution(
    graph: &mut Graph,
    input: Value,
    kernel: Value,
    details: &Convolution,
) -> Option<Value> {
    let padded = Padded::of(graph, input).filter(|padded| graph.is(padded.fill, 0.0))?;
    let [batch, spatial @ .., features] = &padded.padding[..] else { return None };
    let window = widened(&details.window, spatial)?;
    if [*batch, *features] != [PadDim::default(); 2] {
        return None;
    }
    let input = graph.reshape(padded.source, &padded.dims);
    Some(graph.convolve([input, kernel], window, details.feature_groups))
}

fn reduce_window(
    graph: &mut Graph,
    x: Value,
    initial: Value,
    window: &[WindowDim],
    reducer: &Region,
) -> Option<Value> {
    let Padded { source, fill, padding, dims } = Padded::of(graph, x)?;
    // A maximum of elements that are all at least the fill may as well start from the fill.
    let starts_from_fill = reducer.as_binary() == Some(Maximum)
        && graph.is(initial, f64::NEG_INFINITY)
        && window.iter().all(|dim| dim.low <= 0 && dim.high <= 0)
        && graph.splat(fill).is_some_and(|fill| is_at_least(graph, source, fill.to_f64()));
    let window = widened(window, &padding).filter(|_| fill == initial || starts_from_fill)?;
    let x = graph.reshape(source, &dims);
    Some(graph.emit(Op::ReduceWindow { window, reducer: reducer.clone() }, &[x, fill]))
}

/// Whether `x` comes from a ReLU, or a capped one, that leaves nothing below `bound`.
fn is_at_least(graph: &Graph, x: Value, bound: f64) -> bool {
    let limited = |x: Value, op| {
        let (x, limit) = graph.as_binary_of(x, op)?;
        (graph.splat(limit)?.to_f64() >= bound).then_some(x)
    };
    limited(limited(x, Minimum).unwrap_or(x), Maximum).is_some()
}

/// `slice(convolution(x)) = convolution(x)` with less padding, on a slice of `x` if need be.
fn crop(graph: &mut Graph, x: Value, slice: &[SliceDim]) -> Option<Value> {
    let (Op::Convolution(details), &[input, kernel]) = (graph.op(x).clone(), graph.operands(x))
    else {
        return None;
    };
    let (sizes, features) = (graph.dims(input), *graph.dims(x).last()?);
    let is_spread = details.window.iter().any(|dim| dim.base_dilation > 1);
    if !graph.is_sole_use(x) || is_spread || slice.last() != Some(&SliceDim::range(0..features)) {
        return None;
    }
    let (mut read, mut window) = (vec![slice[0]], Vec::new());
    for ((dim, taken), &size) in details.window.iter().zip(&slice[1..]).zip(&sizes[1..]) {
        let start = (taken.start * dim.stride) as i64 - dim.low;
        let end =
            ((taken.limit - 1) * dim.stride + (dim.size - 1) * dim.dilation + 1) as i64 - dim.low;
        let stride = dim.stride * taken.stride;
        // Elements past the last window are harmless, unless they would make another one.
        let is_slack = (end..end + stride as i64).contains(&(size as i64));
        let range = start.max(0)..if is_slack { size as i64 } else { end.min(size as i64) };
        if range.is_empty() {
            return None;
        }
        let (low, high) = (range.start - start, (end - range.end).max(0));
        read.push(SliceDim::range(range.start as usize..range.end as usize));
        window.push(WindowDim { stride, low, high, ..*dim });
    }
    read.push(SliceDim::range(0..*sizes.last()?));
    Some(convolve_slice(graph, [input, kernel], read, window, details.feature_groups))
}
