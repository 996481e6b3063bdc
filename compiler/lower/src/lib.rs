//! firnc's kernel generator and memory planner: HLO to loop IR.
//!
//! [`pipeline`] fuses the HLO. [`lower`] then goes one way through these stages:
//!
//! 1. `plan` gives every value a place, and turns every instruction into loop nests.
//! 2. `band` makes neighbouring nests run in step where that keeps data in the cache.
//! 3. `schedule` tiles and vectorises each nest, and `pack` lays out its weights to match.
//! 4. `arena` places the temporary buffers.
//! 5. `emit` writes the loop IR.

mod arena;
mod band;
mod classes;
mod emit;
mod index;
mod memory;
mod nest;
mod pack;
mod passes;
mod plan;
mod program;
mod report;
mod schedule;
mod winograd;

pub use passes::{Boundary, fusion_boundaries, pipeline};
pub use report::{Buffer, Kernel};

use firnc_base::{Result, Target, ensure};
use firnc_hlo as hlo;
use firnc_loops as loops;

#[derive(Clone, Debug)]
pub struct Options {
    /// Whether convolutions may use Winograd's algorithm, which rounds differently.
    pub winograd: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self { winograd: true }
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
    let mut program = plan::plan(&module.entry, options)?;
    pack::pack_computed_operands(&mut program, target);
    band::form(&mut program, target);
    arena::overwrite_dying_operands(&mut program);
    schedule::assign(&mut program, target);
    let arena = arena::lay_out(&program);
    ensure!(
        arena.bytes >> (8 * target.pointer_bytes - 1) == 0,
        "the model needs {} bytes of scratch memory, which is more than the target can address",
        arena.bytes
    );
    let kernels = report::kernels(&program, &module.entry);
    let buffers = report::buffers(&program, &arena, &kernels);
    let module = emit::module(&module.name, &program, &arena, &kernels, target);
    Ok(Lowered { module, kernels, buffers })
}
