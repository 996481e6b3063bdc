//! A program between HLO and loop IR: steps that run kernels on buffers.

mod band;
mod schedule;

pub(crate) use band::{Band, Body, Slider, Span};
pub(crate) use schedule::{Run, Schedule, SparseRows, WORD, interleaves_stores, transposes_loads};

use crate::index::Var;
use crate::memory::{BufferId, Buffers, View};
use crate::nest::{Nest, ScalarFunction, TermId};
use firnc_hlo::{Computation, CustomCall, Inst, Value};
use rustc_hash::FxHashMap;

/// The way from the entry to a computation: each instruction on it, and the position among that
/// instruction's regions.
pub type RegionPath = Vec<RegionStep>;
pub type RegionStep = (Inst, usize);

/// The computation at the end of a path.
pub(crate) fn descend<'a>(entry: &'a Computation, path: &[RegionStep]) -> &'a Computation {
    path.iter().fold(entry, |outer, &(inst, region)| outer[inst].op.regions()[region])
}

pub(crate) struct Program {
    pub buffers: Buffers,
    pub arguments: Vec<BufferId>,
    pub results: Vec<BufferId>,
    pub steps: Vec<Step>,
    /// Where values are, for each computation by its [`Kernel::path`].
    pub views: FxHashMap<RegionPath, FxHashMap<Value, View>>,
}

pub(crate) enum Step {
    Run(Kernel),
    /// Copies a whole buffer.
    Copy {
        from: BufferId,
        to: BufferId,
    },
    While {
        condition: Vec<Step>,
        proceed: BufferId,
        body: Vec<Step>,
    },
    Conditional {
        selector: BufferId,
        branches: Vec<Vec<Step>>,
    },
}

/// What becomes one function.
#[derive(Default)]
pub(crate) struct Kernel {
    pub name: String,
    /// To the computation of `insts`.
    pub path: RegionPath,
    pub insts: Vec<Inst>,
    pub phases: Vec<Phase>,
    /// Whether a convolution in it is done by Winograd's tiles.
    pub has_tiles: bool,
    /// One for each nest of the phases, once they are final.
    pub schedules: Vec<Schedule>,
    /// For each phase, whether threads share it.
    pub parallel: Vec<bool>,
}

/// A piece of a kernel. Threads wait for each other at the end of each.
pub(crate) enum Phase {
    Nest(Nest),
    Band(Band),
    Sort(Sort),
    TopK(TopK),
    CustomCall { call: CustomCall, inputs: Vec<BufferId>, outputs: Vec<BufferId> },
}

/// Sorts dense `[outer, length, inner]` arrays along their middle dimension.
pub(crate) struct Sort {
    pub inputs: Vec<BufferId>,
    pub outputs: Vec<BufferId>,
    pub dims: [i64; 3],
    pub comparator: ScalarFunction,
}

/// Finds the elements with the `k` greatest keys in each row of an array.
pub(crate) struct TopK {
    /// The formula for the key of the element at `row` and `column`, which is an integer.
    pub source: Nest,
    pub row: Var,
    pub column: Var,
    pub key: TermId,
    /// The element that has a key.
    pub element: ScalarFunction,
    /// Cheaper than the key. An element whose score is less than another's has a lesser key.
    pub score: TermId,
    pub k: i64,
    pub values: BufferId,
    pub positions: BufferId,
}

impl Program {
    /// Offers each nest to `prepare`, with its kernel. It may change the nest, and gives nests to
    /// run before it.
    pub(crate) fn prepare_nests<I: IntoIterator<Item = Nest>>(
        &mut self,
        mut prepare: impl FnMut(&Kernel, &mut Nest, &mut Buffers) -> I,
    ) {
        for kernel in kernels_mut(&mut self.steps) {
            for mut phase in std::mem::take(&mut kernel.phases) {
                if let Phase::Nest(nest) = &mut phase {
                    let earlier = prepare(kernel, nest, &mut self.buffers);
                    kernel.phases.extend(earlier.into_iter().map(Phase::Nest));
                }
                kernel.phases.push(phase);
            }
        }
    }
}

