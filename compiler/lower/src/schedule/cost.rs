//! The model of a core that schedules are scored on.
//!
//! Work is counted in slots, of which a cycle has two for arithmetic and two for loads. A tile is
//! bound by its arithmetic, its loads, or the latency of its accumulators, and a nest by its tiles or
//! by the bytes that each cache misses.

use super::Schedule;
use crate::index::{Index, Name, Var, div_ceil};
use crate::memory::{Access, Buffers};
use crate::nest::{Nest, Term, TermId, volume};
use crate::pack::{is_packable, stream_panel};
use firnc_base::{BinaryOp, Target};
use firnc_hlo::Op;

const LATENCY_SLOTS: f64 = 8.0;
const STORE_SLOTS: f64 = 2.0;
/// Entering and leaving the loop of a reduction.
const TILE_SLOTS: f64 = 12.0;
const CACHE_LINE: i64 = 64;
/// Lines that are a multiple of this apart compete for one set of the first cache.
const CACHE_WAY_BYTES: i64 = 4096;
const L2_BYTES_PER_CYCLE: f64 = 56.0;
const L3_BYTES_PER_CYCLE: f64 = 24.0;

pub(super) struct Model<'a> {
    pub nest: &'a Nest,
    pub target: &'a Target,
    /// How many of the nest's widest elements fill a register.
    pub lanes: i64,
    body: Vec<TermId>,
    operands: Vec<Operand>,
    step_cost: f64,
    combine_cost: f64,
    epilogue_cost: f64,
}

#[derive(Clone, Copy, PartialEq)]
enum Role {
    /// Loaded at each step of the reduction.
    Reduced(TermId),
    Loaded,
    Stored,
}

struct Operand {
    role: Role,
    /// A constant, which will be laid out to suit the schedule.
    is_packable: bool,
    /// For each axis that it depends on, the distance between lanes, if they are evenly spaced.
    strides: Vec<(Var, Option<i64>)>,
    element_bytes: i64,
    /// From its first element to its last.
    span: i64,
}

impl Operand {
    fn new(nest: &Nest, access: &Access, role: Role, buffers: &Buffers, lanes: i64) -> Self {
        let dependencies = nest.dependencies(&access.offset);
        let axes = nest.axes.iter().chain(nest.reduced_axes()).filter(|a| dependencies.contains(a));
        let between_lanes = |axis: Var| {
            let lane = Var { name: Name::Lane, extent: lanes.min(axis.extent).max(2) };
            let start = Var { extent: div_ceil(axis.extent, lanes), ..axis } * lanes;
            let in_vector: Index = access.offset.with(axis, &(start + lane));
            let is_steered = nest.is_steered_by(&access.offset, axis);
            in_vector.stride(lane).filter(|_| !is_steered)
        };
        let (least, greatest) = access.offset.range();
        Self {
            role,
            is_packable: matches!(role, Role::Reduced(_))
                && buffers.constant(access.buffer).is_some()
                && is_packable(access, buffers),
            strides: axes.map(|&axis| (axis, between_lanes(axis))).collect(),
            element_bytes: buffers[access.buffer].shape.element.bytes() as i64,
            span: greatest - least + 1,
        }
    }

    /// `None` if it does not depend on the axis.
    fn stride(&self, axis: Option<Var>) -> Option<Option<i64>> {
        self.strides.iter().find(|entry| Some(entry.0) == axis).map(|entry| entry.1)
    }

    fn count(&self, axis: Option<Var>, steps: i64) -> f64 {
        if self.stride(axis).is_some() { steps as f64 } else { 1.0 }
    }

    /// The slots to move one vector of `lanes` along an axis, in a tile of `rows` along another.
    fn slots(&self, along: Option<Var>, lanes: i64, row: Option<Var>, rows: i64) -> f64 {
        let (lanes, is_store) = (lanes as f64, self.role == Role::Stored);
        match self.stride(along) {
            _ if self.is_packable => 1.0,
            None | Some(Some(1)) => {
                if is_store {
                    STORE_SLOTS
                } else {
                    1.0
                }
            }
            Some(_) if is_store => 3.0 * lanes,
            Some(Some(-1)) => 2.0,
            Some(Some(_))
                if self.role == Role::Loaded
                    && self.stride(row) == Some(Some(1))
                    && 2 * rows > lanes as i64 =>
            {
                (1.0 + lanes.log2()) * lanes / rows as f64
            }
            Some(Some(stride @ 2..=4)) => (2.0 * stride as f64).min(1.5 * lanes),
            Some(Some(_)) => 1.5 * lanes,
            Some(None) => 4.0 * lanes,
        }
    }

