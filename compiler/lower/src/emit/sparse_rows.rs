//! The tile of a product whose rows take turns, each skipping its own zeros.
//! `schedule::sparse_rows` says why.

use super::function::{Emitter, emitted};
use super::loops::{Loop, OpenNest};
use super::reduce::Tile;
use super::terms::Point;
use crate::index::{Index, div_ceil};
use crate::memory::Access;
use crate::nest::{Term, TermId, volume};
use crate::pack::CACHE_LINE;
use crate::program::SparseRows;
use firnc_base::BinaryOp::{Add, And, Minimum, Or};
use firnc_base::{Comparison, ElementType, Shape, UnaryOp};
use firnc_loops::{Address, Value, Vector};
use itertools::izip;

/// A sample has one word for so many cycles of the product, within these bounds.
const CYCLES_FOR_A_SAMPLE: f64 = 4000.0;
const SAMPLES: [i64; 2] = [2, 6];

/// Where the sums of one row wait between its turns.
struct Waiting {
    buffer: Option<Value>,
    start: Index,
    lanes: i64,
}

impl Waiting {
    fn place(&self, emitter: &mut Emitter, vector: usize) -> Address {
        let buffer = self.buffer.expect("a single turn is the first and the last");
        Address::new(buffer, emitter.affine(&(self.start.clone() + vector as i64 * self.lanes)))
    }
}

