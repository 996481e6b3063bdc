//! Computations, instructions and values.
//!
//! There are no tuples: a computation has any number of parameters and results, and an instruction
//! has any number of results, all of them arrays. Tuples exist only in the text. There are no calls
//! either, and an operation owns the computations that it applies, so any part of a program is a
//! program.

mod op;

pub use op::*;

use firnc_base::{BinaryOp, Shape};
use std::ops::Index;
use std::sync::Arc;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Module {
    pub name: String,
    pub entry: Computation,
}

/// An instruction's position in its computation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Inst(pub(crate) u32);

/// One result of an instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Value {
    pub inst: Inst,
    pub result: u32,
}

/// The name of the graph node that an instruction came from. It can be any text.
pub type Origin = Option<Arc<str>>;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Instruction {
    pub op: Op,
    pub operands: Vec<Value>,
    /// One for each result.
    pub shapes: Vec<Shape>,
    pub origin: Origin,
}

/// Instructions in an order in which they can run. The parameters come first, in their order.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Computation {
    pub(crate) instructions: Vec<Instruction>,
    pub(crate) results: Vec<Value>,
    // These two sum up the regions inside, so that no query has to walk them.
    pub(crate) has_side_effect: bool,
    pub(crate) nesting: usize,
}

impl Inst {
    pub fn index(self) -> usize {
        self.0 as usize
    }

    pub fn value(self, result: usize) -> Value {
        Value { inst: self, result: result as u32 }
    }
}

impl Computation {
    pub fn len(&self) -> usize {
        self.instructions.len()
    }

    pub fn is_empty(&self) -> bool {
        self.instructions.is_empty()
    }

    pub fn insts(&self) -> impl DoubleEndedIterator<Item = Inst> + ExactSizeIterator + use<> {
        (0..self.len() as u32).map(Inst)
    }

    /// The results of one instruction.
    pub fn values(&self, inst: Inst) -> impl ExactSizeIterator<Item = Value> + use<> {
        (0..self[inst].shapes.len()).map(move |result| inst.value(result))
    }

    pub fn parameters(&self) -> impl Iterator<Item = Value> {
        let is_parameter = |inst: &Inst| matches!(self[*inst].op, Op::Parameter { .. });
        self.insts().take_while(is_parameter).map(|inst| inst.value(0))
    }

    pub fn results(&self) -> &[Value] {
        &self.results
    }

    /// The instructions and the results, for a pass that frees old constants as it goes.
    pub fn into_parts(self) -> (Vec<Instruction>, Vec<Value>) {
        (self.instructions, self.results)
    }

    pub fn parameter_shapes(&self) -> Vec<Shape> {
        self.shapes(self.parameters())
    }

    pub fn result_shapes(&self) -> Vec<Shape> {
        self.shapes(self.results.iter().copied())
    }

    pub fn shapes(&self, values: impl IntoIterator<Item = Value>) -> Vec<Shape> {
        values.into_iter().map(|value| self.shape(value).clone()).collect()
    }

    /// Whether any instruction, at any depth, has a side effect.
    pub fn has_side_effect(&self) -> bool {
        self.has_side_effect
    }

    /// The operation, if all that this does is apply one to its two parameters.
    pub fn as_binary(&self) -> Option<BinaryOp> {
        let (&[result], [a, b]) = (self.results(), [0, 1].map(|index| Inst(index).value(0))) else {
            return None;
        };
        let &Op::Binary(op) = self.op(result) else { return None };
        let operands = self.operands(result);
        let applies = operands == [a, b] || (op.is_associative() && operands == [b, a]);
        (applies && self.parameters().count() == 2).then_some(op)
    }

    /// Whether each instruction makes one scalar from others, so that no array is needed.
    pub fn is_on_scalars(&self) -> bool {
        self.instructions.iter().all(|instruction| {
            let is_leaf = matches!(instruction.op, Op::Parameter { .. } | Op::Constant(_));
            (is_leaf || instruction.op.is_elementwise()) && instruction.shapes[0].rank() == 0
        })
    }

    /// Adds an instruction whose shapes are known to be right.
    pub(crate) fn append(&mut self, instruction: Instruction) -> Inst {
        self.has_side_effect |= instruction.op.has_side_effect();
        self.nesting = self.nesting.max(instruction.op.nesting());
        self.instructions.push(instruction);
        Inst(self.len() as u32 - 1)
    }

    pub fn shape(&self, value: Value) -> &Shape {
        &self[value.inst].shapes[value.result as usize]
    }

    /// The operation that makes `value`.
    pub fn op(&self, value: Value) -> &Op {
        &self[value.inst].op
    }

    /// The operands of the operation that makes `value`.
    pub fn operands(&self, value: Value) -> &[Value] {
        &self[value.inst].operands
    }
}

impl Index<Inst> for Computation {
    type Output = Instruction;

    fn index(&self, inst: Inst) -> &Instruction {
        &self.instructions[inst.index()]
    }
}
