//! C to LLVM bitcode for the target, by the Clang of the LLVM that firnc is built on.

use crate::files::{read, read_text};
use firnc_base::{Result, ensure, error};
use firnc_llvm::Machine;
use std::path::Path;
use std::process::Command;

pub(super) fn compile(file: &Path, machine: &Machine) -> Result<Vec<u8>> {
    let clang = std::env::var_os("CLANG").unwrap_or("clang-22".into());
    let folder = tempfile::tempdir()?;
    let [bitcode, rule] = ["kernel.bc", "kernel.d"].map(|name| folder.path().join(name));
    let mut command = Command::new(&clang);
    // The passes run when it is linked in, and a stack protector would need a C library.
    command.args(["-c", "-emit-llvm", "-O2", "-Xclang", "-disable-llvm-passes"]);
    command.arg("-fno-stack-protector").args(machine.clang_flags());
    command.args(["-MMD", "-MT", "kernel", "-MF"]).arg(&rule).arg("-o").arg(&bitcode);
    let output = command.args(["-x", "c", "--"]).arg(file).output().map_err(|cause| {
        error!("cannot run `{}` on {}: {cause}", clang.display(), file.display())
            .help("install Clang 22, or set CLANG to where it is")
    })?;
    let said = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "{} does not compile:\n{}", file.display(), said.trim_end());
    eprint!("{said}");

    // The headers that it includes are inputs too, and reading a file is what makes it one.
    let words = shlex::split(&read_text(&rule)?).unwrap_or_default();
    for header in words.iter().map(Path::new).filter(|word| word.is_file()) {
        read(header)?;
    }
    read(&bitcode)
}
