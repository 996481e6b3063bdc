//! The time to issue a nest's instructions.
//!
//! Work is counted in slots, of which a cycle has two for arithmetic and two for loads. A step of a
//! reduction is bound by its arithmetic, its loads, or the latency of its accumulators.

use super::{Lanes, Model, Operand, Role};
use crate::index::{Var, div_ceil};
use crate::nest::{TermId, volume};
use crate::pack::{CACHE_LINE, stream_panel};
use crate::program::Schedule;
use crate::schedule::unroll::{busy_accumulators, overlaps_next_tile};

/// Rows wait for their loads too: on AVX2, 8 accumulators reach 89% of the peak, and 12 reach 98%.
const SLACK_SLOTS: f64 = 1.0;
/// Entering and leaving the loop of a reduction.
const REDUCTION_SLOTS: f64 = 12.0;
const LOOP_SLOTS: f64 = 2.0;
/// For each further stream that the prefetcher has to follow.
const STREAM_SLOTS: f64 = 0.2;
/// The share of loads that arithmetic does not hide. It also breaks ties in favour of fewer loads.
const EXPOSED_LOADS: f64 = 0.12;
/// How much slower loads are that evict each other, or that straddle panels.
const CONFLICT_FACTOR: f64 = 3.0;
/// And those that take a part of each row of a panel, since the core fetches the rest too.
const SKIPPING_FACTOR: f64 = 1.5;

/// With pairs, three steps take the time of two. The core is then so busy that loads show more.
const PAIRED_SLOTS: f64 = 2.0 / 3.0;
const PAIRED_LOADS: f64 = 0.1;
/// The two elements of a row, and the sums on their way to being multiplied.
const PAIR_TEMPORARIES: i64 = 4;

/// A tile of a schedule: a whole one, or one at an edge.
struct Tile<'a> {
    schedule: &'a Schedule,
    rows: i64,
    width: i64,
    sliding: Option<TermId>,
}

/// The slots to run something, and the number of its instructions.
struct Cost {
    run: f64,
    code: f64,
}

