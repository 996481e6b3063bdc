//! A loop that is being worked on. Its state only grows, so positions keep their meaning, until
//! [`Loop::emit`] drops all that nothing needs.

use super::counted::{CountedLoop, Counters};
use super::region::{Argument, Reads, specialise};
use crate::graph::Graph;
use crate::inspect::Inspect;
use firnc_base::pick;
use firnc_hlo::{Op, Region, Value};

pub(super) struct Loop {
    /// Values of the graph around the loop.
    pub initial: Vec<Value>,
    pub condition: Region,
    pub body: Region,
}

impl Loop {
    pub(super) fn new(initial: Vec<Value>, condition: Region, body: Region) -> Self {
        Self { initial, condition, body }
    }

    pub(super) fn len(&self) -> usize {
        self.initial.len()
    }

    pub(super) fn is_invariant(&self, position: usize) -> bool {
        self.body.as_parameter(self.body.results()[position]) == Some(position)
    }

    pub(super) fn counters<'a>(&'a self, graph: &'a Graph) -> Counters<'a> {
        Counters { outer: graph, initial: &self.initial, body: &self.body }
    }

    pub(super) fn counted(&self, graph: &Graph) -> Option<CountedLoop> {
        self.counters(graph).count(&self.condition)
    }

    /// Makes both regions read `arguments` in the place of the state.
    pub(super) fn substitute(&mut self, graph: &Graph, arguments: &[Argument]) {
        let shapes = graph.shapes(self.initial.iter().copied());
        self.condition = specialise(&self.condition, &shapes, arguments, &[0]);
        self.body = specialise(&self.body, &shapes, arguments, &Vec::from_iter(0..self.len()));
    }

    /// Adds to the state. `body` must already take and give the new positions.
    pub(super) fn extend(&mut self, graph: &Graph, initial: Vec<Value>, body: Region) {
        let arguments: Vec<_> = (0..self.len()).map(Argument::Parameter).collect();
        self.initial.extend(initial);
        let shapes = graph.shapes(self.initial.iter().copied());
        self.condition = specialise(&self.condition, &shapes, &arguments, &[0]);
        self.body = body;
    }

    /// Emits the loop with only the state that `wanted` and side effects need. It gives the last
    /// value of each position that is kept.
    pub(super) fn emit(self, graph: &mut Graph, wanted: &[usize]) -> Vec<Option<Value>> {
        let kept = self.needed(wanted);
        let mut arguments = vec![Argument::Unread; self.len()];
        kept.iter().enumerate().for_each(|(new, &old)| arguments[old] = Argument::Parameter(new));
        let initial = pick(&self.initial, &kept);
        let shapes = graph.shapes(initial.iter().copied());
        let condition = specialise(&self.condition, &shapes, &arguments, &[0]);
        let body = specialise(&self.body, &shapes, &arguments, &kept);

        let mut last = vec![None; self.len()];
        let values = graph.emit_all(Op::While { condition, body }, &initial);
        kept.into_iter().zip(values).for_each(|(position, value)| last[position] = Some(value));
        last
    }

    fn needed(&self, wanted: &[usize]) -> Vec<usize> {
        let mut reads = Reads::new(&self.body);
        let tested = Reads::new(&self.condition).of_effects_and(&[0]);
        let mut pending = [wanted, &tested, &reads.of_effects_and(&[])].concat();
        let mut is_needed = vec![false; self.len()];
        while let Some(position) = pending.pop() {
            if !std::mem::replace(&mut is_needed[position], true) {
                pending.extend(reads.of([self.body.results()[position].inst]));
            }
        }
        (0..self.len()).filter(|&position| is_needed[position]).collect()
    }
}
