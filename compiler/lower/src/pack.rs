//! Packing: copying an operand of a reduction into the order in which its vectors are read.
//!
//! The layout is `[other axes][panel][reduced axes][lane]`, where a panel is one cache line of the
//! vector axis. It does not depend on the register tile, so CPU versions and batch sizes share it.
//! (Weights that are used once have wider panels, unless batch sizes must share them.) Constants are
//! packed now, and other operands by a nest of their own.

use crate::index::{Atom, Index, Name, Var, div_ceil};
use crate::memory::{Access, BufferId, Buffers, Storage};
use crate::nest::{Nest, NestBuilder, TermId, volume};
use crate::program::{Phase, Program, kernels_mut};
use firnc_base::{Literal, Shape, Target};
use rustc_hash::FxHashMap;

const PANEL_BYTES: usize = 64;
/// Weights that are used once come from the cache faster as one stream than as several, so their
/// panels are as wide as a tile: up to this many lines.
const STREAM_LINES: i64 = 8;
/// Packing at run time pays once each element is used this often...
const REUSE_TO_TRANSPOSE: i64 = 6;
/// ...or this often, if it only brings distant rows together.
const REUSE_TO_COMPACT: i64 = 96;

/// The axes of a load, in packed order.
struct Layout {
    outer: Vec<Var>,
    vector: Var,
    reduced: Vec<Var>,
    panel: i64,
}

/// Whether a load reads a box of distinct elements, so that packing does not multiply them.
pub(crate) fn is_packable(access: &Access, buffers: &Buffers) -> bool {
    let is_axis =
        |atom: &Atom| matches!(atom, Atom::Var(var) if !matches!(var.name, Name::Data(_)));
    access.offset.terms().iter().all(|term| is_axis(&term.0))
        && volume(&access.offset.vars()) <= buffers[access.buffer].shape.count() as i64
}

/// The panel for weights that are each used once.
pub(crate) fn stream_panel(vector: Var, element_bytes: i64) -> i64 {
    let line = PANEL_BYTES as i64 / element_bytes;
    let lines = div_ceil(vector.extent, line);
    match div_ceil(lines, STREAM_LINES) {
        1 => vector.extent,
        panels => div_ceil(lines, panels) * line,
    }
}

impl Layout {
    fn new(nest: &Nest, access: &Access, vector: Var, buffers: &Buffers) -> Self {
        let used = |axes: &[Var]| -> Vec<_> {
            axes.iter()
                .copied()
                .filter(|&axis| axis != vector && access.offset.mentions(axis))
                .collect()
        };
        let mut shared = access.offset.vars();
        shared.retain(|var| matches!(var.name, Name::Shared(_)));
        let widest = PANEL_BYTES / buffers[access.buffer].shape.element.bytes();
        let panel = widest.min((vector.extent as usize).next_power_of_two()) as i64;
        let outer = [shared, used(&nest.axes)].concat();
        Self { outer, vector, reduced: used(nest.reduced_axes()), panel }
    }

    fn dims(&self) -> Vec<usize> {
        let extents = |axes: &[Var]| axes.iter().map(|axis| axis.extent).collect();
        let panels = vec![div_ceil(self.vector.extent, self.panel)];
        let dims = [extents(&self.outer), panels, extents(&self.reduced), vec![self.panel]];
        dims.concat().into_iter().map(|dim| dim as usize).collect()
    }

    fn offset(&self) -> Index {
        let indices = |axes: &[Var]| axes.iter().map(|&axis| axis.into()).collect();
        let vector = Index::from(self.vector);
        let (panel, lane) = (vector.quotient(self.panel), vector.remainder(self.panel));
        let coordinates = [indices(&self.outer), vec![panel], indices(&self.reduced), vec![lane]];
        Index::position(&coordinates.concat(), &self.dims())
    }

    /// The stride in the source of each of [`Self::dims`].
    fn source_strides(&self, source: &Index) -> Vec<i64> {
        let stride = |axis: &Var| source.stride(*axis).expect("a packable load is affine");
        let strides = |axes: &[Var]| axes.iter().map(stride).collect();
        let lane = stride(&self.vector);
        [strides(&self.outer), vec![lane * self.panel], strides(&self.reduced), vec![lane]].concat()
    }

