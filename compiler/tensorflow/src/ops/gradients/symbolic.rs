//! `SymbolicGradient`: reverse-mode differentiation of a function.
//!
//! The function is inlined, and the chain rule is applied to its HLO from the results back. A few
//! ops have a gradient that their HLO does not show, such as `StopGradient`, or `Relu` at zero.
//! A tape notes their nodes while the function is inlined, and the walk crosses each in one step.

use super::pullback::{chain, pull_back};
use crate::item::Item;
use crate::ops::prelude::*;
use crate::ops::shapes::shape_of;
use firnc_hlo::{Op, Value};
use firnc_proto::NameAttrList;
use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;

/// Given a node, its outputs and their gradients, gives the gradients of its first inputs.
type Rule = for<'a> fn(&Node<'a>, &[Tensor<'a>], &[Tensor<'a>]) -> Result<Vec<Tensor<'a>>>;

fn rule(node: &Node) -> Option<Rule> {
    Some(match node.op() {
        "Acos" => |node, _, g| scaled(node, g, |x| -(1 - x.square()).rsqrt()),
        "Acosh" => |node, _, g| scaled(node, g, |x| (x - 1).rsqrt() * (x + 1).rsqrt()),
        "Asin" => |node, _, g| scaled(node, g, |x| (1 - x.square()).rsqrt()),
        "Asinh" => |node, _, g| scaled(node, g, |x| (1 + x.square()).rsqrt()),
        "Atan" => |node, _, g| scaled(node, g, |x| 1 / (1 + x.square())),
        "Atanh" => |node, _, g| scaled(node, g, |x| 1 / (1 - x.square())),
        "AvgPool" => |node, _, g| node.run_as("AvgPoolGrad", &[input_shape(node, 0)?, g[0]]),
        "Conv2D" => |node, _, g| convolution(node, g[0]),
        "Cosh" => |node, _, g| scaled(node, g, |x| (x.expm1() - (-x).expm1()) / 2),
        "MaxPool" => |node, y, g| node.run_as("MaxPoolGrad", &[node.input(0)?, y[0], g[0]]),
        "MulNoNan" => |node, _, g| product(node, g[0]),
        "Relu" => |node, _, g| node.run_as("ReluGrad", &[g[0], node.input(0)?]),
        "Relu6" => |node, _, g| node.run_as("Relu6Grad", &[g[0], node.input(0)?]),
        "Sinh" => |node, _, g| scaled(node, g, |x| (x.exp() + (-x).exp()) / 2),
        "Softplus" => |node, _, g| scaled(node, g, Tensor::logistic),
        "StopGradient" => |_, _, _| Ok(Vec::new()),
        function => {
            node.importer.library.gradient_of(function)?;
            |node, _, g| from_library(node, g)
        }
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

/// The nodes that have a [`Rule`], by each of their outputs.
#[derive(Default)]
pub(crate) struct Tape<'a> {
    is_recording: Cell<bool>,
    nodes: RefCell<BTreeMap<Value, Recorded<'a>>>,
}

#[derive(Clone)]
struct Recorded<'a> {
    node: Node<'a>,
    rule: Rule,
    outputs: Vec<Tensor<'a>>,
}

impl<'a> Tape<'a> {
    /// Sees every node that is translated, and gives the outputs to go on with.
    pub(crate) fn record(&self, node: &Node<'a>, outputs: Vec<Item<'a>>) -> Result<Vec<Item<'a>>> {
        let Some(rule) = self.is_recording.get().then(|| rule(node)).flatten() else {
            return Ok(outputs);
        };
        let outputs = outputs.iter().map(|output| output.tensor().map(distinct));
        let outputs = outputs.collect::<Result<Vec<_>>>()?;
        for output in &outputs {
            let recorded = Recorded { node: node.clone(), rule, outputs: outputs.clone() };
            self.nodes.borrow_mut().insert(output.id()?, recorded);
        }
        Ok(outputs.into_iter().map(Item::Tensor).collect())
    }

    /// The gradients of `arguments`, from those that are `found` for later tensors.
    fn backpropagate(
        &self,
        arguments: &[Tensor<'a>],
        mut found: Vec<(Tensor<'a>, Tensor<'a>)>,
    ) -> Result<Vec<Tensor<'a>>> {
        let last_argument = arguments.last().map(|x| x.id()).transpose()?;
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
            found = self.pull_back(y, g)?;
        }
        let gradient =
            |x: &Tensor<'a>| Ok(pending.get(&x.id()?).map_or(x.zeros_like(), |&(_, g)| g));
        arguments.iter().map(gradient).collect()
    }

    fn pull_back(&self, y: Tensor<'a>, g: Tensor<'a>) -> Result<Vec<(Tensor<'a>, Tensor<'a>)>> {
        let Some(Recorded { node, rule, outputs }) = self.nodes.borrow().get(&y.id()?).cloned()
        else {
            return pull_back(y, g);
        };
        let alone = outputs.iter().map(|&output| if output == y { g } else { output.zeros_like() });
        let gradients = rule(&node, &outputs, &Vec::from_iter(alone))?;
        Ok(node.all_inputs()?.into_iter().zip(gradients).collect())
    }
}

/// The same value from an instruction of its own.
fn distinct(x: Tensor) -> Tensor {
    x.tracer().apply(Op::Reshape { dims: x.dims() }, &[x])
}

/// The inputs are the function's arguments, and then the gradients of its results.
pub(super) fn gradient<'a>(node: &Node<'a>) -> Result<Vec<Tensor<'a>>> {
    let (function, tape): (&NameAttrList, _) = (node.attr("f")?, &node.importer.tape);
    let count = node.attr::<Vec<ElementType>>("Tout")?.len();
    let arguments: Vec<_> = node.input_range(0..count)?.into_iter().map(distinct).collect();
    let callee = Node { attrs: node.attrs.for_call(function), ..node.clone() };
    let was_recording = tape.is_recording.replace(true);
    let results = callee.run_as(&function.name, &arguments);
    tape.is_recording.set(was_recording);
    let (results, given) = (results?, node.input_range(count..node.input_count())?);
    let fits = results.iter().map(|y| y.dims()).eq(given.iter().map(|g| g.dims()));
    ensure!(fits, "its gradients do not have the shapes of the results of `{}`", function.name);
    tape.backpropagate(&arguments, results.into_iter().zip(given).collect())
}
