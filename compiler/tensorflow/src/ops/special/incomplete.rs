//! The regularised incomplete gamma and beta functions.
//!
//! Steed's method turns a continued fraction into a series, so everything here is a sum that a
//! loop adds terms to until no element changes. The operands of each function have one shape.

use super::gamma::{digamma, lgamma};
use crate::ops::unary::erfc;
use firnc_base::ElementType::F64;
use firnc_hlo::Tensor;
use std::f64::consts::TAU;

/// Terms are needed in proportion to the root of the parameters. This is enough up to 10⁸.
const MOST_TERMS: u32 = 100_000;

/// From here on [`uniform_tail`] is closer than the sum, whose weight loses digits as `a` grows.
const LARGE_SHAPE: f64 = 1e6;

/// Runs `step(k, state)` for `k` from one. The state starts with a sum and its last term.
fn converge<'a>(
    initial: &[Tensor<'a>],
    step: impl FnOnce(Tensor<'a>, &[Tensor<'a>]) -> Vec<Tensor<'a>>,
) -> Vec<Tensor<'a>> {
    let tracer = initial[0].tracer();
    let matters = |sum: Tensor<'a>, term: Tensor<'a>| term.abs().greater(sum.abs() * f64::EPSILON);
    let mut last = tracer.while_loop(
        &[&[tracer.scalar(F64, 1)], initial].concat(),
        |state| state[0].less(MOST_TERMS) & matters(state[1], state[2]).flatten().any(&[0]),
        |state| [vec![state[0] + 1], step(state[0], &state[1..])].concat(),
    );
    last.split_off(1)
}

/// The smaller tail of the gamma distribution, as `xᵃ e⁻ˣ / Γ(a)` times a sum: a power series for
/// the lower (DLMF 8.7.1), or Legendre's continued fraction for the upper (DLMF 8.9.2).
pub(super) struct GammaTail<'a> {
    a: Tensor<'a>,
    x: Tensor<'a>,
    is_upper: Tensor<'a>,
    sum: Tensor<'a>,
    /// The derivative of the sum by `a`.
    slope: Tensor<'a>,
}

impl<'a> GammaTail<'a> {
    pub(super) fn new(a: Tensor<'a>, x: Tensor<'a>) -> Self {
        let a = (a.greater(0) & x.greater_equal(0)).select(a, f64::NAN);
        let is_upper = x.greater(1) & x.greater(a);
        let first = 1.0 / is_upper.select(x + 1.0 - a, a);
        let first_slope = is_upper.select(first, -first) * first;

        // The slope's terms go on where the sum's stop, at a whole `a`, so both are watched.
        let initial = [first, first, first, first_slope, first_slope, first, first_slope];
        let state = converge(&initial, |k, state| {
            let [sum, term, slope, term_slope, d, d_slope] = [0, 2, 3, 4, 5, 6].map(|i| state[i]);
            let coupling = k * (a - k) * d;
            let coupling_slope = k * (d + (a - k) * d_slope);
            let d = 1.0 / is_upper.select(x + (2.0 * k + 1.0) - a + coupling, a + k);
            let d_slope = d.square() * is_upper.select(1.0 - coupling_slope, -1);
            let factor = is_upper.select(-coupling, x);
            let ratio_slope = factor * d_slope - is_upper.select(coupling_slope * d, 0);
            let (term, term_slope) =
                (term * factor * d, term_slope * factor * d + term * ratio_slope);
            let change = term.abs() + term_slope.abs();
            vec![sum + term, change, term, slope + term_slope, term_slope, d, d_slope]
        });
        Self { a, x, is_upper, sum: state[0], slope: state[3] }
    }

