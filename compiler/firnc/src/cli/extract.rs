//! `firnc extract`.

use super::Extension;
use super::arrays::Arguments;
use super::setup::Subject;
use crate::compiler::Plan;
use crate::custom::provenance;
use crate::files::{Outputs, create_folder};
use crate::kernels::{cut, find};
use crate::npy;
use crate::observe::{Trips, observe};
use crate::text::{Detail, Text};
use firnc_base::Result;
use firnc_llvm::{Stage, Weights};
use std::path::PathBuf;

const ADVICE: &str =
    "// @main stands in for the model. Leave it as it is, and --replace_kernel skips its copies.";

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
        let (model, kernels, job) = self.subject.kernels(&compiler)?;
        let kernel = find(&kernels, &self.kernel)?;
        let pieces = cut(&model.module.entry, [kernel])?;
        let arguments = self.arguments.load(&model.signature)?;
        let (host, mut seen) = (self.subject.flags.stand_in(extend)?, Vec::new());
        observe(
            host.as_ref().unwrap_or(&compiler),
            &model,
            &arguments,
            &pieces,
            Trips::First,
            |runs| {
                seen.extend(runs);
                Ok(())
            },
        )?;

        create_folder(&self.out_dir)?;
        let mut outputs = Outputs::sparing_inputs();
        npy::write_all(&mut outputs, &self.out_dir, "arg", &seen[0].arguments)?;
        npy::write_all(&mut outputs, &self.out_dir, "result", &seen[0].results)?;

        let path = |extension| self.out_dir.join("kernel").with_extension(extension);
        let (alone, note) = (pieces[0].model(), provenance(kernel));
        let hlo = alone.module.text(Detail::FULL);
        outputs.add_text(&path("hlo"), format_args!("// {note}\n{hlo}"))?;
        let loops = job.excerpt(&model, &kernel.name)?;
        outputs.add_text(&path("loops"), format_args!("// {note}\n{ADVICE}\n{loops}"))?;
        let plan = Plan::from_loops(loops, &compiler.machine);
        let (_, program) = compiler.side_job().link(plan, "kernel")?;
        outputs.add_with(&path("ll"), |out| {
            writeln!(out, "; {note}")?;
            program.write_ir(Stage::Unoptimized, Weights::Included, out)
        })?;
        outputs.commit()
    }
}
