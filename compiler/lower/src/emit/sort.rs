//! Sorting: a bitonic network over each row, a vector of comparisons at a time.
//!
//! It makes `n log(n)^2 / 4` comparisons, but none waits for another or for a branch, so it beats a
//! merge sort at any length that fits in memory. Elements carry their positions, which break ties
//! and so make it stable. Every comparison puts the lesser element first, so a row is padded to a
//! power of two with elements that simply never move.

use super::function::{Emitter, emitted};
use crate::index::{Index, div_ceil};
use crate::memory::{Access, BufferId};
use crate::program::Sort;
use firnc_base::{BinaryOp, Comparison, ElementType, Shape, UnaryOp};
use firnc_loops::{Address, Affine, Value, Vector};

struct Network<'a> {
    sort: &'a Sort,
    /// A copy of the row of each operand, and then the positions.
    rows: Vec<Value>,
    lanes: usize,
    /// The vectors in a padded row: a power of two.
    vectors: i64,
}

/// The same lanes of each of [`Network::rows`].
type Elements = Vec<Value>;

impl Emitter<'_> {
    pub(super) fn sort(&mut self, sort: &Sort, parallel: bool) {
        let [outer, length, inner] = sort.dims;
        let operands = sort.inputs.iter().map(|&id| self.buffers[id].shape.element);
        let elements: Vec<_> = operands.chain([ElementType::S32]).collect();
        let padded = (length as usize).next_power_of_two();
        let lanes = elements.iter().map(|&it| self.target.lanes(it)).fold(padded, usize::min);
        let allocate = |this: &mut Self, _| {
            let rows = elements.iter().map(|&it| this.builder.allocate(Shape::new(it, [padded])));
            Network { sort, rows: rows.collect(), lanes, vectors: (padded / lanes) as i64 }
        };
        self.tasks(outer * inner, parallel, allocate, |this, network, task| {
            let start = task.quotient(inner) * (length * inner) + task.remainder(inner);
            this.number(&network);
            this.copy_row(&network, &sort.inputs, &start, |array, row| (array, row));
            // Within a vector: sort pairs, then fours, and so on.
            let sizes = (1..=lanes.ilog2()).map(|power| 1 << power);
            let first: Vec<_> =
                sizes.flat_map(|size| [size - 1].into_iter().chain(halvings(size / 2))).collect();
            this.within_vectors(&network, &first);
            this.merge_vectors(&network);
            this.copy_row(&network, &sort.outputs, &start, |array, row| (row, array));
        });
    }

    /// Fills the rows with zeros, and the last with positions.
    fn number(&mut self, network: &Network) {
        self.each(network.vectors, |this, vector| {
            let ty = Vector::new(ElementType::S32, network.lanes);
            let first = this.scalar(&(vector.clone() * network.lanes as i64));
            let first = this.builder.convert(first, ty.element);
            let (first, lanes) =
                (this.builder.splat(first, ty.lanes), this.builder.literal(ty, 0..ty.lanes as u64));
            let zero = |&id: &BufferId| {
                this.builder.literal(ty.with_element(this.buffers[id].shape.element), [0])
            };
            let mut elements: Vec<_> = network.sort.inputs.iter().map(zero).collect();
            elements.push(this.builder.binary(BinaryOp::Add, first, lanes));
            let at = this.affine(&vector);
            this.put(network, &at, &elements);
        });
    }

    /// Copies between arrays and rows. `direction` orders the two as source and target.
    fn copy_row(
        &mut self,
        network: &Network,
        arrays: &[BufferId],
        start: &Index,
        direction: fn(Address, Address) -> (Address, Address),
    ) {
        let [_, length, inner] = network.sort.dims;
        let (runs, count) = if inner == 1 { (1, length as usize) } else { (length, 1) };
        self.each(runs, |this, run| {
            for (&buffer, &row) in arrays.iter().zip(&network.rows) {
                let in_array =
                    this.address(&Access { buffer, offset: start.clone() + run.clone() * inner });
                let (from, to) = direction(in_array, Address::new(row, this.affine(&run)));
                this.builder.push(firnc_loops::Op::Copy { to, from, count }, []);
            }
        });
    }

    /// Merges sorted runs of one vector, then of two, and so on.
    fn merge_vectors(&mut self, network: &Network) {
        let one = self.builder.affine(1);
        self.repeat(network.vectors.ilog2().into(), vec![one], |this, _, run| {
            this.between_vectors(network, run[0], true);
            let half =
                |this: &mut Self, x| this.builder.binary(BinaryOp::ShiftRightLogical, x, one);
            let first = half(this, run[0]);
            let distance = this.builder.begin_while(&[first])[0];
            let proceed = this.is(distance, Comparison::Gt, 0);
            let distance = this.builder.while_body(proceed)[0];
            this.between_vectors(network, distance, false);
            let next = half(this, distance);
            this.builder.end(&[next]);
            this.within_vectors(network, &Vec::from_iter(halvings(network.lanes)));
            vec![this.builder.binary(BinaryOp::Add, run[0], run[0])]
        });
    }

    /// In each block of twice `distance` vectors, compares the first half with the second, or with
    /// its mirror image.
    fn between_vectors(&mut self, network: &Network, distance: Value, is_mirrored: bool) {
        let below = self.scalar(&(emitted(distance, network.vectors) - 1));
        self.each(network.vectors / 2, |this, pair| {
            let pair = this.scalar(&pair);
            let within = this.builder.binary(BinaryOp::And, pair, below);
            let low = Affine { terms: vec![(pair, 2), (within, -1)], constant: 0 };
            let high = match is_mirrored {
                true => {
                    Affine { terms: vec![(pair, 2), (distance, 2), (within, -3)], constant: -1 }
                }
                false => {
                    Affine { terms: vec![(pair, 2), (distance, 1), (within, -1)], constant: 0 }
                }
            };
            let mirror = if is_mirrored { network.lanes - 1 } else { 0 };
            let (a, b) = (this.get(network, &low), this.get(network, &high));
            let b = this.partners(&b, mirror);
            let swaps = this.out_of_order(network, &a, &b);
            let (a, b) = (this.choose(swaps, &b, &a), this.choose(swaps, &a, &b));
            let b = this.partners(&b, mirror);
            this.put(network, &low, &a);
            this.put(network, &high, &b);
        });
    }

    /// Compares each lane with the one whose number differs by each of `masks` in turn.
    fn within_vectors(&mut self, network: &Network, masks: &[usize]) {
        let occupied = div_ceil(network.sort.dims[1], network.lanes as i64);
        self.each(if masks.is_empty() { 0 } else { occupied }, |this, vector| {
            let at = this.affine(&vector);
            let mut elements = this.get(network, &at);
            for &mask in masks {
                let [low, high] = [usize::min, usize::max].map(|pick| {
                    let lanes = (0..network.lanes).map(|lane| pick(lane, lane ^ mask));
                    Vec::from_iter(
                        elements.iter().map(|&x| this.builder.shuffle(&[x], lanes.clone())),
                    )
                });
                let (swaps, partners) =
                    (this.out_of_order(network, &low, &high), this.partners(&elements, mask));
                elements = this.choose(swaps, &partners, &elements);
            }
            this.put(network, &at, &elements);
        });
    }

    /// The lanes in which `b` belongs before `a`.
    fn out_of_order(&mut self, network: &Network, a: &Elements, b: &Elements) -> Value {
        let last = a.len() - 1;
        let [is_less, is_greater] = [(b, a), (a, b)].map(|(x, y)| {
            let operands: Vec<_> = x[..last].iter().zip(y).flat_map(|(&x, &y)| [x, y]).collect();
            let answer = self.apply(&network.sort.comparator, &operands);
            self.builder.splat(answer, network.lanes)
        });
        let was_first = self.builder.compare(Comparison::Lt, b[last], a[last]);
        let is_no_greater = self.builder.unary(UnaryOp::Not, is_greater);
        let wins_tie = self.builder.binary(BinaryOp::And, is_no_greater, was_first);
        let goes_first = self.builder.binary(BinaryOp::Or, is_less, wins_tie);
        let is_real = self.is(b[last], Comparison::Lt, network.sort.dims[1]);
        self.builder.binary(BinaryOp::And, goes_first, is_real)
    }

    fn partners(&mut self, elements: &Elements, mask: usize) -> Elements {
        let trade = |&x: &Value| {
            self.builder.shuffle(&[x], (0..self.builder.vector(x).lanes).map(|lane| lane ^ mask))
        };
        if mask == 0 { elements.clone() } else { elements.iter().map(trade).collect() }
    }

    fn choose(&mut self, condition: Value, a: &Elements, b: &Elements) -> Elements {
        a.iter().zip(b).map(|(&a, &b)| self.builder.select(condition, a, b)).collect()
    }

    fn get(&mut self, network: &Network, vector: &Affine) -> Elements {
        let load = |&row| self.builder.load(network.address(row, vector), network.lanes, None);
        network.rows.iter().map(load).collect()
    }

    fn put(&mut self, network: &Network, vector: &Affine, elements: &Elements) {
        for (&row, &value) in network.rows.iter().zip(elements) {
            self.builder.store(network.address(row, vector), value, None);
        }
    }
}

impl Network<'_> {
    fn address(&self, row: Value, vector: &Affine) -> Address {
        let terms = vector.terms.iter().map(|&(value, factor)| (value, factor * self.lanes as i64));
        Address::new(
            row,
            Affine { terms: terms.collect(), constant: vector.constant * self.lanes as i64 },
        )
    }
}

/// Half of `size`, a quarter, and so on down to one.
fn halvings(size: usize) -> impl Iterator<Item = usize> {
    (0..size.ilog2()).rev().map(|power| 1 << power)
}
