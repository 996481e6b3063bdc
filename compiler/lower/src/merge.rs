//! Merges neighbouring elementwise nests over the same box into one that stores several values.
//!
//! Fusion stores a value that has several users. Where they all want just its own element, as the
//! rounds of a random number generator or the gates of a recurrent cell do, it stays in a register.

use crate::index::{Index, Var, gcd};
use crate::memory::{Access, BufferId, Buffers};
use crate::nest::{MAX_STORES, Nest, NestBuilder, Store, Term};
use crate::program::{Kernel, Phase, Program, Step, count_users};
use itertools::Itertools;
use rustc_hash::FxHashMap;

/// Bounds the size of a kernel's code.
const MAX_TERMS: usize = 400;

struct Merger<'a> {
    buffers: &'a Buffers,
    users: FxHashMap<BufferId, usize>,
}

pub(crate) fn elementwise_nests(program: &mut Program) {
    let users = count_users(&program.steps);
    Merger { buffers: &program.buffers, users }.block(&mut program.steps);
}

fn elementwise(kernel: &Kernel) -> Option<&Nest> {
    match &kernel.phases[..] {
        [Phase::Nest(nest)] if nest.reduction.is_none() && nest.serial.is_empty() => Some(nest),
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
        let (a, b) = (elementwise(first)?, elementwise(second)?);
        let [earlier, later] = [first, second].map(|kernel| kernel.phases[0].buffers());
        let shared: Vec<_> = earlier.into_iter().filter(|buffer| later.contains(buffer)).collect();
        let is_array = |&id: &BufferId| {
            self.buffers.constant(id).is_none()
                && self.buffers[id].shape.count() as i64 >= a.points()
        };
        (shared.iter().any(is_array) && fit_together(a, b)).then_some(())?;

        let mut builder = NestBuilder::default();
        let axes: Vec<_> = a.axes.iter().map(|axis| builder.axis(axis.extent as usize)).collect();
        append(&mut builder, a, &axes)?;
        append(&mut builder, b, &axes)?;
        let mut merged = builder.finish();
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
    let extent = |axis: &Var| axis.extent;
    a.axes.iter().map(extent).eq(b.axes.iter().map(extent))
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

/// Copies a nest in. What it loads from an earlier store's buffer must be just what was stored.
fn append(builder: &mut NestBuilder, nest: &Nest, axes: &[Index]) -> Option<()> {
    let axis = |var| Some(axes[nest.axes.iter().position(|&axis| axis == var)?].clone());
    let copied = builder.copy_terms(nest, axis, |builder, id, term| {
        let stored =
            |from: &Access| builder.stores().iter().find(|it| it.to.buffer == from.buffer).cloned();
        match &term {
            Term::Load(from) if let Some(store) = stored(from) => {
                (store.to == *from).then_some(store.value)
            }
            _ => Some(builder.term(term, nest.element(id))),
        }
    });
    copied.map(drop)
}
