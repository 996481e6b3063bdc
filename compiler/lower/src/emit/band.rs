//! The loops of a band.

use super::function::Emitter;
use crate::index::Index;
use crate::memory::extents;
use crate::nest::{Nest, volume};
use crate::program::{Band, Body, Schedule, Slider};
use firnc_base::{BinaryOp, Comparison};
use firnc_loops::{Affine, Value};

impl Emitter<'_> {
    pub(super) fn band(&mut self, band: &Band, schedules: &[Schedule], parallel: bool) {
        let allocate = |this: &mut Self, begin| {
            for &local in &band.locals {
                let buffer = this.builder.allocate(this.buffers[local].shape.clone());
                this.handles.insert(local, (buffer, 0));
            }
            begin
        };
        self.tasks(volume(&band.counters), parallel, allocate, |this, begin, task| {
            let extents = extents(&band.counters);
            let counters: Vec<_> =
                task.coordinates(&extents).iter().map(|index| this.scalar(index)).collect();
            this.shared =
                band.counters.iter().map(|counter| counter.name).zip(counters.clone()).collect();
            let (step, steps) = (counters[counters.len() - 1], extents[extents.len() - 1] as i64);
            match &band.body {
                Body::Blocks { nests, last } if last.is_empty() => this.nests(nests, schedules),
                Body::Blocks { nests, last } => {
                    let is_whole = this.is(step, Comparison::Lt, steps - 1);
                    this.builder.begin_if(is_whole);
                    this.nests(nests, schedules);
                    this.builder.otherwise(&[]);
                    this.nests(last, &schedules[nests.len()..]);
                    this.builder.end(&[]);
                }
                Body::Sliding(sliders) => {
                    let is_cold = this.starts_afresh(&task, begin, step);
                    for (slider, schedule) in sliders.iter().zip(schedules) {
                        this.slide(slider, schedule, step, is_cold);
                    }
                }
            }
        });
    }

    fn nests(&mut self, nests: &[Nest], schedules: &[Schedule]) {
        nests.iter().zip(schedules).for_each(|(nest, schedule)| self.nest(nest, schedule, false));
    }

    /// Whether the rings hold nothing of use: at the top of an image, or of a thread's share.
    fn starts_afresh(&mut self, task: &Index, begin: Value, step: Value) -> Value {
        let task = self.scalar(task);
        let is_first_task = self.builder.compare(Comparison::Eq, task, begin);
        let is_first_step = self.is(step, Comparison::Eq, 0);
        self.builder.binary(BinaryOp::Or, is_first_task, is_first_step)
    }

    /// Makes the rows of a step that no earlier step has made.
    fn slide(&mut self, slider: &Slider, schedule: &Schedule, step: Value, is_cold: Value) {
        let Slider { nest, row, span } = slider;
        let offsets = [span.first, span.first.max(span.end - span.rate), span.end];
        let [first, first_new, end] = offsets.map(|constant| {
            self.builder.affine(Affine { terms: vec![(step, span.rate)], constant })
        });
        let [zero, rows] = [0, row.extent].map(|bound| self.builder.affine(bound));
        let start = self.builder.select(is_cold, first, first_new);
        let start = self.builder.binary(BinaryOp::Maximum, start, zero);
        let end = self.builder.binary(BinaryOp::Minimum, end, rows);
        let (counter, _) = self.builder.begin_for(start, end, 1, &[]);
        self.shared.insert(row.name, counter);
        self.nest(nest, schedule, false);
        self.builder.end(&[]);
    }
}
