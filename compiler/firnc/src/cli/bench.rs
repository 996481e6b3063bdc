//! `firnc bench`.

use super::Extension;
use super::arrays::Arguments;
use super::setup::Subject;
use super::table::{duration, json, table};
use crate::files::print;
use crate::measure::Latencies;
use crate::values::{positive, seconds};
use firnc_base::Result;
use std::num::NonZeroUsize;
use std::time::Duration;

/// Measure a model's latency
#[derive(clap::Args)]
pub(super) struct Bench {
    #[command(flatten)]
    timer: Timer,
    #[command(flatten)]
    subject: Subject,
}

/// The flags of the subcommands that time a model.
#[derive(clap::Args)]
pub(super) struct Timer {
    #[command(flatten)]
    pub arguments: Arguments,
    /// How many threads to run on
    #[arg(long, value_name = "N", default_value = "1", value_parser = positive::<NonZeroUsize>)]
    pub threads: NonZeroUsize,
    /// How long to measure for
    #[arg(long, value_name = "S", default_value = "1", value_parser = seconds)]
    pub seconds: Duration,
    /// Print JSON, with times in seconds
    #[arg(long)]
    pub json: bool,
}

impl Bench {
    pub(super) fn run(self, extend: Extension) -> Result<()> {
        let Timer { arguments, threads, seconds, .. } = &self.timer;
        let compiler = self.subject.flags.native(extend)?;
        let executable = self.subject.executable(&compiler)?;
        let arguments = arguments.load(&executable.interface().signature)?;
        compiler.progress.show("measuring");
        let latencies =
            Latencies::measure(&mut executable.instance(&arguments, threads.get())?, *seconds)?;
        compiler.progress.finish();

        let [min, p50, p90, p99, max] = [0, 50, 90, 99, 100].map(|at| latencies.percentile(at));
        let (mean, runs, batch) = (latencies.mean(), latencies.runs(), latencies.batch);
        if self.timer.json {
            return print(json(serde_json::json!({
                "min": min, "p50": p50, "p90": p90, "p99": p99, "max": max, "mean": mean,
                "runs": runs, "runs_per_sample": batch, "threads": threads,
            })));
        }
        let row = [min, p50, p90, p99, max, mean].map(duration);
        print(table([">min", ">p50", ">p90", ">p99", ">max", ">mean"], [row]))?;
        let batches = if batch > 1 { format!(", timed {batch} at a time") } else { String::new() };
        print(format_args!("{runs} runs with --threads={threads}{batches}\n"))
    }
}
