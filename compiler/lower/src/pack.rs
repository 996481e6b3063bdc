//! Packing: copying an operand of a reduction into the order in which its vectors are read.
//!
//! The layout is `[other axes][panel][reduced axes][lane]`, where a panel is one cache line of the
//! vector axis. It does not depend on the register tile, so CPU versions and batch sizes share it.
//! (Weights that are used once have wider panels, unless batch sizes must share them.) Constants
//! are packed now, and other operands by a nest of their own.

use crate::index::{Atom, Index, Name, Var, div_ceil};
use crate::memory::{Access, BufferId, Buffers, Storage};
use crate::nest::{Nest, NestBuilder, TermId, volume};
use crate::program::Program;
use firnc_base::{Literal, Shape, Target};
use rustc_hash::FxHashMap;
use std::collections::HashSet;

pub(crate) const CACHE_LINE: i64 = 64;
/// Weights that are used once come from the cache faster as one stream than as several, so their
/// panels are as wide as a tile: up to this many lines, and this many registers.
const STREAM_LINES: i64 = 8;
const STREAM_VECTORS: i64 = 12;
/// Packing at run time pays once each element is used this often...
const REUSE_TO_TRANSPOSE: i64 = 6;
/// ...or this often, if it only brings distant rows together.
const REUSE_TO_COMPACT: i64 = 96;

#[derive(Clone, Copy)]
pub(crate) enum Panels {
    /// One cache line, in which each point has `turns` steps of the last reduced axis.
    Lines { turns: i64 },
    /// For a stream, of up to so many `lines`.
    Wide { lines: i64 },
}

/// The dimensions of a packed array, outermost first.
struct Layout(Vec<Piece>);

/// The coordinate `axis / divisor % extent`.
#[derive(Clone, Copy)]
struct Piece {
    axis: Var,
    divisor: i64,
    extent: i64,
}

/// Whether a load reads a box of distinct elements, so that packing does not multiply them.
pub(crate) fn is_packable(access: &Access, buffers: &Buffers) -> bool {
    let is_axis =
        |atom: &Atom| matches!(atom, Atom::Var(var) if !matches!(var.name, Name::Data(_)));
    access.offset.terms().iter().all(|term| is_axis(&term.0))
        && volume(&access.offset.vars()) <= buffers[access.buffer].shape.count() as i64
}

/// Whether a load walks through panels along `vector`.
pub(crate) fn is_packed(access: &Access, vector: Var) -> bool {
    let is_panel = |atom: &Atom| matches!(atom, Atom::Quotient(of, _) if **of == vector.into());
    !access.offset.is_steered() && access.offset.terms().iter().any(|term| is_panel(&term.0))
}

/// The most lines in a stream's panel, for CPUs that share it. Those with under half the widest
/// vectors are only a fallback, and take a part of each row.
pub(crate) fn stream_lines(targets: &[&Target]) -> i64 {
    let widths = targets.iter().map(|target| target.vector_bytes as i64);
    let widest = widths.clone().max().unwrap_or(0);
    let served = widths.filter(|&width| width > 0 && 2 * width >= widest);
    served.map(|width| STREAM_VECTORS * width / CACHE_LINE).fold(STREAM_LINES, i64::min)
}

/// The panel for weights that are each used once.
pub(crate) fn stream_panel(vector: Var, element_bytes: i64, most_lines: i64) -> i64 {
    let line = CACHE_LINE / element_bytes;
    let lines = div_ceil(vector.extent, line);
    if lines <= most_lines {
        return vector.extent;
    }
    // A power of two divides the usual widths, and so needs no padding.
    let panels = div_ceil(lines, 1 << most_lines.ilog2());
    div_ceil(lines, panels) * line
}

impl Layout {
    fn new(nest: &Nest, load: TermId, vector: Var, panels: Panels) -> Self {
        let (offset, width) = (&nest.load(load).offset, nest.element(load).bytes() as i64);
        let last =
            nest.reduced_axes().last().filter(|&&axis| axis != vector && offset.mentions(axis));
        let line = |turns: i64| {
            (CACHE_LINE / width / turns).clamp(1, (vector.extent as u64).next_power_of_two() as i64)
        };
        let (panel, turns) = match panels {
            Panels::Lines { turns } => (line(turns), last.map_or(1, |_| turns)),
            Panels::Wide { lines } => (stream_panel(vector, width, lines).max(line(1)), 1),
        };
        let coarse = |axis: Var| {
            let divisor = if axis == vector {
                panel
            } else if Some(&axis) == last {
                turns
            } else {
                1
            };
            Piece { axis, divisor, extent: div_ceil(axis.extent, divisor) }
        };
        let used = |axes: &[Var]| -> Vec<_> {
            axes.iter().copied().filter(|&axis| axis != vector && offset.mentions(axis)).collect()
        };
        let mut shared = offset.vars();
        shared.retain(|var| matches!(var.name, Name::Shared(_)));
        let axes = [shared, used(&nest.axes), vec![vector], used(nest.reduced_axes())].concat();
        let mut pieces: Vec<_> = axes.into_iter().map(coarse).collect();
        pieces.push(Piece { axis: vector, divisor: 1, extent: panel });
        pieces.extend(last.filter(|_| turns > 1).map(|&axis| Piece {
            axis,
            divisor: 1,
            extent: turns,
        }));
        Self(pieces)
    }

