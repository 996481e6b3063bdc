//! Lays out the temporary buffers in one block of scratch memory, by their lifetimes.

use crate::memory::{BufferId, Buffers, Storage};
use crate::program::{
    Kernel, Phase, Program, Step, all_kernels, all_steps, distinct, for_each_step,
};
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::BTreeMap;
use std::ops::RangeInclusive;

/// Buffers start on cache lines.
const ALIGNMENT: usize = 64;

pub(crate) struct Arena {
    pub bytes: usize,
    pub slots: BTreeMap<BufferId, Slot>,
}

pub(crate) struct Slot {
    pub offset: usize,
    /// The first and the last kernel at which it is in use.
    pub kernels: RangeInclusive<usize>,
}

/// The first and the last step at which each buffer is in use, counting steps in text order.
#[derive(Default)]
struct Lifetimes {
    spans: BTreeMap<BufferId, (usize, usize)>,
    /// The buffers whose last use is in a loop that they come into from outside.
    repeated: FxHashSet<BufferId>,
    /// For each step, how many kernels come before it.
    kernels_before: Vec<usize>,
    kernels: usize,
}

impl Lifetimes {
    fn of(steps: &[Step]) -> Self {
        let mut lifetimes = Self::default();
        lifetimes.block(steps);
        lifetimes
    }

    /// Returns the buffers that the block uses.
    fn block(&mut self, steps: &[Step]) -> Vec<BufferId> {
        let mut all = Vec::new();
        for step in steps {
            let (start, mut used) = (self.kernels_before.len(), step.buffers());
            self.kernels_before.push(self.kernels);
            self.kernels += usize::from(matches!(step, Step::Run(_)));
            for &buffer in &used {
                self.spans.entry(buffer).or_insert((start, 0)).1 = start;
                self.repeated.remove(&buffer);
            }
            used.extend(step.blocks().into_iter().flat_map(|block| self.block(block)));
            if let Step::While { .. } = step {
                // What a loop finds when it starts, it may need again in any later trip.
                let end = self.kernels_before.len() - 1;
                for buffer in &used {
                    if let Some(span) = self.spans.get_mut(buffer).filter(|span| span.0 <= start) {
                        span.1 = end;
                        self.repeated.insert(*buffer);
                    }
                }
            }
            all.extend(used);
        }
        distinct(all)
    }
}

/// Lets a nest write over an operand that dies in it, where each element replaces itself. The
/// result then needs no memory of its own, and no cache lines either.
pub(crate) fn overwrite_dying_operands(program: &mut Program) {
    let Lifetimes { mut spans, repeated, .. } = Lifetimes::of(&program.steps);
    // Backwards, so that a chain of such nests that ends in a result is all computed there.
    let mut homes = FxHashMap::<BufferId, BufferId>::default();
    for (position, step) in all_steps(&program.steps).into_iter().enumerate().rev() {
        let Step::Run(kernel) = step else { continue };
        for (new, old) in replacements(kernel, &program.buffers) {
            let home = homes.get(&new).copied().unwrap_or(new);
            if spans[&home].0 == position
                && spans[&old].1 == position
                && !repeated.contains(&old)
                && !homes.contains_key(&old)
            {
                spans.insert(home, (spans[&old].0, spans[&home].1));
                homes.insert(old, home);
            }
        }
    }
    for_each_step(&mut program.steps, &mut |step| step.rename_buffers(&homes));
}

/// Pairs of a buffer that a kernel writes, and one that it reads only for the same element.
fn replacements(kernel: &Kernel, buffers: &Buffers) -> Vec<(BufferId, BufferId)> {
    let [reads, writes] =
        [Phase::reads, Phase::writes].map(|of| Vec::from_iter(kernel.phases.iter().flat_map(of)));
    let count = |among: &[BufferId], buffer| among.iter().filter(|&&other| other == buffer).count();
    let mut pairs = Vec::new();
    for nest in kernel.phases.iter().flat_map(Phase::nests) {
        let ([store], body) = (&nest.stores[..], nest.body()) else { continue };
        for (id, load) in nest.loads() {
            let (new, old) = (store.to.buffer, load.buffer);
            let is_alike =
                load.offset == store.to.offset && buffers[new].shape == buffers[old].shape;
            let is_writable = buffers.is_temporary(old) && buffers[new].storage != Storage::Local;
            if is_alike
                && !body.contains(&id)
                && is_writable
                && (count(&writes, new), count(&reads, old), count(&writes, old)) == (1, 1, 0)
            {
                pairs.push((new, old));
            }
        }
    }
    pairs
}

/// Places the largest buffers first, each in the lowest gap that is free for all of its life.
pub(crate) fn lay_out(program: &Program) -> Arena {
    let Lifetimes { spans, kernels_before, kernels, .. } = Lifetimes::of(&program.steps);
    let size = |buffer: BufferId| program.buffers[buffer].shape.bytes().next_multiple_of(ALIGNMENT);
    let mut order: Vec<_> =
        spans.into_iter().filter(|e| program.buffers.is_temporary(e.0)).collect();
    order.sort_by_key(|&(buffer, _)| std::cmp::Reverse(size(buffer)));

    let mut taken = Occupancy::new(kernels_before.len());
    let mut arena = Arena { bytes: 0, slots: BTreeMap::new() };
    for (buffer, (first, last)) in order {
        let offset = taken.claim(first..=last, size(buffer));
        let kernel = |step: usize| kernels_before[step].min(kernels.saturating_sub(1));
        arena.bytes = arena.bytes.max(offset + size(buffer));
        arena.slots.insert(buffer, Slot { offset, kernels: kernel(first)..=kernel(last) });
    }
    for hint in all_kernels(&program.steps).into_iter().flat_map(Kernel::hints) {
        arena.slots.insert(hint, Slot { offset: arena.bytes, kernels: 0..=kernels - 1 });
        arena.bytes += size(hint);
    }
    arena
}

/// For each step, the ranges of the arena that are in use: sorted, and merged where they touch.
struct Occupancy(Vec<Vec<(usize, usize)>>);

impl Occupancy {
    fn new(steps: usize) -> Self {
        Self(vec![Vec::new(); steps])
    }

    fn claim(&mut self, steps: RangeInclusive<usize>, bytes: usize) -> usize {
        let steps = &mut self.0[steps];
        let (mut offset, mut settled) = (0, false);
        while !settled {
            settled = true;
            for &(start, end) in steps.iter().flatten() {
                if start < offset + bytes && offset < end {
                    (offset, settled) = (end, false);
                }
            }
        }
        for ranges in steps {
            ranges
                .insert(ranges.partition_point(|range| range.0 < offset), (offset, offset + bytes));
            ranges.dedup_by(|next, kept| {
                let touches = kept.1 == next.0;
                kept.1 = if touches { next.1 } else { kept.1 };
                touches
            });
        }
        offset
    }
}
