//! Schedules a whole program, and makes the choices that depend on its size.

use super::request::KernelRequest;
use super::{Schedule, search};
use crate::Options;
use crate::memory::Buffers;
use crate::nest::Nest;
use crate::pack::{ConstantPacker, is_packable};
use crate::program::{Kernel, Phase, Program, all_kernels, distinct, kernels_mut};
use firnc_base::{Context, Result, Target, ensure};

/// A model that is quicker than this loses more by waking threads than it gains from them.
const MODEL_CYCLES_FOR_THREADS: f64 = 400_000.0;
/// Once threads are awake, sharing a phase costs about a quarter of this.
const PHASE_CYCLES_FOR_THREADS: f64 = 6_000.0;

struct Scheduler<'a> {
    buffers: &'a mut Buffers,
    target: &'a Target,
    rank: usize,
    packer: ConstantPacker,
    /// Whether the weights outgrow the core's own cache, and so have to be fetched on every run.
    weights_are_far: bool,
}

pub(crate) fn assign(program: &mut Program, target: &Target, options: &Options) -> Result<()> {
    let phases = all_kernels(&program.steps).into_iter().flat_map(|kernel| &kernel.phases);
    let read = distinct(phases.flat_map(Phase::reads));
    let weights = read.into_iter().filter_map(|buffer| program.buffers.constant(buffer));
    let weights_are_far = weights.map(|data| data.shape().bytes()).sum::<usize>() > target.l2_bytes;
    let (buffers, rank, packer) = (&mut program.buffers, options.rank, ConstantPacker::default());
    let mut scheduler = Scheduler { buffers, target, rank, packer, weights_are_far };

    let mut kernels = Vec::new();
    for kernel in kernels_mut(&mut program.steps) {
        let request = options.schedules.0.iter().find(|request| request.name == kernel.name);
        let place = || request.map_or(String::new(), |it| format!("{}: `{}`", it.place, it.name));
        let cycles = scheduler.kernel(kernel, request).at(place)?;
        kernels.push((kernel, cycles, request.and_then(|request| request.threads)));
    }

    let total: f64 = kernels.iter().flat_map(|(_, cycles, _)| cycles).sum();
    let uses_threads = target.threads && total > MODEL_CYCLES_FOR_THREADS;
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
        kernel.phases.iter_mut().flat_map(Phase::nests_mut).for_each(Nest::coalesce);
        if let Some(request) = request {
            ensure!(
                self.target.threads || request.threads != Some(true),
                "the target has no threads"
            );
            request.check_nests(kernel.phases.iter().flat_map(Phase::nests))?;
        }
        let (mut requests, mut cycles) = (request.iter().flat_map(|it| &it.nests), Vec::new());
        for phase in &mut kernel.phases {
            let (repeats, mut total) = (phase.repeats(), phase.comparisons() as f64);
            for (nest, repeats) in phase.nests_mut().into_iter().zip(repeats) {
                let mut schedule = search::choose(nest, self.buffers, self.target, self.rank);
                if let Some(request) = requests.next() {
                    schedule = request.apply(nest, schedule, self.target)?;
                }
                self.pack_weights(nest, &mut schedule);
                total += schedule.cycles * repeats as f64;
                kernel.schedules.push(schedule);
            }
            cycles.push(total);
        }
        Ok(cycles)
    }

    fn pack_weights(&mut self, nest: &mut Nest, schedule: &mut Schedule) {
        let (Some(vector), body) = (schedule.loaded_along(nest), nest.body()) else { return };
        let weights = nest.loads().filter(|(id, access)| {
            body.contains(id)
                && self.buffers.constant(access.buffer).is_some()
                && access.offset.mentions(vector)
                && is_packable(access, self.buffers)
        });
        for load in weights.map(|load| load.0).collect::<Vec<_>>() {
            self.packer.pack(nest, load, vector, self.buffers);
            schedule.prefetch = self.weights_are_far.then_some(load);
        }
    }
}
