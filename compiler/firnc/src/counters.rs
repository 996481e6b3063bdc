//! Profile counters: a clock reading on each side of every kernel.

use firnc_base::{BinaryOp, ElementType, Shape};
use firnc_loops::{Access, Address, Block, Instruction, Module, Op, Type, Value, Vector};
use firnc_lower::Kernel;
use std::collections::HashMap;

/// Gives each version one more result, `s64[2, counters]`, to which it adds ticks and calls, and
/// names the counters. Versions for different CPUs can have different kernels.
pub(crate) fn instrument(versions: &mut [Module], kernels: &[Vec<Kernel>]) -> Vec<String> {
    let (mut names, mut known) = (Vec::new(), HashMap::new());
    let mut slot = |kernel: &Kernel| {
        *known.entry(kernel.name.clone()).or_insert_with(|| {
            names.push(kernel.name.clone());
            names.len() - 1
        })
    };
    let slots = Vec::from_iter(kernels.iter().map(|own| Vec::from_iter(own.iter().map(&mut slot))));
    for (module, slots) in versions.iter_mut().zip(&slots) {
        instrument_entry(module, slots, names.len());
    }
    names
}

/// The n-th call in the entry counts towards `slots[n]`.
fn instrument_entry(module: &mut Module, slots: &[usize], counters: usize) {
    let entry = module.functions.last_mut().expect("a module has an entry");
    let buffer = Value(entry.types.len() as u32);
    entry.types.push(Type::Buffer(Shape::new(ElementType::S64, [2, counters]), Access::Out));
    entry.body.parameters.push(buffer);
    let slots = slots.iter();
    Instrumenter { types: &mut entry.types, buffer, slots, counters }.block(&mut entry.body);
}

struct Instrumenter<'a> {
    types: &'a mut Vec<Type>,
    buffer: Value,
    slots: std::slice::Iter<'a, usize>,
    counters: usize,
}

impl Instrumenter<'_> {
    fn block(&mut self, block: &mut Block) {
        for mut instruction in std::mem::take(&mut block.instructions) {
            if !matches!(instruction.op, Op::Call { .. }) {
                instruction.op.blocks_mut().for_each(|inner| self.block(inner));
                block.instructions.push(instruction);
                continue;
            }
            let slot = *self.slots.next().expect("each call is a kernel");
            let start = self.push(block, Op::Clock);
            block.instructions.push(instruction);
            let end = self.push(block, Op::Clock);
            let ticks = self.push(block, Op::Binary(BinaryOp::Subtract, end, start));
            self.add(block, slot, ticks);
            let one = self.push(block, Op::Literal(vec![1]));
            self.add(block, self.counters + slot, one);
        }
    }

    fn add(&mut self, block: &mut Block, position: usize, amount: Value) {
        let counter = Address::new(self.buffer, position as i64);
        let old = self.push(block, Op::Load { from: counter.clone(), mask: None });
        let value = self.push(block, Op::Binary(BinaryOp::Add, old, amount));
        let op = Op::Store { to: counter, value, mask: None };
        block.instructions.push(Instruction { results: Vec::new(), op });
    }

    /// Appends an operation that gives an `s64`.
    fn push(&mut self, block: &mut Block, op: Op) -> Value {
        let result = Value(self.types.len() as u32);
        self.types.push(Type::Vector(Vector::scalar(ElementType::S64)));
        block.instructions.push(Instruction { results: vec![result], op });
        result
    }
}
