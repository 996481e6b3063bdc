//! What the cost model knows of one load or store.

use crate::index::{Name, Var, div_ceil};
use crate::memory::{Access, Buffers};
use crate::nest::{Nest, TermId};
use crate::pack::{CACHE_LINE, is_packable};
use crate::program::{Schedule, interleaves_stores, transposes_loads};

const STORE_SLOTS: f64 = 2.0;
/// Lines that are a multiple of this apart compete for one set of the first cache.
const CACHE_WAY_BYTES: i64 = 4096;
const CACHE_WAYS: i64 = 8;

#[derive(Clone, Copy, PartialEq)]
pub(in crate::schedule) enum Role {
    /// Loaded at each step of the reduction.
    Reduced(TermId),
    Loaded,
    Stored,
}

/// How the lanes of a vector along some axis lie in memory.
#[derive(Clone, Copy, PartialEq)]
pub(in crate::schedule) enum Lanes {
    Same,
    Apart(i64),
    /// In some pattern within one vector.
    Near,
    Scattered,
}

pub(in crate::schedule) struct Operand {
    pub role: Role,
    /// A constant, which will be laid out to suit the schedule.
    pub is_packable: bool,
    pub element_bytes: i64,
    /// The axes that it depends on.
    axes: Vec<(Var, Lanes)>,
    /// The elements from its first to its last.
    span: i64,
    /// How many of those data picks from, at one point.
    steered_span: i64,
    /// Whether it is as far from tile to tile as the lanes make it seem.
    is_affine: bool,
    /// For a store, how many are interleaved, itself among them.
    parts: i64,
}

impl Operand {
    pub(super) fn new(
        nest: &Nest,
        access: &Access,
        role: Role,
        buffers: &Buffers,
        lanes: i64,
    ) -> Self {
        let along = |axis: Var| {
            let lane = Var { name: Name::Lane, extent: lanes.min(axis.extent).max(2) };
            let start = Var { extent: div_ceil(axis.extent, lanes), ..axis } * lanes;
            let offset = access.offset.with(axis, &(start + lane));
            let (across, _) = offset.partition(|atom, _| atom.any_var(&mut |var| var == lane));
            let at = |position: i64| across.with(lane, &position.into()).range();
            let is_near = |(least, greatest)| 0 <= least && least == greatest && greatest < lanes;
            let lanes = match offset.stride(lane) {
                _ if nest.is_steered_by(&access.offset, axis) => Lanes::Scattered,
                Some(stride) => Lanes::Apart(stride),
                None if (0..lane.extent).map(at).all(is_near) => Lanes::Near,
                None => Lanes::Scattered,
            };
            (axis, lanes)
        };
        let dependencies = nest.dependencies(&access.offset);
        let axes = nest.axes.iter().chain(nest.reduced_axes()).copied();
        let (least, greatest) = access.offset.range();
        let is_data = |var: Var| matches!(var.name, Name::Data(_));
        let steered = access.offset.partition(|atom, _| atom.any_var(&mut { is_data })).0.range();
        let is_weight =
            matches!(role, Role::Reduced(_)) && buffers.constant(access.buffer).is_some();
        Self {
            role,
            is_packable: is_weight && is_packable(access, buffers),
            element_bytes: buffers[access.buffer].shape.element.bytes() as i64,
            axes: axes.filter(|axis| dependencies.contains(axis)).map(along).collect(),
            span: greatest - least + 1,
            steered_span: steered.1 - steered.0 + 1,
            parts: if role == Role::Stored { nest.run_of(access) } else { 1 },
            is_affine: nest.axes.iter().all(|&axis| access.offset.stride(axis).is_some()),
        }
    }

    pub(in crate::schedule) fn along(&self, axis: impl Into<Option<Var>>) -> Lanes {
        let axis = axis.into();
        self.axes.iter().find(|entry| Some(entry.0) == axis).map_or(Lanes::Same, |entry| entry.1)
    }

    /// How many different places it has over `steps` of an axis.
    pub(super) fn count(&self, axis: Option<Var>, steps: i64) -> f64 {
        if self.along(axis) == Lanes::Same { 1.0 } else { steps as f64 }
    }

