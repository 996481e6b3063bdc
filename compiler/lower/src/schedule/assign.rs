//! Schedules a whole program, and makes the choices that depend on its size.

use super::cost::Model;
use super::packing::Packing;
use super::request::{KernelRequest, NestRequest};
use super::{ahead, search, sparse_rows, unroll, zeros};
use crate::Options;
use crate::index::Var;
use crate::memory::{Access, Buffers, Storage};
use crate::nest::{Nest, TermId, volume};
use crate::pack::{ConstantPacker, Panels, is_packable, is_packed, stream_lines};
use crate::program::{Kernel, Phase, Program, RegionPath, Schedule, all_kernels, kernels_mut};
use crate::zeros::{Expected, Zeros};
use firnc_base::{Context, ElementType, Result, Shape, Target, ensure};
use rustc_hash::{FxHashMap, FxHashSet};

/// A model with less work to share than this loses more by waking threads than it gains from them.
const MODEL_CYCLES_FOR_THREADS: f64 = 125_000.0;
/// Once threads are awake, sharing a phase costs about a quarter of this.
const PHASE_CYCLES_FOR_THREADS: f64 = 6_000.0;
/// Weights that are used more often than this are worth less to fetch ahead than that costs.
const MAX_PREFETCHED_USES: i64 = 500;

struct Scheduler<'a> {
    buffers: &'a mut Buffers,
    target: &'a Target,
    options: &'a Options,
    packer: ConstantPacker<'a>,
    stream_lines: i64,
    zeros: Expected,
    /// The bytes of weights that are read inside each loop or branch, or in the whole model.
    weight_bytes: FxHashMap<RegionPath, usize>,
}

fn weight_bytes(program: &Program) -> FxHashMap<RegionPath, usize> {
    let (mut seen, mut bytes) = (FxHashSet::default(), FxHashMap::default());
    for kernel in all_kernels(&program.steps) {
        for buffer in kernel.phases.iter().flat_map(Phase::reads) {
            let size = program.buffers.constant(buffer).map_or(0, |data| data.shape().bytes());
            for path in (0..=kernel.path.len()).map(|depth| &kernel.path[..depth]) {
                let is_new = seen.insert((path, buffer));
                *bytes.entry(path.to_vec()).or_default() += if is_new { size } else { 0 };
            }
        }
    }
    bytes
}

pub(crate) fn assign(program: &mut Program, target: &Target, options: &Options) -> Result<()> {
    let (weight_bytes, packer) = (weight_bytes(program), ConstantPacker::new(&options.packed));
    let (zeros, buffers) = (Expected::in_program(program), &mut program.buffers);
    let stream_lines = stream_lines(&options.sharers(target));
    let mut scheduler =
        Scheduler { buffers, target, options, packer, stream_lines, zeros, weight_bytes };

    let mut kernels = Vec::new();
    for kernel in kernels_mut(&mut program.steps) {
        let request = options.schedules.0.iter().find(|request| request.name == kernel.name);
        let place = || request.map_or_default(|it| format!("{}: `{}`", it.place, it.name));
        let cycles = scheduler.kernel(kernel, request).at(place)?;
        kernels.push((kernel, cycles, request.and_then(|request| request.threads)));
    }

    let phases = kernels.iter().flat_map(|(_, cycles, _)| cycles);
    let shared: f64 = phases.map(|phase| (phase - PHASE_CYCLES_FOR_THREADS).max(0.0)).sum();
    let uses_threads = target.threads && shared > MODEL_CYCLES_FOR_THREADS;
    for (kernel, cycles, wanted) in kernels {
        let is_long = cycles.iter().map(|&phase| phase > PHASE_CYCLES_FOR_THREADS);
        kernel.parallel = is_long.map(|is_long| is_long && uses_threads).collect();
        if let Some(wanted) = wanted.filter(|&wanted| wanted != kernel.parallel.contains(&true)) {
            kernel.parallel.fill(wanted);
        }
    }
    Ok(())
}

