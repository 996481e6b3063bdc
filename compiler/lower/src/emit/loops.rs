//! The loops of a nest, down to its register tiles.

use super::function::{Emitter, emitted};
use super::terms::{Point, TermLists};
use crate::index::{Index, Name, Var, div_ceil};
use crate::memory::{Access, BufferId};
use crate::nest::{Nest, Store, Term, TermId};
use crate::program::Schedule;
use firnc_base::{Comparison, Shape, UnaryOp};
use firnc_loops::{Address, Value};

/// Enough to keep 64 cores evenly busy.
const ENOUGH_TASKS: i64 = 512;
/// A task should take this many cycles, to hide the divisions that find its place.
const LEAST_TASK_CYCLES: f64 = 200.0;

/// A loop that is open.
#[derive(Clone)]
pub(super) struct Loop {
    pub axis: Var,
    pub counter: Index,
    pub trips: i64,
    /// The steps of the axis that this trip covers.
    pub start: Index,
    pub size: i64,
}

impl Loop {
    /// One step of this trip.
    pub(super) fn at(&self, step: &Index) -> Self {
        Self { start: self.start.clone() + step.clone(), size: 1, ..self.clone() }
    }
}

/// A nest, and the loops that are open around the place that is being emitted.
pub(super) struct OpenNest<'a> {
    pub nest: &'a Nest,
    pub schedule: &'a Schedule,
    pub terms: TermLists,
    pub loops: Vec<Loop>,
    /// The load of the rows, if they take turns and skip their zeros.
    sparse_rows: Option<TermId>,
}

impl<'a> OpenNest<'a> {
    fn new(nest: &'a Nest, schedule: &'a Schedule, sparse_rows: Option<TermId>) -> Self {
        Self { nest, schedule, terms: TermLists::of(nest), loops: Vec::new(), sparse_rows }
    }

    /// The position of the open loop over the rows of tiles.
    pub(super) fn row_loop(&self) -> usize {
        let depth = self.loops.iter().position(|open| Some(open.axis) == self.schedule.row);
        depth.expect("the tile has several rows")
    }

    /// The first element that a load reads in the trips that are under way.
    pub(super) fn first(&self, load: TermId) -> Access {
        Access { offset: self.at_starts(&self.nest.load(load).offset), ..*self.nest.load(load) }
    }

    pub(super) fn at_starts(&self, index: &Index) -> Index {
        index
            .substitute(&mut |var| Some(self.loops.iter().find(|it| it.axis == var)?.start.clone()))
    }

    fn trips(&self, axis: Var) -> i64 {
        div_ceil(axis.extent, self.schedule.tile(axis))
    }

    fn size(&self, axis: Option<Var>) -> i64 {
        self.loops.iter().find(|open| Some(open.axis) == axis).map_or(1, |open| open.size)
    }

    /// How many of the outer loops are merged into one that threads share.
    fn shared_loops(&self) -> usize {
        let (mut depth, mut tasks) = (0, 1);
        for &axis in self.schedule.order.iter().take_while(|axis| !self.nest.serial.contains(axis))
        {
            let finer = tasks * self.trips(axis);
            if tasks >= ENOUGH_TASKS
                || (tasks > 1 && self.schedule.cycles / (finer as f64) < LEAST_TASK_CYCLES)
            {
                break;
            }
            (depth, tasks) = (depth + 1, finer);
        }
        depth
    }

