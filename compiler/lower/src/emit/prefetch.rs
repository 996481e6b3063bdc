//! Fetches weights ahead, a little at each step of a reduction.

use super::function::Emitter;
use super::loops::{Loop, OpenNest};
use crate::index::{Name, Var, div_ceil};
use crate::memory::Access;
use crate::nest::volume;
use crate::pack::CACHE_LINE;
use firnc_loops::Op;

/// More lines than this in one step would only wait for each other.
const MAX_LINES: i64 = 24;

impl Emitter<'_> {
    /// While one block of packed weights is in use, fetches the next. Constants lie in the order of
    /// their use, so after a kernel's last block comes the next kernel's first.
    pub(super) fn prefetch_weights(&mut self, site: &OpenNest) {
        let Some(weights) = site.schedule.prefetch.map(|id| site.nest.load(id)) else { return };
        let stays = |open: &Loop| open.trips > 1 && !weights.offset.mentions(open.axis);
        let depth =
            site.loops.iter().position(stays).unwrap_or(usize::MAX).min(site.schedule.order.len());
        let (outer, inner) = site.loops.split_at(depth);

        let outside = |var: Var| outer.iter().find(|open| open.axis == var);
        let is_axis = |var: Var| matches!(var.name, Name::Axis(_));
        let start = weights.offset.substitute(&mut |var| {
            is_axis(var).then(|| outside(var).map_or(0.into(), |open| open.start.clone()))
        });
        let covered = weights.offset.vars().into_iter().filter(|&var| is_axis(var));
        let covered: Vec<_> = covered
            .map(|var| Var { extent: outside(var).map_or(var.extent, |open| open.size), ..var })
            .collect();
        let block = volume(&covered);
        self.prefetch_over(inner, &Access { offset: start + block, ..*weights }, block);
    }

    /// Fetches what other nests will need, a little at each trip of `loops`.
    pub(super) fn prefetch_rows(&mut self, site: &OpenNest, loops: &[Loop]) {
        site.schedule.ahead.iter().for_each(|run| self.prefetch_over(loops, &run.start, run.count));
    }

    /// Fetches one trip's share of `count` elements, which all the trips of `loops` cover.
    pub(super) fn prefetch_over(&mut self, loops: &[Loop], start: &Access, count: i64) {
        let all_trips = loops.iter().map(|open| open.trips).product::<i64>();
        let (mut trips, mut offset, share) =
            (all_trips, start.offset.clone(), div_ceil(count, all_trips));
        let line = CACHE_LINE / self.buffers[start.buffer].shape.element.bytes() as i64;
        if count < all_trips || share > MAX_LINES * line {
            return;
        }
        for open in loops {
            trips /= open.trips;
            offset = offset + open.counter.clone() * div_ceil(count * trips, all_trips);
        }
        for distance in (0..share).step_by(line as usize) {
            let address = self.address(&Access { offset: offset.clone() + distance, ..*start });
            self.builder.push(Op::Prefetch(address), []);
        }
    }
}
