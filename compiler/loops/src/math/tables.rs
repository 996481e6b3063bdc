//! `exp`, `logistic`, `log` and `erf` of `f32`, for a CPU that picks from a table in one
//! instruction. The table takes the place of most of a polynomial, whose multiplications would
//! compete with those of the products around it.

use super::coefficients::*;
use super::exponential::{FLUSHED, OVERFLOWS};
use super::expr::Expr;
use crate::{Op, Vector};
use firnc_base::ElementType::F32;
use std::f64::consts::{LN_2, LOG2_E};

const ENTRIES: usize = Vector::TABLE.lanes;
/// `log(2)` rounds up as an `f32`, so `logistic` comes out too large in its lower tail. This shares
/// that error between the tail and the middle.
const CENTRING: f64 = 9e-8;

/// `factor * 2^(i / 32)` for each entry.
fn powers(factor: f64) -> [f32; ENTRIES] {
    std::array::from_fn(|i| (factor * POWERS_OF_TWO[i]) as f32)
}

impl Expr<'_, '_> {
    pub(super) fn has_tables(self) -> bool {
        let target = self.math.target;
        target.lookup && target.exponent_instructions && self.element() == F32
    }

    /// The entries that the low bits of these integers name.
    fn look_up(self, table: [f32; ENTRIES]) -> Self {
        self.emit(|builder| {
            let table = builder.literal(Vector::TABLE, table.map(|entry| entry.to_bits().into()));
            builder.look_up(table, self.value)
        })
    }

    /// See [`Op::Lookup`].
    pub(super) fn pick_from(self, table: Self) -> Self {
        let entry = |position| table.shuffle(vec![position; self.ty().lanes]);
        let position = self & (ENTRIES as i64 - 1);
        (1..ENTRIES).fold(entry(0), |found, i| found.but_if(position.eq(i as i64), entry(i)))
    }

    /// `x * factor` to the nearest 32nd, and integers whose low bits count those.
    fn in_steps(self, factor: f64) -> (Self, Self) {
        let rounder = self.rounder() / ENTRIES as f64;
        let rounded = self.mul_add(factor, rounder);
        (rounded - rounder, rounded.bits())
    }

    /// `exp(x) = 2^n * exp(x - n * log(2))`, with `n` in 32nds.
    pub(super) fn exp_by_table(self) -> Self {
        let x = self.min(OVERFLOWS);
        let (n, steps) = x.in_steps(LOG2_E);
        let (r, power) = (x.less_octaves(n), steps.look_up(powers(1.0)));
        let exp = (power * r).mul_add(r.polynomial(&EXP_STEP), power).scale(n);
        // The CPU does this as a mask on the last step, which then cannot underflow.
        exp.but_if(self.lt(FLUSHED), 0.0)
    }

    /// `1 + exp(-x)`. The polynomial's last coefficient is in the table, which makes one of its
    /// steps an addition.
    pub(super) fn inverse_logistic(self) -> Self {
        let x = self.clamp(-104.0, 20.0);
        let (n, steps) = x.in_steps(-LOG2_E);
        let (r, [slope, curve]) = (n.mul_add(LN_2, x), EXP_STEP.map(f64::from));
        let rest = (r - slope / curve).mul_add(r, curve.recip());
        steps.look_up(powers(curve * (1.0 + CENTRING))).scale(n).mul_add(rest, 1.0)
    }

    /// A polynomial for each eighth, around its middle. The last entry is one throughout.
    pub(super) fn erf_by_table(self) -> Self {
        let x = self.abs().min(ERF_END);
        let rounder = self.rounder() / 8.0;
        let rounded = x + rounder;
        let (r, steps) = (x - (rounded - rounder), rounded.bits());
        let terms = ERF_PIECES.map(|table| steps.look_up(table)).into_iter().rev();
        let size = terms.reduce(|sum, term| sum.mul_add(r, term)).expect("there are terms");
        size.flip_sign(self.sign_bit())
    }

    /// `log(m * 2^e) = log(m * c) - log(c) + e * log(2)`, with `m * c` near one.
    pub(super) fn log_by_table(self) -> Self {
        let m = self.pure(Op::Mantissa(self.value));
        let entry = m.bits() >> (self.fraction_bits() - i64::from(ENTRIES.ilog2()));
        let r = m.mul_add(entry.look_up(LOG_FACTORS), -1.0);
        let whole = self.pure(Op::Exponent(self.value)).mul_add(LN_2, entry.look_up(LOG_OFFSETS));
        r.mul_add(r.polynomial(&LOG_STEP), whole)
    }
}
