//! `x^y = exp(y * log(x))`. The product's error is multiplied by up to 700, so it is formed in about
//! twice the precision: `f32` in `f64`, and `f64` in pairs of them.

use super::exponential::{LN_2_DOUBLE, exp_series, inverse_factorial, log_series};
use super::expr::{Expr, while_any};
use firnc_base::ElementType::{F32, F64};
use std::f64::consts::{LN_2, LOG2_E};

impl Expr<'_, '_> {
    /// The special cases are C's.
    pub(crate) fn float_power(self, y: Self) -> Self {
        let size = self.abs();
        let result = match self.element() {
            F32 => size.single_power(y),
            _ => size.double_power(y),
        };
        let is_whole = |x: Self| x.round_nearest_even().eq(x);
        let result = result.but_if(size.eq(1.0), 1.0);
        result
            .but_if(is_whole(y) & !is_whole(y * 0.5), result.flip_sign(self.sign_bit()))
            .but_if(self.lt(0.0) & size.lt(f64::INFINITY) & !is_whole(y), f64::NAN)
            .but_if(y.eq(0.0), 1.0)
    }

    /// In base two, where taking whole octaves away is exact. Any `2^n` that matters fits an `f64`.
    fn single_power(self, y: Self) -> Self {
        let (m, e) = self.split();
        let [m, e, y] = [m, e, y].map(|x| x.convert(F64));
        let s = (m - 1.0) / (m + 1.0);
        let log = Vec::from_iter(log_series(0, 6).into_iter().map(|term| term * LOG2_E));
        let octaves = (y * s.mul_add((s * s).polynomial(&log), e)).clamp(-160.0, 160.0);

        let rounder = m.rounder() + m.bias() as f64;
        let biased = octaves + rounder;
        let exp = Vec::from_iter((0..=8).map(|k| inverse_factorial(k) * LN_2.powi(k as i32)));
        let fraction = (octaves - (biased - rounder)).polynomial(&exp);
        (fraction * biased.low_bits_as_exponent()).convert(F32)
    }

    fn double_power(self, y: Self) -> Self {
        let (m, e) = self.split();
        let s = Pair::sum(m, m.like(1.0)).divide_into(m - 1.0);
        let square = s.times(s);
        let two_thirds = Pair { high: m.like(2.0 / 3.0), low: m.like(2f64.powi(-53) / 3.0) };
        let tail = square.high * square.high.polynomial(&log_series(2, 13));
        let odd_terms = two_thirds.plus(Pair::from(tail)).times(square).times(s);
        let octaves = Pair::sum(e * LN_2_DOUBLE[0], e * LN_2_DOUBLE[1]);
        let log = octaves.plus(s.plus(s).plus(odd_terms));

        let rough = y * e.but_if(e.abs().lt(f64::INFINITY), log.high);
        let exact = log.times(Pair::from(y));
        let high = rough.clamp_for_exp();
        Pair { high, low: exact.low.but_if(high.ne(rough), 0.0) }.exp()
    }

    /// By squaring. A negative exponent gives zero, unless the base is 1 or -1.
    pub(crate) fn integer_power(self, y: Self) -> Self {
        let vanishes = y.lt(0) & self.abs().ne(1);
        let bits = y.but_if(y.lt(0), y & 1);
        let [power, ..] = while_any(
            [self.like(1), self, bits],
            |[_, _, bits]| bits.ne(0),
            |[power, base, bits]| {
                [power.but_if((bits & 1).ne(0), power * base), base * base, bits >> 1]
            },
        );
        power.but_if(vanishes, 0)
    }
}

/// A number of about 105 bits, as the sum of two `f64`s of which `low` is far the smaller.
#[derive(Clone, Copy)]
struct Pair<'a, 'm> {
    high: Expr<'a, 'm>,
    low: Expr<'a, 'm>,
}

impl<'a, 'm> From<Expr<'a, 'm>> for Pair<'a, 'm> {
    fn from(high: Expr<'a, 'm>) -> Self {
        Self { high, low: high.like(0.0) }
    }
}

impl<'a, 'm> Pair<'a, 'm> {
    /// Knuth's sum without error.
    fn sum(x: Expr<'a, 'm>, y: Expr<'a, 'm>) -> Self {
        let high = x + y;
        let from_y = high - x;
        Self { high, low: (x - (high - from_y)) + (y - from_y) }
    }

    /// Dekker's product, which is right whether or not the CPU fuses.
    fn product(x: Expr<'a, 'm>, y: Expr<'a, 'm>) -> Self {
        let [(x1, x2), (y1, y2)] = [x, y].map(|whole| {
            let top = (whole.bits() & (-1 << 27)).bitcast(F64);
            (top, whole - top)
        });
        let high = x * y;
        Self { high, low: x2.mul_add(y2, x2.mul_add(y1, x1.mul_add(y2, x1.mul_add(y1, -high)))) }
    }

    fn plus(self, other: Self) -> Self {
        let sum = Self::sum(self.high, other.high);
        Self::sum(sum.high, sum.low + self.low + other.low)
    }

    /// The result's `high` is the rounded product of the operands'.
    fn times(self, other: Self) -> Self {
        let Self { high, low } = Self::product(self.high, other.high);
        Self { high, low: self.high.mul_add(other.low, self.low.mul_add(other.high, low)) }
    }

    fn divide_into(self, dividend: Expr<'a, 'm>) -> Self {
        let high = dividend / self.high;
        let taken = self.times(high.into());
        Self { high, low: (dividend - taken.high - taken.low) / self.high }
    }

    /// Rounds only once, so that a result that a float can hold comes out exactly.
    fn exp(self) -> Expr<'a, 'm> {
        let (n, _) = self.high.octaves();
        let r =
            Self::sum(n.mul_add(-LN_2_DOUBLE[0], self.high), n.mul_add(-LN_2_DOUBLE[1], self.low));
        let first = Self::sum(n.like(1.0), r.high);
        let rest = r.low.mul_add(first.high, first.low);
        (first.high + (r.high * r.high).mul_add(r.high.polynomial(&exp_series(2, 14)), rest))
            .scale(n)
    }
}
