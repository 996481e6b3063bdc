//! TF2's `TensorList`s, which are values: an op that changes one gives another.

use super::prelude::*;
use super::slices::split;
use crate::bounded::{self, Bounded};
use crate::item::Item;
use crate::list::List;
use crate::types::PartialDims;

pub(super) const OPS: Table = ops! {
    "EmptyTensorList" => |node| {
        let capacity = usize::try_from(node.int(1)?).ok();
        declared(node, 0, List::empty(node.tracer(), node.attr("element_dtype")?, capacity))
    },
    "TensorListConcatV2" => |node| concatenate(&declared_rows(node)?),
    "TensorListElementShape" => element_shape,
    "TensorListFromTensor" => |node| declared(node, 1, List::of_rows(node.bounded(0)?)),
    "TensorListGather" => |node| gather(&declared(node, 2, list(node)?)?, node.bounded(1)?),
    "TensorListGetItem" => |node| declared(node, 2, list(node)?)?.get(node.input(1)?),
    "TensorListLength" => |node| Ok(list(node)?.length),
    "TensorListPopBack" => |node| {
        let (rest, last) = declared(node, 1, list(node)?)?.pop()?;
        Ok([Item::List(rest), last.into()])
    },
    "TensorListPushBack" => |node| list(node)?.push(node.bounded(1)?),
    "TensorListReserve" => |node| {
        declared(node, 0, List::reserved(node.scalar(1)?, node.attr("element_dtype")?)?)
    },
    "TensorListSetItem" => set_item,
    "TensorListSplit" => split_into_list,
    "TensorListStack" => stack,
};

fn list<'a>(node: &Node<'a>) -> Result<List<'a>> {
    node.item(0)?.list()
}

/// Adds what an `element_shape` input says. A scalar stands for an unknown rank.
fn declared<'a>(node: &Node<'a>, index: usize, list: List<'a>) -> Result<List<'a>> {
    let shape = node.input(index)?;
    match shape.rank() == 1 && shape.is_constant() {
        true => Ok(list.declaring(&PartialDims::from_sizes(node.ints(index)?))),
        false => Ok(list),
    }
}

/// The list of a `TensorListConcatV2`, in which elements that were never written take their first
/// size from input 2.
fn declared_rows<'a>(node: &Node<'a>) -> Result<List<'a>> {
    let list = declared(node, 1, list(node)?)?;
    let (mut dims, leading) = (list.dims(), node.sizes(2)?);
    if let Some(first) = dims.0.as_mut().and_then(|sizes| sizes.first_mut())
        && leading.iter().all(|&size| size == leading[0])
    {
        *first = leading.first().copied();
    }
    Ok(list.declaring(&dims))
}

fn element_shape<'a>(node: &Node<'a>) -> Result<Tensor<'a>> {
    let element = node.attr("shape_type")?;
    let size = |size: Option<usize>| size.map_or(-1, |size| size as i64);
    Ok(match list(node)?.dims().0 {
        Some(sizes) => node.tracer().vector(element, sizes.into_iter().map(size)),
        None => node.tracer().scalar(element, -1),
    })
}

fn set_item<'a>(node: &Node<'a>) -> Result<List<'a>> {
    let mut list = list(node)?;
    let grows =
        std::mem::replace(&mut list.grows, node.attr_or("resize_if_index_out_of_bounds", false)?);
    list = list.set(node.input(1)?, node.bounded(2)?)?;
    list.grows = grows;
    Ok(list)
}

fn stack<'a>(node: &Node<'a>) -> Result<Bounded<'a>> {
    let (list, first) = (declared(node, 1, list(node)?)?, node.tracer().scalar(S32, 0));
    let promised = usize::try_from(node.attr_or("num_elements", -1i64)?);
    Ok(match list.known_length().ok().or(promised.ok()) {
        Some(length) => list.sized(list.rows(length)?, first),
        None => list.sized(list.all_rows()?, first).with_size(0, Some(list.length)),
    })
}

fn split_into_list<'a>(node: &Node<'a>) -> Result<List<'a>> {
    let (x, lengths) = (node.input(0)?, node.sizes(2)?);
    let list = List::new(node.tracer(), x.element(), lengths.len());
    let mut parts = split(x, 0, &lengths)?.into_iter().enumerate();
    parts.try_fold(list, |list, (index, part)| {
        list.set(node.tracer().scalar(S32, index), part.into())
    })
}

/// The positions that `indices` hold, if they are known at compile time.
pub(super) fn known_positions(indices: Tensor) -> Option<Vec<i64>> {
    indices.literal().ok().map(|literal| literal.to_i64s())
}

pub(super) fn gather<'a>(list: &List<'a>, indices: Bounded<'a>) -> Result<Bounded<'a>> {
    let [count] = indices.padded.dims_of()?;
    let rows = match known_positions(indices.padded) {
        Some(positions) if positions.iter().copied().eq(0..count as i64) => list.rows(count)?,
        _ => list.all_rows()?.take(0, indices.padded),
    };
    let first = indices.padded.take(0, rows.tracer().scalar(S32, 0));
    Ok(list.sized(rows, first).with_size(0, indices.sizes[0]))
}

/// Joins the elements along their first dimension, and gives each one's size in it too.
pub(super) fn concatenate<'a>(list: &List<'a>) -> Result<[Bounded<'a>; 2]> {
    let (tracer, mut elements) = (list.length.tracer(), list.elements()?);
    let lengths = match elements.iter().any(|element| element.open_size(0).is_some()) {
        true => tracer.stack(&Vec::from_iter(elements.iter().map(|x| x.visible_size(0))), 0),
        false => tracer.vector(S64, elements.iter().map(|element| element.padded.dim(0))),
    };
    if elements.is_empty() {
        let mut dims = list.dims();
        dims.0.iter_mut().flatten().take(1).for_each(|first| *first = Some(0));
        let none = list.clone().declaring(&dims).rows(0)?;
        elements.push(none.reshape(&dims.known().unwrap_or_default()).into());
    }
    Ok([bounded::concatenate(elements, 0)?, lengths.convert(S64).into()])
}
