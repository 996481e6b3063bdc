//! Stores. A vector whose lanes lie apart is held back for its neighbours in memory, since together
//! they make runs: the parts of a complex number, or the rows of a tile.

use super::access::SplitAccess;
use super::function::Emitter;
use super::terms::Point;
use crate::memory::Access;
use crate::nest::Store;
use crate::program::interleaves_stores;
use firnc_loops::Value;

/// A vector that is yet to be stored.
pub(super) struct Held {
    place: SplitAccess,
    value: Value,
    active: usize,
}

impl Emitter<'_> {
    /// Stores a vector, unless its lanes lie apart.
    pub(super) fn store_or_hold(&mut self, store: &Store, point: &Point) -> Option<Held> {
        let (place, active) = (self.lanes(&store.to, point), point.active);
        let value = self.builder.splat(point.value(store.value), point.lanes);
        if active > 1 && place.stride() != Some(1) {
            return Some(Held { place, value, active });
        }
        self.store_run(&place.first, value, active);
        None
    }

    pub(super) fn store_held(&mut self, mut held: Vec<Held>) {
        held.sort_by_key(|it| it.place.first.offset.constant());
        while !held.is_empty() {
            let Held { place, value, active } = held.remove(0);
            let (lanes, mut parts) = (self.builder.vector(value).lanes, vec![value]);
            while let Some(next) = held
                .iter()
                .position(|it| it.active == active && place.is_before(&it.place, parts.len()))
            {
                parts.push(held.remove(next).value);
            }
            if place.stride().is_some_and(|stride| interleaves_stores(parts.len() as i64, stride)) {
                self.store_interleaved(&place, &parts, active);
            } else {
                for (start, parts) in (0..).step_by(lanes).zip(parts.chunks(lanes)) {
                    self.store_transposed(&place, start, parts, active);
                }
            }
        }
    }

    /// The runs leave no gaps, so they fill whole vectors.
    fn store_interleaved(&mut self, place: &SplitAccess, parts: &[Value], active: usize) {
        let (lanes, count) = (self.builder.vector(parts[0]).lanes, parts.len());
        for start in (0..active * count).step_by(lanes) {
            let picks = (start..start + lanes).map(|at| at % count * lanes + at / count);
            let value = self.builder.shuffle(parts, picks);
            self.store_run(&place.at(start as i64), value, active * count - start);
        }
    }

    /// Stores a run for each lane, from `start` elements past its place.
    fn store_transposed(
        &mut self,
        place: &SplitAccess,
        start: i64,
        parts: &[Value],
        active: usize,
    ) {
        let side = parts.len().next_power_of_two();
        let mut square = parts.to_vec();
        square.resize(side, parts[0]);
        let runs = self.transpose(square);
        for lane in 0..active {
            let first = lane / side * side;
            let run = self.builder.shuffle(&[runs[lane % side]], first..first + side);
            let Access { buffer, offset } = place.lane(lane);
            self.store_run(&Access { buffer, offset: offset + start }, run, parts.len());
        }
    }

    /// Stores the first `active` lanes as consecutive elements.
    fn store_run(&mut self, first: &Access, value: Value, active: usize) {
        let to = self.address(first);
        let mask = self.builder.first_lanes(self.builder.vector(value).lanes, active);
        self.builder.store(to, value, mask);
    }
}
