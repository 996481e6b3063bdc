//! The gradients of convolutions' kernels, and of pools.

use crate::ops::convolution::groups;
use crate::ops::pooling::window_counts;
use crate::ops::prelude::*;
use crate::ops::scatter::scatter_rows;
use crate::ops::windows::{Layout, Sliding, transposed_window};
use firnc_base::BinaryOp;
use firnc_hlo::{GeneralConvolution, WindowDim, expand};
use std::ops::Add;

/// In three dimensions, TensorFlow takes every element this close to the maximum as the maximum.
const TIE: f64 = 1e-5;

pub(super) fn filter<'a>(node: &Node<'a>) -> Result<Tensor<'a>> {
    kernel_gradient(node, &node.sizes(1)?)
}

pub(super) fn depthwise_filter<'a>(node: &Node<'a>) -> Result<Tensor<'a>> {
    let dims = node.sizes(1)?;
    let [height, width, channels, multiplier] = dims[..] else {
        bail!("{dims:?} is not the shape of a depthwise kernel");
    };
    Ok(kernel_gradient(node, &[height, width, 1, channels * multiplier])?.reshape(&dims))
}

fn check_gradient(g: Tensor, expected: &[usize]) -> Result<()> {
    let found = g.checked()?.dims();
    ensure!(found == expected, "with channels last, the gradient is {found:?}, not {expected:?}");
    Ok(())
}

fn output_dims(window: &[WindowDim], dims: &[usize]) -> Vec<usize> {
    window.iter().zip(dims).map(|(along, &size)| along.output_size(size)).collect()
}

/// A convolution of the image with the result's gradient, in which the batch is summed over, and
/// strides and dilations change places.
fn kernel_gradient<'a>(node: &Node<'a>, kernel: &[usize]) -> Result<Tensor<'a>> {
    let sliding = Sliding::of(node)?;
    let [x, g] = [node.input(0)?, node.input(2)?].map(|image| sliding.layout.channels_last(image));
    let dims = x.dims();
    let forward = sliding.kernel_window(&dims, kernel)?;
    let (steps, last) = (output_dims(&forward, &dims[1..]), forward.len() + 1);
    check_gradient(g, &[&dims[..1], &steps, &kernel[last..]].concat())?;
    if x.count() == 0 || g.count() == 0 {
        return Ok(g.scalar_like(0).broadcast_to(kernel));
    }
    let backward = |(dim, along): (usize, &WindowDim)| {
        let reach = (along.size - 1) * along.dilation + (steps[dim] - 1) * along.stride + 1;
        let high = reach as i64 - dims[dim + 1] as i64 - along.low;
        WindowDim {
            size: steps[dim],
            stride: along.dilation,
            dilation: along.stride,
            high,
            ..*along
        }
    };
    let form = GeneralConvolution {
        input: [last].into_iter().chain(1..last).chain([0]).collect(),
        kernel: (1..last).chain([0, last]).collect(),
        output: [last - 1].into_iter().chain(0..last - 1).chain([last]).collect(),
        batch_groups: groups(&dims, kernel)?,
        ..GeneralConvolution::new(forward.iter().enumerate().map(backward).collect())
    };
    Ok(x.convolve_general(g, &form))
}

/// A pool's window over an image of `dims`, which are in the node's layout.
fn pool_window(node: &Node, dims: Vec<usize>) -> Result<(Layout, Vec<WindowDim>)> {
    let (sliding, sizes) = Sliding::of_pool(node)?;
    Ok((sliding.layout, sliding.window(&sliding.layout.reorder(dims), &sizes)?))
}

pub(super) fn average_pool<'a>(node: &Node<'a>) -> Result<Tensor<'a>> {
    let (layout, window) = pool_window(node, node.sizes(0)?)?;
    let (g, dims) = (layout.channels_last(node.input(1)?), layout.reorder(node.sizes(0)?));
    check_gradient(g, &output_dims(&window, &dims))?;
    Ok(layout.restore(widened(g, |g| {
        let zeros = g.scalar_like(0).broadcast_to(&dims);
        if g.count() == 0 {
            return zeros;
        }
        let shares = g / window_counts(zeros, &window);
        shares.reduce_window_by(BinaryOp::Add, &transposed_window(&window, &dims))
    })))
}

/// The layout and the window of a max pool's gradient, and its three images with channels last.
fn max_pool_inputs<'a>(node: &Node<'a>) -> Result<(Layout, Vec<WindowDim>, [Tensor<'a>; 3])> {
    let (layout, window) = pool_window(node, node.input(0)?.dims())?;
    Ok((layout, window, node.inputs()?.map(|image| layout.channels_last(image))))
}

/// Of equal elements, the first is the maximum.
fn is_kept<'a>(earlier: Tensor<'a>, later: Tensor<'a>) -> Tensor<'a> {
    !earlier.less(later)
}

pub(super) fn max_pool<'a>(node: &Node<'a>) -> Result<Tensor<'a>> {
    let (layout, window, [x, _, g]) = max_pool_inputs(node)?;
    check_gradient(g, &output_dims(&window, &x.dims()))?;
    let zero = g.scalar_like(0);
    Ok(layout.restore(expand::select_and_scatter(x, g, zero, &window, is_kept, Add::add)))
}

/// The gradient of the gradient: for each window, the direction at the place of its maximum.
pub(super) fn max_pool_forward<'a>(node: &Node<'a>) -> Result<Tensor<'a>> {
    let (layout, window, [x, _, direction]) = max_pool_inputs(node)?;
    check_gradient(direction, &x.dims())?;
    let places = expand::selected_positions(x, &window, is_kept);
    Ok(layout.restore(direction.flatten().take(0, places)))
}

/// Every element that ties for a window's maximum gets the window's whole gradient.
pub(super) fn max_pool_with_ties<'a>(node: &Node<'a>) -> Result<Tensor<'a>> {
    let (layout, window, [x, y, g]) = max_pool_inputs(node)?;
    let (dims, rank) = (x.dims(), x.rank());
    let steps = output_dims(&window, &dims);
    check_gradient(g, &steps)?;
    // For each element of a window and each window, its row-major position in `x`, or -1.
    let sizes = window.iter().map(|along| along.size);
    let shape = Shape::new(S32, Vec::from_iter(sizes.chain(steps)));
    let mut places = node.tracer().zeros(&shape);
    for (dim, along) in window.iter().enumerate() {
        let [tap, step] = [dim, rank + dim].map(|axis| node.tracer().iota(&shape, axis));
        let own = step * along.stride + tap - along.low;
        let is_inside = places.greater_equal(0) & own.greater_equal(0) & own.less(dims[dim]);
        places = is_inside.select(places * dims[dim] + own, -1);
    }
    let is_maximum = (x.flatten().take(0, places) - y).convert(F32).abs().less(TIE);
    let zeros = g.scalar_like(0).broadcast_to(&[x.count()]);
    let sums = scatter_rows(zeros, places, is_maximum.select(g, 0), Add::add);
    Ok(layout.restore(sums.reshape(&dims)))
}
