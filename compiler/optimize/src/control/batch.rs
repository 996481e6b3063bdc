//! `step(x, t) · w + b = step(x · w + b, t)`
//!
//! A recurrent layer multiplies each step's input by the same weights. One product for all steps
//! reads the weights once. A step is a dynamic slice in a loop, whose product is then hoisted, or a
//! slice in an unrolled one, where all steps find the same product. Either may have been
//! concatenated with the state, and then the weights are split.

use super::hoist::{Variance, hoist, variances};
use super::state::Loop;
use crate::dims::{product, squeezed};
use crate::graph::{Graph, Node, rebuild};
use crate::inspect::{Inspect, Known};
use crate::product::{as_dot, is_dense};
use crate::simplify::RULES;
use crate::weights::Bias;
use firnc_base::BinaryOp::Add;
use firnc_hlo::{Computation, Inst, Op, SliceDim, Users, Value};
use rustc_hash::{FxHashMap, FxHashSet};
use std::sync::Arc;

/// The most elements in the product of all steps, which has to be stored.
const MAX_BATCHED: usize = 1 << 22;

pub(crate) fn batch_steps(computation: Computation) -> Computation {
    let taken = steps_taken(&computation);
    let plan = Plan::new(&computation, |step, weights| {
        let taken = taken.get(&(step.sequence, step.dim, weights)).map_or(0, FxHashSet::len);
        matches!(step.index, Index::Constant(_)) && step.pays(taken)
    });
    rebuild(computation, RULES, |graph, inst, node| match node.op {
        Op::While { condition, body } => {
            batch_loop(graph, Loop::new(node.operands, condition, body))
        }
        _ => plan.apply(graph, inst, node),
    })
}

