//! Operations on numbers. Where LLVM leaves a case undefined, selects give it XLA's meaning; with a
//! literal operand they fold away.

use super::code::{Code, Val, with_lanes};
use firnc_base::{BinaryOp, Comparison, ElementType, UnaryOp};
use firnc_loops::Vector;
use inkwell::values::{BasicValue, InstructionOpcode as Opcode};
use inkwell::{FloatPredicate, IntPredicate};

const UNEXPANDED: &str = "the loop pipeline leaves only what the CPU has";

impl<'c> Code<'_, 'c> {
    pub(super) fn unary(&self, op: UnaryOp, ty: Vector, x: Val<'c>) -> Val<'c> {
        if ty.element.is_float() {
            self.float_unary(op, ty, x)
        } else {
            self.integer_unary(op, ty, x)
        }
    }

    fn float_unary(&self, op: UnaryOp, ty: Vector, x: Val<'c>) -> Val<'c> {
        match op {
            UnaryOp::Abs => self.intrinsic("llvm.fabs", &[x]),
            UnaryOp::Negate => self.negate_float(x),
            UnaryOp::Sign => {
                let keeps = self.compare_floats(FloatPredicate::UEQ, x, self.number(ty, 0));
                self.select(keeps, x, self.intrinsic("llvm.copysign", &[self.number(ty, 1), x]))
            }
            UnaryOp::Floor => self.intrinsic("llvm.floor", &[x]),
            UnaryOp::Ceil => self.intrinsic("llvm.ceil", &[x]),
            UnaryOp::RoundNearestEven => self.intrinsic("llvm.roundeven", &[x]),
            UnaryOp::Sqrt => self.intrinsic("llvm.sqrt", &[x]),
            _ => unreachable!("{op}: {UNEXPANDED}"),
        }
    }

    fn integer_unary(&self, op: UnaryOp, ty: Vector, x: Val<'c>) -> Val<'c> {
        let never_poison = self.context.bool_type().const_zero().into();
        match (op, ty.element.is_signed()) {
            (UnaryOp::Abs, true) => self.intrinsic("llvm.abs", &[x, never_poison]),
            (UnaryOp::Abs, false) => x,
            (UnaryOp::Negate, _) => self.binary(Opcode::Sub, self.number(ty, 0), x),
            (UnaryOp::Sign, true) => {
                let at_most_one = self.intrinsic("llvm.smin", &[x, self.number(ty, 1)]);
                self.intrinsic("llvm.smax", &[at_most_one, self.number(ty, -1)])
            }
            (UnaryOp::Sign, false) => self.intrinsic("llvm.umin", &[x, self.number(ty, 1)]),
            (UnaryOp::Not, _) => self.binary(Opcode::Xor, x, self.number(ty, -1)),
            (UnaryOp::PopulationCount, _) => self.intrinsic("llvm.ctpop", &[x]),
            (UnaryOp::CountLeadingZeros, _) => self.intrinsic("llvm.ctlz", &[x, never_poison]),
            _ => unreachable!("{op}: {UNEXPANDED}"),
        }
    }

    /// `has_extrema` says that a maximum that keeps NaN is one instruction.
    pub(super) fn float_binary(
        &self,
        op: BinaryOp,
        [x, y]: [Val<'c>; 2],
        has_extrema: bool,
    ) -> Val<'c> {
        match op {
            BinaryOp::Add => self.binary(Opcode::FAdd, x, y),
            BinaryOp::Subtract => self.binary(Opcode::FSub, x, y),
            BinaryOp::Multiply => self.binary(Opcode::FMul, x, y),
            BinaryOp::Divide => self.binary(Opcode::FDiv, x, y),
            BinaryOp::Maximum if has_extrema => self.intrinsic("llvm.maximum", &[x, y]),
            BinaryOp::Minimum if has_extrema => self.intrinsic("llvm.minimum", &[x, y]),
            BinaryOp::Maximum => self.extremum(FloatPredicate::OGT, x, y),
            BinaryOp::Minimum => self.extremum(FloatPredicate::OLT, x, y),
            _ => unreachable!("{op}: {UNEXPANDED}"),
        }
    }

    /// The first select is x86's `maxps`, which keeps a NaN in its second operand. The second keeps
    /// one in the first operand. So a literal goes first, for that select to fold away, and a value
    /// that a loop carries goes second, for the loop not to wait on the test.
    fn extremum(&self, beats: FloatPredicate, x: Val<'c>, y: Val<'c>) -> Val<'c> {
        let is_carried = x.as_instruction_value().is_some_and(|x| x.get_opcode() == Opcode::Phi);
        let (x, y) = if is_literal(y) || is_carried { (y, x) } else { (x, y) };
        let winner = self.select(self.compare_floats(beats, x, y), x, y);
        self.select(self.compare_floats(FloatPredicate::ORD, x, x), winner, x)
    }

    pub(super) fn integer_binary(&self, op: BinaryOp, ty: Vector, [x, y]: [Val<'c>; 2]) -> Val<'c> {
        let by_sign = |signed, unsigned| if ty.element.is_signed() { signed } else { unsigned };
        let width = self.number(ty, ty.element.bits().into());
        let shift_out = |opcode| {
            let in_range = self.compare(IntPredicate::ULT, y, width);
            self.select(in_range, self.binary(opcode, x, y), self.number(ty, 0))
        };
        match (op, ty.element == ElementType::Pred) {
            (BinaryOp::Or, _) | (BinaryOp::Add | BinaryOp::Maximum, true) => {
                self.binary(Opcode::Or, x, y)
            }
            (BinaryOp::And, _) | (BinaryOp::Multiply | BinaryOp::Minimum, true) => {
                self.binary(Opcode::And, x, y)
            }
            (BinaryOp::Xor, _) => self.binary(Opcode::Xor, x, y),
            (BinaryOp::Add, _) => self.binary(Opcode::Add, x, y),
            (BinaryOp::Subtract, _) => self.binary(Opcode::Sub, x, y),
            (BinaryOp::Multiply, _) => self.binary(Opcode::Mul, x, y),
            (BinaryOp::Divide | BinaryOp::Remainder, _) => self.divide(op, ty, x, y),
            (BinaryOp::Maximum, _) => self.intrinsic(by_sign("llvm.smax", "llvm.umax"), &[x, y]),
            (BinaryOp::Minimum, _) => self.intrinsic(by_sign("llvm.smin", "llvm.umin"), &[x, y]),
            (BinaryOp::ShiftLeft, _) => shift_out(Opcode::Shl),
            (BinaryOp::ShiftRightLogical, _) => shift_out(Opcode::LShr),
            (BinaryOp::ShiftRightArithmetic, _) => {
                let most = self.binary(Opcode::Sub, width, self.number(ty, 1));
                let count = self.select(self.compare(IntPredicate::ULT, y, width), y, most);
                self.binary(Opcode::AShr, x, count)
            }
            _ => unreachable!("{op}: {UNEXPANDED}"),
        }
    }

    /// Divides by one where the hardware would trap, which is the right answer for `MIN / -1`.
    fn divide(&self, op: BinaryOp, ty: Vector, x: Val<'c>, y: Val<'c>) -> Val<'c> {
        let equals = |value, number| self.compare(IntPredicate::EQ, value, self.number(ty, number));
        let by_zero = equals(y, 0);
        let mut traps = by_zero;
        if ty.element.is_signed() {
            let overflows = self.binary(Opcode::And, equals(x, range(ty.element).0), equals(y, -1));
            traps = self.binary(Opcode::Or, by_zero, overflows);
        }
        let divisor = self.select(traps, self.number(ty, 1), y);
        let (opcode, if_by_zero) = match (op, ty.element.is_signed()) {
            (BinaryOp::Divide, true) => (Opcode::SDiv, self.number(ty, -1)),
            (BinaryOp::Divide, false) => (Opcode::UDiv, self.number(ty, -1)),
            (_, true) => (Opcode::SRem, x),
            (_, false) => (Opcode::URem, x),
        };
        self.select(by_zero, if_by_zero, self.binary(opcode, x, divisor))
    }

    pub(super) fn comparison(
        &self,
        how: Comparison,
        element: ElementType,
        [x, y]: [Val<'c>; 2],
    ) -> Val<'c> {
        use {FloatPredicate as F, IntPredicate as I};
        let (float, signed, unsigned) = match how {
            Comparison::Eq => (F::OEQ, I::EQ, I::EQ),
            Comparison::Ne => (F::UNE, I::NE, I::NE),
            Comparison::Lt => (F::OLT, I::SLT, I::ULT),
            Comparison::Le => (F::OLE, I::SLE, I::ULE),
            Comparison::Gt => (F::OGT, I::SGT, I::UGT),
            Comparison::Ge => (F::OGE, I::SGE, I::UGE),
        };
        if element.is_float() {
            return self.compare_floats(float, x, y);
        }
        self.compare(if element.is_signed() { signed } else { unsigned }, x, y)
    }

    pub(super) fn convert(&self, x: Val<'c>, from: Vector, to: ElementType) -> Val<'c> {
        let (source, ty) = (from.element, self.ty(from.with_element(to)));
        let half = with_lanes(self.context.f16_type().into(), from.lanes);
        let by_sign = |signed, unsigned| if source.is_signed() { signed } else { unsigned };
        let widens = to.bytes() >= source.bytes();
        let opcode = match (source, to) {
            _ if source == to => return x,
            (_, ElementType::Pred) => {
                return self.comparison(Comparison::Ne, source, [x, self.number(from, 0)]);
            }
            (ElementType::F16, _) => {
                return self.cast(Opcode::FPExt, self.cast(Opcode::BitCast, x, half), ty);
            }
            (_, ElementType::F16) => {
                return self.cast(Opcode::BitCast, self.cast(Opcode::FPTrunc, x, half), ty);
            }
            _ => match (source.is_float(), to.is_float(), widens) {
                (true, true, true) => Opcode::FPExt,
                (true, true, false) => Opcode::FPTrunc,
                (true, false, _) => return self.saturate(x, from, to),
                (false, true, _) => by_sign(Opcode::SIToFP, Opcode::UIToFP),
                (false, false, true) => by_sign(Opcode::SExt, Opcode::ZExt),
                (false, false, false) => Opcode::Trunc,
            },
        };
        self.cast(opcode, x, ty)
    }

    /// Converts a float to the nearest integer towards zero that the type has; NaN gives zero.
    /// `llvm.fptosi.sat` means the same, but x86 does it one lane at a time.
    fn saturate(&self, x: Val<'c>, from: Vector, to: ElementType) -> Val<'c> {
        let (ty, (least, greatest)) = (from.with_element(to), range(to));
        let opcode = if to.is_signed() { Opcode::FPToSI } else { Opcode::FPToUI };
        let cases = [
            (FloatPredicate::OLE, self.number(from, least), least),
            (FloatPredicate::OGE, self.number(from, greatest + 1), greatest),
            (FloatPredicate::UNO, x, 0),
        ];
        cases.into_iter().fold(self.cast(opcode, x, self.ty(ty)), |usual, (how, bound, value)| {
            self.select(self.compare_floats(how, x, bound), self.number(ty, value), usual)
        })
    }
}

fn is_literal(value: Val) -> bool {
    match value {
        Val::VectorValue(value) => value.is_const(),
        _ => value.into_float_value().is_const(),
    }
}

/// The least and the greatest value of an integer type.
fn range(element: ElementType) -> (i128, i128) {
    let least = if element.is_signed() { -1 << (element.bits() - 1) } else { 0 };
    (least, least + (1 << element.bits()) - 1)
}
