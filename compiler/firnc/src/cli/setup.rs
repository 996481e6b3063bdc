//! The flags that subcommands share: which model, and how to compile it.

use super::own_kernels::OwnKernels;
use super::{Extension, warn};
use crate::compiler::{DEFAULT_ENTRY, Job, no_such_pass};
use crate::files::read;
use crate::input::Input;
use crate::model::Format;
use crate::progress::Progress;
use crate::{Compiler, Executable, ImportOptions, Model, XlaFlags, passes};
use firnc_base::{Context, Result, error};
use firnc_llvm::{Library, Machine};
use firnc_lower::Kernel;
use firnc_lower::Options;
use std::path::PathBuf;

#[derive(clap::Args)]
#[command(rename_all = "snake_case", next_help_heading = "Code generation")]
pub(super) struct CompilerFlags {
    /// The LLVM triple to compile for [default: this machine's]
    #[arg(long, value_name = "TRIPLE")]
    target_triple: Option<String>,
    /// A CPU's name, `native`, or a list to choose from at run time [default: any CPU for
    /// `compile`, and this one for other subcommands]
    #[arg(long, value_name = "CPU")]
    target_cpu: Option<String>,
    /// CPU features to add or remove, such as `+avx2,-fma`
    #[arg(long, value_name = "FEATURES", allow_hyphen_values = true)]
    target_features: Option<String>,
    /// Cut the work for this many threads. Any number can run it
    #[arg(long, value_name = "N", default_value_t = Options::DEFAULT_THREADS as u16, value_parser = clap::value_parser!(u16).range(1..=1024))]
    target_threads: u16,
    /// Compute convolutions and products directly, which is slower and rounds less
    #[arg(long)]
    no_winograd: bool,
    /// Add a pass NAME after the pass AFTER. COMMAND reads IR text and prints IR text
    #[arg(long, value_name = "NAME:AFTER:COMMAND")]
    add_pass: Vec<String>,
    #[command(flatten)]
    pub own_kernels: OwnKernels,
    #[command(flatten)]
    xla: XlaFlags,
}

impl CompilerFlags {
    /// A compiler that makes code for this very CPU, unless the flags name a target.
    pub(super) fn native(&self, extend: Extension) -> Result<Compiler> {
        self.compiler(if self.target_triple.is_some() { "" } else { "native" }, extend)
    }

    /// If the flags name a target: a compiler that is the same, but for this machine.
    pub(super) fn stand_in(&self, extend: Extension) -> Result<Option<Compiler>> {
        let target = [&self.target_triple, &self.target_cpu, &self.target_features];
        let is_named = target.iter().any(|flag| flag.is_some());
        is_named.then(|| self.for_machine(Machine::host(), extend)).transpose()
    }

    pub(super) fn compiler(&self, default_cpu: &str, extend: Extension) -> Result<Compiler> {
        let machine = Machine::new(
            self.target_triple.as_deref().unwrap_or_default(),
            self.target_cpu.as_deref().unwrap_or(default_cpu),
            self.target_features.as_deref().unwrap_or_default(),
        )?;
        let mut compiler = self.for_machine(machine, extend)?;
        let known = compiler.places();
        for name in self.xla.passes().filter(|name| !known.contains(name)) {
            warn(no_such_pass(name, &known));
        }
        compiler.progress = Progress::on_terminal();
        Ok(compiler)
    }

    fn for_machine(&self, machine: Machine, extend: Extension) -> Result<Compiler> {
        let mut compiler = Compiler::new(machine);
        compiler.options.winograd = !self.no_winograd;
        compiler.options.threads = self.target_threads.into();
        compiler.flags = self.xla.clone();
        self.own_kernels.give_to(&mut compiler)?;
        extend(&mut compiler)?;
        for pass in &self.add_pass {
            add_pass(&mut compiler, pass).at(|| "--add_pass")?;
        }
        Ok(compiler)
    }
}

fn add_pass(compiler: &mut Compiler, flag: &str) -> Result<()> {
    let malformed = || error!("`{flag}` is not NAME:AFTER:COMMAND");
    let &[name, after, command] = flag.splitn(3, ':').collect::<Vec<_>>().as_slice() else {
        return Err(malformed());
    };
    let words = shlex::split(command).filter(|words| !words.is_empty()).ok_or_else(malformed)?;
    match compiler.hlo_places().iter().any(|place| place == after) {
        true => compiler.add_hlo_pass(name, after, passes::filter(words)),
        false => compiler.add_loops_pass(name, after, passes::filter(words)),
    }
}

/// A model and the way to compile it.
#[derive(clap::Args)]
pub(super) struct Subject {
    /// A GraphDef, a SavedModel folder or HLO text; `run` and `bench` also take .loops, .ll, .o, .so
    #[arg(help_heading = None::<&str>)]
    pub model: PathBuf,
    #[command(flatten)]
    import: ImportOptions,
    #[command(flatten)]
    pub flags: CompilerFlags,
}

impl Subject {
    pub(super) fn model(&self, compiler: &Compiler) -> Result<Model> {
        compiler.progress.show("reading the model");
        compiler.load(&self.model, &self.import)
    }

    pub(super) fn executable(&self, compiler: &Compiler) -> Result<Executable> {
        compiler.progress.show("reading the model");
        match Format::of(&self.model, &self.import)? {
            Format::SharedLibrary => Executable::from_shared_library(&self.model),
            Format::Object => {
                Executable::from_object(&read(&self.model)?).at(|| self.model.display())
            }
            Format::Llvm => {
                let ir = Library::new(self.model.display().to_string(), read(&self.model)?);
                let object = firnc_llvm::compile_ir(&compiler.machine, &ir)?;
                Executable::from_object(&object).at(|| ir.name)
            }
            Format::TensorFlow | Format::Hlo | Format::Loops => {
                let (mut job, plan) =
                    Input::load(&self.model, &self.import, compiler)?.plan(compiler)?;
                job.generate(plan, DEFAULT_ENTRY)?.load()
            }
        }
    }

    /// The model after the passes on HLO, its kernels, and the job that made them.
    pub(super) fn kernels<'a>(
        &self,
        compiler: &'a Compiler,
    ) -> Result<(Model, Vec<Kernel>, Job<'a>)> {
        let model = self.model(compiler)?;
        let mut job = compiler.job(&model.module.name)?;
        let model = job.optimize(model)?;
        job.lower(&model, false).map(|plan| (model, plan.kernels, job))
    }
}
