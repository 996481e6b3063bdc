//! HLO text, in XLA's syntax. What the printer writes, XLA's parser takes, and ours reads back to
//! an equal module. Ours also reads what JAX and TensorFlow print: it flattens tuples, inlines
//! calls, and expands the operations that are not in [`crate::Op`].

mod attributes;
mod batch_norm;
mod custom_calls;
mod names;
mod operations;
mod parse;
mod print;
mod scope;
mod tree;
mod window;

pub use parse::parse;
pub use print::PrintOptions;
pub use scope::MAX_INSTRUCTIONS;
