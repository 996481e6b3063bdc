//! Which results are right.
//!
//! Compiled code may round differently, and a random program can turn one last bit into anything.
//! So no fixed tolerance will do. Where a result is not the interpreter's, the program is
//! interpreted again with every rounding disturbed at random (Vignes's CESTAC method), and each
//! element is allowed about as much as it moved. One that never moves must be exact.

use crate::random::Random;
use firnc_base::ElementType::{self, F32, F64};
use firnc_base::{BinaryOp, Literal, Number, Result, UnaryOp};
use firnc_hlo::{Computation, Executed, Interpreter, Op};
use num_complex::Complex64;

const STEPS: u64 = 200_000_000;
/// A tie that rounding decides goes unseen in this many runs once in four billion times.
const MOST_RUNS: usize = 32;
/// How much further than any disturbed run a result may be.
const MARGIN: f64 = 3.0;

pub(crate) struct Oracle<'a> {
    program: &'a Computation,
    arguments: &'a [Literal],
    expected: Vec<Literal>,
    /// For each element of each result, the furthest that it has moved.
    spreads: Vec<Vec<f64>>,
    runs: usize,
}

impl<'a> Oracle<'a> {
    pub(crate) fn new(program: &'a Computation, arguments: &'a [Literal]) -> Result<Self> {
        let expected = Interpreter::new().with_budget(STEPS).run(program, arguments)?;
        let spreads = expected.iter().map(|result| vec![0.0; result.shape().count()]).collect();
        Ok(Self { program, arguments, expected, spreads, runs: 0 })
    }

    /// What is wrong with `results`, if anything.
    pub(crate) fn judge(&mut self, results: &[Literal]) -> Option<String> {
        loop {
            let fault = self.first_fault(results);
            if fault.is_none() || self.runs == MOST_RUNS {
                return fault;
            }
            self.run_disturbed();
        }
    }

    fn first_fault(&self, results: &[Literal]) -> Option<String> {
        results.iter().zip(&self.expected).enumerate().find_map(|(index, (result, expected))| {
            let spreads = &self.spreads[index];
            let is_wrong = |&i: &usize| distance(result.number(i), expected.number(i)) > MARGIN * spreads[i];
            let mut wrong = (0..spreads.len()).filter(is_wrong);
            let (first, count) = (wrong.next()?, 1 + wrong.count());
            let (got, want) = (result.number(first), expected.number(first));
            Some(format!(
                "{count} elements of result {index}, {}; element {first} is {got:?}, not {want:?} ± {:.1e}",
                expected.shape(),
                MARGIN * spreads[first]
            ))
        })
    }

    fn run_disturbed(&mut self) {
        self.runs += 1;
        // A CPU tends to give all its NaNs one sign, which independent choices would never do.
        let sign = [None, None, Some(1.0), Some(-1.0)][self.runs % 4];
        let noise = &mut Noise { random: Random::new(self.runs as u64), sign };
        let observer = &mut |executed: Executed| {
            disturb(
                &executed.computation[executed.inst].op,
                executed.operands,
                executed.results,
                noise,
            );
            Ok(())
        };
        let mut interpreter = Interpreter::new().with_budget(STEPS).with_observer(observer);
        // A run that is too slow shows no spread, which errs on the side of a report.
        let results = interpreter.run(self.program, self.arguments).unwrap_or_default();
        for ((result, expected), spreads) in
            results.iter().zip(&self.expected).zip(&mut self.spreads)
        {
            for ((moved, still), spread) in result.numbers().zip(expected.numbers()).zip(spreads) {
                let moved = distance(moved, still);
                // So large a move comes from a step or a pole, beyond which anything can be.
                let is_jump = moved > 0.5 * still.to_complex().norm().max(1.0);
                *spread = spread.max(if is_jump { f64::INFINITY } else { moved });
            }
        }
    }
}

/// It is infinite between different integers, and between a NaN and a number.
fn distance(a: Number, b: Number) -> f64 {
    let apart = |a: f64, b: f64| match (a - b).abs() {
        _ if a == b || (a.is_nan() && b.is_nan()) => 0.0,
        gap if gap.is_nan() => f64::INFINITY,
        gap => gap,
    };
    match (a, b) {
        (Number::Float(a), Number::Float(b)) => apart(a, b),
        (Number::Complex(a), Number::Complex(b)) => apart(a.re, b.re).hypot(apart(a.im, b.im)),
        _ if a == b => 0.0,
        _ => f64::INFINITY,
    }
}

/// How far an operation's result may be from the exact one, in roundings.
enum Slack {
    /// Only the sign of a zero and the bits of a NaN are free.
    Exact,
    /// Of the result.
    Relative,
    /// Of the larger operand, since a sum may be regrouped or fused with a product.
    Sum,
    /// Of the result, and of this magnitude.
    Terms(f64),
    /// No result is wrong.
    Any,
}

fn size(number: Number) -> f64 {
    number.to_complex().norm()
}

fn largest(literal: &Literal) -> f64 {
    literal.numbers().map(size).filter(|size| size.is_finite()).fold(0.0, f64::max)
}

