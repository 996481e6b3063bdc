//! `convolution(x, size 1, stride s) = convolution(x[::s], size 1)`
//!
//! Such a convolution skips most of its input. As a slice, that fact can travel to what computes the
//! input: where a residual network shrinks, the block before need make only a quarter of its
//! outputs. A slice that gets nowhere becomes a stride again.

use crate::emit::whole;
use crate::graph::{Graph, Node};
use crate::inspect::Inspect;
use firnc_hlo::{Op, SliceDim, Value, WindowDim};

/// Whether a window takes single elements, and no padding.
fn is_pointwise(dim: &WindowDim) -> bool {
    dim.size == 1 && (dim.low, dim.high) == (0, 0) && dim.base_dilation == 1
}

pub(super) fn to_slice(graph: &mut Graph, node: &Node) -> Option<Value> {
    let (Op::Convolution(details), &[input, kernel]) = (&node.op, &node.operands[..]) else {
        return None;
    };
    details.window.iter().any(|dim| is_pointwise(dim) && dim.stride > 1).then(|| {
        let (read, window) = (whole(&graph.dims(input)), details.window.clone());
        convolve_slice(graph, [input, kernel], read, window, details.feature_groups)
    })
}

/// Convolves the part `read` of an input, and slices away what pointwise windows would skip.
pub(super) fn convolve_slice(
    graph: &mut Graph,
    [input, kernel]: [Value; 2],
    mut read: Vec<SliceDim>,
    mut window: Vec<WindowDim>,
    feature_groups: usize,
) -> Value {
    for (dim, read) in window.iter_mut().zip(&mut read[1..]).filter(|(dim, _)| is_pointwise(dim)) {
        read.stride = std::mem::replace(&mut dim.stride, 1);
    }
    let input = graph.slice(input, read);
    graph.convolve([input, kernel], window, feature_groups)
}

pub(super) fn from_slice(graph: &mut Graph, node: &Node) -> Option<Value> {
    let (Op::Convolution(details), &[sliced, kernel]) = (&node.op, &node.operands[..]) else {
        return None;
    };
    let Op::Slice(mut read) = graph.op(sliced).clone() else { return None };
    let input = graph.source(sliced);
    let mut window = details.window.clone();
    for ((dim, read), size) in window.iter_mut().zip(&mut read[1..]).zip(&graph.dims(input)[1..]) {
        if is_pointwise(dim) && read.start == 0 && read.limit + read.stride > *size {
            dim.stride *= read.stride;
            *read = SliceDim::range(0..*size);
        }
    }
    (window != details.window).then(|| {
        let input = graph.slice(input, read);
        graph.convolve([input, kernel], window, details.feature_groups)
    })
}
