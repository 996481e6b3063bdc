//! Values with operators, so that formulas read as formulas. Each operator emits one instruction.

use crate::{Builder, Constant, Op, Type, Value, Vector};
use firnc_base::{BinaryOp, Comparison, ElementType, Target, UnaryOp};
use std::cell::RefCell;
use std::ops;

/// Where expansions are emitted.
pub(crate) struct Math<'a> {
    pub(crate) builder: RefCell<Builder>,
    pub(crate) constants: RefCell<&'a mut Vec<Constant>>,
    pub(crate) target: &'a Target,
}

#[derive(Clone, Copy)]
pub(crate) struct Expr<'a, 'm> {
    pub(crate) math: &'a Math<'m>,
    pub(crate) value: Value,
}

/// An expression, or a number that takes the type of the expression it meets.
pub(crate) trait Operand: Copy {
    fn beside(self, other: Expr) -> Value;
}

impl Operand for Expr<'_, '_> {
    fn beside(self, _: Expr) -> Value {
        self.value
    }
}

impl Operand for f64 {
    fn beside(self, other: Expr) -> Value {
        let ty = other.ty();
        other.math.builder.borrow_mut().float(ty, self)
    }
}

impl Operand for i64 {
    fn beside(self, other: Expr) -> Value {
        let ty = other.ty();
        other.math.builder.borrow_mut().integer(ty, self)
    }
}

macro_rules! operators {
    ($($trait:ident $method:ident $op:ident),*) => {
        $(impl<T: Operand> ops::$trait<T> for Expr<'_, '_> {
            type Output = Self;
            fn $method(self, other: T) -> Self {
                self.binary(BinaryOp::$op, other)
            }
        })*
    };
}

operators!(Add add Add, Sub sub Subtract, Mul mul Multiply, Div div Divide, Shl shl ShiftLeft);
operators!(BitAnd bitand And, BitOr bitor Or, BitXor bitxor Xor);

/// Arithmetic for signed types and logical for unsigned ones, as in Rust.
impl<T: Operand> ops::Shr<T> for Expr<'_, '_> {
    type Output = Self;
    fn shr(self, count: T) -> Self {
        match self.element().is_signed() {
            true => self.binary(BinaryOp::ShiftRightArithmetic, count),
            false => self.binary(BinaryOp::ShiftRightLogical, count),
        }
    }
}

impl ops::Neg for Expr<'_, '_> {
    type Output = Self;
    fn neg(self) -> Self {
        self.unary(UnaryOp::Negate)
    }
}

impl ops::Not for Expr<'_, '_> {
    type Output = Self;
    fn not(self) -> Self {
        self.unary(UnaryOp::Not)
    }
}

macro_rules! comparisons {
    ($($method:ident $comparison:ident),*) => {
        $(pub(crate) fn $method(self, other: impl Operand) -> Self {
            let other = other.beside(self);
            self.emit(|b| b.compare(Comparison::$comparison, self.value, other))
        })*
    };
}

impl Expr<'_, '_> {
    comparisons!(eq Eq, ne Ne, lt Lt, le Le, gt Gt, ge Ge);

    pub(crate) fn emit(self, build: impl FnOnce(&mut Builder) -> Value) -> Self {
        self.sibling(build(&mut self.math.builder.borrow_mut()))
    }

    pub(crate) fn sibling(self, value: Value) -> Self {
        Self { value, ..self }
    }

    /// Emits an operation whose result has this one's type.
    pub(crate) fn pure(self, op: Op) -> Self {
        let ty = Type::Vector(self.ty());
        self.emit(|b| b.pure(op, ty))
    }

    pub(crate) fn ty(self) -> Vector {
        self.math.builder.borrow().vector(self.value)
    }

    pub(crate) fn element(self) -> ElementType {
        self.ty().element
    }

    /// `number` in this one's type.
    pub(crate) fn like(self, number: impl Operand) -> Self {
        self.sibling(number.beside(self))
    }

