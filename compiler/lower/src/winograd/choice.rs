//! Whether Winograd pays for a convolution, and with which tile.
//!
//! The choice does not depend on the target, so that all CPU versions share one copy of the
//! weights. Times are in cycles of a core that does two 16-lane multiply-adds in each.

use super::transform::Transform;
use firnc_base::{ElementType, Shape};
use firnc_hlo::{Computation, Inst, Op, WindowDim};

/// The cycles to transform one vector, on the way in or out, with its trip through the cache.
const TRANSFORM_CYCLES: f64 = 3.5;
/// Bytes of weights that arrive in a cycle, from the last cache and from memory.
const CACHED_BYTES: f64 = 24.0;
const UNCACHED_BYTES: f64 = 6.0;
/// The most of direct convolution's time that Winograd may take. One with strides loses more that
/// is not counted: it no longer runs in step with its neighbours.
const SHARE: f64 = 0.85;
const STRIDED_SHARE: f64 = 0.75;
/// Weights up to this size stay in the last cache, and may grow freely.
const SMALL_MODEL_BYTES: usize = 10_000_000;

/// How much the weights may still grow. Those of a large model at most double.
pub(super) struct Budget {
    spare_bytes: usize,
    bytes_per_cycle: f64,
    /// Whether to choose as for one image, so that all batch sizes choose alike.
    ignores_batch: bool,
}

impl Budget {
    const UNLIMITED: Self =
        Self { spare_bytes: usize::MAX, bytes_per_cycle: CACHED_BYTES, ignores_batch: false };

    pub(super) fn for_model(entry: &Computation, ignores_batch: bool) -> Self {
        match constant_bytes(entry) {
            ..=SMALL_MODEL_BYTES => Self { ignores_batch, ..Self::UNLIMITED },
            // A tenth is left for the padding that packing adds.
            bytes => {
                Self { spare_bytes: bytes / 10 * 9, bytes_per_cycle: UNCACHED_BYTES, ignores_batch }
            }
        }
    }
}

fn constant_bytes(computation: &Computation) -> usize {
    let bytes = |inst| match &computation[inst].op {
        Op::Constant(data) => data.shape().bytes(),
        op => op.regions().into_iter().map(|region| constant_bytes(region)).sum(),
    };
    computation.insts().map(bytes).sum()
}

/// A dense two-dimensional `f32` convolution. One with strides is taken as one without, on an input
/// whose features are those of all the elements in a stride.
pub(super) struct Problem<'a> {
    pub window: &'a [WindowDim],
    pub input: &'a Shape,
    pub output: &'a Shape,
}

impl<'a> Problem<'a> {
    pub(super) fn new(computation: &'a Computation, inst: Inst) -> Option<Self> {
        let Op::Convolution(convolution) = &computation[inst].op else { return None };
        let (window, output) = (&convolution.window[..], &computation[inst].shapes[0]);
        let is_dense =
            |dim: &WindowDim| (dim.dilation, dim.base_dilation) == (1, 1) && dim.stride <= dim.size;
        let suits = window.len() == 2 && window.iter().all(is_dense);
        let input = computation.shape(computation[inst].operands[0]);
        (suits && convolution.feature_groups == 1 && output.element == ElementType::F32)
            .then_some(Self { window, input, output })
    }

    pub(super) fn tiles(&self, tile: [Transform; 2]) -> [usize; 2] {
        [0, 1].map(|dim| self.output.dims[dim + 1].div_ceil(tile[dim].outputs))
    }

    /// How far the last tile hangs over the edge of the output.
    pub(super) fn overhang(&self, tile: [Transform; 2]) -> [usize; 2] {
        [0, 1].map(|dim| self.tiles(tile)[dim] * tile[dim].outputs - self.output.dims[dim + 1])
    }

    /// The taps along a dimension, each of which covers a stride.
    pub(super) fn taps(&self, dim: usize) -> usize {
        self.window[dim].size.div_ceil(self.window[dim].stride)
    }

    /// The rows, the columns and the input's own features that make up the features of a stride.
    pub(super) fn features(&self) -> [usize; 3] {
        [self.window[0].stride, self.window[1].stride, self.input.dims[3]]
    }

