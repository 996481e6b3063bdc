//! `(x · v + b) · w = x · (v · w) + b · w`: two layers with no activation between them become one,
//! if that is less work.

use super::layer::Layer;
use crate::dims::product;
use crate::emit::whole;
use crate::graph::{Graph, Node, rewrite};
use crate::inspect::Inspect;
use crate::product::{factors, is_dense};
use crate::simplify;
use firnc_base::BinaryOp::Add;
use firnc_hlo::{Computation, Op, PadDim, SliceDim, Value, WindowDim};
use itertools::{Itertools, izip};

/// How many times less arithmetic the one layer must have. A larger window needs more, since
/// Winograd saves less on it.
const LEAST_GAIN: f64 = 1.1;
const LEAST_GAIN_OF_A_LARGER_WINDOW: f64 = 2.5;
/// The most taps that are added up one by one.
const MAX_TAPS: usize = 25;

pub(crate) fn merge_layers(computation: Computation) -> Computation {
    rewrite(computation, &[simplify::rule, rule])
}

fn rule(graph: &mut Graph, node: &Node) -> Option<Value> {
    let chain = Chain::of(graph, node)?;
    merge(graph, node, &chain).or_else(|| by_taps(graph, node, &chain))
}

/// A layer that is all that reads another, and the bias between them.
struct Chain {
    layers: [Layer; 2],
    /// The result of the first.
    between: Value,
    bias: Option<Value>,
}

impl Chain {
    fn of(graph: &Graph, node: &Node) -> Option<Self> {
        let second = Layer::new(graph, &node.op, &node.operands)?;
        let biased = graph.as_binary_with_known(second.input(), Add);
        let between = biased.map_or(second.input(), |(product, _)| product);
        let first = Layer::new(graph, graph.op(between), graph.operands(between))?;
        // Shared weights, as in an unrolled loop, would be kept twice.
        let own = [second.input(), between, first.weights(), second.weights()];
        let is_plain =
            |layer: &Layer| graph.literal(layer.weights()).is_some_and(|it| it.is_finite());
        let layers = [first, second];
        (own.into_iter().all(|value| graph.is_sole_use(value))
            && node.shape().element.is_float()
            && !graph.keeps_rounding()
            && layers.iter().all(is_plain))
        .then(|| Self { layers, between, bias: biased.map(|(_, bias)| bias) })
    }

    /// Each layer's window, if both are convolutions without groups.
    fn windows(&self) -> Option<[&[WindowDim]; 2]> {
        let [first, second] = self.layers.each_ref().map(|layer| match &layer.op {
            Op::Convolution(details) if details.feature_groups == 1 => Some(&details.window[..]),
            _ => None,
        });
        Some([first?, second?])
    }

    /// Whether no product of two weights has overflowed or underflowed on the way to `merged`.
    fn stays_in_range(&self, graph: &Graph, merged: Value) -> Option<bool> {
        let least = |layer: &Layer| {
            let sizes = graph.literal(layer.weights())?.numbers().map(|it| it.to_f64().abs());
            Some(sizes.filter(|&size| size > 0.0).fold(1.0, f64::min))
        };
        let least = least(&self.layers[0])? * least(&self.layers[1])?;
        Some(graph.literal(merged)?.is_finite() && least >= f32::MIN_POSITIVE.into())
    }

    /// Whether a layer with `weights` of these dimensions has `gain` times less to do.
    fn gains(&self, graph: &Graph, node: &Node, weights: &[usize], gain: f64) -> bool {
        let work = |result: &[usize], weights: &[usize]| {
            product(&result[..result.len() - 1]) as f64 * product(weights) as f64
        };
        let [first, second] = self.layers.each_ref().map(|layer| graph.dims(layer.weights()));
        // The zeros that spread an input are not multiplied.
        let spread =
            self.windows().map_or(1, |[it, _]| it.iter().map(|it| it.base_dilation).product());
        let both =
            work(&graph.dims(self.between), &first) + work(node.dims(), &second) * spread as f64;
        gain * work(node.dims(), weights) <= both
    }
}

fn merge(graph: &mut Graph, node: &Node, chain: &Chain) -> Option<Value> {
    let merged = match node.op {
        Op::Dot(_) => dense_layers(graph, node, chain)?,
        _ => convolutions(graph, node, chain)?,
    };
    let Some(bias) = chain.bias else { return Some(merged) };
    let bias = chain.layers[1].response(graph, bias, node.dims())?;
    Some(graph.add(merged, bias))
}

fn dense_layers(graph: &mut Graph, node: &Node, chain: &Chain) -> Option<Value> {
    let matrix = |layer: &Layer| {
        let Op::Dot(dims) = &layer.op else { return None };
        let is_plain = is_dense(graph, &factors(dims, &[layer.input(), layer.weights()]));
        let is_matrix = layer.side == 1 && graph.shape(layer.weights()).rank() == 2;
        (is_matrix && is_plain).then(|| layer.weights())
    };
    let (v, w) = (matrix(&chain.layers[0])?, matrix(&chain.layers[1])?);
    chain.gains(graph, node, &[graph.dims(v)[0], graph.dims(w)[1]], LEAST_GAIN).then_some(())?;
    let weights = graph.dense(v, w);
    chain.stays_in_range(graph, weights)?.then(|| graph.dense(chain.layers[0].input(), weights))
}

