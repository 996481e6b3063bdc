//! A convolution of an input whose elements are each repeated, as by a nearest-neighbour resize, is
//! a transposed convolution of that input. The taps that would meet one element are added up first.

use crate::dims::product;
use crate::graph::{Graph, Node};
use crate::inspect::Inspect;
use firnc_base::row_major_strides;
use firnc_hlo::{Op, PadDim, Value, WindowDim, other_dims};

/// The kernel grows with each repeat.
const MAX_REPEATS: usize = 4;
/// With more weights than these, and these for each pixel, fetching more costs what is saved.
const MOST_WEIGHTS: [usize; 2] = [300_000, 512];

pub(super) fn rule(graph: &mut Graph, node: &Node) -> Option<Value> {
    let (Op::Convolution(details), &[input, mut kernel]) = (&node.op, &node.operands[..]) else {
        return None;
    };
    let (mut source, mut dims) = (input, graph.dims(input));
    while let Some(smaller) = unrepeated(graph, source, &dims) {
        (source, dims) = smaller;
    }
    let pixels = product(&dims[1..dims.len() - 1]);
    let pays = source != input && graph.count(kernel) <= MOST_WEIGHTS[0] + MOST_WEIGHTS[1] * pixels;
    let is_plain = details.feature_groups == 1 && node.shape().element.is_float();
    (pays && is_plain && !graph.keeps_rounding() && graph.literal(kernel)?.is_finite())
        .then_some(())?;

    let mut window = details.window.clone();
    for (dim, window) in window.iter_mut().enumerate() {
        let repeats = graph.dims(input)[1 + dim] / dims[1 + dim];
        if repeats > 1 {
            *window = spread(*window, repeats)?;
            kernel = sum_of_shifts(graph, kernel, dim, repeats);
        }
    }
    graph.literal(kernel)?.is_finite().then_some(())?;
    let source = graph.reshape(source, &dims);
    Some(graph.convolve([source, kernel], window, 1))
}

/// Takes `value` to have `dims`. If it repeats each element of another along spatial dimensions,
/// gives that and its dimensions.
fn unrepeated(graph: &Graph, value: Value, dims: &[usize]) -> Option<(Value, Vec<usize>)> {
    let broadcast = graph.unreshaped(value);
    let Op::Broadcast { dims: sizes, mapping } = graph.op(broadcast) else { return None };
    let (own, strides) = (row_major_strides(sizes), row_major_strides(dims));
    let mut smaller = dims.to_vec();
    for new in other_dims(sizes.len(), mapping).into_iter().filter(|&new| sizes[new] > 1) {
        let is_it = |&dim: &usize| strides[dim] == own[new] && dims[dim].is_multiple_of(sizes[new]);
        smaller[(1..dims.len() - 1).find(is_it)?] /= sizes[new];
    }
    Some((graph.source(broadcast), smaller))
}

fn spread(window: WindowDim, repeats: usize) -> Option<WindowDim> {
    let WindowDim { size, low, high, .. } = window;
    let is_plain = window == WindowDim { low, high, ..WindowDim::of_size(size) };
    let (size, more) = (size + repeats - 1, repeats as i64 - 1);
    (is_plain && window.size > 1 && repeats <= MAX_REPEATS).then_some(WindowDim {
        size,
        low: low + more,
        high: high + more,
        base_dilation: repeats,
        ..window
    })
}

fn sum_of_shifts(graph: &mut Graph, kernel: Value, dim: usize, repeats: usize) -> Value {
    let shifted = |graph: &mut Graph, low: usize| {
        let mut padding = vec![PadDim::default(); graph.shape(kernel).rank()];
        padding[dim] = PadDim { low, high: repeats - 1 - low, interior: 0 };
        graph.pad_with_zeros(kernel, padding)
    };
    (1..repeats).fold(shifted(graph, 0), |sum, low| {
        let next = shifted(graph, low);
        graph.add(sum, next)
    })
}
