//! Enumerates the schedules of a nest, and keeps the fastest.

use super::cost::{Lanes, Model, Operand};
use super::packing::Packing;
use super::short_rows;
use super::unroll::{LONG_CHAIN, MAX_UNROLLED_EXTENT, with_reduction};
use crate::index::{Var, div_ceil};
use crate::memory::{Access, Buffers};
use crate::nest::{MAX_STORES, Nest, volume};
use crate::pack::CACHE_LINE;
use crate::program::Schedule;
use firnc_base::Target;
use itertools::Itertools;

/// The widest tile worth trying. A plain sum over rows gains a tenth more from longer runs.
const MAX_VECTORS: i64 = 12;
const MAX_SUMMED_VECTORS: i64 = 24;
/// So few points are quicker as scalars. They were often stored one by one a moment ago, and a load
/// of them all would wait for those stores to reach the cache.
const FEW_POINTS: i64 = 3;

/// The schedule at `rank` in the model's order, or the last if there are fewer. Zero is the
/// fastest.
pub(super) fn choose(model: &Model, rank: usize) -> Schedule {
    let (orders, mut best) = (orders(model), Vec::<Schedule>::new());
    for mut schedule in candidates(model) {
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

fn candidates(model: &Model) -> Vec<Schedule> {
    let (nest, is_short) = (model.nest, model.epilogue_cost <= LONG_CHAIN);
    if nest.reduction.is_none() && nest.points() <= FEW_POINTS && is_short {
        let row = free_axes(nest).next();
        return vec![Schedule { row, rows: row.map_or(1, |axis| axis.extent), ..Schedule::SCALAR }];
    }
    bases(model).iter().flat_map(|base| tiles(model, base)).collect()
}

/// The nest's own order, and for each operand, those that keep it in place: throughout, or for each
/// step of the first axis.
fn orders(model: &Model) -> Vec<Vec<Var>> {
    let mut orders = vec![model.nest.axes.clone()];
    for operand in model.operands.iter().filter(|_| model.nest.serial.is_empty()) {
        for kept in 0..model.nest.axes.len().min(2) {
            let mut order = model.nest.axes.clone();
            order[kept..].sort_by_key(|&axis| operand.along(axis) == Lanes::Same);
            orders.extend((!orders.contains(&order)).then_some(order));
        }
    }
    orders
}

/// Joins and splits axes to suit the vectors and the caches.
pub(super) fn shape_axes(nest: &mut Nest, buffers: &mut Buffers, target: &Target) {
    nest.coalesce();
    let lanes = nest.terms.iter().map(|term| target.lanes(term.1)).min().unwrap_or(1) as i64;
    nest.fill_vectors(lanes);
    short_rows::join(nest, lanes, buffers);
    block_rows(nest, buffers, target);
}

/// If neither operand of a product fits in the cache, splits its rows into blocks that do.
fn block_rows(nest: &mut Nest, buffers: &Buffers, target: &Target) {
    const LEAST_ROWS: i64 = 32;
    let (Some(&rows), body) = (nest.axes.first(), nest.body()) else { return };
    let (cache, room) = (target.l2_bytes as i64, target.l2_bytes as i64 / 3);
    let bytes = |follows_rows: bool| -> i64 {
        let loads = nest
            .loads()
            .filter(|(id, it)| body.contains(id) && it.offset.mentions(rows) == follows_rows);
        let size = |access: &Access| {
            let shape = &buffers[access.buffer].shape;
            volume(&access.offset.vars()).min(shape.count() as i64) * shape.element.bytes() as i64
        };
        loads.map(|load| size(load.1)).sum()
    };
    if bytes(true) > cache && bytes(false) > cache / 2 {
        let mut sizes = (LEAST_ROWS..=rows.extent * room / bytes(true)).rev();
        sizes.find(|size| rows.extent % size == 0).inspect(|&size| nest.split(rows, size));
    }
}

fn whole_vector(extent: i64, most: i64) -> i64 {
    ((extent as u64).next_power_of_two() as i64).min(most)
}

/// A tile of one vector, whose accumulators have `reduced_lanes` for each of `group` points.
fn single(vector: Option<Var>, lanes: i64, reduced_lanes: i64, group: i64) -> Schedule {
    Schedule { vector, lanes, reduced_lanes, group, ..Schedule::SCALAR }
}

/// The vectors that suit the way in which a product's weights are packed.
fn bases(model: &Model) -> Vec<Schedule> {
    let Some(packing) = Packing::of(model) else { return vectorisations(model) };
    match packing.only_vector(model) {
        Some((axis, turns)) => {
            let lanes = whole_vector(axis.extent, model.lanes);
            vec![single(Some(axis), lanes, turns, lanes.min(model.lanes / turns))]
        }
        None => vectorisations(model).into_iter().filter(|it| packing.suits(it, model)).collect(),
    }
}

/// Every way to fill one vector.
fn vectorisations(model: &Model) -> Vec<Schedule> {
    let last = model.nest.reduced_axes().last().copied();
    let across = last.map_or(1, |axis| whole_vector(axis.extent, model.lanes));
    let mut bases = Vec::new();
    for axis in free_axes(model.nest) {
        let (vector, lanes) = (Some(axis), whole_vector(axis.extent, model.lanes));
        bases.push(single(vector, lanes, 1, lanes));
        bases.extend(
            (1..=lanes.min(across).ilog2()).map(|power| single(vector, 1 << power, across, 1)),
        );
        // Short rows that follow each other in memory are loaded several at a time.
        let is_dense = |it: &Operand| {
            (it.along(last), it.along(axis)) == (Lanes::Apart(1), Lanes::Apart(across))
        };
        if last.is_some_and(|last| last.extent == across) && model.reduced().all(is_dense) {
            bases.push(single(vector, lanes, across, lanes.min(model.lanes / across)));
        }
    }
    bases.extend((across > 1).then(|| single(None, 1, across, 1)));
    bases.push(Schedule::SCALAR);
    bases
}

/// The axes that may be tiled, innermost first. Outer ones are never the best.
fn free_axes(nest: &Nest) -> impl Iterator<Item = Var> {
    nest.axes.iter().rev().copied().filter(|axis| !nest.serial.contains(axis)).take(5)
}

fn tiles(model: &Model, base: &Schedule) -> Vec<Schedule> {
    let (nest, registers) = (model.nest, model.target.registers as i64);
    let (is_elementwise, is_transform) = (nest.reduction.is_none(), nest.stores.len() > MAX_STORES);
    let most_vectors = base.vector.map_or(1, |axis| div_ceil(axis.extent, base.lanes));
    if is_elementwise && is_transform {
        return vec![base.clone()];
    }
    let is_plain = |it: &Operand| matches!(it.along(base.vector), Lanes::Same | Lanes::Apart(1));
    // The rows of a short axis that share several vectors, as a butterfly's do, go in one tile.
    let shares = |axis: Var| {
        let is_shared =
            |it: &&Operand| it.along(axis) == Lanes::Same && it.along(base.vector) != Lanes::Same;
        axis.extent <= MAX_UNROLLED_EXTENT && model.operands.iter().filter(is_shared).count() >= 4
    };
    let is_long = (is_elementwise && model.epilogue_cost > LONG_CHAIN)
        && model.operands.iter().all(is_plain)
        && !free_axes(nest).any(shares);
    if let Some(axis) = base.vector.filter(|_| is_long) {
        // LLVM splits a wide vector into registers one operation at a time, which interleaves them.
        let most = base.lanes * (registers / if nest.has_table() { 8 } else { 4 }).max(1);
        let lanes =
            whole_vector(axis.extent, if axis.extent >= 4 * most { most } else { most / 2 });
        return vec![Schedule { lanes, group: lanes, ..base.clone() }];
    }
    let mut tiles = Vec::new();
    for row in [None].into_iter().chain(free_axes(nest).map(Some).filter(|&row| row != base.vector))
    {
        let sizes: Vec<_> = match row {
            None => vec![1],
            Some(axis) if is_elementwise => {
                // A square is transposed in registers, and short rows share the cost of their loop.
                let is_turned = |it: &Operand| it.along(axis) == Lanes::Apart(1) && !is_plain(it);
                // Several squares use up the whole of each line that they load.
                let line = |it: &Operand| {
                    [base.lanes, base.lanes.max(CACHE_LINE / it.element_bytes).min(2 * base.lanes)]
                };
                let squares = model.operands.iter().find(|it| is_turned(it)).map(line);
                let sizes =
                    squares.into_iter().flatten().dedup().chain((most_vectors <= 4).then_some(4));
                let sizes = sizes.chain(shares(axis).then_some(axis.extent));
                sizes.map(|rows| rows.min(axis.extent)).collect()
            }
            Some(axis) => (2..=axis.extent.min(registers)).collect(),
        };
        for rows in sizes {
            let room = match is_elementwise {
                // With two squares down, more than two across would evict each other's lines.
                true if rows == 2 * base.lanes && rows > MAX_UNROLLED_EXTENT => 2,
                true => 4,
                false => registers / (rows * base.accumulators_across()),
            };
            let tile = |vectors| {
                with_reduction(nest, Schedule { row, rows, vectors, ..base.clone() }, model.target)
            };
            let widest = if rows == 1 && model.reduced().count() == 1 {
                MAX_SUMMED_VECTORS
            } else {
                MAX_VECTORS
            };
            tiles.extend((1..=room.clamp(1, widest).min(most_vectors)).map(tile));
        }
    }
    tiles
}
