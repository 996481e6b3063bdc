//! Operations on single elements. Each is done in the widest type of its kind and then rounded or
//! wrapped, which is exact for arithmetic and as good as can be for the other functions.

use crate::Op;
use firnc_base::{BinaryOp, Comparison, ElementType, Literal, Number, Shape, UnaryOp};
use num_complex::Complex64;
use std::cmp::Ordering;

pub(super) fn map(op: &Op, operands: &[Literal], shape: &Shape) -> Literal {
    let element = operands[0].shape().element;
    match (op, operands) {
        (Op::BitcastConvert(_), [x]) => x.reinterpret(shape.clone()),
        (Op::Convert(to), [x]) => x.convert(*to),
        // On bytes, to keep the payloads of NaNs.
        (Op::Select, [condition, if_true, if_false]) => Literal::build(shape.clone(), |out| {
            let width = shape.element.bytes();
            let choices = [if_false.bytes(), if_true.bytes()];
            for (i, (slot, &flag)) in out.chunks_mut(width).zip(condition.bytes()).enumerate() {
                slot.copy_from_slice(&choices[usize::from(flag != 0)][i * width..][..width]);
            }
        }),
        // Nearly all arithmetic on weights and activations, without a dispatch on the type.
        (&Op::Binary(op), [x, y]) if shape.element == ElementType::F32 => {
            Literal::build(shape.clone(), |out: &mut [f32]| {
                for ((slot, &x), &y) in
                    out.iter_mut().zip(x.elements::<f32>()).zip(y.elements::<f32>())
                {
                    *slot = float_binary(op, x.into(), y.into()) as f32;
                }
            })
        }
        _ => {
            let at = |i| apply(op, element, |operand| operands[operand].number(i));
            Literal::from_numbers(shape.clone(), (0..shape.count()).map(at))
        }
    }
}

/// The result before it is converted to its type. `element` is the type of the first operand.
#[inline]
pub(super) fn apply(op: &Op, element: ElementType, operand: impl Fn(usize) -> Number) -> Number {
    match *op {
        Op::Unary(op) => unary(op, element, operand(0)),
        Op::Binary(op) => binary(op, element, operand(0), operand(1)),
        Op::Compare(comparison) => compare(comparison, operand(0), operand(1)).into(),
        Op::Select => operand(if operand(0).is_zero() { 2 } else { 1 }),
        Op::Convert(_) => operand(0),
        Op::BitcastConvert(to) => {
            let bytes = &mut [0; 8][..to.bytes()];
            operand(0).write(element, bytes);
            Number::read(to, bytes)
        }
        _ => unreachable!("{} is not elementwise", op.name()),
    }
}

/// An integer of any type, exactly.
pub(super) fn integer(number: Number) -> i128 {
    match number {
        Number::Unsigned(x) => x.into(),
        other => other.to_i64().into(),
    }
}

fn unary(op: UnaryOp, element: ElementType, x: Number) -> Number {
    match x {
        Number::Float(x) => float_unary(op, x).into(),
        Number::Complex(z) => complex_unary(op, z).into(),
        _ if element == ElementType::Pred => x.is_zero().into(),
        _ => Number::Unsigned(integer_unary(op, element.bits(), integer(x)) as u64),
    }
}

fn binary(op: BinaryOp, element: ElementType, x: Number, y: Number) -> Number {
    match (x, y) {
        _ if op == BinaryOp::Complex => Complex64::new(x.to_f64(), y.to_f64()).into(),
        (Number::Float(x), Number::Float(y)) => float_binary(op, x, y).into(),
        (Number::Complex(x), Number::Complex(y)) => complex_binary(op, x, y).into(),
        _ => Number::Unsigned(integer_binary(op, element.bits(), integer(x), integer(y)) as u64),
    }
}

