//! An ahead-of-time compiler from TensorFlow graphs to one object file and one header.
//!
//! This crate joins the stages, and does all reading and writing of files. As a library it loads
//! a [`Model`], compiles it with a [`Compiler`] that may have passes of yours, and then writes its
//! [header](Compiled::header) or runs it as an [`Executable`].
//!
//! ```
//! use firnc::{Compiler, Executable, Literal, Machine, Model};
//!
//! let model = Model::from_hlo(firnc::hlo::parse(
//!     "HloModule square
//!      ENTRY main {
//!        x = f32[2] parameter(0)
//!        ROOT y = f32[2] multiply(x, x)
//!      }",
//! )?);
//! let mut compiler = Compiler::new(Machine::host());
//! compiler.add_hlo_pass("count", "import", |module| {
//!     println!("{} instructions", module.entry.len());
//!     Ok(module)
//! })?;
//! let compiled = compiler.compile(model, "square")?;
//!
//! let results = Executable::from_object(&compiled.object())?.run(&[Literal::new([2], &[2f32, 3.])])?;
//! assert_eq!(results[0].elements::<f32>(), [4., 9.]);
//! # Ok::<(), firnc::Error>(())
//! ```
//!
//! [`cli::main_with`] makes a `firnc` command that has your passes built in.

pub mod cli;
mod compare;
mod compiler;
mod counters;
mod custom;
mod dump;
mod emit;
mod family;
mod files;
mod input;
mod interface;
mod kernels;
mod measure;
mod model;
mod npy;
mod observe;
mod passes;
mod progress;
mod runtime;
mod text;
mod tune;
mod values;
mod verify;
mod xla_flags;

pub use compiler::{Compiled, Compiler};
pub use emit::ClassName;
pub use firnc_base::{self as base, Error, Literal, Result};
pub use firnc_hlo as hlo;
pub use firnc_llvm::Machine;
pub use firnc_loops as loops;
pub use firnc_lower::Options;
pub use interface::Interface;
pub use model::{ImportOptions, Model};
pub use runtime::Executable;
pub use xla_flags::XlaFlags;
