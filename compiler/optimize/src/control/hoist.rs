//! Work that is the same on every trip is done once, before the loop. No operation traps, so that
//! is safe even if there are no trips.

use super::state::Loop;
use crate::dims::keeps_order;
use crate::graph::Graph;
use crate::inspect::Inspect;
use crate::layout;
use crate::simplify::RULES;
use firnc_base::{argsort, pick};
use firnc_hlo::{Inst, Op, Users, Value};
use rustc_hash::FxHashMap;

/// What a value of the body depends on.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Variance {
    Constant,
    Invariant,
    Varying,
}

/// For each instruction of the body.
pub(super) fn variances(looped: &Loop) -> Vec<Variance> {
    let body = &looped.body;
    let mut variances: Vec<Variance> = Vec::with_capacity(body.len());
    for inst in body.insts() {
        let operands = body[inst].operands.iter().map(|operand| variances[operand.inst.index()]);
        variances.push(match &body[inst].op {
            Op::Parameter { index, .. } if looped.is_invariant(*index) => Variance::Invariant,
            // An inner loop that is hoisted would run, and perhaps never end, without any trip.
            Op::Parameter { .. } | Op::CustomCall(_) | Op::While { .. } => Variance::Varying,
            Op::Conditional { .. } => Variance::Varying,
            op if op.has_side_effect() => Variance::Varying,
            _ => operands.max().unwrap_or(Variance::Constant),
        });
    }
    variances
}

pub(super) fn hoist(graph: &mut Graph, looped: &mut Loop) {
    let (body, variances) = (looped.body.clone(), variances(looped));
    // A view costs nothing where it is, and would have to be stored if it were passed in.
    let is_hoisted = |inst: &Inst| {
        use Op::{Broadcast, Parameter, Reshape, Slice};
        let is_view = matches!(
            body[*inst].op,
            Parameter { .. } | Broadcast { .. } | Reshape { .. } | Slice(_)
        );
        variances[inst.index()] == Variance::Invariant && !is_view
    };
    let hoisted: Vec<_> =
        body.insts().filter(is_hoisted).flat_map(|inst| body.values(inst)).collect();
    if hoisted.is_empty() {
        return;
    }

    let mut outside = Graph::new(&[]);
    let state = outside.parameters(body.parameter_shapes());
    let mut copies: FxHashMap<Value, Value> = FxHashMap::default();
    outside.inline_with(&body, &state, |outside, inst, node| {
        let values = match variances[inst.index()] {
            Variance::Varying => node.shapes.iter().map(|shape| outside.full(shape, 0)).collect(),
            _ => outside.keep(node),
        };
        copies.extend(body.values(inst).zip(values.iter().copied()));
        values
    });
    let before = outside.finish(&Vec::from_iter(hoisted.iter().map(|value| copies[value])));
    let initial = graph.inline(&before, &looped.initial);

    let mut inside = Graph::new(RULES);
    let state = inside.parameters(body.parameter_shapes());
    let added = inside.parameters(body.shapes(hoisted.iter().copied()));
    let passed: FxHashMap<_, _> = hoisted.into_iter().zip(added.iter().copied()).collect();
    let next = inside.inline_with(&body, &state, |inside, inst, node| match is_hoisted(&inst) {
        true => body.values(inst).map(|value| passed[&value]).collect(),
        false => inside.keep(node),
    });
    looped.extend(graph, initial, inside.finish(&[next, added].concat()).into());
}

/// A transposed sequence that is only read a step at a time need not be made: the loop takes the
/// sequence as it was, and slices another dimension.
pub(super) fn absorb_transposes(graph: &Graph, looped: &mut Loop) {
    let (body, users) = (looped.body.clone(), Users::new(&looped.body));
    let absorbed = |(position, state): (usize, Value)| {
        let (source, permutation) = graph.as_transpose(looped.initial[position])?;
        let is_step = |&user: &Inst| match &body[user].op {
            Op::DynamicSlice { sizes } => {
                keeps_order(&permutation, &pick(sizes, &argsort(&permutation)))
            }
            _ => false,
        };
        let is_read_by_steps = users.is_used(state) && users.of(state).iter().all(is_step);
        (looped.is_invariant(position) && is_read_by_steps).then_some((
            position,
            source,
            permutation,
        ))
    };
    let absorbed: Vec<_> = body.parameters().enumerate().filter_map(absorbed).collect();
    if absorbed.is_empty() {
        return;
    }
    let sources: Vec<_> = absorbed.iter().map(|(_, source, _)| *source).collect();
    let mut inside = Graph::new(layout::RULES);
    let state = inside.parameters(body.parameter_shapes());
    let added = inside.parameters(graph.shapes(sources.iter().copied()));
    let mut arguments = state.clone();
    for ((position, _, permutation), &source) in absorbed.iter().zip(&added) {
        arguments[*position] = inside.transpose(source, permutation);
    }
    let mut next = inside.inline(&body, &arguments);
    absorbed.iter().for_each(|&(position, ..)| next[position] = state[position]);
    looped.extend(graph, sources, inside.finish(&[next, added].concat()).into());
}
