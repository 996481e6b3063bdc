//! Takes the steps of a recurrent cell two at a time, so that its weights are read half as often.
//!
//! One row waits for its weights rather than for its arithmetic. A step sweeps over blocks of units,
//! and the next sweeps back. The weights from the blocks that are done to the one at hand then
//! multiply two rows at once: the old one for this step, and the new one for the next.

use super::cell::{Cell, Parts};
use super::state::Loop;
use crate::graph::{Graph, rebuild};
use crate::inspect::Inspect;
use crate::simplify::RULES;
use firnc_hlo::{Computation, Op, SliceDim, Value};
use rustc_hash::FxHashMap;
use std::ops::Range;

/// Smaller weights stay in the first cache.
const LEAST_BYTES: usize = 64 << 10;
const LEAST_TRIPS: u64 = 6;
/// The body is written out up to three times.
const MOST_INSTRUCTIONS: usize = 300;
/// Blocks are multiples of this many units. With fewer, they wait for each other's gates.
const BLOCK_UNITS: usize = 32;
const MOST_BLOCKS: usize = 8;

pub(crate) fn pair_steps(computation: Computation) -> Computation {
    rebuild(computation, RULES, |graph, _, node| {
        if let Op::While { condition, body } = &node.op
            && let looped = Loop::new(node.operands.clone(), condition.clone(), body.clone())
            && let Some(counted) = looped.counted(graph).filter(|it| it.trips >= LEAST_TRIPS)
            && let Some(wavefront) = Wavefront::of(body)
        {
            return graph.with_origin(wavefront.origin(), |graph| {
                wavefront.emit(graph, looped, counted.trips)
            });
        }
        graph.keep(node)
    })
}

#[derive(Clone, Copy, PartialEq)]
enum Sweep {
    Forth,
    Back,
}

/// For each block, products whose last rows are what is known of its sums at the next step.
type Ahead = Vec<Vec<Value>>;

struct Wavefront<'a> {
    cell: Cell<'a>,
    blocks: Vec<Range<usize>>,
}

impl<'a> Wavefront<'a> {
    fn of(body: &'a Computation) -> Option<Self> {
        (body.len() <= MOST_INSTRUCTIONS && !body.has_side_effect()).then_some(())?;
        let cells = body.insts().flat_map(|inst| body.values(inst));
        let cells = cells.filter_map(|value| Cell::around(body, value));
        let cell = cells.max_by_key(|cell| cell.weights.shape().bytes())?;
        let lines = cell.units.div_ceil(BLOCK_UNITS);
        let (count, shape) = (lines.min(MOST_BLOCKS), cell.weights.shape());
        let start = |block: usize| (block * lines / count * BLOCK_UNITS).min(cell.units);
        let blocks = (0..count).map(|block| start(block)..start(block + 1)).collect();
        (count > 1 && shape.bytes() >= LEAST_BYTES && shape.element.is_float())
            .then_some(Self { cell, blocks })
    }

    fn origin(&self) -> firnc_hlo::Origin {
        self.cell.body[self.cell.product.inst].origin.clone()
    }

    fn emit(&self, graph: &mut Graph, mut looped: Loop, trips: u64) -> Vec<Value> {
        // An odd step is taken before the loop.
        let (hidden, length) = (looped.initial[self.cell.hidden], looped.len());
        let ahead = if trips.is_multiple_of(2) {
            self.stand_still(graph, Sweep::Back, hidden)
        } else {
            let ahead = self.stand_still(graph, Sweep::Forth, hidden);
            self.step(graph, Sweep::Back, &mut looped.initial, ahead)
        };

        let mut body = Graph::new(RULES);
        let results = body.with_origin(self.origin(), |body| {
            let mut parameters = |values: &[Value]| body.parameters(graph.shapes(values.to_vec()));
            let mut state = parameters(&looped.initial);
            let ahead = ahead.iter().map(|products| parameters(products)).collect();
            let ahead = self.step(body, Sweep::Forth, &mut state, ahead);
            let ahead = self.step(body, Sweep::Back, &mut state, ahead);
            [state, ahead.concat()].concat()
        });
        looped.extend(graph, ahead.concat(), body.finish(&results).into());
        looped.emit(graph, &Vec::from_iter(0..length)).into_iter().flatten().take(length).collect()
    }

    /// What a step that gave `hidden` would have left for the next.
    fn stand_still(&self, graph: &mut Graph, sweep: Sweep, hidden: Value) -> Ahead {
        self.sweep(graph, sweep, hidden, |graph, block, _| {
            self.cell.part(graph, hidden, 0, &self.blocks[block])
        })
    }