impl Emitter<'_> {
    /// Whether a few runs of steps, from rows all over the data, have enough zeros.
    pub(super) fn has_many_zeros(&mut self, sparse: &SparseRows) -> Value {
        let SparseRows { nest, schedule, data, break_even } = sparse;
        let (from, size) = (nest.load(*data), schedule.trip_steps);
        let last = nest.reduced_axes().last();
        let samples =
            ((schedule.cycles / CYCLES_FOR_A_SAMPLE) as i64).clamp(SAMPLES[0], SAMPLES[1]);
        let count = |sample: i64| {
            let within = |extent: i64| (2 * sample + 1) * extent / (2 * samples);
            let offset = from.offset.substitute(&mut |var| match Some(&var) {
                axis if axis == last => Some((within(var.extent / size) * size).into()),
                _ if Some(var) == schedule.row => Some(within(var.extent).into()),
                _ => nest.reduced_axes().contains(&var).then(|| (var.extent / 2).into()),
            });
            let bits = self.nonzero_bits(&Access { offset, ..*from }, size);
            self.builder.unary(UnaryOp::PopulationCount, bits)
        };
        let counts = (0..samples).map(count).collect();
        let count = self.pairwise(counts, |this, a, b| this.builder.binary(Add, a, b));
        self.is(count, Comparison::Lt, (break_even * (samples * size) as f64) as i64)
    }

    fn nonzero_bits(&mut self, first: &Access, count: i64) -> Value {
        let is_nonzero = self.is_nonzero(first, count);
        self.word_of(is_nonzero, count)
    }

    pub(super) fn rows_in_turn(&mut self, site: &mut OpenNest, data: TermId) {
        let (schedule, element) = (site.schedule, site.nest.element(data));
        let (rows, pitch) = (site.loops[site.row_loop()].size, schedule.vectors * schedule.lanes);
        let buffer = (volume(site.nest.reduced_axes()) > schedule.trip_steps)
            .then(|| self.builder.allocate(Shape::new(element, [rows as usize, pitch as usize])));
        self.each_trip(site, &mut |this, site| {
            this.each_row(site, data, |this, site, row, bits| {
                let waiting = Waiting { buffer, start: row.clone() * pitch, lanes: schedule.lanes };
                this.take_turn(site, element, &waiting, bits);
            });
        });
    }

    /// Takes up the sums of a row, adds the steps of one trip, and finishes or puts them aside.
    fn take_turn(&mut self, site: &OpenNest, element: ElementType, waiting: &Waiting, bits: Value) {
        let reduced = &site.loops[site.schedule.order.len()..];
        let progress = reduced.iter().fold(Index::default(), |sum, it| sum + it.counter.clone());
        let end = reduced.iter().map(|open| open.trips - 1).sum();
        let mut points = site.points(site.schedule.lanes);
        let sums = self.if_equal(&progress, 0, |this, is_first| {
            let start = |(vector, point): (usize, &Point)| {
                if is_first {
                    return this.builder.float(Vector::new(element, point.lanes), 0.0);
                }
                let from = waiting.place(this, vector);
                this.builder.load(from, point.lanes, None)
            };
            points.iter().enumerate().map(start).collect()
        });
        let sums = self.add_row(site, &points, bits, sums);
        izip!(&mut points, &sums)
            .for_each(|(it, &sum)| it.define(site.nest, Term::Reduced, &[sum]));
        self.if_equal(&progress, end, |this, is_last| {
            if is_last {
                this.epilogue(site, points.clone(), site.schedule.interleaved as usize);
            } else {
                for (vector, &sum) in sums.iter().enumerate() {
                    let to = waiting.place(this, vector);
                    this.builder.store(to, sum, None);
                }
            }
            Vec::new()
        });
    }

    /// Emits `branch` for each outcome that the comparison can have.
    fn if_equal(
        &mut self,
        index: &Index,
        number: i64,
        mut branch: impl FnMut(&mut Self, bool) -> Vec<Value>,
    ) -> Vec<Value> {
        let (least, greatest) = index.range();
        if least == greatest || !(least..=greatest).contains(&number) {
            return branch(self, least == number);
        }
        let index = self.scalar(index);
        let is_equal = self.is(index, Comparison::Eq, number);
        self.builder.begin_if(is_equal);
        let yields = branch(self, true);
        self.builder.otherwise(&yields);
        let yields = branch(self, false);
        self.builder.end(&yields)
    }

    /// Opens the loops of the reduction, the last by trips.
    fn each_trip(&mut self, site: &mut OpenNest, body: &mut impl FnMut(&mut Self, &mut OpenNest)) {
        let axes = &site.nest.reduced_axes()[site.loops.len() - site.schedule.order.len()..];
        let [axis, inner @ ..] = axes else { return body(self, site) };
        let size = if inner.is_empty() { site.schedule.trip_steps } else { 1 };
        self.trips(site, *axis, size, Vec::new(), |this, site, nothing| {
            this.each_trip(site, body);
            nothing
        });
    }

    /// Gives `visit` each row of the tile, with a bit for each step of the trip that it needs. The
    /// bits are found a row ahead, so that no row waits for them.
    fn each_row(
        &mut self,
        site: &mut OpenNest,
        data: TermId,
        mut visit: impl FnMut(&mut Self, &OpenNest, &Index, Value),
    ) {
        let (depth, steps) = (site.row_loop(), site.loops[site.loops.len() - 1].size);
        let block = site.loops[depth].clone();
        let first = self.nonzero_bits(&site.first(data), steps);
        self.repeat(block.size, vec![first], |this, row, bits| {
            let [next, last] =
                [row.clone() + 1, (block.size - 1).into()].map(|it| this.scalar(&it));
            let next = this.builder.binary(Minimum, next, last);
            site.loops[depth] = block.at(&emitted(next, block.size));
            let next = this.nonzero_bits(&site.first(data), steps);

            site.loops[depth] = block.clone();
            let turn = Loop { counter: row.clone(), trips: block.size, ..block.at(&row) };
            this.prefetch_for_rows(site, &turn);
            site.loops[depth] = turn;
            visit(this, site, &row, bits[0]);
            vec![next]
        });
        site.loops[depth] = block;
    }

    /// Fetches one row's share of the next block of weights, and of what other nests will need.
    fn prefetch_for_rows(&mut self, site: &OpenNest, turn: &Loop) {
        self.prefetch_rows(site, &[&site.loops[..], std::slice::from_ref(turn)].concat());

        let Some(weights) = site.schedule.prefetch else { return };
        let line = CACHE_LINE / site.nest.element(weights).bytes() as i64;
        let columns = site.loops.iter().find(|open| Some(open.axis) == site.schedule.vector);
        let (columns, from) = (columns.expect("a row has vectors"), site.nest.load(weights));
        let count = site.schedule.trip_steps * line;
        for panel in 0..div_ceil(columns.size, line) {
            let offset = from.offset.with(columns.axis, &(columns.start.clone() + panel * line));
            let offset = site.at_starts(&offset) + count;
            self.prefetch_over(std::slice::from_ref(turn), &Access { offset, ..*from }, count);
        }
    }

    /// Adds the steps whose `bits` are set.
    fn add_row(
        &mut self,
        site: &OpenNest,
        row: &[Point],
        bits: Value,
        sums: Vec<Value>,
    ) -> Vec<Value> {
        let reduction = site.nest.reduction.as_ref().expect("the nest is a product");
        let points = row.iter().map(|point| (point.clone(), point.lanes)).collect();
        let tile = Tile { reduction, points, is_paired: false };
        if site.schedule.partials == 1 {
            return self.steps_at_bits(site, &tile, bits, |_, step| step, sums);
        }
        // An odd number of steps is made even with one that adds nothing.
        let one = self.builder.integer(self.builder.vector(bits), 1);
        let count = self.builder.unary(UnaryOp::PopulationCount, bits);
        let is_odd = self.builder.binary(And, count, one);
        let carried = self.builder.binary(Add, bits, is_odd);
        let bits = self.builder.binary(Or, bits, carried);
        let zeros = sums.iter().map(|&sum| self.builder.float(self.builder.vector(sum), 0.0));
        let sets = [sums.clone(), zeros.collect()].concat();
        let sets = self.steps_at_bits(site, &tile, bits, |_, step| step, sets);
        let (even, odd) = sets.split_at(sums.len());
        even.iter().zip(odd).map(|(&a, &b)| self.builder.binary(Add, a, b)).collect()
    }
}
