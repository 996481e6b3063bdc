//! C to LLVM bitcode for the target, by the Clang of the LLVM that firnc is built on.

use crate::files::{depend_on, in_temporary_folder, read, read_text};
use firnc_base::{Result, bail, ensure, error};
use firnc_llvm::Machine;
use std::path::Path;
use std::process::Command;

pub(super) fn compile(file: &Path, machine: &Machine) -> Result<Vec<u8>> {
    let words = shlex::split(&std::env::var("CLANG").unwrap_or("clang-22".into()));
    let Some([clang, own_flags @ ..]) = words.as_deref() else { bail!("CLANG is not a command") };
    let folder = in_temporary_folder(tempfile::tempdir)?;
    let [bitcode, rule] = ["kernel.bc", "kernel.d"].map(|name| folder.path().join(name));
    let mut command = Command::new(clang);
    // The passes run when it is linked in, and the next two would need a C library.
    command.args(["-c", "-emit-llvm", "-O2", "-Xclang", "-disable-llvm-passes"]);
    command.args(["-fno-stack-protector", "-fno-math-errno"]);
    command.args(machine.clang_flags()).args(own_flags);
    command.args(["-MMD", "-MT", "kernel", "-MF"]).arg(&rule).arg("-o").arg(&bitcode);
    let output = command.args(["-x", "c", "--"]).arg(file).output().map_err(|cause| {
        error!("cannot run `{clang}` on {}: {cause}", file.display())
            .help("install Clang 22, or set CLANG to where it is")
    })?;
    let said = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "{} does not compile:\n{}", file.display(), said.trim_end());
    eprint!("{said}");

    let included = shlex::split(&read_text(&rule)?).unwrap_or_default();
    included.iter().skip(1).for_each(|header| depend_on(Path::new(header)));
    read(&bitcode)
}
