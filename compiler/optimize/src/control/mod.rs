//! Loops and conditionals. A region sees only its parameters, so constants are moved in, where
//! they can be folded and packed, and everything that need not be passed is dropped.

mod batch;
mod conditional;
mod counted;
mod hoist;
mod state;
mod trim;
mod unroll;

pub(crate) use batch::batch_steps;
pub use counted::{CountedLoop, counted_loop};

use crate::graph::{Graph, rebuild};
use crate::inspect::{Inspect, Known};
use crate::simplify::RULES;
use firnc_base::{Shape, pick};
use firnc_hlo::{Computation, Inst, Op, Region, SliceDim, Users, Value};
use state::Loop;

pub(crate) fn simplify(computation: Computation) -> Computation {
    let mut demands = demands(&computation);
    rebuild(computation, RULES, |graph, inst, node| {
        let demands = std::mem::take(&mut demands[inst.index()]);
        match node.op {
            Op::While { condition, body } => {
                trim::simplify(graph, Loop::new(node.operands, condition, body), &demands)
            }
            Op::Conditional { branches } => {
                conditional::simplify(graph, &node.operands, &branches, &demands)
            }
            _ => graph.keep(node),
        }
    })
}

/// How much of a result is read.
#[derive(Clone, PartialEq)]
enum Demand {
    Nothing,
    Slices(Vec<Vec<SliceDim>>),
    Everything,
}

/// For each result of each instruction that has regions.
fn demands(computation: &Computation) -> Vec<Vec<Demand>> {
    let users = Users::new(computation);
    let slice = |&user: &Inst| match &computation[user].op {
        Op::Slice(slice) => Some(slice.clone()),
        _ => None,
    };
    let demand = |value: Value| match users.of(value).iter().map(slice).collect() {
        _ if !users.is_used(value) => Demand::Nothing,
        Some(slices) if !users.is_result(value) => Demand::Slices(slices),
        _ => Demand::Everything,
    };
    let of = |inst: Inst| match computation[inst].op.regions().is_empty() {
        true => Vec::new(),
        false => computation.values(inst).map(demand).collect(),
    };
    computation.insts().map(of).collect()
}

/// What a region's old parameter becomes.
#[derive(Clone)]
enum Argument {
    /// The new parameter at this position.
    Parameter(usize),
    Constant(Known),
    /// Nothing that is kept reads it.
    Unread,
}

/// A region with other parameters, that gives only the old results at `results`.
fn specialise(
    region: &Computation,
    parameters: &[Shape],
    arguments: &[Argument],
    results: &[usize],
) -> Region {
    let mut graph = Graph::new(RULES);
    let parameters = graph.parameters(parameters.iter().cloned());
    let argument = |(argument, shape): (&Argument, Shape)| match argument {
        Argument::Parameter(position) => parameters[*position],
        Argument::Constant(known) => graph.place(known, &shape.dims),
        Argument::Unread => graph.full(&shape, 0),
    };
    let arguments: Vec<_> = arguments.iter().zip(region.parameter_shapes()).map(argument).collect();
    let all = graph.inline(region, &arguments);
    graph.finish(&pick(&all, results)).into()
}

/// Finds the parameters that values of a region depend on, visiting each instruction once in all.
struct Reads<'a> {
    region: &'a Computation,
    seen: Vec<bool>,
}

impl<'a> Reads<'a> {
    fn new(region: &'a Computation) -> Self {
        Self { region, seen: vec![false; region.len()] }
    }

    /// The parameters that `roots` read, and that no earlier call has given.
    fn of(&mut self, roots: impl IntoIterator<Item = Inst>) -> Vec<usize> {
        let (mut pending, mut parameters) = (Vec::from_iter(roots), Vec::new());
        while let Some(inst) = pending.pop() {
            if !std::mem::replace(&mut self.seen[inst.index()], true) {
                pending.extend(self.region[inst].operands.iter().map(|operand| operand.inst));
                parameters.extend(self.region.as_parameter(inst.value(0)));
            }
        }
        parameters
    }

    /// The parameters that side effects and the results at `positions` read.
    fn of_effects_and(&mut self, positions: &[usize]) -> Vec<usize> {
        let region = self.region;
        let effects = region.insts().filter(|&inst| region[inst].op.has_side_effect());
        self.of(effects.chain(positions.iter().map(|&position| region.results()[position].inst)))
    }
}