    /// The points of the tile, row by row, each `lanes` wide.
    pub(super) fn points(&self, lanes: i64) -> Vec<Point> {
        let (schedule, width) = (self.schedule, self.size(self.schedule.vector));
        let (rows, mut points) = (self.size(schedule.row), Vec::new());
        for row in 0..rows {
            for column in (0..width).step_by(lanes as usize) {
                let active = lanes.min(width - column);
                let place = |open: &Loop| match Some(open.axis) {
                    axis if axis == schedule.vector => {
                        open.start.clone() + column + Var { name: Name::Lane, extent: active }
                    }
                    axis if axis == schedule.row => open.start.clone() + row,
                    _ => open.start.clone(),
                };
                let bindings = self.loops[..schedule.order.len()]
                    .iter()
                    .map(|open| (open.axis, place(open)))
                    .collect();
                let mut point = Point::new(self.nest, bindings, active as usize);
                point.rows = schedule
                    .row
                    .filter(|_| row % lanes == 0)
                    .map(|axis| (axis, lanes.min(rows - row) as usize));
                points.push(point);
            }
        }
        points
    }
}

impl Emitter<'_> {
    pub(super) fn nest(&mut self, nest: &Nest, schedule: &Schedule, parallel: bool) {
        let Some(sparse) = &schedule.sparse_rows else {
            return self.tiles(OpenNest::new(nest, schedule, None), parallel);
        };
        let has_many_zeros = self.has_many_zeros(sparse);
        self.builder.begin_if(has_many_zeros);
        self.tiles(OpenNest::new(&sparse.nest, &sparse.schedule, Some(sparse.data)), parallel);
        self.builder.otherwise(&[]);
        self.tiles(OpenNest::new(nest, schedule, None), parallel);
        self.builder.end(&[]);
    }

    fn tiles(&mut self, mut site: OpenNest, parallel: bool) {
        let schedule = site.schedule;
        let shared = &schedule.order[..if parallel { site.shared_loops() } else { 0 }];
        let trips: Vec<_> = shared.iter().map(|&axis| site.trips(axis) as usize).collect();
        match trips.iter().product::<usize>() as i64 {
            1 => match schedule.direction {
                Some(direction) => self.there_and_back(&mut site, direction),
                None => self.loops(&mut site, &[]),
            },
            count => self.tasks(
                count,
                true,
                |_, _| (),
                |this, (), task| {
                    this.loops(&mut site, &task.coordinates(&trips));
                },
            ),
        }
    }

    /// Runs the outermost loop in the other direction than last time.
    fn there_and_back(&mut self, site: &mut OpenNest, direction: BufferId) {
        let direction = self.address(&Access { buffer: direction, offset: 0.into() });
        let was_backwards = self.builder.load(direction.clone(), 1, None);
        let is_backwards = self.builder.unary(UnaryOp::Not, was_backwards);
        self.builder.store(direction, is_backwards, None);
        let trips = site.trips(site.schedule.order[0]);
        self.each(trips, |this, trip| {
            let [backwards, forwards] =
                [Index::from(trips - 1) - trip.clone(), trip].map(|index| this.scalar(&index));
            let counter = this.builder.select(is_backwards, backwards, forwards);
            this.loops(site, &[emitted(counter, trips)]);
        });
    }

    /// Opens the next loop. The first loops have `counters` already.
    fn loops(&mut self, site: &mut OpenNest, counters: &[Index]) {
        let Some(&axis) = site.schedule.order.get(site.loops.len()) else {
            return self.tile(site);
        };
        let (tile, trips) = (site.schedule.tile(axis), site.trips(axis));
        let (whole, rest) = (axis.extent / tile, axis.extent % tile);
        let given =
            counters.get(site.loops.len()).filter(|_| whole > 0).map(|index| self.scalar(index));
        let mut trip = |this: &mut Self, counter: Index, size| {
            site.loops.push(Loop { axis, start: counter.clone() * tile, counter, trips, size });
            this.loops(site, counters);
            site.loops.pop();
        };
        match given {
            Some(counter) if rest == 0 => trip(self, emitted(counter, whole), tile),
            Some(counter) => {
                let is_whole = self.is(counter, Comparison::Lt, whole);
                self.builder.begin_if(is_whole);
                trip(self, emitted(counter, whole), tile);
                self.builder.otherwise(&[]);
                trip(self, whole.into(), rest);
                self.builder.end(&[]);
            }
            None => {
                self.each(whole, |this, counter| {
                    trip(this, counter, tile);
                });
                if rest > 0 {
                    trip(self, whole.into(), rest);
                }
            }
        }
    }

    fn tile(&mut self, site: &mut OpenNest) {
        if let Some(data) = site.sparse_rows {
            return self.rows_in_turn(site, data);
        }
        if site.nest.reduction.is_none() {
            self.prefetch_rows(site, &site.loops);
        }
        let mut points = site.points(site.schedule.lanes);
        if site.nest.reduction.is_some() {
            let results = self.reduce(site, &points);
            if site.schedule.rolls_epilogue(site.nest, site.size(site.schedule.row)) {
                return self.rolled_epilogue(site, &results);
            }
            let pairs = points.iter_mut().zip(&results);
            pairs.for_each(|(point, results)| point.define(site.nest, Term::Reduced, results));
        }
        self.epilogue(site, points, 1);
    }

    /// Finishes the points, `together` at a time.
    pub(super) fn epilogue(&mut self, site: &OpenNest, mut points: Vec<Point>, together: usize) {
        self.loaded.clear();
        let joins_rows = |store: &Store| {
            site.schedule.row.and_then(|row| store.to.offset.stride(row)) == Some(1)
        };
        let (waits_for_rows, mut held) = (site.nest.stores.iter().any(joins_rows), Vec::new());
        for points in points.chunks_mut(together) {
            for &id in &site.terms.epilogue {
                self.evaluate_together(site.nest, id, points);
                let stores = site.nest.stores.iter().zip(&site.terms.ready);
                for (store, _) in stores.filter(|it| *it.1 == id) {
                    held.extend(points.iter().filter_map(|point| self.store_or_hold(store, point)));
                }
            }
            if !waits_for_rows {
                self.store_held(std::mem::take(&mut held));
            }
        }
        self.store_held(held);
    }

    /// Puts the tile's results aside, and finishes them in a loop over its rows.
    fn rolled_epilogue(&mut self, site: &mut OpenNest, results: &[Vec<Value>]) {
        let (rows, lanes) = (site.size(site.schedule.row), site.schedule.lanes);
        let width = results.len() as i64 / rows * lanes;
        let put_aside = |result: usize| {
            let element = self.builder.vector(results[0][result]).element;
            let buffer =
                self.builder.allocate(Shape::new(element, [rows as usize, width as usize]));
            for (start, values) in (0..).step_by(lanes as usize).zip(results) {
                self.builder.store(Address::new(buffer, start as i64), values[result], None);
            }
            buffer
        };
        let buffers: Vec<_> = (0..results[0].len()).map(put_aside).collect();

        let depth = site.row_loop();
        let whole = site.loops[depth].clone();
        let size = site.schedule.rolled_rows(rows, width / lanes);
        let mut finish = |this: &mut Self, first: Index, size: i64| {
            site.loops[depth] =
                Loop { start: whole.start.clone() + first.clone(), size, ..whole.clone() };
            let mut points = site.points(lanes);
            for (start, point) in (0..).step_by(lanes as usize).zip(&mut points) {
                let offset = this.affine(&(first.clone() * width + start as i64));
                let load = |&buffer| {
                    this.builder.load(Address::new(buffer, offset.clone()), point.lanes, None)
                };
                point.define(site.nest, Term::Reduced, &Vec::from_iter(buffers.iter().map(load)));
            }
            // With lookups a function is so short that the core overlaps those of a row by itself.
            let together = if size > 1 || !this.target.lookup { points.len() } else { 1 };
            this.epilogue(site, points, together);
        };
        // LLVM keeps the odd rows in registers. If they had to outlast the loop it would spill
        // them, and do so inside the reduction.
        let odd = rows % size;
        if odd > 0 {
            finish(self, 0.into(), odd);
        }
        self.each(rows / size, |this, trip| {
            finish(this, trip * size + odd, size);
        });
        site.loops[depth] = whole;
    }
}