fn compare(comparison: Comparison, x: Number, y: Number) -> bool {
    let order = match (x, y) {
        (Number::Float(x), Number::Float(y)) => x.partial_cmp(&y),
        (Number::Complex(x), Number::Complex(y)) => (x == y).then_some(Ordering::Equal),
        _ => Some(integer(x).cmp(&integer(y))),
    };
    order.map_or(comparison == Comparison::Ne, |order| match comparison {
        Comparison::Eq => order.is_eq(),
        Comparison::Ne => order.is_ne(),
        Comparison::Lt => order.is_lt(),
        Comparison::Le => order.is_le(),
        Comparison::Gt => order.is_gt(),
        Comparison::Ge => order.is_ge(),
    })
}

fn as_unsigned(x: i128, bits: u32) -> i128 {
    x & ((1 << bits) - 1)
}

fn as_signed(x: i128, bits: u32) -> i128 {
    x << (128 - bits) >> (128 - bits)
}

fn integer_unary(op: UnaryOp, bits: u32, x: i128) -> i128 {
    match op {
        UnaryOp::Abs => x.abs(),
        UnaryOp::Negate => -x,
        UnaryOp::Sign => x.signum(),
        UnaryOp::Not => !x,
        UnaryOp::PopulationCount => as_unsigned(x, bits).count_ones().into(),
        UnaryOp::CountLeadingZeros => (as_unsigned(x, bits).leading_zeros() + bits - 128).into(),
        _ => unreachable!("{op} of an integer"),
    }
}

fn integer_binary(op: BinaryOp, bits: u32, x: i128, y: i128) -> i128 {
    let shift = as_unsigned(y, bits).min(bits.into());
    match op {
        BinaryOp::Add => x + y,
        BinaryOp::Subtract => x - y,
        BinaryOp::Multiply => x.wrapping_mul(y),
        BinaryOp::Divide => x.checked_div(y).unwrap_or(-1),
        BinaryOp::Remainder => x.checked_rem(y).unwrap_or(x),
        BinaryOp::Maximum => x.max(y),
        BinaryOp::Minimum => x.min(y),
        BinaryOp::Power => integer_power(x, y),
        BinaryOp::And => x & y,
        BinaryOp::Or => x | y,
        BinaryOp::Xor => x ^ y,
        BinaryOp::ShiftLeft => x << shift,
        BinaryOp::ShiftRightArithmetic => as_signed(x, bits) >> shift,
        BinaryOp::ShiftRightLogical => as_unsigned(x, bits) >> shift,
        BinaryOp::Atan2 | BinaryOp::Complex => unreachable!("{op} of integers"),
    }
}

/// A negative power rounds towards zero.
fn integer_power(base: i128, exponent: i128) -> i128 {
    if exponent < 0 && base.abs() != 1 {
        return 0;
    }
    let (high, low) = ((exponent.abs() >> 32) as u32, exponent.unsigned_abs() as u32);
    let raised = base.wrapping_pow(high).wrapping_pow(1 << 16).wrapping_pow(1 << 16);
    raised.wrapping_mul(base.wrapping_pow(low))
}

/// Uses the `libm` crate, so that folded constants have the same bits on every host.
fn float_unary(op: UnaryOp, x: f64) -> f64 {
    match op {
        UnaryOp::Abs => x.abs(),
        UnaryOp::Negate => -x,
        UnaryOp::Sign if x == 0.0 => x,
        UnaryOp::Sign => x.signum(),
        UnaryOp::Floor => x.floor(),
        UnaryOp::Ceil => x.ceil(),
        UnaryOp::RoundNearestEven => x.round_ties_even(),
        UnaryOp::Sqrt => x.sqrt(),
        UnaryOp::Rsqrt => 1.0 / x.sqrt(),
        UnaryOp::Exp => libm::exp(x),
        UnaryOp::Expm1 => libm::expm1(x),
        UnaryOp::Log => libm::log(x),
        UnaryOp::Log1p => libm::log1p(x),
        UnaryOp::Logistic => 1.0 / (1.0 + libm::exp(-x)),
        UnaryOp::Tanh => libm::tanh(x),
        UnaryOp::Erf => libm::erf(x),
        UnaryOp::Sin => libm::sin(x),
        UnaryOp::Cos => libm::cos(x),
        UnaryOp::Tan => libm::tan(x),
        _ => unreachable!("{op} of a float"),
    }
}

