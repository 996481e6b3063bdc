//! The reduction of one register tile: the inner loops of every product, convolution and sum.

use super::function::Emitter;
use super::loops::{Loop, OpenNest};
use super::terms::Point;
use crate::index::{Index, Name, Var, div_ceil};
use crate::nest::{Pairs, Reduction, Term};
use crate::program::WORD;
use firnc_loops::Value;

/// A tile's accumulators are listed by partial sum, then by point, then by result.
#[derive(Clone)]
pub(super) struct Tile<'a> {
    pub reduction: &'a Reduction,
    /// One for each accumulator of a partial sum, and the lanes that the accumulator has.
    pub points: Vec<(Point, usize)>,
    /// Whether it takes steps in pairs.
    pub is_paired: bool,
}

impl Tile<'_> {
    fn slot(&self, partial: usize, point: usize) -> std::ops::Range<usize> {
        let results = self.reduction.elements.len();
        let start = (partial * self.points.len() + point) * results;
        start..start + results
    }
}

/// Where the reduced axes stand at each step in `ranges`, and how much of the last one it spans.
fn enumerate_steps(site: &OpenNest, ranges: &[(Var, Index, i64)]) -> Vec<(Vec<(Var, Index)>, i64)> {
    let open = site.loops[site.schedule.order.len()..].iter();
    let outer = open.filter(|open| ranges.iter().all(|range| range.0 != open.axis));
    let mut steps = vec![(Vec::from_iter(outer.map(|open| (open.axis, open.start.clone()))), 1)];
    for (position, (axis, start, count)) in ranges.iter().enumerate() {
        let lanes = if position + 1 == ranges.len() { site.schedule.reduced_lanes } else { 1 };
        let along = |(bindings, _): (Vec<_>, i64)| {
            (0..*count).step_by(lanes as usize).map(move |offset| {
                let here = [(*axis, start.clone() + offset)];
                ([&bindings[..], &here].concat(), lanes.min(count - offset))
            })
        };
        steps = steps.into_iter().flat_map(along).collect();
    }
    steps
}

/// A point at one step. Each of its lanes spreads into `span` along the last reduced axis.
fn at_step(point: &Point, bindings: &[(Var, Index)], span: i64, lanes: usize, group: i64) -> Point {
    let mut point = point.clone();
    let old = Var { name: Name::Lane, extent: point.active as i64 };
    // A point that is alone in its group fills it with copies, and so shares the others' loads.
    let copies = if point.active == 1 && span > 1 { group.min(lanes as i64 / span) } else { 1 };
    let lane = Index::from(Var { extent: copies * old.extent * span, ..old });
    (point.lanes, point.active) = (lanes, point.active * (copies * span) as usize);
    point.bindings.extend_from_slice(bindings);
    if span > 1 {
        point.bindings.iter_mut().for_each(|(_, index)| {
            *index = index.with(old, &lane.quotient(span).remainder(old.extent))
        });
        let (_, last) = point.bindings.last_mut().expect("lanes run along a reduced axis");
        *last = last.clone() + lane.remainder(span);
    }
    point
}

