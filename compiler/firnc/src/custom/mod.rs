//! Users' own kernels. Each stands behind a custom call, and joins the program at its own level: HLO
//! is inlined before the passes, loop IR becomes a function of the lowered module, and C and LLVM IR
//! are linked in before LLVM optimises.

mod clang;
mod declaration;
mod kernel;
mod provenance;
mod replace;
mod splice;
mod swap;

pub(crate) use declaration::Declaration;
pub(crate) use provenance::provenance;

use crate::Model;
use firnc_base::{Result, ensure, error};
use firnc_hlo::{Builder, Computation, CustomCall, Instruction, Op, Rebuild, Value};
use firnc_llvm::{Library, Machine};
use firnc_loops as loops;
use firnc_tensorflow::CustomOp;
use kernel::{Body, Kernel};
use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

#[derive(Default)]
pub(crate) struct UserKernels {
    /// By the custom call, op type, node or `extern` that each supplies.
    supplied: BTreeMap<String, Kernel>,
    /// By the generated kernel whose place each takes.
    replacements: BTreeMap<String, Kernel>,
}

impl UserKernels {
    pub(crate) fn supply(
        &mut self,
        target: &str,
        file: &Path,
        declared: Option<Declaration>,
        machine: &Machine,
    ) -> Result<()> {
        let kernel = self.read(target, file, declared, machine)?;
        self.supplied.insert(target.into(), kernel);
        Ok(())
    }

    pub(crate) fn add_replacement(
        &mut self,
        name: &str,
        file: &Path,
        declared: Option<Declaration>,
        machine: &Machine,
    ) -> Result<()> {
        let kernel = self.read(name, file, declared, machine)?;
        self.replacements.insert(name.into(), kernel);
        Ok(())
    }

    fn read(
        &self,
        name: &str,
        file: &Path,
        declared: Option<Declaration>,
        machine: &Machine,
    ) -> Result<Kernel> {
        let is_new = !self.supplied.contains_key(name) && !self.replacements.contains_key(name);
        ensure!(is_new, "`{name}` is given two kernels");
        let kernel = Kernel::read(name, file, declared, self.all().count(), machine)?;
        match self.all().find(|other| other.symbol == kernel.symbol && other.file != kernel.file) {
            Some(other) => {
                Err(error!("{} and {} both define `{}`", other.file, kernel.file, other.symbol))
            }
            None => Ok(kernel),
        }
    }

    pub(crate) fn has_replacements(&self) -> bool {
        !self.replacements.is_empty()
    }

    fn all(&self) -> impl Iterator<Item = &Kernel> {
        self.supplied.values().chain(self.replacements.values())
    }

    /// Any target may be an op type or a node, which only the importer can tell.
    pub(crate) fn custom_ops(&self) -> Vec<CustomOp> {
        let op = |(name, kernel): (&String, &Kernel)| CustomOp {
            name: name.clone(),
            results: kernel.shapes.iter().flat_map(|shapes| shapes.results.clone()).collect(),
        };
        self.supplied.iter().map(op).collect()
    }

    /// The code to link in. A file that holds several kernels is there once.
    pub(crate) fn libraries(&self) -> Vec<Library> {
        let mut seen = BTreeSet::new();
        let libraries = self.all().filter_map(Kernel::library);
        libraries.filter(|library| seen.insert(&library.bytes)).cloned().collect()
    }

    /// The most tasks that a kernel in LLVM IR has for the model's threads.
    pub(crate) fn max_workers(&self) -> usize {
        let own = |kernel: &Kernel| match kernel.body {
            Body::Program { max_workers, .. } => max_workers,
            _ => 1,
        };
        self.all().map(own).max().unwrap_or(1)
    }

    /// Whether the object itself has the C function `symbol`.
    pub(crate) fn defines(&self, symbol: &str) -> bool {
        self.all().any(|kernel| kernel.symbol == symbol)
    }

