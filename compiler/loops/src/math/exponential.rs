//! `exp` and `log`, and the functions of their family. The `f32` forms are what activations spend
//! their time in, so they take as few instructions as can be.

use super::coefficients::*;
use super::expr::Expr;
use firnc_base::ElementType::F32;
use std::f64::consts::{FRAC_2_SQRT_PI, LN_2, LOG2_E};

/// `log(2)` as a part whose products with exponents are exact, and the rest.
const LN_2_SINGLE: [f64; 2] = [0.693145751953125, LN_2 - 0.693145751953125];
pub(super) const LN_2_DOUBLE: [f64; 2] = [2977044471.0 / 4294967296.0, 1.9082149292705877e-10];

/// From here down, the `f32` forms take `exp` to be zero, as TensorFlow does. A result that
/// underflows takes three times as long, and a masked softmax is full of them.
pub(super) const FLUSHED: f64 = -88.0;
/// From here up it is infinite.
pub(super) const OVERFLOWS: f64 = 88.8;

/// `1 / k!`.
pub(super) fn inverse_factorial(k: u32) -> f64 {
    (1..=k).map(f64::from).product::<f64>().recip()
}

/// The terms from `first` to `last` of `exp`'s series.
pub(super) fn exp_series(first: u32, last: u32) -> Vec<f64> {
    (first..=last).map(inverse_factorial).collect()
}

/// The terms from `first` to `last` of the series of `2 * atanh(s) / s` in `s^2`.
pub(super) fn log_series(first: u32, last: u32) -> Vec<f64> {
    (first..=last).map(|k| 2.0 / f64::from(2 * k + 1)).collect()
}

impl Expr<'_, '_> {
    /// The nearest whole `n` to `x / log(2)`, and a float whose low bits are `n` plus the bias.
    pub(super) fn octaves(self) -> (Self, Self) {
        let rounder = self.rounder() + self.bias() as f64;
        let biased = self.mul_add(LOG2_E, rounder);
        (biased - rounder, biased)
    }

    /// `x - n * log(2)`.
    pub(super) fn less_octaves(self, n: Self) -> Self {
        let [high, low] = self.by_width(LN_2_SINGLE, LN_2_DOUBLE);
        n.mul_add(-low, n.mul_add(-high, self))
    }

    /// Beyond these bounds `exp` is zero or infinite.
    pub(super) fn clamp_for_exp(self) -> Self {
        self.clamp(self.by_width(-104.0, -746.0), self.by_width(OVERFLOWS, 709.9))
    }

    /// `exp(x) = 2^n * exp(x - n * log(2))`.
    pub(crate) fn exp(self) -> Self {
        match self.element() {
            F32 if self.has_tables() => self.exp_by_table(),
            F32 => self.exp_by_bits(),
            _ => {
                let x = self.clamp_for_exp();
                let (n, _) = x.octaves();
                x.less_octaves(n).polynomial(&exp_series(0, 13)).scale(n)
            }
        }
    }

    /// Makes `2^n` in one step, so that it is zero at the lower bound. For `2^128` it takes the float
    /// below, and the other factor makes up for that by taking the float above.
    fn exp_by_bits(self) -> Self {
        let x = self.clamp(FLUSHED, OVERFLOWS);
        let (n, biased) = x.octaves();
        let power = biased.low_bits_as_exponent().bits();
        let finite = power.min(i64::from(f32::MAX.to_bits()));
        let rest = x.less_octaves(n).polynomial(&EXP).bits() + (power - finite);
        rest.bitcast(F32) * finite.bitcast(F32)
    }

    /// `expm1(x) = 2^n * expm1(r) + (2^n - 1)`, done at half the size since `2^n` may overflow.
    pub(crate) fn expm1(self) -> Self {
        let x = self.clamp_for_exp().max(-40.0);
        let (n, biased) = x.octaves();
        let r = x.less_octaves(n);
        let small = (r * r).mul_add(r.polynomial(&exp_series(2, self.by_width(7, 13))), r);
        let half = (biased - 1.0).low_bits_as_exponent();
        let is_tiny = self.abs().lt(0.25 / self.whole_limit());
        (half.mul_add(small, half - 0.5) * 2.0).but_if(is_tiny, self)
    }

