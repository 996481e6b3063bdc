//! Top-k in two vector passes over each row.
//!
//! The first finds the greatest key in each lane. The k-th greatest of those is a threshold that at
//! least k elements reach, and typically few more. The second pass inserts those into a sorted list
//! that is held in registers.

use super::function::{Emitter, emitted};
use crate::index::Index;
use crate::memory::Access;
use crate::program::TopK;
use firnc_base::{BinaryOp, Comparison, ElementType, Literal, UnaryOp};
use firnc_loops::{Value, Vector};

/// How many elements are tested against the threshold at once, to give one word of bits.
const WORD: i64 = 64;

struct Row<'a> {
    top: &'a TopK,
    start: Index,
    /// The type of the list of keys.
    keys: Vector,
}

impl Emitter<'_> {
    pub(super) fn top_k(&mut self, top: &TopK, parallel: bool) {
        let lanes = (top.k as usize).next_power_of_two().max(16);
        let keys = Vector::new(top.key.terms.element(top.key.result), lanes);
        self.tasks(
            top.rows,
            parallel,
            |_, _| (),
            |this, (), task| {
                let row = Row { top, start: task.clone() * top.length, keys };
                let threshold = this.threshold(&row);
                let empty = vec![
                    this.lowest(keys),
                    this.builder.integer(keys.with_element(ElementType::S32), -1),
                ];
                let (words, rest) = (top.length / WORD, top.length % WORD);
                let mut list = this.repeat(words, empty, |this, word, list| {
                    this.sift(&row, word * WORD, WORD, threshold, list)
                });
                if rest > 0 {
                    list = this.sift(&row, (words * WORD).into(), rest, threshold, list);
                }
                this.write_list(&row, task * top.k, list[1]);
            },
        );
    }

    fn lowest(&mut self, ty: Vector) -> Value {
        self.builder.literal(ty, [Literal::lowest(ty.element).bits(0)])
    }

    fn keys(&mut self, row: &Row, at: Index, lanes: usize, active: usize) -> Value {
        let elements = self.load_run(
            &Access { buffer: row.top.input, offset: row.start.clone() + at },
            lanes,
            active,
        );
        self.apply(&row.top.key, &[elements])
    }

    fn threshold(&mut self, row: &Row) -> Value {
        let (lanes, lowest) = (row.keys.lanes, self.lowest(row.keys));
        let maxima =
            self.repeat(row.top.length / lanes as i64, vec![lowest], |this, step, maxima| {
                let keys = this.keys(row, step * lanes as i64, lanes, lanes);
                vec![this.builder.binary(BinaryOp::Maximum, maxima[0], keys)]
            })[0];
        let rotate = |this: &mut Self, x, by| {
            this.builder.shuffle(&[x], (0..lanes).map(|lane| (lane + by) % lanes))
        };
        let reached_by = |by| {
            let other = rotate(self, maxima, by);
            let reaches = self.builder.compare(Comparison::Ge, other, maxima);
            self.builder.convert(reaches, row.keys.element)
        };
        let votes = (0..lanes).map(reached_by).collect();
        let counts = self.pairwise(votes, |this, a, b| this.builder.binary(BinaryOp::Add, a, b));
        let is_low_enough = self.is(counts, Comparison::Ge, row.top.k);
        let mut greatest = self.builder.select(is_low_enough, maxima, lowest);
        for power in 0..lanes.ilog2() {
            let other = rotate(self, greatest, 1 << power);
            greatest = self.builder.binary(BinaryOp::Maximum, greatest, other);
        }
        self.builder.lane(greatest, 0)
    }

    /// Inserts those of `count` elements from `at` on that reach the threshold.
    fn sift(
        &mut self,
        row: &Row,
        at: Index,
        count: i64,
        threshold: Value,
        list: Vec<Value>,
    ) -> Vec<Value> {
        let word = Vector::scalar(ElementType::U64);
        let keys = self.keys(row, at.clone(), WORD as usize, count as usize);
        let threshold = self.builder.splat(threshold, WORD as usize);
        let reaches = self.builder.compare(Comparison::Ge, keys, threshold);
        let (bits, in_range) =
            (self.builder.reinterpret(reaches, word), u64::MAX >> (WORD - count));
        let [in_range, one] = [in_range, 1].map(|bits| self.builder.literal(word, [bits]));
        let bits = self.builder.binary(BinaryOp::And, bits, in_range);

        let state = self.builder.begin_while(&[bits, list[0], list[1]]);
        let proceed = self.is(state[0], Comparison::Ne, 0);
        let state = self.builder.while_body(proceed);
        let below = self.builder.binary(BinaryOp::Subtract, state[0], one);
        let clear = self.builder.unary(UnaryOp::Not, state[0]);
        let trailing = self.builder.binary(BinaryOp::And, clear, below);
        let lane = self.builder.unary(UnaryOp::PopulationCount, trailing);
        let lane = self.builder.convert(lane, self.builder.index_type().element);
        let [keys, positions] = self.insert(row, at + emitted(lane, count), [state[1], state[2]]);
        let remaining = self.builder.binary(BinaryOp::And, state[0], below);
        self.builder.end(&[remaining, keys, positions]).split_off(1)
    }

    /// Puts an element behind all of the list whose keys are no less. Empty places have position -1.
    fn insert(&mut self, row: &Row, at: Index, list: [Value; 2]) -> [Value; 2] {
        let (lanes, position) = (row.keys.lanes, self.scalar(&at));
        let new = [self.keys(row, at, 1, 1), self.builder.convert(position, ElementType::S32)];
        let new = new.map(|scalar| self.builder.splat(scalar, lanes));
        let shifted =
            [0, 1].map(|i| self.builder.shuffle(&[new[i], list[i]], lanes - 1..2 * lanes - 1));
        let [stays, follows_one_that_stays] = [list, shifted].map(|[keys, positions]| {
            let is_ahead = self.builder.compare(Comparison::Ge, keys, new[0]);
            let is_taken = self.is(positions, Comparison::Ge, 0);
            self.builder.binary(BinaryOp::And, is_ahead, is_taken)
        });
        [0, 1].map(|i| {
            let moved = self.builder.select(follows_one_that_stays, new[i], shifted[i]);
            self.builder.select(stays, list[i], moved)
        })
    }

    fn write_list(&mut self, row: &Row, start: Index, positions: Value) {
        let top = row.top;
        let to = self.address(&Access { buffer: top.positions, offset: start.clone() });
        let mask = self.builder.first_lanes(row.keys.lanes, top.k as usize);
        self.builder.store(to, positions, mask);
        for place in 0..top.k {
            let position = self.builder.lane(positions, place as usize);
            let position = self.builder.convert(position, self.builder.index_type().element);
            let from = Access {
                buffer: top.input,
                offset: row.start.clone() + emitted(position, top.length),
            };
            let value = self.load_run(&from, 1, 1);
            let to = self.address(&Access { buffer: top.values, offset: start.clone() + place });
            self.builder.store(to, value, None);
        }
    }
}
