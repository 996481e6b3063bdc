//! Shared and static libraries, made by the system's own tools. `CC` and `AR` choose others.

use crate::files::{in_temporary_folder, read};
use firnc_base::{Result, error};
use firnc_llvm::{Machine, Object};
use std::fs::File;
use std::process::Command;

pub(crate) fn shared(machine: &Machine, object: &Object) -> Result<Vec<u8>> {
    let compiler = tools(machine).try_get_compiler().map_err(|cause| error!("{cause}"))?;
    let mut command = compiler.to_command();
    command.args(["-shared", "model.o", "-o", "library"]);
    make(command, object, "set CC to a C compiler for the target")
}

pub(crate) fn archive(machine: &Machine, object: &Object) -> Result<Vec<u8>> {
    let mut command = tools(machine).try_get_archiver().map_err(|cause| error!("{cause}"))?;
    // Apple's `ar` needs the variable to leave out the time; the others do so by default.
    command.args(["rcs", "library", "model.o"]).env("ZERO_AR_DATE", "1");
    make(command, object, "set AR to an archiver for the target")
}

fn tools(machine: &Machine) -> cc::Build {
    const HOST: &str = env!("HOST_TRIPLE");
    let is_native = machine.triple() == Machine::host().triple();
    let mut build = cc::Build::new();
    build.host(HOST).target(if is_native { HOST } else { machine.triple() });
    build.opt_level(2).debug(false).cargo_metadata(false).cargo_warnings(false);
    build
}

/// Runs a command that turns `model.o` into `library`. Fixed names keep the bytes reproducible.
fn make(mut command: Command, object: &Object, remedy: &str) -> Result<Vec<u8>> {
    let folder = in_temporary_folder(tempfile::tempdir)?;
    in_temporary_folder(|| object.write_to(&mut File::create(folder.path().join("model.o"))?))?;
    let tool = command.get_program().display().to_string();
    let output = command.current_dir(&folder).output();
    let output = output.map_err(|cause| error!("cannot run `{tool}`: {cause}").help(remedy))?;
    let said = String::from_utf8_lossy(&output.stderr);
    if !output.status.success() {
        return Err(error!("`{tool}` failed: {}", said.trim_end()).help(remedy));
    }
    read(&folder.path().join("library"))
}
