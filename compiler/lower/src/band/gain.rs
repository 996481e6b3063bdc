//! How many cycles a cut saves over running its nests one after the other.

use super::cut::Cut;
use super::rows::{Summary, Touch};
use crate::index::Var;
use crate::nest::volume;
use firnc_base::Target;

/// Cycles for each byte that comes from the second cache, and more for each level beyond it.
const L2_CYCLES: f64 = 1.0 / 48.0;
const L3_CYCLES: f64 = 1.0 / 24.0;
const MEMORY_CYCLES: f64 = 1.0 / 12.0;
/// The last cache is shared with other cores, so only a few times the second's size is counted on.
const L3_SHARE: usize = 6;
/// Starting a nest, and waiting for the end of its last chain of dependent instructions.
const NEST_CYCLES: f64 = 30.0;
/// For each thread: waiting for the others, and fetching what they wrote.
const BARRIER_CYCLES: f64 = 750.0;
/// For a byte that one thread writes and another reads. It is far less than that really costs,
/// since the model may well run on one thread.
const TRADED_CYCLES: f64 = 1.0 / 32.0;
/// What a byte less of scratch memory is worth, in a buffer large enough to decide the arena's
/// size. It is in arithmetic, since a slower core has more cycles to spare.
const SCRATCH_FLOPS: f64 = 16.0 / 3.0;
const MODEST_BYTES: usize = 512 << 10;
/// A step along a nest's innermost axis must cover whole vectors on every CPU.
const WHOLE_VECTORS: i64 = 16;
/// With less arithmetic than this for each byte that it loads, a product waits for its loads. It is
/// counted in what the core does while the second cache gives a byte.
const ENOUGH_REUSE: f64 = 8.75;
/// The share of its time that it then waits, at half that many uses.
const WAITING_SHARE: f64 = 0.3;
/// Weights are prefetched, which hides all but this share of their journey.
const EXPOSED_RELOADS: f64 = 0.15;
/// Each thread starts with no rows made. This share of such starts is charged.
const COLD_STARTS: f64 = 0.75;
/// Steps do not divide evenly among threads, which idles all but one for about this much of a step.
const IDLE_STEPS: f64 = 0.3;
/// The share of a band by channels that is traded with its neighbours, which go by rows.
const TRADED_ACROSS: f64 = 0.3;
/// How much slower far caches are at giving pieces of rows than whole ones.
const PIECEMEAL_FACTOR: f64 = 2.0;

/// The cycles to reach a byte among `working_set` others.
fn cycles_per_byte(working_set: f64, target: &Target) -> f64 {
    let misses = |cache: usize| (working_set / cache as f64 - 0.5).clamp(0.0, 1.0);
    misses(target.l1_bytes) * L2_CYCLES
        + misses(target.l2_bytes) * L3_CYCLES
        + misses(L3_SHARE * target.l2_bytes) * MEMORY_CYCLES
}

/// What running in steps does to the nests.
#[derive(Default)]
struct Toll {
    threads: f64,
    cycles: f64,
    /// The bytes that one step touches.
    working_set: f64,
    /// The bytes that are read again because every step needs them.
    reloaded: f64,
}

/// `None` if the cut would spoil a nest's vectors.
pub(super) fn of(cut: &Cut, nests: &[&Summary], target: &Target, threads: usize) -> Option<f64> {
    let windows = cut.links.iter().map(|(link, span)| cut.window(link, *span).bytes() as f64);
    let mut toll = Toll { threads: threads as f64, working_set: windows.sum(), ..Toll::default() };
    for (position, nest) in nests.iter().enumerate() {
        toll.add(cut, position, nest, target)?;
    }
    let near = cycles_per_byte(toll.working_set, target);
    let saved = |(nest, outermost): (&&Summary, &Option<Var>)| {
        let is_spared =
            |it: &&Touch| cut.link(it.buffer).is_some_and(|link| link.is_local || !it.writes);
        let bytes: i64 = nest.touches.iter().filter(is_spared).map(|touch| touch.bytes).sum();
        // On its own, a nest is shared among threads by its first axis, which may not be its rows.
        let is_across =
            outermost.is_some_and(|axis| nest.axes[1..nest.axes.len().max(2) - 1].contains(&axis));
        let traded = if is_across { TRADED_CYCLES } else { 0.0 };
        bytes as f64 * (cycles_per_byte(nest.bytes as f64, target) - near + traded)
    };
    let barriers = BARRIER_CYCLES * toll.threads * (nests.len() - 1) as f64;
    let locals = cut.links.iter().filter(|(link, _)| link.is_local);
    let scratch = SCRATCH_FLOPS / target.flops_per_cycle() as f64
        * locals
            .map(|(link, _)| {
                link.shape.bytes().saturating_sub(MODEST_BYTES).min(MODEST_BYTES) as f64
            })
            .sum::<f64>();
    let reloading = EXPOSED_RELOADS * toll.reloaded * (near - L2_CYCLES).max(0.0);
    Some(
        nests.iter().zip(&cut.axes[0]).map(saved).sum::<f64>() + barriers + scratch
            - reloading
            - toll.cycles,
    )
}

