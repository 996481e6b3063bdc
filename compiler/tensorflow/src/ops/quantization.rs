//! Quantisation. A quantised type is the integer that it is stored as.

mod dequantize;
mod fake;
mod parameters;
mod uniform;

use super::prelude::*;
use fake::Limits::*;
use fake::{fake_quant, fake_quant_gradient};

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
