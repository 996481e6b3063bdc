//! The operations. Each means what XLA's of the same name means, and holds all that is needed to
//! work out its result shapes from its operands' shapes.

use super::Computation;
pub use firnc_base::CustomCallApi;
use firnc_base::{BinaryOp, Comparison, ElementType, Literal, Result, Shape, UnaryOp};
use std::sync::Arc;

/// A computation that an operation applies. It sees only its own parameters.
pub type Region = Arc<Computation>;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    Parameter {
        index: usize,
        shape: Shape,
    },
    Constant(Literal),
    Iota {
        shape: Shape,
        dim: usize,
    },

    // Elementwise operations. Their operands all have the result's dimensions.
    Unary(UnaryOp),
    Binary(BinaryOp),
    Compare(Comparison),
    /// `(condition, if_true, if_false)`.
    Select,
    /// From float to integer it rounds towards zero and saturates, and NaN becomes zero.
    Convert(ElementType),
    /// Between real types of one width.
    BitcastConvert(ElementType),

    // Operations that only move elements.
    /// Operand dimension `i` is result dimension `mapping[i]`, of the same size. `mapping` rises.
    Broadcast {
        dims: Vec<usize>,
        mapping: Vec<usize>,
    },
    Reshape {
        dims: Vec<usize>,
    },
    /// Result dimension `i` is operand dimension `permutation[i]`.
    Transpose {
        permutation: Vec<usize>,
    },
    Slice(Vec<SliceDim>),
    Reverse {
        dims: Vec<usize>,
    },
    /// `(operand, scalar)`.
    Pad(Vec<PadDim>),
    Concatenate {
        dim: usize,
    },
    /// `(operand, a scalar start for each dimension...)`. Starts are clamped into range.
    DynamicSlice {
        sizes: Vec<usize>,
    },
    /// `(operand, update, a scalar start for each dimension...)`. Starts are clamped into range.
    DynamicUpdateSlice,
    /// `(operand, indices)`. Starts are clamped into range.
    Gather {
        dims: IndexingDims,
        slice_sizes: Vec<usize>,
    },
    /// `(operand, indices, updates)`. Windows apply in row-major order, and one that is partly out
    /// of range is dropped whole. `combiner` maps scalars `(old, update)` to the new element.
    Scatter {
        dims: IndexingDims,
        combiner: Region,
    },

    // Contractions. Their operands and result have one element type.
    /// `(lhs, rhs)`. The result's dimensions are the batch, then what is left of each operand.
    Dot(DotDims),
    /// `(input, kernel)`.
    Convolution(Box<Convolution>),
    /// `(operands..., scalar initial values...)`, with a result for each operand. `reducer` maps
    /// scalars `(accumulators..., elements...)` to new accumulators, in any order and grouping,
    /// and may see the initial values any number of times.
    Reduce {
        dims: Vec<usize>,
        reducer: Region,
    },
    /// As `Reduce`, over each window. Padding reads as the initial value.
    ReduceWindow {
        window: Vec<WindowDim>,
        reducer: Region,
    },

    /// `(operands...)`, all put in one order, stably. `comparator` maps scalars `(a0, b0, a1, b1,
    /// ...)` to whether `a` goes before `b`.
    Sort {
        dim: usize,
        comparator: Region,
    },
    /// The `k` largest or smallest along the last dimension, in order, and their `s32` positions.
    /// Floats are in total order, and of equal elements the first wins.
    TopK {
        k: usize,
        largest: bool,
    },

    /// `(state...)`. Both regions take the state; they give a `pred[]` and the next state.
    While {
        condition: Region,
        body: Region,
    },
    /// `(s32[] selector, operands...)`. Every branch takes all the operands. A selector that is
    /// out of range picks the last branch.
    Conditional {
        branches: Vec<Region>,
    },
    /// Operations that are generated as one loop nest, with nothing stored between them.
    Fusion(Region),
    CustomCall(Box<CustomCall>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct SliceDim {
    pub start: usize,
    pub limit: usize,
    pub stride: usize,
}

impl SliceDim {
    /// Every element of a range.
    pub fn range(range: std::ops::Range<usize>) -> Self {
        Self { start: range.start, limit: range.end, stride: 1 }
    }
}

/// The tracer turns negative padding into a slice.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct PadDim {
    pub low: usize,
    pub high: usize,
    pub interior: usize,
}

