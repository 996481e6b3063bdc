//! `firnc tune`.

use super::Extension;
use super::arrays::Arguments;
use super::setup::Subject;
use super::table::table;
use crate::files::{Outputs, print};
use crate::tune::{Gain, Tuner};
use crate::values::{positive, seconds};
use firnc_base::{Result, ensure};
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

/// Measure other schedules for a model's kernels, and write the faster ones for --schedule
#[derive(clap::Args)]
pub(super) struct Tune {
    /// The schedule file to write
    #[arg(long, short, value_name = "FILE", default_value = "tuned.schedule")]
    out: PathBuf,
    /// How long to go on for, compiling included
    #[arg(long, value_name = "S", default_value = "60", value_parser = seconds)]
    seconds: Duration,
    /// How many threads the model will run on
    #[arg(long, value_name = "N", default_value = "1", value_parser = positive::<NonZeroUsize>)]
    threads: NonZeroUsize,
    #[command(flatten)]
    arguments: Arguments,
    #[command(flatten)]
    subject: Subject,
}

impl Tune {
    pub(super) fn run(self, extend: Extension) -> Result<()> {
        let has_schedule = self.subject.flags.own_kernels.schedule.is_some();
        ensure!(!has_schedule, "tuning starts from firnc's own schedules, so drop --schedule");
        let compiler = self.subject.flags.native(extend)?;
        let cpus = compiler.machine.cpus();
        ensure!(cpus.len() == 1, "a schedule is for one CPU, so name one with --target_cpu");
        let model = self.subject.model(&compiler)?;
        let arguments = self.arguments.load(&model.signature)?;
        let model = compiler.job(&model.module.name)?.optimize(model)?;

        let threads = self.threads.get();
        let tuner = Tuner { compiler: &compiler, model, arguments, threads, budget: self.seconds };
        let outcome = tuner.run()?;
        compiler.progress.finish();
        let heading = format!("# Tuned with --target_cpu={} --threads={threads}\n", cpus[0]);
        let mut outputs = Outputs::sparing_inputs();
        outputs.add(&self.out, heading + &outcome.file)?;
        outputs.commit()?;

        let row = |Gain { kernel, speedup, schedule }| [kernel, format!("{speedup:.2}x"), schedule];
        let (out, trials, speedup) = (self.out.display(), outcome.trials, outcome.speedup);
        let effect = if outcome.gains.is_empty() {
            "no faster, and changes no schedule".into()
        } else {
            print(table(["kernel", ">speedup", "schedule"], outcome.gains.into_iter().map(row)))?;
            format!("{speedup:.2}x as fast")
        };
        let unit = if trials == 1 { "trial" } else { "trials" };
        print(format_args!("after {trials} {unit}, {out} makes the model {effect}\n"))
    }
}
