//! Constants, placeholders, and ops that pass their inputs on.

use super::prelude::*;
use crate::item::Item;
use crate::types::{PartialDims, decode_tensor, element_type};
use firnc_proto::TensorProto;

pub(super) const OPS: Table = ops! {
    "Assert" | "NoOp" => |_| Ok(()),
    "CheckNumerics" | "Identity" | "PlaceholderWithDefault" | "PreventGradient" | "Snapshot"
        | "StopGradient" => |node| node.item(0).cloned(),
    "Const" => |node| constant(node, node.attr("value")?),
    "DeviceIndex" => device_index,
    "EnsureShape" => ensure_shape,
    "FakeParam" => fake_param,
    "IdentityN" => |node| Ok(node.items.clone()),
    "Placeholder" => placeholder,
};

pub(super) fn constant<'a>(node: &Node<'a>, tensor: &'a TensorProto) -> Result<Item<'a>> {
    if let Err(reason) = element_type(tensor.dtype()) {
        return Ok(reason.at(format!("constant `{}`", node.path)).into());
    }
    let mut constants = node.importer.constants.borrow_mut();
    if let Some(&known) = constants.get(&std::ptr::from_ref(tensor)) {
        return Ok(known.into());
    }
    let (shape, leading) = decode_tensor(tensor)?;
    let (listed, count) = (leading.shape().count(), shape.count());
    let value = if listed == count {
        node.tracer().constant(leading.reinterpret(shape))
    } else {
        let leading = node.tracer().constant(leading);
        let last = leading.index(0, listed - 1);
        match listed {
            1 => last.broadcast_to(&shape.dims),
            _ => leading.pad_in(0, last, 0, (count - listed) as i64).reshape(&shape.dims),
        }
    };
    constants.insert(tensor, value);
    Ok(value.into())
}

/// One that is fed never gets here.
fn placeholder<'a>(node: &Node<'a>) -> Result<Item<'a>> {
    let reason = error!("placeholder `{}` is needed, but is not fed", node.path);
    Ok(reason.help("add a feed for it, or for a tensor after it").into())
}

fn device_index<'a>(node: &Node<'a>) -> Result<Tensor<'a>> {
    let devices: Vec<&str> = node.attr("device_names")?;
    let position = devices.iter().position(|&device| device == "CPU");
    Ok(node.tracer().scalar(S32, position.unwrap_or(devices.len())))
}

fn ensure_shape<'a>(node: &Node<'a>) -> Result<Tensor<'a>> {
    let (x, expected) = (node.input(0)?, node.attr::<PartialDims>("shape")?);
    ensure!(expected.admits(&x.dims()), "its input is {}, which is not {expected}", x.shape());
    Ok(x)
}

/// It stands in for what only another branch computes.
fn fake_param<'a>(node: &Node<'a>) -> Result<Tensor<'a>> {
    let dims = node.attr::<PartialDims>("shape")?.0.unwrap_or_default();
    let dims: Vec<_> = dims.into_iter().map(|size| size.unwrap_or(0)).collect();
    Ok(node.tracer().zeros(&Shape::new(node.attr("dtype")?, dims)))
}
