//! Ops that write or accumulate elements at indices. Updates apply in order, and one whose index is
//! out of range is dropped.

use super::prelude::*;
use super::slices::StridedSlice;
use firnc_hlo::IndexingDims;
use std::ops::{Add, Div, Mul, Sub};

pub(super) const OPS: Table = ops! {
    "Bincount" => |node| bincount(node, node.input(0)?.flatten()),
    "DenseBincount" => |node| bincount(node, node.input(0)?),
    "ResourceScatterAdd" => |node| into_variable_rows(node, Add::add),
    "ResourceScatterDiv" => |node| into_variable_rows(node, Div::div),
    "ResourceScatterMax" => |node| into_variable_rows(node, raise),
    "ResourceScatterMin" => |node| into_variable_rows(node, lower),
    "ResourceScatterMul" => |node| into_variable_rows(node, Mul::mul),
    "ResourceScatterNdAdd" => |node| into_variable(node, Add::add),
    "ResourceScatterNdMax" => |node| into_variable(node, raise),
    "ResourceScatterNdMin" => |node| into_variable(node, lower),
    "ResourceScatterNdSub" => |node| into_variable(node, Sub::sub),
    "ResourceScatterNdUpdate" => |node| into_variable(node, replace),
    "ResourceScatterSub" => |node| into_variable_rows(node, Sub::sub),
    "ResourceScatterUpdate" => |node| into_variable_rows(node, replace),
    "ResourceStridedSliceAssign" => |node| node.assign(0, into_slice(node, node.variable(0)?)?),
    "ScatterNd" => into_zeros,
    "SegmentMaxV2" | "UnsortedSegmentMax" => |node| {
        segments(node, finite_limits(node)?.0, Tensor::max)
    },
    "SegmentMinV2" | "UnsortedSegmentMin" => |node| {
        segments(node, finite_limits(node)?.1, Tensor::min)
    },
    "SegmentProdV2" | "UnsortedSegmentProd" => |node| segments(node, 1.0, Mul::mul),
    "SegmentSumV2" | "UnsortedSegmentSum" => |node| segments(node, 0.0, Add::add),
    "SparseTensorDenseAdd" => sparse_dense_add,
    "SparseToDense" => sparse_to_dense,
    "TensorScatterAdd" => |node| into_tensor(node, Add::add),
    "TensorScatterMax" => |node| into_tensor(node, raise),
    "TensorScatterMin" => |node| into_tensor(node, lower),
    "TensorScatterSub" => |node| into_tensor(node, Sub::sub),
    "TensorScatterUpdate" => |node| into_tensor(node, replace),
    "TensorStridedSliceUpdate" => |node| into_slice(node, node.input(0)?),
};

/// Makes an element from the old one and an update.
type Combine<'a> = fn(Tensor<'a>, Tensor<'a>) -> Tensor<'a>;

pub(super) fn replace<'a>(_old: Tensor<'a>, update: Tensor<'a>) -> Tensor<'a> {
    update
}

/// A maximum that passes over an update of NaN, as TensorFlow's scatters do.
fn raise<'a>(old: Tensor<'a>, update: Tensor<'a>) -> Tensor<'a> {
    update.greater(old).select(update, old)
}

fn lower<'a>(old: Tensor<'a>, update: Tensor<'a>) -> Tensor<'a> {
    update.less(old).select(update, old)
}

/// Indexing in which each vector of `indices` picks a slice by the leading dimensions of `operand`.
/// Gives the dimensions of all the slices together as well.
pub(super) fn leading_indexing(
    operand: Tensor,
    indices: Tensor,
) -> Result<(IndexingDims, Vec<usize>)> {
    let (mut dims, sizes) = (indices.checked()?.dims(), operand.checked()?.dims());
    let Some(depth) = dims.pop().filter(|&depth| depth <= sizes.len()) else {
        bail!("{} does not hold coordinates in {}", indices.shape(), operand.shape());
    };
    let batch = dims.len();
    dims.extend(&sizes[depth..]);
    let (window, leading) = ((batch..dims.len()).collect(), Vec::from_iter(0..depth));
    Ok((IndexingDims { window, collapsed: leading.clone(), indexed: leading }, dims))
}

/// `data` as one row for each of `indices`, whose dimensions its own start with.
pub(super) fn rows_for<'a>(indices: Tensor, data: Tensor<'a>) -> Result<Tensor<'a>> {
    let dims = data.dims();
    let Some(row) = dims.strip_prefix(&indices.dims()[..]) else {
        bail!("{} has no row for each element of {}", data.shape(), indices.shape());
    };
    Ok(data.reshape(&[&[indices.count()], row].concat()))
}