impl Scheduler<'_> {
    /// Returns the estimated cycles of each phase.
    fn kernel(&mut self, kernel: &mut Kernel, request: Option<&KernelRequest>) -> Result<Vec<f64>> {
        for nest in kernel.phases.iter_mut().flat_map(Phase::nests_mut) {
            search::shape_axes(nest, self.buffers, self.target);
        }
        if let Some(request) = request {
            ensure!(
                self.target.threads || request.threads != Some(true),
                "the target has no threads"
            );
            request.check_nests(kernel.phases.iter().flat_map(Phase::nests))?;
        }
        let (mut requests, mut cycles) = (request.iter().flat_map(|it| &it.nests), Vec::new());
        let all_weights = self.weight_bytes.get(&kernel.path).copied().unwrap_or(0);
        for phase in &mut kernel.phases {
            let is_alone = matches!(phase, Phase::Nest(_));
            let (repeats, mut total) = (phase.repeats(), phase.comparisons() as f64);
            for (nest, repeats) in phase.nests_mut().into_iter().zip(repeats) {
                let threads =
                    if is_alone && self.target.threads { self.options.threads } else { 1 };
                let model = Model::new(nest, self.buffers, self.target, threads, self.stream_lines);
                let mut schedule = search::choose(&model, self.options.rank);
                let request = requests.next();
                if let Some(request) = request {
                    schedule = request.apply(nest, schedule, self.target)?;
                }
                unroll::stop_before_reuse(nest, &mut schedule, self.target);
                let packing = Packing::of(&model).filter(|it| it.suits(&schedule, &model));
                self.place_weights(nest, &mut schedule, packing, all_weights, is_alone);
                schedule.prefetch.take_if(|load| uses(nest, *load, repeats) > MAX_PREFETCHED_USES);
                self.skip_zeros(nest, &mut schedule, request)?;
                total += schedule.cycles * repeats as f64;
                kernel.schedules.push(schedule);
            }
            if let Phase::Band(band) = phase {
                let first = kernel.schedules.len() - band.nests().len();
                ahead::fetch_rows(band, &mut kernel.schedules[first..], self.buffers, self.target);
            }
            cycles.push(total);
        }
        Ok(cycles)
    }

    fn skip_zeros(
        &self,
        nest: &Nest,
        schedule: &mut Schedule,
        request: Option<&NestRequest>,
    ) -> Result<()> {
        let asked = request.and_then(|request| request.skips_zeros);
        let expected = self.zeros.in_factors(nest);
        if asked.unwrap_or(expected > Zeros::Few)
            && let Some(factors @ [data, _]) = zeros::factors(nest, self.buffers)
        {
            let pays = expected == Zeros::Many && zeros::pays(nest, schedule, self.target);
            if zeros::is_one_row(nest, schedule, data) && (pays || asked.is_some()) {
                (schedule.sparse, schedule.prefetch) = (Some(data), None);
                (schedule.partials, schedule.trip_steps) = (1, 1);
            } else {
                let plan = sparse_rows::plan(nest, schedule, factors, self.target);
                schedule.sparse_rows = plan.map(Box::new);
            }
        }
        ensure!(
            schedule.skips_zeros() || asked != Some(true),
            "zeros can be skipped only with finite, constant weights. A product of several rows \
             also needs AVX2 or AVX-512, at least 8 rows, 4 vectors of columns and a long sum"
        );
        Ok(())
    }

    /// Packs a nest's weights, and sees to it that they are near when they are needed. Between two
    /// runs of the nest, `all_weights` bytes pass through the caches.
    fn place_weights(
        &mut self,
        nest: &mut Nest,
        schedule: &mut Schedule,
        packing: Option<Packing>,
        all_weights: usize,
        is_alone: bool,
    ) {
        let (last, body) = (nest.reduced_axes().last().copied(), nest.body());
        let as_scheduled = match (schedule.reduced_lanes, schedule.group) {
            (2.., 1) => last.zip(Some(1)),
            (turns, _) => schedule.vector.zip(Some(turns)),
        };
        let Some((vector, turns)) = packing.map(Packing::panels).or(as_scheduled) else { return };
        let is_far_panel = |(id, access): &(TermId, &Access)| {
            let is_far = self.buffers[access.buffer].shape.bytes() > self.target.l2_bytes / 2;
            body.contains(id) && is_far && is_packed(access, vector)
        };
        schedule.prefetch = nest.loads().find(is_far_panel).map(|load| load.0);
        let weights = nest.loads().filter(|(id, access)| {
            body.contains(id)
                && self.buffers.constant(access.buffer).is_some()
                && access.offset.mentions(vector)
                && is_packable(access, self.buffers)
        });
        for load in weights.map(|load| load.0).collect::<Vec<_>>() {
            let is_stream =
                is_alone && schedule.streams(nest, |axis| nest.load(load).offset.mentions(axis));
            let panels = if is_stream && !self.options.share_weights {
                Panels::Wide { lines: self.stream_lines }
            } else {
                Panels::Lines { turns }
            };
            self.packer.pack(nest, load, vector, panels, self.buffers);
            // The core fetches a stream ahead by itself, and faster than when it is told to.
            let is_far = all_weights > self.target.l2_bytes * 3 / 2;
            schedule.prefetch = (is_far && !is_stream).then_some(load);

            if is_stream
                && is_one_row_of_tiles(nest, schedule, vector)
                && self.nearly_fits_a_cache(nest.load(load), all_weights)
            {
                schedule.direction =
                    Some(self.buffers.add(Shape::scalar(ElementType::Pred), Storage::Hint));
                schedule.order.sort_by_key(|&axis| axis != vector);
            }
        }
    }

    /// Whether a cache holds all other weights, and a good part of these.
    fn nearly_fits_a_cache(&self, weights: &Access, all_weights: usize) -> bool {
        let others = all_weights.saturating_sub(self.buffers[weights.buffer].shape.bytes());
        [self.target.l1_bytes, self.target.l2_bytes].into_iter().any(|cache| {
            others < cache * 3 / 4 && (cache * 3 / 4..cache * 4).contains(&all_weights)
        })
    }
}

/// How often each element of a load is used, in `repeats` runs of a nest.
fn uses(nest: &Nest, load: TermId, repeats: i64) -> i64 {
    let steps = nest.points().saturating_mul(volume(nest.reduced_axes())).saturating_mul(repeats);
    steps / volume(&nest.load(load).offset.vars())
}

/// Whether the only loop over tiles runs along `vector`.
fn is_one_row_of_tiles(nest: &Nest, schedule: &Schedule, vector: Var) -> bool {
    let has_loop = |axis: Var| schedule.tile(axis) < axis.extent;
    nest.axes.iter().copied().filter(|&axis| has_loop(axis)).eq([vector])
}
