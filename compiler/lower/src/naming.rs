//! Kernels' names. They come from the graph's own, so that they say where a kernel is from, and
//! stay the same when other parts of the graph change.

use crate::classes::is_contraction;
use crate::program::{Kernel, Program, descend, kernels_mut};
use firnc_hlo::{Computation, Inst, Instruction, Op};
use rustc_hash::FxHashMap;

const MAX_LENGTH: usize = 48;

pub(crate) fn name_kernels(program: &mut Program, entry: &Computation) {
    let mut taken = FxHashMap::<String, usize>::default();
    for kernel in kernels_mut(&mut program.steps) {
        kernel.name = name(&instructions(kernel, entry));
        while let Some(count) = taken.get_mut(&kernel.name) {
            *count += 1;
            kernel.name = format!("{}_{count}", kernel.name);
        }
        taken.insert(kernel.name.clone(), 1);
    }
}

/// What a kernel does, with fusions opened.
pub(crate) fn instructions<'a>(kernel: &Kernel, entry: &'a Computation) -> Vec<&'a Instruction> {
    let computation = descend(entry, &kernel.path);
    let opened = |&inst: &Inst| match &computation[inst].op {
        Op::Fusion(region) => region.insts().map(|inner| &region[inner]).collect(),
        _ => vec![&computation[inst]],
    };
    let is_work = |it: &&Instruction| !matches!(it.op, Op::Parameter { .. } | Op::Constant(_));
    kernel.insts.iter().flat_map(opened).filter(is_work).collect()
}

/// The operation of the instruction that matters most, and the scope of its node.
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
    name.truncate(MAX_LENGTH);
    name
}
