//! Pools, and the patches that a window sees.

use super::prelude::*;
use super::windows::Sliding;
use firnc_base::BinaryOp;
use firnc_hlo::WindowDim;

pub(super) const OPS: Table = ops! {
    "AvgPool" | "AvgPool3D" => |node| pool(node, average),
    "ExtractImagePatches" => extract_patches,
    "MaxPool" | "MaxPool3D" | "MaxPoolV2" => |node| pool(node, maximum),
};

fn pool<'a>(
    node: &Node<'a>,
    reduce: fn(Tensor<'a>, &[WindowDim]) -> Tensor<'a>,
) -> Result<Tensor<'a>> {
    let (sliding, sizes) = Sliding::of_pool(node)?;
    let x = sliding.layout.channels_last(node.input(0)?);
    Ok(sliding.layout.restore(reduce(x, &sliding.window(&x.dims(), &sizes)?)))
}

fn maximum<'a>(x: Tensor<'a>, window: &[WindowDim]) -> Tensor<'a> {
    x.reduce_window_by(BinaryOp::Maximum, window)
}

fn average<'a>(x: Tensor<'a>, window: &[WindowDim]) -> Tensor<'a> {
    widened(x, |x| x.reduce_window_by(BinaryOp::Add, window) / window_counts(x, window))
}

/// How many elements of `x`, padding aside, each window covers. It broadcasts over the pool.
pub(super) fn window_counts<'a>(x: Tensor<'a>, window: &[WindowDim]) -> Tensor<'a> {
    let is_padded = |along: &WindowDim| along.low != 0 || along.high != 0;
    if !window.iter().any(is_padded) {
        return x.scalar_like(window.iter().map(|along| along.size as f64).product::<f64>());
    }
    let extent =
        |(along, size): (&WindowDim, usize)| if is_padded(along) { size } else { along.size };
    let dims: Vec<_> = window.iter().zip(x.dims()).map(extent).collect();
    x.scalar_like(1).broadcast_to(&dims).reduce_window_by(BinaryOp::Add, window)
}

fn extract_patches<'a>(node: &Node<'a>) -> Result<Tensor<'a>> {
    let x = node.input(0)?;
    let sliding = Sliding::new(node, node.attr("strides")?, node.attr("rates")?)?;
    let window = sliding.window(&x.dims_of::<4>()?, &node.attr::<Vec<_>>("ksizes")?)?;
    let patches = frames(frames(x, 2, window[2]).checked()?, 1, window[1]).move_dim(2, 3);
    let [batch, rows, columns, height, width, channels] = patches.dims_of()?;
    Ok(patches.reshape(&[batch, rows, columns, height * width * channels]))
}

/// Replaces a dimension with two: a window's position, and the position in the window.
fn frames(x: Tensor, dim: usize, window: WindowDim) -> Tensor {
    let counts = [window.output_size(x.dim(dim)), window.size];
    let padded = x.pad_in(dim, 0, window.low, window.high);
    if window.stride == window.size && window.dilation == 1 {
        let mut dims = x.dims();
        dims.splice(dim..=dim, counts);
        return padded.slice_in(dim, 0..counts[0] * counts[1]).reshape(&dims);
    }
    let position = |along| x.tracer().iota(&Shape::new(S32, counts), along);
    padded.take(dim, position(0) * window.stride + position(1) * window.dilation)
}