/// How a gather's result, or a scatter's updates, relate to the operand and the indices. The last
/// dimension of the indices is the index vector. The tracer turns XLA's other index vector
/// positions and its batching dimensions into this form.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct IndexingDims {
    /// The dimensions of the result or the updates that run along a window, rising. XLA calls them
    /// `offset_dims` and `update_window_dims`. The others run along the indices.
    pub window: Vec<usize>,
    /// The operand dimensions in which a window has size one and no dimension of its own, rising.
    /// XLA calls them `collapsed_slice_dims` and `inserted_window_dims`.
    pub collapsed: Vec<usize>,
    /// The operand dimension that each element of an index vector is a start in. XLA calls them
    /// `start_index_map` and `scatter_dims_to_operand_dims`.
    pub indexed: Vec<usize>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct DotDims {
    pub lhs_batch: Vec<usize>,
    pub rhs_batch: Vec<usize>,
    pub lhs_contracting: Vec<usize>,
    pub rhs_contracting: Vec<usize>,
}

/// The input is `[batch, spatial..., feature]`, the kernel is `[spatial..., input feature, output
/// feature]` and the result is like the input. The tracer turns other layouts, reversed windows
/// and batch groups into this form.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Convolution {
    /// One for each spatial dimension.
    pub window: Vec<WindowDim>,
    pub feature_groups: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct WindowDim {
    pub size: usize,
    pub stride: usize,
    /// Padding, applied after `base_dilation`. It can be negative.
    pub low: i64,
    pub high: i64,
    /// How far apart the input's elements are spread.
    pub base_dilation: usize,
    /// How far apart the window's elements are spread.
    pub dilation: usize,
}

impl WindowDim {
    /// A window with stride one, and no padding or dilation.
    pub fn of_size(size: usize) -> Self {
        Self { size, stride: 1, low: 0, high: 0, base_dilation: 1, dilation: 1 }
    }

    /// How many windows fit along `input` elements.
    pub fn output_size(&self, input: usize) -> usize {
        let spread = |count: usize, step: usize| ((count as i128 - 1) * step as i128 + 1).max(0);
        let padded = spread(input, self.base_dilation) + self.low as i128 + self.high as i128;
        match padded - spread(self.size, self.dilation) {
            ..0 => 0,
            slack => usize::try_from(slack / self.stride as i128 + 1).unwrap_or(usize::MAX),
        }
    }

