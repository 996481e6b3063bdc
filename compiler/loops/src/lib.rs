//! The loop IR: structured loops over typed buffers, with explicit vectors of any width.

mod builder;
mod ir;
mod walk;

pub use builder::Builder;
pub use ir::*;