    /// The density times `x`.
    fn weight(&self) -> Tensor<'a> {
        (self.a * self.x.log() - self.x - lgamma(self.a)).exp()
    }

    fn tail(&self) -> Tensor<'a> {
        let summed =
            (self.x.is_inf() & self.a.is_finite()).select(0, (self.weight() * self.sum).min(1));
        self.a.greater(LARGE_SHAPE).select(uniform_tail(self.a, self.x, self.is_upper), summed)
    }

    pub(super) fn lower(&self) -> Tensor<'a> {
        let tail = self.tail();
        self.x.equal(0).select(0, self.is_upper.select(1.0 - tail, tail))
    }

    pub(super) fn upper(&self) -> Tensor<'a> {
        let tail = self.tail();
        self.is_upper.select(tail, 1.0 - tail)
    }

    /// `scale` times the derivative of the lower tail by `a`, over the weight.
    fn scaled_slope(&self, scale: Tensor<'a>) -> Tensor<'a> {
        let slope = scale * (self.slope + self.sum * (self.x.log() - digamma(self.a)));
        self.x.equal(0).select(0, self.is_upper.select(-slope, slope))
    }

    /// The derivative of the lower tail by `a`.
    pub(super) fn lower_slope(&self) -> Tensor<'a> {
        self.scaled_slope(self.weight())
    }

    /// How `x` moves with `a` if the tails stay the same.
    pub(super) fn sample_slope(&self) -> Tensor<'a> {
        self.scaled_slope(-self.x)
    }
}

/// The same tail for a large `a`, by two terms of Temme's expansion (DLMF 8.12.3 to 8.12.12).
/// Wherever it does not underflow, `x` is so near `a` that short power series do.
fn uniform_tail<'a>(a: Tensor<'a>, x: Tensor<'a>, is_upper: Tensor<'a>) -> Tensor<'a> {
    let series = |z: Tensor<'a>, terms: &[f64]| {
        terms.iter().rev().fold(z.zeros_like(), |tail, &term| tail * z + term)
    };
    let excess = a.is_inf().select(x / a - 1.0, (x - a) / a).clamp(-0.05, 0.05);
    // `η² / 2 = excess - log(1 + excess)`.
    let terms = Vec::from_iter((2..14).map(|k| 2.0 / f64::from(k)));
    let eta = excess * series(-excess, &terms).sqrt();
    let first = series(eta, &[-1.0 / 3.0, 1.0 / 12.0, -2.0 / 135.0, 1.0 / 864.0, 1.0 / 2835.0]);
    let second = series(eta, &[-1.0 / 540.0, -1.0 / 288.0]);
    let z = eta * (a * 0.5).sqrt();
    let rest = (-z.square()).exp() / (TAU * a).sqrt() * (first + second / a);
    0.5 * erfc(z.abs()) + is_upper.select(rest, -rest)
}

pub(super) fn betainc<'a>(a: Tensor<'a>, b: Tensor<'a>, x: Tensor<'a>) -> Tensor<'a> {
    let is_undefined = a.less(0) | b.less(0) | (a.equal(0) & b.equal(0)) | x.less(0) | x.greater(1);
    let inside = beta_fraction(a, b, is_undefined.select(f64::NAN, x));
    let inside = (x.equal(0) | x.equal(1)).select(x, inside);
    is_undefined.select(f64::NAN, a.equal(0).select(1, b.equal(0).select(0, inside)))
}

/// The continued fraction of DLMF 8.17.22, on the side of the mean where it converges fast.
fn beta_fraction<'a>(a: Tensor<'a>, b: Tensor<'a>, x: Tensor<'a>) -> Tensor<'a> {
    let log_beta = lgamma(a) + lgamma(b) - lgamma(a + b);
    let weight = (a * x.log() + b * (-x).log1p() - log_beta).exp();

    let is_mirrored = x.greater((a + 1.0) / (a + b + 2.0));
    let [a, b, x] = [(b, a), (a, b), (1.0 - x, x)].map(|(yes, no)| is_mirrored.select(yes, no));
    let state = converge(&[x.full_like(1); 4], |k, state| {
        let (m, n) = (k - 1.0, a + 2.0 * k);
        let odd = -(a + m) * (a + b + m) * x / ((n - 2.0) * (n - 1.0));
        let even = k * (b - k) * x / ((n - 1.0) * n);
        let (mut sum, mut change, mut term, mut d) = (state[0], x.zeros_like(), state[2], state[3]);
        for numerator in [odd, even] {
            let coupling = numerator * d;
            d = 1.0 / (1.0 + coupling);
            term = -term * coupling * d;
            (sum, change) = (sum + term, change + term.abs());
        }
        vec![sum, change, term, d]
    });
    let tail = weight * state[0] / a;
    is_mirrored.select(1.0 - tail, tail)
}
