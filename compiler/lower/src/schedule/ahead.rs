//! Lets a band's long arithmetic hide the memory traffic of its short nests.
//!
//! The first pass over a row, such as softmax's maximum, would only wait for it to arrive. So the
//! nest with the most to compute fetches the next step's rows meanwhile.

use crate::index::{Index, Name};
use crate::memory::{Access, Buffers};
use crate::nest::Nest;
use crate::program::{Band, Schedule};
use firnc_base::Target;

/// The instructions at a point that hide the fetching of one stream.
const COST_FOR_A_STREAM: usize = 8;

pub(super) fn plan(band: &Band, schedules: &mut [Schedule], buffers: &Buffers, target: &Target) {
    let nests = band.nests();
    let cost = |nest: &Nest| nest.cost(&nest.epilogue());
    let elementwise = nests.iter().zip(schedules).filter(|(nest, _)| nest.reduction.is_none());
    let Some((longest, schedule)) = elementwise.max_by_key(|it| cost(it.0) as i64 * it.0.points())
    else {
        return;
    };
    let dims: Vec<_> = longest.axes.iter().map(|axis| axis.extent as usize).collect();
    let position =
        Index::position(&Vec::from_iter(longest.axes.iter().map(|&it| it.into())), &dims);
    let step = band.counters[band.counters.len() - 1].name;
    for access in nests.iter().flat_map(|nest| nest.accesses()) {
        let is_shared = |name| matches!(name, Name::Shared(_));
        let (start, _) =
            access.offset.partition(|it, _| !it.any_var(&mut |it| !is_shared(it.name)));
        let counter = start.vars().into_iter().find(|var| var.name == step);
        if counter.and_then(|counter| start.stride(counter)) == Some(longest.points())
            && buffers[access.buffer].shape.bytes() > target.l2_bytes / 2
            && schedule.ahead.len() < cost(longest) / COST_FOR_A_STREAM
            && schedule.ahead.iter().all(|known| known.buffer != access.buffer)
        {
            let offset = start + longest.points() + position.clone();
            schedule.ahead.push(Access { offset, ..*access });
        }
    }
}
