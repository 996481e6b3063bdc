//! Elementary functions as loop IR, for `f32` and `f64` at any width, and whatever else a CPU has
//! no instruction for. Left to LLVM, each would become a call to the C library.
//!
//! NaN, infinities and signed zeros behave as in C. No estimate instruction is used, so the bits do
//! not depend on the CPU's maker. docs/numerics.md gives each function's worst error.

mod bytes;
#[expect(clippy::approx_constant, reason = "the file is generated")]
mod coefficients;
mod exponential;
mod expr;
mod float;
mod half;
mod power;
mod tables;
mod trigonometric;

pub(crate) use expr::Math;

use crate::{Op, Value};
use expr::Expr;
use firnc_base::{BinaryOp, ElementType, UnaryOp};

impl Math<'_> {
    /// Emits what `op` stands for, unless the target can do it as it is.
    pub(crate) fn expand(&self, op: &Op, result: Value) -> Option<Value> {
        let expr = |&value| Expr { math: self, value };
        let element = || expr(&result).element();
        let by_bits = !self.target.exponent_instructions;
        let expanded = match op {
            Op::Unary(op, x) => self.unary(*op, expr(x))?,
            Op::Binary(BinaryOp::Power, x, y) if element().is_float() => {
                expr(x).float_power(expr(y))
            }
            Op::Binary(BinaryOp::Power, x, y) => expr(x).integer_power(expr(y)),
            Op::Binary(BinaryOp::Remainder, x, y) if element().is_float() => {
                expr(x).remainder(expr(y))
            }
            Op::Binary(BinaryOp::Atan2, y, x) => expr(y).atan2(expr(x)),
            Op::Scale(x, n) if by_bits => expr(x).scale(expr(n).floor()),
            Op::Lookup(table, x) if !self.target.lookup => expr(x).pick_from(expr(table)),
            Op::Exponent(x) if by_bits => expr(x).exponent(),
            Op::Mantissa(x) if by_bits => expr(x).mantissa(),
            Op::ByteProducts(x, y) if !self.target.byte_products => expr(x).byte_products(expr(y)),
            Op::Convert(x)
                if [expr(x).element(), element()].into_iter().any(ElementType::is_half) =>
            {
                expr(x).convert_half(element())
            }
            _ => return None,
        };
        Some(expanded.value)
    }

    /// `factor * logistic(x)`, if the target can save the multiplication.
    pub(crate) fn gate(&self, factor: Value, x: Value) -> Option<Value> {
        let [factor, x] = [factor, x].map(|value| Expr { math: self, value });
        x.has_tables().then(|| (factor / x.inverse_logistic()).value)
    }

    fn unary<'a, 'm>(&self, op: UnaryOp, x: Expr<'a, 'm>) -> Option<Expr<'a, 'm>> {
        Some(match op {
            UnaryOp::Floor if !self.target.rounding => x.floor(),
            UnaryOp::Ceil if !self.target.rounding => -(-x).floor(),
            UnaryOp::RoundNearestEven => x.round_nearest_even(),
            UnaryOp::Sqrt => x.sqrt(),
            UnaryOp::Rsqrt => x.like(1.0) / x.sqrt(),
            UnaryOp::Exp => x.exp(),
            UnaryOp::Expm1 => x.expm1(),
            UnaryOp::Log => x.log(),
            UnaryOp::Log1p => x.log1p(),
            UnaryOp::Logistic => x.logistic(),
            UnaryOp::Tanh => x.tanh(),
            UnaryOp::Erf => x.erf(),
            UnaryOp::Sin => x.sin(),
            UnaryOp::Cos => x.cos(),
            UnaryOp::Tan => x.tan(),
            _ => return None,
        })
    }
}
