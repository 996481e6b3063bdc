//! Quantisation. A quantised type is the integer that it is stored as.

mod dequantize;
mod fake;
mod uniform;

use super::prelude::*;
use fake::Limits::*;
use fake::{fake_quant, fake_quant_gradient};
use firnc_hlo::other_dims;

pub(super) const OPS: Table = ops! {
    "Dequantize" => dequantize::dequantize,
    "XlaDequantize" => dequantize::xla_dequantize,
    "FakeQuantWithMinMaxArgs" => |node| fake_quant(node, Attributes),
    "FakeQuantWithMinMaxVars" => |node| fake_quant(node, Scalars),
    "FakeQuantWithMinMaxVarsPerChannel" => |node| fake_quant(node, PerChannel),
    "FakeQuantWithMinMaxArgsGradient" => |node| fake_quant_gradient(node, Attributes),
    "FakeQuantWithMinMaxVarsGradient" => |node| fake_quant_gradient(node, Scalars),
    "FakeQuantWithMinMaxVarsPerChannelGradient" => |node| fake_quant_gradient(node, PerChannel),
    "QuantizeAndDequantizeV2" | "QuantizeAndDequantizeV4" => fake::quantize_and_dequantize,
    "QuantizeAndDequantizeV3" => fake::quantize_and_dequantize_v3,
    "UniformDequantize" => uniform::dequantize,
    "UniformQuantize" => uniform::quantize,
    "UniformQuantizedAdd" => uniform::add,
    "UniformQuantizedClipByValue" => uniform::clip_by_value,
    "UniformQuantizedConvolution" => uniform::convolution,
    "UniformQuantizedDot" => uniform::dot,
    "UniformRequantize" => uniform::requantize,
};

/// A parameter for each position along one `axis` of `array`, ready to broadcast against it. For
/// an axis of -1 there is one for the whole array.
fn along<'a>(parameter: Tensor<'a>, array: Tensor<'a>, axis: i64) -> Result<Tensor<'a>> {
    let shape = parameter.shape();
    if axis == -1 {
        ensure!(shape.count() == 1, "expected one parameter for the whole array, not {shape}");
        return Ok(parameter.reshape(&[]));
    }
    let dim = crate::node::axis(axis, array.rank())?;
    let size = array.dim(dim);
    ensure!(shape.dims == [size], "expected {size} parameters along axis {axis}, not {shape}");
    Ok(parameter.expand_dims(&other_dims(array.rank(), &[dim])))
}

/// The largest finite `f32` or `f64`.
fn largest(element: ElementType) -> f64 {
    if element == F64 { f64::MAX } else { f32::MAX.into() }
}
