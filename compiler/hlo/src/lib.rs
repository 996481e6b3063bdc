//! HLO, the tensor IR. It is XLA's, in XLA's syntax, with few operations.

mod builder;
mod extract;
mod infer;
mod ir;
mod op;
mod users;
mod verify;

pub use builder::Builder;
pub use extract::Extracted;
pub use infer::{MAX_ELEMENTS, MAX_NESTING, MAX_RANK, check_size, infer_shapes};
pub use ir::{Computation, Inst, Instruction, Module, Origin, Value};
pub use op::*;
pub use users::Users;
