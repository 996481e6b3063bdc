//! Whether Winograd pays for a convolution, and with which tile.
//!
//! The choice does not depend on the target, so that all CPU versions share one copy of the
//! weights. Times are in cycles of a core that does two 16-lane multiply-adds in each.

use super::problem::{Cover, Problem, over, points};
use firnc_hlo::{Computation, Inst, Op};
use itertools::Itertools;

/// The cycles for one vector's trip through the cache, on the way in or out, and for each
/// instruction that transforms it.
const TRIP_CYCLES: f64 = 2.0;
const INSTRUCTION_CYCLES: f64 = 0.375;
/// Bytes of weights that arrive in a cycle, from the last cache and from memory.
const CACHED_BYTES: f64 = 24.0;
const UNCACHED_BYTES: f64 = 6.0;
/// The most of direct convolution's time that Winograd may take.
const SHARE: f64 = 0.85;
/// What strides cost, and pieces too: the nests then seldom run in step with their neighbours.
const OUT_OF_STEP: f64 = 1.13;
/// Weights up to this size stay in the last cache, and may grow freely.
const SMALL_MODEL_BYTES: usize = 10_000_000;
/// Tiles of 6×6, 7×5 and 8×4 round about alike. Larger ones would cost too much accuracy in `f32`.
const MAX_POINTS: usize = 36;

/// How much the weights may still grow. Those of a large model at most double.
pub(super) struct Budget {
    spare_bytes: usize,
    bytes_per_cycle: f64,
    /// Whether to choose as for one image, so that all batch sizes choose alike.
    ignores_batch: bool,
}

impl Budget {
    pub(super) fn for_model(entry: &Computation, ignores_batch: bool) -> Self {
        let (spare_bytes, bytes_per_cycle) = match constant_bytes(entry) {
            ..=SMALL_MODEL_BYTES => (usize::MAX, CACHED_BYTES),
            // A tenth is left for the padding that packing adds.
            bytes => (bytes / 10 * 9, UNCACHED_BYTES),
        };
        Self { spare_bytes, bytes_per_cycle, ignores_batch }
    }
}

fn constant_bytes(computation: &Computation) -> usize {
    let bytes = |inst| match &computation[inst].op {
        Op::Constant(data) => data.shape().bytes(),
        op => op.regions().into_iter().map(|region| constant_bytes(region)).sum(),
    };
    computation.insts().map(bytes).sum()
}

struct Time {
    arithmetic: f64,
    /// That, and waiting for weights.
    total: f64,
}

