//! Builds the header's thread pool into firnc, so that `--threads` measures what users will run.

use std::{env, fs, path::PathBuf};

fn main() -> std::io::Result<()> {
    let out_dir = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets OUT_DIR"));
    fs::write(out_dir.join("abi.h"), firnc_abi::C_DECLARATIONS)?;
    fs::write(out_dir.join("pool.h"), firnc_templates::POOL)?;
    let source = "src/runtime/pool.cc";
    cc::Build::new().cpp(true).std("c++17").include(out_dir).file(source).compile("firnc_pool");
    println!("cargo::rerun-if-changed={source}");
    println!("cargo::rustc-env=HOST_TRIPLE={}", env::var("TARGET").expect("cargo sets TARGET"));
    Ok(())
}
