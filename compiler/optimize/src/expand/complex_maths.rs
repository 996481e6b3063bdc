//! Complex functions in terms of real ones, on their principal branches. The formulas avoid
//! overflow and cancellation where the result itself is of an ordinary size.

use firnc_base::{BinaryOp, UnaryOp};
use firnc_hlo::Tensor;

/// From here on `tanh` is one to the last bit of an `f64`, and `exp(2x)` still fits an `f32`.
const TANH_SATURATES: f64 = 20.0;

#[derive(Clone, Copy)]
pub(super) struct Complex<'t> {
    pub re: Tensor<'t>,
    pub im: Tensor<'t>,
}

impl<'t> Complex<'t> {
    pub(super) fn unary(self, op: UnaryOp) -> Self {
        let Self { re, im } = self;
        match op {
            UnaryOp::Negate => self.map(|part| -part),
            UnaryOp::Sign => {
                let abs = self.abs();
                self.map(|part| abs.equal(0).select(part, part / abs))
            }
            UnaryOp::Sqrt => self.sqrt(),
            UnaryOp::Rsqrt => self.sqrt().reciprocal(),
            UnaryOp::Exp => self.exp(),
            UnaryOp::Expm1 => {
                Self { re: re.expm1() * im.cos() - (im * 0.5).sin().square() * 2, ..self.exp() }
            }
            UnaryOp::Log => self.log(),
            UnaryOp::Log1p => {
                let plain = Self { re: re + 1, im }.log();
                let near_zero = (re * (re + 2) + im.square()).log1p() * 0.5;
                Self { re: self.abs().less(0.5).select(near_zero, plain.re), ..plain }
            }
            UnaryOp::Logistic => {
                let exp = self.map(|part| -part).exp();
                Self { re: exp.re + 1, ..exp }.reciprocal()
            }
            UnaryOp::Tanh => self.tanh(),
            UnaryOp::Sin => Self { re: re.sin() * cosh(im), im: re.cos() * sinh(im) },
            UnaryOp::Cos => Self { re: re.cos() * cosh(im), im: -re.sin() * sinh(im) },
            UnaryOp::Tan => {
                let tanh = Self { re: -im, im: re }.tanh();
                Self { re: tanh.im, im: -tanh.re }
            }
            _ => unreachable!("{op} gives no complex number"),
        }
    }

    pub(super) fn binary(self, op: BinaryOp, other: Self) -> Self {
        match op {
            BinaryOp::Add | BinaryOp::Subtract => {
                Self { re: self.re.binary(op, other.re), im: self.im.binary(op, other.im) }
            }
            BinaryOp::Multiply => self.multiply(other),
            BinaryOp::Divide => self.divide(other),
            BinaryOp::Power => self.power(other),
            _ => unreachable!("{op} takes no complex numbers"),
        }
    }

    /// Any product that is linear in each operand, given that product of reals.
    pub(super) fn product(
        self,
        other: Self,
        times: impl Fn(Tensor<'t>, Tensor<'t>) -> Tensor<'t>,
    ) -> Self {
        Self {
            re: times(self.re, other.re) - times(self.im, other.im),
            im: times(self.re, other.im) + times(self.im, other.re),
        }
    }

    pub(super) fn abs(self) -> Tensor<'t> {
        let (re, im) = (self.re.abs(), self.im.abs());
        let (large, small) = (re.max(im), re.min(im));
        let abs = large.equal(0).select(large, large * ((small / large).square() + 1).sqrt());
        (re.is_inf() | im.is_inf()).select(f64::INFINITY, abs)
    }

    fn map(self, function: impl Fn(Tensor<'t>) -> Tensor<'t>) -> Self {
        Self { re: function(self.re), im: function(self.im) }
    }

    fn choose(condition: Tensor<'t>, if_true: Self, if_false: Self) -> Self {
        Self {
            re: condition.select(if_true.re, if_false.re),
            im: condition.select(if_true.im, if_false.im),
        }
    }

    fn real(self, number: f64) -> Self {
        Self { re: self.re.full_like(number), im: self.re.zeros_like() }
    }

    fn is_zero(self) -> Tensor<'t> {
        self.re.equal(0) & self.im.equal(0)
    }

    fn multiply(self, other: Self) -> Self {
        self.product(other, |x, y| x * y)
    }

    /// Smith's method, which scales by the larger part of the divisor.
    fn divide(self, by: Self) -> Self {
        let turn = |z: Self| Self { re: z.im, im: -z.re };
        let is_wide = by.re.abs().greater_equal(by.im.abs());
        let (x, y) = (Self::choose(is_wide, self, turn(self)), Self::choose(is_wide, by, turn(by)));
        let ratio = y.im / y.re;
        let scale = y.re + y.im * ratio;
        let quotient =
            Self { re: (x.re + x.im * ratio) / scale, im: (x.im - x.re * ratio) / scale };
        Self::choose(by.is_zero(), self.map(|part| part / by.re), quotient)
    }

    fn reciprocal(self) -> Self {
        let is_infinite = self.re.is_inf() | self.im.is_inf();
        Self::choose(is_infinite, self.real(0.0), self.real(1.0).divide(self))
    }

    fn sqrt(self) -> Self {
        let large = (self.re.abs() * 0.5 + self.abs() * 0.5).sqrt();
        let small = large.equal(0).select(large, self.im.abs() / (large * 2));
        let is_right = self.re.greater_equal(0);
        let im = is_right.select(small, large);
        let is_below = self.im.total_order_key().less(0);
        Self { re: is_right.select(large, small), im: is_below.select(-im, im) }
    }

    /// The imaginary part as an angle. Where the result is the same for every angle, one that is
    /// infinite or NaN must not spoil it.
    fn angle(self, is_irrelevant: Tensor<'t>) -> Tensor<'t> {
        (is_irrelevant & !self.im.is_finite()).select(0, self.im)
    }

    fn exp(self) -> Self {
        let size = self.re.exp();
        let angle =
            self.angle(self.re.equal(f64::NEG_INFINITY) | (size.equal(0) & self.im.is_inf()));
        Self { re: size * angle.cos(), im: angle.equal(0).select(angle, size * angle.sin()) }
    }

    fn log(self) -> Self {
        Self { re: self.abs().log(), im: self.im.atan2(self.re) }
    }

    fn power(self, exponent: Self) -> Self {
        let power = exponent.multiply(self.log()).exp();
        let power = Self::choose(self.is_zero() & exponent.re.greater(0), self.real(0.0), power);
        Self::choose(exponent.is_zero(), self.real(1.0), power)
    }

    /// `(sinh x cosh x + i sin y cos y) / (sinh² x + cos² y)`
    fn tanh(self) -> Self {
        let x = self.re.clamp(-TANH_SATURATES, TANH_SATURATES);
        let y = self.angle(x.abs().equal(TANH_SATURATES));
        let scale = sinh(x).square() + y.cos().square();
        Self { re: sinh(x) * cosh(x) / scale, im: y.sin() * y.cos() / scale }
    }
}

fn sinh(x: Tensor<'_>) -> Tensor<'_> {
    (x.expm1() - (-x).expm1()) * 0.5
}

fn cosh(x: Tensor<'_>) -> Tensor<'_> {
    (x.exp() + (-x).exp()) * 0.5
}
