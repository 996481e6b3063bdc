//! Arithmetic, with NumPy's broadcasting. Element types are never promoted, but a Rust number
//! takes the type of the tensor that it meets.

use super::Tensor;
use crate::Op;
use firnc_base::ElementType::{self, Pred};
use firnc_base::{BinaryOp, Comparison, Number, Result, UnaryOp, error};
use std::ops;

/// A tensor, or a Rust number.
pub trait Operand<'t>: Copy {
    /// A number becomes a scalar with the element type of `peer`.
    fn beside(self, peer: Tensor<'t>) -> Tensor<'t>;

    fn as_tensor(self) -> Option<Tensor<'t>>;
}

impl<'t> Operand<'t> for Tensor<'t> {
    fn beside(self, _peer: Self) -> Self {
        self
    }

    fn as_tensor(self) -> Option<Self> {
        Some(self)
    }
}

impl<'t, N: Into<Number> + Copy> Operand<'t> for N {
    fn beside(self, peer: Tensor<'t>) -> Tensor<'t> {
        peer.scalar_like(self)
    }

    fn as_tensor(self) -> Option<Tensor<'t>> {
        None
    }
}

/// The dimensions that NumPy's broadcasting gives.
pub fn broadcast_dims(a: &[usize], b: &[usize]) -> Result<Vec<usize>> {
    let (mut dims, shorter) = if a.len() >= b.len() { (a.to_vec(), b) } else { (b.to_vec(), a) };
    for (dim, &other) in dims.iter_mut().rev().zip(shorter.iter().rev()) {
        match (*dim, other) {
            (1, _) => *dim = other,
            (size, _) if other == size || other == 1 => {}
            _ => return Err(error!("the shapes {a:?} and {b:?} do not broadcast together")),
        }
    }
    Ok(dims)
}

macro_rules! unary_methods {
    ($($method:ident => $op:ident),* $(,)?) => {
        $(pub fn $method(self) -> Self {
            self.unary(UnaryOp::$op)
        })*
    };
}

macro_rules! binary_methods {
    ($through:ident: $($method:ident => $op:expr),* $(,)?) => {
        $(pub fn $method(self, other: impl Operand<'t>) -> Self {
            self.$through($op, other.beside(self))
        })*
    };
}

impl<'t> Tensor<'t> {
    fn elementwise(op: Op, operands: &[Self]) -> Self {
        let tracer = operands[0].tracer;
        tracer.attempt(|| {
            let dims =
                operands.iter().try_fold(Vec::new(), |d, x| broadcast_dims(&d, &x.dims()))?;
            let operands: Vec<_> = operands.iter().map(|x| x.broadcast_to(&dims)).collect();
            Ok(tracer.apply(op, &operands))
        })
    }

    pub fn unary(self, op: UnaryOp) -> Self {
        let element = self.element();
        match op {
            UnaryOp::Abs if element.is_unsigned() => self,
            UnaryOp::Sign if element.is_unsigned() => self.min(1),
            UnaryOp::Floor | UnaryOp::Ceil | UnaryOp::RoundNearestEven if element.is_integer() => {
                self
            }
            UnaryOp::Real if !element.is_complex() => self,
            UnaryOp::Imag if !element.is_complex() => self.zeros_like(),
            _ => self.apply(Op::Unary(op)),
        }
    }

    pub fn binary(self, op: BinaryOp, other: Self) -> Self {
        let op = match (op, self.element()) {
            (BinaryOp::Add | BinaryOp::Maximum, Pred) => BinaryOp::Or,
            (BinaryOp::Multiply | BinaryOp::Minimum, Pred) => BinaryOp::And,
            _ => op,
        };
        Self::elementwise(Op::Binary(op), &[self, other])
    }

    pub fn compare(self, comparison: Comparison, other: Self) -> Self {
        Self::elementwise(Op::Compare(comparison), &[self, other])
    }

    /// Compares floats in the order `-NaN < -inf < -0 < 0 < inf < NaN`.
    pub fn compare_total(self, comparison: Comparison, other: Self) -> Self {
        self.total_order_key().compare(comparison, other.total_order_key())
    }

    /// For floats, integers that sort as their total order. Other types are their own keys.
    pub fn total_order_key(self) -> Self {
        let element = self.element();
        if !element.is_float() {
            return self;
        }
        let bits = self.bitcast(element.signed());
        bits ^ (bits >> (element.bits() - 1)).shift_right_logical(1)
    }

