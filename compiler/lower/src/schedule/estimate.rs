//! What a nest would cost, for the stages that choose between nests.

use super::cost::Model;
use super::search;
use crate::Options;
use crate::memory::{BufferId, Buffers};
use crate::nest::Nest;
use crate::pack::stream_lines;
use firnc_base::{Shape, Target};
use rustc_hash::FxHashMap;

pub(crate) struct Estimator<'a> {
    buffers: &'a mut Buffers,
    target: &'a Target,
    stream_lines: i64,
    /// One buffer for all of a shape that are constant, and one for the rest. With these in their
    /// place, the layers of a network are often equal.
    stand_ins: FxHashMap<(Shape, bool), BufferId>,
    known: FxHashMap<Nest, f64>,
}

impl<'a> Estimator<'a> {
    pub(crate) fn new(buffers: &'a mut Buffers, target: &'a Target, options: &Options) -> Self {
        let (stand_ins, known) = Default::default();
        let stream_lines = stream_lines(&options.sharers(target));
        Self { buffers, target, stream_lines, stand_ins, known }
    }

    /// With its best schedule, on one thread.
    pub(crate) fn cycles(&mut self, mut nest: Nest) -> f64 {
        for buffer in nest.accesses_mut().map(|access| &mut access.buffer) {
            let kind =
                (self.buffers[*buffer].shape.clone(), self.buffers.constant(*buffer).is_some());
            *buffer = *self.stand_ins.entry(kind).or_insert(*buffer);
        }
        *self.known.entry(nest).or_insert_with_key(|nest| {
            let mut nest = nest.clone();
            search::shape_axes(&mut nest, self.buffers, self.target);
            let model = Model::new(&nest, self.buffers, self.target, 1, self.stream_lines);
            search::choose(&model, 0).cycles
        })
    }
}
