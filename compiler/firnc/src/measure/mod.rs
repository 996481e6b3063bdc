//! Timing: of whole runs, of each kernel, and of the machine itself.

mod roofline;

use crate::kernels::Timing;
use crate::runtime::Instance;
use firnc_base::Result;
use firnc_lower::Kernel;
use roofline::Roofline;
use std::time::{Duration, Instant};

/// The seconds that runs took, in rising order.
pub(crate) struct Latencies {
    pub samples: Vec<f64>,
    /// Each sample is the mean of so many runs, so that reading the clock costs next to nothing.
    pub batch: usize,
    /// For each profile counter, its ticks in each sample.
    ticks: Vec<Vec<i64>>,
    /// For each profile counter, its calls in a run.
    calls: Vec<i64>,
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

        let (mut samples, mut ticks) = (Vec::new(), vec![Vec::new(); instance.counters().0.len()]);
        while samples.len() < 3 || start.elapsed() < time {
            instance.reset_counters();
            let before = Instant::now();
            (0..batch).try_for_each(|_| instance.run())?;
            samples.push(before.elapsed().as_secs_f64() / batch as f64);
            ticks.iter_mut().zip(instance.counters().0).for_each(|(all, &last)| all.push(last));
        }
        samples.sort_by(f64::total_cmp);
        let calls = instance.counters().1.iter().map(|calls| calls / batch as i64).collect();
        Ok(Self { samples, batch, ticks, calls })
    }

    /// For each profile counter, the median.
    pub(crate) fn ticks_per_run(self) -> Vec<f64> {
        self.ticks.into_iter().map(|ticks| median(ticks) as f64 / self.batch as f64).collect()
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

fn median(mut values: Vec<i64>) -> i64 {
    let middle = values.len() / 2;
    *values.select_nth_unstable(middle).1
}
