//! A quick slice of the search, and cases that once failed or that it seldom reaches.

use std::ffi::OsStr;
use std::process::Command;

fn fuzz(arguments: impl IntoIterator<Item: AsRef<OsStr>>) -> String {
    let output = Command::new(env!("CARGO_BIN_EXE_firnc-fuzz")).args(arguments).output().unwrap();
    let report = String::from_utf8_lossy(&output.stdout).into_owned();
    assert!(output.status.success(), "{report}{}", String::from_utf8_lossy(&output.stderr));
    report
}

#[test]
fn random_programs_match_the_interpreter() {
    let report =
        fuzz(["run", "--count=200", "--failures=1", "--out_dir", env!("CARGO_TARGET_TMPDIR")]);
    assert_eq!(report, "200 passed, 0 failed, 0 too slow to interpret\n");
}

#[test]
fn saved_cases_pass() {
    let cases = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cases")).unwrap();
    let files = cases.map(|entry| entry.unwrap().path());
    assert!(fuzz(["replay".into()].into_iter().chain(files)).contains("passed"));
}
