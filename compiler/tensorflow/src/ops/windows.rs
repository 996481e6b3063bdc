//! What convolutions and pools share: data formats, strides and padding.
//!
//! All of it is turned to HLO's order of dimensions, `[batch, spatial..., channel]`.

use super::prelude::*;
use crate::types::to_size;
use firnc_hlo::WindowDim;

/// Where a node's `data_format` puts the channels.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Layout {
    ChannelsLast,
    ChannelsFirst,
    /// `[batch, channel / 4, spatial..., channel % 4]`.
    Vectorized,
}

impl Layout {
    pub(super) fn of(node: &Node) -> Result<Self> {
        match node.attr_or("data_format", "NHWC")? {
            "NHWC" | "NDHWC" | "CHANNELS_LAST" => Ok(Self::ChannelsLast),
            "NCHW" | "NCDHW" | "CHANNELS_FIRST" => Ok(Self::ChannelsFirst),
            "NCHW_VECT_C" => Ok(Self::Vectorized),
            other => bail!("`{other}` is not a data format"),
        }
    }

    /// Reorders a list that has an entry for each dimension.
    pub(super) fn reorder<T>(self, mut entries: Vec<T>) -> Vec<T> {
        if self != Self::ChannelsLast && entries.len() > 1 {
            entries[1..].rotate_left(1);
        }
        entries
    }

    pub(super) fn channels_last(self, x: Tensor) -> Tensor {
        let last = x.rank().saturating_sub(1);
        match self {
            Self::ChannelsLast => x,
            Self::ChannelsFirst => x.move_dim(1, last),
            Self::Vectorized => {
                x.move_dim(1, 3).reshape(&[x.dim(0), x.dim(2), x.dim(3), x.dim(1) * x.dim(4)])
            }
        }
    }

    /// The inverse of [`Self::channels_last`].
    pub(super) fn restore(self, x: Tensor) -> Tensor {
        match self {
            Self::ChannelsLast => x,
            Self::ChannelsFirst => x.move_dim(x.rank().saturating_sub(1), 1),
            Self::Vectorized => {
                x.reshape(&[x.dim(0), x.dim(1), x.dim(2), x.dim(3) / 4, 4]).move_dim(3, 1)
            }
        }
    }
}

/// How a window moves over an image, with an entry for each of the image's dimensions.
pub(super) struct Sliding {
    pub(super) layout: Layout,
    strides: Vec<usize>,
    dilations: Vec<usize>,
    /// Nothing for `SAME`, whose amounts depend on the image.
    padding: Option<Vec<[usize; 2]>>,
}

impl Sliding {
    /// From the attributes that convolutions and most pools have.
    pub(super) fn of(node: &Node) -> Result<Self> {
        Self::new(node, node.attr("strides")?, node.attr_or("dilations", Vec::new())?)
    }

    /// For a pool or its gradient, with the window's sizes, which have the channels last. The
    /// second version of each has inputs in place of attributes.
    pub(super) fn of_pool(node: &Node) -> Result<(Self, Vec<usize>)> {
        let last = node.input_count().max(2) - 1;
        let (sliding, sizes) = match node.op().ends_with("V2") {
            true => (Self::new(node, node.sizes(last)?, Vec::new())?, node.sizes(last - 1)?),
            false => (Self::of(node)?, node.attr("ksize")?),
        };
        let sizes = sliding.layout.reorder(sizes);
        Ok((sliding, sizes))
    }

    /// The lists are in the node's own layout. With no dilations, all are one.
    pub(super) fn new(node: &Node, strides: Vec<usize>, mut dilations: Vec<usize>) -> Result<Self> {
        let (layout, rank) = (Layout::of(node)?, strides.len());
        if dilations.is_empty() {
            dilations = vec![1; rank];
        }
        let padding = match node.attr("padding")? {
            "SAME" => None,
            "VALID" => Some(vec![[0, 0]; rank]),
            "EXPLICIT" => {
                Some(node.attr::<Vec<usize>>("explicit_paddings")?.as_chunks().0.to_vec())
            }
            other => bail!("`{other}` is not a kind of padding"),
        };
        let fits =
            rank > 2 && dilations.len() == rank && padding.as_ref().is_none_or(|p| p.len() == rank);
        ensure!(fits, "its strides, dilations and padding do not each cover every dimension");
        ensure!(!strides.contains(&0) && !dilations.contains(&0), "a stride or dilation is zero");
        let [strides, dilations] = [strides, dilations].map(|list| layout.reorder(list));
        Ok(Self { layout, strides, dilations, padding: padding.map(|list| layout.reorder(list)) })
    }

    /// The window of `sizes` over an image of `dims`, in every dimension.
    pub(super) fn window(&self, dims: &[usize], sizes: &[usize]) -> Result<Vec<WindowDim>> {
        let rank = self.strides.len();
        ensure!(dims.len() == rank, "its strides are for rank {rank}, but the image is {dims:?}");
        ensure!(
            sizes.len() == rank && !sizes.contains(&0),
            "{sizes:?} is not a window over {dims:?}"
        );
        let along = |dim: usize| {
            let (size, stride, dilation) = (sizes[dim], self.strides[dim], self.dilations[dim]);
            let reach = to_size(((size - 1) * dilation + 1) as i64)?;
            let last_start = dims[dim].div_ceil(stride).saturating_sub(1) * stride;
            let needed = (last_start + reach).saturating_sub(dims[dim].max(1));
            let same = [needed / 2, needed - needed / 2];
            let [low, high] = self.padding.as_ref().map_or(same, |padding| padding[dim]);
            let fits = low + dims[dim] + high + stride >= reach;
            ensure!(fits, "a window of {sizes:?} is larger than the image of {dims:?}");
            Ok(WindowDim {
                size,
                stride,
                low: low as i64,
                high: high as i64,
                base_dilation: 1,
                dilation,
            })
        };
        (0..rank).map(along).collect()
    }

    /// The window of a kernel of `[spatial..., input, output]`, in the spatial dimensions.
    pub(super) fn kernel_window(&self, dims: &[usize], kernel: &[usize]) -> Result<Vec<WindowDim>> {
        let spatial = &kernel[..kernel.len().saturating_sub(2)];
        let window = self.window(dims, &[&[1], spatial, &[1]].concat())?;
        let is_still = |along: &WindowDim| *along == WindowDim::of_size(1);
        match &window[..] {
            [batch, spatial @ .., channel] if is_still(batch) && is_still(channel) => {
                Ok(spatial.to_vec())
            }
            _ => bail!("it has a stride, dilation or padding along the batch or the channels"),
        }
    }
}

/// The window that takes a result of `forward` over an image of `dims` back to the image's places.
pub(super) fn transposed_window(forward: &[WindowDim], dims: &[usize]) -> Vec<WindowDim> {
    let backward = |(forward, &size): (&WindowDim, &usize)| {
        let overlap = ((forward.size - 1) * forward.dilation) as i64;
        let spread = (forward.output_size(size).saturating_sub(1) * forward.stride + 1) as i64;
        let (low, high) = (overlap - forward.low, size as i64 + forward.low - spread);
        WindowDim { stride: 1, low, high, base_dilation: forward.stride, ..*forward }
    };
    forward.iter().zip(dims).map(backward).collect()
}
