//! Addresses, loads and stores. An address is a pointer for its variable part, shared by all that
//! differ only in their constant, so that it becomes a register and a displacement.

use super::body::Body;
use super::code::{Ty, Val, repeated, result};
use crate::layout::stack_alignment;
use crate::machine::Architecture;
use firnc_base::ElementType;
use firnc_loops::{Address, Affine, Op, Value, Vector};
use inkwell::values::{BasicValue, InstructionOpcode as Opcode};

/// Which lanes of a load or store are on.
enum Lanes<'c> {
    First(usize),
    Masked(Val<'c>),
}

impl<'c> Body<'_, 'c> {
    pub(super) fn affine(&self, sum: &Affine) -> Val<'c> {
        let constant = self.code.offset(sum.constant);
        match self.variable_part(&sum.terms) {
            Some(variable) if sum.constant == 0 => variable,
            Some(variable) => self.code.add_index(variable, constant),
            None => constant,
        }
    }

    fn variable_part(&self, terms: &[(Value, i64)]) -> Option<Val<'c>> {
        let product = |&(value, factor)| self.code.multiply_index(self.as_index(value), factor);
        terms.iter().map(product).reduce(|sum, term| self.code.add_index(sum, term))
    }

    fn as_index(&self, value: Value) -> Val<'c> {
        let index = self.source.version.target.index_type();
        self.code.convert(self.value(value), self.function.vector(value), index)
    }

    pub(super) fn address(&mut self, Address { buffer, offset }: &Address) -> Val<'c> {
        let element = self.element_type(*buffer);
        let key = (*buffer, offset.terms.clone());
        let known = self.pointers.iter().find_map(|scope| scope.get(&key).copied());
        let base = known.unwrap_or_else(|| {
            let base = self.pointer(*buffer, &offset.terms);
            self.pointers.last_mut().expect("a block is open").insert(key, base);
            base
        });
        self.code.advance(base, element, self.code.offset(offset.constant))
    }

    /// The newest term, which is usually the innermost loop's, gets a step of its own. Then all
    /// that comes before it can be hoisted.
    pub(super) fn pointer(&self, buffer: Value, terms: &[(Value, i64)]) -> Val<'c> {
        let mut terms = terms.to_vec();
        terms.sort();
        let (outer, inner) = terms.split_at(terms.len().saturating_sub(1));
        let offsets = [outer, inner].into_iter().filter_map(|terms| self.variable_part(terms));
        let element = self.element_type(buffer);
        offsets
            .fold(self.value(buffer), |pointer, offset| self.code.advance(pointer, element, offset))
    }

    pub(super) fn element_type(&self, buffer: Value) -> Ty<'c> {
        let element = self.function.shape(buffer).element;
        let parts = if element.is_complex() { 2 } else { 1 };
        self.code.ty(in_memory(Vector::new(element.real(), parts)))
    }

    pub(super) fn allocate(&self, buffer: Value) -> Val<'c> {
        if let Some(&offset) = self.frame.offsets.get(&buffer) {
            return self.code.advance_bytes(self.hidden.area, offset);
        }
        let bytes = self.function.shape(buffer).bytes();
        let ty = self.code.context.i8_type().array_type(bytes as u32);
        self.code.stack(ty.into(), Some(stack_alignment(bytes)))
    }

    /// Without masked moves, LLVM would move a literal mask's lanes one by one. A shorter vector
    /// moves in a few wide pieces.
    fn lanes(&self, mask: Option<Value>, all: usize) -> Lanes<'c> {
        let Some(mask) = mask else { return Lanes::First(all) };
        if let Some(Op::Literal(bits)) = self.source.definitions[mask.0 as usize] {
            let first = bits.iter().take_while(|&&bit| bit != 0).count();
            let is_prefix = first > 0 && bits[first..].iter().all(|&bit| bit == 0);
            if is_prefix && first == bits.len() {
                return Lanes::First(all);
            }
            if is_prefix && !self.source.version.target.masks {
                return Lanes::First(first);
            }
        }
        Lanes::Masked(self.code.as_vector(self.value(mask)))
    }

    pub(super) fn load(&mut self, ty: Vector, from: &Address, mask: Option<Value>) -> Val<'c> {
        let pointer = self.address(from);
        let (code, stored, alignment) = (&self.code, in_memory(ty), ty.element.bytes());
        let loaded = match self.lanes(mask, ty.lanes) {
            Lanes::First(count) => {
                let part = code.ty(Vector::new(stored.element, count));
                let lanes: Vec<_> = (0..ty.lanes).map(|lane| lane.min(count)).collect();
                code.shuffle(
                    &[code.load(part, pointer, Some(alignment)), part.const_zero()],
                    &lanes,
                )
            }
            Lanes::Masked(mask) => self.masked_read("llvm.masked.load", stored, pointer, mask),
        };
        code.convert(loaded, stored, ty.element)
    }

    pub(super) fn gather(
        &mut self,
        ty: Vector,
        from: &Address,
        offsets: Value,
        mask: Option<Value>,
    ) -> Val<'c> {
        let base = self.address(from);
        // Narrow offsets let x86 gather twice the lanes at once, but LLVM takes them as signed.
        let is_signed = self.function.vector(offsets).element.is_signed();
        let offsets = if is_signed { self.value(offsets) } else { self.as_index(offsets) };
        let code = &self.code;
        let pointers = code.advance(base, self.element_type(from.buffer), code.as_vector(offsets));
        let every_lane = code.number(ty.with_element(ElementType::Pred), 1);
        let mask = code.as_vector(mask.map_or(every_lane, |mask| self.value(mask)));
        let loaded = self.masked_read("llvm.masked.gather", in_memory(ty), pointers, mask);
        code.convert(loaded, in_memory(ty), ty.element)
    }

    fn masked_read(&self, intrinsic: &str, ty: Vector, from: Val<'c>, mask: Val<'c>) -> Val<'c> {
        let code = &self.code;
        let vector = repeated(code.ty(Vector::scalar(ty.element)), ty.lanes);
        let arguments = [from, mask, vector.const_zero().into()];
        let call = code.call_intrinsic(intrinsic, &[vector.into(), from.get_type()], &arguments);
        code.promise_alignment(call, 0, ty.element.bytes());
        code.cast(Opcode::BitCast, result(call), code.ty(ty))
    }

    pub(super) fn store(&mut self, to: &Address, value: Value, mask: Option<Value>) {
        let pointer = self.address(to);
        let (code, ty) = (&self.code, self.function.vector(value));
        let value = code.convert(self.value(value), ty, in_memory(ty).element);
        match self.lanes(mask, ty.lanes) {
            Lanes::First(count) => {
                let part = code.shuffle(&[value], &Vec::from_iter(0..count));
                let part = self.unmasked(part, Vector::new(ty.element, count));
                code.store(pointer, part, Some(ty.element.bytes()));
            }
            Lanes::Masked(mask) => {
                let value = code.as_vector(value);
                let overloads = [value.get_type(), pointer.get_type()];
                let call =
                    code.call_intrinsic("llvm.masked.store", &overloads, &[value, pointer, mask]);
                code.promise_alignment(call, 1, ty.element.bytes());
            }
        }
    }

    /// LLVM would make a masked store of a choice between a new value and the one in memory. AMD's
    /// cores take ten times as long for AVX's as for a plain one.
    fn unmasked(&self, value: Val<'c>, ty: Vector) -> Val<'c> {
        let (code, target) = (&self.code, &self.source.version.target);
        let is_choice =
            value.as_instruction_value().is_some_and(|it| it.get_opcode() == Opcode::Select);
        let has_slow_masks =
            self.unit.program.machine.triple.architecture == Architecture::X86_64 && !target.masks;
        let float = match ty.element.bytes() {
            4 => ElementType::F32,
            8 => ElementType::F64,
            _ => return value,
        };
        if !(is_choice && has_slow_masks && ty.lanes > 1) {
            return value;
        }
        let floats = code.cast(Opcode::BitCast, value, code.ty(ty.with_element(float)));
        code.intrinsic("llvm.arithmetic.fence", &[floats])
    }

    pub(super) fn prefetch(&mut self, address: &Address) {
        let pointer = self.address(address);
        let [for_reading, second_level, data] = [0, 2, 1].map(|flag| self.code.word(flag));
        let arguments = [pointer, for_reading, second_level, data];
        self.code.call_intrinsic("llvm.prefetch", &[pointer.get_type()], &arguments);
    }

    pub(super) fn copy(&mut self, to: &Address, from: &Address, count: usize) {
        let element = self.function.shape(to.buffer).element;
        let bytes = self.code.offset((count * element.bytes()) as i64);
        let (to, from) = (self.address(to), self.address(from));
        self.code.copy(to, from, bytes, element.real().bytes());
    }
}

/// A `pred` is a bit in a register and a byte in memory.
fn in_memory(ty: Vector) -> Vector {
    if ty.element == ElementType::Pred { ty.with_element(ElementType::U8) } else { ty }
}