impl Problem<'_> {
    fn weight_bytes(&self, steps: usize) -> usize {
        4 * steps * self.outputs()
    }

    fn images(&self, budget: &Budget) -> usize {
        if budget.ignores_batch { 1 } else { self.output.dims[0] }
    }

    fn direct_steps(&self) -> usize {
        self.window.iter().map(|dim| dim.size).product::<usize>() * self.inputs() / self.groups
    }

    /// The pieces of the sum at each point of a tile, and the terms of each.
    fn steps(&self, tile: &[Cover]) -> [usize; 2] {
        [over(tile, Cover::pieces), self.stride_volume() * self.inputs() / self.groups]
    }

    /// `sums` sums at each of `places`, with `runs` of `run` neighbouring terms for each output.
    fn products(
        &self,
        places: usize,
        sums: usize,
        [runs, run]: [usize; 2],
        budget: &Budget,
    ) -> Time {
        let (steps, outputs) = (runs * run, self.outputs() / self.groups);
        // Few outputs share their lanes among steps, and then pay for combining those.
        let shared = runs * (run * outputs).div_ceil(16) + 4 * outputs.div_ceil(4);
        let each = (self.groups * shared.min(steps * outputs.div_ceil(16))) as f64 / 2.0;
        let arithmetic = (self.images(budget) * places * sums) as f64 * each;
        let streaming = self.weight_bytes(sums * steps) as f64 / budget.bytes_per_cycle;
        Time { arithmetic, total: arithmetic.max(streaming) }
    }

    fn by_tiles(&self, tile: &[Cover], budget: &Budget) -> Time {
        let places =
            |tiles: fn(Cover) -> usize| over(tile, |it| it.blocks() * tiles(it) * it.phases());
        let across = self.window.last().map_or(1, |dim| dim.stride);
        let input_vectors = self.stride_volume() / across * (across * self.inputs()).div_ceil(16);
        let vectors = places(Cover::input_tiles) * input_vectors
            + places(Cover::tiles) * self.outputs().div_ceil(16);
        let instructions: usize = tile.iter().map(|cover| cover.transform.instructions()).sum();
        let each = TRIP_CYCLES + INSTRUCTION_CYCLES * instructions as f64;
        let transforms = (self.images(budget) * points(tile) * vectors) as f64 * each;

        let products = self.products(places(Cover::tiles), points(tile), self.steps(tile), budget);
        let obstacles =
            [self.stride_volume(), over(tile, Cover::pieces)].into_iter().filter(|&it| it > 1);
        let factor = OUT_OF_STEP.powi(obstacles.count() as i32);
        let [arithmetic, total] =
            [products.arithmetic, products.total].map(|cycles| factor * (cycles + transforms));
        Time { arithmetic, total }
    }

    fn growth(&self, tile: &[Cover]) -> usize {
        let [pieces, terms] = self.steps(tile);
        self.weight_bytes(points(tile) * pieces * terms - self.direct_steps())
    }

    /// The tiles that beat direct convolution clearly, the fastest first.
    fn worthwhile(&self, budget: &Budget) -> Vec<Vec<Cover>> {
        let limit = SHARE * self.products(self.pixels(), 1, [1, self.direct_steps()], budget).total;
        let tiles = (0..self.window.len()).map(|dim| self.covers(dim)).multi_cartesian_product();
        let tiles = tiles.filter(|tile| points(tile) <= MAX_POINTS);
        let timed = tiles.map(|tile| (self.by_tiles(&tile, budget), tile));
        // A core with narrower vectors takes twice as long over the arithmetic.
        let sorted = (timed.filter(|(time, _)| time.total < limit))
            .sorted_by_key(|(time, _)| (time.total + time.arithmetic) as u64);
        sorted.map(|(_, tile)| tile).collect()
    }

    /// The best tile that the input's padding and the budget allow. It is charged to the budget,
    /// unless its weights `exist` already.
    pub(super) fn choose(
        &self,
        budget: &mut Budget,
        exist: impl Fn(&[Cover]) -> bool,
    ) -> Option<Vec<Cover>> {
        let growth = |tile: &[Cover]| if exist(tile) { 0 } else { self.growth(tile) };
        let is_padded = |cover: &Cover| cover.overreach() as i64 <= -cover.window.high;
        let tile = (self.worthwhile(budget).into_iter())
            .find(|tile| tile.iter().all(is_padded) && growth(tile) <= budget.spare_bytes)?;
        budget.spare_bytes -= growth(&tile);
        Some(tile)
    }
}

/// How many more elements along each spatial dimension a convolution's input should be given. That
/// is enough for the best tile in any model.
pub(crate) fn padding_to_whole_tiles(computation: &Computation, inst: Inst) -> Vec<usize> {
    let mut extra = vec![0; computation[inst].shapes[0].rank() - 2];
    let has_weights = matches!(computation.op(computation[inst].operands[1]), Op::Constant(_));
    let Some(problem) = Problem::new(computation, inst).filter(|_| has_weights) else {
        return extra;
    };
    for (bytes_per_cycle, ignores_batch) in
        itertools::iproduct!([CACHED_BYTES, UNCACHED_BYTES], [false, true])
    {
        let budget = Budget { spare_bytes: usize::MAX, bytes_per_cycle, ignores_batch };
        let best = problem.worthwhile(&budget).into_iter().next().unwrap_or_default();
        extra.iter_mut().zip(best).for_each(|(most, cover)| *most = cover.overreach().max(*most));
    }
    extra
}
