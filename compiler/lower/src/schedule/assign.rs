//! Schedules a whole program, and makes the choices that depend on its size.

use super::{Schedule, search};
use crate::memory::Buffers;
use crate::nest::Nest;
use crate::pack::{ConstantPacker, is_packable};
use crate::program::{Phase, Program, all_kernels, distinct, kernels_mut};
use firnc_base::Target;

/// A model that is quicker than this loses more by waking threads than it gains from them.
const MODEL_CYCLES_FOR_THREADS: f64 = 400_000.0;
/// Once threads are awake, sharing a phase costs about a quarter of this.
const PHASE_CYCLES_FOR_THREADS: f64 = 6_000.0;

pub(crate) fn assign(program: &mut Program, target: &Target) {
    let constants = |program: &Program| -> Vec<_> {
        let phases = all_kernels(&program.steps).into_iter().flat_map(|kernel| &kernel.phases);
        let read = distinct(phases.flat_map(Phase::reads));
        read.into_iter().filter(|&buffer| program.buffers.constant(buffer).is_some()).collect()
    };
    let unpacked = constants(program);
    let weight_bytes: usize = unpacked.iter().map(|&id| program.buffers[id].shape.bytes()).sum();
    let weights_are_far = weight_bytes > target.l2_bytes;

    let (mut packer, mut cycles) = (ConstantPacker::default(), Vec::new());
    for kernel in kernels_mut(&mut program.steps) {
        for phase in &mut kernel.phases {
            let (repeats, mut total) = (phase.repeats(), phase.comparisons() as f64);
            for (nest, repeats) in phase.nests_mut().into_iter().zip(repeats) {
                nest.coalesce();
                let mut schedule = search::choose(nest, &program.buffers, target);
                pack_weights(nest, &mut schedule, &mut packer, &mut program.buffers);
                schedule.prefetch = schedule.prefetch.filter(|_| weights_are_far);
                total += schedule.cycles * repeats as f64;
                kernel.schedules.push(schedule);
            }
            cycles.push(total);
        }
    }

    let uses_threads = target.threads && cycles.iter().sum::<f64>() > MODEL_CYCLES_FOR_THREADS;
    let mut parallel =
        cycles.into_iter().map(|each| uses_threads && each > PHASE_CYCLES_FOR_THREADS);
    for kernel in kernels_mut(&mut program.steps) {
        kernel.parallel = parallel.by_ref().take(kernel.phases.len()).collect();
    }
}

fn pack_weights(
    nest: &mut Nest,
    schedule: &mut Schedule,
    packer: &mut ConstantPacker,
    buffers: &mut Buffers,
) {
    let (Some(vector), body) = (schedule.loaded_along(nest), nest.body()) else { return };
    let weights = nest.loads().filter(|(id, access)| {
        body.contains(id)
            && buffers.constant(access.buffer).is_some()
            && access.offset.mentions(vector)
            && is_packable(access, buffers)
    });
    for load in weights.map(|load| load.0).collect::<Vec<_>>() {
        packer.pack(nest, load, vector, buffers);
        schedule.prefetch = Some(load);
    }
}
