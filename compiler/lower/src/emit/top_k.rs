//! Top-k in two vector passes over each row.
//!
//! The first finds the greatest score in each lane. The k-th greatest of those is a threshold that
//! at least k elements reach, and typically few more. The second pass inserts those, and any NaN,
//! into a sorted list that is held in registers.

use super::function::{Emitter, emitted};
use super::terms::Point;
use crate::index::{Index, Name, Var, div_ceil};
use crate::memory::Access;
use crate::nest::TermId;
use crate::program::{TopK, WORD};
use firnc_base::{BinaryOp, Comparison, ElementType, Literal, Shape, UnaryOp};
use firnc_loops::{Address, Affine, Value, Vector};

/// How many counts are kept side by side, so that each need not wait for the one before.
const CHAINS: usize = 4;

/// The keys so far in falling order, their positions, and a one in each lane that is taken.
type List = [Value; 3];

struct Row<'a> {
    top: &'a TopK,
    number: Index,
    /// The type of the list of keys.
    keys: Vector,
    /// Pairs of a word with a bit for each element that reaches the threshold, and its first
    /// column.
    words: Value,
}

impl Row<'_> {
    fn word(&self, position: Value, part: i64) -> Address {
        Address::new(self.words, Affine { terms: vec![(position, 2)], constant: part })
    }
}

