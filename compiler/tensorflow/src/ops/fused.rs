//! Ops that stand for several others, most of them written by graph optimisers. Each is taken
//! apart again, and fusion puts it back together.

use super::activations::{batch_norm, channel_dim, leaky_relu, per_channel};
use super::prelude::*;
use super::table::find_in;
use super::unary;

pub(super) const OPS: Table = ops! {
    "AccumulateNV2" => |node| node.run_as("AddN", &node.all_inputs()?),
    "ParallelConcat" => |node| Ok(node.tracer().concatenate(&node.all_inputs()?, 0)),
    "_FusedBatchNormEx" => batch_norm_with_side_inputs,
    "_FusedConv2D" => convolution,
    "_FusedMatMul" => |node| with_epilogue(node, "MatMul"),
    "_UnaryOpsComposition" => |node| {
        let names: Vec<&str> = node.attr("op_names")?;
        names.into_iter().try_fold(node.input(0)?, |x, name| elementwise(node, name, x))
    },
};

const ACTIVATIONS: &[&str] = &["Elu", "Identity", "Relu", "Relu6", "Selu", "Sigmoid", "Tanh"];

fn elementwise<'a>(node: &Node<'a>, name: &'a str, x: Tensor<'a>) -> Result<Tensor<'a>> {
    match name {
        "LeakyRelu" => Ok(leaky_relu(x, node.attr_or("leakyrelu_alpha", 0.2)?)),
        _ if ACTIVATIONS.contains(&name) || find_in(&[unary::OPS], name).is_some() => {
            Ok(node.run_as(name, &[x])?[0])
        }
        _ => bail!("`{}` is not an op that can be fused into it", name.escape_debug()),
    }
}

fn convolution<'a>(node: &Node<'a>) -> Result<Tensor<'a>> {
    let format = node.attr_or("filter_format", "HWIO")?;
    ensure!(format == "HWIO", "its kernel's format is `{format}`, but only `HWIO` runs on a CPU");
    with_epilogue(node, "Conv2D")
}

/// Runs `product` on the first two inputs, and then each fused op on the inputs that it needs.
fn with_epilogue<'a>(node: &Node<'a>, product: &'a str) -> Result<Tensor<'a>> {
    let mut y = node.run_as(product, &node.inputs::<2>()?)?[0];
    let (channel, mut unused) = (channel_dim(node, y)?, 2..);
    for name in node.attr_or::<Vec<&str>>("fused_ops", Vec::new())? {
        let mut input = || node.input(unused.next().unwrap_or_default());
        let mut vector = || per_channel(input()?, y, channel);
        y = match name {
            "Add" => y + input()?,
            "BiasAdd" => y + vector()?,
            "FusedBatchNorm" => {
                let [scale, offset, mean, variance] = [vector()?, vector()?, vector()?, vector()?];
                (y - mean) * (scale * (variance + node.attr_or("epsilon", 1e-4f32)?).rsqrt())
                    + offset
            }
            _ => elementwise(node, name, y)?,
        };
    }
    Ok(y)
}

fn batch_norm_with_side_inputs<'a>(node: &Node<'a>) -> Result<[Tensor<'a>; 6]> {
    let mut outputs = batch_norm(node, &node.input(0)?.into())?;
    let sides = node.input_range(5..node.input_count())?;
    let sum = sides.into_iter().fold(outputs[0], |sum, side| sum + side);
    outputs[0] = elementwise(node, node.attr_or("activation_mode", "Identity")?, sum)?;
    Ok(outputs)
}
