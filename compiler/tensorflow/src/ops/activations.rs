//! Activations, normalisations and losses.

use super::prelude::*;
use super::unary::{formula, map};
use crate::bounded::Bounded;
use firnc_hlo::{WindowDim, other_dims};

pub(super) const OPS: Table = ops! {
    "BiasAdd" | "BiasAddV1" => bias_add,
    "Elu" => |node| map(node, elu),
    "FusedBatchNorm" | "FusedBatchNormV2" | "FusedBatchNormV3" => |node| {
        batch_norm(node, &node.input(0)?.into())
    },
    "L2Loss" => |node| formula(node, |x| x.square().sum(&Vec::from_iter(0..x.rank())) * 0.5),
    "LRN" => local_response_norm,
    "LeakyRelu" => |node| Ok(leaky_relu(node.input(0)?, node.attr_or("alpha", 0.2)?)),
    "LogSoftmax" => |node| formula(node, log_softmax),
    "Relu" => |node| map(node, |x| x.max(0)),
    "Relu6" => |node| map(node, |x| x.clamp(0, 6)),
    "Selu" => |node| formula(node, |x| x.less(0).select(x.expm1() * SELU_LIMIT, x * SELU_SLOPE)),
    "Sigmoid" => |node| map(node, Tensor::logistic),
    "Softmax" => |node| formula(node, softmax),
    "SoftmaxCrossEntropyWithLogits" => cross_entropy,
    "Softplus" => |node| formula(node, |x| x.max(0) + (-x.abs()).exp().log1p()),
    "Softsign" => |node| formula(node, |x| x / (x.abs() + 1)),
    "SparseSoftmaxCrossEntropyWithLogits" => sparse_cross_entropy,
    "Tanh" => |node| map(node, Tensor::tanh),
};

/// Selu's slope above zero, and how far below zero it levels out.
pub(super) const SELU_SLOPE: f64 = 1.050_700_987_355_480_5;
pub(super) const SELU_LIMIT: f64 = 1.758_099_340_847_376_8;

pub(super) fn elu(x: Tensor) -> Tensor {
    x.less(0).select(x.expm1(), x)
}

pub(super) fn leaky_relu(x: Tensor, alpha: f32) -> Tensor {
    x.greater(0).select(x, x * alpha)
}

/// The dimension of `x` that the node's `data_format` gives to channels.
pub(super) fn channel_dim(node: &Node, x: Tensor) -> Result<usize> {
    axis(if has_channels_first(node)? { 1 } else { -1 }, x.rank())
}

pub(super) fn has_channels_first(node: &Node) -> Result<bool> {
    Ok(node.attr_or("data_format", "NHWC")?.starts_with("NC"))
}

/// A vector with an element for each channel, spread over the dimensions of `x`.
pub(super) fn per_channel<'a>(vector: Tensor<'a>, x: Tensor, channel: usize) -> Result<Tensor<'a>> {
    let (found, channels) = (vector.shape(), x.dim(channel));
    ensure!(found.dims == [channels], "{found} is not one value for each of {channels} channels");
    Ok(vector.broadcast_in_dim(&x.dims(), &[channel]))
}

fn bias_add<'a>(node: &Node<'a>) -> Result<Tensor<'a>> {
    let [x, bias] = node.inputs()?;
    Ok(x + per_channel(bias, x, channel_dim(node, x)?)?)
}

/// Gives the result, the running mean and variance, the mean and variance that were used, and an
/// output that the CPU kernel leaves at zero.
pub(super) fn batch_norm<'a>(node: &Node<'a>, images: &Bounded<'a>) -> Result<[Tensor<'a>; 6]> {
    let (input, scale, offset) = (images.padded, node.input(1)?, node.input(2)?);
    let (mut running_mean, mut running_variance) = (node.input(3)?, node.input(4)?);
    let (x, channel) = (input.convert(scale.element()), channel_dim(node, input)?);
    let spread = |vector| per_channel(vector, x, channel);
    let (mut mean, mut variance) = (running_mean, running_variance);
    if node.attr_or("is_training", true)? {
        let others = other_dims(x.rank(), &[channel]);
        let count = images.count(others.clone()).convert(x.element());
        mean = images.sum_of(x, &others) / count;
        variance = images.sum_of((x - spread(mean)?).square(), &others) / count;
        let factor: f64 = node.attr_or("exponential_avg_factor", 1.0)?;
        // With a factor of one, the running values may be empty.
        let blend =
            |old, new| if factor == 1.0 { new } else { (1.0 - factor) * old + factor * new };
        running_mean = blend(running_mean, mean);
        running_variance = blend(running_variance, variance * (count / (count - 1.0).max(1.0)));
    }
    let gain = (variance + node.attr_or("epsilon", 1e-4f32)?).rsqrt() * scale;
    let y = ((x - spread(mean)?) * spread(gain)? + spread(offset)?).convert(input.element());
    Ok([y, running_mean, running_variance, mean, variance, scale.scalar_like(0)])
}

