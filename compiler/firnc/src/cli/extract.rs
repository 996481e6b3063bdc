//! `firnc extract`.

use super::Extension;
use super::arrays::Arguments;
use super::setup::Subject;
use crate::compiler::Plan;
use crate::custom::provenance;
use crate::files::{Outputs, create_folder};
use crate::kernels::{cut, find, observe};
use crate::npy;
use crate::text::{Detail, Text};
use firnc_base::Result;
use firnc_llvm::{Stage, Weights};
use std::path::PathBuf;

/// Write one kernel as HLO, loop IR and LLVM IR, with the arrays that it sees and gives
#[derive(clap::Args)]
#[command(rename_all = "snake_case")]
pub(super) struct Extract {
    /// A name from `firnc kernels`
    #[arg(long, value_name = "NAME")]
    kernel: String,
    /// The folder for kernel.hlo, kernel.loops, kernel.ll, arg0.npy... and result0.npy...
    #[arg(long, value_name = "DIR")]
    out_dir: PathBuf,
    #[command(flatten)]
    arguments: Arguments,
    #[command(flatten)]
    subject: Subject,
}

impl Extract {
    pub(super) fn run(self, extend: Extension) -> Result<()> {
        let compiler = self.subject.flags.native(extend)?;
        let (model, Plan { kernels, .. }) = self.subject.kernels(&compiler)?;
        let kernel = find(&kernels, &self.kernel)?;
        let pieces = cut(&model.module.entry, [kernel])?;
        let arguments = self.arguments.load(&model.signature)?;
        let seen = observe(&compiler, &model, &arguments, &pieces)?.kernels.remove(0);

        create_folder(&self.out_dir)?;
        let mut outputs = Outputs::sparing_inputs();
        npy::write_all(&mut outputs, &self.out_dir, "arg", &seen.arguments)?;
        npy::write_all(&mut outputs, &self.out_dir, "result", &seen.results)?;

        let path = |extension| self.out_dir.join("kernel").with_extension(extension);
        let (alone, mut job) = (pieces[0].model(), compiler.side_job());
        let note = provenance(kernel);
        let hlo = alone.module.text(Detail::FULL);
        outputs.add_text(&path("hlo"), format_args!("// {note}\n{hlo}"))?;
        let plan = job.lower(&alone, false)?;
        outputs.add_text(&path("loops"), format_args!("// {note}\n{}", plan.versions[0]))?;
        let (_, program) = job.link(plan, "kernel")?;
        outputs.add_with(&path("ll"), |out| {
            writeln!(out, "; {note}")?;
            program.write_ir(Stage::Unoptimized, Weights::Included, out)
        })?;
        outputs.commit()
    }
}