fn is_finite(literal: &Literal) -> bool {
    literal.numbers().all(|number| size(number).is_finite())
}

fn slack(op: &Op, operands: &[Literal], result: &Literal) -> Option<Slack> {
    use {BinaryOp::*, UnaryOp::*};
    let sum_of = |terms: usize| Slack::Terms(largest(&operands[0]) * (terms as f64).sqrt());
    Some(match op {
        Op::Unary(Real | Imag | Negate) | Op::Binary(Complex) => return None,
        Op::Unary(Abs | Sign) if operands[0].shape().element.is_float() => Slack::Exact,
        Op::Unary(Floor | Ceil | RoundNearestEven) | Op::Binary(Maximum | Minimum | Remainder) => {
            Slack::Exact
        }
        Op::Convert(_) => Slack::Exact,
        Op::Binary(Add | Subtract) => Slack::Sum,
        Op::Unary(_) | Op::Binary(_) => Slack::Relative,
        // Padding may be multiplied as zeros, and Winograd's algorithm mixes neighbours.
        Op::Convolution(_) if !operands.iter().all(is_finite) => Slack::Any,
        Op::Dot(_) | Op::Convolution(_) => {
            let depth = match op {
                Op::Dot(dims) => {
                    dims.lhs_contracting.iter().map(|&d| operands[0].shape().dims[d]).product()
                }
                _ => 4 * operands[1].shape().dims.iter().rev().skip(1).product::<usize>(),
            };
            Slack::Terms(largest(&operands[0]) * largest(&operands[1]) * (depth as f64).sqrt())
        }
        Op::Reduce { reducer, .. }
        | Op::ReduceWindow { reducer, .. }
        | Op::Scatter { combiner: reducer, .. } => match (reducer.as_binary(), op) {
            (Some(Maximum | Minimum) | None, _) => Slack::Exact,
            (_, Op::Scatter { .. }) => {
                Slack::Terms(largest(&operands[0]).max(largest(&operands[2])))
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

fn disturb(op: &Op, operands: &[Literal], results: &mut [Literal], noise: &mut Noise) {
    for result in results.iter_mut().filter(|result| result.shape().element.epsilon() > 0.0) {
        let Some(slack) = slack(op, operands, result) else { continue };
        let element = result.shape().element;
        let least =
            if element.real() == F64 { f64::MIN_POSITIVE } else { f32::MIN_POSITIVE.into() };
        let is_complex = operands.iter().any(|operand| operand.shape().element.is_complex());
        let disturbed = result.numbers().enumerate().map(|(i, number)| {
            let magnitude = match slack {
                // Nothing says what complex arithmetic does with infinities.
                _ if is_complex && !size(number).is_finite() => {
                    return noise.random.special(element);
                }
                Slack::Any => return noise.random.special(element),
                Slack::Exact => 0.0,
                Slack::Relative if number.is_zero() => 0.0,
                Slack::Relative => size(number) + least / element.epsilon(),
                Slack::Sum => operands.iter().map(|x| size(x.number(i))).sum(),
                Slack::Terms(magnitude) => size(number) + magnitude,
            };
            let (z, reach) = (number.to_complex(), magnitude * rounding(element));
            Complex64::new(noise.nudge(z.re, reach), noise.nudge(z.im, reach)).into()
        });
        *result = Literal::from_numbers(result.shape().clone(), disturbed.collect::<Vec<Number>>());
    }
}

struct Noise {
    random: Random,
    /// Of every NaN and zero whose sign is free, unless each has its own.
    sign: Option<f64>,
}

impl Noise {
    fn nudge(&mut self, x: f64, reach: f64) -> f64 {
        let unit = self.random.unit();
        let sign = self.sign.unwrap_or(unit);
        match x {
            _ if x.is_nan() => f64::from_bits(x.to_bits() | self.random.bits()).copysign(sign),
            _ if x.is_infinite() || !reach.is_finite() => x,
            0.0 if reach == 0.0 => x.copysign(sign),
            _ => x + reach * unit,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn accepts(body: &str, x: f32, result: f32) -> bool {
        let text = format!("main {{ x = f32[] parameter(0)\n {body} }}");
        let (module, arguments) = (firnc_hlo::parse(&text).unwrap(), [Literal::scalar(x)]);
        Oracle::new(&module.entry, &arguments).unwrap().judge(&[Literal::scalar(result)]).is_none()
    }

    #[test]
    fn rounding_is_allowed_and_no_more() {
        let square = "y = f32[] multiply(x, x)";
        assert!(accepts(square, 3.0, 9.000001));
        assert!(!accepts(square, 3.0, 9.0001));
        assert!(!accepts(square, 3.0, f32::NAN));
    }

    #[test]
    fn what_only_moves_must_be_exact() {
        assert!(!accepts("y = f32[] negate(x)", 3.0, -3.0000002));
    }

    #[test]
    fn a_step_may_go_either_way_only_at_its_edge() {
        let step = "y = f32[] multiply(x, x)\n z = f32[] floor(y)";
        assert!(accepts(step, 3.0, 8.0));
        assert!(!accepts(step, 3.1, 8.0));
    }
}