#[inline]
fn float_binary(op: BinaryOp, x: f64, y: f64) -> f64 {
    match op {
        BinaryOp::Add => x + y,
        BinaryOp::Subtract => x - y,
        BinaryOp::Multiply => x * y,
        BinaryOp::Divide => x / y,
        BinaryOp::Remainder => x % y,
        BinaryOp::Maximum | BinaryOp::Minimum if x.is_nan() || y.is_nan() => f64::NAN,
        BinaryOp::Maximum => std::cmp::max_by(x, y, f64::total_cmp),
        BinaryOp::Minimum => std::cmp::min_by(x, y, f64::total_cmp),
        BinaryOp::Power => libm::pow(x, y),
        BinaryOp::Atan2 => libm::atan2(x, y),
        _ => unreachable!("{op} of floats"),
    }
}

fn complex_unary(op: UnaryOp, z: Complex64) -> Complex64 {
    // The usual denominator, cosh(2x) + cos(2y), cancels near a pole.
    let tanh = |z: Complex64| {
        // The real part is one to the last bit from here on, and the formula soon overflows.
        if z.re.abs() > 300.0 {
            return z.re.signum().into();
        }
        let (sinh, cos) = (libm::sinh(z.re), libm::cos(z.im));
        Complex64::new(sinh * libm::cosh(z.re), libm::sin(z.im) * cos) / (sinh * sinh + cos * cos)
    };
    match op {
        UnaryOp::Abs => z.norm().into(),
        UnaryOp::Negate => -z,
        UnaryOp::Sign if z == Complex64::ZERO => z,
        UnaryOp::Sign => z / z.norm(),
        UnaryOp::Sqrt => z.sqrt(),
        UnaryOp::Rsqrt => z.sqrt().finv(),
        UnaryOp::Exp => z.exp(),
        UnaryOp::Expm1 => {
            let re = z.re.exp_m1() * z.im.cos() - 2.0 * (z.im / 2.0).sin().powi(2);
            Complex64::new(re, z.exp().im)
        }
        UnaryOp::Log => z.ln(),
        UnaryOp::Log1p if z.norm() < 0.5 => {
            Complex64::new((2.0 * z.re + z.norm_sqr()).ln_1p() / 2.0, (1.0 + z).arg())
        }
        UnaryOp::Log1p => Complex64::new(1.0 + z.re, z.im).ln(),
        UnaryOp::Logistic => (1.0 + (-z).exp()).finv(),
        UnaryOp::Tanh => tanh(z),
        UnaryOp::Sin => z.sin(),
        UnaryOp::Cos => z.cos(),
        UnaryOp::Tan => -Complex64::I * tanh(Complex64::I * z),
        UnaryOp::Real => z.re.into(),
        UnaryOp::Imag => z.im.into(),
        _ => unreachable!("{op} of a complex number"),
    }
}

fn complex_binary(op: BinaryOp, x: Complex64, y: Complex64) -> Complex64 {
    match op {
        BinaryOp::Add => x + y,
        BinaryOp::Subtract => x - y,
        BinaryOp::Multiply => x * y,
        BinaryOp::Divide => {
            // Scaled, so that the divisor's square neither overflows nor underflows.
            let scale = y.re.abs().max(y.im.abs());
            if scale == 0.0 { x / y.re } else { (x / scale) / (y / scale) }
        }
        BinaryOp::Power if x == Complex64::ZERO && y.re > 0.0 => Complex64::ZERO,
        BinaryOp::Power => x.powc(y),
        _ => unreachable!("{op} of complex numbers"),
    }
}
