//! Modified Bessel functions of the first kind.

use super::chebyshev::approximate;
use firnc_hlo::Tensor;
use std::f64::consts::TAU;

/// Where one polynomial hands over to the other.
const BORDER: f64 = 8.0;

/// `exp(-|x|) I(x)` of order zero or one.
pub(super) fn scaled_bessel(order: u8, x: Tensor<'_>) -> Tensor<'_> {
    let size = x.abs();
    let far =
        approximate(BORDER / size, 0.0..1.0, |t| exact(order, BORDER / t) * (BORDER / t).sqrt());
    let (near, far) = match order {
        0 => (approximate(size, 0.0..BORDER, |x| exact(0, x)), far),
        _ => (x * approximate(size, 0.0..BORDER, |x| exact(1, x) / x), x.sign() * far),
    };
    size.less_equal(BORDER).select(near, far / size.sqrt())
}

/// For positive `x`, by the power series or the asymptotic one (DLMF 10.25.2 and 10.40.1).
fn exact(order: u8, x: f64) -> f64 {
    let n = f64::from(order);
    let series = |terms: u8, ratio: &dyn Fn(f64) -> f64| {
        (1..=terms).rev().fold(1.0, |tail, k| 1.0 + ratio(k.into()) * tail)
    };
    if x < 20.0 {
        libm::exp(-x) * libm::pow(x / 2.0, n) * series(60, &|k| x * x / (4.0 * k * (k + n)))
    } else {
        let ratio = |k: f64| ((2.0 * k - 1.0) * (2.0 * k - 1.0) - 4.0 * n) / (8.0 * k * x);
        series(40, &ratio) / (TAU * x).sqrt()
    }
}