    /// Which of `input` elements is under element `tap` of window `output`, unless padding is.
    pub fn source(&self, output: usize, tap: usize, input: usize) -> Option<usize> {
        let spread = (output * self.stride + tap * self.dilation) as i64 - self.low;
        let spread = usize::try_from(spread).ok()?;
        let position = spread / self.base_dilation;
        (spread.is_multiple_of(self.base_dilation) && position < input).then_some(position)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct CustomCall {
    pub target: String,
    pub api: CustomCallApi,
    pub opaque: Vec<u8>,
    /// Such a call is never removed, merged, or moved past another.
    pub has_side_effect: bool,
    pub results: Vec<Shape>,
}

/// The regions of an operation, borrowed as the operation is.
macro_rules! regions {
    ($op:expr) => {
        match $op {
            Op::Scatter { combiner: region, .. }
            | Op::Reduce { reducer: region, .. }
            | Op::ReduceWindow { reducer: region, .. }
            | Op::Sort { comparator: region, .. }
            | Op::Fusion(region) => vec![region],
            Op::While { condition, body } => vec![condition, body],
            Op::Conditional { branches } => Vec::from_iter(branches),
            _ => Vec::new(),
        }
    };
}

impl Op {
    /// Whether each element of the result depends only on the same element of each operand.
    pub fn is_elementwise(&self) -> bool {
        use Op::*;
        matches!(self, Unary(_) | Binary(_) | Compare(_) | Select | Convert(_) | BitcastConvert(_))
    }

    /// Roughly how many instructions the operation takes on each element, if it is elementwise.
    pub fn cost(&self) -> Option<usize> {
        match self {
            Op::Unary(op) => Some(op.cost()),
            Op::Binary(op) => Some(op.cost()),
            op => op.is_elementwise().then_some(1),
        }
    }

    /// Whether the operation's regions work on whole arrays, and run as often as the data says.
    pub fn is_control_flow(&self) -> bool {
        matches!(self, Op::While { .. } | Op::Conditional { .. })
    }

    /// The operation's name in HLO text.
    pub fn name(&self) -> &'static str {
        match self {
            Op::Parameter { .. } => "parameter",
            Op::Constant(_) => "constant",
            Op::Iota { .. } => "iota",
            Op::Unary(op) => op.name(),
            Op::Binary(op) => op.name(),
            Op::Compare(_) => "compare",
            Op::Select => "select",
            Op::Convert(_) => "convert",
            Op::BitcastConvert(_) => "bitcast-convert",
            Op::Broadcast { .. } => "broadcast",
            Op::Reshape { .. } => "reshape",
            Op::Transpose { .. } => "transpose",
            Op::Slice(_) => "slice",
            Op::Reverse { .. } => "reverse",
            Op::Pad(_) => "pad",
            Op::Concatenate { .. } => "concatenate",
            Op::DynamicSlice { .. } => "dynamic-slice",
            Op::DynamicUpdateSlice => "dynamic-update-slice",
            Op::Gather { .. } => "gather",
            Op::Scatter { .. } => "scatter",
            Op::Dot(_) => "dot",
            Op::Convolution(_) => "convolution",
            Op::Reduce { .. } => "reduce",
            Op::ReduceWindow { .. } => "reduce-window",
            Op::Sort { .. } => "sort",
            Op::TopK { .. } => "topk",
            Op::While { .. } => "while",
            Op::Conditional { .. } => "conditional",
            Op::Fusion(_) => "fusion",
            Op::CustomCall(_) => "custom-call",
        }
    }

    /// The computations that the operation applies. A loop's condition comes before its body.
    pub fn regions(&self) -> Vec<&Region> {
        regions!(self)
    }

    pub fn regions_mut(&mut self) -> Vec<&mut Region> {
        regions!(self)
    }

    /// The same operation, with each region replaced.
    pub fn map_regions(mut self, mut map: impl FnMut(&Region) -> Result<Region>) -> Result<Self> {
        for region in self.regions_mut() {
            *region = map(region)?;
        }
        Ok(self)
    }

    /// Whether the operation, or anything inside it, does more than make its results.
    pub fn has_side_effect(&self) -> bool {
        match self {
            Op::CustomCall(call) => call.has_side_effect,
            _ => self.regions().iter().any(|region| region.has_side_effect),
        }
    }

    /// How deep regions nest inside the operation.
    pub(crate) fn nesting(&self) -> usize {
        self.regions().iter().map(|region| region.nesting + 1).max().unwrap_or(0)
    }
}

/// The dimensions below `rank` that are not in `dims`, rising.
pub fn other_dims(rank: usize, dims: &[usize]) -> Vec<usize> {
    (0..rank).filter(|dim| !dims.contains(dim)).collect()
}

impl DotDims {
    /// The dimensions of the left operand that are neither batched nor contracted.
    pub fn lhs_free(&self, rank: usize) -> Vec<usize> {
        other_dims(rank, &[&self.lhs_batch[..], &self.lhs_contracting].concat())
    }

    /// The dimensions of the right operand that are neither batched nor contracted.
    pub fn rhs_free(&self, rank: usize) -> Vec<usize> {
        other_dims(rank, &[&self.rhs_batch[..], &self.rhs_contracting].concat())
    }
}
