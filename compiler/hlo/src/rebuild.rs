//! Copies a computation with changes, an instruction at a time.

use crate::{Builder, Computation, Inst, Op, Value};
use firnc_base::Result;
use rustc_hash::FxHashMap;

pub struct Rebuild<'a> {
    pub old: &'a Computation,
    pub new: Builder,
    copies: FxHashMap<Value, Value>,
}

impl<'a> Rebuild<'a> {
    pub fn new(old: &'a Computation) -> Self {
        Self { old, new: Builder::new(), copies: FxHashMap::default() }
    }

    /// Whether these old values all have new ones by now.
    pub fn has(&self, old: &[Value]) -> bool {
        old.iter().all(|value| self.copies.contains_key(value))
    }

    pub fn map(&self, old: &[Value]) -> Vec<Value> {
        old.iter().map(|value| self.copies[value]).collect()
    }

    /// What is built next comes from the same node as `inst`.
    pub fn on_behalf_of(&mut self, inst: Inst) -> &mut Builder {
        self.new.set_origin(self.old[inst].origin.clone());
        &mut self.new
    }

    pub fn define(&mut self, old: impl IntoIterator<Item = Value>, new: Vec<Value>) {
        self.copies.extend(old.into_iter().zip(new));
    }

    /// Puts `op`, on new operands, in the place of `inst`.
    pub fn replace(&mut self, inst: Inst, op: Op, operands: &[Value]) -> Result<()> {
        let new = self.on_behalf_of(inst).push(op, operands)?;
        self.define(self.old.values(inst), self.new.values(new).collect());
        Ok(())
    }

    /// Keeps an instruction. If it is control flow, each region in turn goes through `transform`.
    pub fn keep(
        &mut self,
        inst: Inst,
        mut transform: impl FnMut(&Computation) -> Result<Computation>,
    ) -> Result<()> {
        let mut op = self.old[inst].op.clone();
        if op.is_control_flow() {
            op = op.map_regions(|region| Ok(transform(region)?.into()))?;
        }
        self.replace(inst, op, &self.map(&self.old[inst].operands))
    }

    pub fn finish(self) -> Computation {
        let results = self.map(self.old.results());
        self.new.finish(results)
    }
}
