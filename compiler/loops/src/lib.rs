//! The loop IR: structured loops over typed buffers, with explicit vectors of any width.
//! docs/loop-ir.md describes its text.

mod builder;
mod ir;
mod math;
mod passes;
mod text;
mod verify;
mod walk;

pub use builder::Builder;
pub use ir::*;
pub use passes::pipeline;
pub use text::parse;
pub use verify::MAX_LANES;
