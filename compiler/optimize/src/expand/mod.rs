//! The required passes. Each takes away something that code generation need then know nothing of.

mod complex;
mod complex_maths;
mod empty;
mod fusions;
mod halves;
mod products;

pub(crate) use complex::complex;
pub(crate) use empty::remove_empty;
pub(crate) use fusions::inline_fusions;
pub(crate) use halves::halves;
pub(crate) use products::round_products;

use firnc_hlo::{Computation, Instruction};

/// Whether an instruction at any depth passes `test`.
fn contains(computation: &Computation, test: &dyn Fn(&Instruction) -> bool) -> bool {
    computation.insts().map(|inst| &computation[inst]).any(|instruction| {
        test(instruction) || instruction.op.regions().iter().any(|region| contains(region, test))
    })
}