    /// Emits the loop's body once, on `state`.
    fn step(&self, graph: &mut Graph, sweep: Sweep, state: &mut Vec<Value>, ahead: Ahead) -> Ahead {
        let Cell { body, hidden, .. } = self.cell;
        // Of this first copy, only what does not depend on the product is used.
        let mut whole: FxHashMap<_, _> = body.parameters().zip(state.clone()).collect();
        graph.inline_with(body, state, |graph, inst, node| {
            let values = graph.keep(node);
            whole.extend(body.values(inst).zip(values.clone()));
            values
        });

        let mut parts = vec![Parts::default(); self.blocks.len()];
        let next = self.sweep(graph, sweep, state[hidden], |graph, block, now| {
            let earlier = ahead[block].iter().map(|&product| (product, graph.dims(product)[0] - 1));
            let rows = Vec::from_iter(earlier.chain(now.iter().map(|&product| (product, 0))));
            let sums = self.sums(graph, block, &rows);
            parts[block] = self.cell.emit(graph, &self.blocks[block], sums, &whole);
            parts[block][&body.results()[hidden]][0]
        });

        *state = graph.inline_with(body, state, |graph, inst, node| {
            let Some(runs) = parts[0].get(&inst.value(0)) else { return graph.keep(node) };
            let run = |run| parts.iter().map(move |block| block[&inst.value(0)][run]);
            let row = graph.concatenate(&Vec::from_iter((0..runs.len()).flat_map(run)), 1);
            vec![graph.reshape(row, node.dims())]
        });
        next
    }

    /// `finish` gives a block's new units, from products whose first rows complete its sums. Going
    /// forth, a block's own weights serve both steps while they are in the cache.
    fn sweep(
        &self,
        graph: &mut Graph,
        sweep: Sweep,
        hidden: Value,
        mut finish: impl FnMut(&mut Graph, usize, &[Value]) -> Value,
    ) -> Ahead {
        let mut order = Vec::from_iter(0..self.blocks.len());
        if sweep == Sweep::Back {
            order.reverse();
        }
        let (mut old, mut new, mut ahead) = (Vec::new(), Vec::new(), vec![Vec::new(); order.len()]);
        for (done, &block) in order.iter().enumerate() {
            if done > 0 {
                let rows = [&old, &new].map(|units| graph.concatenate(units, 1));
                let rows = graph.concatenate(&rows, 0);
                ahead[block].push(self.multiply(graph, rows, &order[..done], block));
            }
            let own = |graph: &mut Graph, units| {
                (sweep == Sweep::Forth).then(|| self.multiply(graph, units, &[block], block))
            };
            old.push(self.cell.part(graph, hidden, 0, &self.blocks[block]));
            let now = Vec::from_iter(ahead[block].iter().copied().chain(own(graph, old[done])));
            new.push(finish(graph, block, &now));
            ahead[block].extend(own(graph, new[done]));
        }
        ahead
    }

    /// The product of `rows`, which are the units of some blocks, with their weights to another.
    fn multiply(&self, graph: &mut Graph, rows: Value, from: &[usize], to: usize) -> Value {
        let (units, gates) = (self.cell.units, self.cell.gates());
        let all = graph.constant(self.cell.weights.clone());
        let all = graph.reshape(all, &[units, gates, units]);
        let block = |&from: &usize| {
            let ranges = [self.blocks[from].clone(), 0..gates, self.blocks[to].clone()];
            graph.slice(all, ranges.map(SliceDim::range).into())
        };
        let weights = Vec::from_iter(from.iter().map(block));
        let weights = graph.concatenate(&weights, 0);
        let weights = graph.reshape(weights, &[graph.dims(rows)[1], gates * self.blocks[to].len()]);
        let product = graph.dense(rows, weights);
        graph.share(product);
        product
    }

    /// For each gate, the sum of a row of each of a block's products. Slicing before adding keeps a
    /// product from being fused into a later kernel, by when its weights have left the cache.
    fn sums(&self, graph: &mut Graph, block: usize, rows: &[(Value, usize)]) -> Vec<Value> {
        let width = self.blocks[block].len();
        let sum = |gate: usize| {
            let columns = SliceDim::range(gate * width..(gate + 1) * width);
            let term = |&(product, row): &(Value, usize)| {
                graph.slice(product, vec![SliceDim::range(row..row + 1), columns])
            };
            let terms = Vec::from_iter(rows.iter().map(term));
            terms.into_iter().reduce(|a, b| graph.add(a, b)).expect("a block has weights")
        };
        (0..self.cell.gates()).map(sum).collect()
    }
}
