//! The times of whole runs.

use crate::runtime::Instance;
use firnc_base::Result;
use std::time::{Duration, Instant};

/// The seconds that runs took, in rising order.
pub(crate) struct Latencies {
    pub samples: Vec<f64>,
    /// Each sample is the mean of so many runs, so that reading the clock costs next to nothing.
    pub batch: usize,
    /// For each profile counter, its ticks in each sample.
    pub(super) ticks: Vec<Vec<i64>>,
    /// For each profile counter, its calls in a run.
    pub(super) calls: Vec<i64>,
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

pub(super) fn median(mut values: Vec<i64>) -> i64 {
    let middle = values.len() / 2;
    *values.select_nth_unstable(middle).1
}
