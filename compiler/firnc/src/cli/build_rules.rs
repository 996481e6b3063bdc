//! The flags of `firnc compile` that exist for build systems.

use crate::emit::{depfile, programs, rust};
use crate::files::{self, Outputs, create_folder};
use crate::{ClassName, Compiler, Interface};
use firnc_base::{Result, error};
use std::path::{Path, PathBuf};

#[derive(clap::Args)]
#[command(rename_all = "snake_case", next_help_heading = "For build systems")]
pub(super) struct BuildFlags {
    /// A rule in Make's syntax that names every file that was read, and firnc itself
    #[arg(long, value_name = "FILE")]
    out_depfile: Option<PathBuf>,
    /// A C++ program that runs the model and checks that its results repeat
    #[arg(long, value_name = "FILE", requires = "cpp_class")]
    out_test_program: Option<PathBuf>,
    /// A C++ program that times the model
    #[arg(long, value_name = "FILE", requires = "cpp_class")]
    out_benchmark_program: Option<PathBuf>,
    /// A safe Rust wrapper for the object
    #[arg(long, value_name = "FILE")]
    out_rust: Option<PathBuf>,
    /// Make this folder, and write dumps there whatever folder --xla_dump_to names
    #[arg(long, value_name = "DIR")]
    declared_dump_dir: Option<String>,
    /// The module's name in dumps, so that several models can share a folder
    #[arg(long, value_name = "NAME")]
    dump_name: Option<String>,
}

impl BuildFlags {
    /// A sandbox throws away whatever is not a declared output, so dumps are steered into one.
    pub(super) fn steer_dumps(&self, compiler: &mut Compiler) -> Result<()> {
        compiler.dump_name = self.dump_name.clone();
        let Some(declared) = &self.declared_dump_dir else { return Ok(()) };
        create_folder(Path::new(declared))?;
        let asked = compiler.flags.xla_dump_to.as_mut().filter(|to| !["", "-"].contains(&&to[..]));
        if let Some(asked) = asked.filter(|asked| *asked != declared) {
            eprintln!("note: the dumps are in {declared}, since the build would not keep {asked}");
            asked.clone_from(declared);
        }
        Ok(())
    }

    pub(super) fn write_sources(
        &self,
        interface: &Interface,
        class: Option<&ClassName>,
        header: Option<&Path>,
        outputs: &mut Outputs,
    ) -> Result<()> {
        for (path, template) in [
            (&self.out_test_program, programs::TEST),
            (&self.out_benchmark_program, programs::BENCHMARK),
        ] {
            let Some((path, class)) = path.as_ref().zip(class) else { continue };
            let no_header = || error!("{} needs a header", path.display()).help("add --out_header");
            let header = files::way_from(path, header.ok_or_else(no_header)?)?;
            outputs.add(path, programs::source(template, class, &header)?)?;
        }
        self.out_rust.iter().try_for_each(|path| outputs.add(path, rust::module(interface)))
    }

    /// Call this last. Ninja refuses a target that it was not told of, so the rule's targets are
    /// those of `usual` that there are, and the other outputs only if there are none.
    pub(super) fn write_depfile(
        &self,
        usual: [Option<&Path>; 2],
        outputs: &mut Outputs,
    ) -> Result<()> {
        let Some(path) = &self.out_depfile else { return Ok(()) };
        let mut inputs = files::read_so_far();
        inputs.insert(std::env::current_exe()?);
        let is_target = |path: &&Path| usual == [None; 2] || usual.contains(&Some(path));
        let targets = outputs.names().filter(is_target);
        let rule = depfile::rule(targets, inputs.iter().map(PathBuf::as_path))?;
        outputs.add(path, rule)
    }
}
