//! Runs real AArch64 code under QEMU, where LLVM's other back end and its instructions are tried.

use firnc_base::{Context, Literal, Result, Shape, Unobserved, ensure};
use firnc_llvm::{Entry, Machine, Memory, Program};
use firnc_loops::{Access, Module};
use std::fs;
use std::process::Command;
use tempfile::TempDir;

/// Its name in a case.
pub(crate) const TARGET: &str = "qemu-aarch64";

pub(crate) fn machine() -> Result<Machine> {
    Machine::new("aarch64-linux-gnu", "", "")
}

/// A module that is linked with `emulate.c`.
pub(crate) struct Emulated {
    folder: TempDir,
    results: Vec<Shape>,
    memory: Memory,
}

impl Emulated {
    pub(crate) fn new(machine: &Machine, module: Module) -> Result<Self> {
        let results = module.ports(Access::Out).cloned().collect();
        let versions = vec![firnc_loops::pipeline(&machine.target()).run(module, &mut Unobserved)?];
        let this = Self { folder: TempDir::new()?, results, memory: Memory::of(&versions, &[]) };
        let entry = Entry { name: "entry".into(), versions, description: String::new() };
        let object = Program::new(machine, vec![entry], Vec::new())?.object()?;
        this.write("entry.o", object.to_bytes())?;
        this.write("abi.h", firnc_abi::C_DECLARATIONS)?;
        this.write("main.c", include_str!("emulate.c"))?;
        this.execute(Command::new("aarch64-linux-gnu-gcc").args(["-static", "main.c", "entry.o"]))?;
        Ok(this)
    }

    pub(crate) fn run(&self, arguments: &[Literal], workers: usize) -> Result<Vec<Literal>> {
        self.write("arguments", Vec::from_iter(arguments.iter().map(Literal::bytes)).concat())?;
        let scratch = self.memory.scratch_bytes + (workers - 1) * self.memory.worker_bytes;
        let shapes = arguments.iter().map(Literal::shape).chain(&self.results);
        let numbers =
            [workers, scratch, arguments.len()].into_iter().chain(shapes.map(Shape::bytes));
        let output =
            self.execute(Command::new(TARGET).arg("a.out").args(numbers.map(|n| n.to_string())))?;
        let mut rest = &output[..];
        let literal = |shape: &Shape| {
            let bytes = rest.split_off(..shape.bytes()).expect("every result is written");
            Literal::from_bytes(shape.clone(), bytes)
        };
        Ok(self.results.iter().map(literal).collect())
    }

    fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> Result<()> {
        Ok(fs::write(self.folder.path().join(name), contents)?)
    }

    fn execute(&self, command: &mut Command) -> Result<Vec<u8>> {
        let name = command.get_program().display().to_string();
        let output = command.current_dir(&self.folder).output().at(|| &name)?;
        let complaint = String::from_utf8_lossy(&output.stderr);
        ensure!(output.status.success(), "{name}: {}\n{complaint}", output.status);
        Ok(output.stdout)
    }
}
