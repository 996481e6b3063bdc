//! Convolutions, and their transposes.

use super::prelude::*;
use super::windows::{Sliding, transposed_window};

pub(super) const OPS: Table = ops! {
    "Conv" => batched_convolution,
    "Conv2D" | "Conv3D" => |node| convolution(node, node.input(0)?, node.input(1)?),
    "Conv2DBackpropInput" | "Conv3DBackpropInputV2" => |node| transposed(node, node.input(1)?),
    "DepthwiseConv2dNative" => |node| convolution(node, node.input(0)?, depthwise(node.input(1)?)?),
    "DepthwiseConv2dNativeBackpropInput" => |node| transposed(node, depthwise(node.input(1)?)?),
};

/// A depthwise kernel as that of a convolution with a group for each input channel.
fn depthwise(kernel: Tensor) -> Result<Tensor> {
    let [height, width, channels, multiplier] = kernel.dims_of()?;
    Ok(kernel.reshape(&[height, width, 1, channels * multiplier]))
}

/// How many groups of channels a kernel sees in an image of `[batch, spatial..., channel]`.
pub(super) fn groups(image: &[usize], kernel: &[usize]) -> Result<usize> {
    match (image, kernel) {
        (&[.., channels], &[.., inputs, outputs])
            if inputs > 0
                && channels > 0
                && channels % inputs == 0
                && outputs % (channels / inputs) == 0 =>
        {
            Ok(channels / inputs)
        }
        _ => bail!("a kernel of {kernel:?} does not fit the channels of an image of {image:?}"),
    }
}

/// With the node's format, strides, dilations and padding.
pub(super) fn convolution<'a>(
    node: &Node,
    x: Tensor<'a>,
    kernel: Tensor<'a>,
) -> Result<Tensor<'a>> {
    let sliding = Sliding::of(node)?;
    let x = sliding.layout.channels_last(x);
    let window = sliding.kernel_window(&x.dims(), &kernel.dims())?;
    Ok(sliding.layout.restore(x.convolve(kernel, &window, groups(&x.dims(), &kernel.dims())?)))
}

fn batched_convolution<'a>(node: &Node<'a>) -> Result<Tensor<'a>> {
    let [x, kernel] = node.inputs()?;
    let (dims, count) = (x.dims(), node.attr_or("batch_dims", 1usize)?);
    let Some((batch, image)) = dims.split_at_checked(count) else {
        bail!("{} does not have {count} batch dimensions", x.shape());
    };
    let images = x.reshape(&[&[batch.iter().product()], image].concat());
    let y = convolution(node, images, kernel)?.checked()?;
    Ok(y.reshape(&[batch, &y.dims()[1..]].concat()))
}

/// The gradient with respect to the image: a convolution of the spread-out result with the kernel
/// reversed, and with its inputs and outputs swapped.
fn transposed<'a>(node: &Node<'a>, kernel: Tensor<'a>) -> Result<Tensor<'a>> {
    let sliding = Sliding::of(node)?;
    let y = sliding.layout.channels_last(node.input(2)?);
    let dims = match node.sizes(0)?[..] {
        [height, width] => vec![y.dim(0), height, width, kernel.dim(2)],
        ref all => sliding.layout.reorder(all.to_vec()),
    };
    let forward = sliding.kernel_window(&dims, &kernel.dims())?;
    let (groups, spatial) = (groups(&dims, &kernel.dims())?, forward.len());
    let (inputs, outputs) = (kernel.dim(spatial), kernel.dim(spatial + 1));
    let steps: Vec<_> =
        forward.iter().zip(&dims[1..]).map(|(w, &size)| w.output_size(size)).collect();
    let expected = [&dims[..1], &steps, &[outputs]].concat();
    ensure!(y.dims() == expected, "an image of {dims:?} gives {expected:?}, not {}", y.shape());
    if y.count() == 0 {
        return Ok(sliding.layout.restore(y.scalar_like(0).broadcast_to(&dims)));
    }

    let window = transposed_window(&forward, &dims[1..]);
    let taps = &kernel.dims()[..spatial];
    let grouped = kernel.reshape(&[taps, &[inputs, groups, outputs / groups]].concat());
    let swapped =
        grouped.transpose(&Vec::from_iter((0..spatial).chain((spatial..spatial + 3).rev())));
    let kernel = swapped.reshape(&[taps, &[outputs / groups, groups * inputs]].concat());
    let kernel = kernel.reverse(&Vec::from_iter(0..spatial));
    Ok(sliding.layout.restore(y.convolve(kernel, &window, groups)))
}