/// The window that reads what `second` does of `first`, if that has no holes and no zeros inside.
fn compose(first: WindowDim, second: WindowDim) -> Option<WindowDim> {
    if second == WindowDim::of_size(1) {
        return Some(first);
    }
    let is_solid = |dim: WindowDim| (dim.dilation, dim.base_dilation) == (1, 1);
    let size = first.size + (second.size - 1) * first.stride;
    (is_solid(first) && is_solid(second) && first.stride <= first.size)
        .then_some(WindowDim { size, stride: first.stride * second.stride, ..first })
        .filter(|_| (second.low, second.high) == (0, 0))
}

fn convolutions(graph: &mut Graph, node: &Node, chain: &Chain) -> Option<Value> {
    let ([first, second], [v, w]) = (chain.windows()?, chain.layers.each_ref().map(Layer::weights));
    let window: Vec<_> =
        izip!(first, second).map(|(&a, &b)| compose(a, b)).collect::<Option<_>>()?;
    let rank = window.len();
    let taps = |window: &[WindowDim]| window.iter().map(|dim| dim.size).product::<usize>();
    let is_larger = taps(&window) > taps(first).max(taps(second));
    let gain = if is_larger { LEAST_GAIN_OF_A_LARGER_WINDOW } else { LEAST_GAIN };
    let dims = [taps(&window), graph.dims(v)[rank], graph.dims(w)[rank + 1]];
    chain.gains(graph, node, &dims, gain).then_some(())?;

    // The first kernel is an image for each of its inputs, over which the second one slides.
    let full = |(first, second): (&WindowDim, &WindowDim)| {
        let (dilation, reach) = (first.stride, ((second.size - 1) * first.stride) as i64);
        WindowDim { dilation, low: reach, high: reach, ..WindowDim::of_size(second.size) }
    };
    let images = graph.transpose(v, &[vec![rank], (0..rank).collect(), vec![rank + 1]].concat());
    let reversed = graph.emit(Op::Reverse { dims: (0..rank).collect() }, &[w]);
    let kernel = graph.convolve([images, reversed], izip!(first, second).map(full).collect(), 1);
    let kernel = graph.transpose(kernel, &[(1..=rank).collect(), vec![0, rank + 1]].concat());
    let input = chain.layers[0].input();
    chain.stays_in_range(graph, kernel)?.then(|| graph.convolve([input, kernel], window, 1))
}

/// Padding keeps two windows from merging. But the second layer is also a pointwise one with
/// outputs for each tap, which are then shifted and added. If those are few, that layer merges.
fn by_taps(graph: &mut Graph, node: &Node, chain: &Chain) -> Option<Value> {
    let ([_, window], layer) = (chain.windows()?, &chain.layers[1]);
    let (dims, rank) = (graph.dims(layer.weights()), window.len());
    let (taps, [inputs, outputs]) = (product(&dims[..rank]), [dims[rank], dims[rank + 1]]);
    let padding = |dim: &WindowDim| {
        let is_plain = (dim.stride, dim.dilation, dim.base_dilation) == (1, 1, 1);
        let (low, high) = (dim.low.try_into().ok()?, dim.high.try_into().ok()?);
        is_plain.then_some(PadDim { low, high, interior: 0 })
    };
    let padding: Vec<_> = window.iter().map(padding).collect::<Option<_>>()?;
    ((2..=MAX_TAPS).contains(&taps) && 2 * taps * outputs <= inputs).then_some(())?;

    let kernel = graph.reshape(layer.weights(), &[taps, inputs, outputs]);
    let kernel = graph.transpose(kernel, &[1, 0, 2]);
    let kernel = graph.reshape(kernel, &[vec![1; rank], vec![inputs, taps * outputs]].concat());
    let products = graph.convolve([layer.input(), kernel], vec![WindowDim::of_size(1); rank], 1);
    (!graph.operands(products).contains(&layer.input())).then_some(())?;

    let none = vec![PadDim::default()];
    let padded = graph.pad_with_zeros(products, [none.clone(), padding, none].concat());
    graph.share(padded);
    let mut sum = None;
    for (tap, at) in dims[..rank].iter().map(|&size| 0..size).multi_cartesian_product().enumerate()
    {
        let mut slice = whole(node.dims());
        for (dim, start) in izip!(&mut slice[1..], at.into_iter().chain([tap * outputs])) {
            *dim = SliceDim::range(start..start + dim.limit);
        }
        let term = graph.slice(padded, slice);
        sum = Some(sum.map_or(term, |sum| graph.add(sum, term)));
    }
    sum
}
