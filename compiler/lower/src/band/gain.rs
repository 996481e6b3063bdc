//! How many cycles a cut saves over running its nests one after the other.

use super::cut::Cut;
use super::rows::Summary;
use crate::nest::volume;
use firnc_base::Target;

/// Cycles for each byte that comes from the second cache, and more for each level beyond it.
const L2_CYCLES: f64 = 1.0 / 96.0;
const L3_CYCLES: f64 = 1.0 / 24.0;
/// The last cache is shared with other cores, so only a few times the second's size is counted on.
const L3_SHARE: usize = 6;
const MEMORY_CYCLES: f64 = 1.0 / 12.0;
/// Starting a nest, and waiting for the end of its last chain of dependent instructions.
const NEST_CYCLES: f64 = 30.0;
/// Threads waiting for each other, and fetching what the others wrote.
const BARRIER_CYCLES: f64 = 500.0;
/// With fewer rows than this for each weight, a product waits for its weights.
const ENOUGH_REUSE: f64 = 14.0;

/// The cycles to reach a byte among `working_set` others.
fn cycles_per_byte(working_set: f64, target: &Target) -> f64 {
    let misses = |cache: usize| (working_set / cache as f64 - 0.5).clamp(0.0, 1.0);
    misses(target.l1_bytes) * L2_CYCLES
        + misses(target.l2_bytes) * L3_CYCLES
        + misses(L3_SHARE * target.l2_bytes) * MEMORY_CYCLES
}

pub(super) fn of(cut: &Cut, nests: &[&Summary], target: &Target) -> f64 {
    let steps = (cut.steps * volume(&cut.outer_axes(0).collect::<Vec<_>>())) as f64;
    let is_sliding = cut.is_sliding();
    let link = |buffer| cut.links.iter().find(|(link, _)| link.buffer == buffer);
    let mut working_set: f64 =
        cut.links.iter().map(|(l, span)| cut.window(l, *span).bytes() as f64).sum();
    let (mut reloaded, mut cost) = (0.0, 0.0);

    for (position, nest) in nests.iter().enumerate() {
        let (row, span) = (cut.row_axes()[position], cut.spans[position]);
        let outer: Vec<_> = cut.outer_axes(position).collect();
        let rows = row.map_or(1, |axis| axis.extent);
        let at_once = if is_sliding { 1 } else { span.rate.min(rows) };
        // Rows along the innermost axis would leave its vectors short.
        if row.is_some()
            && row.as_ref() == nest.axes.last()
            && at_once < rows
            && nest.axes.len() > outer.len() + 1
        {
            return f64::NEG_INFINITY;
        }
        cost += NEST_CYCLES * (volume(&outer) * rows) as f64 / at_once as f64;
        // Each thread starts with no rows made, and the steps may not divide evenly among threads.
        cost += nest.cycles
            * (1.5 * (span.len() - span.rate).max(0) as f64 / (rows * volume(&outer)) as f64
                + 0.15 / steps);

        for touch in nest.touches.iter().filter(|touch| link(touch.buffer).is_none()) {
            let follows = |axis: &_| touch.dependencies.contains(axis);
            let bytes = (touch.bytes / volume(outer.iter().filter(|axis| follows(axis)))) as f64;
            if row.as_ref().is_none_or(follows) {
                working_set += bytes * span.rate.min(rows) as f64 / rows as f64;
                continue;
            }
            working_set += bytes;
            reloaded += bytes * steps - touch.bytes as f64;
            if touch.reused {
                let whole = volume(nest.axes.iter().filter(|axis| !follows(axis)));
                let each =
                    volume(nest.axes.iter().filter(|axis| !follows(axis) && !outer.contains(axis)));
                let waiting = |reuse: i64| 0.3 * (ENOUGH_REUSE / reuse as f64 - 1.0).max(0.0);
                cost += nest.cycles * (waiting(each / rows * at_once) - waiting(whole));
            }
        }
    }

    let near = cycles_per_byte(working_set, target);
    // Weights are prefetched, which hides about half of their journey.
    cost += 0.5 * reloaded * (near - L2_CYCLES).max(0.0);
    let mut saved =
        BARRIER_CYCLES * nests.iter().skip(1).filter(|nest| nest.cycles > 0.0).count() as f64;
    for nest in nests {
        let far = cycles_per_byte(nest.bytes as f64, target);
        let is_spared = |touch: &&super::rows::Touch| {
            link(touch.buffer).is_some_and(|(link, _)| link.is_local || !touch.writes)
        };
        let bytes: i64 = nest.touches.iter().filter(is_spared).map(|touch| touch.bytes).sum();
        saved += bytes as f64 * (far - near);
    }
    saved - cost
}
