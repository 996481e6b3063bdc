//! Copying a computation with changes.

use firnc_hlo::{Builder, Computation, Instruction, Value};
use std::collections::BTreeMap;

#[derive(Default)]
pub(super) struct Copier {
    pub builder: Builder,
    pub copies: BTreeMap<Value, Value>,
}

impl Copier {
    pub(super) fn find(&self, values: &[Value]) -> Vec<Value> {
        values.iter().map(|value| self.copies[value]).collect()
    }

    /// What is built next comes from the same node as `instruction`.
    pub(super) fn on_behalf_of(&mut self, instruction: &Instruction) -> &mut Builder {
        self.builder.set_origin(instruction.origin.clone());
        &mut self.builder
    }

    pub(super) fn finish(self, original: &Computation) -> Computation {
        let results = self.find(original.results());
        self.builder.finish(results)
    }
}
