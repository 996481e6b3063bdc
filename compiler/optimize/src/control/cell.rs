//! Recognises a recurrent cell, each of whose units takes only its own columns of one product.
//!
//! LSTMs and most GRUs are such cells: the product has a run of columns for each gate, and all that
//! follows it is elementwise. So a block of units can be finished before the others are begun.

use crate::graph::Graph;
use crate::inspect::Inspect;
use crate::product::{as_dot, is_dense};
use firnc_base::Literal;
use firnc_hlo::{Computation, Op, Value};
use rustc_hash::{FxHashMap, FxHashSet};
use std::ops::Range;

pub(super) struct Cell<'a> {
    pub body: &'a Computation,
    /// The position in the loop's state of the one row that is multiplied.
    pub hidden: usize,
    pub units: usize,
    pub product: Value,
    pub weights: &'a Literal,
    /// What lies between the product and the next hidden row, in order.
    pub steps: Vec<Value>,
}

/// For each value of a cell, a block's part of each run of `units` elements.
pub(super) type Parts = FxHashMap<Value, Vec<Value>>;

impl<'a> Cell<'a> {
    pub(super) fn around(body: &'a Computation, product: Value) -> Option<Self> {
        let [x, w] = as_dot(body, product).filter(|factors| is_dense(body, factors))?;
        let (hidden, weights) =
            (body.as_parameter(body.unreshaped(x.value))?, body.literal(w.value)?);
        let (units, next) = (body.count(x.value), body.results()[hidden]);

        let mut follows = FxHashSet::from_iter([product.inst]);
        for inst in body.insts() {
            if body[inst].operands.iter().any(|operand| follows.contains(&operand.inst)) {
                follows.insert(inst);
            }
        }
        let mut needed = FxHashSet::from_iter([next.inst]);
        for inst in body.insts().rev() {
            if needed.contains(&inst) {
                needed.extend(body[inst].operands.iter().map(|operand| operand.inst));
            }
        }
        let between = body.insts().filter(|inst| follows.contains(inst) && needed.contains(inst));
        let steps = between.skip(1).map(|inst| inst.value(0)).collect();

        let cell = Self { body, hidden, units, product, weights, steps };
        (weights.shape().dims == [units, body.count(product)]
            && cell.is_runs(product)
            && !cell.steps.is_empty()
            && cell.steps.iter().all(|&step| cell.keeps_units_apart(step)))
        .then_some(cell)
    }

    pub(super) fn gates(&self) -> usize {
        self.body.count(self.product) / self.units
    }

    /// Whether a value is one row of whole runs.
    fn is_runs(&self, value: Value) -> bool {
        let count = self.body.count(value);
        self.body.dims(value).last() == Some(&count) && count.is_multiple_of(self.units)
    }

    fn keeps_units_apart(&self, step: Value) -> bool {
        let is_aligned = match self.body.op(step) {
            Op::Slice(slice) => {
                slice.iter().all(|dim| dim.stride == 1 && dim.start.is_multiple_of(self.units))
            }
            op => op.is_elementwise() || matches!(op, Op::Reshape { .. }),
        };
        is_aligned && self.is_runs(step)
    }

    /// Emits the cell for some units, given their part of the product. `whole` has the values that
    /// do not depend on that.
    pub(super) fn emit(
        &self,
        graph: &mut Graph,
        units: &Range<usize>,
        product: Vec<Value>,
        whole: &FxHashMap<Value, Value>,
    ) -> Parts {
        let mut parts = Parts::from_iter([(self.product, product)]);
        for &step in &self.steps {
            let part = |graph: &mut Graph, value: Value, run: usize| match parts.get(&value) {
                Some(parts) => parts[run],
                None => self.part(graph, whole[&value], run, units),
            };
            let emit_run = |graph: &mut Graph, run: usize| match self.body.op(step) {
                Op::Slice(slice) => {
                    let first = slice[slice.len() - 1].start / self.units;
                    part(graph, self.body.source(step), first + run)
                }
                Op::Reshape { .. } => part(graph, self.body.source(step), run),
                op => {
                    let operands = self.body.operands(step).iter().map(|&it| part(graph, it, run));
                    let operands: Vec<_> = operands.collect();
                    graph.emit(op.clone(), &operands)
                }
            };
            let runs = graph.with_origin(self.body[step.inst].origin.clone(), |graph| {
                (0..self.body.count(step) / self.units).map(|run| emit_run(graph, run)).collect()
            });
            parts.insert(step, runs);
        }
        parts
    }

    /// Some units of one run of a row, as a matrix of one row.
    pub(super) fn part(
        &self,
        graph: &mut Graph,
        row: Value,
        run: usize,
        units: &Range<usize>,
    ) -> Value {
        let (row, start) = (graph.reshape(row, &[1, graph.count(row)]), run * self.units);
        graph.slice_in(row, 1, start + units.start..start + units.end)
    }
}
