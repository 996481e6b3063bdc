//! Optionals of one value, in which a conditional hands its gradient what a branch computed.

use super::prelude::*;
use crate::item::Item;
use crate::types::{PartialDims, element_type};
use firnc_proto::DataType;

pub(super) const OPS: Table = ops! {
    "OptionalFromValue" => wrap,
    "OptionalGetValue" => unwrap,
    "OptionalNone" => |_| Ok(Item::Optional([].into())),
};

fn wrap<'a>(node: &Node<'a>) -> Result<Item<'a>> {
    ensure!(node.input_count() == 1, "an optional can hold only one value");
    let place = node.bounded(0).ok().map(|array| array.padded.shape().to_string());
    Ok(Item::Optional([(place, node.item(0)?.clone())].into()))
}

/// Of all that the optional may hold, the one value that is what the node says it gives.
fn unwrap<'a>(node: &Node<'a>) -> Result<Item<'a>> {
    let Item::Optional(held) = node.item(0)? else { bail!("its input is not an optional") };
    let types: Vec<DataType> = node.attr("output_types")?;
    let shapes: Vec<PartialDims> = node.attr("output_shapes")?;
    let ([dtype], [dims]) = (&types[..], &shapes[..]) else {
        bail!("an optional can hold only one value");
    };
    let element = element_type(*dtype).ok();
    let fits = |item: &&Item<'a>| match item.bounded() {
        Ok(array) => element == Some(array.padded.element()) && dims.admits(&array.padded.dims()),
        Err(_) => element.is_none(),
    };
    match Vec::from_iter(held.values().filter(fits))[..] {
        [item] => Ok(item.clone()),
        [] => bail!("the optional holds no such value"),
        _ => Err(error!("the branches of a conditional leave it arrays of different shapes")
            .help("give the function's inputs fixed shapes before taking its gradient")),
    }
}