impl Emitter<'_> {
    /// The results of the reduction at each of `points`.
    pub(super) fn reduce(&mut self, site: &mut OpenNest, points: &[Point]) -> Vec<Vec<Value>> {
        let (nest, schedule) = (site.nest, site.schedule);
        let reduction = nest.reduction.as_ref().expect("the nest has a reduction");
        let (group, spread) = (schedule.group as usize, schedule.reduced_lanes as usize);
        let widths = points
            .iter()
            .flat_map(|it| vec![it.lanes.min(group) * spread; it.active.div_ceil(group)]);
        let mut tile = Tile {
            reduction,
            points: site.points(schedule.group).into_iter().zip(widths).collect(),
            is_paired: false,
        };

        self.loaded.clear();
        let mut accumulators = Vec::new();
        for (point, lanes) in &mut tile.points {
            point.rows = None;
            let mut start = point.clone();
            self.evaluate(nest, &site.terms.initial, &mut start);
            let splat = |&id| self.builder.splat(start.value(id), *lanes);
            accumulators.extend(reduction.initial.iter().map(splat));
        }
        let accumulators = accumulators.repeat(schedule.partials as usize);
        let accumulators = match schedule.pairs(nest) {
            Some(pairs) => self.in_pairs_or_plainly(site, &tile, pairs, accumulators),
            None => self.reduction_loops(site, &tile, accumulators),
        };

        let total = |point| {
            let partials = (0..schedule.partials as usize)
                .map(|partial| accumulators[tile.slot(partial, point)].to_vec());
            self.pairwise(partials.collect(), |this, a, b| this.combine(site, a, b))
        };
        let mut totals = (0..tile.points.len()).map(total).collect::<Vec<_>>().into_iter();
        let gather = |point: &Point| {
            let mut own: Vec<_> = totals.by_ref().take(point.active.div_ceil(group)).collect();
            own.resize(point.lanes.div_ceil(group), own[own.len() - 1].clone());
            self.across_lanes(site, own, point.lanes)
        };
        points.iter().map(gather).collect()
    }

    /// Opens the loop over the next reduced axis.
    pub(super) fn reduction_loops(
        &mut self,
        site: &mut OpenNest,
        tile: &Tile,
        accumulators: Vec<Value>,
    ) -> Vec<Value> {
        let (axes, schedule) = (&tile.reduction.axes, site.schedule);
        let depth = site.loops.len() - schedule.order.len();
        if depth + schedule.unrolled == axes.len() {
            let ranges = axes[depth..].iter().map(|&axis| (axis, 0.into(), axis.extent)).collect();
            return self.prefetched_steps(site, tile, ranges, accumulators);
        }
        let (axis, is_last) = (axes[depth], depth + 1 == axes.len());
        let steps = if tile.is_paired { Pairs::PERIOD } else { schedule.trip_steps };
        let steps = if schedule.sparse.is_some() { WORD } else { steps };
        let size = if is_last { steps * schedule.reduced_lanes } else { 1 };
        self.trips(site, axis, size, accumulators, |this, site, accumulators| {
            let Loop { start, size, .. } = site.loops[site.loops.len() - 1].clone();
            match (is_last, schedule.sparse) {
                (true, None) => {
                    this.prefetched_steps(site, tile, vec![(axis, start, size)], accumulators)
                }
                (true, Some(data)) => this.nonzero_steps(site, tile, data, accumulators),
                (false, _) => this.reduction_loops(site, tile, accumulators),
            }
        })
    }

    /// Runs `body` inside a loop whose trips have `size` steps of an axis, or those that are left.
    pub(super) fn trips(
        &mut self,
        site: &mut OpenNest,
        axis: Var,
        size: i64,
        carried: Vec<Value>,
        mut body: impl FnMut(&mut Self, &mut OpenNest, Vec<Value>) -> Vec<Value>,
    ) -> Vec<Value> {
        let (whole, rest) = (axis.extent / size, axis.extent % size);
        let mut trip = |this: &mut Self, counter: Index, count, carried| {
            let (start, trips) = (counter.clone() * size, div_ceil(axis.extent, size));
            site.loops.push(Loop { axis, counter, trips, start, size: count });
            let carried = body(this, site, carried);
            site.loops.pop();
            carried
        };
        let carried = self
            .repeat(whole, carried, |this, counter, carried| trip(this, counter, size, carried));
        if rest > 0 { trip(self, whole.into(), rest, carried) } else { carried }
    }

    fn prefetched_steps(
        &mut self,
        site: &OpenNest,
        tile: &Tile,
        ranges: Vec<(Var, Index, i64)>,
        accumulators: Vec<Value>,
    ) -> Vec<Value> {
        self.prefetch_weights(site);
        self.prefetch_rows(site, &site.loops);
        self.steps(site, tile, ranges, accumulators)
    }

    /// Writes out every step in `ranges`, which are the start and the count along the last axes.
    pub(super) fn steps(
        &mut self,
        site: &OpenNest,
        tile: &Tile,
        ranges: Vec<(Var, Index, i64)>,
        mut accumulators: Vec<Value>,
    ) -> Vec<Value> {
        let mut work = Vec::new();
        for (turn, (bindings, span)) in enumerate_steps(site, &ranges).into_iter().enumerate() {
            for (position, (point, lanes)) in tile.points.iter().enumerate() {
                let slot = tile.slot(turn % site.schedule.partials as usize, position);
                work.push((slot, at_step(point, &bindings, span, *lanes, site.schedule.group)));
            }
        }
        if let Some(load) = site.schedule.sliding_load(site.nest, &site.terms.body) {
            // Using up each element before loading the next keeps only one in a register.
            let one_line = tile.points.len() * ranges.last().map_or(1, |range| range.2 as usize);
            for line in work.chunks_mut(one_line) {
                line.sort_by_cached_key(|(_, point)| {
                    point.bind(&site.nest.load(load).offset).constant()
                });
            }
        }

        self.loaded.clear();
        if tile.is_paired {
            let points = work.into_iter().map(|(_, point)| point).collect();
            return self.paired_steps(site.nest, points, accumulators);
        }
        let together = site.schedule.interleaved_steps as usize;
        for work in work.chunks(together) {
            let (slots, mut points): (Vec<_>, Vec<_>) = work.iter().cloned().unzip();
            for &id in &site.terms.body {
                self.evaluate_together(site.nest, id, &mut points);
            }
            for (slot, point) in slots.into_iter().zip(&points) {
                self.accumulate(site, tile, point, &mut accumulators[slot]);
            }
        }
        accumulators
    }

    fn accumulate(
        &mut self,
        site: &OpenNest,
        tile: &Tile,
        point: &Point,
        accumulators: &mut [Value],
    ) {
        let elements = tile.reduction.elements.iter().map(|&id| point.value(id)).collect();
        let mut next = self.combine(site, accumulators.to_vec(), elements);
        // Spare lanes matter only if they are combined with others at the end.
        if site.schedule.group == 1
            && let Some(mask) = self.builder.first_lanes(point.lanes, point.active)
        {
            let pairs = next.iter_mut().zip(&*accumulators);
            pairs.for_each(|(next, &old)| *next = self.builder.select(mask, *next, old));
        }
        accumulators.copy_from_slice(&next);
    }

    fn combine(
        &mut self,
        site: &OpenNest,
        accumulators: Vec<Value>,
        elements: Vec<Value>,
    ) -> Vec<Value> {
        let lanes = self.builder.vector(accumulators[0]).lanes;
        let mut point = Point::new(site.nest, Vec::new(), lanes);
        point.define(site.nest, Term::Operand, &[accumulators, elements].concat());
        self.evaluate(site.nest, &site.terms.combiner, &mut point);
        let combined = site.nest.reduction.iter().flat_map(|reduction| &reduction.combined);
        combined.map(|&id| self.builder.splat(point.value(id), lanes)).collect()
    }

    /// Joins neighbours until one is left.
    pub(super) fn pairwise<T>(
        &mut self,
        mut items: Vec<T>,
        mut join: impl FnMut(&mut Self, T, T) -> T,
    ) -> T {
        while items.len() > 1 {
            let mut rest = std::mem::take(&mut items).into_iter();
            while let Some(a) = rest.next() {
                items.push(match rest.next() {
                    Some(b) => join(self, a, b),
                    None => a,
                });
            }
        }
        items.pop().expect("there is something to join")
    }

    /// Combines the lanes that belong to one point, and joins `totals` into one vector of `lanes`.
    fn across_lanes(
        &mut self,
        site: &OpenNest,
        totals: Vec<Vec<Value>>,
        lanes: usize,
    ) -> Vec<Value> {
        // Combining the even lanes with the odd ones halves the lanes that each total takes up.
        let mut merged = self.pairwise(totals, |this, a, b| {
            let width = 2 * this.builder.vector(a[0]).lanes;
            let [even, odd] = [0, 1].map(|parity| {
                let pick = |(&a, &b)| this.builder.shuffle(&[a, b], (parity..width).step_by(2));
                a.iter().zip(&b).map(pick).collect()
            });
            this.combine(site, even, odd)
        });
        // Halving a lone vector would tempt LLVM into horizontal adds, which reach only half of the
        // registers. So its lanes trade places at full width, and are picked out at the end.
        let width = self.builder.vector(merged[0]).lanes;
        let each = |this: &mut Self, from: &[Value], lanes: Vec<usize>| -> Vec<_> {
            from.iter().map(|&result| this.builder.shuffle(&[result], lanes.clone())).collect()
        };
        for power in 0..(width / lanes).ilog2() {
            let traded = each(self, &merged, (0..width).map(|lane| lane ^ (1 << power)).collect());
            merged = self.combine(site, merged, traded);
        }
        if width > lanes {
            each(self, &merged, (0..width).step_by(width / lanes).collect())
        } else {
            merged
        }
    }
}
