//! Calls, conditionals and loops whose parts are functions.

use super::prelude::*;
use crate::eval::LoopParts;
use crate::item::Item;
use crate::limits::known_int;
use firnc_proto::NameAttrList;

pub(super) const OPS: Table = ops! {
    "Case" | "StatelessCase" => case,
    "If" | "StatelessIf" | "XlaIf" => if_else,
    "PartitionedCall" | "StatefulPartitionedCall" => |node| {
        node.call(node.attr("f")?, node.items.clone())
    },
    "ToBool" => |node| Ok(to_bool(node.input(0)?)),
    "While" | "StatelessWhile" | "XlaWhile" => while_loop,
};

/// A scalar is true unless it is zero, and any other tensor unless it is empty.
fn to_bool(x: Tensor) -> Tensor {
    if x.rank() == 0 { x.convert(Pred) } else { x.tracer().scalar(Pred, x.count() > 0) }
}

fn case<'a>(node: &Node<'a>) -> Result<Vec<Item<'a>>> {
    choose(node, node.scalar(0)?, &node.attr::<Vec<_>>("branches")?)
}

fn if_else<'a>(node: &Node<'a>) -> Result<Vec<Item<'a>>> {
    let selector = (!to_bool(node.input(0)?)).convert(S32);
    choose(node, selector, &[node.attr("then_branch")?, node.attr("else_branch")?])
}

/// Calls a branch on the inputs after the first. A selector out of range picks the last.
fn choose<'a>(
    node: &Node<'a>,
    selector: Tensor<'a>,
    branches: &[&'a NameAttrList],
) -> Result<Vec<Item<'a>>> {
    let last = branches.len().checked_sub(1).ok_or_else(|| error!("it has no branches"))?;
    let mut run = |branch: usize| node.call(branches[branch], node.items[1..].to_vec());
    match known_int(selector) {
        Some(branch) => run(usize::try_from(branch).unwrap_or(last).min(last)),
        None => node.importer.branch(selector, branches.len(), &mut run),
    }
}

fn while_loop<'a>(node: &Node<'a>) -> Result<Vec<Item<'a>>> {
    let (condition, body) = (node.attr("cond")?, node.attr("body")?);
    let condition = |variables: &[Item<'a>]| match &node.call(condition, variables.to_vec())?[..] {
        [holds] => Ok(to_bool(holds.tensor()?)),
        results => bail!("the condition gives {} results, not one", results.len()),
    };
    let body = |variables: &[Item<'a>]| node.call(body, variables.to_vec());
    node.importer.run_loop(node.items.clone(), &LoopParts { condition: &condition, body: &body })
}