    pub(crate) fn unary(self, op: UnaryOp) -> Self {
        self.emit(|b| b.unary(op, self.value))
    }

    fn binary(self, op: BinaryOp, other: impl Operand) -> Self {
        let other = other.beside(self);
        self.emit(|b| b.binary(op, self.value, other))
    }

    pub(crate) fn abs(self) -> Self {
        self.unary(UnaryOp::Abs)
    }

    pub(crate) fn min(self, other: impl Operand) -> Self {
        self.binary(BinaryOp::Minimum, other)
    }

    pub(crate) fn max(self, other: impl Operand) -> Self {
        self.binary(BinaryOp::Maximum, other)
    }

    /// Keeps NaN.
    pub(crate) fn clamp(self, low: f64, high: f64) -> Self {
        self.max(low).min(high)
    }

    pub(crate) fn mul_add(self, factor: impl Operand, addend: impl Operand) -> Self {
        let (factor, addend) = (factor.beside(self), addend.beside(self));
        self.emit(|b| b.multiply_add(self.value, factor, addend))
    }

    /// This, but `other` in the lanes where `condition` holds.
    pub(crate) fn but_if(self, condition: Self, other: impl Operand) -> Self {
        let other = other.beside(self);
        self.emit(|b| b.select(condition.value, other, self.value))
    }

    pub(crate) fn convert(self, to: ElementType) -> Self {
        self.emit(|b| b.convert(self.value, to))
    }

    pub(crate) fn bitcast(self, to: ElementType) -> Self {
        self.emit(|b| b.bitcast(self.value, to))
    }

    pub(crate) fn shuffle(self, lanes: impl IntoIterator<Item = usize>) -> Self {
        self.emit(|b| b.shuffle(&[self.value], lanes))
    }

    /// By Horner's rule. The constant term comes first.
    pub(crate) fn polynomial<T: Copy + Into<f64>>(self, coefficients: &[T]) -> Self {
        let (&last, rest) = coefficients.split_last().expect("a polynomial has a term");
        rest.iter().rev().fold(self.like(last.into()), |sum, &c| sum.mul_add(self, c.into()))
    }

    pub(crate) fn any(self) -> Self {
        self.emit(|b| b.any(self.value))
    }
}

/// What `then` gives if any lane of `condition` is on, and else what `otherwise` does.
pub(crate) fn if_any<'a, 'm, const N: usize>(
    condition: Expr<'a, 'm>,
    then: impl FnOnce() -> [Expr<'a, 'm>; N],
    otherwise: impl FnOnce() -> [Expr<'a, 'm>; N],
) -> [Expr<'a, 'm>; N] {
    let (builder, holds) = (&condition.math.builder, condition.any());
    builder.borrow_mut().begin_if(holds.value);
    let yields = then().map(|x| x.value);
    builder.borrow_mut().otherwise(&yields);
    let yields = otherwise().map(|x| x.value);
    let results = builder.borrow_mut().end(&yields);
    std::array::from_fn(|index| condition.sibling(results[index]))
}

/// Repeats `step` on `state` for as long as any lane of `proceed` is on.
pub(crate) fn while_any<'a, 'm, const N: usize>(
    state: [Expr<'a, 'm>; N],
    proceed: impl FnOnce([Expr<'a, 'm>; N]) -> Expr<'a, 'm>,
    step: impl FnOnce([Expr<'a, 'm>; N]) -> [Expr<'a, 'm>; N],
) -> [Expr<'a, 'm>; N] {
    let builder = &state[0].math.builder;
    let wrap = |values: Vec<Value>| std::array::from_fn(|index| state[0].sibling(values[index]));
    let tested = builder.borrow_mut().begin_while(&state.map(|x| x.value));
    let proceeds = proceed(wrap(tested)).any();
    let carried = builder.borrow_mut().while_body(proceeds.value);
    let next = step(wrap(carried));
    wrap(builder.borrow_mut().end(&next.map(|x| x.value)))
}
