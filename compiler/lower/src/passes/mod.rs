//! The HLO passes that shape a program for the kernel generator.

mod concatenations;
mod fuse;
mod padding;
mod partial;
mod scans;

use firnc_base::{Pass, Pipeline, Result};
use firnc_hlo::{Computation, Module};

pub use fuse::{Boundary, fusion_boundaries};

/// The passes that [`crate::lower`] expects to have run, after those of `firnc-optimize`.
pub fn pipeline() -> Pipeline<Module> {
    let pass = |name, summary, transform: Transform| {
        Pass::new(name, summary, move |module: Module| {
            Ok(Module { entry: transform(&module.entry)?, ..module })
        })
    };
    let passes = vec![
        pass("explicit-padding", "Moves padding out of windows into pads", padding::run).required(),
        pass("block-scans", "Splits long scans into blocks that run side by side", scans::run),
        pass("partial-reductions", "Reduces large arrays row by row first", partial::run),
        pass("group-parts", "Splits concatenations of very many parts", concatenations::run),
        pass("fusion", "Groups operations that become one loop nest", fuse::run),
    ];
    Pipeline { name: "lower", passes }
}

type Transform = fn(&Computation) -> Result<Computation>;
