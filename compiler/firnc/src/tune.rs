//! Finds faster schedules by measuring. A trial changes every kernel at once, and profile counters
//! time each in its place in the model, with the caches as its neighbours leave them. Every trial is
//! timed in turns with the build that it must beat, so that a drifting clock favours neither.

use crate::compiler::DEFAULT_ENTRY;
use crate::measure::Latencies;
use crate::{Compiler, Executable, Model};
use firnc_base::{Literal, Result};
use firnc_lower::{Kernel, Options, Schedules};
use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

/// Less than this is too often noise.
const CLEAR_GAIN: f64 = 1.04;
const TURNS: usize = 4;
/// The cost model is not wrong by enough for later ranks to win.
const LAST_RANK: usize = 32;

pub(crate) struct Tuner<'a> {
    pub compiler: &'a Compiler,
    /// After the passes on HLO.
    pub model: Model,
    pub arguments: Vec<Literal>,
    pub threads: usize,
    pub budget: Duration,
}

pub(crate) struct Outcome {
    pub file: String,
    pub gains: Vec<Gain>,
    pub trials: usize,
    /// Of the whole model.
    pub speedup: f64,
}

pub(crate) struct Gain {
    pub kernel: String,
    pub speedup: f64,
    pub schedule: String,
}

/// Schedules by kernel.
type Lines = BTreeMap<String, String>;

struct Build {
    kernels: Vec<Kernel>,
    executable: Executable,
}

/// For each kernel of a build, how much faster another build does its work, if that can be told.
struct Race {
    speedups: Vec<Option<f64>>,
    overall: f64,
}

struct Budget {
    start: Instant,
    last_trial: Instant,
    total: Duration,
    trials: usize,
}

impl Budget {
    /// Whether there is time for a trial as long as the last, and then for the final one.
    fn allows_trial(&mut self) -> bool {
        let last = std::mem::replace(&mut self.last_trial, Instant::now()).elapsed();
        let is_allowed = self.start.elapsed() + 2 * last < self.total;
        self.trials += usize::from(is_allowed);
        is_allowed
    }
}

impl Tuner<'_> {
    pub(crate) fn run(&self) -> Result<Outcome> {
        let start = Instant::now();
        let mut budget = Budget { start, last_trial: start, total: self.budget, trials: 0 };
        let plain = self.build(&Lines::new())?;
        let mut lines = self.choose_settings(&plain, &mut budget)?;
        let tiles = match lines.is_empty() {
            true => self.choose_tiles(&plain, &lines, &mut budget)?,
            false => self.choose_tiles(&self.build(&lines)?, &lines, &mut budget)?,
        };
        for kernel in &plain.kernels {
            let Some(tile) = tiles.get(&kernel.name) else { continue };
            let was_winograd = is_winograd(kernel) && !tile.contains(WINOGRAD);
            let algorithm = if was_winograd { "algorithm=direct " } else { "" };
            lines.insert(kernel.name.clone(), format!("{algorithm}{tile}"));
        }
        self.confirm(&plain, lines, budget.trials)
    }

    /// The algorithm and the threading, which change what nests there are and how they are best cut.
    fn choose_settings(&self, plain: &Build, budget: &mut Budget) -> Result<Lines> {
        let algorithm = |kernel: &Kernel| is_winograd(kernel).then_some("algorithm=direct");
        let threading = |kernel: &Kernel| {
            let is_on = kernel.schedule.contains("threads=on");
            (self.threads > 1).then_some(if is_on { "threads=off" } else { "threads=on" })
        };
        let mut best = BTreeMap::new();
        for setting in [&algorithm as &dyn Fn(&Kernel) -> _, &threading] {
            let line = |kernel: &Kernel| Some((kernel.name.clone(), setting(kernel)?.to_string()));
            let lines = Lines::from_iter(plain.kernels.iter().filter_map(line));
            if !lines.is_empty() && budget.allows_trial() {
                let race = self.race(plain, &self.build(&lines)?)?;
                keep_winners(&mut best, plain, &race, &lines);
            }
        }
        Ok(without_speedups(best))
    }

    fn choose_tiles(&self, base: &Build, settings: &Lines, budget: &mut Budget) -> Result<Lines> {
        let line = |kernel: &Kernel| (kernel.name.clone(), kernel.schedule.clone());
        let mut tried = BTreeSet::from_iter(base.kernels.iter().map(line));
        let mut best = BTreeMap::new();
        let ranks = (0..=LAST_RANK).filter(|&rank| rank != self.compiler.options.rank);
        for rank in ranks.take_while(|_| budget.allows_trial()) {
            let trial = self.build_at_rank(settings, rank)?;
            let new = trial.kernels.iter().map(line).filter(|line| tried.insert(line.clone()));
            let new = Lines::from_iter(new);
            if new.is_empty() {
                break;
            }
            keep_winners(&mut best, base, &self.race(base, &trial)?, &new);
        }
        Ok(without_speedups(best))
    }

    /// The best of many trials may only have been lucky, so each line must win again, with the rest.
    fn confirm(&self, plain: &Build, lines: Lines, trials: usize) -> Result<Outcome> {
        let mut outcome = Outcome { file: String::new(), gains: Vec::new(), trials, speedup: 1.0 };
        if lines.is_empty() {
            return Ok(outcome);
        }
        let (race, mut kept) = (self.race(plain, &self.build(&lines)?)?, BTreeMap::new());
        if race.overall > 1.0 {
            keep_winners(&mut kept, plain, &race, &lines);
        }
        if !kept.is_empty() {
            outcome.speedup = race.overall;
        }
        outcome.file = text(&without_speedups(kept.clone()));
        let gain = |(kernel, (speedup, schedule))| Gain { kernel, speedup, schedule };
        outcome.gains = kept.into_iter().map(gain).collect();
        Ok(outcome)
    }

    fn build(&self, lines: &Lines) -> Result<Build> {
        self.build_at_rank(lines, self.compiler.options.rank)
    }

    fn build_at_rank(&self, lines: &Lines, rank: usize) -> Result<Build> {
        let schedules = Schedules::parse("a trial", &text(lines))?;
        let options = Options { schedules, rank, ..self.compiler.options.clone() };
        let mut job = self.compiler.side_job().with(options);
        let mut plan = job.lower(&self.model, true)?;
        let kernels = std::mem::take(&mut plan.kernels);
        Ok(Build { kernels, executable: job.generate(plan, DEFAULT_ENTRY)?.load()? })
    }

    fn race(&self, base: &Build, trial: &Build) -> Result<Race> {
        self.compiler.progress.show("measuring");
        let time = (self.budget / 400).min(Duration::from_millis(200));
        let mut least = [base, trial].map(|build| vec![f64::INFINITY; build.kernels.len()]);
        for _ in 0..TURNS {
            for (build, least) in [base, trial].into_iter().zip(&mut least) {
                let mut instance = build.executable.instance(&self.arguments, self.threads)?;
                let ticks = Latencies::measure(&mut instance, time)?.ticks_per_run();
                least.iter_mut().zip(ticks).for_each(|(least, ticks)| *least = least.min(ticks));
            }
        }
        let [before, after] = least;
        let overall = before.iter().sum::<f64>() / after.iter().sum::<f64>();
        let after = regroup(&trial.kernels, &after, &base.kernels);
        let speedups = before.iter().zip(after).map(|(before, after)| Some(before / after?));
        Ok(Race { speedups: speedups.collect(), overall })
    }
}

