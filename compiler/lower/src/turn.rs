//! Stores arrays of short rows by columns, where the nests that use them gain from it.
//!
//! A row of five channels leaves lanes idle, and its sum or its maximum has to cross them. Once the
//! array is turned, a vector holds one channel of many rows, and neither happens.

use crate::Options;
use crate::index::Atom;
use crate::memory::{Access, BufferId, Storage, Turn, levels};
use crate::nest::Nest;
use crate::program::{Phase, Program, Step, all_steps, distinct, kernels_mut};
use crate::schedule::Estimator;
use firnc_base::{ElementType::F32, Shape, Target};
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::BTreeMap;

/// Rows of this many vectors waste too little to be worth turning.
const LONG_ROW_VECTORS: usize = 3;
/// Estimates are rough, so that of a nest with a turned array is multiplied by this.
const DOUBT: f64 = 1.08;
/// Turning changes how weights are packed, and so may cost each version of a model its own copy.
const MOST_WEIGHT_BYTES: usize = 32 << 10;
/// Bounds the search, which schedules a nest anew for each of its arrays.
const MOST_ARRAYS: usize = 16;

type Turns = BTreeMap<BufferId, Turn>;

pub(crate) fn narrow_arrays(program: &mut Program, target: &Target, options: &Options) {
    let (fixed, buffers) = (fixed_buffers(program, options), &mut program.buffers);
    let mut nests = Vec::new();
    for phase in kernels_mut(&mut program.steps).into_iter().flat_map(|it| &mut it.phases) {
        let repeats = phase.repeats();
        nests.extend(phase.nests_mut().into_iter().zip(repeats));
    }
    let (mut turns, mut users) = (Turns::new(), FxHashMap::<_, Vec<_>>::default());
    for (position, (nest, _)) in nests.iter().enumerate() {
        for buffer in arrays(nest).into_iter().filter(|buffer| !fixed.contains(buffer)) {
            if matches!(buffers[buffer].storage, Storage::Temporary | Storage::Local) {
                turns.extend(turn_for(&buffers[buffer].shape, target).map(|turn| (buffer, turn)));
                users.entry(buffer).or_default().push(position);
            }
        }
    }
    turns.retain(|&buffer, &mut turn| {
        users[&buffer].iter().all(|&user| can_turn(nests[user].0, buffer, turn))
    });

    let estimator = Estimator::new(buffers, target, options);
    Judge { nests: &nests, users, estimator, known: FxHashMap::default() }.keep_gains(&mut turns);
    for (nest, _) in nests {
        apply(nest, &turns);
    }
    turns.into_iter().for_each(|(buffer, turn)| buffers.turn(buffer, turn));
}

/// Those that something other than a nest uses, or a nest that has to stay as it is.
fn fixed_buffers(
    Program { steps, buffers, .. }: &Program,
    options: &Options,
) -> FxHashSet<BufferId> {
    let most_bytes = if options.share_weights { 0 } else { MOST_WEIGHT_BYTES };
    let is_large = |it: &Access| {
        buffers.constant(it.buffer).is_some_and(|data| data.shape().bytes() > most_bytes)
    };
    let is_fixed = |nest: &&Nest| {
        arrays(nest).len() > MOST_ARRAYS
            || nest.pairs().is_some()
            || nest.reduced_loads().into_iter().any(is_large)
    };
    let in_phase = |phase: &Phase| match phase.nests() {
        nests if nests.is_empty() => phase.buffers(),
        nests => nests.into_iter().filter(is_fixed).flat_map(arrays).collect(),
    };
    let in_step = |step: &Step| match step {
        Step::Run(kernel) => kernel.phases.iter().flat_map(in_phase).collect(),
        _ => step.buffers(),
    };
    all_steps(steps).into_iter().flat_map(in_step).collect()
}

fn arrays(nest: &Nest) -> Vec<BufferId> {
    distinct(nest.accesses().map(|access| access.buffer))
}

/// The rows are the dimension that fills vectors best, of those with only short ones after them.
fn turn_for(shape: &Shape, target: &Target) -> Option<Turn> {
    let lanes = target.lanes(shape.element).min(target.lanes(F32));
    let dims = levels(shape);
    let first = dims.iter().rposition(|&dim| dim >= LONG_ROW_VECTORS * lanes).unwrap_or(0);
    let filled = |at: usize| dims[at] as f64 / dims[at].next_multiple_of(lanes) as f64;
    let places = (first..dims.len().saturating_sub(1)).filter(|&at| lanes > 1 && dims[at] >= lanes);
    let at = places.max_by(|&a, &b| filled(a).total_cmp(&filled(b)))?;
    let [blocks, columns] = [&dims[..at], &dims[at + 1..]].map(|dims| dims.iter().product());
    Some(Turn::new([blocks, dims[at], columns], lanes))
}

