//! The ops that backward passes are made of.

mod pullback;
mod symbolic;
mod windows;

use super::activations::{ResponseNorm, SELU_LIMIT, SELU_SLOPE, channel_dim, per_channel};
use super::binary::{zero_with, zip};
use super::movement::{amounts, mirror_edge};
use super::prelude::*;
use super::slices::StridedSlice;
use crate::bounded::Bounded;
use firnc_hlo::{broadcast_dims, other_dims};

pub(super) const OPS: Table = ops! {
    "AvgPool3DGrad" | "AvgPoolGrad" => windows::average_pool,
    "BiasAddGrad" => bias,
    "BroadcastGradientArgs" => broadcast_axes,
    "ConcatOffset" => concat_offsets,
    "Conv2DBackpropFilter" | "Conv3DBackpropFilterV2" => windows::filter,
    "DepthwiseConv2dNativeBackpropFilter" => windows::depthwise_filter,
    "EluGrad" => |node| zip(node, |g, y| y.less(0).select(g * (y + 1), g)),
    "FusedBatchNormGrad" | "FusedBatchNormGradV2" | "FusedBatchNormGradV3" => |node| {
        batch_norm(node, node.input(0)?, &node.input(1)?.into())
    },
    "InvGrad" | "ReciprocalGrad" => |node| zip(node, |y, g| zero_with(g, -g * y.conj().square())),
    "LRNGrad" => local_response_norm,
    "LeakyReluGrad" => |node| {
        let alpha: f32 = node.attr_or("alpha", 0.2)?;
        zip(node, |g, x| x.greater(0).select(g, g * alpha))
    },
    "MaxPool3DGrad" => windows::max_pool_with_ties,
    "MaxPool3DGradGrad" | "MaxPoolGradGrad" | "MaxPoolGradGradV2" => windows::max_pool_forward,
    "MaxPoolGrad" | "MaxPoolGradV2" => windows::max_pool,
    "MirrorPadGrad" => mirror_pad,
    "Relu6Grad" => |node| zip(node, |g, x| g * (x.greater(0) & x.less(6)).convert(g.element())),
    "ReluGrad" => |node| zip(node, |g, x| g * x.greater(0).convert(g.element())),
    "RsqrtGrad" => |node| {
        zip(node, |y, g| zero_with(g, -0.5 * (g * y.conj()) * y.conj().square()))
    },
    "SeluGrad" => |node| zip(node, |g, y| g * y.greater_equal(0).select(SELU_SLOPE, y + SELU_LIMIT)),
    "SigmoidGrad" => |node| zip(node, |y, g| g * (y * (1 - y))),
    "SoftplusGrad" => |node| zip(node, |g, x| g / (1 + (-x).exp())),
    "SoftsignGrad" => |node| zip(node, |g, x| g / (1 + x.abs()).square()),
    "SqrtGrad" => |node| zip(node, |y, g| zero_with(g, g / (2 * y.conj()))),
    "StridedSliceGrad" => strided_slice,
    "SymbolicGradient" => symbolic::gradient,
    "TanhGrad" => |node| zip(node, |y, g| g * (1 - y.square())),
};

fn bias<'a>(node: &Node<'a>) -> Result<Tensor<'a>> {
    let g = node.input(0)?;
    let others = other_dims(g.rank(), &[channel_dim(node, g)?]);
    Ok(widened(g, |g| g.sum(&others)))
}

/// For each of two shapes, the dimensions in which it is spread over the other.
fn broadcast_axes<'a>(node: &Node<'a>) -> Result<[Tensor<'a>; 2]> {
    let (shapes, element) = ([node.sizes(0)?, node.sizes(1)?], node.input(0)?.element());
    let rank = broadcast_dims(&shapes[0], &shapes[1])?.len();
    Ok(shapes.each_ref().map(|shape| {
        let is_single =
            |dim: usize| (dim + shape.len()).checked_sub(rank).is_none_or(|own| shape[own] == 1);
        node.tracer()
            .vector(element, (0..rank).filter(|&dim| shapes[0] != shapes[1] && is_single(dim)))
    }))
}

