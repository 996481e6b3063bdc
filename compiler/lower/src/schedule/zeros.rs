//! Which products skip the steps at which their data is zero.
//!
//! After a ReLU about half of the weights would only be multiplied by zero. Finite weights then add
//! nothing, so they are not fetched. A single row takes as long as its weights take to arrive, and
//! so always gains. [`super::sparse_rows`] is for more rows.

use crate::memory::Buffers;
use crate::nest::{Nest, Term, TermId, volume};
use crate::program::Schedule;
use firnc_base::Target;

/// A step of fewer vectors than this would wait for the one before it.
const LEAST_VECTORS: i64 = 4;
/// With fewer steps, the branch that ends them costs more than is saved.
const LEAST_STEPS: i64 = 48;

/// The loads of the data and of the weights, if the product is the same without the data's zeros.
pub(super) fn factors(nest: &Nest, buffers: &Buffers) -> Option<[TermId; 2]> {
    let (&step, [a, b]) = (nest.reduced_axes().last()?, nest.factors()?);
    let (Term::Load(first), Term::Load(_)) = (nest.term(a), nest.term(b)) else { return None };
    let (data, weights) = if buffers.constant(first.buffer).is_some() { (b, a) } else { (a, b) };
    let from = nest.load(data);
    (buffers.constant(from.buffer).is_none()
        && !from.offset.is_steered()
        && from.offset.stride(step) == Some(1)
        && buffers.constant(nest.load(weights).buffer)?.is_finite())
    .then_some([data, weights])
}

/// Whether a tile is one row of the data.
pub(super) fn is_one_row(nest: &Nest, schedule: &Schedule, data: TermId) -> bool {
    let offset = &nest.load(data).offset;
    [schedule.row, schedule.vector].iter().flatten().all(|&axis| !offset.mentions(axis))
        && (schedule.reduced_lanes, schedule.unrolled) == (1, 0)
        && nest.pairs().is_none()
}

/// Whether it is likely to pay for one row.
pub(super) fn pays(nest: &Nest, schedule: &Schedule, target: &Target) -> bool {
    let is_long = volume(nest.reduced_axes().last()) >= LEAST_STEPS;
    (nest.axes.len() == 1 && is_long && target.vector_bytes > 0)
        && schedule.accumulators_across() >= LEAST_VECTORS
}
