//! Checks cases in a child process, so that a crash or a hang is a failure like any other.

use crate::case::Case;
use crate::check::{self, Failure, Outcome};
use firnc_base::Result;
use std::fmt::Display;
use std::io::{self, Read, Write};
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;

/// Of the processor's time, so that a busy machine fails no case.
const SECONDS: libc::rlim_t = 120;

/// The child writes one of these for each case. A failure follows its own, and ends the report.
const PASSED: char = '.';
const TOO_SLOW: char = '?';
const FAILED: char = '!';

pub(crate) fn check(case: &Case) -> Result<Outcome> {
    Ok(check_until_failure(std::slice::from_ref(case))?.remove(0))
}

/// The cases share a process, since a fresh one spends longer on LLVM's start than on most cases.
pub(crate) fn check_until_failure(cases: &[Case]) -> Result<Vec<Outcome>> {
    let (mut reader, writer) = io::pipe()?;
    // SAFETY: this process has one thread, so the child may do anything that it could.
    let child = unsafe { libc::fork() };
    match child {
        -1 => return Err(io::Error::last_os_error().into()),
        0 => check_and_exit(cases, writer),
        _ => drop(writer),
    }
    let (mut report, mut status) = (String::new(), 0);
    reader.read_to_string(&mut report)?;
    // SAFETY: `status` outlives the call.
    unsafe { libc::waitpid(child, &mut status, 0) };

    let (marks, failure) = report.split_once(FAILED).unwrap_or((&report, ""));
    let outcome = |mark| if mark == PASSED { Outcome::Passed } else { Outcome::TooSlow };
    let mut outcomes: Vec<_> = marks.chars().map(outcome).collect();
    if outcomes.len() < cases.len() {
        outcomes.push(Outcome::Failed(match failure.split_once('\n') {
            Some((kind, details)) => Failure::new(kind, details),
            None => Failure::new("a crash or a hang", ExitStatus::from_raw(status)),
        }));
    }
    Ok(outcomes)
}

fn check_and_exit(cases: &[Case], report: io::PipeWriter) -> ! {
    let limit = libc::rlimit { rlim_cur: SECONDS, rlim_max: SECONDS };
    // SAFETY: `limit` outlives the call.
    unsafe { libc::setrlimit(libc::RLIMIT_CPU, &limit) };
    let report = &*Box::leak(Box::new(report));
    // If this cannot be written, the parent misses an outcome and reports a crash.
    let tell = move |text: &dyn Display| drop(write!(&mut { report }, "{text}"));
    let fail = move |Failure { kind, details }| -> ! {
        tell(&format_args!("{FAILED}{kind}\n{details}"));
        std::process::exit(1)
    };
    std::panic::set_hook(Box::new(move |panic| {
        let kind = panic.location().map_or("a panic".into(), |place| format!("a panic at {place}"));
        fail(Failure::new(kind, panic.payload_as_str().unwrap_or_default()))
    }));
    for case in cases {
        match check::check(case) {
            Outcome::Passed => tell(&PASSED),
            Outcome::TooSlow => tell(&TOO_SLOW),
            Outcome::Failed(failure) => fail(failure),
        }
    }
    std::process::exit(0)
}
