//! The model of a core that schedules are scored on. A nest is bound by the instructions of its
//! tiles, or by the bytes that a cache misses.

mod issue;
mod operand;

use crate::index::{Var, div_ceil};
use crate::memory::Buffers;
use crate::nest::{Nest, Term, TermId};
use crate::program::Schedule;
use firnc_base::Target;
pub(super) use operand::{Lanes, Operand, Role};

/// A loop with pairs fills the core's queues sooner, so fewer of its loads are under way at once.
const PAIRED_L2_BYTES_PER_CYCLE: f64 = 36.0;
const L3_BYTES_PER_CYCLE: f64 = 24.0;
/// Far more than cores really trade, since a model may well run on one thread.
const TRADED_BYTES_PER_CYCLE: f64 = 32.0;
/// The shares of issuing and of the second cache, and of the third, that overlap with nothing.
const NEAR_EXPOSED: f64 = 0.1;
const FAR_EXPOSED: f64 = 0.3;
/// Pages fall unevenly on a cache's sets, so it starts to miss long before it is full.
const USABLE_CACHE: f64 = 0.5;

pub(super) struct Model<'a> {
    pub nest: &'a Nest,
    pub target: &'a Target,
    /// How many of the nest's widest elements fill a register.
    pub lanes: i64,
    pub operands: Vec<Operand>,
    /// How many threads share the nest's own loops.
    threads: usize,
    /// The most lines in a panel of weights that are used once.
    stream_lines: i64,
    body: Vec<TermId>,
    /// Instructions for one step of the reduction, for combining alone, and for the epilogue.
    step_cost: f64,
    combine_cost: f64,
    pub epilogue_cost: f64,
    /// The most instructions that combining takes for any one result.
    chain_cost: f64,
    /// The registers that one loaded vector takes up while it is in use.
    unpacked: i64,
}

impl<'a> Model<'a> {
    pub(super) fn new(
        nest: &'a Nest,
        buffers: &Buffers,
        target: &'a Target,
        threads: usize,
        stream_lines: i64,
    ) -> Self {
        let (body, epilogue) = (nest.body(), nest.epilogue());
        let varying = body.iter().chain(&epilogue).copied().filter(|&id| !nest.is_uniform(id));
        let vectors = varying.chain(nest.stores.iter().map(|store| store.value));
        let lanes = vectors.map(|id| target.lanes(nest.element(id))).min().unwrap_or(1) as i64;

        let role = |id| if body.contains(&id) { Role::Reduced(id) } else { Role::Loaded };
        let loads = nest.loads().map(|(id, access)| (access, role(id)));
        let accesses = loads.chain(nest.stores.iter().map(|store| (&store.to, Role::Stored)));
        let operands =
            accesses.map(|(it, role)| Operand::new(nest, it, role, buffers, lanes)).collect();

        let [body_cost, combine_cost, epilogue_cost] =
            [&body, &nest.combiner(), &epilogue].map(|terms| nest.cost(terms) as f64);
        let (correction, unpacked) = product_costs(nest, target);
        let step_cost = body_cost + combine_cost + correction;
        let combined = nest.reduction.iter().flat_map(|reduction| &reduction.combined);
        let chain_cost =
            combined.map(|&id| nest.cost(&nest.closure([id]))).max().unwrap_or(0) as f64;
        Self {
            nest,
            chain_cost,
            target,
            lanes,
            operands,
            threads,
            stream_lines,
            body,
            step_cost,
            unpacked,
            combine_cost,
            epilogue_cost,
        }
    }

    /// The operands that are loaded at each step of the reduction.
    pub(super) fn reduced(&self) -> impl Iterator<Item = &Operand> {
        self.operands.iter().filter(|operand| matches!(operand.role, Role::Reduced(_)))
    }

    fn is_stream(&self, operand: &Operand, schedule: &Schedule) -> bool {
        operand.is_packable
            && schedule.streams(self.nest, |axis| operand.along(axis) != Lanes::Same)
    }

