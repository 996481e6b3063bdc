//! Checks a case in a process of its own, so that a crash or a hang is a failure like any other.

use crate::case::Case;
use crate::check::{self, Failure, Outcome};
use firnc_base::Result;
use std::io::{self, Read, Write};
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;

/// Of the processor's time, so that a busy machine fails no case.
const SECONDS: libc::rlim_t = 60;

const PASSED: i32 = 0;
const FAILED: i32 = 1;
const TOO_SLOW: i32 = 2;

pub(crate) fn check(case: &Case) -> Result<Outcome> {
    let (mut reader, writer) = io::pipe()?;
    // SAFETY: this process has one thread, so the child may do anything that it could.
    let child = unsafe { libc::fork() };
    match child {
        -1 => return Err(io::Error::last_os_error().into()),
        0 => check_and_exit(case, writer),
        _ => drop(writer),
    }
    let (mut report, mut status) = (String::new(), 0);
    reader.read_to_string(&mut report)?;
    // SAFETY: `status` outlives the call.
    unsafe { libc::waitpid(child, &mut status, 0) };
    let status = ExitStatus::from_raw(status);
    Ok(match (status.code(), report.split_once('\n')) {
        (Some(PASSED), _) => Outcome::Passed,
        (Some(TOO_SLOW), _) => Outcome::TooSlow,
        (_, Some((kind, details))) => Outcome::Failed(Failure::new(kind, details)),
        _ => Outcome::Failed(Failure::new("a crash or a hang", status)),
    })
}

fn check_and_exit(case: &Case, report: io::PipeWriter) -> ! {
    let limit = libc::rlimit { rlim_cur: SECONDS, rlim_max: SECONDS };
    // SAFETY: `limit` outlives the call.
    unsafe { libc::setrlimit(libc::RLIMIT_CPU, &limit) };
    let report = &*Box::leak(Box::new(report));
    let fail = move |Failure { kind, details }| -> ! {
        // If this cannot be written, the exit status still tells of a failure.
        let _ = write!(&mut { report }, "{kind}\n{details}");
        std::process::exit(FAILED)
    };
    std::panic::set_hook(Box::new(move |panic| {
        let kind = panic.location().map_or("a panic".into(), |place| format!("a panic at {place}"));
        fail(Failure::new(kind, panic.payload_as_str().unwrap_or_default()))
    }));
    match check::check(case) {
        Outcome::Passed => std::process::exit(PASSED),
        Outcome::TooSlow => std::process::exit(TOO_SLOW),
        Outcome::Failed(failure) => fail(failure),
    }
}
