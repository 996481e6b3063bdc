//! The inner loop of a product that skips the zeros of its data.

use super::function::{Emitter, emitted};
use super::loops::{Loop, OpenNest};
use super::reduce::Tile;
use crate::index::Index;
use crate::memory::Access;
use crate::nest::TermId;
use crate::program::WORD;
use firnc_base::{BinaryOp, Comparison};
use firnc_loops::Value;

impl Emitter<'_> {
    /// Takes those steps of the innermost loop's trip at which `data` is not zero.
    ///
    /// It goes through them in a scattered order. In their own, the core would see a stream, and
    /// fetch the weights that are skipped too.
    pub(super) fn nonzero_steps(
        &mut self,
        site: &OpenNest,
        tile: &Tile,
        data: TermId,
        accumulators: Vec<Value>,
    ) -> Vec<Value> {
        let size = site.loops[site.loops.len() - 1].size;
        let is_nonzero = self.is_nonzero(&site.first(data), size);
        // The triangular numbers go through every remainder of a power of two.
        let order = (0..WORD).map(|turn| (turn * (turn + 1) / 2 % WORD) as usize);
        let is_nonzero = self.builder.shuffle(&[is_nonzero], order);
        let bits = self.word_of(is_nonzero, WORD);
        self.steps_at_bits(site, tile, bits, Self::triangular, accumulators)
    }

    /// A word's worth of lanes, of which those past `count` are off.
    pub(super) fn is_nonzero(&mut self, first: &Access, count: i64) -> Value {
        let elements = self.load_run(first, WORD as usize, count as usize);
        self.is(elements, Comparison::Ne, 0)
    }

    /// For each bit that is set, takes the step of the innermost loop's trip that `step_at` gives
    /// for its position. Each set of `accumulators` must get as many.
    pub(super) fn steps_at_bits(
        &mut self,
        site: &OpenNest,
        tile: &Tile,
        bits: Value,
        step_at: fn(&mut Self, Value) -> Value,
        accumulators: Vec<Value>,
    ) -> Vec<Value> {
        let Loop { axis, start, size, .. } = site.loops[site.loops.len() - 1].clone();
        let state = self.builder.begin_while(&[vec![bits], accumulators].concat());
        let has_more = self.is(state[0], Comparison::Ne, 0);
        let state = self.builder.while_body(has_more);
        let mut next = vec![state[0]];
        for set in state[1..].chunks(tile.points.len()) {
            let (position, rest) = self.take_lowest_bit(next[0]);
            let position = self.builder.convert(position, self.builder.index_type().element);
            let step: Index = start.clone() + emitted(step_at(self, position), size);
            next[0] = rest;
            next.extend(self.steps(site, tile, vec![(axis, step, 1)], set.to_vec()));
        }
        self.builder.end(&next).split_off(1)
    }

    /// `turn * (turn + 1) / 2 % WORD`.
    fn triangular(&mut self, turn: Value) -> Value {
        let ty = self.builder.index_type();
        let [one, last] = [1, WORD - 1].map(|number| self.builder.integer(ty, number));
        let steps = [
            (BinaryOp::Add, one),
            (BinaryOp::Multiply, turn),
            (BinaryOp::ShiftRightLogical, one),
            (BinaryOp::And, last),
        ];
        steps.into_iter().fold(turn, |x, (op, by)| self.builder.binary(op, x, by))
    }
}
