//! Skips the zeros of a product of many rows.
//!
//! Rows have their zeros at different steps, so they cannot share weights in registers. But a core
//! loads a vector from its first cache as fast as it multiplies one. So rows go one at a time, over
//! a block of weights that stays in that cache. That loses if zeros are few, which only the data
//! can tell: the nest keeps its own schedule too, and a sample decides at each run.

use crate::index::div_ceil;
use crate::nest::{Nest, TermId, volume};
use crate::pack::CACHE_LINE;
use crate::pairs;
use crate::program::{Schedule, SparseRows, WORD};
use firnc_base::Target;

/// So many rows repay bringing a block in, and their sums still fit beside it.
const LEAST_ROWS: i64 = 8;
const MOST_ROWS: i64 = 96;
/// Of a row. With fewer than `BUSY_VECTORS`, two sets of sums take turns if they can.
const MOST_VECTORS: i64 = 12;
const BUSY_VECTORS: i64 = 5;
/// The cycles for each vector that a step multiplies, or loads.
const VECTOR_CYCLES: f64 = 0.52;
/// From one step of a sum to the next. It is less than the latency, since rows overlap.
const LATENCY_CYCLES: f64 = 3.3;
/// For a row's visit to a block: finding its zeros, and the branch that ends it.
const VISIT_CYCLES: f64 = 25.0;
/// For putting a sum aside between two visits.
const WAITING_CYCLES: f64 = 2.0;
/// A ReLU seldom leaves less than this share, so a product that needs it gets no second schedule.
const LEAST_BREAK_EVEN: f64 = 0.4;

/// `factors` are the loads of the rows, and of weights that are constant and finite.
pub(super) fn plan(
    nest: &Nest,
    dense: &Schedule,
    factors @ [data, _]: [TermId; 2],
    target: &Target,
) -> Option<SparseRows> {
    let (&columns, rows) = nest.axes.split_last()?;
    // Cores with narrower vectors mostly load fewer of them than they multiply.
    let loads_fast = target.fused_multiply_add && target.vector_bytes >= 32;
    let is_along_columns = (dense.vector, dense.reduced_lanes) == (Some(columns), 1);
    (loads_fast && is_along_columns && is_matrix(nest, factors)).then_some(())?;

    let each = VECTOR_CYCLES * (1.0 - dense.pairs(nest).map_or(0.0, |_| pairs::saving(target)));
    let timed = tiles(nest, dense, target)?.map(|tile| (break_even(nest, &tile, each), tile));
    let (break_even, tile) =
        timed.filter(|it| it.0 >= LEAST_BREAK_EVEN).max_by(|a, b| a.0.total_cmp(&b.0))?;

    let mut nest = nest.clone();
    let row = nest.flatten(rows);
    let rows = div_ceil(row.extent, div_ceil(row.extent, MOST_ROWS));
    // The larger factor is read only once.
    let order = if row.extent >= columns.extent { vec![row, columns] } else { vec![columns, row] };
    let schedule = Schedule { row: Some(row), rows, order, ..tile };
    Some(SparseRows { nest, schedule, data, break_even })
}

/// Whether the last axis has the columns of a plain sum, and the others have enough rows.
fn is_matrix(nest: &Nest, factors: [TermId; 2]) -> bool {
    let [data, weights] = factors.map(|id| &nest.load(id).offset);
    nest.axes.split_last().is_some_and(|(&columns, rows)| {
        !data.mentions(columns)
            && rows.iter().all(|&row| !weights.mentions(row))
            && volume(rows) >= LEAST_ROWS
    }) && nest.element(factors[0]).is_float()
        && nest.starts_from_zero()
        && nest.serial.is_empty()
}

/// The tiles of one row that take whole lines of weights, and leave their block in the cache.
fn tiles(nest: &Nest, dense: &Schedule, target: &Target) -> Option<impl Iterator<Item = Schedule>> {
    let (steps, lanes) = (nest.reduced_axes().last()?.extent, dense.lanes);
    // Trips of about one size, in whole vectors.
    let trip_steps = (div_ceil(steps, div_ceil(steps, WORD) * 8) * 8).min(steps);
    let (all, bytes) = (div_ceil(dense.vector?.extent, lanes), target.vector_bytes as i64);
    let most = (target.l1_bytes as i64 * 3 / 4 / (trip_steps * bytes)).min(MOST_VECTORS);
    let widths = (1..=all.min(most)).filter(move |&it| it == all || it * bytes % CACHE_LINE == 0);
    Some(widths.map(move |vectors| {
        let partials = if vectors < BUSY_VECTORS && steps % 2 == 0 { 2 } else { 1 };
        Schedule { vectors, partials, trip_steps, unrolled: 0, direction: None, ..dense.clone() }
    }))
}

/// The share of steps at which a tile takes as long as a dense one, with `each` cycles a vector.
fn break_even(nest: &Nest, tile: &Schedule, each: f64) -> f64 {
    let all = div_ceil(volume(&tile.vector), tile.lanes);
    let panels = (0..all).step_by(tile.vectors as usize).map(|first| tile.vectors.min(all - first));
    let step = |vectors: i64| {
        (VECTOR_CYCLES * (vectors + 1) as f64).max(LATENCY_CYCLES / tile.partials as f64)
    };
    let waiting = if volume(nest.reduced_axes()) > tile.trip_steps { WAITING_CYCLES } else { 0.0 };
    let visit = panels.clone().count() as f64 * VISIT_CYCLES + all as f64 * waiting;
    (each * all as f64 - visit / tile.trip_steps as f64) / panels.map(step).sum::<f64>()
}