    fn dims(&self) -> Vec<usize> {
        self.0.iter().map(|piece| piece.extent as usize).collect()
    }

    fn offset(&self) -> Index {
        let coordinate =
            |it: &Piece| Index::from(it.axis).quotient(it.divisor).remainder(it.extent);
        Index::position(&Vec::from_iter(self.0.iter().map(coordinate)), &self.dims())
    }

    /// The stride in the source of each dimension.
    fn source_strides(&self, source: &Index) -> Vec<i64> {
        let stride =
            |it: &Piece| source.stride(it.axis).expect("a packable load is affine") * it.divisor;
        self.0.iter().map(stride).collect()
    }

    /// Lanes past the end of `vector` stay zero.
    fn pack(&self, data: &Literal, source: &Index, vector: Var) -> Literal {
        let (strides, width) = (self.source_strides(source), data.shape().element.bytes());
        let elements = |start: i64, count| &data.bytes()[start as usize * width..][..count * width];
        let (inner, outer) = self.0.split_last().expect("a layout has lanes");
        // Flat, so that the same bytes are the same constant however a band has split the axes.
        let shape = data.shape().with_dims([self.dims().iter().product()]);
        Literal::build(shape, |packed: &mut [u8]| {
            let (mut counters, mut start, mut point) = (vec![0; outer.len()], source.constant(), 0);
            for run in packed.chunks_exact_mut(inner.extent as usize * width) {
                let left = if inner.axis == vector || point >= vector.extent {
                    vector.extent - point
                } else {
                    inner.extent
                };
                let run = &mut run[..left.clamp(0, inner.extent) as usize * width];
                match strides[outer.len()] {
                    1 if left > 0 => run.copy_from_slice(elements(start, run.len() / width)),
                    stride => (0..).zip(run.chunks_exact_mut(width)).for_each(|(lane, slot)| {
                        slot.copy_from_slice(elements(start + lane * stride, 1));
                    }),
                }
                for (dim, piece) in outer.iter().enumerate().rev() {
                    let step = if counters[dim] + 1 < piece.extent { 1 } else { -counters[dim] };
                    counters[dim] += step;
                    start += step * strides[dim];
                    point += if piece.axis == vector { step * piece.divisor } else { 0 };
                    if step > 0 {
                        break;
                    }
                }
            }
        })
    }
}

/// Packs constants, once for each way in which they are read.
pub(crate) struct ConstantPacker<'a> {
    /// Those of other versions, whose memory an equal one uses.
    elsewhere: &'a HashSet<Literal>,
    known: FxHashMap<(BufferId, Vec<usize>, Vec<i64>), BufferId>,
}

impl<'a> ConstantPacker<'a> {
    pub(crate) fn new(elsewhere: &'a HashSet<Literal>) -> Self {
        Self { elsewhere, known: FxHashMap::default() }
    }

    /// Redirects a load of a constant to a copy that is packed along `vector`.
    pub(crate) fn pack(
        &mut self,
        nest: &mut Nest,
        load: TermId,
        vector: Var,
        panels: Panels,
        buffers: &mut Buffers,
    ) {
        let (access, layout) = (nest.load(load), Layout::new(nest, load, vector, panels));
        let mut walk = layout.source_strides(&access.offset);
        walk.extend([access.offset.constant(), vector.extent]);
        let buffer = *self.known.entry((access.buffer, layout.dims(), walk)).or_insert_with(|| {
            let data = buffers.constant(access.buffer).expect("the load is of a constant");
            let packed = layout.pack(data, &access.offset, vector);
            buffers.add_constant(self.elsewhere.get(&packed).cloned().unwrap_or(packed))
        });
        nest.redirect_load(load, Access { buffer, offset: layout.offset() });
    }
}

/// Puts a packing nest before each product whose vectors would otherwise be slow to load.
pub(crate) fn pack_computed_operands(program: &mut Program, target: &Target) {
    program.prepare_nests(|_, nest, buffers| {
        let (load, vector) = slow_operand(nest, buffers, target)?;
        Some(pack_at_run_time(nest, load, vector, buffers))
    });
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
    let (layout, element) =
        (Layout::new(nest, load, vector, Panels::Lines { turns: 1 }), nest.element(load));
    let buffer = buffers.add(Shape::new(element, layout.dims()), Storage::Temporary);
    nest.redirect_load(load, Access { buffer, offset: layout.offset() });

    let axes = layout.0.iter().map(|piece| piece.axis).filter(|&axis| axis != vector);
    let mut packer = NestBuilder::beside(nest, &Vec::from_iter(axes.chain([vector])));
    let value = packer.load(source, element);
    packer.store(nest.load(load).clone(), value);
    packer.finish()
}