    /// With `exp(r) = p / q`, `logistic(x) = 2^n * p / (2^n * p + q)`: the division that is needed
    /// anyway does half of the approximating.
    pub(crate) fn logistic(self) -> Self {
        if self.has_tables() {
            return self.like(1.0) / self.inverse_logistic();
        }
        if self.element() != F32 {
            let small = (-self.abs()).exp();
            return small.but_if(self.ge(0.0), 1.0) / (small + 1.0);
        }
        // At the lower bound, `n` plus the bias is zero, and so is the power of two made from it.
        let x = self.clamp(FLUSHED, 20.0);
        let (n, biased) = x.octaves();
        let is_fused = self.math.target.fused_multiply_add;
        let r = if is_fused { n.mul_add(-LN_2, x) } else { x.less_octaves(n) };
        let [a, b, c] = LOGISTIC.map(f64::from);
        let even = r.mul_add(r, a);
        let slope = even.mul_add(c, b);
        let (p, q) = (r.mul_add(slope, even), (-r).mul_add(slope, even));
        let p = p * biased.low_bits_as_exponent();
        p / (p + q)
    }

    /// An odd function that levels off at one. Past the limit the quotient grows with `x`, so the
    /// clamp makes it exactly one.
    fn levelling_rational(self, limit: f64, above: &[f32], below: &[f32]) -> Self {
        let square = (self * self).min(limit * limit);
        (self * square.polynomial(above) / square.polynomial(below)).clamp(-1.0, 1.0)
    }

    pub(crate) fn tanh(self) -> Self {
        if self.element() == F32 {
            return self.levelling_rational(TANH_LIMIT, &TANH_ABOVE, &TANH_BELOW);
        }
        // By Padé, `tanh(r) = odd / even` while that is small. Beyond, `2x = 2r + n * log(2)`, and
        // `exp(2r) = (even + odd) / (even - odd)` gives the distance from one.
        let x = self.abs().min(20.0);
        let ((n, biased), is_small) = ((x + x).octaves(), x.lt(0.6));
        let r = ((x + x).less_octaves(n) * 0.5).but_if(is_small, x);
        let square = r * r;
        let even = square.polynomial(&[1.0, 7.0 / 15.0, 1.0 / 39.0, 2.0 / 6435.0, 1.0 / 2027025.0]);
        let odd = square.polynomial(&[2.0 / 15.0, 2.0 / 585.0, 4.0 / 225225.0]);
        let odd = (r * square).mul_add(odd, r);
        let below = biased.low_bits_as_exponent().mul_add(even + odd, even - odd);
        let quotient = (even - odd).but_if(is_small, odd) / below.but_if(is_small, even);
        quotient.mul_add(-2.0, 1.0).but_if(is_small, quotient).flip_sign(self.sign_bit())
    }

    /// For `f64`, the series below one, and `1 - erfc(x)` from there on.
    pub(crate) fn erf(self) -> Self {
        if self.has_tables() {
            return self.erf_by_table();
        }
        if self.element() == F32 {
            return self.levelling_rational(ERF_LIMIT, &ERF_ABOVE, &ERF_BELOW);
        }
        let x = self.abs().min(6.0);
        let minus_square = -(x * x);
        let term = |k| FRAC_2_SQRT_PI * inverse_factorial(k) / f64::from(2 * k + 1);
        let near = x * minus_square.polynomial(&Vec::from_iter((0..18).map(term)));
        let scaled_tail = (x.mul_add(2.0, -5.0) / (x + 2.0)).polynomial(&ERFC);
        let far = (-scaled_tail).mul_add(minus_square.exp(), 1.0);
        far.but_if(x.lt(1.0), near).flip_sign(self.sign_bit())
    }

    /// `log(m * 2^e) = 2 * atanh((m - 1) / (m + 1)) + e * log(2)`.
    pub(crate) fn log(self) -> Self {
        match self.element() {
            F32 if self.has_tables() => self.log_by_table(),
            F32 => self.log_with(&LOG),
            _ => self.log_with(&log_series(0, 11)),
        }
    }

    fn log_with<T: Copy + Into<f64>>(self, coefficients: &[T]) -> Self {
        let (m, e) = self.split();
        let s = (m - 1.0) / (m + 1.0);
        s.mul_add((s * s).polynomial(coefficients), e * LN_2)
    }

    /// Adds back, to first order, what rounding `1 + x` lost.
    pub(crate) fn log1p(self) -> Self {
        let sum = self + 1.0;
        let (log, lost) = (sum.log(), self - (sum - 1.0));
        log.but_if(lost.abs().gt(0.0), log + lost / sum).but_if(sum.eq(1.0), self)
    }
}
