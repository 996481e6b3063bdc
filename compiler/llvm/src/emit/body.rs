//! The body of one LLVM function: instructions one by one, and structured control flow as blocks.

use super::Unit;
use super::calls::Hidden;
use super::code::{Code, Val, result, value_type};
use crate::layout::Frame;
use crate::machine::Architecture;
use crate::version::Version;
use firnc_loops::{Affine, Block, Function, Instruction, Op, Value};
use inkwell::IntPredicate;
use inkwell::basic_block::BasicBlock;
use inkwell::values::{FunctionValue, InstructionOpcode, PhiValue};
use rustc_hash::FxHashMap;

/// A buffer, and the variable part of an offset into it.
type Base = (Value, Vec<(Value, i64)>);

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

    fn compute(&self, name: Value, op: &Op) -> Val<'c> {
        /// `vgetmant`'s code for the interval `[0.75, 1.5)`, with NaN for what is below zero.
        const AROUND_ONE: u32 = 0b1111;
        let (code, ty) = (&self.code, self.function.vector(name));
        let architecture = self.unit.program.machine.triple.architecture;
        let mut operands = Vec::new();
        op.for_each_operand(|&operand| operands.push(self.value(operand)));
        let pair = || [operands[0], operands[1]];
        match op {
            Op::Literal(bits) => code.literal(ty, bits),
            Op::Unary(op, _) => code.unary(*op, ty, operands[0]),
            Op::Binary(op, ..) if ty.element.is_float() => {
                code.float_binary(*op, pair(), architecture == Architecture::AArch64)
            }
            Op::Binary(op, ..) => code.integer_binary(*op, ty, pair()),
            Op::MultiplyAdd(..) => code.intrinsic("llvm.fmuladd", &operands),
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

    /// The test is at the bottom, with one before the loop only if it might not run.
    fn for_loop(
        &mut self,
        bounds: [&Affine; 2],
        step: i64,
        carried: &[Value],
        body: &'a Block,
        results: &[Value],
    ) {
        let [start, end] = bounds.map(|bound| self.affine(bound));
        let always_runs =
            bounds[0].terms == bounds[1].terms && bounds[0].constant < bounds[1].constant;
        let (before, carried) = (self.code.current_block(), self.values(carried));
        let (head, after) = (self.code.new_block("for"), self.code.new_block("for.end"));
        let mut exits = Vec::new();
        if always_runs {
            self.code.jump(head);
        } else {
            self.code.branch(self.code.compare(IntPredicate::SLT, start, end), head, after);
            exits.push((before, carried.clone()));
        }

        let phis = self.merge(head, &body.parameters[1..], &[(before, carried)]);
        let counter = self.code.phi(start.get_type());
        let yields = self.counted_block(body, &[counter.as_basic_value()]);
        let next = self.code.add_index(counter.as_basic_value(), self.code.offset(step));
        let latch = self.code.current_block();
        counter.add_incoming(&[(&start, before), (&next, latch)]);
        add_incoming(&phis, latch, &yields);
        self.code.branch(self.code.compare(IntPredicate::SLT, next, end), head, after);
        exits.push((latch, yields));
        self.merge(after, results, &exits);
    }

    fn while_loop(
        &mut self,
        carried: &[Value],
        condition: &'a Block,
        body: &'a Block,
        results: &[Value],
    ) {
        let [head, inside, after] =
            ["while", "do", "while.end"].map(|name| self.code.new_block(name));
        let before = (self.code.current_block(), self.values(carried));
        self.code.jump(head);
        let phis = self.merge(head, results, &[before]);
        let current = self.values(results);
        let proceeds = self.block(condition, &current)[0];
        self.code.branch(proceeds, inside, after);
        self.code.enter(inside);
        let yields = self.block(body, &current);
        add_incoming(&phis, self.code.current_block(), &yields);
        self.code.jump(head);
        self.code.enter(after);
    }

    fn choice(&mut self, condition: Value, arms: [&'a Block; 2], results: &[Value]) {
        let [then, otherwise, after] =
            ["then", "else", "if.end"].map(|name| self.code.new_block(name));
        self.code.branch(self.value(condition), then, otherwise);
        let exits = [(then, arms[0]), (otherwise, arms[1])].map(|(start, arm)| {
            self.code.enter(start);
            let yields = self.block(arm, &[]);
            self.code.jump(after);
            (self.code.current_block(), yields)
        });
        self.merge(after, results, &exits);
    }

    /// Enters `block`, where each of `names` is what the edge that was taken brings.
    fn merge(
        &mut self,
        block: BasicBlock<'c>,
        names: &[Value],
        edges: &[(BasicBlock<'c>, Vec<Val<'c>>)],
    ) -> Vec<PhiValue<'c>> {
        self.code.enter(block);
        let phi = |&name| self.code.phi(value_type(self.code.context, self.function.type_of(name)));
        let phis: Vec<_> = names.iter().map(phi).collect();
        edges.iter().for_each(|(from, values)| add_incoming(&phis, *from, values));
        self.bind(names, &Vec::from_iter(phis.iter().map(|phi| phi.as_basic_value())));
        phis
    }
}

fn add_incoming<'c>(phis: &[PhiValue<'c>], from: BasicBlock<'c>, values: &[Val<'c>]) {
    phis.iter().zip(values).for_each(|(phi, value)| phi.add_incoming(&[(value, from)]));
}