/// Each vector of `indices` picks a slice by the leading dimensions. A scalar updates them all.
pub(super) fn scatter_nd<'a>(
    operand: Tensor<'a>,
    indices: Tensor<'a>,
    updates: Tensor<'a>,
    combine: Combine<'a>,
) -> Tensor<'a> {
    operand.tracer().attempt(|| {
        let (indexing, dims) = leading_indexing(operand, indices)?;
        let fits = updates.rank() == 0 || updates.dims() == dims;
        ensure!(fits, "the updates are {}, but the indices call for {dims:?}", updates.shape());
        Ok(operand.scatter(indices, updates.broadcast_to(&dims), &indexing, combine))
    })
}

/// Each element of `indices` picks a row.
pub(super) fn scatter_rows<'a>(
    operand: Tensor<'a>,
    indices: Tensor<'a>,
    updates: Tensor<'a>,
    combine: Combine<'a>,
) -> Tensor<'a> {
    scatter_nd(operand, indices.expand_dims(&[indices.rank()]), updates, combine)
}

/// Coordinates in a vector may be written without a dimension of their own.
fn coordinates(indices: Tensor) -> Tensor {
    if indices.rank() < 2 { indices.expand_dims(&[indices.rank()]) } else { indices }
}

fn into_tensor<'a>(node: &Node<'a>, combine: Combine<'a>) -> Result<Tensor<'a>> {
    let [operand, indices, updates] = node.inputs()?;
    Ok(scatter_nd(operand, indices, updates, combine))
}

fn into_variable<'a>(node: &Node<'a>, combine: Combine<'a>) -> Result<()> {
    node.assign(0, scatter_nd(node.variable(0)?, node.input(1)?, node.input(2)?, combine))
}

fn into_variable_rows<'a>(node: &Node<'a>, combine: Combine<'a>) -> Result<()> {
    node.assign(0, scatter_rows(node.variable(0)?, node.input(1)?, node.input(2)?, combine))
}

fn into_slice<'a>(node: &Node<'a>, operand: Tensor<'a>) -> Result<Tensor<'a>> {
    Ok(StridedSlice::parse(node, &operand.dims())?.write(operand, node.input(4)?))
}

fn into_zeros<'a>(node: &Node<'a>) -> Result<Tensor<'a>> {
    let [indices, updates] = node.inputs()?;
    let zeros = node.tracer().zeros(&Shape::new(updates.element(), node.sizes(2)?));
    Ok(scatter_nd(zeros, indices, updates, Add::add))
}

fn sparse_to_dense<'a>(node: &Node<'a>) -> Result<Tensor<'a>> {
    let dense = node.scalar(3)?.broadcast_to(&node.sizes(1)?);
    Ok(scatter_nd(dense, coordinates(node.input(0)?), node.input(2)?, replace))
}

fn sparse_dense_add<'a>(node: &Node<'a>) -> Result<Tensor<'a>> {
    let [indices, values, _, dense] = node.inputs()?;
    Ok(scatter_nd(dense, indices, values, Add::add))
}

/// The least and the greatest finite number of the data's type, which empty segments hold.
/// Infinities saturate to them in an integer type.
fn finite_limits(node: &Node) -> Result<(f64, f64)> {
    let most = match node.input(0)?.element() {
        F16 => 65504.0,
        BF16 => f32::from_bits(0x7f7f_0000).into(),
        F32 => f32::MAX.into(),
        _ => f64::MAX,
    };
    Ok((-most, most))
}

fn segments<'a>(node: &Node<'a>, empty: f64, combine: Combine<'a>) -> Result<Tensor<'a>> {
    let [data, ids] = node.inputs()?;
    let rows = rows_for(ids, data)?;
    let mut shape = rows.checked()?.shape();
    shape.dims[0] = node.size(2)?;
    Ok(scatter_rows(node.tracer().full(&shape, empty), ids.flatten(), rows, combine))
}

/// Counts along the last dimension of a vector or a matrix.
fn bincount<'a>(node: &Node<'a>, values: Tensor<'a>) -> Result<Tensor<'a>> {
    let (tracer, size, weights) = (node.tracer(), node.size(1)?, node.input(2)?);
    let (dims, indices) = match values.dims()[..] {
        [] | [_] => (vec![size], coordinates(values)),
        [rows, _] => {
            (vec![rows, size], tracer.stack(&[tracer.iota(&values.shape(), 0), values], 2))
        }
        _ => bail!("it counts in a vector or a matrix, not in {}", values.shape()),
    };
    let (bins, one) = (tracer.zeros(&weights.shape().with_dims(dims)), weights.scalar_like(1));
    Ok(match (node.attr_or("binary_output", false)?, weights.count()) {
        (true, _) => scatter_nd(bins, indices, one, replace),
        (false, 0) => scatter_nd(bins, indices, one, Add::add),
        (false, _) => scatter_nd(bins, indices, weights.reshape(&values.dims()), Add::add),
    })
}
