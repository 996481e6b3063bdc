//! Elementwise ops, reductions and products.

use super::equation::carry;
use super::rerun::{all_bounded, padded_inputs, rerun, rerun_all, total_order_ends};
use crate::bounded::{Bounded, Size, extent, unify};
use crate::ops::prelude::*;
use firnc_base::{BinaryOp, Number};
use firnc_hlo::{identity, other_dims};

pub(super) const RULES: Table = ops! {
    "All" | "ArgMin" | "Min" => |node| reduce(node, BinaryOp::Minimum),
    "Any" | "ArgMax" | "Max" => |node| reduce(node, BinaryOp::Maximum),
    "BatchMatMul" | "BatchMatMulV2" | "BatchMatMulV3" => |node| matmul(node, ["adj_x", "adj_y"]),
    "Bitcast" => bitcast,
    "Cumprod" => |node| scan(node, 1.0),
    "Cumsum" => |node| scan(node, 0.0),
    "CumulativeLogsumexp" => |node| scan(node, f64::NEG_INFINITY),
    "Einsum" | "XlaEinsum" => |node| {
        carry(node, &node.attr::<&str>("equation")?.replace(' ', ""))
    },
    "EuclideanNorm" | "Sum" => |node| reduce(node, BinaryOp::Add),
    "L2Loss" => |node| rerun_all(node, &[(0, node.bounded(0)?.filled(0))]),
    "LogSoftmax" | "Softmax" => |node| {
        along(node, vec![axis(-1, node.bounded(0)?.rank())?], f64::NEG_INFINITY.into())
    },
    "MatMul" | "SparseMatMul" => |node| matmul(node, ["transpose_a", "transpose_b"]),
    "Mean" => mean,
    "Prod" => |node| reduce(node, BinaryOp::Multiply),
    "Select" => select_rows,
    "TopKV2" => top_k,
    "ToBool" => |node| {
        let x = node.bounded(0)?;
        Ok(x.count(0..x.rank()).greater(0))
    },
};

/// Lines up the arrays' last dimensions, and gives the sizes that they broadcast to.
pub(super) fn broadcast<'a>(arrays: &mut [Bounded<'a>]) -> Vec<Size<'a>> {
    let ranks: Vec<_> = arrays.iter().map(Bounded::rank).collect();
    let size = |from_end: usize| {
        let member = |(array, rank): (usize, &usize)| Some((array, rank.checked_sub(from_end)?));
        unify(arrays, &Vec::from_iter(ranks.iter().enumerate().filter_map(member)))
    };
    (1..=ranks.iter().copied().max().unwrap_or(0)).rev().map(size).collect()
}

pub(super) fn elementwise<'a>(node: &Node<'a>) -> Result<Bounded<'a>> {
    let mut inputs = all_bounded(node, 0..node.input_count())?;
    let sizes = broadcast(&mut inputs);
    rerun(node, &padded_inputs(&inputs, 0), sizes)
}

/// The condition lines up with the first dimensions.
fn select_rows<'a>(node: &Node<'a>) -> Result<Bounded<'a>> {
    let mut inputs = [node.bounded(0)?, node.bounded(1)?, node.bounded(2)?];
    let ranks = inputs.each_ref().map(Bounded::rank);
    let size = |dim| {
        let members = (0..3).filter(|&array| dim < ranks[array]).map(|array| (array, dim));
        unify(&mut inputs, &Vec::from_iter(members))
    };
    let sizes = (0..ranks[1]).map(size).collect();
    rerun(node, &padded_inputs(&inputs, 0), sizes)
}

/// Between types of different widths, a last dimension comes or goes.
fn bitcast<'a>(node: &Node<'a>) -> Result<Bounded<'a>> {
    let mut x = node.bounded(0)?;
    x.padded = rerun_all(node, &[(0, x.padded)])?[0];
    x.sizes.resize(x.padded.rank(), None);
    Ok(x)
}

/// For an op that keeps its first input's shape, and mixes elements only along `dims`.
fn along<'a>(node: &Node<'a>, dims: Vec<usize>, neutral: Number) -> Result<Bounded<'a>> {
    let x = node.bounded(0)?;
    rerun(node, &[(0, x.filled_along(&dims, neutral))], x.sizes)
}

fn scan<'a>(node: &Node<'a>, neutral: f64) -> Result<Bounded<'a>> {
    along(node, vec![node.axis(1, node.bounded(0)?.rank())?], neutral.into())
}

/// The dimensions that a node reduces, and the sizes of its result.
fn reduction<'a>(node: &Node<'a>, x: &Bounded<'a>) -> Result<(Vec<usize>, Vec<Size<'a>>)> {
    let dims = node.ints(1)?.into_iter().map(|dim| axis(dim, x.rank()));
    let kept = other_dims(x.rank(), &dims.collect::<Result<Vec<_>>>()?);
    let dims = other_dims(x.rank(), &kept);
    let sizes = match node.attr_or("keep_dims", false)? {
        true => dims.iter().fold(x.clone(), |x, &dim| x.with_size(dim, None)).sizes,
        false => kept.into_iter().map(|dim| x.sizes[dim]).collect(),
    };
    Ok((dims, sizes))
}

fn reduce<'a>(node: &Node<'a>, op: BinaryOp) -> Result<Bounded<'a>> {
    let x = node.bounded(0)?;
    let (dims, sizes) = reduction(node, &x)?;
    let neutral = identity(op, x.padded.element()).ok_or_else(|| error!("`{op}` cannot reduce"))?;
    rerun(node, &[(0, x.filled_along(&dims, neutral))], sizes)
}

fn mean<'a>(node: &Node<'a>) -> Result<Bounded<'a>> {
    let x = node.bounded(0)?;
    let (element, (dims, sizes)) = (x.padded.element(), reduction(node, &x)?);
    let (wide, count) = match element {
        F16 | BF16 => (F32, x.count(dims.clone())),
        _ if element.is_integer() => {
            (if element == U64 { U64 } else { S64 }, x.count(dims.clone()).max(1))
        }
        _ => (element, x.count(dims.clone())),
    };
    let sum = node.run_as("Sum", &[x.filled_along(&dims, 0).convert(wide), node.input(1)?])?[0];
    Bounded::new((sum / count.convert(wide)).convert(element), sizes)
}

/// Of equal elements the first wins, so padding that is lowest comes after all that is real.
fn top_k<'a>(node: &Node<'a>) -> Result<Vec<Bounded<'a>>> {
    let (x, k) = (node.bounded(0)?, node.scalar(1)?.convert(S32));
    let last = axis(-1, x.rank())?;
    let (bound, size) = extent(k.min(x.padded.dim(last)))?;
    let [lowest, _] = total_order_ends(x.padded.element());
    let inputs = [(0, x.filled_along(&[last], lowest)), (1, k.scalar_like(bound))];
    let sizes = x.with_size(last, size).sizes;
    rerun_all(node, &inputs)?.into_iter().map(|y| Bounded::new(y, sizes.clone())).collect()
}

fn matmul<'a>(node: &Node<'a>, [flips_lhs, flips_rhs]: [&str; 2]) -> Result<Vec<Bounded<'a>>> {
    let lhs = if node.attr_or(flips_lhs, false)? { "ki" } else { "ik" };
    let rhs = if node.attr_or(flips_rhs, false)? { "jk" } else { "kj" };
    carry(node, &format!("...{lhs},...{rhs}->...ij"))
}
