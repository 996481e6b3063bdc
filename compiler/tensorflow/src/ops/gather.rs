//! Ops that read elements at indices. An index that is out of range is clamped.

use super::prelude::*;
use super::scatter::{leading_indexing, replace, rows_for, scatter_rows};
use firnc_hlo::{GeneralIndexing, IndexingDims};

pub(super) const OPS: Table = ops! {
    "DynamicStitch" | "ParallelDynamicStitch" => dynamic_stitch,
    "Gather" => |node| gather(node, node.input(0)?, None),
    "GatherNd" => |node| gather_nd(node, node.input(0)?),
    "GatherV2" => |node| gather(node, node.input(0)?, Some(node.int(2)?)),
    "OneHot" => one_hot,
    "ResourceGather" => |node| gather(node, node.variable(0)?, None),
    "ResourceGatherNd" => |node| gather_nd(node, node.variable(0)?),
};

/// How many leading dimensions a gather's operand shares with its indices.
pub(super) fn batch_rank(node: &Node, indices: Tensor) -> Result<usize> {
    match node.attr_or("batch_dims", 0i64)? {
        negative @ ..0 => axis(negative, indices.rank()),
        count => Ok(count as usize),
    }
}

/// With no axis, it is the first after the batch.
fn gather<'a>(node: &Node<'a>, operand: Tensor<'a>, along: Option<i64>) -> Result<Tensor<'a>> {
    let indices = node.input(1)?;
    let batch = batch_rank(node, indices)?;
    let dim = axis(along.unwrap_or(batch as i64), operand.rank())?;
    ensure!(
        batch <= dim && indices.dims().starts_with(&operand.dims()[..batch]),
        "{} and {} do not share {batch} batch dimensions before axis {dim}",
        operand.shape(),
        indices.shape()
    );
    let after = dim + indices.rank() - batch;
    let window = (batch..dim).chain(after..after + operand.rank() - dim - 1).collect();
    let indexing = GeneralIndexing {
        dims: IndexingDims { window, collapsed: vec![dim], indexed: vec![dim] },
        index_vector_dim: indices.rank(),
        operand_batch: (0..batch).collect(),
        indices_batch: (0..batch).collect(),
    };
    let mut sizes = operand.dims();
    sizes[..batch].fill(1);
    sizes[dim] = 1;
    Ok(operand.gather_general(indices, &indexing, &sizes))
}

fn gather_nd<'a>(node: &Node<'a>, operand: Tensor<'a>) -> Result<Tensor<'a>> {
    let indices = node.input(1)?;
    let (indexing, dims) = leading_indexing(operand, indices)?;
    let (depth, batch) = (indexing.indexed.len(), indices.rank() - 1);
    let mut sizes = operand.dims();
    let limits = node.tracer().vector(S64, sizes[..depth].to_vec());
    sizes[..depth].fill(1);
    let slices = operand.gather(indices, &indexing, &sizes);
    if node.attr_or("bad_indices_policy", "")? != "IGNORE" {
        return Ok(slices);
    }
    let is_inside = (indices.greater_equal(0) & indices.convert(S64).less(limits)).all(&[batch]);
    Ok(is_inside.broadcast_in_dim(&dims, &Vec::from_iter(0..batch)).select(slices, 0))
}

fn one_hot<'a>(node: &Node<'a>) -> Result<Tensor<'a>> {
    let indices = node.input(0)?;
    let dim = axis(node.attr_or("axis", -1)?, indices.rank() + 1)?;
    let mut shape = Shape::new(if indices.element() == S64 { S64 } else { S32 }, indices.dims());
    shape.dims.insert(dim, node.size(1)?);
    let indices = indices.convert(shape.element).expand_dims(&[dim]);
    Ok(node.tracer().iota(&shape, dim).equal(indices).select(node.scalar(2)?, node.scalar(3)?))
}

/// The permutation is inverted on the indices, which are constant, so that the data is only read.
fn dynamic_stitch<'a>(node: &Node<'a>) -> Result<Tensor<'a>> {
    let (tracer, count) = (node.tracer(), node.input_count() / 2);
    let (mut targets, mut rows) = (Vec::new(), Vec::new());
    for part in 0..count {
        targets.extend(node.sizes(part)?);
        rows.push(rows_for(node.input(part)?, node.input(count + part)?)?);
    }
    let length = targets.iter().max().map_or(0, |last| last + 1);
    let positions = tracer.iota(&Shape::new(S32, [targets.len()]), 0);
    // A row that no index names is zero.
    let unnamed = tracer.full(&Shape::new(S32, [length]), targets.len());
    let sources = scatter_rows(unnamed, tracer.vector(S32, targets), positions, replace);
    Ok(tracer.concatenate(&rows, 0).pad_in(0, 0, 0, 1).take(0, sources))
}