    fn pack(&self, data: &Literal, source: &Index) -> Literal {
        let (dims, strides) = (self.dims(), self.source_strides(source));
        let (width, last) = (data.shape().element.bytes(), dims.len() - 1);
        let element =
            |position: i64, count| &data.bytes()[position as usize * width..][..count * width];
        Literal::build(data.shape().with_dims(dims.clone()), |packed: &mut [u8]| {
            let (mut counters, mut position) = (vec![0; last], source.constant());
            for line in packed.chunks_exact_mut(dims[last] * width) {
                let rest = self.vector.extent as usize - counters[self.outer.len()] * dims[last];
                let line = &mut line[..rest.min(dims[last]) * width];
                if strides[last] == 1 {
                    line.copy_from_slice(element(position, line.len() / width));
                } else {
                    for (lane, slot) in (0..).zip(line.chunks_exact_mut(width)) {
                        slot.copy_from_slice(element(position + lane * strides[last], 1));
                    }
                }
                for dim in (0..last).rev() {
                    (counters[dim], position) = (counters[dim] + 1, position + strides[dim]);
                    if counters[dim] < dims[dim] {
                        break;
                    }
                    (counters[dim], position) = (0, position - strides[dim] * dims[dim] as i64);
                }
            }
        })
    }
}

/// Packs constants, once for each way in which they are read.
#[derive(Default)]
pub(crate) struct ConstantPacker {
    known: FxHashMap<(BufferId, i64, Vec<usize>, Vec<i64>), BufferId>,
}

impl ConstantPacker {
    /// Redirects a load of a constant to a copy that is packed along `vector`.
    pub(crate) fn pack(
        &mut self,
        nest: &mut Nest,
        load: TermId,
        vector: Var,
        is_stream: bool,
        buffers: &mut Buffers,
    ) {
        let access = nest.load(load);
        let mut layout = Layout::new(nest, access, vector, buffers);
        if is_stream && vector.extent > layout.panel {
            layout.panel = stream_panel(vector, nest.element(load).bytes() as i64);
        }
        let mut walk = layout.source_strides(&access.offset);
        walk.push(vector.extent);
        let key = (access.buffer, access.offset.constant(), layout.dims(), walk);
        let buffer = *self.known.entry(key).or_insert_with(|| {
            let data = buffers.constant(access.buffer).expect("the load is of a constant");
            buffers.add_constant(layout.pack(data, &access.offset))
        });
        nest.redirect_load(load, Access { buffer, offset: layout.offset() });
    }
}

/// Puts a packing nest before each product whose vectors would otherwise be slow to load.
pub(crate) fn pack_computed_operands(program: &mut Program, target: &Target) {
    for kernel in kernels_mut(&mut program.steps) {
        for mut phase in std::mem::take(&mut kernel.phases) {
            if let Phase::Nest(nest) = &mut phase
                && let Some((load, vector)) = slow_operand(nest, &program.buffers, target)
            {
                kernel.phases.push(Phase::Nest(pack_at_run_time(
                    nest,
                    load,
                    vector,
                    &mut program.buffers,
                )));
            }
            kernel.phases.push(phase);
        }
    }
}

fn slow_operand(nest: &Nest, buffers: &Buffers, target: &Target) -> Option<(TermId, Var)> {
    let (body, &vector) = (nest.body(), nest.axes.last().filter(|axis| axis.extent >= 8)?);
    let mut moving =
        nest.loads().filter(|(id, load)| body.contains(id) && load.offset.mentions(vector));
    let (Some((id, access)), None) = (moving.next(), moving.next()) else { return None };
    if buffers.constant(access.buffer).is_some() || !is_packable(access, buffers) {
        return None;
    }
    let reuse = volume(nest.axes.iter().filter(|&&axis| !access.offset.mentions(axis)));
    let width = buffers[access.buffer].shape.element.bytes() as i64;
    let pitch = access.offset.stride(*nest.reduced_axes().last()?)?.abs() * width;
    let is_sparse =
        pitch >= 1024 && pitch * volume(nest.reduced_axes()) > 4 * target.l1_bytes as i64;
    let is_slow = match access.offset.stride(vector) {
        Some(1) => is_sparse && reuse >= REUSE_TO_COMPACT,
        _ => reuse >= REUSE_TO_TRANSPOSE,
    };
    is_slow.then_some((id, vector))
}

fn pack_at_run_time(nest: &mut Nest, load: TermId, vector: Var, buffers: &mut Buffers) -> Nest {
    let source = nest.load(load).clone();
    let (layout, element) = (Layout::new(nest, &source, vector, buffers), nest.element(load));
    let buffer = buffers.add(Shape::new(element, layout.dims()), Storage::Temporary);
    nest.redirect_load(load, Access { buffer, offset: layout.offset() });

    let mut packer = NestBuilder::default();
    let axes = layout.outer.iter().chain(&layout.reduced).chain([&vector]);
    let axes: FxHashMap<_, _> =
        axes.map(|&axis| (axis, packer.axis(axis.extent as usize))).collect();
    let moved = |index: &Index| index.substitute(&mut |var| axes.get(&var).cloned());
    let value = packer.load(Access { offset: moved(&source.offset), ..source }, element);
    packer.store(Access { buffer, offset: moved(&layout.offset()) }, value);
    packer.finish()
}
