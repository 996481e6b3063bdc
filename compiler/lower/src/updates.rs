//! Computes the updates of a scatter as it takes them, so that they never exist whole. A sum of
//! gathered rows by segments, as in a graph network or a bag of embeddings, is then one pass.

use crate::index::Index;
use crate::memory::{Access, BufferId, Buffers, extents};
use crate::nest::{Nest, TermId};
use crate::program::{Kernel, Phase, Program, Step, count_users};
use rustc_hash::FxHashMap;

/// A scatter runs on one thread, so a longer formula is better off in a nest of its own.
const MOST_COST: usize = 12;
/// So is one for shorter rows, where a scatter would leave most lanes idle.
const LEAST_ROW: i64 = 8;
/// How many steps back the updates are looked for. What they are scattered into comes between.
const MOST_DISTANCE: usize = 4;

pub(crate) fn inline(program: &mut Program) {
    let users = count_users(&program.steps);
    block(&mut program.steps, &program.buffers, &users);
}

fn block(steps: &mut Vec<Step>, buffers: &Buffers, users: &FxHashMap<BufferId, usize>) {
    for mut step in std::mem::take(steps) {
        step.blocks_mut().into_iter().for_each(|inner| block(inner, buffers, users));
        if let Step::Run(Kernel { phases, insts, .. }) = &mut step
            && let [Phase::Nest(scatter)] = &mut phases[..]
            && let Some(load) = updates(scatter)
            && let buffer = scatter.load(load).buffer
            && (buffers.is_temporary(buffer) && users[&buffer] == 2)
            && scatter.reads().filter(|&read| read == buffer).count() == 1
            && let Some((position, source)) = source(steps, scatter, buffer)
        {
            compute_in_place_of(scatter, load, source);
            let Step::Run(kernel) = steps.remove(position) else { unreachable!("it has a nest") };
            insts.splice(..0, kernel.insts);
        }
        steps.push(step);
    }
}

/// The load of the updates, if a nest scatters long rows.
fn updates(nest: &Nest) -> Option<TermId> {
    let ([store], Some(&row)) = (&nest.stores[..], nest.axes.last()) else { return None };
    let is_scatter = store.to.offset.is_steered() && !nest.serial.is_empty();
    (is_scatter && !nest.serial.contains(&row) && row.extent >= LEAST_ROW).then_some(())?;
    let is_update = |it: &Access| it.offset.mentions(row) && !it.offset.is_steered();
    nest.loads().find(|load| is_update(load.1)).map(|load| load.0)
}

/// The step that fills `buffer` by a short formula, if that can wait until the scatter runs.
fn source<'a>(steps: &'a [Step], scatter: &Nest, buffer: BufferId) -> Option<(usize, &'a Nest)> {
    let mut written = vec![scatter.stores[0].to.buffer];
    for (position, step) in steps.iter().enumerate().rev().take(MOST_DISTANCE) {
        match step {
            Step::Copy { to, .. } => written.push(*to),
            Step::Run(kernel) => written.extend(kernel.phases.iter().flat_map(Phase::writes)),
            _ => return None,
        }
        if let Step::Run(kernel) = step
            && let [Phase::Nest(nest)] = &kernel.phases[..]
            && let [store] = &nest.stores[..]
            && store.to == Access::dense(buffer, &nest.axes)
        {
            let is_short = nest.reduction.is_none() && nest.cost(&nest.epilogue()) <= MOST_COST;
            let can_wait = nest.reads().all(|read| !written.contains(&read));
            return (is_short && can_wait).then_some((position, nest));
        }
    }
    None
}

fn compute_in_place_of(scatter: &mut Nest, load: TermId, source: &Nest) {
    let at = scatter.load(load).offset.coordinates(&extents(&source.axes));
    let axis =
        |var| -> Option<Index> { Some(at[source.axes.iter().position(|&it| it == var)?].clone()) };
    let mut formula = source.clone();
    let value = formula.stores.remove(0).value;
    scatter.rewrite(|new, id, term, element| match id == load {
        true => {
            let copied = new
                .copy_terms(&formula, axis, |new, id, it| Some(new.term(it, source.element(id))));
            copied.expect("every term is made").term(value)
        }
        false => new.term(term, element),
    });
    scatter.remove_quotients();
}
