//! Who reads each value.

use crate::{Computation, Inst, Value};

/// A side table of one computation.
pub struct Users {
    /// Where each instruction's values start in the two tables below, and where the last's end.
    starts: Vec<usize>,
    users: Vec<Vec<Inst>>,
    is_result: Vec<bool>,
}

impl Users {
    pub fn new(computation: &Computation) -> Self {
        let mut starts = vec![0];
        for inst in computation.insts() {
            starts.push(starts[inst.index()] + computation[inst].shapes.len());
        }
        let count = starts[computation.len()];
        let (users, is_result) = (vec![Vec::new(); count], vec![false; count]);
        let mut table = Self { starts, users, is_result };
        for inst in computation.insts() {
            for &operand in &computation[inst].operands {
                let slot = table.slot(operand);
                if table.users[slot].last() != Some(&inst) {
                    table.users[slot].push(inst);
                }
            }
        }
        for &result in computation.results() {
            let slot = table.slot(result);
            table.is_result[slot] = true;
        }
        table
    }

    fn slot(&self, value: Value) -> usize {
        self.starts[value.inst.index()] + value.result as usize
    }

    /// The instructions that read `value`, in order, each once.
    pub fn of(&self, value: Value) -> &[Inst] {
        &self.users[self.slot(value)]
    }

    /// Whether the computation gives `value`.
    pub fn is_result(&self, value: Value) -> bool {
        self.is_result[self.slot(value)]
    }

    pub fn is_used(&self, value: Value) -> bool {
        self.is_result(value) || !self.of(value).is_empty()
    }

    /// The one instruction that reads `value`, if nothing else needs it.
    pub fn sole(&self, value: Value) -> Option<Inst> {
        match self.of(value) {
            &[user] if !self.is_result(value) => Some(user),
            _ => None,
        }
    }
}