    /// The bytes of whole cache lines that it touches while each axis takes `steps` steps.
    fn footprint(&self, steps: &impl Fn(Var) -> i64) -> f64 {
        let count: f64 = self.strides.iter().map(|entry| steps(entry.0) as f64).product();
        let nearest = self.strides.iter().min_by_key(|entry| entry.1.map_or(i64::MAX, i64::abs));
        let waste = match nearest {
            Some(&(axis, _)) if !self.is_packable => {
                let line = (CACHE_LINE / self.element_bytes).min(axis.extent);
                (line as f64 / steps(axis) as f64).max(1.0)
            }
            _ => 1.0,
        };
        let reach =
            self.strides.iter().map(|&(axis, stride)| Some(stride?.abs() * (steps(axis) - 1)));
        let reach =
            reach.sum::<Option<i64>>().filter(|_| self.span >= count as i64 || !self.is_packable);
        let most = if self.is_packable {
            self.span
        } else {
            reach.map_or(self.span, |r| r + 1).max(self.span.min(CACHE_LINE))
        };
        (count * waste).min(most as f64) * self.element_bytes as f64
    }
}

impl<'a> Model<'a> {
    pub(super) fn new(nest: &'a Nest, buffers: &Buffers, target: &'a Target) -> Self {
        let (body, epilogue) = (nest.body(), nest.epilogue());
        let widest =
            |id: &TermId| !matches!(nest.term(*id), Term::Constant(_)) && !nest.is_uniform(*id);
        let elements =
            body.iter().chain(&epilogue).filter(|id| widest(id)).map(|&id| nest.element(id));
        let stored = nest.stores.iter().map(|store| nest.element(store.value));
        let lanes =
            elements.chain(stored).map(|element| target.lanes(element)).min().unwrap_or(1) as i64;

        let role = |id| if body.contains(&id) { Role::Reduced(id) } else { Role::Loaded };
        let loads = nest.loads().map(|(id, access)| (access, role(id)));
        let accesses = loads.chain(nest.stores.iter().map(|store| (&store.to, Role::Stored)));
        let operands = accesses
            .map(|(access, role)| Operand::new(nest, access, role, buffers, lanes))
            .collect();

        let cost = |terms: &[TermId]| nest.cost(terms) as f64;
        let combine_cost = cost(&nest.combiner());
        let is = |ids: &[TermId], op| matches!(nest.term(ids[0]), Term::Apply(Op::Binary(found), _) if *found == op);
        let is_fused = nest.reduction.as_ref().is_some_and(|reduction| {
            target.fused_multiply_add
                && is(&reduction.elements, BinaryOp::Multiply)
                && is(&reduction.combined, BinaryOp::Add)
        });
        let step_cost = cost(&body) + combine_cost - f64::from(is_fused);
        Self {
            nest,
            target,
            lanes,
            epilogue_cost: cost(&epilogue),
            body,
            operands,
            step_cost,
            combine_cost,
        }
    }

    /// The instructions for one point, outside the reduction.
    pub(super) fn point_cost(&self) -> f64 {
        self.epilogue_cost
    }

    fn reduced(&self) -> impl Iterator<Item = &Operand> {
        self.operands.iter().filter(|operand| matches!(operand.role, Role::Reduced(_)))
    }

    /// The innermost axis, if it runs along constant weights for long enough to fill vectors.
    pub(super) fn weight_axis(&self) -> Option<Var> {
        let axis = *self.nest.axes.last()?;
        let stores = self.operands.iter().filter(|operand| operand.role == Role::Stored);
        let suits = |operand: &Operand| {
            operand.is_packable || matches!(operand.stride(Some(axis)), None | Some(Some(1)))
        };
        let has_weights =
            self.reduced().any(|it| it.is_packable && it.stride(Some(axis)).is_some());
        (axis.extent >= 12 && has_weights && self.reduced().chain(stores).all(suits))
            .then_some(axis)
    }