impl TopK {
    /// The running list has to stay in registers.
    pub(crate) const MAX_K: usize = 64;
}

impl Kernel {
    pub(crate) fn new(path: RegionPath) -> Self {
        Self { path, ..Self::default() }
    }

    /// Whether it uses either of Winograd's algorithms.
    pub(crate) fn is_winograd(&self) -> bool {
        self.has_tiles || self.phases.iter().flat_map(Phase::nests).any(|it| it.pairs().is_some())
    }

    pub(crate) fn places(&self) -> impl Iterator<Item = (RegionPath, Inst)> {
        self.insts.iter().map(|&inst| (self.path.clone(), inst))
    }

    pub(crate) fn hints(&self) -> impl Iterator<Item = BufferId> {
        self.schedules.iter().filter_map(|schedule| schedule.direction)
    }
}

impl Phase {
    pub(crate) fn into_nest(self) -> Option<Nest> {
        match self {
            Self::Nest(nest) => Some(nest),
            _ => None,
        }
    }

    /// How many times each of [`Self::nests`] runs.
    pub(crate) fn repeats(&self) -> Vec<i64> {
        match self {
            Self::Band(band) => band.repeats(),
            _ => vec![1; self.nests().len()],
        }
    }

    /// Roughly how many comparisons a sort or a top-k makes.
    pub(crate) fn comparisons(&self) -> i64 {
        match self {
            Self::Sort(sort) => sort.dims.iter().product::<i64>() * i64::from(sort.dims[1].ilog2()),
            Self::TopK(top) => top.row.extent * top.column.extent,
            _ => 0,
        }
    }

    pub(crate) fn flops(&self) -> u64 {
        let nests = self.nests().into_iter().zip(self.repeats());
        let each = nests.map(|(nest, repeats)| nest.flops().saturating_mul(repeats as u64));
        each.fold(self.comparisons() as u64, u64::saturating_add)
    }

    fn buffers_mut(&mut self) -> Vec<&mut BufferId> {
        match self {
            Self::Sort(Sort { inputs, outputs, .. }) | Self::CustomCall { inputs, outputs, .. } => {
                inputs.iter_mut().chain(outputs).collect()
            }
            Self::TopK(top) => {
                let inputs = top.source.accesses_mut().map(|access| &mut access.buffer);
                inputs.chain([&mut top.values, &mut top.positions]).collect()
            }
            _ => {
                let accesses = self.nests_mut().into_iter().flat_map(Nest::accesses_mut);
                accesses.map(|access| &mut access.buffer).collect()
            }
        }
    }

    pub(crate) fn nests(&self) -> Vec<&Nest> {
        match self {
            Self::Nest(nest) => vec![nest],
            Self::Band(band) => band.nests(),
            _ => Vec::new(),
        }
    }

    pub(crate) fn nests_mut(&mut self) -> Vec<&mut Nest> {
        match self {
            Self::Nest(nest) => vec![nest],
            Self::Band(band) => band.nests_mut(),
            _ => Vec::new(),
        }
    }

    pub(crate) fn reads(&self) -> Vec<BufferId> {
        match self {
            Self::Sort(Sort { inputs, .. }) | Self::CustomCall { inputs, .. } => inputs.clone(),
            Self::TopK(top) => top.source.reads().collect(),
            _ => self.nests().into_iter().flat_map(Nest::reads).collect(),
        }
    }

    pub(crate) fn writes(&self) -> Vec<BufferId> {
        match self {
            Self::Sort(Sort { outputs, .. }) | Self::CustomCall { outputs, .. } => outputs.clone(),
            Self::TopK(top) => vec![top.values, top.positions],
            _ => self.nests().iter().flat_map(|nest| &nest.stores).map(|s| s.to.buffer).collect(),
        }
    }

