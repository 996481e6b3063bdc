//! Integers that stand for evenly spaced floats between two limits.

use super::parameters::along;
use crate::ops::prelude::*;
use firnc_base::Number;
use firnc_hlo::expand::round_half_away;

pub(super) fn dequantize<'a>(node: &Node<'a>) -> Result<Tensor<'a>> {
    let [stored, low, high] = node.inputs()?;
    let axis = node.attr_or("axis", -1)?;
    let (low, high) = (along(low, stored, axis)?, along(high, stored, axis)?);
    let element = stored.element();
    let (least, most) = (Number::lowest(element).to_f64(), Number::highest(element).to_f64());
    let x = stored.convert(F32);
    let step = ((high - low).convert(F64) / (most - least)).convert(F32);
    let real = match node.attr_or("mode", "MIN_COMBINED")? {
        "MIN_COMBINED" => (x - least) * step + low,
        "MIN_FIRST" => {
            // The range moves by less than a step, so that zero is one of its values.
            let low = step.equal(0).select(low, round_half_away(low / step) * step);
            (low - least * step) + x * step
        }
        "SCALED" if element.is_unsigned() => x * (high / most),
        "SCALED" => {
            let least = least + f64::from(node.attr_or("narrow_range", false)?);
            x * (low / least).max(high / most)
        }
        mode => bail!("the mode must be `MIN_COMBINED`, `MIN_FIRST` or `SCALED`, not `{mode}`"),
    };
    Ok(real.convert(node.attr_or("dtype", F32)?))
}

/// Each `u32` holds four bytes, the most significant first.
pub(super) fn xla_dequantize<'a>(node: &Node<'a>) -> Result<Tensor<'a>> {
    let packed = node.input(0)?;
    let mode: &str = node.attr("mode")?;
    ensure!(mode == "MIN_COMBINED", "the mode must be `MIN_COMBINED`, not `{mode}`");
    let (mut dims, rank) = (packed.dims(), packed.rank());
    ensure!(
        rank > 0 && packed.element() == U32,
        "expected an array of u32, not {}",
        packed.shape()
    );
    dims[rank - 1] *= 4;
    let bytes = packed.bitcast(U8).reverse(&[rank]).reshape(&dims);

    let limit = |name| node.attr(name).map(|limit: f32| packed.tracer().scalar(BF16, limit));
    let (low, high) = (limit("min_range")?, limit("max_range")?);
    let real = bytes.convert(BF16) * ((high - low) / 255) + low;
    Ok(match node.attr("transpose_output")? {
        true => real.transpose(&Vec::from_iter((0..rank).rev())),
        false => real,
    })
}