    /// The nest's own order, and for each operand that is reused, the one that keeps it in place.
    pub(super) fn orders(&self) -> Vec<Vec<Var>> {
        let mut orders = vec![self.nest.axes.clone()];
        for operand in self.operands.iter().filter(|_| self.nest.serial.is_empty()) {
            let mut order = self.nest.axes.clone();
            order.sort_by_key(|&axis| operand.stride(Some(axis)).is_none());
            orders.extend((!orders.contains(&order)).then_some(order));
        }
        orders
    }

    /// The time to issue the nest's instructions, or `None` if its tile overflows the registers.
    pub(super) fn issue_cycles(&self, schedule: &Schedule) -> Option<f64> {
        let sliding = schedule.sliding_load(self.nest, &self.body);
        let is_smallest = schedule.rows * schedule.vectors == 1
            && (schedule.reduced_lanes == 1 || schedule.lanes == 1);

        if !is_smallest && self.registers(schedule, sliding) > self.target.registers as i64 {
            return None;
        }
        let pieces = |axis: Option<Var>| {
            let (extent, tile) = axis.map_or((1, 1), |axis| (axis.extent, schedule.tile(axis)));
            [(extent / tile, tile), (1, extent % tile)]
                .into_iter()
                .filter(|piece| piece.0 * piece.1 > 0)
        };
        let tiled = [schedule.row, schedule.vector];
        let others = volume(self.nest.axes.iter().filter(|&&axis| !tiled.contains(&Some(axis))));
        let mut slots = 0.0;
        for (down, rows) in pieces(schedule.row) {
            for (across, width) in pieces(schedule.vector) {
                let (run, code) = self.tile_slots(schedule, rows, width, sliding);
                // Code is fetched once, from far away, and costs compile time too.
                slots += run * (others * down * across) as f64 + code;
            }
        }
        Some(slots / 2.0)
    }

    fn registers(&self, schedule: &Schedule, sliding: Option<TermId>) -> i64 {
        let Some(reduction) = &self.nest.reduction else { return 0 };
        let across = if schedule.reduced_lanes > 1 { schedule.lanes } else { schedule.vectors };
        let accumulators =
            schedule.rows * across * schedule.partials * reduction.elements.len() as i64;
        let taps = sliding.and(reduction.axes.last()).map_or(1, |axis| axis.extent);
        let kept = self
            .reduced()
            .filter(|operand| schedule.rows > 1 && operand.stride(schedule.row).is_none());
        let kept: f64 = kept.map(|operand| operand.count(schedule.vector, across)).sum();
        accumulators + kept as i64 * taps + (self.step_cost as i64).clamp(1, 6)
    }

    /// The slots to run one tile, and the number of its instructions.
    fn tile_slots(
        &self,
        schedule: &Schedule,
        rows: i64,
        width: i64,
        sliding: Option<TermId>,
    ) -> (f64, f64) {
        let vectors = div_ceil(width, schedule.lanes);
        let registers_each = div_ceil(schedule.lanes.min(width), self.lanes) as f64;
        let lanes = schedule.lanes.min(width).min(self.lanes);
        let memory = |operand: &Operand| {
            let count = operand.count(schedule.row, rows) * operand.count(schedule.vector, vectors);
            count * registers_each * operand.slots(schedule.vector, lanes, schedule.row, rows)
        };
        let others =
            self.operands.iter().filter(|operand| !matches!(operand.role, Role::Reduced(_)));
        let epilogue = (rows * vectors) as f64 * registers_each * self.epilogue_cost
            + others.map(memory).sum::<f64>();
        match self.nest.reduced_axes().last() {
            Some(&last) => {
                let (run, code) = self.reduction_slots(schedule, last, rows, width, sliding);
                (run + 0.5 * epilogue, code + epilogue)
            }
            None => (epilogue + 2.0, epilogue),
        }
    }

