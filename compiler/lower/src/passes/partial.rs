//! Reduces large arrays in two stages: each row or block of rows first, and then the partial
//! results.
//!
//! A reduction over the rows of an image would otherwise wait for all of its operand, and walk
//! through the rows of every thread. The first stage instead joins its producer's band, and its
//! threads.

use crate::classes::identity;
use firnc_base::{Result, Shape};
use firnc_hlo::{Computation, Op, Rebuild};

/// Smaller operands are still near when they are reduced.
const LARGE_BYTES: usize = 128 << 10;
/// The first stage combines at least this many elements, and this many bytes, into each row.
const LEAST_COMBINED: usize = 14;
const LEAST_BYTES: usize = 8 << 10;

pub(super) fn run(old: &Computation) -> Result<Computation> {
    let mut rebuild = Rebuild::new(old);
    for inst in old.insts() {
        let Op::Reduce { dims, reducer } = &old[inst].op else {
            rebuild.keep(inst, run)?;
            continue;
        };
        let (mut operands, mut dims) = (rebuild.map(&old[inst].operands), dims.clone());
        let reduce = |dims| Op::Reduce { dims, reducer: reducer.clone() };
        rebuild.on_behalf_of(inst);
        while let Some(op) = reducer.as_binary().filter(|op| op.is_associative())
            && let Some((first, rows)) = blocks(rebuild.new.shape(operands[0]), &dims)
        {
            let Shape { element, dims: sizes } = rebuild.new.shape(operands[0]).clone();
            // The blocks of all images are one dimension, which a band can run along.
            let (outer, count) = (&sizes[..first], sizes[first] / rows);
            let all = outer.iter().product::<usize>() * count;
            let blocked = Op::Reshape { dims: [&[all, rows], &sizes[first + 1..]].concat() };
            let blocked = rebuild.new.push(blocked, &operands[..1])?.value(0);
            let within = dims.iter().filter_map(|&dim| (dim + 1).checked_sub(first));
            let within = within.filter(|&dim| dim > 0).collect();
            let start = rebuild.new.constant(identity(op, element));
            let partial = rebuild.new.push(reduce(within), &[blocked, start])?.value(0);
            let by_image = [outer, &[count], &rebuild.new.shape(partial).dims[1..]].concat();
            operands[0] = rebuild.new.push(Op::Reshape { dims: by_image }, &[partial])?.value(0);
            dims.retain(|&dim| dim <= first);
        }
        rebuild.replace(inst, reduce(dims), &operands)?;
    }
    Ok(rebuild.finish())
}

/// The first reduced dimension of several elements, and how many of its rows make a block. Any
/// dimensions before it count images, which must each be large, and keep their channels.
fn blocks(shape: &Shape, reduced: &[usize]) -> Option<(usize, usize)> {
    let first = reduced.iter().copied().filter(|&dim| shape.dims[dim] > 1).min()?;
    let images: usize = shape.dims[..first].iter().product();
    let bytes = shape.bytes().checked_div(images)?;
    let keeps_channels = !reduced.contains(&(shape.rank() - 1));
    (bytes >= LARGE_BYTES && (images == 1 || keeps_channels)).then_some(())?;
    let (extent, combined) =
        (shape.dims[first], reduced.iter().map(|&dim| shape.dims[dim]).product::<usize>());
    let least =
        (LEAST_COMBINED * extent).div_ceil(combined).max((LEAST_BYTES * extent).div_ceil(bytes));
    // Four blocks or fewer are not worth a stage.
    let rows = (least..4 * least).find(|&rows| extent.is_multiple_of(rows) && 4 * rows < extent)?;
    Some((first, rows))
}