    /// Each buffer that it reads or writes, once, in the order of first use.
    pub(crate) fn buffers(&self) -> Vec<BufferId> {
        distinct([self.reads(), self.writes()].concat())
    }
}

impl Step {
    pub(crate) fn blocks(&self) -> Vec<&Vec<Step>> {
        match self {
            Self::While { condition, body, .. } => vec![condition, body],
            Self::Conditional { branches, .. } => branches.iter().collect(),
            _ => Vec::new(),
        }
    }

    pub(crate) fn blocks_mut(&mut self) -> Vec<&mut Vec<Step>> {
        match self {
            Self::While { condition, body, .. } => vec![condition, body],
            Self::Conditional { branches, .. } => branches.iter_mut().collect(),
            _ => Vec::new(),
        }
    }

    /// Replaces buffers in this step itself.
    pub(crate) fn rename_buffers(&mut self, names: &FxHashMap<BufferId, BufferId>) {
        let buffers = match self {
            Self::Run(kernel) => kernel.phases.iter_mut().flat_map(Phase::buffers_mut).collect(),
            Self::Copy { from, to } => vec![from, to],
            Self::While { proceed: buffer, .. } | Self::Conditional { selector: buffer, .. } => {
                vec![buffer]
            }
        };
        buffers.into_iter().for_each(|buffer| *buffer = *names.get(buffer).unwrap_or(buffer));
    }

    /// The buffers of this step itself, once for each phase that uses them.
    pub(crate) fn buffers(&self) -> Vec<BufferId> {
        match self {
            Self::Run(kernel) => kernel.phases.iter().flat_map(Phase::buffers).collect(),
            Self::Copy { from, to } => vec![*from, *to],
            Self::While { proceed: buffer, .. } | Self::Conditional { selector: buffer, .. } => {
                vec![*buffer]
            }
        }
    }
}

/// Every step at any depth, in the order of the text.
pub(crate) fn all_steps(steps: &[Step]) -> Vec<&Step> {
    let with_inner = |step| {
        let inner = Step::blocks(step).into_iter().flat_map(|block| all_steps(block));
        std::iter::once(step).chain(inner)
    };
    steps.iter().flat_map(with_inner).collect()
}

/// How many phases and other steps use each buffer.
pub(crate) fn count_users(steps: &[Step]) -> FxHashMap<BufferId, usize> {
    let mut users = FxHashMap::default();
    for buffer in all_steps(steps).into_iter().flat_map(Step::buffers) {
        *users.entry(buffer).or_default() += 1;
    }
    users
}

/// Visits every step at any depth, in the order of the text.
pub(crate) fn for_each_step(steps: &mut [Step], visit: &mut impl FnMut(&mut Step)) {
    for step in steps {
        visit(step);
        step.blocks_mut().into_iter().for_each(|block| for_each_step(block, visit));
    }
}

/// Every kernel at any depth, in the order of the text.
pub(crate) fn all_kernels<'a>(steps: &'a [Step]) -> Vec<&'a Kernel> {
    let kernel = |step: &'a Step| if let Step::Run(kernel) = step { Some(kernel) } else { None };
    all_steps(steps).into_iter().filter_map(kernel).collect()
}

pub(crate) fn kernels_mut(steps: &mut [Step]) -> Vec<&mut Kernel> {
    let mut kernels = Vec::new();
    for step in steps {
        match step {
            Step::Run(kernel) => kernels.push(kernel),
            step => kernels.extend(step.blocks_mut().into_iter().flat_map(|b| kernels_mut(b))),
        }
    }
    kernels
}

pub(crate) fn distinct<T: Copy + Eq + std::hash::Hash>(
    items: impl IntoIterator<Item = T>,
) -> Vec<T> {
    let mut seen = rustc_hash::FxHashSet::default();
    items.into_iter().filter(|&item| seen.insert(item)).collect()
}
