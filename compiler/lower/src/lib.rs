//! firnc's kernel generator and memory planner: HLO to loop IR.
//!
//! [`pipeline`] fuses the HLO. [`lower`] then goes one way through these stages:
//!
//! 1. `plan` gives every value a place, and turns every instruction into loop nests.
//! 2. `merge` and `updates` join nests, and `tabulate` shortens their formulas. `bytes`, `pairs`
//!    and `pack` prepare the factors of products.
//! 3. `band` makes neighbouring nests run in step where that keeps data in the cache.
//! 4. `turn` stores narrow arrays by columns, `schedule` tiles and vectorises each nest, and `pack`
//!    lays out its weights to match.
//! 5. `arena` places the temporary buffers.
//! 6. `emit` writes the loop IR.

mod arena;
mod band;
mod bytes;
mod classes;
mod emit;
mod formula;
mod index;
mod memory;
mod merge;
mod naming;
mod nest;
mod pack;
mod pairs;
mod passes;
mod plan;
mod program;
mod remainder;
mod report;
mod schedule;
mod tabulate;
mod turn;
mod updates;
mod winograd;
mod zeros;

pub use passes::{Boundary, fusion_boundaries, pipeline};
pub use program::{RegionPath, RegionStep};
pub use report::{Buffer, Kernel};
pub use schedule::Schedules;

use firnc_base::{Literal, Result, Target, ensure};
use firnc_hlo as hlo;
use firnc_loops as loops;
use program::{Program, all_kernels};
use std::collections::HashSet;

#[derive(Clone, Debug)]
pub struct Options {
    /// Whether convolutions and products may use Winograd's algorithms, which round differently.
    pub winograd: bool,
    /// Whether weights are laid out so that other batch sizes of the model can use the same copy.
    pub share_weights: bool,
    /// The CPUs of the object's other versions, which the weights must suit too.
    pub siblings: Vec<Target>,
    /// The constants of other versions. Equal ones use their memory from the start, which keeps the
    /// compiler's peak down.
    pub packed: HashSet<Literal>,
    /// How many threads the work is cut for. Any number can run it.
    pub threads: usize,
    /// Overrides for kernels, by name.
    pub schedules: Schedules,
    /// Which of each nest's schedules to take, counting from the one expected to be fastest. Tuning
    /// measures one rank after another.
    pub rank: usize,
}

impl Default for Options {
    fn default() -> Self {
        let (share_weights, siblings, packed, schedules) = Default::default();
        let (winograd, threads, rank) = (true, Self::DEFAULT_THREADS, 0);
        Self { winograd, share_weights, siblings, packed, threads, schedules, rank }
    }
}

impl Options {
    /// Work that is cut for two threads runs as fast as can be on one, and well on a dozen.
    pub const DEFAULT_THREADS: usize = 2;

    /// All that share the weights with `target`, itself among them.
    fn sharers<'a>(&'a self, target: &'a Target) -> Vec<&'a Target> {
        self.siblings.iter().chain([target]).collect()
    }

    /// For another CPU, another batch size or a part of the model. Schedules keep only their
    /// algorithm and threading, and their kernels need not exist.
    pub fn coarse(&self) -> Self {
        let mut options = self.clone();
        for request in &mut options.schedules.0 {
            request.nests.clear();
            request.winograd.take_if(|is_winograd| *is_winograd);
            request.is_optional = true;
        }
        options
    }
}

pub struct Lowered {
    pub module: loops::Module,
    /// One for each call in the entry function, in the order of the text.
    pub kernels: Vec<Kernel>,
    /// The contents of the arena.
    pub buffers: Vec<Buffer>,
}

/// Lowers a module that has been through [`pipeline`].
pub fn lower(module: &hlo::Module, target: &Target, options: &Options) -> Result<Lowered> {
    let program = &scheduled(&module.entry, target, options)?;
    let arena = arena::lay_out(program);
    ensure!(
        arena.bytes >> (8 * target.pointer_bytes - 1) == 0,
        "the model needs {} bytes of scratch memory, which is more than the target can address",
        arena.bytes
    );
    let kernels = report::kernels(program, &module.entry);
    let buffers = report::buffers(program, &arena, &kernels);
    let module = emit::module(&module.name, program, &arena, target);
    Ok(Lowered { module, kernels, buffers })
}

/// The kernels that `is_wanted` by name, each as a program on plain arrays. Its first function is
/// the one that [`lower`] gives the kernel, and its entry does nothing but call that and copy.
pub fn excerpts(
    hlo::Module { entry, .. }: &hlo::Module,
    target: &Target,
    options: &Options,
    is_wanted: impl Fn(&str) -> bool,
) -> Result<Vec<loops::Module>> {
    let program = scheduled(entry, target, options)?;
    let wanted = all_kernels(&program.steps).into_iter().filter(|kernel| is_wanted(&kernel.name));
    Ok(wanted.map(|kernel| emit::excerpt(&program, kernel, entry, target)).collect())
}

fn scheduled(entry: &hlo::Computation, target: &Target, options: &Options) -> Result<Program> {
    let mut program = kernels(entry, target, options)?;
    turn::narrow_arrays(&mut program, target, options);
    arena::overwrite_dying_operands(&mut program);
    schedule::assign(&mut program, target, options)?;
    Ok(program)
}

/// Forms the kernels. A request for another algorithm names a kernel as it is without that request,
/// so then they are formed twice.
fn kernels(entry: &hlo::Computation, target: &Target, options: &Options) -> Result<Program> {
    let form = |direct: &[plan::Place]| -> Result<Program> {
        let mut program = plan::plan(entry, options, direct)?;
        merge::nests(&mut program);
        updates::inline(&mut program);
        tabulate::formulas(&mut program, target);
        bytes::multiply_by_words(&mut program, target);
        let scaled = pairs::scale_columns(&mut program, target, options, direct);
        pack::pack_computed_operands(&mut program, target);
        band::form(&mut program, target, options.threads);
        pairs::scale_rows(&mut program, &scaled, target, options.threads);
        if !options.share_weights {
            remainder::split_columns(&mut program);
        }
        naming::name_kernels(&mut program, entry);
        Ok(program)
    };
    let program = form(&[])?;
    let kernels = options.schedules.to_make_direct(&all_kernels(&program.steps))?;
    let direct: Vec<_> = kernels.into_iter().flat_map(program::Kernel::places).collect();
    if direct.is_empty() { Ok(program) } else { form(&direct) }
}
