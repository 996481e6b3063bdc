//! `convolution(space_to_batch(x)) = space_to_batch(dilated_convolution(x))`
//!
//! That is how TensorFlow spells a dilated convolution. The batch-to-space that follows then
//! cancels, and the pad before and the crop after fold into the window.

use crate::dims::product;
use crate::graph::{Graph, Node};
use crate::inspect::Inspect;
use firnc_base::{pick, row_major_strides};
use firnc_hlo::{Op, Value, WindowDim};

pub(super) fn rule(graph: &mut Graph, node: &Node) -> Option<Value> {
    let (Op::Convolution(details), &[input, kernel]) = (&node.op, &node.operands[..]) else {
        return None;
    };
    if details.window.iter().any(|dim| dim.stride > 1 || dim.base_dilation > 1) {
        return None;
    }
    let (source, permutation) = graph.as_transpose(graph.unreshaped(input))?;
    let sizes = graph.dims(input);
    let blocks = blocks(&walk(&graph.dims(source), &permutation), &sizes)?;

    let dilate = |(dim, &block): (&WindowDim, &usize)| WindowDim {
        dilation: dim.dilation * block,
        low: dim.low * block as i64,
        high: dim.high * block as i64,
        ..*dim
    };
    let window = details.window.iter().zip(&blocks).map(dilate).collect();
    let mut spatial = sizes.clone();
    spatial[0] /= product(&blocks);
    spatial[1..].iter_mut().zip(&blocks).for_each(|(size, block)| *size *= block);
    let input = graph.reshape(source, &spatial);
    let result = graph.convolve([input, kernel], window, details.feature_groups);

    let (split, permutation) = space_to_batch(node.dims(), &blocks);
    let result = graph.reshape(result, &split);
    let result = graph.transpose(result, &permutation);
    Some(graph.reshape(result, node.dims()))
}

/// The reshape and the transpose that bring `blocks` into the batch of an array of `batched`.
fn space_to_batch(batched: &[usize], blocks: &[usize]) -> (Vec<usize>, Vec<usize>) {
    let mut split = vec![batched[0] / product(blocks)];
    split.extend(batched[1..].iter().zip(blocks).flat_map(|(&size, &block)| [size, block]));
    split.push(batched[batched.len() - 1]);
    let every_other = |first: usize| (0..blocks.len()).map(move |dim| first + 2 * dim);
    let permutation =
        every_other(2).chain([0]).chain(every_other(1)).chain([split.len() - 1]).collect();
    (split, permutation)
}

/// The loops, as `(count, stride)`, in which a transpose reads its operand. They are as few as can
/// be, so two transposes move elements alike exactly if they have the same.
fn walk(sizes: &[usize], permutation: &[usize]) -> Vec<(usize, usize)> {
    let strides = pick(&row_major_strides(sizes), permutation);
    let mut loops: Vec<(usize, usize)> = Vec::new();
    for (count, stride) in pick(sizes, permutation).into_iter().zip(strides) {
        match loops.last_mut() {
            _ if count == 1 => {}
            Some(outer) if outer.1 == count * stride => *outer = (outer.0 * count, stride),
            _ => loops.push((count, stride)),
        }
    }
    loops
}

/// The block sizes with which a space-to-batch that gives `batched` reads in `loops`, if any do.
fn blocks(loops: &[(usize, usize)], batched: &[usize]) -> Option<Vec<usize>> {
    let offset = |position: usize| {
        let digit = |(rest, offset), &(count, stride): &(usize, usize)| {
            (rest / count, offset + rest % count * stride)
        };
        loops.iter().rev().fold((position, 0), digit).1
    };
    let steps = row_major_strides(batched);
    let mut blocks = vec![1; batched.len() - 2];
    let mut inner = *batched.last()?;
    for dim in (1..batched.len() - 1).rev().filter(|&dim| batched[dim] > 1) {
        blocks[dim - 1] = (offset(steps[dim]) / inner).max(1);
        inner *= batched[dim] * blocks[dim - 1];
    }
    if !batched[0].is_multiple_of(product(&blocks)) {
        return None;
    }
    let (split, permutation) = space_to_batch(batched, &blocks);
    (walk(&split, &permutation) == loops).then_some(blocks)
}
