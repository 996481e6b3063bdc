//! Disturbs the interpreter's results in the ways in which right code may differ from them.

use crate::random::Random;
use firnc_base::ElementType::{self, F32, F64};
use firnc_base::{BinaryOp, Literal, Number, UnaryOp};
use firnc_hlo::Op;
use num_complex::Complex64;

/// Adding `n` like terms one by one can lose `n / 4` units of the sum. The oracle's margin makes
/// that of this.
const DRIFT_PER_TERM: f64 = 1.0 / 12.0;

/// The choices for one run. A CPU treats like elements alike, which independent choices for many
/// elements would never do, so each run has leanings of its own.
pub(crate) struct Noise {
    random: Random,
    /// That a NaN, or a zero whose sign is free, is negative.
    negative_odds: f64,
    /// That a result which could be anything is replaced at all, and that it then is NaN.
    wild_odds: f64,
    nan_odds: f64,
    /// Whether all elements of a result move towards zero, or all away from it.
    is_coherent: bool,
}

impl Noise {
    pub(crate) fn new(run: u64) -> Self {
        let mut random = Random::new(run);
        let [negative_odds, wild_odds, nan_odds] =
            [(); 3].map(|()| (0.5 + 0.7 * random.unit()).clamp(0.0, 1.0));
        Self { random, negative_odds, wild_odds, nan_odds, is_coherent: run.is_multiple_of(2) }
    }

    pub(crate) fn disturb(&mut self, op: &Op, operands: &[Literal], result: &mut Literal) {
        let element = result.shape().element;
        if element.epsilon() == 0.0 {
            return;
        }
        let Some(slack) = slack(op, operands, result) else { return };
        let is_complex = operands.iter().any(|operand| operand.shape().element.is_complex());
        // Padding may be multiplied as zeros, and Winograd's algorithm mixes neighbours.
        let spreads_nans =
            matches!(op, Op::Convolution(_)) && !operands.iter().all(Literal::is_finite);
        let shared = self.is_coherent.then(|| self.random.unit());
        let disturbed = result.numbers().enumerate().map(|(position, number)| {
            // Nothing says what complex arithmetic does with infinities.
            let is_free = spreads_nans
                || (!size(number).is_finite()
                    && (is_complex
                        || slack.overflows(element)
                        || overflows(op, operands, position)));
            let (z, reach) = match is_free && self.random.chance(self.wild_odds) {
                true => (self.anything(element), 0.0),
                false => (number.to_complex(), slack.reach(element, number, operands, position)),
            };
            let [re, im] = [z.re, z.im].map(|x| self.nudge(x, reach, shared));
            Complex64::new(re, im).into()
        });
        *result = Literal::from_numbers(result.shape().clone(), disturbed.collect::<Vec<Number>>());
    }

    fn anything(&mut self, element: ElementType) -> Complex64 {
        match self.random.chance(self.nan_odds) {
            true => Complex64::new(f64::NAN, f64::NAN),
            false => self.random.special(element).to_complex(),
        }
    }

    fn nudge(&mut self, x: f64, reach: f64, shared: Option<f64>) -> f64 {
        let sign = if self.random.chance(self.negative_odds) { -1.0 } else { 1.0 };
        match x {
            _ if x.is_nan() => f64::from_bits(x.to_bits() | self.random.bits()).copysign(sign),
            _ if x.is_infinite() || !reach.is_finite() => x,
            0.0 if reach == 0.0 => x.copysign(sign),
            // Terms that nearly cancel may do so exactly, and then make NaN of an infinity.
            _ if x.abs() <= reach && self.random.chance(0.2) => 0.0,
            _ => x + reach.copysign(x) * shared.unwrap_or_else(|| self.random.unit()),
        }
    }
}

/// How far an operation's result may be from the exact one, in roundings.
enum Slack {
    /// Only the sign of a zero and the bits of a NaN are free.
    Exact,
    /// Of the result.
    Relative,
    /// Of `exp(w log z)`, whose exponent magnifies the rounding of the logarithm.
    ComplexPower,
    /// Of the larger operand, since a sum may be regrouped or fused with a product.
    Sum,
    /// Of a sum of `count` terms, none above `largest`, in any order.
    Terms { count: usize, largest: f64 },
}

