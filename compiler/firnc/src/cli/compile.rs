//! `firnc compile`, which is also what firnc does with no subcommand.

use super::Extension;
use super::arrays::warn_of_padding;
use super::build_rules::BuildFlags;
use super::setup::CompilerFlags;
use crate::compiler::{DEFAULT_ENTRY, Plan};
use crate::dump::proto::hlo_snapshot;
use crate::emit::{check_entry_point, library, python};
use crate::family::Family;
use crate::files::{Outputs, create_folder, print, way_from};
use crate::input::Input;
use crate::model::read_config;
use crate::{ClassName, Compiled, Compiler, ImportOptions};
use firnc_base::{Context, Result, ensure, error};
use firnc_llvm::{Machine, Stage, Weights};
use std::path::{Path, PathBuf};

/// Compile a model into an object file and a header
#[derive(clap::Args)]
#[command(rename_all = "snake_case")]
pub(super) struct Compile {
    /// The same as --graph
    #[arg(conflicts_with = "graph")]
    model: Option<PathBuf>,
    /// A GraphDef (text if it ends in .pbtxt), a SavedModel folder, HLO (.hlo, .txt) or .loops
    #[arg(long, visible_alias = "dir", value_name = "MODEL")]
    graph: Option<PathBuf>,
    /// The class to generate, such as myns::Model
    #[arg(long, value_name = "CLASS")]
    cpp_class: Option<ClassName>,
    /// The name of the C function [default: one made from the class]
    #[arg(long, value_name = "NAME", value_parser = check_entry_point)]
    entry_point: Option<String>,
    /// Print the nodes that the config fetches, and compile nothing
    #[arg(long, requires = "config")]
    dump_fetch_nodes: bool,
    /// With --batch_sizes: leave out the entry that takes any count, so that rows may be mixed
    #[arg(long, requires = "batch_sizes")]
    fixed_batches_only: bool,
    #[command(flatten)]
    import: ImportOptions,
    #[command(flatten)]
    out: Destinations,
    #[command(flatten)]
    flags: CompilerFlags,
    #[command(flatten)]
    build: BuildFlags,
    #[command(flatten)]
    inherited: Inherited,
}

#[derive(clap::Args)]
#[command(rename_all = "snake_case", next_help_heading = "Outputs")]
struct Destinations {
    /// The object, with code and weights [default: out_model.o]
    #[arg(long, value_name = "FILE")]
    out_function_object: Option<PathBuf>,
    /// The header, for C and C++ [default: out.h]
    #[arg(long, value_name = "FILE")]
    out_header: Option<PathBuf>,
    /// Makes the defaults PREFIX.o and PREFIX.h, and their folder
    #[arg(long, value_name = "PREFIX")]
    output_prefix: Option<PathBuf>,
    /// The whole program as optimised LLVM IR. This flag and the next five turn the defaults off
    #[arg(long, value_name = "FILE")]
    out_llvm_ir: Option<PathBuf>,
    /// The whole program as LLVM IR that names no CPU or system
    #[arg(long, value_name = "FILE")]
    out_portable_ir: Option<PathBuf>,
    /// The whole program as assembly
    #[arg(long, value_name = "FILE")]
    out_assembly: Option<PathBuf>,
    /// A shared library, linked by $CC
    #[arg(long, value_name = "FILE")]
    out_shared_library: Option<PathBuf>,
    /// A static library, made by $AR
    #[arg(long, value_name = "FILE")]
    out_static_library: Option<PathBuf>,
    /// A Python module that calls the shared library on NumPy arrays
    #[arg(long, value_name = "FILE")]
    out_python: Option<PathBuf>,
    /// An empty object, for build files that were written for tfcompile
    #[arg(long, value_name = "FILE")]
    out_metadata_object: Option<PathBuf>,
    /// An empty object, likewise
    #[arg(long, value_name = "FILE")]
    out_constant_buffers_object: Option<PathBuf>,
    /// The imported HLO, as XLA's HloSnapshot
    #[arg(long, value_name = "FILE")]
    out_session_module: Option<PathBuf>,
}

/// The flags of tfcompile and saved_model_cli that are only accepted, or only refused.
#[derive(clap::Args)]
#[command(rename_all = "snake_case")]
struct Inherited {
    #[arg(long, hide = true)]
    gen_name_to_index: bool,
    #[arg(long, hide = true)]
    gen_program_shape: bool,
    #[arg(long, hide = true)]
    debug_info: Option<String>,
    #[arg(long, hide = true)]
    debug_info_path_begin_marker: Option<String>,
    #[arg(long, hide = true)]
    mlir_components: Option<String>,
    #[arg(long, hide = true)]
    multithreading: Option<String>,
    #[arg(long, hide = true)]
    sanitize_abilists_dataflow: Option<String>,
    #[arg(long, hide = true)]
    experimental_quantize: bool,
    #[arg(long, hide = true)]
    sanitize_dataflow: bool,
    #[arg(long, hide = true)]
    use_xla_nanort_runtime: bool,
}

impl Inherited {
    fn check(&self) -> Result<()> {
        ensure!(
            !self.experimental_quantize,
            "--experimental_quantize is not supported: firnc computes in the graph's own types"
        );
        ensure!(!self.sanitize_dataflow, "--sanitize_dataflow is not supported");
        ensure!(
            !self.use_xla_nanort_runtime,
            "--use_xla_nanort_runtime is not supported: firnc's objects need no runtime"
        );
        Ok(())
    }
}

