//! Which products skip the steps at which their data is zero.
//!
//! A single row takes as long as its weights take to arrive. After a ReLU about half of them would
//! only be multiplied by zero. Finite weights then add nothing, so they are not fetched.

use crate::memory::{BufferId, Buffers};
use crate::nest::{Nest, Term, TermId, volume};
use crate::program::{Phase, Program, Schedule, all_kernels};
use firnc_base::{BinaryOp, Target};
use firnc_hlo::Op;
use rustc_hash::FxHashSet;

/// A step of fewer vectors than this would wait for the one before it.
const LEAST_VECTORS: i64 = 4;
/// With fewer steps, the branch that ends them costs more than is saved.
const LEAST_STEPS: i64 = 48;

/// The buffers that are filled by a ReLU, or by a copy of one that is.
pub(super) fn rectified(program: &Program) -> FxHashSet<BufferId> {
    let mut buffers = FxHashSet::default();
    let phases = all_kernels(&program.steps).into_iter().flat_map(|kernel| &kernel.phases);
    for nest in phases.flat_map(Phase::nests) {
        for store in &nest.stores {
            match is_rectified(nest, store.value, &buffers) {
                true => buffers.insert(store.to.buffer),
                false => buffers.remove(&store.to.buffer),
            };
        }
    }
    buffers
}

pub(super) fn is_rectified(nest: &Nest, id: TermId, known: &FxHashSet<BufferId>) -> bool {
    let any = |terms: &[TermId]| terms.iter().any(|&id| is_rectified(nest, id, known));
    match nest.term(id) {
        Term::Apply(Op::Binary(BinaryOp::Maximum), operands) => {
            operands.iter().any(|&id| *nest.term(id) == Term::Constant(0))
        }
        Term::Apply(Op::Binary(BinaryOp::Minimum), operands) => any(operands),
        Term::Load(access) => known.contains(&access.buffer),
        _ => false,
    }
}

/// The load of the data, if the tile is one row of a product with finite weights.
pub(super) fn skippable(nest: &Nest, schedule: &Schedule, buffers: &Buffers) -> Option<TermId> {
    let (&step, [a, b]) = (nest.reduced_axes().last()?, nest.factors()?);
    let (Term::Load(first), Term::Load(_)) = (nest.term(a), nest.term(b)) else { return None };
    let (data, weights) = if buffers.constant(first.buffer).is_some() { (b, a) } else { (a, b) };
    let (offset, weights) = (&nest.load(data).offset, buffers.constant(nest.load(weights).buffer)?);
    let is_one_row = !offset.is_steered()
        && buffers.constant(nest.load(data).buffer).is_none()
        && [schedule.row, schedule.vector].iter().flatten().all(|&axis| !offset.mentions(axis));
    (is_one_row
        && offset.stride(step) == Some(1)
        && (schedule.reduced_lanes, schedule.unrolled) == (1, 0)
        && nest.pairs().is_none()
        && weights.numbers().all(|weight| weight.to_complex().is_finite()))
    .then_some(data)
}

/// Whether it is likely to pay.
pub(super) fn pays(nest: &Nest, schedule: &Schedule, target: &Target) -> bool {
    let is_long = volume(nest.reduced_axes().last()) >= LEAST_STEPS;
    (nest.axes.len() == 1 && is_long && target.vector_bytes > 0)
        && schedule.accumulators_across() >= LEAST_VECTORS
}
