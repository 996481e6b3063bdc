//! firnc's back end: loop IR to LLVM IR to an object file.
//!
//! A [`Machine`] says what to generate kernels for. A [`Program`] holds the kernels, and gives an
//! object, LLVM IR or assembly. [`Loaded`] runs an object in this process.

mod codegen;
mod emit;
mod layout;
mod library;
mod load;
mod machine;
mod object;
mod program;
mod registry;
mod run;
mod session;
mod text;
mod version;
mod weights;

pub use layout::Memory;
pub use library::{Library, compile_ir};
pub use load::Loaded;
pub use machine::{Machine, TESTED_TARGETS, TestedTarget};
pub use object::Object;
pub use program::{Entry, Program};
pub use run::{Executable, run};
pub use text::{Listing, Stage, Weights};
