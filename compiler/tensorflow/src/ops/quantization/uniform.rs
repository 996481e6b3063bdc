//! The `Uniform*` ops, in which an integer `q` stands for `scale * (q - zero)`. Integer results
//! have exactly TensorFlow's bits.

use super::parameters::along;
use crate::ops::prelude::*;
use firnc_hlo::{GeneralConvolution, WindowDim};
use prost::Message;

/// A scale and a zero point, ready to broadcast against the array that they describe.
#[derive(Clone, Copy)]
struct Encoding<'a> {
    scale: Tensor<'a>,
    zero: Tensor<'a>,
}

impl<'a> Encoding<'a> {
    /// From the two inputs at `position`, and the attribute that starts with `prefix`.
    fn of(node: &Node<'a>, prefix: &str, position: usize, array: Tensor<'a>) -> Result<Self> {
        let axis = node.attr_or(&format!("{prefix}quantization_axis"), -1)?;
        let read = |position| along(node.input(position)?, array, axis);
        Ok(Self { scale: read(position)?, zero: read(position + 1)? })
    }

    fn steps(self, stored: Tensor<'a>) -> Tensor<'a> {
        stored.convert(S32) - self.zero
    }

    /// Steps of another scale as steps of this one: the ratio of the scales is rounded to 31 bits,
    /// and the product is rounded half up.
    fn rescale(self, steps: Tensor<'a>, scale: Tensor<'a>) -> Tensor<'a> {
        let ratio = (scale.convert(F64) / self.scale.convert(F64)).bitcast(S64);
        let significand = (ratio & ((1i64 << 52) - 1)) | (1i64 << 52);
        let multiplier = (significand + (1 << 21)) >> 22;
        let shift = 1053 - (ratio >> 52);
        let multiplier = shift.less(1).select(i32::MAX, shift.greater(62).select(0, multiplier));
        let shift = shift.clamp(1, 62);
        let product = (steps.convert(S64) * multiplier + (1 << (shift - 1))) >> shift;
        product.clamp(i32::MIN, i32::MAX).convert(S32)
    }

    /// Steps as the op's result, within the limits in the attributes that start with `prefix`.
    fn store(self, node: &Node<'a>, prefix: &str, steps: Tensor<'a>) -> Result<Tensor<'a>> {
        let limit = |end| node.attr::<i64>(&format!("{prefix}quantization_{end}_val"));
        let stored =
            (steps.convert(S64) + self.zero.convert(S64)).clamp(limit("min")?, limit("max")?);
        Ok(stored.convert(node.attr_or("Tout", S32)?))
    }
}

pub(super) fn quantize<'a>(node: &Node<'a>) -> Result<Tensor<'a>> {
    let x = node.input(0)?;
    let encoding = Encoding::of(node, "", 1, x)?;
    encoding.store(node, "", (x * (1.0 / encoding.scale) + 0.5).floor().convert(S32))
}

pub(super) fn dequantize<'a>(node: &Node<'a>) -> Result<Tensor<'a>> {
    let stored = node.input(0)?;
    let encoding = Encoding::of(node, "", 1, stored)?;
    Ok(encoding.steps(stored).convert(F32) * encoding.scale)
}

pub(super) fn requantize<'a>(node: &Node<'a>) -> Result<Tensor<'a>> {
    let stored = node.input(0)?;
    let from = Encoding::of(node, "input_", 1, stored)?;
    let to = Encoding::of(node, "output_", 3, stored)?;
    to.store(node, "output_", to.rescale(from.steps(stored), from.scale))
}

pub(super) fn clip_by_value<'a>(node: &Node<'a>) -> Result<Tensor<'a>> {
    let (stored, axis) = (node.input(0)?, node.attr_or("quantization_axis", -1)?);
    Ok(stored.clamp(along(node.input(1)?, stored, axis)?, along(node.input(2)?, stored, axis)?))
}

/// The steps and the scale of each operand of an op that has two.
fn operands<'a>(node: &Node<'a>) -> Result<[(Tensor<'a>, Tensor<'a>); 2]> {
    let operand = |prefix, position| {
        let stored = node.input(position)?;
        let encoding = Encoding::of(node, prefix, 2 + 2 * position, stored)?;
        Result::<_>::Ok((encoding.steps(stored), encoding.scale))
    };
    Ok([operand("lhs_", 0)?, operand("rhs_", 1)?])
}

pub(super) fn add<'a>(node: &Node<'a>) -> Result<Tensor<'a>> {
    let [(lhs, lhs_scale), (rhs, rhs_scale)] = operands(node)?;
    let to = Encoding::of(node, "output_", 6, lhs + rhs)?;
    to.store(node, "output_", to.rescale(lhs, lhs_scale) + to.rescale(rhs, rhs_scale))
}

/// `contract` of the operands' steps, whose results have their features in `feature_dim`.
fn contraction<'a>(
    node: &Node<'a>,
    feature_dim: usize,
    contract: impl FnOnce(Tensor<'a>, Tensor<'a>) -> Tensor<'a>,
) -> Result<Tensor<'a>> {
    let [(lhs, lhs_scale), (rhs, rhs_scale)] = operands(node)?;
    ensure!(lhs_scale.rank() == 0, "`lhs_quantization_axis` must be -1");
    let sums = contract(lhs, rhs).checked()?;
    let axis = if rhs_scale.rank() == 0 { -1 } else { feature_dim as i64 };
    let scale = lhs_scale.convert(F64) * along(rhs_scale.flatten(), sums, axis)?.convert(F64);
    let to = Encoding::of(node, "output_", 6, sums)?;
    to.store(node, "output_", to.rescale(sums, scale))
}

