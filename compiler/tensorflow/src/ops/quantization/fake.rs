//! Floats rounded to the values that a quantised type could hold.

use super::parameters::{along, largest};
use crate::ops::prelude::*;
use firnc_hlo::expand::round_half_away;
use firnc_hlo::other_dims;

/// Where a `FakeQuant*` op finds its range.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Limits {
    Attributes,
    Scalars,
    PerChannel,
}

/// A range moved so that zero is one of its levels.
struct Levels<'a> {
    low: Tensor<'a>,
    high: Tensor<'a>,
    step: Tensor<'a>,
    inverse_step: Tensor<'a>,
    /// How many levels are below zero.
    zero: Tensor<'a>,
    /// Training has not yet set the range.
    is_unset: Tensor<'a>,
}

impl<'a> Levels<'a> {
    /// For the input at `position`. The range, if it is an input, comes next.
    fn of(node: &Node<'a>, position: usize, limits: Limits) -> Result<Self> {
        let x = node.input(position)?;
        let limit = |name, default: f32, offset| match limits {
            Limits::Attributes => Ok(node.tracer().scalar(F32, node.attr_or(name, default)?)),
            Limits::Scalars => along(node.input(position + offset)?, x, -1),
            Limits::PerChannel => along(node.input(position + offset)?, x, x.rank() as i64 - 1),
        };
        let (low, high) = (limit("min", -6.0, 1)?, limit("max", 6.0, 2)?);
        let bits: i64 = node.attr_or("num_bits", 8)?;
        ensure!((2..=16).contains(&bits), "`num_bits` must be from 2 to 16, not {bits}");
        let (least, most) = (i64::from(node.attr_or("narrow_range", false)?), (1i64 << bits) - 1);

        let step = (high - low) / (most - least);
        let zero = round_half_away((least - low / step).clamp(least, most));
        Ok(Self {
            low: (least - zero) * step,
            high: (most - zero) * step,
            step,
            inverse_step: (most - least) / (high - low),
            zero: zero - least,
            is_unset: low.equal(0) & high.equal(0),
        })
    }
}

pub(super) fn fake_quant<'a>(node: &Node<'a>, limits: Limits) -> Result<Tensor<'a>> {
    let levels = Levels::of(node, 0, limits)?;
    let above_low = node.input(0)?.clamp(levels.low, levels.high) - levels.low;
    // The two round differently, and TensorFlow's kernels differ in just this way.
    let level = match limits {
        Limits::Scalars => above_low / levels.step,
        _ => above_low * levels.inverse_step,
    };
    Ok(levels.is_unset.select(0, (level - levels.zero + 0.5).floor() * levels.step))
}

/// The gradients of the input and, if they are inputs too, of the limits.
pub(super) fn fake_quant_gradient<'a>(node: &Node<'a>, limits: Limits) -> Result<Vec<Tensor<'a>>> {
    let (gradients, x) = (node.input(0)?, node.input(1)?);
    let levels = Levels::of(node, 1, limits)?;
    let where_ = |mask: Tensor<'a>| gradients * mask.convert(F32);
    let inside =
        where_(levels.is_unset | (x.greater_equal(levels.low) & x.less_equal(levels.high)));
    let summed = match limits {
        Limits::Attributes => return Ok(vec![inside]),
        Limits::Scalars => 0..x.rank(),
        Limits::PerChannel => 0..x.rank().max(1) - 1,
    };
    let total = |mask| where_(mask).sum(&Vec::from_iter(summed.clone()));
    Ok(vec![inside, total(x.less(levels.low)), total(x.greater(levels.high))])
}

/// Versions 2 and 4, which differ only in their gradients.
pub(super) fn quantize_and_dequantize<'a>(node: &Node<'a>) -> Result<Tensor<'a>> {
    let bits: i64 = node.attr_or("num_bits", 8)?;
    ensure!((1..64).contains(&bits), "`num_bits` must be from 1 to 63, not {bits}");
    let bits = node.tracer().scalar(S64, bits);
    round_symmetrically(node, bits, node.attr_or("range_given", false)?)
}

pub(super) fn quantize_and_dequantize_v3<'a>(node: &Node<'a>) -> Result<Tensor<'a>> {
    round_symmetrically(node, node.scalar(3)?.convert(S64), node.attr_or("range_given", true)?)
}

/// Rounds to multiples of the smallest step with which the integers cover the range.
fn round_symmetrically<'a>(node: &Node<'a>, bits: Tensor<'a>, given: bool) -> Result<Tensor<'a>> {
    let (input, axis) = (node.input(0)?, node.attr_or("axis", -1)?);
    let x = input.convert(if input.element() == F64 { F64 } else { F32 });
    let (low, high) = if given {
        (node.input(1)?.convert(x.element()), node.input(2)?.convert(x.element()))
    } else {
        let reduced = other_dims(x.rank(), usize::try_from(axis).ok().as_slice());
        (x.reduce_min(&reduced), x.reduce_max(&reduced))
    };
    let (low, high) = (along(low, x, axis)?, along(high, x, axis)?);

    let signed = node.attr_or("signed_input", true)?;
    let most = (1 << (bits - signed)) - 1;
    let least =
        if signed { -most - !node.attr_or("narrow_range", false)? } else { most.zeros_like() };
    let (least, most) = (least.convert(x.element()), most.convert(x.element()));
    let scale = |level: Tensor<'a>, limit| {
        (level * limit).greater(0).select(level / limit, largest(x.element()))
    };
    let (low_scale, high_scale) = (scale(least, low), scale(most, high));
    let low_binds = low_scale.less(high_scale);
    let step = low_binds.select(low / least, high / most);

    let (low, high) = (low_binds.select(low, least * step), low_binds.select(most * step, high));
    let scaled = if given { x.min(high).max(low) } else { x } * low_scale.min(high_scale);
    let rounded = match node.attr_or("round_mode", "HALF_TO_EVEN")? {
        "HALF_TO_EVEN" => scaled.round_even(),
        "HALF_UP" => (scaled + 0.5).floor(),
        mode => bail!("`round_mode` must be `HALF_TO_EVEN` or `HALF_UP`, not `{mode}`"),
    };
    Ok((rounded * step).convert(input.element()))
}
