//! Reading and assigning variables.

use super::plumbing::constant;
use super::prelude::*;
use super::shapes::shape_of;
use crate::item::{Item, ResourceId};
use crate::variables::{SAVED_VALUE, variable_name};

pub(super) const OPS: Table = ops! {
    "AssignAddVariableOp" => |node| update(node, |old, change| old + change),
    "AssignSubVariableOp" => |node| update(node, |old, change| old - change),
    "AssignVariableOp" => |node| node.assign(0, node.input(1)?),
    "ReadVariableOp" => |node| Ok(node.importer.read(node.item(0)?.resource()?)),
    "VarHandleOp" => |node| declare(node).map(Item::Resource),
    "VarIsInitializedOp" => |node| Ok(node.tracer().scalar(Pred, node.variable(0).is_ok())),
    "VariableShape" => |node| shape_of(node, node.variable(0)?),
    // TF1's variables are read by being used, and none of the ops that write them is supported.
    "Variable" | "VariableV2" => |node| Ok(node.importer.read(declare(node)?)),
};

/// A variable that the config lists is there already.
fn declare<'a>(node: &Node<'a>) -> Result<ResourceId> {
    let name = variable_name(node.def);
    let saved = node.optional_attr(SAVED_VALUE)?;
    Ok(node.importer.variable(name, || {
        let missing = || {
            error!("variable `{name}` has no value")
                .help("list it in the config, or give a checkpoint that holds it")
        };
        let value = saved.ok_or_else(missing).and_then(|saved| constant(node, saved));
        value.unwrap_or_else(Item::from)
    }))
}

fn update<'a>(node: &Node<'a>, combine: fn(Tensor<'a>, Tensor<'a>) -> Tensor<'a>) -> Result<()> {
    let (old, change) = (node.variable(0)?, node.input(1)?);
    ensure!(old.shape() == change.shape(), "it updates {} with {}", old.shape(), change.shape());
    node.assign(0, combine(old, change))
}
