//! One entry's code for one CPU, with all that is decided about it before any LLVM IR is made.

use crate::layout::{Guest, Layout};
use crate::machine::{Cpu, Machine};
use crate::weights::WeightBlock;
use firnc_base::{Target, underscored};
use firnc_loops::{Function, Module, Op, Type};
use rustc_hash::{FxHashMap, FxHashSet};

/// A kernel of up to this many instructions costs about as much to call as to run.
const TINY_KERNEL: usize = 48;
/// Scalar code waits for each operand, so it gains most from having them in registers.
const SMALL_SCALAR_KERNEL: usize = 256;
/// Beyond this many instructions in the entry, calls are not what a model spends its time on.
const SMALL_ENTRY: usize = 64;
/// LLVM's time on a run of calls is quadratic unless it is told not to optimise.
const HUGE_ENTRY_CALLS: usize = 2000;

/// Separates a function's symbol from that of a part of it. No other symbol has it.
const PART: &str = "..";

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Placement {
    Inlined,
    /// In the unit that has the entries.
    Main,
    /// There too, and compiled as quickly as can be.
    Unoptimized,
    /// It calls nothing, so any unit can have it.
    Anywhere,
}

pub(crate) struct Version {
    pub(crate) module: Module,
    pub(crate) cpu: Cpu,
    pub(crate) target: Target,
    pub(crate) layout: Layout,
    /// Where each constant is among the weights.
    pub(crate) constant_offsets: Vec<usize>,
    /// One for each function. They have a dot, so none is the name of a C function.
    pub(crate) symbols: Vec<String>,
    /// One for each function.
    pub(crate) placements: Vec<Placement>,
}

impl Version {
    pub(crate) fn new(
        entry: &str,
        module: Module,
        machine: &Machine,
        cpu: &Cpu,
        guests: Vec<Guest>,
        weights: &mut WeightBlock,
    ) -> Self {
        let prefix = match machine.cpus.len() {
            1 => entry.to_string(),
            _ => format!("{entry}.{}", underscored(&cpu.tune)),
        };
        Self {
            cpu: cpu.clone(),
            target: machine.target_of(cpu),
            layout: Layout::new(&module, guests),
            constant_offsets: module.constants.iter().map(|c| weights.add(&c.data)).collect(),
            symbols: symbols(&prefix, &module),
            placements: placements(&module),
            module,
        }
    }

    pub(crate) fn part_symbol(&self, function: usize, part: &str) -> String {
        format!("{}{PART}{part}", self.symbols[function])
    }

    pub(crate) fn run_symbol(&self) -> String {
        self.part_symbol(self.symbols.len() - 1, "run")
    }

    /// The deepest that the stack gets, given what each function and its parts take together.
    pub(crate) fn stack_bytes(&self, frames: &FxHashMap<&str, usize>) -> usize {
        let mut depths: Vec<usize> = Vec::new();
        for (function, symbol) in self.module.functions.iter().zip(&self.symbols) {
            let callees = callees(function).into_iter().map(|callee| depths[callee]).max();
            depths.push(frames.get(symbol.as_str()).unwrap_or(&0) + callees.unwrap_or(0));
        }
        depths.pop().unwrap_or(0)
    }
}

/// The symbol of the function that `symbol` is, or is a part of.
pub(crate) fn owner(symbol: &str) -> &str {
    symbol.split_once(PART).map_or(symbol, |(owner, _)| owner)
}

fn symbols(prefix: &str, module: &Module) -> Vec<String> {
    let mut taken = FxHashSet::default();
    let symbol = |(index, function): (usize, &Function)| {
        let symbol = format!("{prefix}.{}", underscored(&function.name));
        if taken.insert(symbol.clone()) { symbol } else { format!("{symbol}.{index}") }
    };
    module.functions.iter().enumerate().map(symbol).collect()
}

fn callees(function: &Function) -> Vec<usize> {
    let mut callees = Vec::new();
    function.body.walk(&mut |instruction| {
        if let Op::Call { function, .. } = instruction.op {
            callees.push(function);
        }
    });
    callees
}

fn is_tiny(kernel: &Function) -> bool {
    let is_scalar = |ty: &Type| !matches!(ty, Type::Vector(vector) if vector.lanes > 1);
    let limit = if kernel.types.iter().all(is_scalar) { SMALL_SCALAR_KERNEL } else { TINY_KERNEL };
    kernel.body.size() <= limit
}

fn placements(module: &Module) -> Vec<Placement> {
    let (entry, kernels) = module.functions.split_last().expect("a module has an entry");
    let entry_is_small = entry.body.size() <= SMALL_ENTRY;
    let kernel = |function: &Function| {
        let mut calls = false;
        function.body.walk(&mut |instruction| {
            calls |= matches!(
                instruction.op,
                Op::Call { .. } | Op::CallExtern { .. } | Op::CustomCall(_)
            );
        });
        match calls {
            true => Placement::Main,
            false if entry_is_small && is_tiny(function) => Placement::Inlined,
            false => Placement::Anywhere,
        }
    };
    let entry = match callees(entry).len() {
        _ if entry_is_small => Placement::Inlined,
        HUGE_ENTRY_CALLS.. => Placement::Unoptimized,
        _ => Placement::Main,
    };
    kernels.iter().map(kernel).chain([entry]).collect()
}
