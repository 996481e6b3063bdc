//! Turns the schemas into Rust types, and into the descriptors that the text parser reads.

use std::{env, error::Error, fs, path::Path};

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=schemas");
    let mut compiler = protox::Compiler::new(["schemas"])?;
    compiler.include_imports(true).include_source_info(true);
    compiler.open_files([
        "checkpoint.proto",
        "config.proto",
        "dimension_numbers.proto",
        "saved_model.proto",
    ])?;

    let descriptors = Path::new(&env::var("OUT_DIR")?).join("descriptors.bin");
    fs::write(descriptors, compiler.encode_file_descriptor_set())?;

    prost_build::Config::new()
        // Ordered maps make output reproducible.
        .btree_map(["."])
        // Weights stay in the buffer that the file was read into.
        .bytes([".tensorflow.TensorProto.tensor_content"])
        // Every attribute is as large as its largest kind.
        .boxed(".tensorflow.AttrValue.value.tensor")
        .boxed(".tensorflow.AttrValue.value.list")
        .enable_type_names()
        .compile_fds(compiler.file_descriptor_set())?;
    Ok(())
}
