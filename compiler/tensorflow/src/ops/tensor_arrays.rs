//! TF1's `TensorArray`s and stacks, which are resources that hold a list.
//!
//! An op's last input is a *flow*, a scalar that only orders it after the writes before it.

use super::lists::{concatenate, gather, known_positions};
use super::prelude::*;
use super::scatter::{replace, scatter_rows};
use super::slices::split;
use crate::bounded::{Bounded, align_leading};
use crate::item::Item;
use crate::list::List;
use crate::types::PartialDims;
use std::ops::Add;

pub(super) const OPS: Table = ops! {
    "StackCloseV2" | "TensorArrayCloseV3" => |_| Ok(()),
    "StackPopV2" => |node| {
        let (rest, last) = held(node)?.pop()?;
        store(node, rest).map(|()| last)
    },
    "StackPushV2" => |node| {
        store(node, held(node)?.push(node.bounded(1)?)?)?;
        node.bounded(1)
    },
    "StackV2" => |node| {
        let capacity = usize::try_from(node.int(0)?).ok();
        Ok(handle(node, List::empty(node.tracer(), node.attr("elem_type")?, capacity)))
    },
    "TensorArrayConcatV3" => concat,
    "TensorArrayGatherV3" => |node| {
        gather(&held(node)?.declaring(&element_shape(node)?), node.bounded(1)?)
    },
    "TensorArrayGradV3" => gradient,
    "TensorArrayReadV3" => |node| held(node)?.get(node.input(1)?),
    "TensorArrayScatterV3" => scatter,
    "TensorArraySizeV3" => |node| Ok(held(node)?.length),
    "TensorArraySplitV3" => |node| {
        let parts = split(node.input(1)?, 0, &node.sizes(2)?)?.into_iter().map(Bounded::from);
        write(node, (0..).map(|index| node.tracer().scalar(S32, index)).zip(parts))
    },
    "TensorArrayV3" => create,
    "TensorArrayWriteV3" => |node| write(node, [(node.input(1)?, node.bounded(2)?)]),
};

fn handle<'a>(node: &Node<'a>, list: List<'a>) -> Item<'a> {
    Item::Resource(node.importer.new_resource(list.into()))
}

fn held<'a>(node: &Node<'a>) -> Result<List<'a>> {
    node.importer.read(node.item(0)?.resource()?).list()
}

fn store<'a>(node: &Node<'a>, list: List<'a>) -> Result<()> {
    node.importer.write(node.item(0)?.resource()?, list.into())
}

fn element_shape(node: &Node) -> Result<PartialDims> {
    node.attr_or("element_shape", PartialDims::default())
}

fn create<'a>(node: &Node<'a>) -> Result<[Item<'a>; 2]> {
    let mut list = List::reserved(node.scalar(0)?, node.attr("dtype")?)?;
    list.grows = node.attr_or("dynamic_size", false)?;
    Ok([handle(node, list.declaring(&element_shape(node)?)), node.tracer().scalar(F32, 0).into()])
}

fn gradient<'a>(node: &Node<'a>) -> Result<[Item<'a>; 2]> {
    let mut zeros = held(node)?.cleared();
    zeros.grows = false;
    let id = node.importer.gradient(node.item(0)?.resource()?, node.attr("source")?, zeros.into());
    Ok([Item::Resource(id), node.item(1)?.clone()])
}

/// Writes to a gradient add up.
fn accumulates(node: &Node) -> Result<bool> {
    Ok(node.importer.is_gradient(node.item(0)?.resource()?))
}

/// Writes values at indices, and gives the flow.
fn write<'a>(
    node: &Node<'a>,
    writes: impl IntoIterator<Item = (Tensor<'a>, Bounded<'a>)>,
) -> Result<Tensor<'a>> {
    let mut list = held(node)?;
    for (index, mut value) in writes {
        if accumulates(node)? && !list.is_unwritten() {
            let old = list.get(index)?.fitted(&value)?;
            value = value.map(|value| value + old.padded);
        }
        list = list.set(index, value)?;
    }
    store(node, list)?;
    node.input(3)
}

fn scatter<'a>(node: &Node<'a>) -> Result<Tensor<'a>> {
    let (list, mut indices, mut rows) = (held(node)?, node.bounded(1)?, node.bounded(2)?);
    align_leading(&mut indices, &mut rows, 1)?;
    let (indices, padded) = (indices.filled(-1), rows.padded);
    let [count] = indices.dims_of()?;
    ensure!(padded.dim(0) == count, "{} is not {count} elements", padded.shape());
    let is_whole = list.is_unwritten()
        && list
            .known_length()
            .is_ok_and(|length| length == count || (list.grows && length < count))
        && known_positions(indices).is_some_and(|all| all.into_iter().eq(0..count as i64));
    if is_whole {
        let mut whole = List::of_rows(rows);
        whole.grows = list.grows;
        store(node, whole)?;
    } else if list.grows {
        let row = |row| Bounded { padded: padded.index(0, row), sizes: rows.sizes[1..].to_vec() };
        return write(node, (0..count).map(|each| (indices.index(0, each), row(each))));
    } else {
        let old = list.clone().declaring(&PartialDims::exactly(&padded.dims()[1..])).all_rows()?;
        let adds = accumulates(node)?;
        let new = scatter_rows(old, indices, padded, if adds { Add::add } else { replace });
        store(node, list.with_rows(new.checked()?).with_sizes(indices, &rows))?;
    }
    node.input(3)
}

fn concat<'a>(node: &Node<'a>) -> Result<[Bounded<'a>; 2]> {
    let mut dims = node.attr_or("element_shape_except0", PartialDims::default())?;
    dims.0.iter_mut().for_each(|sizes| sizes.insert(0, None));
    concatenate(&held(node)?.declaring(&dims))
}
