//! The body of one LLVM function: its values, and its instructions one by one.

use super::Unit;
use super::calls::Hidden;
use super::code::{Code, Val, result};
use crate::layout::Frame;
use crate::machine::Architecture;
use crate::version::Version;
use firnc_base::BinaryOp;
use firnc_loops::{Block, Function, Instruction, Op, Value};
use inkwell::values::{FunctionValue, InstructionOpcode};
use rustc_hash::FxHashMap;

/// A buffer, and the variable part of an offset into it.
pub(super) type Base = (Value, Vec<(Value, i64)>);

/// A loop IR function, with what is known of it.
#[derive(Clone, Copy)]
pub(super) struct Source<'a> {
    pub(super) version: &'a Version,
    pub(super) index: usize,
    pub(super) definitions: &'a [Option<&'a Op>],
}

pub(super) struct Body<'a, 'c> {
    pub(super) unit: &'a Unit<'a, 'c>,
    pub(super) code: Code<'a, 'c>,
    pub(super) source: Source<'a>,
    pub(super) function: &'a Function,
    pub(super) frame: &'a Frame,
    pub(super) hidden: Hidden<'c>,
    pub(super) in_parallel: bool,
    /// How many `Parallel`s have become functions of their own.
    pub(super) outlined: usize,
    /// The pointers that each open block has computed.
    pub(super) pointers: Vec<FxHashMap<Base, Val<'c>>>,
    values: FxHashMap<Value, Val<'c>>,
}

impl<'a, 'c> Body<'a, 'c> {
    pub(super) fn new(unit: &'a Unit<'a, 'c>, source: Source<'a>, into: FunctionValue<'c>) -> Self {
        Self {
            unit,
            code: unit.begin(into),
            source,
            function: &source.version.module.functions[source.index],
            frame: &source.version.layout.frames[source.index],
            hidden: Hidden::null(unit.context),
            in_parallel: false,
            outlined: 0,
            pointers: vec![FxHashMap::default()],
            values: FxHashMap::default(),
        }
    }

