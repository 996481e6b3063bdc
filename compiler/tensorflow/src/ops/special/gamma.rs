//! The logarithm of the gamma function, its derivatives, and Hurwitz's zeta function.

use super::chebyshev::approximate;
use firnc_hlo::Tensor;
use std::f64::consts::{PI, TAU};

/// B₂, B₄, ...: enough for the asymptotic series to reach an `f64`'s precision at [`LARGE`].
const BERNOULLI: [f64; 9] = [
    1.0 / 6.0,
    -1.0 / 30.0,
    1.0 / 42.0,
    -1.0 / 30.0,
    5.0 / 66.0,
    -691.0 / 2730.0,
    7.0 / 6.0,
    -3617.0 / 510.0,
    43867.0 / 798.0,
];
const LARGE: u32 = 8;

/// `Σ B₂ₖ / (divisor(2k) x²ᵏ⁻²)`.
fn bernoulli_series(x: Tensor<'_>, divisor: impl Fn(f64) -> f64) -> Tensor<'_> {
    let step = 1.0 / x.square();
    let terms = BERNOULLI.iter().enumerate().map(|(k, b)| b / divisor((2 * k + 2) as f64));
    terms.rev().fold(x.zeros_like(), |tail, term| tail * step + term)
}

fn is_whole(x: Tensor<'_>) -> Tensor<'_> {
    x.equal(x.floor())
}

/// `πx`, less a whole number of half turns, which are taken away without rounding.
fn half_turns(x: Tensor<'_>) -> Tensor<'_> {
    PI * (x - x.round_even())
}

pub(super) fn lgamma(x: Tensor<'_>) -> Tensor<'_> {
    let is_negative = x.less(0);
    let y = is_negative.select(1.0 - x, x);
    let log = y.log();

    // With the zeros at one and two factored out, the relative error stays small beside them.
    let is_small = y.less(1);
    let quotient = |y: f64| libm::lgamma(y) / ((y - 1.0) * (y - 2.0));
    let fitted = approximate(is_small.select(y + 1.0, y), 1.0..LARGE.into(), quotient) * (y - 1.0);
    let near = is_small.select(fitted * y - log, fitted * (y - 2.0));

    let correction = bernoulli_series(y, |n| n * (n - 1.0)) / y;
    let stirling = (y - 0.5) * (log - 1.0) + (correction + (libm::log(TAU) - 1.0) / 2.0);

    let positive = y.less(LARGE).select(near, stirling);
    let reflected = libm::log(PI) - half_turns(x).sin().abs().log() - positive;
    let is_pole = x.less_equal(0) & is_whole(x);
    is_pole.select(f64::INFINITY, is_negative.select(reflected, positive))
}

pub(super) fn digamma(x: Tensor<'_>) -> Tensor<'_> {
    let is_negative = x.less(0);
    let y = is_negative.select(1.0 - x, x);
    let large = y + LARGE;
    let asymptotic = large.log() - (0.5 + bernoulli_series(large, |n| n) / large) / large;
    let positive = (0..LARGE).rev().fold(asymptotic, |above, k| above - 1.0 / (y + k));
    let reflected = is_whole(x).select(f64::NAN, positive - PI / half_turns(x).tan());
    is_negative.select(reflected, positive)
}

/// `Σ (q + k)⁻ˣ`: term by term until `q + k` is large, and then by the Euler-Maclaurin formula.
/// The operands have one shape.
pub(super) fn zeta<'a>(x: Tensor<'a>, q: Tensor<'a>) -> Tensor<'a> {
    let is_pole = q.less_equal(0) & is_whole(q);
    let start = is_pole.select(1, q);
    let is_near = |base: Tensor<'a>| base.less(start.max(0) + 2 * LARGE) & base.less(base + 1.0);
    let state = x.tracer().while_loop(
        &[start, x.zeros_like()],
        |state| is_near(state[0]).flatten().any(&[0]),
        |state| {
            let (base, sum, goes_on) = (state[0], state[1], is_near(state[0]));
            vec![goes_on.select(base + 1.0, base), goes_on.select(sum + base.pow(-x), sum)]
        },
    );
    let (base, power) = (state[0], state[0].pow(-x));
    let (mut correction, mut term) = (x.full_like(0.5), x / (2.0 * base));
    for (k, bernoulli) in BERNOULLI.into_iter().enumerate() {
        let n = (2 * k + 2) as f64;
        correction = correction + term * bernoulli;
        term = term * (x + (n - 1.0)) / base * (x + n) / (base * ((n + 1.0) * (n + 2.0)));
    }
    let rest = base.pow(1.0 - x) / (x - 1.0) + power.equal(0).select(0, power * correction);
    let sum = state[1] + rest;

    let at_pole = is_whole(x * 0.5).select(f64::INFINITY, x.full_like(f64::NAN));
    let is_undefined = x.less(1) | (q.less_equal(0) & !is_whole(x));
    x.equal(1).select(f64::INFINITY, is_undefined.select(f64::NAN, is_pole.select(at_pole, sum)))
}

/// `(-1)ⁿ⁺¹ n! ζ(n + 1, x)`. The operands have one shape.
pub(super) fn polygamma<'a>(n: Tensor<'a>, x: Tensor<'a>) -> Tensor<'a> {
    let size = lgamma(n + 1.0).exp() * zeta(n + 1.0, x);
    // Unlike `Digamma`, this op has no value at zero.
    let first = x.equal(0).select(f64::NAN, digamma(x));
    let derivative = n.equal(0).select(first, is_whole((n + 1.0) * 0.5).select(size, -size));
    (is_whole(n) & n.greater_equal(0)).select(derivative, f64::NAN)
}