    /// The time for the nest, given the time to issue its instructions.
    pub(super) fn cycles(&self, schedule: &Schedule, issue: f64) -> f64 {
        let limit = schedule.pairs(self.nest).map_or(f64::INFINITY, |_| PAIRED_L2_BYTES_PER_CYCLE);
        let bandwidth = limit.min(self.target.l2_bytes_per_cycle as f64);
        let near = self.missed_bytes(schedule, self.target.l1_bytes) / bandwidth;
        let far = self.missed_bytes(schedule, self.target.l2_bytes) / L3_BYTES_PER_CYCLE;
        let exposed = NEAR_EXPOSED * (near + issue) + FAR_EXPOSED * far;
        (issue.max(near).max(far) + exposed + self.trading_cycles(schedule)) * self.idling(schedule)
    }

    /// How much longer it takes because many threads have too few tiles. Two always have enough,
    /// unless the nest is so small that one runs it.
    fn idling(&self, schedule: &Schedule) -> f64 {
        let trips =
            self.nest.axes.iter().map(|&axis| div_ceil(axis.extent, schedule.tile(axis)) as f64);
        let (tiles, threads) = (trips.product::<f64>(), self.threads as f64);
        if self.threads > 2 { (tiles / threads).ceil() * threads / tiles } else { 1.0 }
    }

    /// Threads split the outermost loop. If that is the first axis in one nest after another, each
    /// finds its rows in its own cache. Otherwise they trade them.
    fn trading_cycles(&self, schedule: &Schedule) -> f64 {
        if self.threads == 1 || schedule.order.first() == self.nest.axes.first() {
            return 0.0;
        }
        let rows = self.operands.iter().filter(|operand| !operand.is_packable);
        rows.map(|operand| operand.footprint(&|axis| axis.extent)).sum::<f64>()
            / TRADED_BYTES_PER_CYCLE
    }

    /// Finds the outermost loop whose one trip fits in the cache. Each run of that loop then brings
    /// in what it touches once.
    fn missed_bytes(&self, schedule: &Schedule, cache: usize) -> f64 {
        let footprint = |operand: &Operand, outside: &[Var]| -> f64 {
            let steps = |axis: Var| match outside.contains(&axis) {
                true => operand.fetched(axis, schedule).min(axis.extent),
                false => axis.extent,
            };
            operand.footprint(&steps)
        };
        let order = &schedule.order;
        let fits = |depth: &usize| {
            let all = self.operands.iter().map(|it| footprint(it, &order[..depth + 1]));
            all.sum::<f64>() <= USABLE_CACHE * cache as f64
        };
        let outside = &order[..(0..order.len()).find(fits).unwrap_or(order.len())];
        // A stream's bytes are all of its time, so there it matters that the last tile is short.
        let trips = |operand: &Operand, axis: Var| {
            let trips = (axis.extent as f64 / schedule.tile(axis) as f64).max(1.0);
            let is_exact = self.is_stream(operand, schedule) && operand.along(axis) != Lanes::Same;
            if is_exact { trips } else { trips.ceil() }
        };
        let bytes = |operand: &Operand| {
            let trips = outside.iter().map(|&axis| trips(operand, axis));
            trips.product::<f64>() * footprint(operand, outside)
        };
        self.operands.iter().map(bytes).sum()
    }
}

/// How many more instructions than two it takes to add a product to a sum, and the registers that
/// one loaded factor takes up.
fn product_costs(nest: &Nest, target: &Target) -> (f64, i64) {
    match nest.summand().map(|id| nest.term(id)) {
        _ if nest.factors().is_some() && target.fused_multiply_add => (-1.0, 1),
        Some(Term::ByteProducts(_)) if target.byte_products => (-1.0, 1),
        Some(Term::ByteProducts(_)) => (2.0, 2),
        _ => (0.0, 1),
    }
}