    /// Picks by this `pred` tensor. One of the two choices must be a tensor.
    pub fn select(self, if_true: impl Operand<'t>, if_false: impl Operand<'t>) -> Self {
        match if_true.as_tensor().or(if_false.as_tensor()) {
            Some(peer) => {
                Self::elementwise(Op::Select, &[self, if_true.beside(peer), if_false.beside(peer)])
            }
            None => self.tracer.fail(error!("a choice between two numbers has no element type")),
        }
    }

    pub fn convert(self, element: ElementType) -> Self {
        if element == self.element() { self } else { self.apply(Op::Convert(element)) }
    }

    /// NaN stays NaN.
    pub fn clamp(self, low: impl Operand<'t>, high: impl Operand<'t>) -> Self {
        self.max(low).min(high)
    }

    pub fn square(self) -> Self {
        self * self
    }

    /// The complex conjugate. A real tensor is its own.
    pub fn conj(self) -> Self {
        if self.element().is_complex() { self.real().complex(-self.imag()) } else { self }
    }

    pub fn is_nan(self) -> Self {
        self.not_equal(self)
    }

    pub fn is_inf(self) -> Self {
        self.abs().equal(f64::INFINITY)
    }

    pub fn is_finite(self) -> Self {
        self.abs().less(f64::INFINITY)
    }

    unary_methods! {
        abs => Abs, sign => Sign, population_count => PopulationCount,
        count_leading_zeros => CountLeadingZeros, floor => Floor, ceil => Ceil,
        round_even => RoundNearestEven, sqrt => Sqrt, rsqrt => Rsqrt, exp => Exp, expm1 => Expm1,
        log => Log, log1p => Log1p, logistic => Logistic, tanh => Tanh, erf => Erf, sin => Sin,
        cos => Cos, tan => Tan, real => Real, imag => Imag,
    }

    binary_methods! {
        binary: max => BinaryOp::Maximum, min => BinaryOp::Minimum, pow => BinaryOp::Power,
        atan2 => BinaryOp::Atan2, complex => BinaryOp::Complex,
        shift_right_logical => BinaryOp::ShiftRightLogical,
        shift_right_arithmetic => BinaryOp::ShiftRightArithmetic,
    }

    binary_methods! {
        compare: equal => Comparison::Eq, not_equal => Comparison::Ne, less => Comparison::Lt,
        less_equal => Comparison::Le, greater => Comparison::Gt, greater_equal => Comparison::Ge,
    }
}

macro_rules! operators {
    ($($trait:ident $method:ident => $op:ident),*) => {
        $(impl<'t, R: Operand<'t>> ops::$trait<R> for Tensor<'t> {
            type Output = Self;

            fn $method(self, other: R) -> Self {
                self.binary(BinaryOp::$op, other.beside(self))
            }
        }

        operators!(f64: $trait $method => $op);
        operators!(i64: $trait $method => $op);)*
    };
    ($number:ty: $trait:ident $method:ident => $op:ident) => {
        impl<'t> ops::$trait<Tensor<'t>> for $number {
            type Output = Tensor<'t>;

            fn $method(self, other: Tensor<'t>) -> Tensor<'t> {
                other.scalar_like(self).binary(BinaryOp::$op, other)
            }
        }
    };
}

operators! {
    Add add => Add, Sub sub => Subtract, Mul mul => Multiply, Div div => Divide,
    Rem rem => Remainder, BitAnd bitand => And, BitOr bitor => Or, BitXor bitxor => Xor,
    Shl shl => ShiftLeft
}

/// Arithmetic for signed types and logical for unsigned ones, as in Rust.
impl<'t, R: Operand<'t>> ops::Shr<R> for Tensor<'t> {
    type Output = Self;

    fn shr(self, count: R) -> Self {
        match self.element().is_signed() {
            true => self.shift_right_arithmetic(count),
            false => self.shift_right_logical(count),
        }
    }
}

impl ops::Neg for Tensor<'_> {
    type Output = Self;

    fn neg(self) -> Self {
        self.unary(UnaryOp::Negate)
    }
}

impl ops::Not for Tensor<'_> {
    type Output = Self;

    fn not(self) -> Self {
        self.unary(UnaryOp::Not)
    }
}
