//! `firnc profile`.

use super::Extension;
use super::bench::Timer;
use super::setup::Subject;
use super::table::{abridged, duration, json, table};
use crate::compiler::DEFAULT_ENTRY;
use crate::files::print;
use crate::kernels::Timing;
use crate::measure;
use firnc_base::Result;
use firnc_lower::Kernel;
use serde::Serialize;

/// Measure each kernel against what the hardware allows
#[derive(clap::Args)]
pub(super) struct Profile {
    #[command(flatten)]
    timer: Timer,
    /// List the slowest kernel first
    #[arg(long)]
    sort: bool,
    #[command(flatten)]
    subject: Subject,
}

#[derive(Serialize)]
struct Row<'a> {
    name: &'a str,
    #[serde(flatten)]
    timing: &'a Timing,
    schedule: String,
}

impl Profile {
    pub(super) fn run(self, extend: Extension) -> Result<()> {
        let (kernels, profile) = self.measure(extend)?;
        let rows = kernels.iter().zip(&profile.timings);
        let rows = rows.map(|(kernel, timing)| Row {
            name: &kernel.name,
            timing,
            schedule: kernel.schedule.clone(),
        });
        let mut rows = Vec::from_iter(rows);
        if self.sort {
            rows.sort_by(|a, b| b.timing.seconds.total_cmp(&a.timing.seconds));
        }
        if self.timer.json {
            return print(json(rows));
        }

        let cells = |Row { name, timing, schedule }| {
            [
                name.into(),
                timing.calls.to_string(),
                duration(timing.seconds),
                format!("{:.1}%", 100.0 * timing.seconds / profile.seconds),
                format!("{:.1}", timing.gflops),
                format!("{:.1}", timing.gbytes_per_second),
                format!("{:.0}%", 100.0 * timing.roofline),
                abridged(&schedule),
            ]
        };
        let titles =
            ["kernel", ">calls", ">time", ">share", ">GFLOP/s", ">GB/s", ">roofline", "schedule"];
        print(table(titles, rows.into_iter().map(cells)))?;
        let ideal: f64 =
            profile.timings.iter().map(|timing| timing.roofline * timing.seconds).sum();
        print(format_args!(
            "total {}, {:.0}% of the roofline; the peak with --threads={} is {:.0} GFLOP/s\n",
            duration(profile.seconds),
            100.0 * ideal / profile.seconds,
            self.timer.threads,
            profile.peak_gflops,
        ))
    }

    fn measure(&self, extend: Extension) -> Result<(Vec<Kernel>, measure::Profile)> {
        let Timer { arguments, threads, seconds, .. } = &self.timer;
        let mut compiler = self.subject.flags.native(extend)?;
        compiler.flags.xla_hlo_profile = true;
        let model = self.subject.model(&compiler)?;
        let arguments = arguments.load(&model.signature)?;
        let mut job = compiler.job(&model.module.name)?;
        let mut plan = job.plan(model)?;
        let kernels = std::mem::take(&mut plan.kernels);
        let mut compiled = job.generate(plan, DEFAULT_ENTRY)?;
        let report = compiled.report.take();
        let executable = compiled.load()?;

        compiler.progress.show("measuring");
        let mut instance = executable.instance(&arguments, threads.get())?;
        let profile = measure::Profile::measure(
            &mut instance,
            &kernels,
            *seconds,
            &compiler.machine,
            threads.get(),
        )?;
        if let (Some(mut report), Some(dump)) = (report, job.dump()) {
            report.add_timings(&profile.timings);
            dump.page(&report)?;
        }
        Ok((kernels, profile))
    }
}
