//! Timing: of whole runs, of each kernel, and of the machine itself.

mod latencies;
mod roofline;

pub(crate) use latencies::Latencies;

use crate::kernels::Timing;
use crate::runtime::Instance;
use firnc_base::Result;
use firnc_lower::Kernel;
use latencies::median;
use roofline::Roofline;
use std::time::Duration;

pub(crate) struct Profile {
    pub seconds: f64,
    pub peak_gflops: f64,
    /// One for each kernel.
    pub timings: Vec<Timing>,
}

impl Profile {
    /// `instance` must have a counter for each of `kernels`.
    pub(crate) fn measure(
        instance: &mut Instance,
        kernels: &[Kernel],
        time: Duration,
        machine: &firnc_llvm::Machine,
        threads: usize,
    ) -> Result<Self> {
        let latencies = Latencies::measure(instance, time)?;
        // The clock's rate is not known, so all the ticks stand for all the time. Then medians
        // leave out the moments when the system took the core away.
        let all_ticks = latencies.ticks.iter().flatten().sum::<i64>().max(1);
        let tick = latencies.samples.iter().sum::<f64>() / all_ticks as f64;
        let Latencies { ticks, calls, .. } = latencies;
        let ticks = Vec::from_iter(ticks.into_iter().map(median));
        let seconds = tick * ticks.iter().sum::<i64>() as f64;
        let mut roofline = Roofline::measure(machine, threads)?;

        let mut timings = Vec::new();
        for ((kernel, ticks), calls) in kernels.iter().zip(ticks).zip(calls) {
            let seconds = ticks as f64 * tick;
            let per_second =
                |amount: f64| if seconds > 0.0 { amount * calls as f64 / seconds } else { 0.0 };
            timings.push(Timing {
                seconds,
                calls,
                gflops: per_second(kernel.flops as f64) / 1e9,
                gbytes_per_second: per_second(kernel.bytes as f64) / 1e9,
                roofline: per_second(
                    roofline.least_seconds(kernel.flops as f64, kernel.bytes as usize)?,
                ),
            });
        }
        Ok(Self { seconds, peak_gflops: roofline.peak_flops / 1e9, timings })
    }
}