fn batch_loop(graph: &mut Graph, mut looped: Loop) -> Vec<Value> {
    let wanted = Vec::from_iter(0..looped.len());
    if let Some(counted) = looped.counted(graph) {
        let variances = variances(&looped);
        let variance = |value: Value| variances[value.inst.index()];
        let plan = Plan::new(&looped.body, |step, weights| {
            variance(step.sequence).max(variance(weights)) == Variance::Invariant
                && matches!(step.index, Index::Value(_))
                && step.pays(counted.trips as usize)
        });
        let body = Arc::unwrap_or_clone(looped.body);
        looped.body = rebuild(body, RULES, |body, inst, node| plan.apply(body, inst, node)).into();
        hoist(graph, &mut looped);
    }
    looped.emit(graph, &wanted).into_iter().flatten().take(wanted.len()).collect()
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Index {
    Constant(usize),
    Value(Value),
}

/// One of `count` equal parts of a sequence along a dimension, reshaped to the rows of a product.
struct Step {
    sequence: Value,
    dim: usize,
    count: usize,
    index: Index,
}

impl Step {
    fn of(computation: &Computation, rows: Value) -> Option<Self> {
        let part = computation.unreshaped(rows);
        let (&sequence, starts) = computation.operands(part).split_first()?;
        let (sizes, dims) = (computation.dims(sequence), computation.dims(part));
        if !matches!(computation.op(part), Op::Slice(_) | Op::DynamicSlice { .. }) {
            return None;
        }
        let [dim] = Vec::from_iter((0..dims.len()).filter(|&dim| dims[dim] != sizes[dim]))[..]
        else {
            return None;
        };
        let index = match computation.op(part) {
            Op::Slice(slice) => {
                let SliceDim { start, stride, .. } = slice[dim];
                (stride == 1 && start % dims[dim] == 0)
                    .then_some(Index::Constant(start / dims[dim]))?
            }
            _ => (dims[dim] == 1).then_some(Index::Value(starts[dim]))?,
        };
        let depth = *computation.dims(rows).last()?;
        let holds_whole_rows = product(&dims[dim..]).is_multiple_of(depth);
        let count = sizes[dim] / dims[dim];
        (holds_whole_rows && count * dims[dim] == sizes[dim]).then_some(Self {
            sequence,
            dim,
            count,
            index,
        })
    }

    /// Whether enough of the steps are taken to multiply them all.
    fn pays(&self, taken: usize) -> bool {
        taken > 2 && taken > self.count / 2
    }

    /// This step's part of `sequence · weights + bias`, as an array of `dims`.
    fn product(
        &self,
        graph: &mut Graph,
        weights: Value,
        bias: Option<&Known>,
        dims: &[usize],
    ) -> Value {
        let (sizes, depth) = (graph.dims(self.sequence), graph.dims(weights)[0]);
        let (outer, rows) =
            (product(&sizes[..self.dim]), product(&sizes[self.dim..]) / self.count / depth);
        let (before, after) = (squeezed(&[outer]), squeezed(&[rows]));
        let sequence =
            graph.reshape(self.sequence, &[&before[..], &[self.count], &after, &[depth]].concat());
        let dim = before.len();
        let all = graph.dense(sequence, weights);
        let all = add_bias(graph, all, bias);
        graph.share(all);
        let part = match self.index {
            Index::Constant(index) => graph.slice_in(all, dim, index..index + 1),
            Index::Value(index) => {
                let mut sizes = graph.dims(all);
                let mut starts = vec![graph.full_like(index, 0); sizes.len()];
                (sizes[dim], starts[dim]) = (1, index);
                graph.emit(Op::DynamicSlice { sizes }, &[vec![all], starts].concat())
            }
        };
        graph.reshape(part, dims)
    }
}

/// The arrays that lie side by side in the rows of a dense layer.
fn pieces(computation: &Computation, rows: Value) -> Vec<Value> {
    let last = computation.shape(rows).rank() - 1;
    match *computation.op(rows) == (Op::Concatenate { dim: last }) {
        true => computation.operands(rows).to_vec(),
        false => vec![rows],
    }
}

/// Each dense layer: its instruction, its input and its weights.
fn layers(old: &Computation) -> impl Iterator<Item = (Inst, Value, Value)> {
    old.insts().filter_map(|inst| {
        let [rows, weights] =
            as_dot(old, inst.value(0)).filter(|factors| is_dense(old, factors))?;
        Some((inst, rows.value, weights.value))
    })
}

/// Which steps of each sequence, along each dimension, meet each array of weights.
fn steps_taken(old: &Computation) -> FxHashMap<(Value, usize, Value), FxHashSet<Index>> {
    let mut taken: FxHashMap<_, FxHashSet<_>> = FxHashMap::default();
    for (_, rows, weights) in layers(old) {
        for step in pieces(old, rows).into_iter().filter_map(|piece| Step::of(old, piece)) {
            taken.entry((step.sequence, step.dim, weights)).or_default().insert(step.index);
        }
    }
    taken
}

#[derive(Default)]
struct Plan {
    /// For each dot to rewrite, which piece of its input is a step, and the bias that it takes over.
    dots: FxHashMap<Inst, (usize, Option<Known>)>,
    /// The additions of those biases.
    added: FxHashSet<Inst>,
}

impl Plan {
    fn new(old: &Computation, pays: impl Fn(&Step, Value) -> bool) -> Self {
        let (mut plan, users) = (Self::default(), Users::new(old));
        for (inst, rows, weights) in layers(old) {
            let dot = inst.value(0);
            let fits =
                |step: &Step| step.count * old.count(dot) <= MAX_BATCHED && pays(step, weights);
            let is_step = |&piece: &Value| Step::of(old, piece).is_some_and(|step| fits(&step));
            let Some(piece) = pieces(old, rows).iter().position(is_step) else { continue };
            let bias = bias_after(old, &users, dot).filter(|bias| plan.added.insert(bias.add));
            plan.dots.insert(inst, (piece, bias.map(|bias| bias.known)));
        }
        plan
    }

    fn apply(&self, graph: &mut Graph, inst: Inst, node: Node) -> Vec<Value> {
        match self.dots.get(&inst) {
            Some((piece, bias)) => vec![split(graph, &node, *piece, bias.as_ref())],
            None if self.added.contains(&inst) => vec![node.operands[0]],
            None => graph.keep(node),
        }
    }
}

/// The bias along the last dimension of a dot. A reshape, and the addition of the state's product,
/// may come first.
fn bias_after(old: &Computation, users: &Users, dot: Value) -> Option<Bias> {
    let next = |value: Value| Some(users.sole(value)?.value(0));
    let keeps_rows =
        |&x: &Value| old.as_reshape(x).is_some() && old.dims(x).last() == old.dims(dot).last();
    let rows = next(dot).filter(keeps_rows).unwrap_or(dot);
    let sum = next(rows).filter(|&sum| old.as_binary_of(sum, Add).is_some_and(|(a, b)| a != b));
    let bias_of =
        |value: Value| Bias::of(old, users, value, old.shape(value).rank().checked_sub(1)?);
    bias_of(rows).or_else(|| bias_of(sum?))
}

/// `x` plus a bias along its last dimension.
fn add_bias(graph: &mut Graph, x: Value, bias: Option<&Known>) -> Value {
    let Some(Known { literal, varying }) = bias else { return x };
    let dims = graph.dims(x);
    let varying = varying.iter().map(|_| dims.len() - 1).collect();
    let bias = graph.place(&Known { literal: literal.clone(), varying }, &dims);
    graph.add(x, bias)
}

/// The dot plus `bias`, with the product of one piece of its input taken from that of all steps.
fn split(graph: &mut Graph, dot: &Node, position: usize, bias: Option<&Known>) -> Value {
    let (rows, weights) = (dot.operands[0], dot.operands[1]);
    let (pieces, last) = (pieces(graph, rows), graph.shape(rows).rank() - 1);
    // Rules may have changed the input since the plan was made.
    let Some(step) = pieces.get(position).and_then(|&piece| Step::of(graph, piece)) else {
        let product = graph.dense(rows, weights);
        return add_bias(graph, product, bias);
    };
    let mut start = 0;
    let mut blocks = Vec::new();
    for piece in pieces {
        let end = start + graph.shape(piece).dims[last];
        blocks.push((piece, graph.slice_in(weights, 0, start..end)));
        start = end;
    }
    let (_, block) = blocks.remove(position);
    let batched = step.product(graph, block, bias, dot.dims());
    if blocks.is_empty() {
        return batched;
    }
    let (pieces, blocks): (Vec<_>, Vec<_>) = blocks.into_iter().unzip();
    let (rows, weights) = (graph.concatenate(&pieces, last), graph.concatenate(&blocks, 0));
    let rest = graph.dense(rows, weights);
    // The first state is often zero.
    if graph.is(rest, 0.0) { batched } else { graph.add(rest, batched) }
}
