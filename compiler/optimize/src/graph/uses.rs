//! Counts the uses of instructions in a computation that is still growing.

use firnc_hlo::{Computation, Inst};

/// Only an instruction that is in use counts as using its operands.
#[derive(Default)]
pub(super) struct UseCounts {
    counts: Vec<usize>,
    /// Instructions that may have fallen out of use.
    suspects: Vec<Inst>,
}

impl UseCounts {
    /// Starts to count the newest instruction, which nothing uses yet.
    pub(super) fn push(&mut self, inst: Inst) {
        self.counts.push(0);
        self.suspects.push(inst);
    }

    pub(super) fn of(&self, inst: Inst) -> usize {
        self.counts[inst.index()]
    }

    pub(super) fn retain(&mut self, computation: &Computation, inst: Inst, count: usize) {
        let (mut next, mut pending) = (Some((inst, count)), Vec::new());
        while let Some((inst, count)) = next {
            if self.of(inst) == 0 && count > 0 {
                pending.extend(computation[inst].operands.iter().map(|operand| (operand.inst, 1)));
            }
            self.counts[inst.index()] += count;
            next = pending.pop();
        }
    }

    pub(super) fn release(&mut self, computation: &Computation, inst: Inst) {
        let (mut next, mut pending) = (Some(inst), Vec::new());
        while let Some(inst) = next {
            self.counts[inst.index()] -= 1;
            if self.of(inst) == 0 {
                pending.extend(computation[inst].operands.iter().map(|operand| operand.inst));
                self.suspects.push(inst);
            }
            next = pending.pop();
        }
    }

    /// The instructions that were made or released since the last call, and are now unused.
    pub(super) fn take_unused(&mut self) -> impl Iterator<Item = Inst> {
        self.suspects.drain(..).filter(|inst| self.counts[inst.index()] == 0)
    }
}

/// For each result of each instruction of a finished computation.
pub(super) fn count_uses(computation: &Computation) -> Vec<Vec<usize>> {
    let mut uses: Vec<_> =
        computation.insts().map(|inst| vec![0; computation[inst].shapes.len()]).collect();
    let operands = computation.insts().flat_map(|inst| &computation[inst].operands);
    for value in operands.chain(computation.results()) {
        uses[value.inst.index()][value.result as usize] += 1;
    }
    uses
}
