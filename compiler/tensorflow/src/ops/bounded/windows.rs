//! Convolutions, pools, and other ops that treat each item of a batch by itself.

use super::{all_bounded, padded_inputs, positions, rerun, rerun_all};
use crate::bounded::{Bounded, unify};
use crate::ops::prelude::*;
use crate::ops::windows::{Layout, Sliding};
use firnc_base::Number;
use std::ops::Range;

pub(super) const RULES: Table = ops! {
    "AvgPool" | "AvgPool3D" => average_pool,
    "Conv2D" | "Conv3D" | "DepthwiseConv2dNative" => convolution,
    "AdjustHue" | "AdjustSaturation" | "FFT" | "HSVToRGB" | "IFFT" | "IRFFT" | "NthElement" | "RFFT"
        | "RGBToHSV" => |node| by_items(node, 1, 1),
    "Cholesky" | "FFT2D" | "IFFT2D" | "IRFFT2D" | "MatrixBandPart" | "MatrixDeterminant"
        | "MatrixInverse" | "RFFT2D" => |node| by_items(node, 1, 2),
    "CropAndResize" => |node| by_rows(node, 1..3, 1),
    "Cross" => |node| by_items(node, 2, 1),
    "DepthToSpace" | "ExtractImagePatches" | "LRN" | "ResizeBicubic" | "ResizeBilinear"
        | "ResizeNearestNeighbor" | "SpaceToDepth" => |node| by_items(node, 1, 3),
    "FusedBatchNorm" | "FusedBatchNormV2" | "FusedBatchNormV3" => |node| {
        ensure!(!node.attr_or("is_training", true)?, "the size of its batch depends on the data");
        by_rows(node, 0..1, 1)
    },
    "InTopK" | "InTopKV2" | "LowerBound" | "UpperBound" => |node| by_rows(node, 0..2, 1),
    "MaxPool" | "MaxPool3D" => |node| {
        let x = node.bounded(0)?;
        let lowest = Number::lowest(x.padded.element());
        slide(node, x, &pool_sizes(node)?, lowest)
    },
    "SoftmaxCrossEntropyWithLogits" | "SparseSoftmaxCrossEntropyWithLogits" => |node| {
        by_rows(node, 0..2, 2)
    },
};

const BATCH_ONLY: &str = "a size other than that of its batch depends on the data";

/// For an op whose `inputs` and first `outputs` share a first dimension, which alone may be open.
fn by_rows<'a>(node: &Node<'a>, inputs: Range<usize>, outputs: usize) -> Result<Vec<Bounded<'a>>> {
    let mut arrays = all_bounded(node, inputs.clone())?;
    let is_batch =
        |array: &Bounded| array.rank() > 0 && array.open_dims().iter().all(|&dim| dim == 0);
    ensure!(arrays.iter().all(is_batch), "{BATCH_ONLY}");
    let rows = unify(&mut arrays, &Vec::from_iter((0..inputs.len()).map(|array| (array, 0))));
    let results = rerun_all(node, &padded_inputs(&arrays, inputs.start))?.into_iter().enumerate();
    Ok(results
        .map(|(output, y)| Bounded::from(y).with_size(0, rows.filter(|_| output < outputs)))
        .collect())
}

/// As [`by_rows`], for an op whose first `inputs` are items of `rank`, or batches of them.
fn by_items<'a>(node: &Node<'a>, inputs: usize, rank: usize) -> Result<Vec<Bounded<'a>>> {
    ensure!(node.bounded(0)?.rank() > rank, "{BATCH_ONLY}");
    by_rows(node, 0..inputs, 1)
}

fn pool_sizes(node: &Node) -> Result<Vec<usize>> {
    Ok(Layout::of(node)?.reorder(node.attr("ksize")?))
}

fn convolution<'a>(node: &Node<'a>) -> Result<Bounded<'a>> {
    let kernel = node.input(1)?.dims();
    let sizes = [&[1], &kernel[..kernel.len().saturating_sub(2)], &[1]].concat();
    slide(node, node.bounded(0)?, &sizes, 0.into())
}

/// The average of the real elements is that of all, over the share that is real.
fn average_pool<'a>(node: &Node<'a>) -> Result<Bounded<'a>> {
    let (x, sizes) = (node.bounded(0)?, pool_sizes(node)?);
    let share = slide(node, x.clone().map(|x| x.full_like(1)), &sizes, 0.into())?;
    Ok(slide(node, x, &sizes, 0.into())?.map(|average| average / share.padded))
}

/// For an op that moves a window of `sizes` over `x`, and reads `fill` outside it.
fn slide<'a>(
    node: &Node<'a>,
    mut x: Bounded<'a>,
    sizes: &[usize],
    fill: Number,
) -> Result<Bounded<'a>> {
    let sliding = Sliding::of(node)?;
    let window = sliding.window(&sliding.layout.reorder(x.padded.dims()), sizes)?;
    let dims = sliding.layout.reorder(Vec::from_iter(0..x.rank()));
    let has_fixed_channels = dims.last().is_some_and(|&dim| x.sizes[dim].is_none());
    ensure!(has_fixed_channels, "the number of its channels depends on the data");
    let is_same = node.attr::<&str>("padding")? == "SAME";
    for (dim, along) in dims.into_iter().zip(window) {
        let (Some(size), stride) = (x.sizes[dim], along.stride as i64) else { continue };
        let reach = ((along.size - 1) * along.dilation + 1) as i64;
        x.padded = x.filled_along(&[dim], fill);
        let room = size + (along.low + along.high + stride - reach);
        let steps = if is_same { (size + (stride - 1)) / stride } else { room.max(0) / stride };
        if is_same && stride > 1 {
            // How much padding goes in front depends on the size. It is least for a whole number
            // of strides, so the bound is made one, and the image is moved by the difference.
            let bound = x.padded.dim(dim).next_multiple_of(along.stride) + along.stride;
            let front = ((steps - 1) * stride + reach - size).max(0) / 2;
            let shift = front - (reach - stride).max(0) / 2;
            x.padded =
                x.padded.pad_in(dim, fill, 1, 1).take(dim, positions(node, bound) - shift + 1);
        }
        x.sizes[dim] = Some(steps);
    }
    rerun(node, &[(0, x.padded)], x.sizes)
}
