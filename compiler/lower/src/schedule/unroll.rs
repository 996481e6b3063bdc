//! How much of a tile's reduction is written out in a row, and in how many sets of accumulators.

use crate::index::{Var, div_ceil};
use crate::memory::Access;
use crate::nest::{Nest, volume};
use crate::program::Schedule;
use firnc_base::{ElementType, Target};

/// Two multiply-add units with a latency of four need this many chains to stay busy.
const BUSY_ACCUMULATORS: i64 = 8;
/// The most steps of a reduction, over all accumulators, that are written out in a row.
const MAX_UNROLLED_STEPS: i64 = 144;
/// Only short axes, such as a window's, are unrolled.
pub(super) const MAX_UNROLLED_EXTENT: i64 = 7;
/// A trip of this many steps, over all accumulators, hides the cost of its loop.
const TRIP_STEPS: i64 = 32;
/// A single row streams its operand from the second cache, and is up to a third slower with longer
/// trips.
const STREAM_TRIP_STEPS: i64 = 16;
/// Beyond this many instructions for a point, the core needs help to overlap neighbouring points.
pub(super) const LONG_CHAIN: f64 = 12.0;
/// So many such chains side by side keep a core busy.
const BUSY_CHAINS: i64 = 4;

/// How many accumulators a tile of `rows` needs, for none of its steps to wait for another.
pub(super) fn busy_accumulators(nest: &Nest, rows: i64) -> i64 {
    BUSY_ACCUMULATORS - i64::from(rows > 1 && overlaps_next_tile(nest))
}

/// Whether a reduction is as short as a window, so that the core starts the next before it ends.
pub(super) fn overlaps_next_tile(nest: &Nest) -> bool {
    volume(nest.reduced_axes()) <= MAX_UNROLLED_EXTENT.pow(2)
}

/// Completes a tile with how its reduction is unrolled and split, and how it is finished.
pub(super) fn with_reduction(nest: &Nest, mut schedule: Schedule, target: &Target) -> Schedule {
    let Some(&last) = nest.reduced_axes().last() else { return schedule };
    // The functions of `f64` have longer chains, so it takes more of them to keep a core busy.
    let is_double = nest.terms.iter().any(|term| term.1 == ElementType::F64);
    let chains = if nest.has_table() { target.registers as i64 / 8 } else { BUSY_CHAINS };
    schedule.interleaved = if is_double { 2 * chains } else { chains };
    let accumulators = schedule.rows * schedule.accumulators_across();
    let last_steps = div_ceil(last.extent, schedule.reduced_lanes);
    let all_steps = volume(nest.reduced_axes()) / last.extent * last_steps;
    // Without tables, a function is too long for the core to reach the next one by itself.
    let is_long = !target.lookup && nest.cost(&nest.body()) as f64 > LONG_CHAIN;
    schedule.interleaved_steps = if is_long { BUSY_CHAINS } else { 1 };
    let busy = if is_long { BUSY_CHAINS } else { busy_accumulators(nest, schedule.rows) };
    let partials =
        div_ceil(busy, accumulators * nest.results()).min(last_steps).min(all_steps / 4).max(1);

    let outer = nest.reduced_axes().iter().rev().skip(1).map(|axis| axis.extent);
    let mut steps = accumulators;
    let fits = |extent: &i64| {
        steps *= extent;
        *extent <= MAX_UNROLLED_EXTENT && steps <= MAX_UNROLLED_STEPS
    };
    let unrolled = [last_steps].into_iter().chain(outer).take_while(fits).count();

    let trip = if schedule.rows == 1 { STREAM_TRIP_STEPS } else { TRIP_STEPS };
    // Pairs have a loop of their own, and the plain one beside it hardly ever runs.
    let trip = if nest.pairs().is_some() { 0 } else { trip };
    let turns = (trip / (accumulators * partials * nest.cost(&nest.body()).max(1) as i64)).max(1);
    Schedule { partials, unrolled, trip_steps: partials * turns, ..schedule }
}

/// Ends the straight code of a large tile before one row of a window loads what another has. LLVM
/// would keep that in a register meanwhile, and push out the accumulators. Rows that slide along
/// the last axis use up each element at once, and are left alone.
pub(super) fn stop_before_reuse(nest: &Nest, schedule: &mut Schedule, target: &Target) {
    let is_large = 2 * schedule.rows * schedule.accumulators_across() > target.registers as i64;
    let (Some(&last), true) = (nest.reduced_axes().last(), is_large) else { return };
    let reach = |axis: Var| {
        let lanes = if axis == last { schedule.reduced_lanes } else { 1 };
        reuse_distance(nest, schedule, axis, lanes).unwrap_or(axis.extent)
    };
    let slides = schedule.sliding_load(nest, &nest.body()).is_some();
    // Where each load serves one accumulator, as in a depthwise layer, saving loads is worth more.
    let is_along_vectors = |it: &Access| schedule.vector.is_some_and(|v| it.offset.mentions(v));
    let is_depthwise = nest.reduced_loads().into_iter().all(is_along_vectors);
    let stays = |axis: Var| is_depthwise || reach(axis) >= axis.extent || (axis == last && slides);
    let unrolled = nest.reduced_axes().iter().rev().take(schedule.unrolled);
    let unrolled = unrolled.take_while(|&&axis| stays(axis));
    let steps = schedule.trip_steps.min(div_ceil(reach(last), schedule.reduced_lanes));
    schedule.unrolled = unrolled.count();
    schedule.trip_steps = schedule.partials * (steps / schedule.partials).max(1);
}

/// The least multiple of `lanes` along a reduced axis that takes one row to where another is.
fn reuse_distance(nest: &Nest, schedule: &Schedule, axis: Var, lanes: i64) -> Option<i64> {
    let distance = |access: &Access| {
        let (row, step) = access.offset.strides(schedule.row?, axis)?;
        let mut gaps = (1..schedule.rows).map(|rows| rows * row);
        let gap = gaps.find(|&gap| gap != 0 && gap.checked_rem(step * lanes) == Some(0))?;
        Some((gap / step).abs())
    };
    nest.reduced_loads().into_iter().filter_map(distance).min()
}
