//! `SymbolicGradient`: reverse-mode differentiation of a function.
//!
//! The function is inlined, and the chain rule is applied to its HLO from the results back. A few
//! ops have a gradient that their HLO does not show, such as `StopGradient`, or `Relu` at zero.
//! The [`Tape`] notes their nodes as they are inlined, and the walk crosses each in one step.

use super::pullback::{chain, pull_back};
use crate::bounded::Bounded;
use crate::eval::{Recorded, Rule, Tape, distinct};
use crate::item::Item;
use crate::ops::prelude::*;
use crate::ops::shapes::shape_of;
use firnc_proto::NameAttrList;
use std::collections::BTreeMap;

fn rule(node: &Node) -> Result<Option<Rule>> {
    let rule: Rule = match node.op() {
        "AvgPool" => |node, _, g| node.run_as("AvgPoolGrad", &[input_shape(node, 0)?, g[0]]),
        "Conv2D" => |node, _, g| convolution(node, g[0]),
        "MaxPool" => |node, y, g| node.run_as("MaxPoolGrad", &[node.input(0)?, y[0], g[0]]),
        "MaxPoolGrad" => |node, _, g| {
            let [x, y] = node.inputs()?;
            let of_gradient = node.run_as("MaxPoolGradGrad", &[x, y, g[0]])?[0];
            Ok(vec![x.zeros_like(), y.zeros_like(), of_gradient])
        },
        "MulNoNan" => |node, _, g| product(node, g[0]),
        op if node.importer.library.gradient_of(op).is_some() => |node, _, g| from_library(node, g),
        op => return Ok(elementwise_rule(op)),
    };
    // These would take padding for data.
    node.all_inputs().map(|_| Some(rule))
}

fn elementwise_rule(op: &str) -> Option<Rule> {
    Some(match op {
        "Acos" => |node, _, g| scaled(node, g, |x| -(1 - x.square()).rsqrt()),
        "Acosh" => |node, _, g| scaled(node, g, |x| (x - 1).rsqrt() * (x + 1).rsqrt()),
        "Asin" => |node, _, g| scaled(node, g, |x| (1 - x.square()).rsqrt()),
        "Asinh" => |node, _, g| scaled(node, g, |x| (1 + x.square()).rsqrt()),
        "Atan" => |node, _, g| scaled(node, g, |x| 1 / (1 + x.square())),
        "Atanh" => |node, _, g| scaled(node, g, |x| 1 / (1 - x.square())),
        "Cosh" => |node, _, g| scaled(node, g, |x| (x.expm1() - (-x).expm1()) / 2),
        "Relu" => |node, _, g| node.run_as("ReluGrad", &[g[0], node.input(0)?]),
        "Relu6" => |node, _, g| node.run_as("Relu6Grad", &[g[0], node.input(0)?]),
        "Sinh" => |node, _, g| scaled(node, g, |x| (x.exp() + (-x).exp()) / 2),
        "Softplus" => |node, _, g| scaled(node, g, Tensor::logistic),
        "FakeQuantWithMinMaxArgsGradient"
        | "FakeQuantWithMinMaxVarsGradient"
        | "FakeQuantWithMinMaxVarsPerChannelGradient"
        | "FloorDiv"
        | "LinSpace"
        | "Range"
        | "StopGradient" => |_, _, _| Ok(Vec::new()),
        _ => return None,
    })
}

fn scaled<'a>(
    node: &Node<'a>,
    g: &[Tensor<'a>],
    slope: fn(Tensor<'a>) -> Tensor<'a>,
) -> Result<Vec<Tensor<'a>>> {
    Ok(vec![chain(g[0], slope(node.input(0)?))])
}

fn input_shape<'a>(node: &Node<'a>, index: usize) -> Result<Tensor<'a>> {
    shape_of(node, node.input(index)?)
}

/// The product is zero wherever the second factor is, but its slope along that factor is not.
fn product<'a>(node: &Node<'a>, g: Tensor<'a>) -> Result<Vec<Tensor<'a>>> {
    let [x, y] = node.inputs()?;
    let summed = |own: Tensor<'a>, gradient: Tensor<'a>| {
        let added = g.rank() - own.rank();
        let spread = (0..g.rank()).filter(|&dim| dim < added || own.dim(dim - added) == 1);
        gradient.sum(&Vec::from_iter(spread)).reshape(&own.dims())
    };
    Ok(vec![summed(x, chain(g, y)), summed(y, chain(g, x))])
}