    pub(super) fn value(&self, value: Value) -> Val<'c> {
        self.values[&value]
    }

    /// Whether its definition has been emitted.
    pub(super) fn is_defined(&self, value: Value) -> bool {
        self.values.contains_key(&value)
    }

    pub(super) fn values(&self, values: &[Value]) -> Vec<Val<'c>> {
        values.iter().map(|&value| self.value(value)).collect()
    }

    pub(super) fn bind(&mut self, names: &[Value], values: &[Val<'c>]) {
        self.values.extend(names.iter().copied().zip(values.iter().copied()));
    }

    /// Emits a block in place, and returns what it yields.
    pub(super) fn block(&mut self, block: &'a Block, arguments: &[Val<'c>]) -> Vec<Val<'c>> {
        self.bind(&block.parameters, arguments);
        self.pointers.push(FxHashMap::default());
        block.instructions.iter().for_each(|instruction| self.instruction(instruction));
        self.pointers.pop();
        self.values(&block.yields)
    }

    /// Emits a block whose first parameters are given as the machine's indices.
    pub(super) fn counted_block(&mut self, block: &'a Block, indices: &[Val<'c>]) -> Vec<Val<'c>> {
        let pairs = block.parameters.iter().zip(indices);
        let arguments: Vec<_> = pairs.map(|(&name, &index)| self.in_type_of(name, index)).collect();
        self.block(block, &arguments)
    }

    /// A kernel that was written with 64-bit counters also serves a 32-bit machine.
    fn in_type_of(&self, name: Value, index: Val<'c>) -> Val<'c> {
        let ty = self.function.vector(name);
        self.code.convert(
            index,
            ty.with_element(self.source.version.target.index_type()),
            ty.element,
        )
    }

    fn instruction(&mut self, Instruction { results, op }: &'a Instruction) {
        match op {
            Op::Store { to, value, mask } => self.store(to, *value, *mask),
            Op::Prefetch(address) => self.prefetch(address),
            Op::Copy { to, from, count } => self.copy(to, from, *count),
            Op::For { start, end, step, carried, body } => {
                self.for_loop([start, end], *step, carried, body, results);
            }
            Op::While { carried, condition, body } => {
                self.while_loop(carried, condition, body, results)
            }
            Op::If { condition, then, otherwise } => {
                self.choice(*condition, [then, otherwise], results)
            }
            Op::Parallel { count, body } => self.parallel(*count, body),
            Op::Call { function, arguments } => self.call(*function, arguments),
            Op::CallExtern { function, arguments } => self.call_extern(*function, arguments),
            Op::CustomCall(call) => self.custom_call(call),
            _ => self.define(results[0], op),
        }
    }

    /// Emits an operation that has one result and no blocks.
    pub(super) fn define(&mut self, name: Value, op: &Op) {
        let value = match op {
            Op::Affine(sum) => self.in_type_of(name, self.affine(sum)),
            Op::Load { from, mask } => self.load(self.function.vector(name), from, *mask),
            Op::Gather { from, offsets, mask } => {
                self.gather(self.function.vector(name), from, *offsets, *mask)
            }
            Op::Allocate => self.allocate(name),
            Op::Constant(index) => {
                let offset = self.source.version.constant_offsets[*index];
                self.code.advance_bytes(self.unit.weights().as_pointer_value().into(), offset)
            }
            Op::View(start) => self.address(start),
            Op::Select(c, x, y) => self.code.select(self.value(*c), self.value(*x), self.value(*y)),
            _ => self.compute(name, op),
        };
        self.values.insert(name, value);
    }

    fn byte_factors(&self, value: Value) -> Option<[Val<'c>; 2]> {
        let Some(Op::ByteProducts(x, y)) = self.source.definitions[value.0 as usize] else {
            return None;
        };
        Some([*self.values.get(x)?, *self.values.get(y)?])
    }

    /// x86 writes a multiply-add's result over an operand. Left to itself LLVM picks a factor that
    /// has just been made, and then moves and spills to get an accumulator back to its register.
    fn overwritable_factors(&self, factors: [Value; 2]) -> Vec<Value> {
        let definition = |value: Value| self.source.definitions[value.0 as usize];
        let is_sum = |&factor: &Value| {
            matches!(definition(factor), Some(Op::Binary(BinaryOp::Add | BinaryOp::Subtract, ..)))
        };
        let is_broadcast = |&factor: &Value| {
            matches!(definition(factor), Some(Op::Shuffle(from, _))
                if matches!(definition(from[0]), Some(Op::Load { .. }))
                    && self.function.vector(from[0]).lanes == 1)
        };
        let target = &self.source.version.target;
        match factors.iter().copied().filter(is_broadcast).collect::<Vec<_>>() {
            _ if factors.iter().all(is_sum) => factors.into(),
            // AVX-512 broadcasts within the instruction.
            one if one.len() == 1 && target.fused_multiply_add && !target.masks => one,
            _ => Vec::new(),
        }
    }

    fn compute(&self, name: Value, op: &Op) -> Val<'c> {
        /// `vgetmant`'s code for the interval `[0.75, 1.5)`, with NaN for what is below zero.
        const AROUND_ONE: u32 = 0b1111;
        let (code, ty) = (&self.code, self.function.vector(name));
        let architecture = self.unit.program.machine.triple.architecture;
        let (mut operands, widest) = (Vec::new(), self.source.version.target.vector_bytes);
        op.for_each_operand(|&operand| operands.push(self.value(operand)));
        let pair = || [operands[0], operands[1]];
        match op {
            Op::Literal(bits) => code.literal(ty, bits),
            Op::Unary(op, _) => code.unary(*op, ty, operands[0]),
            Op::Binary(op, ..) if ty.element.is_float() => {
                code.float_binary(*op, pair(), architecture == Architecture::AArch64)
            }
            // LLVM does not fuse these by itself.
            Op::Binary(BinaryOp::Add, _, y) if let Some(factors) = self.byte_factors(*y) => {
                code.add_byte_products(ty, operands[0], factors, widest)
            }
            Op::ByteProducts(..) => code.add_byte_products(ty, code.number(ty, 0), pair(), widest),
            Op::Binary(op, ..) => code.integer_binary(*op, ty, pair()),
            Op::MultiplyAdd(a, b, _) => {
                let sum = code.intrinsic("llvm.fmuladd", &operands);
                if architecture == Architecture::X86_64 {
                    for factor in self.overwritable_factors([*a, *b]) {
                        code.call_intrinsic("llvm.fake.use", &[], &[self.value(factor)]);
                    }
                }
                sum
            }
            Op::Lookup(..) => code.look_up(ty, operands[0], operands[1]),
            Op::Scale(..) => code.avx512("scalef", ty, &operands, None),
            Op::Exponent(_) => code.avx512("getexp", ty, &operands, None),
            Op::Mantissa(_) => code.avx512("getmant", ty, &operands, Some(AROUND_ONE)),
            Op::Compare(how, x, _) => {
                code.comparison(*how, self.function.vector(*x).element, pair())
            }
            Op::Convert(x) => code.convert(operands[0], self.function.vector(*x), ty.element),
            Op::Bitcast(_) => code.cast(InstructionOpcode::BitCast, operands[0], code.ty(ty)),
            Op::Shuffle(_, lanes) => code.shuffle(&operands, lanes),
            Op::Clock => {
                let clock = architecture.clock().expect("the program was checked");
                result(code.call_intrinsic(clock, &[], &[]))
            }
            _ => unreachable!("{op:?} computes no number"),
        }
    }
}
