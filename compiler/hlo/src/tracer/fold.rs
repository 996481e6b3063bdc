//! The values of tensors that depend on no parameter, worked out when they are asked for.

use super::Tensor;
use crate::{Computation, Inst, Interpreter, Op, Value};
use firnc_base::{Literal, Result, error};
use rustc_hash::FxHashMap;

/// The interpreter's steps for one request: a few seconds, and far more than any shape needs.
const BUDGET: u64 = 1 << 28;
/// Larger intermediate values are worked out again rather than kept.
const KEPT_BYTES: usize = 1 << 16;

#[derive(Default)]
pub(super) struct Folder {
    /// For each instruction so far as it was asked.
    is_constant: Vec<bool>,
    known: FxHashMap<Inst, Vec<Literal>>,
}

impl Folder {
    fn is_constant(&mut self, computation: &Computation, inst: Inst) -> bool {
        for next in &computation.instructions[self.is_constant.len()..] {
            let is_opaque = matches!(next.op, Op::Parameter { .. } | Op::CustomCall(_));
            let is_fed = next.operands.iter().all(|operand| self.is_constant[operand.inst.index()]);
            self.is_constant.push(is_fed && !is_opaque && !next.op.has_side_effect());
        }
        self.is_constant[inst.index()]
    }

    fn evaluate(&mut self, computation: &Computation, value: Value) -> Result<Literal> {
        let insts = computation.cone([value.inst], |inst| !self.known.contains_key(&inst));
        let mut interpreter = Interpreter::new().with_budget(BUDGET);
        let outcome = insts.iter().try_for_each(|&inst| {
            let known = |value: &Value| self.known[&value.inst][value.result as usize].clone();
            let operands: Vec<_> = computation[inst].operands.iter().map(known).collect();
            self.known.insert(inst, interpreter.evaluate(&computation[inst].op, &operands)?);
            Ok(())
        });
        for inst in insts.into_iter().filter(|&inst| inst != value.inst) {
            if computation[inst].shapes.iter().any(|shape| shape.bytes() > KEPT_BYTES) {
                self.known.remove(&inst);
            }
        }
        outcome.map(|()| self.known[&value.inst][value.result as usize].clone())
    }
}

impl Tensor<'_> {
    /// Whether the value is the same in every run. It takes constant time.
    pub fn is_constant(self) -> bool {
        let (builder, mut folder) = (self.tracer.builder.borrow(), self.tracer.folder.borrow_mut());
        self.value().is_ok_and(|value| folder.is_constant(&builder, value.inst))
    }

    /// The value, which must be constant. No error waits in the tracer if it is not.
    pub fn literal(self) -> Result<Literal> {
        let value = self.value()?;
        if !self.is_constant() {
            return Err(error!("the value is not known until the model runs"));
        }
        self.tracer.folder.borrow_mut().evaluate(&self.tracer.builder.borrow(), value)
    }
}
