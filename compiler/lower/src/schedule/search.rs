//! Enumerates the schedules of a nest, and keeps the fastest.

use super::Schedule;
use super::cost::Model;
use crate::Options;
use crate::index::{Var, div_ceil};
use crate::memory::Buffers;
use crate::nest::{Nest, volume};
use firnc_base::Target;

/// Two multiply-add units with a latency of four need this many chains to stay busy.
const BUSY_ACCUMULATORS: i64 = 8;
/// The most steps of a reduction, over all accumulators, that are written out in a row.
const MAX_UNROLLED_STEPS: i64 = 144;
/// Only short axes, such as a window's, are unrolled.
const MAX_UNROLLED_EXTENT: i64 = 7;
/// Beyond this many instructions for a point, the core needs help to overlap neighbouring points.
const LONG_CHAIN: f64 = 12.0;

/// The schedule that the model puts at the options' rank, or the last if there are fewer. Zero is the fastest.
pub(super) fn choose(
    nest: &Nest,
    buffers: &Buffers,
    target: &Target,
    options: &Options,
) -> Schedule {
    let rank = options.rank;
    let model = Model::new(nest, buffers, target);
    let (orders, mut best) = (model.orders(), Vec::<Schedule>::new());
    for mut schedule in vectorisations(&model).iter().flat_map(|base| tiles(&model, base)) {
        let Some(issue) = model.issue_cycles(&schedule) else { continue };
        if best.get(rank).is_some_and(|last| last.cycles <= issue) {
            continue;
        }
        for order in &orders {
            schedule.order.clone_from(order);
            schedule.cycles = model.cycles(&schedule, issue);
            let place = best.partition_point(|other| other.cycles <= schedule.cycles);
            best.insert(place, schedule.clone());
            best.truncate(rank + 1);
        }
    }
    best.pop().expect("the smallest tile is always allowed")
}

fn whole_vector(extent: i64, most: i64) -> i64 {
    ((extent as u64).next_power_of_two() as i64).min(most)
}

/// Tiles of one vector.
fn vectorisations(model: &Model) -> Vec<Schedule> {
    let scalar = Schedule {
        vector: None,
        lanes: 1,
        vectors: 1,
        row: None,
        rows: 1,
        reduced_lanes: 1,
        partials: 1,
        unrolled: 0,
        order: Vec::new(),
        prefetch: None,
        direction: None,
        cycles: 0.0,
    };
    let across =
        model.nest.reduced_axes().last().map_or(1, |axis| whole_vector(axis.extent, model.lanes));
    // Weights must be packed the same way for every CPU and batch size.
    if let Some(axis) = model.weight_axis() {
        return vec![Schedule {
            vector: Some(axis),
            lanes: whole_vector(axis.extent, model.lanes),
            ..scalar
        }];
    }
    let mut bases = Vec::new();
    for axis in free_axes(model.nest) {
        let (vector, lanes) = (Some(axis), whole_vector(axis.extent, model.lanes));
        bases.push(Schedule { vector, lanes, ..scalar.clone() });
        let powers = (1..=lanes.min(across).ilog2()).map(|power| 1 << power);
        bases.extend(powers.map(|lanes| Schedule {
            vector,
            lanes,
            reduced_lanes: across,
            ..scalar.clone()
        }));
    }
    bases.extend((across > 1).then(|| Schedule { reduced_lanes: across, ..scalar.clone() }));
    bases.push(scalar);
    bases
}

/// The axes that may be tiled, innermost first. Outer ones are never the best.
fn free_axes(nest: &Nest) -> impl Iterator<Item = Var> {
    nest.axes.iter().rev().copied().filter(|axis| !nest.serial.contains(axis)).take(5)
}

fn tiles(model: &Model, base: &Schedule) -> Vec<Schedule> {
    let (nest, registers) = (model.nest, model.target.registers as i64);
    let is_elementwise = nest.reduction.is_none();
    let mut base = base.clone();
    let mut most_vectors = base.vector.map_or(1, |axis| div_ceil(axis.extent, base.lanes));
    if base.reduced_lanes > 1 || (is_elementwise && nest.stores.len() > 2) {
        most_vectors = 1;
    } else if let Some(axis) =
        base.vector.filter(|_| is_elementwise && model.point_cost() > LONG_CHAIN)
    {
        // LLVM splits a wide vector into registers one operation at a time, which interleaves them.
        base.lanes = whole_vector(axis.extent, base.lanes * (registers / 8).max(1));
        most_vectors = 1;
    }
    let mut tiles = Vec::new();
    for row in [None].into_iter().chain(free_axes(nest).map(Some)) {
        let sizes: Vec<_> = match row {
            None => vec![1],
            Some(_) if row == base.vector || nest.stores.len() > 2 => Vec::new(),
            // A square of this size can be transposed in registers.
            Some(axis) if is_elementwise => {
                [4, base.lanes.min(model.lanes)].map(|n| n.min(axis.extent)).into()
            }
            Some(axis) => (2..=axis.extent.min(registers)).collect(),
        };
        for rows in sizes {
            let most = if is_elementwise { 4 } else { (registers / rows).min(12) };
            let tile =
                |vectors| with_reduction(nest, Schedule { row, rows, vectors, ..base.clone() });
            tiles.extend((1..=most.min(most_vectors)).map(tile));
        }
    }
    tiles
}

/// Completes a tile with how its reduction is unrolled and split.
pub(super) fn with_reduction(nest: &Nest, mut schedule: Schedule) -> Schedule {
    let Some(last) = nest.reduced_axes().last() else { return schedule };
    let across = if schedule.reduced_lanes > 1 { schedule.lanes } else { schedule.vectors };
    let (accumulators, last_steps) =
        (schedule.rows * across, div_ceil(last.extent, schedule.reduced_lanes));
    let mut steps = accumulators;
    let outer = nest.reduced_axes().iter().rev().skip(1).map(|axis| axis.extent);
    let fits = |extent: &i64| {
        steps *= extent;
        *extent <= MAX_UNROLLED_EXTENT && steps <= MAX_UNROLLED_STEPS
    };
    schedule.unrolled = [last_steps].into_iter().chain(outer).take_while(fits).count();
    let all_steps = volume(nest.reduced_axes()) / last.extent * last_steps;
    schedule.partials =
        div_ceil(BUSY_ACCUMULATORS, accumulators).min(last_steps).min(all_steps / 4).max(1);
    schedule
}