impl Emitter<'_> {
    pub(super) fn top_k(&mut self, top: &TopK, parallel: bool) {
        let lanes = (top.k as usize).next_power_of_two().max(16);
        let keys = Vector::new(top.source.element(top.key), lanes);
        let allocate = |this: &mut Self, _| {
            let words = div_ceil(top.column.extent, WORD) as usize;
            this.builder.allocate(Shape::new(ElementType::U64, [words + 1, 2]))
        };
        self.tasks(top.row.extent, parallel, allocate, |this, words, task| {
            let row = Row { top, number: task.clone(), keys, words };
            let threshold = this.threshold(&row);
            let count = this.find_candidates(&row, threshold);
            let list = this.insert_candidates(&row, count);
            this.write_list(&row, task * top.k, list);
        });
    }

    fn lowest(&mut self, ty: Vector) -> Value {
        self.builder.literal(ty, [Literal::lowest(ty.element).bits(0)])
    }

    /// A term of the source for `active` columns from `at` on, in the first of `lanes`.
    fn source(&mut self, row: &Row, term: TermId, at: Index, lanes: usize, active: usize) -> Value {
        let TopK { source, column, .. } = row.top;
        let columns = at + Var { name: Name::Lane, extent: active as i64 };
        let mut point =
            Point::new(source, vec![(row.top.row, row.number.clone()), (*column, columns)], active);
        point.lanes = lanes;
        self.loaded.clear();
        self.evaluate(source, &source.closure([term]), &mut point);
        self.builder.splat(point.value(term), lanes)
    }

    /// The greater in each lane, or `known` if `new` is NaN.
    fn greater(&mut self, new: Value, known: Value) -> Value {
        let wins = self.builder.compare(Comparison::Gt, new, known);
        self.builder.select(wins, new, known)
    }

    /// The greatest score in each lane of the list, over as many whole vectors as the row has.
    fn maxima(&mut self, row: &Row, lowest: Value) -> Value {
        let lanes = row.keys.lanes;
        let (vectors, chains) = (row.top.column.extent / lanes as i64, WORD / lanes as i64);
        let advance = |this: &mut Self, first: Index, mut maxima: Vec<Value>, count| {
            for (chain, known) in (0..count).zip(&mut maxima) {
                let at = (first.clone() + chain) * lanes as i64;
                let scores = this.source(row, row.top.score, at, lanes, lanes);
                *known = this.greater(scores, *known);
            }
            maxima
        };
        let maxima =
            self.repeat(vectors / chains, vec![lowest; chains as usize], |this, trip, x| {
                advance(this, trip * chains, x, chains)
            });
        let rest = vectors % chains;
        let maxima = advance(self, (vectors - rest).into(), maxima, rest);
        self.pairwise(maxima, Self::greater)
    }

    fn threshold(&mut self, row: &Row) -> Value {
        let lanes = row.keys.lanes;
        let lowest = self.lowest(row.keys.with_element(row.top.source.element(row.top.score)));
        let maxima = self.maxima(row, lowest);
        let rotate = |this: &mut Self, x, by| {
            this.builder.shuffle(&[x], (0..lanes).map(|lane| (lane + by) % lanes))
        };
        let [none, one] = [0, 1].map(|count| self.builder.integer(row.keys, count));
        let mut votes = vec![none; CHAINS];
        for by in 0..lanes {
            let (other, count) = (rotate(self, maxima, by), &mut votes[by % CHAINS]);
            let reaches = self.builder.compare(Comparison::Ge, other, maxima);
            let more = self.builder.binary(BinaryOp::Add, *count, one);
            *count = self.builder.select(reaches, more, *count);
        }
        let counts = self.pairwise(votes, |this, a, b| this.builder.binary(BinaryOp::Add, a, b));
        let is_low_enough = self.is(counts, Comparison::Ge, row.top.k);
        let mut greatest = self.builder.select(is_low_enough, maxima, lowest);
        for power in 0..lanes.ilog2() {
            let other = rotate(self, greatest, 1 << power);
            greatest = self.greater(greatest, other);
        }
        self.builder.lane(greatest, 0)
    }

    /// Lists the words that are not zero, and counts them.
    fn find_candidates(&mut self, row: &Row, threshold: Value) -> Value {
        let index = self.builder.index_type().element;
        let threshold = self.builder.splat(threshold, WORD as usize);
        let note = |this: &mut Self, at: Index, active: i64, count: Value| {
            let scores =
                this.source(row, row.top.score, at.clone(), WORD as usize, active as usize);
            let falls_short = this.builder.compare(Comparison::Lt, scores, threshold);
            let reaches = this.builder.unary(UnaryOp::Not, falls_short);
            let (bits, at) = (this.word_of(reaches, active), this.scalar(&at));
            let at = this.builder.convert(at, ElementType::U64);
            this.builder.store(row.word(count, 0), bits, None);
            this.builder.store(row.word(count, 1), at, None);
            let is_kept = this.is(bits, Comparison::Ne, 0);
            let step = this.builder.convert(is_kept, index);
            this.builder.binary(BinaryOp::Add, count, step)
        };
        let (whole, rest, none) =
            (row.top.column.extent / WORD, row.top.column.extent % WORD, self.builder.affine(0));
        let count = self.repeat(whole, vec![none], |this, step, count| {
            vec![note(this, step * WORD, WORD, count[0])]
        })[0];
        if rest > 0 { note(self, (whole * WORD).into(), rest, count) } else { count }
    }

    /// Inserts the element of each bit of the first `count` words.
    /// It is all one loop, whose end is the only branch that is hard to predict.
    fn insert_candidates(&mut self, row: &Row, count: Value) -> List {
        let index = self.builder.index_type().element;
        let zeros = self.builder.integer(row.keys.with_element(ElementType::S32), 0);
        let first = self.builder.affine(0);
        let bits = self.builder.load(row.word(first, 0), 1, None);
        let start = [first, bits, self.lowest(row.keys), zeros, zeros];
        let state = self.builder.begin_while(&start);
        let proceed = self.builder.compare(Comparison::Lt, state[0], count);
        let state = self.builder.while_body(proceed);

        let [start, following] =
            [1, 2].map(|it| self.builder.load(row.word(state[0], it), 1, None));
        let (lane, remaining) = self.take_lowest_bit(state[1]);
        let column = self.builder.binary(BinaryOp::Add, start, lane);
        let column = emitted(self.builder.convert(column, index), row.top.column.extent);
        let [keys, positions, taken] = self.insert(row, column, [state[2], state[3], state[4]]);

        let is_done = self.is(remaining, Comparison::Eq, 0);
        let step = self.builder.convert(is_done, index);
        let next = self.builder.binary(BinaryOp::Add, state[0], step);
        let bits = self.builder.select(is_done, following, remaining);
        let state = self.builder.end(&[next, bits, keys, positions, taken]);
        [state[2], state[3], state[4]]
    }

    /// Puts an element behind all of the list whose keys are no less.
    fn insert(&mut self, row: &Row, at: Index, [keys, positions, taken]: List) -> List {
        let (lanes, position) = (row.keys.lanes, self.scalar(&at));
        let key = self.source(row, row.top.key, at, 1, 1);
        let new = [key, self.builder.convert(position, ElementType::S32)];
        let [key, position] = new.map(|scalar| self.builder.splat(scalar, lanes));
        let one = self.builder.integer(self.builder.vector(taken), 1);
        let [later_keys, later_positions, later_taken] =
            [[key, keys], [position, positions], [one, taken]]
                .map(|pair| self.builder.shuffle(&pair, lanes - 1..2 * lanes - 1));
        let [stays, follows_one_that_stays] =
            [[keys, taken], [later_keys, later_taken]].map(|[keys, taken]| {
                let is_ahead = self.builder.compare(Comparison::Ge, keys, key);
                let is_taken = self.is(taken, Comparison::Ne, 0);
                self.builder.binary(BinaryOp::And, is_ahead, is_taken)
            });
        let moved = self.builder.select(follows_one_that_stays, position, later_positions);
        let positions = self.builder.select(stays, positions, moved);
        // The next insertion waits for the keys, so they do without comparisons, which are slow.
        let moved = self.builder.binary(BinaryOp::Minimum, later_keys, key);
        [self.builder.binary(BinaryOp::Maximum, keys, moved), positions, later_taken]
    }

    fn write_list(&mut self, row: &Row, start: Index, [keys, positions, _]: List) {
        let values = self.apply(&row.top.element, &[keys]);
        let mask = self.builder.first_lanes(row.keys.lanes, row.top.k as usize);
        for (buffer, list) in [(row.top.values, values), (row.top.positions, positions)] {
            let to = self.address(&Access { buffer, offset: start.clone() });
            self.builder.store(to, list, mask);
        }
    }
}
