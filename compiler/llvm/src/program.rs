//! What goes into one object: entries, their versions, one copy of the weights, and users' code.

use crate::library::{Library, description_symbol, guests};
use crate::machine::Machine;
use crate::version::Version;
use crate::weights::WeightBlock;
use firnc_base::{Result, bail, ensure, error, is_c_identifier};
use firnc_loops::{Module, Op, Type};
use rustc_hash::FxHashSet;

/// Code reaches its data by 32-bit offsets, and the rest of the user's program needs room too.
const MAX_WEIGHT_BYTES: usize = 1920 << 20;

/// A function to export, with the signature of `firnc_abi::Entry`.
pub struct Entry {
    /// A C identifier.
    pub name: String,
    /// One for each of [`Machine::targets`], each after `firnc_loops::pipeline` for that target.
    pub versions: Vec<Module>,
    /// Exported as the C string `<name>_description`.
    pub description: String,
}

pub(crate) struct Export {
    pub(crate) name: String,
    pub(crate) versions: Vec<Version>,
    pub(crate) description: String,
}

impl Export {
    pub(crate) fn description_symbol(&self) -> String {
        description_symbol(&self.name)
    }
}

/// A program that is ready to become an object, LLVM IR or assembly.
pub struct Program {
    pub(crate) machine: Machine,
    pub(crate) exports: Vec<Export>,
    pub(crate) libraries: Vec<Library>,
    pub(crate) weights: WeightBlock,
}

impl Program {
    /// Equal constants are stored once, whichever entries and versions use them. With no entries
    /// the object is empty.
    pub fn new(machine: &Machine, entries: Vec<Entry>, libraries: Vec<Library>) -> Result<Self> {
        let mut weights = WeightBlock::default();
        let export = |Entry { name, versions, description }| {
            assert_eq!(versions.len(), machine.cpus.len(), "each target needs its version");
            let version = |(module, cpu)| {
                Version::new(&name, module, machine, cpu, guests(&libraries), &mut weights)
            };
            let mut all = Vec::from_iter(versions.into_iter().zip(&machine.cpus).rev());
            all.dedup_by(|(module, cpu), (next, _)| cpu.is_extra && module == next);
            let versions = all.into_iter().rev().map(version).collect();
            Export { name, versions, description }
        };
        let exports = entries.into_iter().map(export).collect();
        let program = Self { machine: machine.clone(), exports, libraries, weights };
        program.check()?;
        Ok(program)
    }

    /// The size of all constants in the object.
    pub fn weight_bytes(&self) -> usize {
        self.weights.bytes()
    }

    pub(crate) fn versions(&self) -> impl Iterator<Item = &Version> {
        self.exports.iter().flat_map(|export| &export.versions)
    }

    pub(crate) fn name(&self) -> &str {
        self.exports.first().map_or("empty", |export| &export.name)
    }

    pub(crate) fn weights_symbol(&self) -> String {
        format!("{}..weights", self.name())
    }

    fn check(&self) -> Result<()> {
        if self.weights.bytes() > MAX_WEIGHT_BYTES {
            let [has, limit] = [self.weights.bytes(), MAX_WEIGHT_BYTES].map(|bytes| bytes >> 20);
            let error = error!("the weights take {has} MiB, and an object holds {limit} MiB");
            return Err(error.help("feed the largest as arguments"));
        }
        let mut symbols = FxHashSet::default();
        for export in &self.exports {
            let name = &export.name;
            ensure!(is_c_identifier(name), "the entry point {name:?} is not a C identifier");
            for symbol in [name.clone(), export.description_symbol()] {
                ensure!(symbols.insert(symbol.clone()), "two entry points export `{symbol}`");
            }
        }
        self.versions().try_for_each(|version| self.check_version(version, &symbols))
    }

    fn check_version(&self, version: &Version, exported: &FxHashSet<String>) -> Result<()> {
        let triple = &self.machine.triple;
        let mut imports: Vec<_> = version.module.externs.iter().map(|c| &c.name).collect();
        let (mut largest, mut is_timed) = (version.layout.memory().scratch_bytes, false);
        for function in &version.module.functions {
            function.body.walk(&mut |instruction| match &instruction.op {
                Op::CustomCall(call) => imports.push(&call.target),
                op => is_timed |= *op == Op::Clock,
            });
            for ty in &function.types {
                if let Type::Buffer(shape, _) = ty {
                    largest = largest.max(shape.bytes());
                }
            }
        }
        if let Some(name) = imports.into_iter().find(|&name| exported.contains(name)) {
            bail!("the model calls `{name}`, which is also the name of its entry point");
        }
        ensure!(
            (largest as u64) < 1 << (8 * triple.pointer_bytes() - 1),
            "the model needs {largest} bytes in one piece, more than `{}` can address",
            triple.name
        );
        ensure!(
            !is_timed || triple.architecture.clock().is_some(),
            "`{}` has no clock that a profile could read",
            triple.name
        );
        Ok(())
    }
}
