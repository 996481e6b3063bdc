//! Looks for wrong results: it compiles random programs, and compares them with the interpreter.

mod case;
mod check;
mod emulate;
mod generate;
mod isolate;
mod noise;
mod oracle;
mod random;
mod shrink;

use case::Case;
use check::{Failure, Outcome};
use clap::Parser;
use firnc_base::{Context, Result};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::{Duration, Instant};

/// How many cases share a process.
const BATCH: usize = 32;

#[derive(Parser)]
#[command(about)]
enum Command {
    /// Checks the programs of a range of seeds, and shrinks those that fail
    Run {
        #[arg(long, default_value_t = 0)]
        first: u64,
        #[arg(long, default_value_t = 100_000)]
        count: u64,
        /// Compiles every program for AArch64, and runs it under QEMU
        #[arg(long)]
        emulate: bool,
        /// Stops early after this long
        #[arg(long)]
        seconds: Option<u64>,
        /// Stops early after this many failures
        #[arg(long, default_value_t = 10)]
        failures: usize,
        /// Where failing cases are saved
        #[arg(long = "out_dir", default_value = "build/fuzz")]
        out_dir: PathBuf,
    },
    /// Checks saved cases
    Replay { files: Vec<PathBuf> },
    /// Prints the case of a seed, which is also HLO text that firnc takes
    Print { seed: u64 },
}

fn main() -> ExitCode {
    let failures = match Command::parse() {
        Command::Run { first, count, emulate, seconds, failures, out_dir } => {
            let (start, limit) =
                (Instant::now(), seconds.map_or(Duration::MAX, Duration::from_secs));
            let seeds =
                (first..first.saturating_add(count)).take_while(|_| start.elapsed() < limit);
            let case = |seed| {
                let case = Case::generate(seed).at(|| format!("seed {seed}"))?;
                Ok(if emulate { Case { target: emulate::TARGET.into(), ..case } } else { case })
            };
            run(seeds.map(case), failures, &out_dir)
        }
        Command::Replay { files } => files.iter().map(|file| replay(file)).sum(),
        Command::Print { seed } => Case::generate(seed).map(|case| print!("{case}")).map(|()| 0),
    };
    match failures.inspect_err(|error| eprintln!("error: {error}")) {
        Ok(0) => ExitCode::SUCCESS,
        _ => ExitCode::FAILURE,
    }
}

fn run(
    mut cases: impl Iterator<Item = Result<Case>>,
    most_failures: usize,
    out_dir: &Path,
) -> Result<usize> {
    let (mut batch, mut passed, mut too_slow, mut failed) = (Vec::new(), 0, 0, 0);
    while failed < most_failures {
        for case in cases.by_ref().take(BATCH - batch.len()) {
            batch.push(case?);
        }
        if batch.is_empty() {
            break;
        }
        let outcomes = isolate::check_until_failure(&batch)?;
        for (case, outcome) in batch.drain(..outcomes.len()).zip(outcomes) {
            match outcome {
                Outcome::Passed => passed += 1,
                Outcome::TooSlow => too_slow += 1,
                Outcome::Failed(failure) => {
                    report(case, failure, out_dir)?;
                    failed += 1;
                }
            }
        }
    }
    println!("{passed} passed, {failed} failed, {too_slow} too slow to interpret");
    Ok(failed)
}

fn report(case: Case, failure: Failure, out_dir: &Path) -> Result<()> {
    let (case, failure) = shrink::shrink(case, failure)?;
    let file = out_dir.join(format!("{}.hlo", case.seed));
    let saved = fs::create_dir_all(out_dir).and_then(|()| fs::write(&file, case.to_string()));
    saved.at(|| file.display())?;
    println!("{}: {failure}", file.display());
    Ok(())
}

fn replay(file: &Path) -> Result<usize> {
    let text = fs::read_to_string(file).at(|| file.display())?;
    let outcome = isolate::check(&Case::parse(&text).map_err(|e| e.in_file(file.display()))?)?;
    println!("{}: {outcome}", file.display());
    Ok(usize::from(outcome != Outcome::Passed))
}
