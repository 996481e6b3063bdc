//! The values of a formula, and whether samples of it can be trusted to tell all.

use crate::nest::{ScalarFunction, Term, TermId};
use firnc_base::{BinaryOp, ElementType, Literal, Shape, UnaryOp};
use firnc_hlo::{Op, evaluate};

/// How much of the distance over which a function changes its argument may move between samples.
const MOST_STEP: f64 = 0.25;
/// Within these sizes, `f32` has neither overflow nor underflow.
const SIZES: std::ops::Range<f64> = 1e-30..1e30;

/// The values of every term of a formula.
pub(super) struct Samples<'a> {
    formula: &'a ScalarFunction,
    values: Vec<Vec<f64>>,
}

impl<'a> Samples<'a> {
    /// Computes in the type `element`.
    pub(super) fn new(formula: &'a ScalarFunction, element: ElementType, at: &[f64]) -> Self {
        let shape = Shape::new(element, [at.len()]);
        let mut arrays: Vec<Literal> = Vec::new();
        for (term, _) in &formula.terms.terms {
            arrays.push(match term {
                Term::Apply(op, operands) => {
                    let operands =
                        Vec::from_iter(operands.iter().map(|it| arrays[it.index()].clone()));
                    evaluate(op, &operands).expect("it is defined for all floats").remove(0)
                }
                &Term::Constant(bits) => {
                    let number = f64::from(f32::from_bits(bits as u32));
                    Literal::from_numbers(shape.clone(), std::iter::repeat(number))
                }
                _ => Literal::from_numbers(shape.clone(), at.iter().copied()),
            });
        }
        Self { formula, values: arrays.iter().map(Literal::to_f64s).collect() }
    }

    pub(super) fn results(&self) -> &[f64] {
        self.of(self.formula.result)
    }

    fn of(&self, term: TermId) -> &[f64] {
        &self.values[term.index()]
    }

    /// Whether no pole, spike or overflow can lie between these samples, which are evenly spaced.
    pub(super) fn are_smooth(&self) -> bool {
        let is_ordinary = |value: &f64| *value == 0.0 || SIZES.contains(&value.abs());
        self.values.iter().flatten().all(is_ordinary)
            && self.formula.terms.terms.iter().all(|(term, _)| match term {
                Term::Apply(op, operands) => self.is_smooth(op, operands),
                _ => true,
            })
    }

    fn is_smooth(&self, op: &Op, operands: &[TermId]) -> bool {
        use {BinaryOp::*, UnaryOp::*};
        let argument = self.of(operands[operands.len() - 1]);
        let is_variable_or_zero = |&id: &TermId| {
            matches!(self.formula.terms.term(id), Term::Operand(_) | Term::Constant(0))
        };
        match op {
            Op::Unary(Negate) | Op::Binary(Add | Subtract | Multiply) => true,
            Op::Unary(Exp | Expm1 | Logistic | Tanh | Erf | Sin | Cos) => creeps(argument, |_| 1.0),
            Op::Unary(Log | Sqrt | Rsqrt) | Op::Binary(Divide) => creeps(argument, f64::abs),
            Op::Unary(Log1p) => creeps(argument, |x| (1.0 + x).abs()),
            // One corner, at zero, has samples on both sides. Several could hide a spike.
            Op::Unary(Abs) | Op::Binary(Maximum | Minimum) => {
                operands.iter().all(is_variable_or_zero)
            }
            _ => false,
        }
    }
}

/// Whether each value is near the next, compared with `scale` of it.
pub(super) fn creeps(values: &[f64], scale: impl Fn(f64) -> f64) -> bool {
    values.array_windows().all(|&[this, next]| (next - this).abs() < MOST_STEP * scale(this))
}