impl Compile {
    pub(super) fn run(mut self, extend: Extension) -> Result<()> {
        self.inherited.check()?;
        if let (true, Some(config)) = (self.dump_fetch_nodes, &self.import.config) {
            return print(firnc_tensorflow::fetch_nodes(&read_config(config)?)?.join(","));
        }
        let missing = || error!("there is no model to compile").help("name one with --graph=FILE");
        let path = self.graph.take().or(self.model.take()).ok_or_else(missing)?;
        self.out.fill_in_defaults();
        let entry = self.entry()?;
        let mut compiler = self.flags.compiler("", extend)?;
        self.build.steer_dumps(&mut compiler)?;

        compiler.progress.show("reading the model");
        let (input, family) =
            Family::load(&path, &self.import, !self.fixed_batches_only, &mut compiler)?;
        self.out.output_prefix.iter().flat_map(|it| it.parent()).try_for_each(create_folder)?;
        let mut outputs = Outputs::sparing_inputs();
        if let Some(path) = &self.out.out_session_module {
            let Input::Hlo(model) = &input else {
                return Err(error!("--out_session_module needs HLO, not loop IR"));
            };
            outputs.add(path, hlo_snapshot(&model.module))?;
        }
        let (mut job, mut plan) = input.plan(&compiler)?;
        family.join(&mut plan, &compiler)?;
        if let Some(path) = &self.out.out_portable_ir {
            let program = portable(&compiler, &plan, &entry)?;
            outputs.add_with(path, |out| {
                program.write_ir(Stage::Unoptimized, Weights::Included, out)
            })?;
        }
        let compiled = job.generate(plan, &entry)?;
        compiler.progress.show("writing");
        self.write(&compiled, &compiler.machine, &mut outputs)?;
        let usual = [self.out.out_header.as_deref(), self.out.out_function_object.as_deref()];
        self.build.write_depfile(usual, &mut outputs)?;
        compiler.progress.finish();
        warn_of_padding(&compiled.interface.signature.results);
        outputs.commit()
    }

    fn entry(&self) -> Result<String> {
        match (&self.entry_point, &self.cpp_class, &self.out.out_header) {
            (Some(entry), ..) => Ok(entry.clone()),
            (None, Some(class), _) => Ok(class.entry_point()),
            (None, None, None) => Ok(DEFAULT_ENTRY.into()),
            (None, None, Some(_)) => Err(error!("the header needs a name for the model").help(
                "add --cpp_class=myns::Model, or --entry_point=NAME for a header that is only C",
            )),
        }
    }

    fn write(&self, compiled: &Compiled, machine: &Machine, outputs: &mut Outputs) -> Result<()> {
        let (out, Compiled { interface, program, object, .. }) = (&self.out, compiled);
        if let Some(path) = &out.out_header {
            outputs.add(path, compiled.header(self.cpp_class.as_ref())?)?;
        }
        if let Some(path) = &out.out_function_object {
            outputs.add_with(path, |out| Ok(object.write_to(out)?))?;
        }
        for path in out.out_metadata_object.iter().chain(&out.out_constant_buffers_object) {
            let empty = firnc_llvm::Program::new(machine, Vec::new(), Vec::new())?;
            outputs.add(path, empty.object()?.to_bytes())?;
        }
        if let Some(path) = &out.out_llvm_ir {
            outputs
                .add_with(path, |out| program.write_ir(Stage::Optimized, Weights::Included, out))?;
        }
        if let Some(path) = &out.out_assembly {
            outputs.add_with(path, |out| program.write_assembly(Weights::Included, out))?;
        }
        if let Some(path) = &out.out_shared_library {
            outputs.add(path, library::shared(machine, object).at(|| path.display())?)?;
        }
        if let Some(path) = &out.out_static_library {
            outputs.add(path, library::archive(machine, object).at(|| path.display())?)?;
        }
        if let Some(path) = &out.out_python {
            outputs.add(path, python::module(interface, &out.library_from(path)?))?;
        }
        self.build.write_sources(
            interface,
            self.cpp_class.as_ref(),
            out.out_header.as_deref(),
            outputs,
        )
    }
}

impl Destinations {
    fn fill_in_defaults(&mut self) {
        let others = [
            &self.out_llvm_ir,
            &self.out_portable_ir,
            &self.out_assembly,
            &self.out_shared_library,
            &self.out_static_library,
            &self.out_python,
        ];
        let [object, header] = match &self.output_prefix {
            Some(prefix) => ["o", "h"].map(|extension| prefix.with_added_extension(extension)),
            None if others.iter().all(|other| other.is_none()) => {
                ["out_model.o", "out.h"].map(PathBuf::from)
            }
            None => return,
        };
        self.out_function_object.get_or_insert(object);
        self.out_header.get_or_insert(header);
    }

    /// The way from a Python module's folder to its library, so that the two can move together.
    fn library_from(&self, module: &Path) -> Result<String> {
        let name = module.file_stem().unwrap_or_default().to_string_lossy();
        let usual = module.with_file_name(format!("lib{name}.so"));
        let library = std::path::absolute(self.out_shared_library.as_ref().unwrap_or(&usual))?;
        let module = std::path::absolute(module)?;
        if library == module.with_extension("so") {
            return Err(error!("Python would import {name}.so in place of the module beside it")
                .help(format!("use --out_shared_library={}", usual.display())));
        }
        way_from(&module, &library)
    }
}

/// The last version asks the least of a CPU, and the header allows for its scratch memory.
fn portable(compiler: &Compiler, plan: &Plan, entry: &str) -> Result<firnc_llvm::Program> {
    let last = |plan: &Plan| Plan {
        counters: plan.counters.clone(),
        member: plan.member.clone(),
        ..Plan::of(plan.signature.clone(), Vec::from_iter(plan.versions.last().cloned()))
    };
    let plan = Plan { others: plan.others.iter().map(last).collect(), ..last(plan) };
    Ok(compiler.side_job().on(&Machine::portable()).link(plan, entry)?.1)
}
