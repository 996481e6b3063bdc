//! What users are told about kernels and buffers.

use crate::arena::Arena;
use crate::memory::Storage;
use crate::naming::instructions;
use crate::program::{self, Phase, Program, RegionPath, all_kernels, descend, distinct};
use crate::schedule;
use firnc_base::Shape;
use firnc_hlo::{Computation, Inst};
use rustc_hash::FxHashMap;
use std::ops::RangeInclusive;

#[derive(Clone, Debug)]
pub struct Kernel {
    /// An identifier that no other kernel has.
    pub name: String,
    /// To the computation of `insts`.
    pub region: RegionPath,
    pub insts: Vec<Inst>,
    /// The graph nodes that it computes.
    pub origins: Vec<String>,
    /// The operations that it really does, counting a multiply-add as two.
    pub flops: u64,
    /// The bytes that it reads and writes, apart from its own temporaries.
    pub bytes: u64,
    /// In the form that a schedule file takes after the name and a colon.
    pub schedule: String,
}

#[derive(Clone, Debug)]
pub struct Buffer {
    pub name: String,
    pub shape: Shape,
    pub offset: usize,
    pub bytes: usize,
    /// The first and the last kernel at which it is in use.
    pub live: RangeInclusive<usize>,
}

impl Kernel {
    /// The computation that holds its instructions.
    pub fn computation<'a>(&self, entry: &'a Computation) -> &'a Computation {
        descend(entry, &self.region)
    }
}

pub(crate) fn kernels(program: &Program, entry: &Computation) -> Vec<Kernel> {
    let describe = |kernel: &program::Kernel| {
        let origins = instructions(kernel, entry).into_iter().filter_map(|it| it.origin.as_deref());
        Kernel {
            name: kernel.name.clone(),
            region: kernel.path.clone(),
            insts: kernel.insts.clone(),
            origins: distinct(origins).into_iter().map(String::from).collect(),
            flops: kernel.phases.iter().map(Phase::flops).fold(0, u64::saturating_add),
            bytes: bytes(kernel, program),
            schedule: schedule::describe(kernel),
        }
    };
    all_kernels(&program.steps).into_iter().map(describe).collect()
}

fn bytes(kernel: &program::Kernel, program: &Program) -> u64 {
    let mut touched = FxHashMap::default();
    for phase in &kernel.phases {
        if phase.nests().is_empty() {
            touched.extend(phase.buffers().into_iter().map(|buffer| (buffer, i64::MAX)));
        }
        for (nest, repeats) in phase.nests().into_iter().zip(phase.repeats()) {
            for access in nest.accesses() {
                let mut axes = distinct(nest.dependencies(&access.offset));
                axes.retain(|axis| nest.axes.contains(axis) || nest.reduced_axes().contains(axis));
                let count = touched.entry(access.buffer).or_insert(0);
                *count = count.saturating_add(crate::nest::volume(&axes).saturating_mul(repeats));
            }
        }
    }
    let outside =
        touched.iter().filter(|entry| program.buffers[*entry.0].storage != Storage::Local);
    let bytes = |(&buffer, &count): (_, &i64)| {
        let shape = &program.buffers[buffer].shape;
        (shape.count().min(count as usize) * shape.element.bytes()) as u64
    };
    outside.map(bytes).sum()
}

/// Each buffer is named after the kernel at which its life starts.
pub(crate) fn buffers(program: &Program, arena: &Arena, kernels: &[Kernel]) -> Vec<Buffer> {
    let describe = |(position, (&id, slot)): (usize, (_, &crate::arena::Slot))| {
        let shape = program.buffers[id].shape.clone();
        let maker = kernels.get(*slot.kernels.start()).map_or("temporary", |kernel| &kernel.name);
        let (offset, live) = (slot.offset, slot.kernels.clone());
        Buffer { name: format!("{maker}.{position}"), bytes: shape.bytes(), shape, offset, live }
    };
    arena.slots.iter().enumerate().map(describe).collect()
}
