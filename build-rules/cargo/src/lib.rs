//! Compiles a model with the `firnc` command from a build script, and links it into the crate.
//!
//! ```no_run
//! // build.rs
//! firnc_build::Build::new("digits", "graph.pbtxt").config("config.pbtxt").compile();
//! ```
//!
//! That writes `$OUT_DIR/digits.rs`, for the crate to `include!` in a module of its own. It defines
//! a `Model` with a typed array for each tensor, and a safe `run`.
//!
//! The command is `$FIRNC`, or else the `firnc` on the `PATH`. This crate does not link LLVM.

mod depfile;
mod triple;

use std::env;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::Command;

/// One model, and how to compile it. Paths start at the package's folder.
#[derive(Clone, Debug)]
pub struct Build {
    name: String,
    flags: Vec<OsString>,
    dump: bool,
}

impl Build {
    /// `graph` is a GraphDef, a SavedModel's folder or HLO text. `name` names the outputs.
    pub fn new(name: &str, graph: impl AsRef<Path>) -> Self {
        Self { name: name.into(), flags: vec![joined("--graph", graph.as_ref())], dump: false }
    }

    /// The tf2xla config, which names the feeds, fetches and variables.
    pub fn config(&mut self, file: impl AsRef<Path>) -> &mut Self {
        self.flag(joined("--config", file.as_ref()))
    }

    /// The CPUs to make code for. The best that fits is picked at run time.
    pub fn target_cpus<'a>(&mut self, cpus: impl IntoIterator<Item = &'a str>) -> &mut Self {
        self.flag(joined("--target_cpu", Vec::from_iter(cpus).join(",")))
    }

    /// The sizes to compile an open leading dimension for.
    pub fn batch_sizes(&mut self, sizes: impl IntoIterator<Item = usize>) -> &mut Self {
        let sizes = Vec::from_iter(sizes.into_iter().map(|size| size.to_string()));
        self.flag(joined("--batch_sizes", sizes.join(",")))
    }

    /// The body of a custom call, of an op type or of a node.
    pub fn custom_kernel(&mut self, target: &str, file: impl AsRef<Path>) -> &mut Self {
        self.flag(joined("--custom_kernel", joined(target, file.as_ref())))
    }

    /// A kernel to use in place of the generated one with this name.
    pub fn replace_kernel(&mut self, name: &str, file: impl AsRef<Path>) -> &mut Self {
        self.flag(joined("--replace_kernel", joined(name, file.as_ref())))
    }

    /// Schedules for named kernels, as `firnc tune` writes them.
    pub fn schedule(&mut self, file: impl AsRef<Path>) -> &mut Self {
        self.flag(joined("--schedule", file.as_ref()))
    }

    /// Whether to write every stage into `$OUT_DIR/NAME.dump`. `XLA_FLAGS` works too.
    pub fn dump(&mut self, dump: bool) -> &mut Self {
        self.dump = dump;
        self
    }

    /// Any other flag of `firnc compile`. It wins over those that this crate chooses.
    pub fn flag(&mut self, flag: impl Into<OsString>) -> &mut Self {
        self.flags.push(flag.into());
        self
    }

    /// Compiles and links the model, and tells Cargo when to do so again. On failure it prints
    /// firnc's message and ends the build script.
    pub fn compile(&self) {
        if let Err(message) = self.try_compile() {
            eprintln!("{message}");
            std::process::exit(1);
        }
    }

    fn try_compile(&self) -> Result<(), Box<dyn std::error::Error>> {
        println!("cargo::rerun-if-env-changed=FIRNC");
        println!("cargo::rerun-if-env-changed=XLA_FLAGS");
        let mut command = self.command()?;
        let program = command.get_program().display().to_string();
        let output = command.output().map_err(|cause| {
            format!("cannot run `{program}`: {cause}; put firnc on the PATH, or set FIRNC to it")
        })?;
        let said = String::from_utf8_lossy(&output.stderr);
        if !output.status.success() {
            return Err(format!("{said}firnc could not compile `{}`", self.name).into());
        }
        // Cargo hides whatever else a build script prints.
        for line in String::from_utf8_lossy(&output.stdout).lines().chain(said.lines()) {
            println!("cargo::warning={line}");
        }
        if self.dump {
            println!("cargo::warning=the dumps are in {}", self.output("dump")?.display());
        }
        for input in depfile::inputs(&std::fs::read_to_string(self.output("d")?)?) {
            println!("cargo::rerun-if-changed={input}");
        }
        let library = format!("firnc_{}", self.name);
        Ok(cc::Build::new().object(self.output("o")?).try_compile(&library)?)
    }

    fn command(&self) -> Result<Command, String> {
        let mut command = Command::new(env::var_os("FIRNC").unwrap_or("firnc".into()));
        command.arg("compile");
        command.args([
            joined("--out_function_object", self.output("o")?),
            joined("--out_rust", self.output("rs")?),
            joined("--out_depfile", self.output("d")?),
            joined("--out_header", self.output("h")?),
            joined("--entry_point", self.entry_point()?),
            joined("--dump_name", &self.name),
            joined("--target_triple", triple::for_llvm(&variable("TARGET")?)),
        ]);
        if self.dump {
            command.arg(joined("--xla_dump_to", self.output("dump")?));
        }
        command.args(&self.flags);
        Ok(command)
    }

    /// One program can hold several packages, and several versions of one, with models alike named.
    fn entry_point(&self) -> Result<String, String> {
        let (package, version) = (variable("CARGO_PKG_NAME")?, variable("CARGO_PKG_VERSION")?);
        let name = format!("firnc_{package}_{version}__{}", self.name);
        Ok(name.replace(|c: char| !c.is_ascii_alphanumeric(), "_"))
    }

    fn output(&self, extension: &str) -> Result<PathBuf, String> {
        Ok(Path::new(&variable("OUT_DIR")?).join(format!("{}.{extension}", self.name)))
    }
}

fn variable(name: &str) -> Result<String, String> {
    env::var(name).map_err(|cause| format!("{name}: {cause}; call this from a build script"))
}

/// `NAME=VALUE`
fn joined(name: &str, value: impl AsRef<OsStr>) -> OsString {
    OsString::from_iter([name.as_ref(), "=".as_ref(), value.as_ref()])
}
