//! The verifier. In every computation, once however often it is applied, it checks that:
//!
//! - the parameters come first, in their order;
//! - each operand and result is made earlier;
//! - each instruction has the shapes that its operation and operands imply, within the limits.

use crate::{Computation, Inst, Module, Op, Value, infer_shapes};
use firnc_base::{Context, Ir, Result, ensure};
use rustc_hash::FxHashSet;
use std::sync::Arc;

impl Ir for Module {
    fn verify(&self) -> Result<()> {
        self.entry.verify()
    }
}

impl Ir for Computation {
    fn verify(&self) -> Result<()> {
        let mut seen = FxHashSet::default();
        let mut pending = vec![self];
        while let Some(computation) = pending.pop() {
            for inst in computation.insts() {
                let instruction = &computation[inst];
                verify_instruction(computation, inst).at(|| match &instruction.origin {
                    Some(origin) => format!("instruction {} (from `{origin}`)", inst.index()),
                    None => format!("instruction {}", inst.index()),
                })?;
                let regions = instruction.op.regions().into_iter();
                pending.extend(regions.filter(|r| seen.insert(Arc::as_ptr(r))).map(|r| &**r));
            }
            let exists = |&result: &Value| is_made_before(computation, result, computation.len());
            ensure!(computation.results().iter().all(exists), "a result is not made anywhere");
        }
        Ok(())
    }
}

fn is_made_before(computation: &Computation, value: Value, end: usize) -> bool {
    value.inst.index() < end && (value.result as usize) < computation[value.inst].shapes.len()
}

fn verify_instruction(computation: &Computation, inst: Inst) -> Result<()> {
    let instruction = &computation[inst];
    if let Op::Parameter { index, .. } = instruction.op {
        let follows_parameter = || matches!(computation[Inst(inst.0 - 1)].op, Op::Parameter { .. });
        let in_place = index == inst.index() && (index == 0 || follows_parameter());
        ensure!(in_place, "parameter {index} is out of place");
    }
    let is_ready = |&operand: &Value| is_made_before(computation, operand, inst.index());
    ensure!(instruction.operands.iter().all(is_ready), "an operand is used before it is made");
    let operands: Vec<_> = instruction.operands.iter().map(|&v| computation.shape(v)).collect();
    let shapes = infer_shapes(&instruction.op, &operands)?;
    ensure!(shapes == instruction.shapes, "its shapes are not those that its operands imply");
    Ok(())
}