impl Slack {
    /// Whether a sum can overflow on its way. Its order then decides between the infinities.
    fn overflows(&self, element: ElementType) -> bool {
        let greatest = if element.real() == F64 { f64::MAX } else { f32::MAX.into() };
        matches!(*self, Self::Terms { count, largest } if count as f64 * largest > greatest)
    }

    /// How far the element at `position` may move.
    fn reach(
        &self,
        element: ElementType,
        number: Number,
        operands: &[Literal],
        position: usize,
    ) -> f64 {
        let (working, least) = match element.real() {
            F64 => (F64, f64::MIN_POSITIVE),
            _ => (F32, f32::MIN_POSITIVE.into()),
        };
        let magnitude = match *self {
            Self::Exact => 0.0,
            Self::Relative if number.is_zero() => 0.0,
            Self::Relative => size(number) + least / element.epsilon(),
            Self::ComplexPower => {
                let [z, w] = [0, 1].map(|operand| operands[operand].number(position).to_complex());
                let gain = w.norm() * (1.0 + z.ln().norm());
                let gain = if gain.is_finite() { 1.0 + gain / 4.0 } else { 1.0 };
                size(number) * gain + least / element.epsilon()
            }
            Self::Sum => operands.iter().map(|x| size(x.number(position))).sum(),
            Self::Terms { count, largest } => {
                let drift = count as f64 * DRIFT_PER_TERM * working.epsilon() / rounding(element);
                size(number) * drift.max(1.0) + largest * (count as f64).sqrt()
            }
        };
        magnitude * rounding(element)
    }
}

fn size(number: Number) -> f64 {
    number.to_complex().norm()
}

fn largest(literal: &Literal) -> f64 {
    literal.numbers().map(size).filter(|size| size.is_finite()).fold(0.0, f64::max)
}

/// Whether a result that is not finite is an overflow, which regrouped scales may avoid.
fn overflows(op: &Op, operands: &[Literal], position: usize) -> bool {
    matches!(op, Op::Binary(BinaryOp::Multiply | BinaryOp::Divide))
        && operands.iter().all(|operand| size(operand.number(position)).is_normal())
}

fn slack(op: &Op, operands: &[Literal], result: &Literal) -> Option<Slack> {
    use {BinaryOp::*, UnaryOp::*};
    let sum_of = |count| Slack::Terms { count, largest: largest(&operands[0]) };
    Some(match op {
        Op::Unary(Real | Imag | Negate) | Op::Binary(Complex) => return None,
        Op::Unary(Abs | Sign) if operands[0].shape().element.is_float() => Slack::Exact,
        Op::Unary(Floor | Ceil | RoundNearestEven) | Op::Binary(Maximum | Minimum | Remainder) => {
            Slack::Exact
        }
        Op::Convert(_) => Slack::Exact,
        Op::Binary(Add | Subtract) => Slack::Sum,
        Op::Binary(Power) if result.shape().element.is_complex() => Slack::ComplexPower,
        Op::Unary(_) | Op::Binary(_) => Slack::Relative,
        Op::Dot(_) | Op::Convolution(_) => {
            let count = match op {
                Op::Dot(dims) => {
                    dims.lhs_contracting.iter().map(|&d| operands[0].shape().dims[d]).product()
                }
                _ => 4 * operands[1].shape().dims.iter().rev().skip(1).product::<usize>(),
            };
            Slack::Terms { count, largest: largest(&operands[0]) * largest(&operands[1]) }
        }
        Op::Reduce { reducer, .. }
        | Op::ReduceWindow { reducer, .. }
        | Op::Scatter { combiner: reducer, .. } => match (reducer.as_binary(), op) {
            (Some(Maximum | Minimum) | None, _) => Slack::Exact,
            (_, Op::Scatter { .. }) => {
                // As many updates as there are lists of indices can fall on one element.
                let (count, terms) = (operands[1].shape().count(), [&operands[0], &operands[2]]);
                Slack::Terms { count, largest: largest(terms[0]).max(largest(terms[1])) }
            }
            (_, Op::ReduceWindow { window, .. }) => {
                sum_of(window.iter().map(|dim| dim.size).product())
            }
            _ => sum_of(operands[0].shape().count() / result.shape().count().max(1)),
        },
        _ => return None,
    })
}

/// The size of one rounding, with room for the stated errors of the elementary functions.
fn rounding(element: ElementType) -> f64 {
    element.epsilon() * if matches!(element.real(), F32 | F64) { 8.0 } else { 1.5 }
}
