//! A convolution of an input that is spread `s` apart is `s` dense convolutions, interleaved.
//!
//! Output `s * q + p` meets the input only at every `s`th tap of the kernel, and which taps those
//! are depends only on its phase `p`. Phases that read the same inputs are one convolution with
//! more output features. No zero is added to a kernel, since zero times infinity is NaN.

use crate::emit::whole;
use crate::graph::{Graph, Node};
use crate::inspect::Inspect;
use firnc_hlo::{Op, SliceDim, Value, WindowDim};

/// Each phase may become a kernel of its own.
const MAX_PHASES: usize = 1024;
const MAX_SPATIAL_DIMS: usize = 8;

/// One spatial dimension, taken apart into phases.
struct Axis {
    /// How many outputs are made before the first that is wanted.
    shift: usize,
    /// How many outputs each phase makes.
    count: usize,
    /// For each phase its taps and its window, unless it meets no input.
    phases: Vec<Option<(SliceDim, WindowDim)>>,
}

impl Axis {
    fn new(dim: WindowDim, input: usize, output: usize) -> Option<Self> {
        let spread = dim.base_dilation;
        if spread == 1 {
            let phases = vec![Some((SliceDim::range(0..dim.size), dim))];
            return Some(Self { shift: 0, count: output, phases });
        }
        if dim.stride > 1 || (dim.dilation > 1 && dim.size > 1) {
            return None;
        }
        // If all phases have as many taps, this shift gives them the same window too.
        let is_even = dim.size.is_multiple_of(spread);
        let shift = if is_even { (-1 - dim.low).rem_euclid(spread as i64) } else { 0 };
        let count = (output + shift as usize).div_ceil(spread);
        let phase = |phase: usize| {
            let lead = dim.low + shift - phase as i64;
            let first = lead.rem_euclid(spread as i64) as usize;
            let size = dim.size.checked_sub(first + 1)? / spread + 1;
            let low = lead.div_euclid(spread as i64);
            let high = (count + size - 1) as i64 - input as i64 - low;
            let taps = SliceDim { start: first, limit: dim.size, stride: spread };
            Some((taps, WindowDim { low, high, ..WindowDim::of_size(size) }))
        };
        Some(Self { shift: shift as usize, count, phases: (0..spread).map(phase).collect() })
    }
}

/// A phase in every spatial dimension: its taps and its window, unless it meets no input.
type Phase = Option<(Vec<SliceDim>, Vec<WindowDim>)>;

pub(super) fn rule(graph: &mut Graph, node: &Node) -> Option<Value> {
    let (Op::Convolution(details), &[input, kernel]) = (&node.op, &node.operands[..]) else {
        return None;
    };
    let phase_count =
        details.window.iter().try_fold(1usize, |n, dim| n.checked_mul(dim.base_dilation))?;
    if !(2..=MAX_PHASES).contains(&phase_count) || details.window.len() > MAX_SPATIAL_DIMS {
        return None;
    }
    let sizes = graph.dims(input);
    let axis = |(dim, &window)| Axis::new(window, sizes[1 + dim], node.dims()[1 + dim]);
    let axes: Vec<_> = details.window.iter().enumerate().map(axis).collect::<Option<_>>()?;

    let (batch, features) = (node.dims()[0], *node.dims().last()?);
    let counts = Vec::from_iter(axes.iter().map(|axis| axis.count));
    let zeros = node.shape().with_dims([&[batch], &counts[..], &[features]].concat());
    let groups = details.feature_groups;
    let reads_alike =
        |a: &Phase, b: &Phase| matches!((a, b), (Some(a), Some(b)) if a.1 == b.1 && groups == 1);
    let mut pieces = Vec::new();
    for run in phases(&axes).chunk_by(reads_alike) {
        pieces.push(match &run[0] {
            Some((_, window)) => {
                let kernel = side_by_side(graph, kernel, run);
                graph.convolve([input, kernel], window.clone(), groups)
            }
            None => graph.full(&zeros, 0),
        });
    }
    let by_phase = graph.concatenate(&pieces, axes.len() + 1);
    Some(interleave(graph, by_phase, &axes, node.dims()))
}

/// In row-major order.
fn phases(axes: &[Axis]) -> Vec<Phase> {
    let extend = |outer: &Phase, inner: &Option<(SliceDim, WindowDim)>| {
        let ((mut taps, mut window), (tap, dim)) = (outer.clone()?, (*inner)?);
        taps.push(tap);
        window.push(dim);
        Some((taps, window))
    };
    axes.iter().fold(vec![Some(Default::default())], |outer, axis| {
        outer
            .iter()
            .flat_map(|outer| axis.phases.iter().map(|inner| extend(outer, inner)))
            .collect()
    })
}

/// One kernel with the output features of all `phases`.
fn side_by_side(graph: &mut Graph, kernel: Value, phases: &[Phase]) -> Value {
    let all = whole(&graph.dims(kernel));
    let taps_of =
        |(taps, _): &(Vec<SliceDim>, _)| graph.slice(kernel, [taps, &all[taps.len()..]].concat());
    let kernels: Vec<_> = phases.iter().flatten().map(taps_of).collect();
    graph.concatenate(&kernels, all.len() - 1)
}

/// From `[batch, outputs..., phases × features]` to the convolution's own `dims`.
fn interleave(graph: &mut Graph, by_phase: Value, axes: &[Axis], dims: &[usize]) -> Value {
    let rank = axes.len();
    let around = |spatial: Vec<usize>| [&dims[..1], &spatial, &dims[rank + 1..]].concat();
    let counts = axes.iter().map(|axis| axis.count);
    let split = around(counts.chain(axes.iter().map(|axis| axis.phases.len())).collect());
    let x = graph.reshape(by_phase, &split);

    let pairs = (1..=rank).flat_map(|dim| [dim, rank + dim]);
    let x = graph.transpose(x, &Vec::from_iter([0].into_iter().chain(pairs).chain([2 * rank + 1])));
    let joined = axes.iter().map(|axis| axis.count * axis.phases.len());
    let x = graph.reshape(x, &around(joined.collect()));

    let mut wanted = whole(dims);
    for (range, axis) in wanted[1..].iter_mut().zip(axes) {
        *range = SliceDim::range(axis.shift..axis.shift + range.limit);
    }
    graph.slice(x, wanted)
}