impl Model<'_> {
    /// `None` if the tile overflows the registers, and could be smaller.
    pub(in crate::schedule) fn issue_cycles(&self, schedule: &Schedule) -> Option<f64> {
        let sliding = schedule.sliding_load(self.nest, &self.body);
        let can_shrink =
            schedule.rows * schedule.vectors > 1 || (schedule.group == 1 && schedule.lanes > 1);
        if can_shrink && self.registers(schedule, sliding) > self.target.registers as i64 {
            return None;
        }
        let pieces = |axis: Option<Var>| {
            let (extent, tile) = axis.map_or((1, 1), |axis| (axis.extent, schedule.tile(axis)));
            [(extent / tile, tile), (1, extent % tile)].into_iter().filter(|it| it.0 * it.1 > 0)
        };
        let tiled = [schedule.row, schedule.vector];
        let others = volume(self.nest.axes.iter().filter(|&&axis| !tiled.contains(&Some(axis))));
        let mut slots = 0.0;
        for (down, rows) in pieces(schedule.row) {
            for (across, width) in pieces(schedule.vector) {
                let Cost { run, code } = self.tile(&Tile { schedule, rows, width, sliding });
                // Code is fetched once, from far away, and costs compile time too.
                slots += run * (others * down * across) as f64 + code;
            }
        }
        Some(slots / 2.0)
    }

    fn registers(&self, schedule: &Schedule, sliding: Option<TermId>) -> i64 {
        let Some(reduction) = &self.nest.reduction else { return 0 };
        let (across, results) = (schedule.accumulators_across(), self.nest.results());
        let taps = sliding.and(reduction.axes.last()).map_or(1, |axis| axis.extent);
        let kept =
            self.reduced().filter(|it| schedule.rows > 1 && it.along(schedule.row) == Lanes::Same);
        let kept: f64 = kept.map(|operand| operand.count(schedule.vector, across)).sum();
        let temporaries = (self.step_cost as i64).clamp(1, 6) + 2 * (results - 1);
        let accumulators = schedule.rows * across * schedule.partials * results;
        if schedule.pairs(self.nest).is_some() {
            return accumulators + 2 * kept as i64 + PAIR_TEMPORARIES;
        }
        accumulators + kept as i64 * taps * self.unpacked + temporaries
    }

    fn tile(&self, tile: &Tile) -> Cost {
        let &Tile { schedule, rows, width, .. } = tile;
        let (vectors, lanes) = (div_ceil(width, schedule.lanes), schedule.lanes.min(width));
        let is_rolled = self.nest.reduction.is_some() && schedule.rolls_epilogue(self.nest, rows);
        let together = if is_rolled { schedule.rolled_rows(rows, vectors) } else { rows };
        let memory = |operand: &Operand| {
            let count = operand.count(schedule.row, rows) * operand.count(schedule.vector, vectors);
            count * operand.slots(schedule.vector, lanes.min(self.lanes), (schedule.row, together))
        };
        let once = self.operands.iter().filter(|it| !matches!(it.role, Role::Reduced(_)));
        let each = (rows * vectors) as f64 * self.epilogue_cost + once.map(memory).sum::<f64>();
        let epilogue = each * div_ceil(lanes, self.lanes) as f64;
        let Some(&last) = self.nest.reduced_axes().last() else {
            return Cost { run: epilogue + LOOP_SLOTS, code: epilogue };
        };
        // About half of an epilogue hides behind the next tile.
        let Cost { run, code } = self.reduction(tile, last);
        let copies = if is_rolled { 1.0 / rows as f64 } else { 1.0 };
        Cost { run: run + 0.5 * epilogue, code: code + copies * epilogue }
    }

    fn reduction(&self, tile: &Tile, last: Var) -> Cost {
        let (schedule, across) = (tile.schedule, div_ceil(tile.width, tile.schedule.group));
        let accumulators = (tile.rows * across) as f64;
        let loads: f64 = self.reduced().map(|operand| self.step_loads(operand, tile, last)).sum();
        let slack = if tile.rows > 1 && !overlaps_next_tile(self.nest) { SLACK_SLOTS } else { 0.0 };
        let chains = busy_accumulators(self.nest, tile.rows) as f64 + slack;
        let latency = chains * self.chain_cost.min(3.0) / schedule.partials as f64;
        let (arithmetic, latency) = match schedule.pairs(self.nest) {
            // Pairs cannot be split into partial sums, so half of the registers must be enough.
            Some(_) => (
                PAIRED_SLOTS * accumulators + PAIRED_LOADS * loads,
                latency.min(PAIRED_SLOTS * (self.target.registers / 2) as f64),
            ),
            None => (accumulators * self.step_cost, latency),
        };
        // Rows that share no loads are only more streams.
        let shares = tile.sliding.is_some()
            || self.reduced().any(|it| it.along(schedule.row) == Lanes::Same);
        let streams = if shares { 0.0 } else { STREAM_SLOTS * (tile.rows - 1) as f64 };
        let step = arithmetic.max(loads).max(latency) + EXPOSED_LOADS * loads + streams;

        let axes = self.nest.reduced_axes();
        let steps = |axes: &[Var]| {
            volume(axes) / last.extent * div_ceil(last.extent, schedule.reduced_lanes)
        };
        let in_a_row = match schedule.unrolled {
            0 => schedule.trip_steps,
            count => steps(&axes[axes.len() - count..]),
        } as f64;
        let mut joins = accumulators * (schedule.partials - 1) as f64 * self.combine_cost;
        if schedule.reduced_lanes > 1 {
            let last_levels = schedule.reduced_lanes.ilog2().saturating_sub(across.ilog2());
            joins += (accumulators + (tile.rows * i64::from(last_levels)) as f64)
                * (2.0 + self.combine_cost);
        }
        let run = steps(axes) as f64 * (step + 0.5 / in_a_row) + joins + REDUCTION_SLOTS;
        Cost { run, code: in_a_row * (arithmetic + loads) + joins }
    }

    /// The slots that loading one operand takes, in one step of the reduction.
    fn step_loads(&self, operand: &Operand, tile: &Tile, last: Var) -> f64 {
        let (schedule, across) = (tile.schedule, div_ceil(tile.width, tile.schedule.group));
        let down = match (operand.along(schedule.row), operand.along(last)) {
            (Lanes::Apart(row), Lanes::Apart(tap))
                if tile.sliding.map(Role::Reduced) == Some(operand.role) =>
            {
                ((tile.rows - 1) * (row / tap) + last.extent) as f64 / last.extent as f64
            }
            _ => operand.count(schedule.row, tile.rows),
        };
        let each = match (schedule.reduced_lanes, schedule.group) {
            // A window that slides along its vectors has some of them straddle two lines.
            (1, lanes)
                if !operand.is_packable
                    && [operand.along(schedule.vector), operand.along(last)]
                        == [Lanes::Apart(1); 2] =>
            {
                1.0 + ((lanes - 1) * operand.element_bytes) as f64 / CACHE_LINE as f64
            }
            (1, lanes) => operand.slots(schedule.vector, lanes.min(tile.width), (None, 1)),
            (lanes, 1) => operand.slots(Some(last), lanes, (None, 1)),
            _ => 1.0,
        };
        let collides = operand.collides(schedule.row, tile.rows)
            || (schedule.group == 1 && operand.collides(schedule.vector, across));
        let penalty = if collides { CONFLICT_FACTOR } else { self.misfit(operand, schedule) };
        penalty * down * operand.count(schedule.vector, across) * each
    }

    /// How much slower a stream of weights is if the tile is not as wide as its panels.
    fn misfit(&self, operand: &Operand, schedule: &Schedule) -> f64 {
        let is_stream = self.is_stream(operand, schedule);
        let Some(axis) = schedule.vector.filter(|_| is_stream) else { return 1.0 };
        let line = CACHE_LINE / operand.element_bytes;
        match (schedule.tile(axis), stream_panel(axis, operand.element_bytes, self.stream_lines)) {
            (tile, panel) if tile == panel || tile >= axis.extent => 1.0,
            (tile, panel) if panel % tile == 0 && tile % line == 0 => SKIPPING_FACTOR,
            _ => CONFLICT_FACTOR,
        }
    }
}
