//! `x · a + c` and `x · b + d` are slices of `x · [a b] + [c d]`: attention's queries, keys and
//! values, the gates of a recurrent cell, or the heads of a detector.

use super::Bias;
use crate::dims::product;
use crate::graph::{Graph, Node, rebuild};
use crate::inspect::Inspect;
use crate::simplify;
use firnc_base::Literal;
use firnc_hlo::{Computation, Inst, MAX_ELEMENTS, Op, Users, Value};
use rustc_hash::{FxHashMap, FxHashSet};
use std::ops::Range;

/// A layer with fewer output features leaves much of a register tile empty.
const NARROW: usize = 64;
/// With up to so many rows, a pass over the result costs nothing beside reading the weights.
const FEW_ROWS: usize = 16;

/// A dot or a convolution with constant weights, whose output features can be added to.
struct Member {
    inst: Inst,
    weights: Literal,
    bias: Option<Bias>,
    /// How many dimensions follow the one that is added to, in the weights and in the result.
    inner: usize,
}

impl Member {
    fn new(old: &Computation, users: &Users, inst: Inst, ignores_rows: bool) -> Option<Self> {
        let weights = old.literal(*old[inst].operands.get(1)?)?.clone();
        let inner = match &old[inst].op {
            Op::Convolution(details) if details.feature_groups == 1 => 0,
            Op::Dot(dims) => {
                let (rank, free) = (weights.shape().rank(), dims.rhs_free(weights.shape().rank()));
                (free.first()? + free.len() == rank).then_some(free.len() - 1)?
            }
            _ => return None,
        };
        let dims = old.dims(inst.value(0));
        let (rows, features) = dims.split_at(dims.len() - 1 - inner);
        let bias = Bias::of(old, users, inst.value(0), rows.len());

        // What follows a slice cannot be the merged product's epilogue.
        let end = bias.as_ref().map_or(inst, |bias| bias.add).value(0);
        let has_epilogue = users.of(end).iter().any(|&user| old[user].op.is_elementwise());
        let is_dot = matches!(old[inst].op, Op::Dot(_));
        let has_few_rows = ignores_rows || product(rows) <= FEW_ROWS;
        let pays = product(features) < NARROW || (is_dot && (has_few_rows || !has_epilogue));
        pays.then_some(Self { inst, weights, bias, inner })
    }

    fn weights_dim(&self) -> usize {
        self.weights.shape().rank() - 1 - self.inner
    }

    fn width(&self) -> usize {
        self.weights.shape().dims[self.weights_dim()]
    }
}

/// The members that share an input, by the first of them.
fn families(old: &Computation, ignores_rows: bool) -> FxHashMap<Inst, Vec<Member>> {
    let users = Users::new(old);
    let mut families: FxHashMap<_, Vec<Member>> = FxHashMap::default();
    for member in old.insts().filter_map(|inst| Member::new(old, &users, inst, ignores_rows)) {
        let mut dims = member.weights.shape().dims.clone();
        dims.remove(member.weights_dim());
        let instruction = &old[member.inst];
        families.entry((instruction.operands[0], &instruction.op, dims)).or_default().push(member);
    }
    let size = |m: &Member| old.count(m.inst.value(0)) + m.weights.shape().count();
    (families.into_values())
        .filter(|family| family.len() > 1 && family.iter().map(size).sum::<usize>() <= MAX_ELEMENTS)
        .map(|family| (family[0].inst, family))
        .collect()
}

/// With `ignores_rows`, the choice is the same at every batch size.
pub(crate) fn merge_siblings(computation: Computation, ignores_rows: bool) -> Computation {
    let mut families = families(&computation, ignores_rows);
    let mut parts: FxHashMap<Inst, (Value, usize, Range<usize>)> = FxHashMap::default();
    let mut added = FxHashSet::default();
    rebuild(computation, simplify::RULES, |graph, inst, node| {
        if let Some(family) = families.remove(&inst) {
            let dim = node.shape().rank() - 1 - family[0].inner;
            let merged = merge(graph, &node, &family, dim);
            graph.share(merged);
            let mut start = 0;
            for member in family {
                parts.insert(member.inst, (merged, dim, start..start + member.width()));
                start += member.width();
                added.extend(member.bias.map(|bias| bias.add));
            }
        }
        match parts.remove(&inst) {
            Some((merged, dim, range)) => vec![graph.slice_in(merged, dim, range)],
            None if added.contains(&inst) => vec![node.operands[0]],
            None => graph.keep(node),
        }
    })
}

/// The products of all members, with their biases, joined along dimension `dim`.
fn merge(graph: &mut Graph, first: &Node, family: &[Member], dim: usize) -> Value {
    let weights: Vec<_> =
        family.iter().map(|member| graph.constant(member.weights.clone())).collect();
    let weights = graph.concatenate(&weights, family[0].weights_dim());
    let merged = graph.emit(first.op.clone(), &[first.operands[0], weights]);

    let features = Vec::from_iter(dim..first.shape().rank());
    let bias_of = |member: &Member| {
        let mut shape = first.shape().clone();
        shape.dims[dim] = member.width();
        let bias = match &member.bias {
            Some(bias) => graph.place(&bias.known, &shape.dims),
            None => graph.full(&shape, 0),
        };
        graph.restrict(bias, &features)
    };
    let biases: Vec<_> = family.iter().map(bias_of).collect();
    let bias = graph.concatenate(&biases, 0);
    let bias = graph.broadcast(bias, &graph.dims(merged), &features);
    graph.add(merged, bias)
}
