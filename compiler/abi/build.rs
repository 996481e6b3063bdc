//! Writes this crate's types out as C.

use std::{env, path::Path};

fn main() {
    let mut config = cbindgen::Config {
        language: cbindgen::Language::C,
        cpp_compat: true,
        no_includes: true,
        usize_is_size_t: true,
        documentation_style: cbindgen::DocumentationStyle::C99,
        ..Default::default()
    };
    config.enumeration.rename_variants = cbindgen::RenameRule::QualifiedScreamingSnakeCase;
    for name in ["Status", "Task", "Executor", "Entry"] {
        config.export.include.push(name.into());
        config.export.rename.insert(name.into(), format!("firnc_{}", name.to_lowercase()));
    }
    config.export.rename.insert("SCRATCH_ALIGNMENT".into(), "FIRNC_SCRATCH_ALIGNMENT".into());
    config.export.exclude.push("C_DECLARATIONS".into());

    let bindings = cbindgen::Builder::new().with_config(config).with_src("src/lib.rs").generate();
    let out_dir = env::var_os("OUT_DIR").expect("cargo sets OUT_DIR");
    bindings.expect("the types have C forms").write_to_file(Path::new(&out_dir).join("abi.h"));
    println!("cargo::rerun-if-changed=src/lib.rs");
}