impl Toll {
    fn add(&mut self, cut: &Cut, position: usize, nest: &Summary, target: &Target) -> Option<()> {
        let (row, span) = (cut.row_axes()[position], cut.spans[position]);
        let outer: Vec<_> = cut.outer_axes(position).collect();
        let (rows, images) = (row.map_or(1, |axis| axis.extent), volume(&outer));
        let steps = (cut.steps * images) as f64;
        let at_once = if cut.is_sliding() { 1 } else { span.rate.min(rows) };
        let is_innermost = row.as_ref() == nest.axes.last() && nest.axes.len() > outer.len() + 1;
        (!is_innermost || (at_once % WHOLE_VECTORS == 0 && rows % at_once == 0)).then_some(())?;

        self.cycles += NEST_CYCLES * (images * rows) as f64 / at_once as f64;
        let repeated = (span.len() - span.rate).max(0) as f64 / (rows * images) as f64;
        let idle = (IDLE_STEPS * (self.threads - 1.0)).max(self.threads - steps) / steps;
        self.cycles += nest.cycles * (COLD_STARTS * self.threads * repeated + idle);

        if is_innermost {
            let far = (cycles_per_byte(nest.bytes as f64, target) - L2_CYCLES).max(0.0);
            let is_traded = |it: &&Touch| {
                !it.is_constant && cut.link(it.buffer).is_none_or(|link| !link.is_local)
            };
            self.cycles += (TRADED_ACROSS * TRADED_CYCLES + PIECEMEAL_FACTOR * far)
                * nest.touches.iter().filter(is_traded).map(|it| it.bytes).sum::<i64>() as f64;
        }

        for touch in nest.touches.iter().filter(|touch| cut.link(touch.buffer).is_none()) {
            let follows = |axis: &Var| touch.dependencies.contains(axis);
            let bytes = (touch.bytes / volume(outer.iter().filter(|axis| follows(axis)))) as f64;
            let has_own_rows = row.as_ref().is_none_or(follows);
            if has_own_rows && (outer.iter().all(follows) || !touch.reused) {
                self.working_set += bytes * span.rate.min(rows) as f64 / rows as f64;
                continue;
            }
            self.working_set += bytes;
            let passes = if has_own_rows { images as f64 } else { steps };
            self.reloaded += bytes * passes - touch.bytes as f64;
            if touch.reused {
                let reusing = || nest.axes.iter().filter(|axis| !follows(axis));
                let inside = volume(reusing().filter(|axis| !outer.contains(axis)));
                // Along the innermost axis, one use is of a whole vector, which is worth about four.
                let per_use = if is_innermost { WHOLE_VECTORS / 4 } else { 1 };
                let more = |count: i64| {
                    let uses = if has_own_rows { inside } else { inside / rows * count / per_use };
                    (waiting(uses, target) - waiting(volume(reusing()), target)).max(0.0)
                };
                // The last step has the rows that are left.
                let left = rows % at_once;
                let sum = more(at_once) * (rows - left) as f64 + more(left) * left as f64;
                self.cycles += nest.cycles * sum / rows as f64;
            }
        }
        Some(())
    }
}

/// How much longer a product takes if it uses each element that it loads only `reuse` times.
fn waiting(reuse: i64, target: &Target) -> f64 {
    let enough = ENOUGH_REUSE * target.flops_per_cycle() as f64 / target.l2_bytes_per_cycle as f64;
    WAITING_SHARE * (enough / reuse.max(1) as f64 - 1.0).max(0.0)
}
