//! Regions from closures, and control flow.
//!
//! A closure adds to the same list as the code around it, starting from placeholders, and what its
//! results need is then copied out. So it can use outer tensors freely: constants are copied into
//! the region, and the rest become extra operands. A tensor made inside stays valid outside unless
//! it depends on a placeholder.

use super::{Operand, Tensor, Tracer};
use crate::{Builder, Computation, Extracted, Inst, Op, Region, Value};
use firnc_base::ElementType::{Pred, S32};
use firnc_base::{Result, Shape, ensure};
use rustc_hash::FxHashSet;

/// What a closure did, not yet tied to a loop or a conditional. Dropping it leaves no trace.
pub struct Traced<'t> {
    parameters: Vec<Value>,
    insts: Vec<Inst>,
    /// They may be read, to see their shapes or whether they are constant.
    pub results: Vec<Tensor<'t>>,
}

impl Tracer {
    /// The computation of `results` from the parameters, or the error that waits.
    pub fn finish(&self, results: &[Tensor]) -> Result<Computation> {
        let parameters = self.builder.borrow().parameters.clone();
        self.finish_from(&Vec::from_iter(parameters.into_iter().map(|v| self.tensor(v))), results)
    }

    /// As [`Self::finish`], with the parameters in this order.
    pub(crate) fn finish_from(
        &self,
        parameters: &[Tensor],
        results: &[Tensor],
    ) -> Result<Computation> {
        self.check()?;
        let (inputs, results) = (self.values(parameters)?, self.values(results)?);
        let insts = self.needed(&results, &self.effects.borrow(), 0);
        let builder = self.builder.borrow();
        let parameters = FxHashSet::from_iter(&inputs);
        let is_closed =
            builder.inputs(&insts, &results, |_| true).iter().all(|v| parameters.contains(v));
        ensure!(is_closed, "a value from inside a loop or a branch is used outside it");
        let Extracted { mut computation, inputs, .. } = builder.outline(inputs, &insts, results);
        for (parameter, input) in computation.instructions.iter_mut().zip(inputs) {
            parameter.origin.clone_from(&builder[input.inst].origin);
        }
        Ok(computation)
    }

    /// The instructions from position `start` on that `results` and `effects` need, in order.
    fn needed(&self, results: &[Value], effects: &[Inst], start: usize) -> Vec<Inst> {
        let is_inside = |inst: Inst| inst.index() >= start;
        let roots = results.iter().map(|value| value.inst).chain(effects.iter().copied());
        self.builder.borrow().cone(roots, is_inside)
    }

    /// Runs `body` on placeholders. An error inside it is returned, and does not wait.
    pub fn trace<'t>(
        &'t self,
        parameters: &[Shape],
        body: impl FnOnce(&[Tensor<'t>]) -> Result<Vec<Tensor<'t>>>,
    ) -> Result<Traced<'t>> {
        let start = self.recorded();
        let parameters: Vec<_> =
            parameters.iter().map(|shape| self.placeholder(shape)).collect::<Result<_>>()?;
        let outer_effects = self.effects.take();
        let outer_error = self.errors.borrow_mut().pending.take();

        let results = body(&Vec::from_iter(parameters.iter().map(|&value| self.tensor(value))));
        let outputs = results.as_ref().map_err(Clone::clone).and_then(|all| self.values(all));
        let outputs = self.check().and(outputs);

        self.errors.borrow_mut().pending = outer_error;
        let effects = self.effects.replace(outer_effects);
        Ok(Traced { parameters, insts: self.needed(&outputs?, &effects, start), results: results? })
    }

    /// The outer values that any of `parts` reads.
    fn captured(&self, parts: &[&Traced]) -> Result<Vec<Value>> {
        let mut seen: FxHashSet<_> =
            parts.iter().flat_map(|part| &part.parameters).copied().collect();
        let mut captured = Vec::new();
        for part in parts {
            let outputs = self.values(&part.results)?;
            let inputs = self.builder.borrow().inputs(&part.insts, &outputs, |_| true);
            captured.extend(inputs.into_iter().filter(|&input| seen.insert(input)));
        }
        Ok(captured)
    }

    /// `traced` as a region that also takes `captured` and also gives `passed`.
    fn close(&self, traced: &Traced, captured: &[Value], passed: &[Value]) -> Result<Region> {
        let inputs = [&traced.parameters, captured].concat();
        let outputs = [&self.values(&traced.results)?, passed].concat();
        Ok(self.builder.borrow().outline(inputs, &traced.insts, outputs).computation.into())
    }

