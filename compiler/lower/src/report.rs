//! What users are told about kernels and buffers.

use crate::arena::Arena;
use crate::classes::is_contraction;
use crate::memory::Storage;
use crate::program::{self, Phase, Program, all_kernels, distinct};
use firnc_base::Shape;
use firnc_hlo::{Computation, Inst, Instruction, Op};
use rustc_hash::FxHashMap;
use std::ops::RangeInclusive;

const MAX_NAME_LENGTH: usize = 48;

#[derive(Clone, Debug)]
pub struct Kernel {
    /// An identifier that no other kernel has.
    pub name: String,
    /// The way from the entry to the computation of `insts`: each instruction on it, and the
    /// position among its regions.
    pub region: Vec<(Inst, usize)>,
    pub insts: Vec<Inst>,
    /// The graph nodes that it computes.
    pub origins: Vec<String>,
    /// The operations that it really does, counting a multiply-add as two.
    pub flops: u64,
    /// The bytes that it reads and writes, apart from its own temporaries.
    pub bytes: u64,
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

fn descend<'a>(entry: &'a Computation, path: &[(Inst, usize)]) -> &'a Computation {
    path.iter().fold(entry, |outer, &(inst, region)| outer[inst].op.regions()[region])
}

pub(crate) fn kernels(program: &Program, entry: &Computation) -> Vec<Kernel> {
    let mut taken = FxHashMap::<String, usize>::default();
    let describe = |kernel: &program::Kernel| {
        let instructions = unfused(descend(entry, &kernel.path), &kernel.insts);
        let mut name = name(&instructions);
        while let Some(count) = taken.get_mut(&name) {
            *count += 1;
            name = format!("{name}_{count}");
        }
        taken.insert(name.clone(), 1);
        let origins = distinct(instructions.iter().filter_map(|each| each.origin.as_deref()));
        Kernel {
            name,
            region: kernel.path.clone(),
            insts: kernel.insts.clone(),
            origins: origins.into_iter().map(String::from).collect(),
            flops: kernel.phases.iter().map(Phase::flops).fold(0, u64::saturating_add),
            bytes: bytes(kernel, program),
            schedule: schedule(kernel),
        }
    };
    all_kernels(&program.steps).into_iter().map(describe).collect()
}

fn unfused<'a>(computation: &'a Computation, insts: &[Inst]) -> Vec<&'a Instruction> {
    let inside = |&inst: &Inst| match &computation[inst].op {
        Op::Fusion(region) => unfused(region, &Vec::from_iter(region.insts())),
        Op::Parameter { .. } | Op::Constant(_) => Vec::new(),
        _ => vec![&computation[inst]],
    };
    insts.iter().flat_map(inside).collect()
}

/// Made of the end of the node's name, and the operation, of the instruction that matters most.
fn name(instructions: &[&Instruction]) -> String {
    let weight = |instruction: &&&Instruction| match instruction.op {
        Op::Dot(_) | Op::Convolution(_) => 3,
        _ if is_contraction(instruction) => 2,
        ref op => u8::from(op.is_elementwise()),
    };
    let main = instructions.iter().rev().max_by_key(weight).expect("a kernel does something");
    let origin = main.origin.as_deref().unwrap_or_default();
    let scope = origin.rsplit('/').nth(1).unwrap_or(origin);
    let words = scope.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    let mut name = main.op.name().split('-').chain(words).collect::<Vec<_>>().join("_");
    name.truncate(MAX_NAME_LENGTH);
    name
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

fn schedule(kernel: &program::Kernel) -> String {
    let mut schedules = kernel.schedules.iter();
    let describe = |phase: &Phase| {
        let nests = phase.nests().into_iter().zip(&mut schedules);
        let nests =
            nests.map(|(nest, schedule)| schedule.describe(nest)).collect::<Vec<_>>().join("; ");
        match phase {
            Phase::Nest(_) => nests,
            Phase::Band(band) => {
                format!("band of {} steps {{ {nests} }}", crate::nest::volume(&band.counters))
            }
            Phase::Sort(_) => "merge sort".into(),
            Phase::TopK(_) => "top-k".into(),
            Phase::CustomCall { .. } => "custom call".into(),
        }
    };
    kernel.phases.iter().map(describe).collect::<Vec<_>>().join("; ")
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