fn convolution<'a>(node: &Node<'a>, g: Tensor<'a>) -> Result<Vec<Tensor<'a>>> {
    let [x, kernel] = node.inputs()?;
    let of_image = node.run_as("Conv2DBackpropInput", &[input_shape(node, 0)?, kernel, g])?;
    let of_kernel = node.run_as("Conv2DBackpropFilter", &[x, input_shape(node, 1)?, g])?;
    Ok([of_image, of_kernel].concat())
}

fn from_library<'a>(node: &Node<'a>, g: &[Tensor<'a>]) -> Result<Vec<Tensor<'a>>> {
    let gradient = node.importer.library.gradient_of(node.op()).unwrap_or_default();
    node.run_as(gradient, &[&node.all_inputs()?, g].concat())
}

/// The gradients of `arguments`, from those that are `found` for later tensors.
fn backpropagate<'a>(
    tape: &Tape<'a>,
    arguments: &[Bounded<'a>],
    mut found: Vec<(Tensor<'a>, Tensor<'a>)>,
) -> Result<Vec<Bounded<'a>>> {
    let last_argument = arguments.last().map(|x| x.padded.id()).transpose()?;
    let mut pending = BTreeMap::new();
    loop {
        for (x, g) in found.into_iter().filter(|(x, _)| x.element().real().is_float()) {
            let (own, wanted) = (g.checked()?.shape(), x.shape());
            ensure!(own == wanted, "{own} is not a gradient of {wanted}");
            pending.entry(x.id()?).and_modify(|(_, sum)| *sum = *sum + g).or_insert((x, g));
        }
        // Every use of the latest tensor has been seen.
        let latest = pending.last_entry().filter(|entry| Some(*entry.key()) > last_argument);
        let Some((y, g)) = latest.map(|entry| entry.remove()) else { break };
        found = tape.maker(y)?.map_or_else(|| pull_back(y, g), |node| cross(node, y, g))?;
    }
    let gradient = |x: &Bounded<'a>| {
        let found = pending.get(&x.padded.id()?);
        Ok(x.clone().map(|x| found.map_or(x.zeros_like(), |&(_, g)| g)))
    };
    arguments.iter().map(gradient).collect()
}

/// As [`pull_back`], for a whole node.
fn cross<'a>(
    Recorded { node, rule, outputs }: Recorded<'a>,
    y: Tensor<'a>,
    g: Tensor<'a>,
) -> Result<Vec<(Tensor<'a>, Tensor<'a>)>> {
    let alone = outputs.iter().map(|&output| if output == y { g } else { output.zeros_like() });
    let gradients = rule(&node, &outputs, &Vec::from_iter(alone))?;
    Ok(node.all_inputs()?.into_iter().zip(gradients).collect())
}

/// What a gradient is taken by, and what the function is given for it. For a variable, these are
/// its value and a copy of the variable. Padding must be as finite as the data, since it gets
/// multiplied by gradients of zero.
fn argument<'a>(node: &Node<'a>, index: usize) -> Result<(Bounded<'a>, Item<'a>)> {
    if let Item::Resource(_) = node.item(index)? {
        let value = distinct(node.variable(index)?);
        return Ok((value.into(), Item::Resource(node.importer.new_resource(value.into()))));
    }
    let given = node.bounded(index)?;
    let value = given.clone().map(|_| distinct(given.filled_with_first()));
    Ok((value.clone(), value.into()))
}

/// The inputs are the function's arguments, and then the gradients of its results.
pub(super) fn gradient<'a>(node: &Node<'a>) -> Result<Vec<Bounded<'a>>> {
    let (function, tape): (&NameAttrList, _) = (node.attr("f")?, &node.importer.tape);
    let count = node.attr::<Vec<ElementType>>("Tout")?.len();
    let (arguments, items): (Vec<_>, _) =
        (0..count).map(|index| argument(node, index)).collect::<Result<_>>()?;
    let attrs = node.attrs.for_call(function);
    let callee = Node { op: &function.name, attrs, items, ..node.clone() };
    let results = tape.recording(rule, || node.importer.translate(&callee))?;
    let misfit = || error!("its gradients do not fit the results of `{}`", function.name);
    let seed = |(y, index): (&Item<'a>, usize)| {
        let y = y.bounded()?;
        let g = node.bounded(index)?.fitted(&y)?.filled(0);
        (g.dims() == y.padded.dims()).then_some((y.padded, g)).ok_or_else(misfit)
    };
    ensure!(count + results.len() == node.input_count(), "{}", misfit());
    backpropagate(tape, &arguments, results.iter().zip(count..).map(seed).collect::<Result<_>>()?)
}