const WINOGRAD: &str = "algorithm=winograd";

fn is_winograd(kernel: &Kernel) -> bool {
    kernel.schedule.contains(WINOGRAD)
}

/// Another algorithm can split a kernel, or join it with a neighbour. This gives the time that
/// `parts` took for each of `wholes`, except where a part also did other work.
fn regroup(parts: &[Kernel], times: &[f64], wholes: &[Kernel]) -> Vec<Option<f64>> {
    let mut owners = BTreeMap::new();
    for (index, whole) in wholes.iter().enumerate() {
        owners.extend(whole.insts.iter().map(|inst| ((&whole.region, inst), index)));
    }
    let mut sums = vec![Some(0.0); wholes.len()];
    for (part, time) in parts.iter().zip(times) {
        let found = part.insts.iter().filter_map(|inst| owners.get(&(&part.region, inst)));
        let found = BTreeSet::from_iter(found);
        for &&owner in &found {
            sums[owner] = sums[owner].filter(|_| found.len() == 1).map(|sum| sum + time);
        }
    }
    sums
}

fn keep_winners(
    best: &mut BTreeMap<String, (f64, String)>,
    base: &Build,
    race: &Race,
    lines: &Lines,
) {
    for (Kernel { name, .. }, &speedup) in base.kernels.iter().zip(&race.speedups) {
        let to_beat = best.get(name).map_or(CLEAR_GAIN, |(speedup, _)| *speedup);
        let speedup = speedup.filter(|&speedup| speedup.is_finite() && speedup > to_beat);
        best.extend(speedup.zip(lines.get(name).cloned()).map(|winner| (name.clone(), winner)));
    }
}

fn without_speedups(best: BTreeMap<String, (f64, String)>) -> Lines {
    best.into_iter().map(|(name, (_, schedule))| (name, schedule)).collect()
}

fn text(lines: &Lines) -> String {
    lines.iter().map(|(name, schedule)| format!("{name}: {schedule}\n")).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_slow_schedule_is_improved() {
        let text = "HloModule m ENTRY main {
            a = f32[48,48] parameter(0)
            ROOT b = f32[48,48] dot(a, a), lhs_contracting_dims={1}, rhs_contracting_dims={0} }";
        let mut compiler = Compiler::new(crate::Machine::host());
        compiler.options.rank = 10_000;
        let model = Model::from_hlo(firnc_hlo::parse(text).unwrap());
        let arguments = vec![Literal::zeros(model.signature.arguments[0].shape.clone())];
        let model = compiler.side_job().optimize(model).unwrap();
        let budget = Duration::from_secs(4);
        let outcome = Tuner { compiler: &compiler, model, arguments, threads: 1, budget }.run();
        let Outcome { file, speedup, .. } = outcome.unwrap();
        assert!(file.starts_with("dot: ") && speedup > 1.5, "{speedup}: {file}");
    }
}