    fn reduction_slots(
        &self,
        schedule: &Schedule,
        last: Var,
        rows: i64,
        width: i64,
        sliding: Option<TermId>,
    ) -> (f64, f64) {
        let is_across = schedule.reduced_lanes > 1;
        let across = if is_across { width } else { div_ceil(width, schedule.lanes) };
        let lanes = if is_across { schedule.reduced_lanes } else { schedule.lanes.min(width) };
        let load = |operand: &Operand| {
            let row_stride =
                operand.stride(schedule.row).flatten().filter(|_| !operand.is_packable);
            let mut down = operand.count(schedule.row, rows);
            if sliding.is_some_and(|id| operand.role == Role::Reduced(id)) {
                let step =
                    row_stride.unwrap_or(1) / operand.stride(Some(last)).flatten().unwrap_or(1);
                down = ((rows - 1) * step + last.extent) as f64 / last.extent as f64;
            }
            let collides = |stride: Option<i64>, count: i64| {
                count > 8
                    && stride.is_some_and(|s| s * operand.element_bytes % CACHE_WAY_BYTES == 0)
            };
            let column_stride = operand
                .stride(schedule.vector)
                .flatten()
                .filter(|_| is_across && !operand.is_packable);
            let penalty = if collides(row_stride, rows) || collides(column_stride, across) {
                3.0
            } else {
                1.0
            };
            let each = operand.slots(schedule.loaded_along(self.nest), lanes, None, 1);
            let is_stream = operand.is_packable
                && operand.stride(schedule.vector).is_some()
                && self.nest.axes.len() == 1
                && !is_across;
            let straddles = |axis: Var| {
                schedule.tile(axis) < axis.extent
                    && stream_panel(axis, operand.element_bytes) % schedule.tile(axis) != 0
            };
            let penalty = if is_stream && straddles(self.nest.axes[0]) { 1.5 } else { penalty };
            penalty * down * operand.count(schedule.vector, across) * each
        };
        let accumulators = (rows * across) as f64;
        let (arithmetic, loads) =
            (accumulators * self.step_cost, self.reduced().map(load).sum::<f64>());
        let latency = LATENCY_SLOTS * self.combine_cost.min(3.0) / schedule.partials as f64;
        let step = arithmetic.max(loads).max(latency) + 0.12 * loads;

        let last_steps = div_ceil(last.extent, schedule.reduced_lanes);
        let axes = self.nest.reduced_axes();
        let steps = volume(axes) / last.extent * last_steps;
        let in_a_row = match schedule.unrolled {
            0 => schedule.partials,
            n => volume(&axes[axes.len() - n..]) / last.extent * last_steps,
        };
        let mut joins = accumulators * (schedule.partials - 1) as f64 * self.combine_cost;
        if is_across {
            let levels = (lanes as f64).log2() - (across as f64).log2().floor();
            joins += (accumulators + rows as f64 * levels) * (2.0 + self.combine_cost);
        }
        let run = steps as f64 * (step + 0.5 / in_a_row as f64) + joins + TILE_SLOTS;
        (run, in_a_row as f64 * (arithmetic + loads) + joins)
    }

    /// The time for the nest, given the time to issue its instructions.
    pub(super) fn cycles(&self, schedule: &Schedule, issue: f64) -> f64 {
        let near = self.missed_bytes(schedule, self.target.l1_bytes) / L2_BYTES_PER_CYCLE;
        let far = self.missed_bytes(schedule, self.target.l2_bytes) / L3_BYTES_PER_CYCLE;
        issue.max(near).max(far) + 0.1 * (near + issue) + 0.3 * far
    }

    /// Finds the outermost loop whose one iteration fits in the cache. Each run of that loop then
    /// brings in what it touches once.
    fn missed_bytes(&self, schedule: &Schedule, cache: usize) -> f64 {
        let footprint = |outside: &[Var]| -> f64 {
            let steps = |axis: Var| {
                if outside.contains(&axis) {
                    schedule.tile(axis).min(axis.extent)
                } else {
                    axis.extent
                }
            };
            self.operands.iter().map(|operand| operand.footprint(&steps)).sum()
        };
        let order = &schedule.order;
        let fits = |depth: &usize| footprint(&order[..depth + 1]) <= 0.75 * cache as f64;
        let outside = &order[..(0..order.len()).find(fits).unwrap_or(order.len())];
        let runs: f64 =
            outside.iter().map(|&axis| div_ceil(axis.extent, schedule.tile(axis)) as f64).product();
        runs * footprint(outside)
    }
}