    /// A region that takes only `parameters`. The outer tensors that it uses must be constant.
    pub fn region<'t>(
        &'t self,
        parameters: &[Shape],
        body: impl FnOnce(&[Tensor<'t>]) -> Vec<Tensor<'t>>,
    ) -> Result<Region> {
        let traced = self.trace(parameters, |parameters| Ok(body(parameters)))?;
        let captured = self.captured(&[&traced])?;
        let open = self.close(&traced, &captured, &[])?;
        if captured.is_empty() {
            return Ok(open);
        }
        let mut builder = Builder::new();
        let mut arguments: Vec<_> =
            parameters.iter().map(|s| builder.parameter(s.clone())).collect();
        for value in captured {
            arguments.push(builder.constant(self.tensor(value).literal()?));
        }
        let results = builder.inline(&open, &arguments)?;
        Ok(builder.finish(results).into())
    }

    fn push_capturing<'t>(
        &'t self,
        op: Op,
        operands: &[Tensor<'t>],
        captured: &[Value],
    ) -> Result<Vec<Tensor<'t>>> {
        let captured = captured.iter().map(|&value| self.tensor(value));
        self.push(op, &Vec::from_iter(operands.iter().copied().chain(captured)))
    }

    /// A loop of parts that were traced on the shapes of `initial`. It gives the last state.
    pub fn while_traced<'t>(
        &'t self,
        initial: &[Tensor<'t>],
        condition: &Traced,
        body: &Traced,
    ) -> Result<Vec<Tensor<'t>>> {
        let captured = self.captured(&[condition, body])?;
        let condition = self.close(condition, &captured, &[])?;
        let op = Op::While { condition, body: self.close(body, &captured, &captured)? };
        let mut state = self.push_capturing(op, initial, &captured)?;
        state.truncate(initial.len());
        Ok(state)
    }

    /// Runs one of `branches`, which were traced with no parameters. An `s32` selector that is out
    /// of range picks the last; a `pred` picks the first of two if it is true.
    pub fn case<'t>(
        &'t self,
        selector: Tensor<'t>,
        branches: &[Traced],
    ) -> Result<Vec<Tensor<'t>>> {
        let captured = self.captured(&Vec::from_iter(branches))?;
        let branches = branches.iter().map(|branch| self.close(branch, &captured, &[]));
        let op = Op::Conditional { branches: branches.collect::<Result<_>>()? };
        self.push_capturing(op, &[selector.as_selector()], &captured)
    }

    pub fn while_loop<'t>(
        &'t self,
        initial: &[Tensor<'t>],
        condition: impl FnOnce(&[Tensor<'t>]) -> Tensor<'t>,
        body: impl FnOnce(&[Tensor<'t>]) -> Vec<Tensor<'t>>,
    ) -> Vec<Tensor<'t>> {
        self.attempt_all(initial.len(), || {
            let shapes: Vec<_> = initial.iter().map(|tensor| tensor.shape()).collect();
            let condition = self.trace(&shapes, |state| Ok(vec![condition(state)]))?;
            self.while_traced(initial, &condition, &self.trace(&shapes, |state| Ok(body(state)))?)
        })
    }

    /// Runs `body(i, state)` for the `s32` scalars `i` in `0..count`.
    pub fn for_loop<'t>(
        &'t self,
        count: impl Operand<'t>,
        initial: &[Tensor<'t>],
        body: impl FnOnce(Tensor<'t>, &[Tensor<'t>]) -> Vec<Tensor<'t>>,
    ) -> Vec<Tensor<'t>> {
        let initial = [&[self.scalar(S32, 0)], initial].concat();
        let step =
            |state: &[Tensor<'t>]| [vec![state[0] + 1], body(state[0], &state[1..])].concat();
        self.while_loop(&initial, |state| state[0].less(count), step).split_off(1)
    }

    /// Runs only the branch that a `pred[]` picks.
    pub fn if_else<'t>(
        &'t self,
        condition: Tensor<'t>,
        then: impl FnOnce() -> Vec<Tensor<'t>>,
        otherwise: impl FnOnce() -> Vec<Tensor<'t>>,
    ) -> Vec<Tensor<'t>> {
        let mut count = 0;
        let then = self.trace(&[], |_| Ok(then()).inspect(|results| count = results.len()));
        self.attempt_all(count, || {
            self.case(condition, &[then?, self.trace(&[], |_| Ok(otherwise()))?])
        })
    }
}

impl Tensor<'_> {
    /// A `pred` as the number of a branch, the true one being first.
    pub(crate) fn as_selector(self) -> Self {
        if self.element() == Pred { (!self).convert(S32) } else { self }
    }
}
