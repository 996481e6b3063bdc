//! Lets the busiest nest of a band fetch the rows that its next step will read and write.
//!
//! The other nests do little for each element, so they would wait for the far cache.

use crate::index::{Index, Name, Var};
use crate::memory::{Access, Buffers, Storage};
use crate::nest::{Nest, volume};
use crate::program::{Band, Body, Run, Schedule, Span};
use firnc_base::Target;
use itertools::Itertools;

/// A nest, the counter that picks its rows, and which of them a step has.
type Mover<'a> = (&'a Nest, Var, Span);

pub(super) fn fetch_rows(
    band: &Band,
    schedules: &mut [Schedule],
    buffers: &Buffers,
    target: &Target,
) {
    let movers = movers(band);
    let busy = |&at: &usize| schedules[at].cycles * movers[at].2.rate as f64;
    let Some(host) = (0..movers.len()).max_by(|a, b| busy(a).total_cmp(&busy(b))) else { return };
    let is_far = |access: &&Access| {
        let buffer = &buffers[access.buffer];
        !matches!(buffer.storage, Storage::Local | Storage::Constant(_))
            && buffer.shape.bytes() > target.l2_bytes / 2
    };
    let runs = movers.iter().flat_map(|mover| {
        mover.0.accesses().filter(is_far).filter_map(|it| next_rows(it, mover, &movers[host]))
    });
    schedules[host].ahead = runs.unique_by(|run| run.start.buffer).collect();
}

fn movers(band: &Band) -> Vec<Mover<'_>> {
    match &band.body {
        Body::Sliding(sliders) => sliders.iter().map(|it| (&it.nest, it.row, it.span)).collect(),
        Body::Blocks { nests, .. } => {
            let step = band.counters.iter().rfind(|counter| counter.extent > 1);
            step.iter()
                .flat_map(|&&step| nests.iter().map(move |it| (it, step, Span::own(1))))
                .collect()
        }
    }
}

/// One run of the host's share of what an access will touch in the next step, if that has no gaps.
fn next_rows(access: &Access, (_, row, span): &Mover, (_, host_row, host): &Mover) -> Option<Run> {
    let is_axis = |var: &Var| matches!(var.name, Name::Axis(_));
    let (own, shared) = access.offset.partition(|atom, _| atom.any_var(&mut |var| is_axis(&var)));
    let row = shared.vars().into_iter().find(|var| var.name == row.name)?;
    let pitch = shared.stride(row).filter(|pitch| (1..=2 * volume(&own.vars())).contains(pitch))?;
    let count = pitch * span.rate / host.rate;
    (own.vars().iter().all(is_axis)
        && !shared.is_steered()
        && count * host.rate == pitch * span.rate)
        .then_some(())?;
    let first_new = shared.with(row, &span.end.into()) + (own.range().1 + 1 - pitch).max(0);
    let offset = first_new + (Index::from(*host_row) + host.rate - host.end) * count;
    Some(Run { start: Access { offset, ..*access }, count })
}
