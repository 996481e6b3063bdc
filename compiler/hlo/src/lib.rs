//! HLO, the tensor IR. It is XLA's, in XLA's syntax, with few operations.

mod ir;
mod op;

pub use ir::{Computation, Inst, Instruction, Module, Origin, Value};
pub use op::*;
