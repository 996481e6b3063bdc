//! Elementwise functions. Half types are computed in `f32`. The complex inverse functions follow
//! Kahan, "Branch Cuts for Complex Elementary Functions", so the sign of zero picks the side.

use crate::Tensor;
use firnc_base::ElementType::F32;
use firnc_base::ensure;
use std::f64::consts::LN_2;

/// From here on, `x² + 1` is `x²` in every type.
const LARGE: f64 = 1e9;

fn by_kind<'t>(
    x: Tensor<'t>,
    real: impl FnOnce(Tensor<'t>) -> Tensor<'t>,
    complex: impl FnOnce(Tensor<'t>, Tensor<'t>) -> Tensor<'t>,
) -> Tensor<'t> {
    if x.element().is_complex() { complex(x.real(), x.imag()) } else { in_full(x, real) }
}

fn in_full<'t>(x: Tensor<'t>, function: impl FnOnce(Tensor<'t>) -> Tensor<'t>) -> Tensor<'t> {
    if x.element().is_half() { function(x.convert(F32)).convert(x.element()) } else { function(x) }
}

/// `-i f(i z)`, which makes a circular function of a hyperbolic one and back.
fn turned<'t>(re: Tensor<'t>, im: Tensor<'t>, f: fn(Tensor<'t>) -> Tensor<'t>) -> Tensor<'t> {
    let w = f((-im).complex(re));
    w.imag().complex(-w.real())
}

/// `(sqrt(1 - z), sqrt(1 + z))`.
fn roots<'t>(re: Tensor<'t>, im: Tensor<'t>) -> (Tensor<'t>, Tensor<'t>) {
    ((1 - re).complex(-im).sqrt(), (1 + re).complex(im).sqrt())
}

pub fn asin(x: Tensor<'_>) -> Tensor<'_> {
    by_kind(
        x,
        |x| x.atan2(((1 - x) * (1 + x)).sqrt()),
        |re, im| {
            let (minus, plus) = roots(re, im);
            re.atan2((minus * plus).real()).complex(asinh((minus.conj() * plus).imag()))
        },
    )
}

pub fn acos(x: Tensor<'_>) -> Tensor<'_> {
    by_kind(
        x,
        |x| ((1 - x) * (1 + x)).sqrt().atan2(x),
        |re, im| {
            let (minus, plus) = roots(re, im);
            (2 * minus.real().atan2(plus.real())).complex(asinh((plus.conj() * minus).imag()))
        },
    )
}

pub fn atan(x: Tensor<'_>) -> Tensor<'_> {
    by_kind(x, |x| x.atan2(1), |re, im| turned(re, im, atanh))
}

pub fn asinh(x: Tensor<'_>) -> Tensor<'_> {
    by_kind(
        x,
        |x| {
            let size = x.abs();
            let usual = (size + size.square() / (1 + (1 + size.square()).sqrt())).log1p();
            x.sign() * size.greater(LARGE).select(size.log() + LN_2, usual)
        },
        |re, im| turned(re, im, asin),
    )
}

pub fn acosh(x: Tensor<'_>) -> Tensor<'_> {
    by_kind(
        x,
        |x| {
            let usual = (x - 1 + (x - 1).sqrt() * (x + 1).sqrt()).log1p();
            x.greater(LARGE).select(x.log() + LN_2, usual)
        },
        |re, im| {
            let (minus, plus) = ((re - 1).complex(im).sqrt(), (re + 1).complex(im).sqrt());
            asinh((minus.conj() * plus).real()).complex(2 * minus.imag().atan2(plus.real()))
        },
    )
}

pub fn atanh(x: Tensor<'_>) -> Tensor<'_> {
    in_full(x, |x| (x.log1p() - (-x).log1p()) * 0.5)
}

/// `exp(|x|) / 2`, which overflows only when the result does.
fn half_exp(x: Tensor<'_>) -> Tensor<'_> {
    let root = (x.abs() * 0.5).exp();
    root * 0.5 * root
}

pub fn sinh(x: Tensor<'_>) -> Tensor<'_> {
    by_kind(
        x,
        |x| {
            let (less_one, half) = (x.expm1(), half_exp(x));
            let small = (less_one + less_one / (less_one + 1)) * 0.5;
            x.abs().less(1).select(small, x.sign() * (half - 0.25 / half))
        },
        |re, im| (sinh(re) * im.cos()).complex(cosh(re) * im.sin()),
    )
}

pub fn cosh(x: Tensor<'_>) -> Tensor<'_> {
    by_kind(
        x,
        |x| {
            let half = half_exp(x);
            (half + 0.25 / half).max(1)
        },
        |re, im| (cosh(re) * im.cos()).complex(sinh(re) * im.sin()),
    )
}

pub fn cbrt(x: Tensor<'_>) -> Tensor<'_> {
    in_full(x, |x| {
        let root = x.sign() * x.abs().pow(1.0 / 3.0);
        // One step of Newton's method makes up for the rounding of the third.
        let refined = root - (root - x / root.square()) / 3;
        refined.is_finite().select(refined, root)
    })
}

/// Rounds to the nearest integer, and away from zero from half way.
pub fn round_half_away(x: Tensor<'_>) -> Tensor<'_> {
    let below = x.abs().floor();
    x.sign() * (x.abs() - below).greater_equal(0.5).select(below + 1, below)
}

/// Rounds to a narrower floating-point format that has no subnormal numbers, and keeps the type.
pub fn reduce_precision(x: Tensor<'_>, exponent_bits: u32, mantissa_bits: u32) -> Tensor<'_> {
    x.tracer().attempt(|| {
        let element = x.element();
        ensure!(element.is_float(), "the precision of {element} cannot be reduced");
        ensure!(exponent_bits > 0, "a floating-point format needs an exponent");
        let own_mantissa = ((1.0 / element.epsilon()) as u64).ilog2();
        let own_exponent = element.bits() - 1 - own_mantissa;
        let mut bits = x.bitcast(element.unsigned());
        if let Some(dropped @ 1..) = own_mantissa.checked_sub(mantissa_bits) {
            let to_even = ((bits >> dropped) & 1) + ((1u64 << (dropped - 1)) - 1);
            bits = (bits + to_even) & (u64::MAX << dropped);
        }
        if exponent_bits < own_exponent {
            let bias = |bits: u32| (1u64 << (bits - 1)) - 1;
            let (field, sign) = ((1u64 << own_exponent) - 1, bits & (1u64 << (element.bits() - 1)));
            let exponent = (bits >> own_mantissa) & field;
            let overflows = exponent.greater(bias(own_exponent) + bias(exponent_bits));
            let underflows = exponent.less_equal(bias(own_exponent) - bias(exponent_bits));
            bits = overflows.select(sign | (field << own_mantissa), underflows.select(sign, bits));
        }
        Ok(x.is_nan().select(x, bits.bitcast(element)))
    })
}
