//! The x86 instructions that LLVM has no portable way to ask for.

use super::code::{Code, Val, result};
use firnc_base::ElementType;
use firnc_loops::Vector;
use inkwell::values::InstructionOpcode as Opcode;

/// The narrowest register of up to `widest` bytes that holds `ty`, or else the widest.
fn register_for(ty: Vector, widest: usize) -> (Vector, usize) {
    let bytes = (ty.lanes * ty.element.bytes()).next_power_of_two().clamp(16, widest);
    (Vector::new(ty.element, bytes / ty.element.bytes()), 8 * bytes)
}

impl<'c> Code<'_, 'c> {
    /// Applies one of AVX-512's instructions on exponents.
    pub(super) fn avx512(
        &self,
        name: &str,
        ty: Vector,
        operands: &[Val<'c>],
        immediate: Option<u32>,
    ) -> Val<'c> {
        const CURRENT_ROUNDING: u32 = 4;
        let (register, bits) = register_for(ty, 64);
        let kind = if ty.element == ElementType::F32 { "ps" } else { "pd" };
        let name = format!("llvm.x86.avx512.mask.{name}.{kind}.{bits}");
        let mask = if register.lanes == 16 { ElementType::U16 } else { ElementType::U8 };
        self.by_registers(ty, register, operands, |mut arguments| {
            arguments.extend(immediate.map(|immediate| self.word(immediate)));
            arguments.extend([self.number(register, 0), self.number(Vector::scalar(mask), -1)]);
            arguments.extend((bits == 512).then(|| self.word(CURRENT_ROUNDING)));
            result(self.call_intrinsic(&name, &[], &arguments))
        })
    }

    /// A table fills two of the widest registers, however few the positions are.
    pub(super) fn look_up(&self, ty: Vector, table: Val<'c>, positions: Val<'c>) -> Val<'c> {
        let register = Vector::new(ty.element, Vector::TABLE.lanes / 2);
        let half = |first| self.shuffle(&[table], &Vec::from_iter(first..first + register.lanes));
        let [low, high] = [0, register.lanes].map(half);
        self.by_registers(ty, register, &[positions], |positions| {
            let name = "llvm.x86.avx512.vpermi2var.ps.512";
            result(self.call_intrinsic(name, &[], &[low, positions[0], high]))
        })
    }

    /// `sum` plus the products of the bytes of each lane. Registers have up to `widest` bytes.
    pub(super) fn add_byte_products(
        &self,
        ty: Vector,
        sum: Val<'c>,
        [unsigned, signed]: [Val<'c>; 2],
        widest: usize,
    ) -> Val<'c> {
        let (register, bits) = register_for(ty, widest);
        let name = format!("llvm.x86.avx512.vpdpbusd.{bits}");
        let bytes = self.ty(Vector::new(ElementType::U8, bits / 8));
        self.by_registers(ty, register, &[sum, unsigned, signed], |mut arguments| {
            arguments[1..].iter_mut().for_each(|x| *x = self.cast(Opcode::BitCast, *x, bytes));
            result(self.call_intrinsic(&name, &[], &arguments))
        })
    }

    /// Applies an instruction to operands of any width, a register at a time.
    fn by_registers(
        &self,
        ty: Vector,
        register: Vector,
        operands: &[Val<'c>],
        apply: impl Fn(Vec<Val<'c>>) -> Val<'c>,
    ) -> Val<'c> {
        let piece = |first: usize| {
            let lanes: Vec<_> =
                (first..).take(register.lanes).map(|i| i.min(ty.lanes - 1)).collect();
            apply(operands.iter().map(|&x| self.shuffle(&[x], &lanes)).collect())
        };
        let pieces: Vec<_> = (0..ty.lanes).step_by(register.lanes).map(piece).collect();
        self.shuffle(&pieces, &Vec::from_iter(0..ty.lanes))
    }
}