    /// Checks each custom call against its kernel, and ties the two together.
    pub(crate) fn bind(&self, models: &mut [Model]) -> Result<()> {
        if self.supplied.is_empty() {
            return Ok(());
        }
        self.check_wanted(models)?;
        for Model { module, .. } in models {
            module.entry = self.bind_calls(&module.entry, &[])?;
        }
        Ok(())
    }

    /// A kernel that nothing calls most likely has a mistyped target.
    fn check_wanted(&self, models: &[Model]) -> Result<()> {
        let mut wanted = BTreeSet::new();
        models.iter().for_each(|model| add_targets(&model.module.entry, &mut wanted));
        for kernel in self.all() {
            match &kernel.body {
                Body::Hlo(computation) => add_targets(computation, &mut wanted),
                Body::Loops(module) => {
                    self.check_outside_calls(module)?;
                    wanted.extend(outside_calls(module));
                }
                Body::Function { .. } | Body::Program { .. } => {}
            }
        }
        match self.supplied.keys().find(|target| !wanted.contains(target.as_str())) {
            None => Ok(()),
            Some(target) => Err(error!("nothing in the model calls the kernel for `{target}`")
                .help("name a custom call's target, an op type, a node, or an `extern`")
                .suggest(target, wanted)),
        }
    }

    /// Loop IR reaches outside code through the linker alone.
    pub(crate) fn check_outside_calls(&self, module: &loops::Module) -> Result<()> {
        for name in outside_calls(module) {
            let Some(kernel) = self.supplied.get(name) else { continue };
            ensure!(
                kernel.symbol == name && kernel.library().is_some(),
                "loop IR calls `{name}`, so {} must be C or LLVM IR with a function of that name",
                kernel.file
            );
        }
        Ok(())
    }

    /// `enclosing` are the targets whose HLO is being inlined.
    fn bind_calls(&self, computation: &Computation, enclosing: &[&str]) -> Result<Computation> {
        let mut rebuild = Rebuild::new(computation);
        for inst in computation.insts() {
            let instruction = &computation[inst];
            let operands = rebuild.map(&instruction.operands);
            match &instruction.op {
                Op::CustomCall(call) if self.supplied.contains_key(&call.target) => {
                    let new = rebuild.on_behalf_of(inst);
                    let results = self.bind_call(new, instruction, call, &operands, enclosing)?;
                    rebuild.define(computation.values(inst), results);
                }
                op => {
                    let bind = |region: &_| self.bind_calls(region, enclosing).map(Into::into);
                    let op = op.clone().map_regions(|region| bind(region.as_ref()))?;
                    rebuild.replace(inst, op, &operands)?;
                }
            }
        }
        Ok(rebuild.finish())
    }

    fn bind_call(
        &self,
        builder: &mut Builder,
        Instruction { origin, .. }: &Instruction,
        call: &CustomCall,
        operands: &[Value],
        enclosing: &[&str],
    ) -> Result<Vec<Value>> {
        let (target, kernel) = (call.target.as_str(), &self.supplied[&call.target]);
        ensure!(!enclosing.contains(&target), "{}: `{target}` calls itself", kernel.file);
        let caller = match origin {
            Some(node) => format!("the call of `{target}` at node `{node}`"),
            None => format!("the call of `{target}`"),
        };
        kernel.call(builder, &caller, call, operands, |body| {
            self.bind_calls(body, &[enclosing, &[target]].concat())
        })
    }
}

fn add_targets<'a>(computation: &'a Computation, targets: &mut BTreeSet<&'a str>) {
    for inst in computation.insts() {
        match &computation[inst].op {
            Op::CustomCall(call) => targets.extend([call.target.as_str()]),
            op => op.regions().into_iter().for_each(|region| add_targets(region, targets)),
        }
    }
}

fn outside_calls(module: &loops::Module) -> Vec<&str> {
    let mut names = Vec::from_iter(module.externs.iter().map(|callee| callee.name.as_str()));
    for function in &module.functions {
        function.body.walk(&mut |instruction| {
            if let loops::Op::CustomCall(call) = &instruction.op {
                names.push(&call.target);
            }
        });
    }
    names
}
