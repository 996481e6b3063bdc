//! Merges neighbouring nests over the same box into one that stores several values.
//!
//! Fusion stores a value that has several users. Where they all want just its own element, as the
//! rounds of a random number generator or the gates of a recurrent cell do, it stays in a register.
//! Reductions of the same elements, such as a mean and a maximum, share one pass over them.

use crate::index::{Index, gcd};
use crate::memory::{Access, BufferId, Buffers, extents};
use crate::nest::{MAX_STORES, Nest, NestBuilder, Reduction, Store, Term};
use crate::program::{Kernel, Phase, Program, Step, count_users};
use itertools::Itertools;
use rustc_hash::FxHashMap;

/// Bounds the size of a kernel's code.
const MAX_TERMS: usize = 400;
/// Each result of a reduction needs accumulators of its own.
const MAX_RESULTS: i64 = 3;

struct Merger<'a> {
    buffers: &'a Buffers,
    users: FxHashMap<BufferId, usize>,
}

pub(crate) fn nests(program: &mut Program) {
    let users = count_users(&program.steps);
    Merger { buffers: &program.buffers, users }.block(&mut program.steps);
}

fn only_nest(kernel: &Kernel) -> Option<&Nest> {
    match &kernel.phases[..] {
        [Phase::Nest(nest)] if nest.serial.is_empty() => Some(nest),
        _ => None,
    }
}

impl Merger<'_> {
    fn block(&mut self, steps: &mut Vec<Step>) {
        for mut step in std::mem::take(steps) {
            step.blocks_mut().into_iter().for_each(|block| self.block(block));
            if let (Some(Step::Run(first)), Step::Run(second)) = (steps.last_mut(), &mut step)
                && let Some(merged) = self.merge(first, second)
            {
                first.phases = vec![Phase::Nest(merged)];
                first.insts.append(&mut second.insts);
            } else {
                steps.push(step);
            }
        }
    }

    fn merge(&mut self, first: &Kernel, second: &Kernel) -> Option<Nest> {
        let (a, b) = (only_nest(first)?, only_nest(second)?);
        let [earlier, later] = [first, second].map(|kernel| kernel.phases[0].buffers());
        let shared: Vec<_> = earlier.into_iter().filter(|buffer| later.contains(buffer)).collect();
        let is_array = |&id: &BufferId| {
            self.buffers.constant(id).is_none()
                && self.buffers[id].shape.count() as i64 >= a.points()
        };
        (shared.iter().any(is_array) && fit_together(a, b)).then_some(())?;

        let mut merged = joined(a, b)?;
        // Reductions gain only by the loads that they share. Products have tiles to themselves.
        let [all, first_loads, second_loads] = [&merged, a, b].map(Nest::reduced_loads);
        let shares = all.len() == first_loads.len().max(second_loads.len());
        (shares && all.iter().all(|it| self.buffers.constant(it.buffer).is_none())).then_some(())?;
        let is_only_passed_on = |buffer| {
            let is_read = b.loads().any(|(_, load)| load.buffer == buffer);
            is_read && shared.contains(&buffer) && self.users[&buffer] == 2
        };
        merged.stores.retain(|it| {
            !(self.buffers.is_temporary(it.to.buffer) && is_only_passed_on(it.to.buffer))
        });
        let is_sound = !merged.stores.iter().any(|store| overwrites_another_point(&merged, store))
            && merged.stores.iter().array_combinations().all(|[x, y]| are_apart(&x.to, &y.to));
        (is_sound && (1..=MAX_STORES).contains(&merged.stores.len())).then_some(())?;
        shared.iter().for_each(|buffer| *self.users.entry(*buffer).or_default() -= 1);
        Some(merged)
    }
}

fn fit_together(a: &Nest, b: &Nest) -> bool {
    extents(&a.axes) == extents(&b.axes)
        && extents(a.reduced_axes()) == extents(b.reduced_axes())
        && a.reduction.is_some() == b.reduction.is_some()
        && a.results() + b.results() <= MAX_RESULTS
        && a.terms.len() + b.terms.len() <= MAX_TERMS
}

/// Stores that may overlap must stay in order: all of the first before the second. Those of one
/// buffer are merged only if they take turns along it.
fn are_apart(x: &Access, y: &Access) -> bool {
    let period = x.offset.terms().iter().fold(0, |period, term| gcd(period, term.1));
    let distance = (x.offset.constant() - y.offset.constant()).abs();
    x.buffer != y.buffer
        || (x.offset.terms() == y.offset.terms()
            && (1..period.min(MAX_STORES as i64)).contains(&distance))
}

fn overwrites_another_point(nest: &Nest, store: &Store) -> bool {
    nest.loads().any(|(_, load)| load.buffer == store.to.buffer && *load != store.to)
}

/// What the second loads from a buffer of the first must be just what was stored, and must not be
/// needed before its reduction has ended.
fn joined(a: &Nest, b: &Nest) -> Option<Nest> {
    let (mut builder, mut reduction) = (NestBuilder::beside(a, &a.axes), None::<Reduction>);
    let count = |nest: &Nest| nest.results() as usize;
    let axes = |nest: &Nest| [&nest.axes[..], nest.reduced_axes()].concat();
    for (nest, earlier) in [(a, 0), (b, count(a))] {
        let own = axes(nest);
        let axis = |var| Some(Index::from(axes(a)[own.iter().position(|&axis| axis == var)?]));
        let parts = nest.reduction.iter().flat_map(|it| [&it.initial, &it.elements, &it.combined]);
        let early = nest.closure(parts.flatten().copied());
        let copied = builder.copy_terms(nest, axis, |builder, id, term| {
            let term = match term {
                Term::Load(from)
                    if let Some(store) =
                        builder.stores().iter().find(|it| it.to.buffer == from.buffer) =>
                {
                    return (store.to == from && !early.contains(&id)).then_some(store.value);
                }
                Term::Reduced(result) => Term::Reduced(earlier + result),
                // A combiner takes all the accumulators, and then all the elements.
                Term::Operand(at) => Term::Operand(
                    at / count(nest) * (count(a) + count(b)) + earlier + at % count(nest),
                ),
                term => term,
            };
            Some(builder.term(term, nest.element(id)))
        })?;
        if let Some(part) = &nest.reduction {
            let axes = a.reduced_axes().to_vec();
            let all = reduction.get_or_insert(Reduction { axes, ..Reduction::default() });
            all.initial.extend(part.initial.iter().map(|&id| copied.term(id)));
            all.elements.extend(part.elements.iter().map(|&id| copied.term(id)));
            all.combined.extend(part.combined.iter().map(|&id| copied.term(id)));
        }
    }
    if let Some(reduction) = reduction {
        builder.reduce(reduction);
    }
    Some(builder.finish())
}