    /// Whether so many places along an axis evict each other from the first cache.
    pub(super) fn collides(&self, axis: Option<Var>, places: i64) -> bool {
        let is_aligned = |stride| stride * self.element_bytes % CACHE_WAY_BYTES == 0;
        !self.is_packable
            && places > CACHE_WAYS
            && matches!(self.along(axis), Lanes::Apart(stride) if is_aligned(stride))
    }

    /// The slots to move one vector of `lanes` along an axis, in a tile of `rows` along another.
    pub(super) fn slots(
        &self,
        axis: Option<Var>,
        lanes: i64,
        (row, rows): (Option<Var>, i64),
    ) -> f64 {
        let is_along_rows = self.along(row) == Lanes::Apart(1);
        let is_block = self.role == Role::Loaded && is_along_rows && transposes_loads(rows, lanes);
        // The consecutive elements that each lane stores.
        let run = if is_along_rows { rows } else { self.parts };
        // Lines that evict each other are fetched again for each part, however it is stored.
        let piece = if self.collides(axis, 2 * lanes) { 1 } else { run.min(lanes) };
        let lanes = lanes as f64;
        match (self.along(axis), self.role) {
            _ if self.is_packable => 1.0,
            (Lanes::Same | Lanes::Apart(1), Role::Stored) => STORE_SLOTS,
            (Lanes::Apart(stride), Role::Stored) if interleaves_stores(run, stride) => {
                STORE_SLOTS + stride as f64
            }
            // A run is stored by powers of two.
            (_, Role::Stored) => {
                (1.0 + STORE_SLOTS) * lanes * f64::from(piece.count_ones()) / piece as f64
                    + f64::from(piece.ilog2())
            }
            (Lanes::Same | Lanes::Apart(0 | 1), _) => 1.0,
            (Lanes::Apart(-1) | Lanes::Near, _) => 2.0,
            (Lanes::Apart(_), _) if is_block => {
                let side = (rows as u64).next_power_of_two() as f64;
                (lanes / side).max(1.0) + side.min(lanes).log2() * (side / rows as f64)
            }
            (Lanes::Apart(stride @ -4..=4), _) => (2.0 * stride.abs() as f64).min(1.5 * lanes),
            (Lanes::Apart(_), _) => 1.5 * lanes,
            (Lanes::Scattered, _) => 2.5 * lanes,
        }
    }

    /// How many steps of an axis come into the cache for one tile. Weights come by whole panels.
    pub(super) fn fetched(&self, axis: Var, schedule: &Schedule) -> i64 {
        let (tile, line) = (schedule.tile(axis), CACHE_LINE / self.element_bytes);
        let is_across_panel =
            self.is_packable && schedule.vector == Some(axis) && schedule.reduced_lanes == 1;
        if is_across_panel { tile.max(line) } else { tile }
    }

    /// The bytes of whole cache lines that it touches while each axis takes `steps` steps.
    pub(super) fn footprint(&self, steps: &impl Fn(Var) -> i64) -> f64 {
        let count: f64 = self.axes.iter().map(|entry| steps(entry.0) as f64).product();
        if self.is_packable {
            return count * self.element_bytes as f64;
        }
        let distance = |&(_, lanes): &(Var, Lanes)| match lanes {
            Lanes::Apart(stride) => stride.abs(),
            Lanes::Near => 1,
            _ => self.span,
        };
        let line = CACHE_LINE / self.element_bytes;
        let nearest = self.axes.iter().min_by_key(|entry| distance(entry)).map(|entry| entry.0);
        let waste = nearest.map_or(1.0, |axis| line.min(axis.extent) as f64 / steps(axis) as f64);
        let covered = |entry: &(Var, Lanes)| match entry.1 {
            Lanes::Scattered if self.steered_span > 1 && steps(entry.0) > 1 => {
                self.steered_span as f64
            }
            _ => distance(entry) as f64 * (steps(entry.0) - 1) as f64,
        };
        let reach: f64 = self.axes.iter().map(covered).sum();
        let reach = if self.is_affine { reach + line as f64 } else { f64::INFINITY };
        let elements = (count * waste.max(1.0)).min(reach).min(self.span as f64);
        elements * self.element_bytes as f64
    }
}