    /// How many elements the last tile reads past the last window.
    fn overreach(&self, tile: [Transform; 2]) -> [usize; 2] {
        [0, 1].map(|dim| {
            let WindowDim { size, stride, .. } = self.window[dim];
            (self.overhang(tile)[dim] + self.taps(dim)) * stride - size
        })
    }

    fn weight_bytes(&self, steps: usize) -> usize {
        4 * steps * self.output.dims[3]
    }

    fn images(&self, budget: &Budget) -> usize {
        if budget.ignores_batch { 1 } else { self.output.dims[0] }
    }

    fn direct_steps(&self) -> usize {
        self.window[0].size * self.window[1].size * self.input.dims[3]
    }

    /// The time for `sums` sums at each of `places`, each of `steps` terms for each output.
    fn cycles(&self, places: usize, sums: usize, steps: usize, budget: &Budget) -> f64 {
        let outputs = self.output.dims[3];
        // Few outputs share their lanes among steps, and then pay for combining those.
        let shared = (steps * outputs).div_ceil(16) + 4 * outputs.div_ceil(4);
        let each = shared.min(steps * outputs.div_ceil(16)) as f64 / 2.0;
        let streaming = self.weight_bytes(sums * steps) as f64 / budget.bytes_per_cycle;
        ((self.images(budget) * places * sums) as f64 * each).max(streaming)
    }

    fn growth(&self, tile: [Transform; 2]) -> usize {
        let steps =
            tile[0].products() * tile[1].products() * self.features().iter().product::<usize>();
        self.weight_bytes(steps - self.direct_steps())
    }

    /// The tiles that beat direct convolution clearly, the fastest first.
    fn worthwhile(&self, budget: &Budget) -> Vec<[Transform; 2]> {
        let direct =
            self.cycles(self.output.dims[1] * self.output.dims[2], 1, self.direct_steps(), budget);
        let [down, across, features] = self.features();
        let vectors = down * (across * features).div_ceil(16) + self.output.dims[3].div_ceil(16);
        let cycles = |tile: &[Transform; 2]| {
            let places: usize = self.tiles(*tile).iter().product();
            let products = tile[0].products() * tile[1].products();
            let transformed = self.images(budget) * places * products * vectors;
            self.cycles(places, products, down * across * features, budget)
                + transformed as f64 * TRANSFORM_CYCLES
        };
        let [rows, columns] = [0, 1].map(|dim| Transform::candidates(self.taps(dim)));
        let pairs = rows.iter().flat_map(|&row| columns.iter().map(move |&column| [row, column]));
        let share = if down * across > 1 { STRIDED_SHARE } else { SHARE };
        let mut tiles: Vec<_> = pairs.filter(|tile| cycles(tile) < share * direct).collect();
        tiles.sort_by(|a, b| cycles(a).total_cmp(&cycles(b)));
        tiles
    }

    /// The best tile that the input's padding and the budget allow. It is charged to the budget,
    /// unless its weights `exist` already.
    pub(super) fn choose(
        &self,
        budget: &mut Budget,
        exist: impl Fn([Transform; 2]) -> bool,
    ) -> Option<[Transform; 2]> {
        let growth = |tile| if exist(tile) { 0 } else { self.growth(tile) };
        let tile = self.worthwhile(budget).into_iter().find(|&tile| {
            let is_padded = |dim: usize| self.overreach(tile)[dim] as i64 <= -self.window[dim].high;
            is_padded(0) && is_padded(1) && growth(tile) <= budget.spare_bytes
        })?;
        budget.spare_bytes -= growth(tile);
        Some(tile)
    }
}

/// How many more elements along each spatial dimension a convolution's input should be given.
pub(crate) fn padding_to_whole_tiles(computation: &Computation, inst: Inst) -> Vec<usize> {
    let mut extra = vec![0; computation[inst].shapes[0].rank() - 2];
    let has_weights = matches!(computation.op(computation[inst].operands[1]), Op::Constant(_));
    if let Some(problem) = Problem::new(computation, inst).filter(|_| has_weights) {
        let budgets =
            [false, true].map(|ignores_batch| Budget { ignores_batch, ..Budget::UNLIMITED });
        for tile in budgets.iter().flat_map(|budget| problem.worthwhile(budget)) {
            extra
                .iter_mut()
                .zip(problem.overreach(tile))
                .for_each(|(most, n)| *most = n.max(*most));
        }
    }
    extra
}