pub(super) fn dot<'a>(node: &Node<'a>) -> Result<Tensor<'a>> {
    contraction(node, 1, Tensor::matmul)
}

pub(super) fn convolution<'a>(node: &Node<'a>) -> Result<Tensor<'a>> {
    let (input, kernel) = (node.input(0)?, node.input(1)?);
    let [input_order, kernel_order, output] = layouts(node, input.rank())?;
    let sizes = |array: Tensor, order: &[usize]| array.transpose(order).checked().map(Tensor::dims);
    let (pixels, taps) = (sizes(input, &input_order)?, sizes(kernel, &kernel_order)?);
    ensure!(pixels.len() == taps.len(), "the input and the kernel differ in rank");
    let spatial = pixels.len() - 2;
    let form = GeneralConvolution {
        input: input_order,
        kernel: kernel_order,
        output,
        window: window(node, &pixels[1..=spatial], &taps[..spatial])?,
        reversed: Vec::new(),
        feature_groups: node.attr_or("feature_group_count", 1)?,
        batch_groups: node.attr_or("batch_group_count", 1)?,
    };
    let feature_dim = form.output[form.output.len() - 1];
    contraction(node, feature_dim, |input, kernel| input.convolve_general(kernel, &form))
}

fn window(node: &Node, pixels: &[usize], taps: &[usize]) -> Result<Vec<WindowDim>> {
    let list = |name, count, default| match node.attr_or::<Vec<usize>>(name, Vec::new())? {
        list if list.is_empty() => Ok(vec![default; count]),
        list if list.len() == count && list.iter().all(|&number| number >= default) => Ok(list),
        list => bail!("`{name}` must be {count} numbers from {default} up, not {list:?}"),
    };
    let count = pixels.len();
    let (strides, explicit) =
        (list("window_strides", count, 1)?, list("explicit_padding", 2 * count, 0)?);
    let (spreads, dilations) = (list("lhs_dilation", count, 1)?, list("rhs_dilation", count, 1)?);
    let padding: &str = node.attr("padding")?;
    let dimension = |dim: usize| {
        let span = |size: usize, gap: usize| (size * gap + 1).saturating_sub(gap);
        let (image, reach) = (span(pixels[dim], spreads[dim]), span(taps[dim], dilations[dim]));
        let same =
            (span(image.div_ceil(strides[dim]), strides[dim]) + reach).saturating_sub(image + 1);
        let (low, high) = match padding {
            "VALID" => (0, 0),
            "SAME" => (same / 2, same - same / 2),
            "EXPLICIT" => (explicit[2 * dim], explicit[2 * dim + 1]),
            _ => bail!("the padding must be `VALID`, `SAME` or `EXPLICIT`, not `{padding}`"),
        };
        Ok(WindowDim {
            size: taps[dim],
            stride: strides[dim],
            low: low as i64,
            high: high as i64,
            base_dilation: spreads[dim],
            dilation: dilations[dim],
        })
    };
    (0..count).map(dimension).collect()
}

/// The message in the attribute `dimension_numbers`.
#[derive(Message)]
struct DimensionNumbers {
    #[prost(uint64, tag = "1")]
    input_batch: u64,
    #[prost(uint64, tag = "2")]
    input_feature: u64,
    #[prost(uint64, repeated, tag = "3")]
    input_spatial: Vec<u64>,
    #[prost(uint64, tag = "4")]
    kernel_input: u64,
    #[prost(uint64, tag = "5")]
    kernel_output: u64,
    #[prost(uint64, repeated, tag = "6")]
    kernel_spatial: Vec<u64>,
    #[prost(uint64, tag = "7")]
    output_batch: u64,
    #[prost(uint64, tag = "8")]
    output_feature: u64,
    #[prost(uint64, repeated, tag = "9")]
    output_spatial: Vec<u64>,
}

/// Those of the input, the kernel and the result, as [`GeneralConvolution`] has them.
fn layouts(node: &Node, rank: usize) -> Result<[Vec<usize>; 3]> {
    let bytes: &[u8] = node.attr_or("dimension_numbers", &[][..])?;
    if bytes.is_empty() {
        let image = Vec::from_iter([0].into_iter().chain(2..rank).chain([1]));
        return Ok([image.clone(), (2..rank).chain([1, 0]).collect(), image]);
    }
    let Ok(n) = DimensionNumbers::decode(bytes) else { bail!("`dimension_numbers` is corrupt") };
    let layouts = [
        [vec![n.input_batch], n.input_spatial, vec![n.input_feature]].concat(),
        [n.kernel_spatial, vec![n.kernel_input, n.kernel_output]].concat(),
        [vec![n.output_batch], n.output_spatial, vec![n.output_feature]].concat(),
    ];
    Ok(layouts.map(|layout| layout.into_iter().map(|dim| dim as usize).collect()))
}
