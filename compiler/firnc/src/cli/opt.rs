//! `firnc opt`.

use super::Extension;
use super::setup::CompilerFlags;
use super::table::table;
use crate::Compiler;
use crate::compiler::no_such_pass;
use crate::files::{extension, print, write_with};
use crate::passes::{IMPORT, LOWER};
use crate::text::{Detail, Text};
use firnc_base::{Pass, Pipeline, Result, ensure, error};
use std::path::{Path, PathBuf};

/// Run chosen passes on HLO or loop IR text
#[derive(clap::Args)]
#[command(rename_all = "snake_case")]
pub(super) struct Opt {
    /// Loop IR if its name ends in .loops, and otherwise HLO
    #[arg(required_unless_present = "list_passes")]
    file: Option<PathBuf>,
    /// The passes to run, in this order. With none the file is only checked and printed
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    passes: Vec<String>,
    /// List the passes, in the order in which the compiler runs them
    #[arg(long)]
    list_passes: bool,
    /// Write the result to this file, instead of standard output
    #[arg(long, short, value_name = "FILE")]
    out: Option<PathBuf>,
    #[command(flatten)]
    flags: CompilerFlags,
}

impl Opt {
    pub(super) fn run(self, extend: Extension) -> Result<()> {
        let compiler = self.flags.native(extend)?;
        compiler.progress.finish();
        let hlo = compiler.hlo_pipelines();
        let loops = compiler.loops_pipelines(&compiler.machine.target());
        match self.file.as_deref().filter(|_| !self.list_passes) {
            Some(file) if extension(file) == "loops" => self.transform(&compiler, file, &loops),
            Some(file) if file.is_dir() || matches!(extension(file).as_str(), "pb" | "pbtxt") => {
                Err(error!("{}: `opt` takes HLO or loop IR, not a graph", file.display()).help(
                    "`firnc compile` dumps both with --xla_dump_to=DIR --xla_dump_large_constants",
                ))
            }
            Some(file) => self.transform(&compiler, file, &hlo),
            None => print(table(["pass", "pipeline", "summary"], rows(&hlo).chain(rows(&loops)))),
        }
    }

    fn transform<M: Text>(
        &self,
        compiler: &Compiler,
        file: &Path,
        pipelines: &[Pipeline<M>],
    ) -> Result<()> {
        let find = |name: &String| {
            let mut passes = pipelines.iter().flat_map(|pipeline| &pipeline.passes);
            let pass = passes.find(|pass| pass.name == *name);
            let mut known = compiler.places();
            known.retain(|place| place != IMPORT && place != LOWER);
            ensure!(pass.is_some() || !known.contains(name), "`{name}` is a pass on the other IR");
            pass.ok_or_else(|| no_such_pass(name, &known))
        };
        let passes = self.passes.iter().map(find).collect::<Result<Vec<_>>>()?;
        let module = passes.iter().try_fold(M::read(file)?, |module, pass| pass.run(module))?;
        let text = module.text(Detail::FULL);
        match &self.out {
            Some(path) => write_with(path, |out| Ok(write!(out, "{text}")?)),
            None => print(text),
        }
    }
}

fn rows<M>(pipelines: &[Pipeline<M>]) -> impl Iterator<Item = [String; 3]> {
    pipelines.iter().flat_map(|pipeline| {
        pipeline.passes.iter().map(|Pass { name, summary, required, .. }| {
            let note = if *required { " (required)" } else { "" };
            [name.clone(), pipeline.name.into(), format!("{summary}{note}")]
        })
    })
}
