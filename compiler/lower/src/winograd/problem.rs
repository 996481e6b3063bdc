//! The shape of a convolution, and how tiles cover it.

use super::transform::Transform;
use firnc_base::{ElementType, Shape};
use firnc_hlo::{Computation, Inst, Op, WindowDim};

/// A window has at most this many dimensions, which bounds the search for a tile.
const MAX_DIMS: usize = 3;
/// A group with fewer outputs has too few products to repay their transforms.
const LEAST_GROUP_OUTPUTS: usize = 8;
/// A block has at least this many tiles, and this many for each that it shares with the next.
const BLOCK_TILES: usize = 48;
const TILES_FOR_EACH_SHARED: usize = 4;

/// An `f32` convolution. One with strides is taken as one without, on an input whose features are
/// those of all the elements in a stride.
pub(super) struct Problem<'a> {
    pub window: &'a [WindowDim],
    pub groups: usize,
    pub input: &'a Shape,
    pub output: &'a Shape,
}

/// How tiles cover one spatial dimension.
#[derive(Clone, Copy)]
pub(super) struct Cover {
    pub transform: Transform,
    pub window: WindowDim,
    /// The size of the output.
    outputs: usize,
    /// Whether the output has no other spatial dimension.
    is_signal: bool,
}

impl<'a> Problem<'a> {
    pub(super) fn new(computation: &'a Computation, inst: Inst) -> Option<Self> {
        let Op::Convolution(convolution) = &computation[inst].op else { return None };
        let (window, output) = (&convolution.window[..], &computation[inst].shapes[0]);
        let input = computation.shape(computation[inst].operands[0]);
        let problem = Self { window, groups: convolution.feature_groups, input, output };
        let is_regular = |dim: &WindowDim| {
            dim.base_dilation == 1 && dim.stride <= dim.size && dim.stride.min(dim.dilation) == 1
        };
        (window.len() <= MAX_DIMS
            && window.iter().all(is_regular)
            && output.element == ElementType::F32
            && (problem.groups == 1 || problem.outputs() >= LEAST_GROUP_OUTPUTS * problem.groups))
            .then_some(problem)
    }

    pub(super) fn inputs(&self) -> usize {
        self.input.dims[self.window.len() + 1]
    }

    pub(super) fn outputs(&self) -> usize {
        self.output.dims[self.window.len() + 1]
    }

    /// The size of the output's spatial dimensions.
    pub(super) fn pixels(&self) -> usize {
        self.output.dims[1..=self.window.len()].iter().product()
    }

    pub(super) fn strides(&self) -> Vec<usize> {
        self.window.iter().map(|dim| dim.stride).collect()
    }

    pub(super) fn stride_volume(&self) -> usize {
        self.strides().iter().product()
    }

    /// The ways to cover a dimension.
    pub(super) fn covers(&self, dim: usize) -> Vec<Cover> {
        let (window, outputs) = (self.window[dim], self.output.dims[dim + 1]);
        let transforms = Transform::candidates(window.size.div_ceil(window.stride));
        let is_signal = outputs == self.pixels();
        transforms.map(|transform| Cover { transform, window, outputs, is_signal }).collect()
    }
}

impl Cover {
    /// A filter that is longer than the transform's is a sum of pieces, each a tile further on.
    pub(super) fn pieces(self) -> usize {
        self.window.size.div_ceil(self.window.stride * self.transform.taps)
    }

    /// A dilated window has this many tiles interleaved.
    pub(super) fn phases(self) -> usize {
        if self.window.size == 1 { 1 } else { self.window.dilation }
    }

    fn all_tiles(self) -> usize {
        self.outputs.div_ceil(self.phases() * self.transform.outputs)
    }

    /// Pieces make a band slide, which in a signal would be by single tiles. So a signal goes in
    /// blocks, each of which transforms all the input that it reads.
    pub(super) fn blocks(self) -> usize {
        if !self.is_signal || self.pieces() == 1 {
            return 1;
        }
        let least_tiles = BLOCK_TILES.max(TILES_FOR_EACH_SHARED * (self.pieces() - 1));
        let most = (self.all_tiles() / least_tiles).max(1);
        let is_exact = |&blocks: &usize| self.all_tiles().is_multiple_of(blocks);
        (most / 2 + 1..=most).rfind(is_exact).unwrap_or(most)
    }

    /// How many tiles each phase of a block has.
    pub(super) fn tiles(self) -> usize {
        self.all_tiles().div_ceil(self.blocks())
    }

    /// And how many of the input those read.
    pub(super) fn input_tiles(self) -> usize {
        self.tiles() + self.pieces() - 1
    }

    /// The size of the output, were it made of whole tiles.
    pub(super) fn covered(self) -> usize {
        self.blocks() * self.tiles() * self.phases() * self.transform.outputs
    }

    /// How many elements the last tile reads past the last window.
    pub(super) fn overreach(self) -> usize {
        let WindowDim { size, stride, .. } = self.window;
        let missing_taps = self.pieces() * self.transform.taps * stride - size;
        (self.covered() - self.outputs) * stride + missing_taps * self.phases()
    }
}

/// A product over all dimensions.
pub(super) fn over(tile: &[Cover], count: impl Fn(Cover) -> usize) -> usize {
    tile.iter().copied().map(count).product()
}

/// How many products a tile has.
pub(super) fn points(tile: &[Cover]) -> usize {
    over(tile, |cover| cover.transform.products())
}