fn concat_offsets<'a>(node: &Node<'a>) -> Result<Vec<Tensor<'a>>> {
    let first = node.input(1)?;
    let is_joined = node.tracer().iota(&first.shape(), 0).equal(node.axis(0, first.count())?);
    let mut offset = first.zeros_like();
    let advance = |shape| {
        let next = offset + is_joined.select(shape, 0);
        std::mem::replace(&mut offset, next)
    };
    Ok(node.input_range(1..node.input_count())?.into_iter().map(advance).collect())
}

/// Folds each border back onto the elements that it mirrors.
fn mirror_pad<'a>(node: &Node<'a>) -> Result<Tensor<'a>> {
    let (mut g, edge) = (node.input(0)?, mirror_edge(node)?);
    for (dim, [low, high]) in amounts(node, 1, g.rank())?.into_iter().enumerate() {
        let size = g.dim(dim).saturating_sub(low + high);
        let part = |start: usize, count: usize| g.slice_in(dim, start..start + count);
        let mut sum = part(low, size);
        for (start, count, is_low) in [(0, low, true), (low + size, high, false)] {
            if count > 0 {
                ensure!(count + edge <= size, "a border of {count} cannot mirror {size} elements");
                let (near, far) = (edge as i64, (size - count - edge) as i64);
                let (before, after) = if is_low { (near, far) } else { (far, near) };
                sum = sum + part(start, count).reverse(&[dim]).pad_in(dim, 0, before, after);
            }
        }
        g = sum;
    }
    Ok(g)
}

fn strided_slice<'a>(node: &Node<'a>) -> Result<Tensor<'a>> {
    let (dims, g) = (node.sizes(0)?, node.input(4)?);
    Ok(StridedSlice::parse(node, &dims)?.write(g.scalar_like(0).broadcast_to(&dims), g))
}

/// Gives the gradients of the input, the scale and the offset, and two outputs that hold nothing.
pub(super) fn batch_norm<'a>(
    node: &Node<'a>,
    g: Tensor<'a>,
    images: &Bounded<'a>,
) -> Result<[Tensor<'a>; 5]> {
    let (input, scale, mean, variance) =
        (images.padded, node.input(2)?, node.input(3)?, node.input(4)?);
    let [g, x] = [g, input].map(|image| image.convert(scale.element()));
    let channel = channel_dim(node, x)?;
    let (spread, others) = (|v| per_channel(v, x, channel), other_dims(x.rank(), &[channel]));
    let gain = (variance + node.attr_or("epsilon", 1e-4f32)?).rsqrt();
    let normalized = (x - spread(mean)?) * spread(gain)?;
    let [of_scale, of_offset] = [g * normalized, g].map(|terms| images.sum_of(terms, &others));
    let mut direct = g;
    if node.attr_or("is_training", true)? {
        // The mean and the variance depend on the input too.
        let count = images.count(others).convert(x.element());
        direct = g - spread(of_offset / count)? - normalized * spread(of_scale / count)?;
    }
    let of_input = (direct * spread(scale * gain)?).convert(input.element());
    let nothing = scale.slice_in(0, 0..0);
    Ok([of_input, of_scale, of_offset, nothing, nothing])
}

fn local_response_norm<'a>(node: &Node<'a>) -> Result<Tensor<'a>> {
    let ([g, x, y], norm) = (node.inputs()?, ResponseNorm::of(node)?);
    Ok(widened(g, |g| {
        let [x, y] = [x, y].map(|image| image.convert(g.element()));
        let base = norm.base(x);
        g * base.pow(-norm.beta) - 2.0 * norm.alpha * norm.beta * x * norm.sum_nearby(g * y / base)
    }))
}
