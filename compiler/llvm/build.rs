//! Compiles the few lines of C++ for what LLVM's C API does not offer.

use std::{env, process::Command};

const SOURCE: &str = "src/bridge.cc";

fn main() {
    let llvm_config = env::var("DEP_LLVM_22_CONFIG_PATH").expect("llvm-sys found LLVM 22");
    let output = Command::new(llvm_config).arg("--cxxflags").output().expect("llvm-config runs");
    let mut build = cc::Build::new();
    for flag in String::from_utf8_lossy(&output.stdout).split_whitespace() {
        build.flag(flag);
    }
    build.cpp(true).warnings(false).opt_level(1).file(SOURCE).compile("firnc_bridge");
    println!("cargo::rerun-if-changed={SOURCE}");
}
