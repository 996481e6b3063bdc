//! The inner loop of a product that skips the zeros of its data.
//!
//! It goes through the steps in a scattered order. In their own, the core would see a stream, and
//! fetch the weights that are skipped too.

use super::bits::WORD;
use super::function::{Emitter, emitted};
use super::loops::{Loop, OpenNest};
use super::reduce::Tile;
use crate::memory::Access;
use crate::nest::TermId;
use firnc_base::{BinaryOp, Comparison};
use firnc_loops::Value;

impl Emitter<'_> {
    /// Takes those steps of the innermost loop's trip at which `data` is not zero.
    pub(super) fn nonzero_steps(
        &mut self,
        site: &OpenNest,
        tile: &Tile,
        data: TermId,
        accumulators: Vec<Value>,
    ) -> Vec<Value> {
        let Loop { axis, start, size, .. } = site.loops[site.loops.len() - 1].clone();
        let offset = site.nest.load(data).offset.substitute(&mut |var| {
            Some(site.loops.iter().find(|open| open.axis == var)?.start.clone())
        });
        // Lanes past the end read as zero.
        let first = Access { offset, ..*site.nest.load(data) };
        let elements = self.load_run(&first, WORD as usize, size as usize);
        let is_nonzero = self.is(elements, Comparison::Ne, 0);
        // The triangular numbers go through every remainder of a power of two.
        let order = (0..WORD).map(|turn| (turn * (turn + 1) / 2 % WORD) as usize);
        let is_nonzero = self.builder.shuffle(&[is_nonzero], order);
        let bits = self.word_of(is_nonzero, WORD);

        let state = self.builder.begin_while(&[vec![bits], accumulators].concat());
        let has_more = self.is(state[0], Comparison::Ne, 0);
        let state = self.builder.while_body(has_more);
        let (turn, rest) = self.take_lowest_bit(state[0]);
        let step = self.triangular(turn);
        let range = (axis, start + emitted(step, size), 1);
        let next = self.steps(site, tile, vec![range], state[1..].to_vec());
        self.builder.end(&[vec![rest], next].concat()).split_off(1)
    }

    /// `turn * (turn + 1) / 2 % WORD`, as an index.
    fn triangular(&mut self, turn: Value) -> Value {
        let ty = self.builder.index_type();
        let [one, last] = [1, WORD - 1].map(|number| self.builder.integer(ty, number));
        let turn = self.builder.convert(turn, ty.element);
        let steps = [
            (BinaryOp::Add, one),
            (BinaryOp::Multiply, turn),
            (BinaryOp::ShiftRightLogical, one),
            (BinaryOp::And, last),
        ];
        steps.into_iter().fold(turn, |x, (op, by)| self.builder.binary(op, x, by))
    }
}
