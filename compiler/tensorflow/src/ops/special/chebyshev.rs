//! Polynomials fitted while compiling, so that there is no table of coefficients to trust.

use firnc_hlo::Tensor;
use std::f64::consts::PI;
use std::ops::Range;

/// More than any of our functions needs terms.
const NODES: usize = 128;

/// `function` at each `x` in `domain`, by its Chebyshev series. The series stops where its terms
/// fall below the rounding error of `x`'s type, so the error is a few units in the last place of
/// the function's mean. The function must be smooth, and is never asked for the domain's ends.
pub(super) fn approximate(
    x: Tensor<'_>,
    domain: Range<f64>,
    function: impl Fn(f64) -> f64,
) -> Tensor<'_> {
    let (middle, radius) = (domain.start.midpoint(domain.end), (domain.end - domain.start) / 2.0);
    let series = fit(|t| function(middle + radius * t), x.element().epsilon());

    // Clenshaw's recurrence.
    let t = (x - middle) * radius.recip();
    let (twice, zero) = (t + t, t.zeros_like());
    let step = |(next, after), &term| (twice * next + (term - after), next);
    let (next, after) = series[1..].iter().rev().fold((zero, zero), step);
    t * next + (series[0] - after)
}

fn fit(function: impl Fn(f64) -> f64, epsilon: f64) -> Vec<f64> {
    let polynomial = |degree: usize, node: usize| {
        libm::cos(PI * (degree * (2 * node + 1) % (4 * NODES)) as f64 / (2 * NODES) as f64)
    };
    let samples: Vec<_> = (0..NODES).map(|node| function(polynomial(1, node))).collect();
    let mean = samples.iter().sum::<f64>() / NODES as f64;
    let coefficient = |degree| {
        let products = (0..NODES).map(|node| (samples[node] - mean) * polynomial(degree, node));
        2.0 * products.sum::<f64>() / NODES as f64
    };
    let mut series: Vec<_> = [mean].into_iter().chain((1..NODES).map(coefficient)).collect();
    let is_lost = |term: &f64| term.abs() < epsilon / 4.0 * mean.abs();
    series.truncate(series.windows(3).position(|run| run.iter().all(is_lost)).unwrap_or(NODES));
    series
}
