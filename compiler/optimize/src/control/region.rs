//! Changing what a loop's or a branch's region takes and gives.

use crate::graph::Graph;
use crate::inspect::{Inspect, Known};
use crate::simplify::RULES;
use firnc_base::{Shape, pick};
use firnc_hlo::{Computation, Inst, Region};

/// What a region's old parameter becomes.
#[derive(Clone)]
pub(super) enum Argument {
    /// The new parameter at this position.
    Parameter(usize),
    Constant(Known),
    /// Nothing that is kept reads it.
    Unread,
}

/// A region with other parameters, that gives only the old results at `results`.
pub(super) fn specialise(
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
pub(super) struct Reads<'a> {
    region: &'a Computation,
    seen: Vec<bool>,
}

impl<'a> Reads<'a> {
    pub(super) fn new(region: &'a Computation) -> Self {
        Self { region, seen: vec![false; region.len()] }
    }

    /// The parameters that `roots` read, and that no earlier call has given.
    pub(super) fn of(&mut self, roots: impl IntoIterator<Item = Inst>) -> Vec<usize> {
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
    pub(super) fn of_effects_and(&mut self, positions: &[usize]) -> Vec<usize> {
        let region = self.region;
        let effects = region.insts().filter(|&inst| region[inst].op.has_side_effect());
        self.of(effects.chain(positions.iter().map(|&position| region.results()[position].inst)))
    }
}
