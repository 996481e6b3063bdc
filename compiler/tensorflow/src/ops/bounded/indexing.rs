//! Gathers and scatters. An index in the padding of a scatter is made -1, which drops its update.

use super::rerun::{dims_input, rerun, rerun_all, shape_input};
use crate::bounded::{Bounded, align_leading, extent};
use crate::ops::gather::batch_rank;
use crate::ops::prelude::*;

pub(super) const RULES: Table = ops! {
    "Bincount" | "DenseBincount" => bincount,
    "Gather" => |node| gather(node, Some(node.bounded(0)?), None),
    "GatherNd" => |node| gather_nd(node, node.bounded(0)?),
    "GatherV2" => |node| gather(node, Some(node.bounded(0)?), Some(node.int(2)?)),
    "OneHot" => one_hot,
    "ResourceGather" => |node| gather(node, None, None),
    "ResourceGatherNd" => |node| gather_nd(node, node.variable(0)?.into()),
    "ResourceScatterAdd" | "ResourceScatterDiv" | "ResourceScatterMax" | "ResourceScatterMin"
        | "ResourceScatterMul" | "ResourceScatterSub" | "ResourceScatterUpdate" => |node| {
        rerun_all(node, &updates(node, [1, 2], 0)?)
    },
    "ResourceScatterNdAdd" | "ResourceScatterNdMax" | "ResourceScatterNdMin"
        | "ResourceScatterNdSub" | "ResourceScatterNdUpdate" => |node| {
        rerun_all(node, &updates(node, [1, 2], 1)?)
    },
    "ScatterNd" => |node| into_shape(node, updates(node, [0, 1], 1)?, 2),
    "SegmentMaxV2" | "SegmentMinV2" | "SegmentProdV2" | "SegmentSumV2" | "UnsortedSegmentMax"
        | "UnsortedSegmentMin" | "UnsortedSegmentProd" | "UnsortedSegmentSum" => segments,
    "SparseToDense" => |node| {
        into_shape(node, updates(node, [0, 2], usize::from(node.bounded(0)?.rank() > 1))?, 1)
    },
    "TensorScatterAdd" | "TensorScatterMax" | "TensorScatterMin" | "TensorScatterSub"
        | "TensorScatterUpdate" => |node| {
        let (x, [indices, updates]) = (node.bounded(0)?, updates(node, [1, 2], 1)?);
        rerun(node, &[(0, x.padded), indices, updates], x.sizes)
    },
};

/// With no operand, it is the variable that is the first input.
fn gather<'a>(
    node: &Node<'a>,
    operand: Option<Bounded<'a>>,
    along: Option<i64>,
) -> Result<Bounded<'a>> {
    let is_variable = operand.is_none();
    let mut operand = operand.map_or_else(|| node.variable(0).map(Bounded::from), Ok)?;
    let mut indices = node.bounded(1)?;
    let batch = batch_rank(node, indices.padded)?;
    align_leading(&mut operand, &mut indices, batch)?;
    let dim = axis(along.unwrap_or(batch as i64), operand.rank())?;
    let sizes =
        [&operand.sizes[..dim], &indices.sizes[batch..], &operand.sizes[dim + 1..]].concat();
    let last = operand.sizes[dim].map(|size| (size - 1).convert(indices.padded.element()));
    let inputs = [
        (0, operand.filled_along(&[dim], 0)),
        (1, last.map_or(indices.padded, |last| indices.padded.min(last))),
    ];
    rerun(node, &inputs[usize::from(is_variable)..], sizes)
}

/// How many of the indices' dimensions come before `vector` more, which must not be open.
fn batch_before(indices: &Bounded, vector: usize) -> Result<usize> {
    let batch = indices.rank().checked_sub(vector);
    let batch = batch.filter(|&batch| indices.sizes[batch..].iter().all(Option::is_none));
    batch.ok_or_else(|| error!("its indices must be vectors whose length is fixed"))
}

/// An index in the operand's padding reads zero.
fn gather_nd<'a>(node: &Node<'a>, operand: Bounded<'a>) -> Result<Bounded<'a>> {
    let indices = node.bounded(1)?;
    let batch = batch_before(&indices, 1)?;
    let slice = operand.sizes.iter().skip(indices.padded.dim(batch));
    let sizes = indices.sizes[..batch].iter().chain(slice).copied().collect();
    let inputs = [(0, operand.filled(0)), (1, indices.padded)];
    rerun(node, &inputs[usize::from(!operand.is_open())..], sizes)
}

fn one_hot<'a>(node: &Node<'a>) -> Result<Bounded<'a>> {
    let (mut indices, (bound, depth)) = (node.bounded(0)?, extent(node.scalar(1)?)?);
    indices.sizes.insert(axis(node.attr_or("axis", -1)?, indices.rank() + 1)?, depth);
    rerun(node, &[(0, indices.padded), (1, node.tracer().scalar(S32, bound))], indices.sizes)
}

/// The inputs that hold a scatter's indices and its updates. The indices' last `vector` dimensions
/// make one index.
fn updates<'a>(
    node: &Node<'a>,
    inputs: [usize; 2],
    vector: usize,
) -> Result<[(usize, Tensor<'a>); 2]> {
    let (mut indices, mut updates) = (node.bounded(inputs[0])?, node.bounded(inputs[1])?);
    let batch = batch_before(&indices, vector)?;
    if updates.rank() > 0 {
        align_leading(&mut indices, &mut updates, batch)?;
    }
    let indices = indices.map(|x| if x.element().is_unsigned() { x.convert(S64) } else { x });
    Ok([(inputs[0], indices.filled(-1)), (inputs[1], updates.padded)])
}

/// For a scatter into a new array, whose shape is input `shape`.
fn into_shape<'a>(
    node: &Node<'a>,
    [indices, updates]: [(usize, Tensor<'a>); 2],
    shape: usize,
) -> Result<Bounded<'a>> {
    let form = shape_input(node, shape)?;
    rerun(node, &[indices, updates, (shape, dims_input(form.padded))], form.sizes)
}

fn segments<'a>(node: &Node<'a>) -> Result<Bounded<'a>> {
    let ([ids, data], (bound, count)) = (updates(node, [1, 0], 0)?, extent(node.scalar(2)?)?);
    let row = node.bounded(0)?.sizes.into_iter().skip(ids.1.rank());
    let inputs = [ids, data, (2, node.tracer().scalar(S32, bound))];
    rerun(node, &inputs, [count].into_iter().chain(row).collect())
}

fn bincount<'a>(node: &Node<'a>) -> Result<Bounded<'a>> {
    let (bound, size) = extent(node.scalar(1)?)?;
    let mut inputs = match node.bounded(2)?.padded.count() {
        0 => vec![(0, node.bounded(0)?.filled(-1))],
        _ => updates(node, [0, 2], 0)?.into(),
    };
    inputs.push((1, node.tracer().scalar(S32, bound)));
    let values = node.bounded(0)?;
    let rows = (node.op() == "DenseBincount" && values.rank() == 2).then(|| values.sizes[0]);
    rerun(node, &inputs, rows.into_iter().chain([size]).collect())
}
