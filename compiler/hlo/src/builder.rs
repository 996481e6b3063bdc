//! The one way to make a computation. Every instruction is checked as it is added.

use crate::{Computation, Inst, Instruction, Op, Origin, Region, Value, infer_shapes};
use firnc_base::{BinaryOp, ElementType, Literal, Result, Shape, ensure};
use std::ops::Deref;

/// A computation that grows at its end. What it holds so far can be read through `Deref`.
#[derive(Clone, Debug, Default)]
pub struct Builder {
    pub(crate) computation: Computation,
    pub(crate) parameters: Vec<Value>,
    origin: Origin,
}

impl Builder {
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the origin of the instructions that follow, and gives the one that it replaces.
    pub fn set_origin(&mut self, origin: Origin) -> Origin {
        std::mem::replace(&mut self.origin, origin)
    }

    /// Adds the next parameter. [`Self::finish`] moves the parameters to the front.
    pub fn parameter(&mut self, shape: Shape) -> Value {
        let op = Op::Parameter { index: self.parameters.len(), shape: shape.clone() };
        let value = self.leaf(op, shape);
        self.parameters.push(value);
        value
    }

    pub(crate) fn claim_parameter(&mut self, inst: Inst) {
        let instruction = &mut self.computation.instructions[inst.index()];
        if matches!(instruction.op, Op::Parameter { .. }) && instruction.origin.is_none() {
            instruction.origin = self.origin.clone();
        }
    }

    pub fn constant(&mut self, literal: Literal) -> Value {
        let shape = literal.shape().clone();
        self.leaf(Op::Constant(literal), shape)
    }

    pub(crate) fn leaf(&mut self, op: Op, shape: Shape) -> Value {
        let (shapes, origin) = (vec![shape], self.origin.clone());
        self.computation.append(Instruction { op, operands: Vec::new(), shapes, origin }).value(0)
    }

    /// Adds an instruction, and works out its shapes. A parameter becomes the next one.
    pub fn push(&mut self, op: Op, operands: &[Value]) -> Result<Inst> {
        let shapes: Vec<_> = operands.iter().map(|&operand| self.shape(operand)).collect();
        let shapes = infer_shapes(&op, &shapes)?;
        if let Op::Parameter { shape, .. } = op {
            return Ok(self.parameter(shape).inst);
        }
        let (operands, origin) = (operands.to_vec(), self.origin.clone());
        Ok(self.computation.append(Instruction { op, operands, shapes, origin }))
    }

    /// Adds an instruction of another computation on new operands. It keeps its origin, if any.
    pub fn copy(&mut self, instruction: &Instruction, operands: &[Value]) -> Result<Inst> {
        let inst = self.push(instruction.op.clone(), operands)?;
        if instruction.origin.is_some() {
            self.computation.instructions[inst.index()].origin = instruction.origin.clone();
        }
        Ok(inst)
    }

    /// Frees a constant that nothing live will use. If something does, the verifier says so.
    pub fn discard(&mut self, inst: Inst) {
        if let Op::Constant(literal) = &mut self.computation.instructions[inst.index()].op {
            *literal = Literal::zeros(literal.shape().with_dims([0]));
        }
    }

    /// Copies `callee` in, applied to `arguments`, and gives its results.
    pub fn inline(&mut self, callee: &Computation, arguments: &[Value]) -> Result<Vec<Value>> {
        callee.check_arguments(&self.shapes(arguments.iter().copied()))?;
        let mut copies: Vec<Inst> = Vec::with_capacity(callee.len());
        let find = |copies: &[Inst], value: Value| match value.inst.index() {
            index if index < arguments.len() => arguments[index],
            index => Value { inst: copies[index - arguments.len()], ..value },
        };
        for instruction in &callee.instructions[arguments.len()..] {
            let operands: Vec<_> = instruction.operands.iter().map(|&v| find(&copies, v)).collect();
            copies.push(self.copy(instruction, &operands)?);
        }
        Ok(callee.results.iter().map(|&value| find(&copies, value)).collect())
    }

    /// Drops all that no result and no side effect needs, but for parameters, and renumbers.
    pub fn finish(self, results: impl AsRef<[Value]>) -> Computation {
        let results = results.as_ref();
        let live = self.live(results);
        let parameters = self.parameters.iter().map(|parameter| parameter.inst);
        let order: Vec<_> = parameters.chain(self.insts().filter(|i| live[i.index()])).collect();

        let mut old: Vec<_> = self.computation.instructions.into_iter().map(Some).collect();
        let mut moved = vec![Inst(0); old.len()];
        let renumber = |moved: &[Inst], v: &Value| Value { inst: moved[v.inst.index()], ..*v };
        let mut computation = Computation::default();
        for inst in order {
            let Some(mut instruction) = old[inst.index()].take() else { continue };
            instruction.operands.iter_mut().for_each(|v| *v = renumber(&moved, v));
            moved[inst.index()] = computation.append(instruction);
        }
        computation.results = results.iter().map(|result| renumber(&moved, result)).collect();
        computation
    }

    fn live(&self, results: &[Value]) -> Vec<bool> {
        let mut live = vec![false; self.len()];
        results.iter().for_each(|result| live[result.inst.index()] = true);
        for inst in self.insts().rev() {
            if live[inst.index()] || self[inst].op.has_side_effect() {
                live[inst.index()] = true;
                self[inst].operands.iter().for_each(|operand| live[operand.inst.index()] = true);
            }
        }
        live
    }
}

impl Deref for Builder {
    type Target = Computation;

    fn deref(&self) -> &Computation {
        &self.computation
    }
}

impl Computation {
    /// The region that applies `op` to two scalars, as a reducer or a combiner.
    pub fn binary(op: BinaryOp, element: ElementType) -> Result<Region> {
        let mut builder = Builder::new();
        let operands = [(); 2].map(|()| builder.parameter(Shape::scalar(element)));
        let result = builder.push(Op::Binary(op), &operands)?.value(0);
        Ok(builder.finish([result]).into())
    }

    pub(crate) fn check_arguments(&self, arguments: &[Shape]) -> Result<()> {
        let parameters = self.parameter_shapes();
        ensure!(
            parameters == arguments,
            "the computation takes {}, but is given {}",
            crate::infer::list(&parameters),
            crate::infer::list(arguments)
        );
        Ok(())
    }
}
