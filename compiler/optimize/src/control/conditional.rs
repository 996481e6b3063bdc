//! A conditional goes away if its selector is constant, or if running every branch is cheaper than
//! choosing one.

use super::demand::Demand;
use super::region::{Argument, Reads, specialise};
use crate::graph::Graph;
use crate::inspect::Inspect;
use firnc_base::ElementType::Pred;
use firnc_base::{Comparison, UnaryOp, pick};
use firnc_hlo::{Computation, Op, Region, Value};

/// All branches together may cost about so many operations on one element, and still all be run.
const MAX_SPECULATED_WORK: usize = 1024;
const MAX_SPECULATED_INSTRUCTIONS: usize = 32;

pub(super) fn simplify(
    graph: &mut Graph,
    operands: &[Value],
    branches: &[Region],
    demands: &[Demand],
) -> Vec<Value> {
    let (selector, operands) = (operands[0], &operands[1..]);
    let last = branches.len() - 1;
    let constant = graph.splat(selector).map(|index| index.to_u64().min(last as u64) as usize);
    if let Some(index) = constant.or((last == 0).then_some(0)) {
        return graph.inline(&branches[index], operands);
    }
    if is_tiny(branches) {
        return select(graph, selector, operands, branches);
    }
    trim(graph, selector, operands, branches, demands)
}

fn is_tiny(branches: &[Region]) -> bool {
    let Some(work) = branches.iter().map(|branch| work(branch)).sum::<Option<usize>>() else {
        return false;
    };
    let computed = branches.iter().map(|branch| branch.len() - branch.parameters().count());
    work <= MAX_SPECULATED_WORK && computed.sum::<usize>() <= MAX_SPECULATED_INSTRUCTIONS
}

/// The cost of a branch and of selecting its results, unless it does more than plain arithmetic.
fn work(branch: &Computation) -> Option<usize> {
    let cost = |inst| {
        let each = match &branch[inst].op {
            Op::Parameter { .. } | Op::Constant(_) | Op::Broadcast { .. } | Op::Reshape { .. } => 0,
            Op::Iota { .. } | Op::Slice(_) | Op::DynamicSlice { .. } | Op::Concatenate { .. } => 1,
            op => op.cost()?,
        };
        Some(each * branch[inst].shapes[0].count())
    };
    let selected = branch.results().iter().map(|&result| Some(branch.count(result)));
    branch.insts().map(cost).chain(selected).sum()
}

fn select(
    graph: &mut Graph,
    selector: Value,
    operands: &[Value],
    branches: &[Region],
) -> Vec<Value> {
    let mut results = graph.inline(&branches[branches.len() - 1], operands);
    for (index, branch) in branches.iter().enumerate().rev().skip(1) {
        let is_chosen = is_equal(graph, selector, index);
        for (result, chosen) in results.iter_mut().zip(graph.inline(branch, operands)) {
            let condition = graph.broadcast(is_chosen, &graph.dims(chosen), &[]);
            *result = graph.emit(Op::Select, &[condition, chosen, *result]);
        }
    }
    results
}

/// `selector == index`, in terms of the `pred` that most selectors are made from.
fn is_equal(graph: &mut Graph, selector: Value, index: usize) -> Value {
    if let (Op::Convert(_), 0) = (graph.op(selector), index)
        && graph.shape(graph.source(selector)).element == Pred
    {
        return graph.unary(UnaryOp::Not, graph.source(selector));
    }
    let index = graph.full_like(selector, index);
    graph.emit(Op::Compare(Comparison::Eq), &[selector, index])
}

/// Moves constants into the branches, and drops the operands and results that are not needed.
fn trim(
    graph: &mut Graph,
    selector: Value,
    operands: &[Value],
    branches: &[Region],
    demands: &[Demand],
) -> Vec<Value> {
    let wanted: Vec<_> = (0..demands.len()).filter(|&i| demands[i] != Demand::Nothing).collect();
    let mut arguments = vec![Argument::Unread; operands.len()];
    let mut read: Vec<_> =
        branches.iter().flat_map(|b| Reads::new(b).of_effects_and(&wanted)).collect();
    read.sort_unstable();
    read.dedup();
    let mut passed = Vec::new();
    for position in read {
        arguments[position] = match graph.known(operands[position]) {
            Some(known) => Argument::Constant(known),
            None => {
                passed.push(position);
                Argument::Parameter(passed.len() - 1)
            }
        };
    }
    let passed = pick(operands, &passed);
    let shapes = graph.shapes(passed.iter().copied());
    let mut results: Vec<_> =
        branches[0].result_shapes().iter().map(|s| graph.full(s, 0)).collect();
    let branches = branches.iter().map(|b| specialise(b, &shapes, &arguments, &wanted)).collect();
    let given = graph.emit_all(Op::Conditional { branches }, &[vec![selector], passed].concat());
    wanted.into_iter().zip(given).for_each(|(position, value)| results[position] = value);
    results
}
