//! The HLO passes that shape a program for the kernel generator.

mod concatenations;
mod fuse;
mod padding;
mod partial;
mod scans;

use firnc_base::{Pass, Pipeline, Result};
use firnc_hlo::{Builder, Computation, Inst, Module, Op, Value};
use rustc_hash::FxHashMap;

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

/// A computation that is being written again, instruction by instruction.
struct Rebuild<'a> {
    old: &'a Computation,
    new: Builder,
    values: FxHashMap<Value, Value>,
}

impl<'a> Rebuild<'a> {
    fn new(old: &'a Computation) -> Self {
        Self { old, new: Builder::new(), values: FxHashMap::default() }
    }

    fn map(&self, values: &[Value]) -> Vec<Value> {
        values.iter().map(|value| self.values[value]).collect()
    }

    fn replace(&mut self, inst: Inst, op: Op, operands: &[Value]) -> Result<()> {
        self.new.set_origin(self.old[inst].origin.clone());
        let new = self.new.push(op, operands)?;
        self.values.extend(self.old.values(inst).zip(self.new.values(new)));
        Ok(())
    }

    /// Keeps an instruction, and runs `transform` inside it if it is control flow.
    fn keep(&mut self, inst: Inst, transform: Transform) -> Result<()> {
        let mut op = self.old[inst].op.clone();
        if op.is_control_flow() {
            op = op.map_regions(|region| Ok(transform(region)?.into()))?;
        }
        self.replace(inst, op, &self.map(&self.old[inst].operands))
    }

    fn finish(self) -> Computation {
        let results = self.map(self.old.results());
        self.new.finish(results)
    }
}
