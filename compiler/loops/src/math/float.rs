//! The parts of a float, and the exact operations that some CPUs have no instruction for.

use super::expr::{Expr, if_any, while_any};
use crate::Op;
use firnc_base::{ElementType, UnaryOp};

impl Expr<'_, '_> {
    /// The first for `f32`, and the second for `f64`.
    pub(super) fn by_width<T>(self, single: T, double: T) -> T {
        if self.element() == ElementType::F32 { single } else { double }
    }

    pub(super) fn fraction_bits(self) -> i64 {
        self.by_width(23, 52)
    }

    pub(super) fn bias(self) -> i64 {
        self.by_width(127, 1023)
    }

    /// From here on every float is whole.
    pub(super) fn whole_limit(self) -> f64 {
        (1i64 << self.fraction_bits()) as f64
    }

    /// Adding this to a small number rounds it, and leaves it in the low bits of the sum.
    pub(super) fn rounder(self) -> f64 {
        1.5 * self.whole_limit()
    }

    fn is_below_normal(self) -> Self {
        self.lt(self.by_width(f32::MIN_POSITIVE.into(), f64::MIN_POSITIVE))
    }

    /// As a signed integer.
    pub(super) fn bits(self) -> Self {
        self.bitcast(self.element().signed())
    }

    pub(super) fn sign_bit(self) -> Self {
        self.bits() & (-1 << (self.element().bits() - 1))
    }

    /// Flips the sign where the top bit of `bits`, its only one, is set.
    pub(super) fn flip_sign(self, bits: Self) -> Self {
        (self.bits() ^ bits).bitcast(self.element())
    }

    /// `2^n`, from a float whose low bits are `n` plus the bias.
    pub(super) fn low_bits_as_exponent(self) -> Self {
        (self.bits() << self.fraction_bits()).bitcast(self.element())
    }

    /// See [`Op::Scale`]. By halves, so that results may overflow or be subnormal.
    pub(crate) fn scale(self, n: Self) -> Self {
        if self.math.target.exponent_instructions {
            return self.pure(Op::Scale(self.value, n.value));
        }
        let (rounder, bias) = (self.rounder(), self.bias() as f64);
        let half = n.mul_add(0.5, rounder + bias);
        let rest = ((n + (rounder + 2.0 * bias)).bits() - half.bits()).bitcast(self.element());
        self * half.low_bits_as_exponent() * rest.low_bits_as_exponent()
    }

    /// `m` in `[0.75, 1.5)` and whole `e`, such that this is `m * 2^e`. For any number at all,
    /// `log(m) + e * log(2)` is its logarithm.
    pub(super) fn split(self) -> (Self, Self) {
        if self.math.target.exponent_instructions {
            let m = self.pure(Op::Mantissa(self.value));
            return (m, self.pure(Op::Exponent(self.value)) - self.pure(Op::Exponent(m.value)));
        }
        // The odd cases take three quarters of the instructions, so they get a branch.
        let is_odd = self.is_below_normal() | !self.lt(f64::INFINITY);
        if_any(is_odd, || self.split_any(), || self.split_normal()).into()
    }

    fn split_normal(self) -> [Self; 2] {
        let e = (self.bits() - self.like(0.75).bits()) >> self.fraction_bits();
        let m = (self.bits() - (e << self.fraction_bits())).bitcast(self.element());
        [m, e.convert(ElementType::S32).convert(self.element())]
    }

    fn split_any(self) -> [Self; 2] {
        let tiny = self.is_below_normal();
        let [m, e] = self.but_if(tiny, self * self.whole_limit()).split_normal();
        let e = e.but_if(tiny, e - self.fraction_bits() as f64);
        let special = self.but_if(self.le(0.0), f64::NAN).but_if(self.eq(0.0), f64::NEG_INFINITY);
        [m, special.but_if(self.gt(0.0) & self.lt(f64::INFINITY), e)]
    }

    /// See [`Op::Exponent`].
    pub(crate) fn exponent(self) -> Self {
        let (m, e) = self.abs().split();
        e.but_if(m.lt(1.0), e - 1.0)
    }

    /// See [`Op::Mantissa`].
    pub(crate) fn mantissa(self) -> Self {
        let (m, e) = self.split();
        m.but_if(e.abs().eq(f64::INFINITY), 1.0).but_if(e.ne(e), e)
    }

    pub(crate) fn round_nearest_even(self) -> Self {
        if self.math.target.rounding {
            return self.unary(UnaryOp::RoundNearestEven);
        }
        let (size, limit) = (self.abs(), self.whole_limit());
        self.but_if(size.lt(limit), (size + limit - limit).flip_sign(self.sign_bit()))
    }

    pub(crate) fn floor(self) -> Self {
        let nearest = self.round_nearest_even();
        nearest.but_if(nearest.gt(self), nearest - 1.0)
    }

    /// Without an instruction, by Heron's rule from a guess that is within 7%.
    pub(crate) fn sqrt(self) -> Self {
        if self.element().bytes() <= self.math.target.square_root_bytes {
            return self.unary(UnaryOp::Sqrt);
        }
        let (tiny, limit) = (self.is_below_normal(), self.whole_limit());
        let x = self.but_if(tiny, self * (limit * limit));
        let guess = ((x.bits() >> 1) + (self.like(1.0).bits() >> 1)).bitcast(self.element());
        let root = (0..4).fold(guess, |root, _| root - (root - x / root) * 0.5);
        let root = root.but_if(tiny, root * limit.recip()).but_if(!self.gt(0.0), f64::NAN);
        root.but_if(self.eq(0.0) | self.eq(f64::INFINITY), self)
    }

    /// C's `fmod`, by long division, in which every step is exact.
    pub(crate) fn remainder(self, divisor: Self) -> Self {
        let (x, y) = (self.abs(), divisor.abs());
        // A caller may have set the CPU to flush subnormal results. Doubling would never end then.
        let is_defined = x.lt(f64::INFINITY) & (y + y).gt(0.0);
        let divides = is_defined & y.le(x);
        let (rest, unit) = (x.but_if(!divides, 0.0), y.but_if(!divides, 1.0));
        let fits_twice = |step: Self| (step + step).le(rest);
        let [step] = while_any(
            [unit],
            |[step]| fits_twice(step),
            |[step]| [step.but_if(fits_twice(step), step + step)],
        );
        let [rest, _] = while_any(
            [rest, step],
            |[rest, _]| rest.ge(unit),
            |[rest, step]| [rest.but_if(rest.ge(step), rest - step), (step * 0.5).max(unit)],
        );
        self.but_if(divides, rest.flip_sign(self.sign_bit())).but_if(!is_defined, f64::NAN)
    }
}
