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
    for view in program.views.values_mut().flat_map(FxHashMap::values_mut) {
        view.buffer = *homes.get(&view.buffer).unwrap_or(&view.buffer);
    }
}

/// Pairs of a buffer that a kernel writes, and one that it then reads only for the same element.
fn replacements(kernel: &Kernel, buffers: &Buffers) -> Vec<(BufferId, BufferId)> {
    let writes = Vec::from_iter(kernel.phases.iter().flat_map(Phase::writes));
    let count = |among: &[BufferId], buffer| among.iter().filter(|&&other| other == buffer).count();
    let mut pairs = Vec::new();
    let phases = kernel.phases.iter().enumerate();
    for (at, nest) in phases.flat_map(|(at, it)| it.nests().into_iter().map(move |it| (at, it))) {
        let ([store], body) = (&nest.stores[..], nest.body()) else { continue };
        let reads = Vec::from_iter(kernel.phases[at..].iter().flat_map(Phase::reads));
        for (id, load) in nest.loads() {
            let (new, old) = (store.to.buffer, load.buffer);
            let [written, read] = [new, old].map(|buffer| &buffers[buffer].shape);
            let is_alike = load.offset == store.to.offset
                && buffers[new].turn == buffers[old].turn
                && (written.element, written.count()) == (read.element, read.count());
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

/// Which parts of the arena are in use when, as a segment tree over the steps. A claim thus costs
/// the same however long the buffer lives. Node `n` has the halves `2n` and `2n + 1`.
struct Occupancy {
    /// For each node, what was claimed for all of its steps at once.
    throughout: Vec<Ranges>,
    /// For each node, what was claimed at it or below it.
    within: Vec<Ranges>,
}

impl Occupancy {
    fn new(steps: usize) -> Self {
        let nodes = vec![Ranges::default(); 2 * steps.next_power_of_two()];
        Self { throughout: nodes.clone(), within: nodes }
    }

    fn claim(&mut self, steps: RangeInclusive<usize>, bytes: usize) -> usize {
        let (inside, across) = self.nodes(steps);
        let (mut offset, mut tried) = (0, None);
        while tried.replace(offset) != Some(offset) {
            let below = inside.iter().map(|&node| &self.within[node]);
            let taken = below.chain(across.iter().map(|&node| &self.throughout[node]));
            offset = taken.fold(offset, |offset, ranges| ranges.gap(offset, bytes));
        }
        inside.iter().for_each(|&node| self.throughout[node].add(offset, offset + bytes));
        inside
            .iter()
            .chain(&across)
            .for_each(|&node| self.within[node].add(offset, offset + bytes));
        offset
    }

    /// The fewest nodes that make up `steps`, and the nodes that hold its first or its last step.
    fn nodes(&self, steps: RangeInclusive<usize>) -> (Vec<usize>, Vec<usize>) {
        let leaves = self.within.len() / 2;
        let [first, last] = [leaves + steps.start(), leaves + steps.end()];
        let (mut inside, mut start, mut end) = (Vec::new(), first, last + 1);
        while start < end {
            inside.extend((start % 2 == 1).then_some(start));
            inside.extend((end % 2 == 1).then_some(end - 1));
            (start, end) = (start.div_ceil(2), end / 2);
        }
        (inside, (0..=leaves.ilog2()).flat_map(|up| [first >> up, last >> up]).collect())
    }
}

/// Starts and ends: sorted, and merged where they touch.
#[derive(Clone, Default)]
struct Ranges(Vec<(usize, usize)>);

impl Ranges {
    /// The lowest offset from `offset` on with `bytes` free.
    fn gap(&self, mut offset: usize, bytes: usize) -> usize {
        for &(start, end) in &self.0[self.0.partition_point(|range| range.1 <= offset)..] {
            if start >= offset + bytes {
                break;
            }
            offset = end;
        }
        offset
    }

    fn add(&mut self, start: usize, end: usize) {
        let touched =
            self.0.partition_point(|it| it.1 < start)..self.0.partition_point(|it| it.0 <= end);
        let widen = |(start, end): (usize, usize), it: &(_, _)| (start.min(it.0), end.max(it.1));
        let merged = self.0[touched.clone()].iter().fold((start, end), widen);
        self.0.splice(touched, [merged]);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_claim_gets_the_lowest_gap() {
        const STEPS: usize = 37;
        let (mut taken, mut earlier) = (Occupancy::new(STEPS), Vec::<[usize; 4]>::new());
        for n in 0..300 {
            let (first, bytes) = (n * 11 % STEPS, 1 + n * n % 5);
            let last = first + n * n * n % 23 % (STEPS - first);
            let is_free = |offset: &usize| {
                earlier.iter().all(|&[born, dead, start, end]| {
                    dead < first || last < born || end <= *offset || offset + bytes <= start
                })
            };
            let offset = taken.claim(first..=last, bytes);
            assert_eq!(Some(offset), (0..=offset).find(is_free), "claim {n}");
            earlier.push([first, last, offset, offset + bytes]);
        }
    }
}
