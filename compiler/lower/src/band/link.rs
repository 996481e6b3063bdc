//! The buffers that tie a run of nests together.

use super::rows::Summary;
use crate::memory::{BufferId, Buffers};
use crate::program::distinct;
use firnc_base::Shape;
use rustc_hash::FxHashMap;

/// The position of a nest in the run, and of a touch in that nest.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct TouchId {
    pub nest: usize,
    pub touch: usize,
}

/// A buffer that one nest of the run writes and a later one reads, or that a nest and its borders
/// fill.
#[derive(Clone)]
pub(super) struct Link {
    pub buffer: BufferId,
    /// Nothing outside the run uses it.
    pub is_local: bool,
    pub shape: Shape,
    pub is_rewritten: bool,
    /// In the order of their nests.
    pub writers: Vec<TouchId>,
    pub readers: Vec<TouchId>,
}

impl Link {
    pub(super) fn touches(&self) -> impl Iterator<Item = TouchId> {
        self.writers.iter().chain(&self.readers).copied()
    }
}

/// `None` if running the nests in step could overwrite something too early.
pub(super) fn find_links(
    nests: &[&Summary],
    buffers: &Buffers,
    users: &FxHashMap<BufferId, usize>,
) -> Option<Vec<Link>> {
    let touches_of = |buffer: BufferId, writes: bool| -> Vec<_> {
        let find = |(nest, summary): (usize, &&Summary)| {
            Some(TouchId { nest, touch: summary.find(buffer, writes)? })
        };
        nests.iter().enumerate().filter_map(find).collect()
    };
    let written = nests.iter().flat_map(|nest| &nest.touches).filter(|touch| touch.writes);
    let mut links = Vec::new();
    for buffer in distinct(written.map(|touch| touch.buffer)) {
        let (writers, readers) = (touches_of(buffer, true), touches_of(buffer, false));
        let is_local =
            buffers.is_temporary(buffer) && users[&buffer] == writers.len() + readers.len();
        match readers.first() {
            None if writers.len() == 1 => continue,
            None => (!is_local).then_some(())?,
            Some(first) => (writers.last()?.nest < first.nest && (is_local || writers.len() == 1))
                .then_some(())?,
        }
        links.push(Link {
            buffer,
            is_local,
            shape: buffers[buffer].shape.clone(),
            is_rewritten: buffers[buffer].is_rewritten,
            writers,
            readers,
        });
    }
    Some(links)
}
