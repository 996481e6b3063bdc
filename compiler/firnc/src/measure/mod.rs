//! Timing: of whole runs, of each kernel, and of the machine itself.

mod roofline;

use crate::runtime::Instance;
use firnc_base::Result;
use firnc_lower::Kernel;
use roofline::Roofline;
use serde::Serialize;
use std::time::{Duration, Instant};

/// The seconds that runs took, in rising order.
pub(crate) struct Latencies {
    pub samples: Vec<f64>,
    /// Each sample is the mean of so many runs, so that reading the clock costs next to nothing.
    pub batch: usize,
}

impl Latencies {
    /// Warms up for a fifth of `time`, and measures for the rest.
    pub(crate) fn measure(instance: &mut Instance, time: Duration) -> Result<Self> {
        const SHORTEST_SAMPLE: f64 = 10e-6;
        let start = Instant::now();
        let mut runs = 0;
        while runs == 0 || start.elapsed() < time / 5 {
            instance.run()?;
            runs += 1;
        }
        let batch = 1 + (SHORTEST_SAMPLE * runs as f64 / start.elapsed().as_secs_f64()) as usize;
        instance.reset_counters();

        let mut samples = Vec::new();
        while samples.len() < 3 || start.elapsed() < time {
            let before = Instant::now();
            (0..batch).try_for_each(|_| instance.run())?;
            samples.push(before.elapsed().as_secs_f64() / batch as f64);
        }
        samples.sort_by(f64::total_cmp);
        Ok(Self { samples, batch })
    }

    pub(crate) fn runs(&self) -> usize {
        self.samples.len() * self.batch
    }

    pub(crate) fn percentile(&self, percent: usize) -> f64 {
        self.samples[(self.samples.len() - 1) * percent / 100]
    }

    pub(crate) fn mean(&self) -> f64 {
        self.samples.iter().sum::<f64>() / self.samples.len() as f64
    }
}

/// One kernel's part in one run.
#[derive(Clone, Serialize)]
pub(crate) struct Timing {
    pub seconds: f64,
    pub calls: f64,
    pub gflops: f64,
    pub gbytes_per_second: f64,
    /// The least time that the hardware allows, as a share of the time taken.
    pub roofline: f64,
}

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
        let (ticks, calls) = instance.counters();
        // The clock's rate is not known, so the kernels share out the time of the median run.
        let seconds = latencies.percentile(50);
        let tick = seconds / ticks.iter().sum::<i64>().max(1) as f64;
        let mut roofline = Roofline::measure(machine, threads)?;

        let mut timings = Vec::new();
        for ((kernel, &ticks), &calls) in kernels.iter().zip(ticks).zip(calls) {
            let (seconds, calls) = (ticks as f64 * tick, calls as f64 / latencies.runs() as f64);
            let per_second =
                |amount: f64| if seconds > 0.0 { amount * calls / seconds } else { 0.0 };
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
