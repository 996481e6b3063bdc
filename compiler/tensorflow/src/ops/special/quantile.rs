//! The inverses of the error function and of the normal distribution.

use super::chebyshev::approximate;
use firnc_hlo::Tensor;
use std::f64::consts::SQRT_2;

/// Keeps the variable of the fit away from its singularity at `w = -SHIFT`.
const SHIFT: f64 = 5.0;

pub(crate) fn erfinv(x: Tensor<'_>) -> Tensor<'_> {
    inverse(x, (1.0 - x) * (1.0 + x))
}

pub(super) fn ndtri(p: Tensor<'_>) -> Tensor<'_> {
    SQRT_2 * inverse(2.0 * p - 1.0, 4.0 * p * (1.0 - p))
}

/// `erfinv(x)`, given `1 - x²` to full precision. With `w = -log(1 - x²)`, it is close to
/// `x sqrt(w + SHIFT)` throughout, and the ratio between them is smooth in `log(w + SHIFT)`.
fn inverse<'a>(x: Tensor<'a>, complement: Tensor<'a>) -> Tensor<'a> {
    let shifted = SHIFT - complement.log();
    let most = -libm::log(x.element().smallest_normal());
    let domain = libm::log(SHIFT)..libm::log(SHIFT + most);
    let ratio =
        approximate(shifted.log(), domain, |t| exact(libm::exp(t) - SHIFT) / libm::exp(t / 2.0));
    x * complement.equal(0).select(f64::INFINITY, ratio * shifted.sqrt())
}

/// `erfinv(x) / x` for a given `w`, by bisection.
fn exact(w: f64) -> f64 {
    let x = (-libm::expm1(-w)).sqrt();
    let tail = libm::exp(-w) / (1.0 + x);
    let is_low = |y| if x < 0.5 { libm::erf(y) < x } else { libm::erfc(y) > tail };
    let halve = |(low, high): (f64, f64), _| match low.midpoint(high) {
        middle if is_low(middle) => (middle, high),
        middle => (low, middle),
    };
    (0..80).fold((0.0, 30.0), halve).0 / x
}