/// The attributes of local response normalisation.
pub(super) struct ResponseNorm {
    window: [WindowDim; 4],
    bias: f64,
    pub(super) alpha: f64,
    pub(super) beta: f64,
}

impl ResponseNorm {
    pub(super) fn of(node: &Node) -> Result<Self> {
        let [.., channels] = node.input(0)?.dims_of::<4>()?;
        let radius = node.attr_or("depth_radius", 5usize)?.min(channels);
        let (bias, alpha) = (node.attr_or("bias", 1.0)?, node.attr_or("alpha", 1.0)?);
        let mut window = [WindowDim::of_size(1); 4];
        window[3] = WindowDim {
            low: radius as i64,
            high: radius as i64,
            ..WindowDim::of_size(2 * radius + 1)
        };
        Ok(Self { window, bias, alpha, beta: node.attr_or("beta", 0.5)? })
    }

    pub(super) fn sum_nearby<'a>(&self, x: Tensor<'a>) -> Tensor<'a> {
        x.reduce_window(0, &self.window, |a, b| a + b)
    }

    /// What is raised to the power `beta`.
    pub(super) fn base<'a>(&self, x: Tensor<'a>) -> Tensor<'a> {
        self.sum_nearby(x.square()) * self.alpha + self.bias
    }
}

fn local_response_norm<'a>(node: &Node<'a>) -> Result<Tensor<'a>> {
    let norm = ResponseNorm::of(node)?;
    formula(node, |x| x * norm.base(x).pow(-norm.beta))
}

/// Reduces the last dimension to size one.
fn along_rows<'a>(x: Tensor<'a>, reduce: fn(Tensor<'a>, &[usize]) -> Tensor<'a>) -> Tensor<'a> {
    let last = [x.rank().saturating_sub(1)];
    reduce(x, &last).expand_dims(&last)
}

fn softmax(x: Tensor) -> Tensor {
    let weights = (x - along_rows(x, Tensor::reduce_max)).exp();
    weights / along_rows(weights, Tensor::sum)
}

fn log_softmax(x: Tensor) -> Tensor {
    let shifted = x - along_rows(x, Tensor::reduce_max);
    shifted - along_rows(shifted.exp(), Tensor::sum).log()
}

/// Gives the losses and their gradient.
fn cross_entropy<'a>(node: &Node<'a>) -> Result<[Tensor<'a>; 2]> {
    let [logits, labels] = node.inputs()?;
    let logits = logits.broadcast_to(&(logits + labels).dims_of::<2>()?);
    let loss = widened(logits, |x| (labels.convert(x.element()) * -log_softmax(x)).sum(&[1]));
    Ok([loss, widened(logits, softmax) - labels])
}

/// A label that is out of range gives NaN.
fn sparse_cross_entropy<'a>(node: &Node<'a>) -> Result<[Tensor<'a>; 2]> {
    let [logits, labels] = node.inputs()?;
    let [rows, classes] = logits.dims_of()?;
    ensure!(labels.dims() == [rows], "{} is not a label for each of {rows} rows", labels.shape());
    let labels = labels.expand_dims(&[1]);
    let is_valid = labels.greater_equal(0) & labels.less(classes);
    let is_label =
        node.tracer().iota(&Shape::new(labels.element(), [rows, classes]), 1).equal(labels);
    let loss = is_label.select(-widened(logits, log_softmax), 0).sum(&[1]);
    let gradient = widened(logits, softmax) - is_label.convert(logits.element());
    Ok([is_valid.flatten().select(loss, f64::NAN), is_valid.select(gradient, f64::NAN)])
}