/// Whether a nest would find its elements with no more divisions than it has.
fn can_turn(nest: &Nest, buffer: BufferId, turn: Turn) -> bool {
    let divisions = |nest: &Nest| {
        let accesses = nest.accesses().filter(|access| access.buffer == buffer);
        let terms = accesses.flat_map(|access| access.offset.terms());
        terms.filter(|term| matches!(term.0, Atom::Quotient(..))).count()
    };
    let mut turned = nest.clone();
    apply(&mut turned, &Turns::from([(buffer, turn)]));
    divisions(&turned) <= divisions(nest)
}

fn apply(nest: &mut Nest, turns: &Turns) {
    if !nest.accesses().any(|access| turns.contains_key(&access.buffer)) {
        return;
    }
    nest.split_for(|nest| {
        nest.accesses().find_map(|it| turns.get(&it.buffer)?.access(it).offset.helpful_split())
    });
    for access in nest.accesses_mut() {
        if let Some(turn) = turns.get(&access.buffer) {
            *access = turn.access(access);
        }
    }
    // Axes go in the order of the stores, but none may pass a serial one.
    if let Some(store) = nest.stores.iter().find(|it| turns.contains_key(&it.to.buffer))
        && nest.serial.is_empty()
    {
        store.to.offset.sort_by_stride(&mut nest.axes);
    }
}

struct Judge<'a> {
    /// Each with how often it runs.
    nests: &'a [(&'a mut Nest, i64)],
    users: FxHashMap<BufferId, Vec<usize>>,
    estimator: Estimator<'a>,
    /// The cycles of a nest, by which of its arrays are turned.
    known: FxHashMap<(usize, Vec<BufferId>), f64>,
}

impl Judge<'_> {
    /// One array gains only if its neighbours are turned too. So all start turned, and are turned
    /// back: first one by one, and then by whole groups.
    fn keep_gains(&mut self, turns: &mut Turns) {
        let mut pending = Vec::from_iter(turns.keys().copied());
        while let Some(buffer) = pending.pop() {
            if turns.contains_key(&buffer) && self.turn_back(&[buffer], turns) {
                pending.extend(self.neighbours(buffer, turns));
            }
        }
        let mut seen = FxHashSet::default();
        for first in Vec::from_iter(turns.keys().copied()) {
            let (mut group, mut pending) = (Vec::new(), vec![first]);
            while let Some(buffer) = pending.pop() {
                if seen.insert(buffer) {
                    group.push(buffer);
                    pending.extend(self.neighbours(buffer, turns));
                }
            }
            self.turn_back(&group, turns);
        }
    }

    /// The turned arrays that share a nest with one.
    fn neighbours(&self, buffer: BufferId, turns: &Turns) -> Vec<BufferId> {
        self.users[&buffer].iter().flat_map(|&user| self.turned_in(user, turns)).collect()
    }

    fn turned_in(&self, nest: usize, turns: &Turns) -> Vec<BufferId> {
        arrays(self.nests[nest].0).into_iter().filter(|it| turns.contains_key(it)).collect()
    }

    /// Takes a group out of `turns` if it gains nothing, and says whether it did.
    fn turn_back(&mut self, group: &[BufferId], turns: &mut Turns) -> bool {
        let users = distinct(group.iter().flat_map(|buffer| self.users[buffer].iter().copied()));
        let mut cycles =
            |turns: &Turns| users.iter().map(|&user| self.cycles(user, turns)).sum::<f64>();
        let turned = cycles(turns);
        let removed = Vec::from_iter(group.iter().filter_map(|it| turns.remove_entry(it)));
        let is_useless = cycles(turns) <= turned;
        if !is_useless {
            turns.extend(removed);
        }
        is_useless
    }

    fn cycles(&mut self, nest: usize, turns: &Turns) -> f64 {
        let turned = self.turned_in(nest, turns);
        let doubt = if turned.is_empty() { 1.0 } else { DOUBT };
        *self.known.entry((nest, turned)).or_insert_with(|| {
            let (mut nest, repeats) = (self.nests[nest].0.clone(), self.nests[nest].1);
            apply(&mut nest, turns);
            doubt * self.estimator.cycles(nest) * repeats as f64
        })
    }
}
