//! HLO, the tensor IR. It is XLA's, in XLA's syntax, with few operations.

mod builder;
pub mod expand;
mod extract;
mod infer;
mod interpret;
mod ir;
mod rebuild;
mod text;
mod tracer;
mod users;
mod verify;

pub use builder::Builder;
pub use extract::Extracted;
pub use infer::{MAX_ELEMENTS, MAX_NESTING, MAX_RANK, check_size, infer_shapes};
pub use interpret::{Executed, Interpreter, evaluate, interpret, widen};
pub use ir::*;
pub use rebuild::Rebuild;
pub use text::{MAX_INSTRUCTIONS, PrintOptions, parse};
pub use tracer::{
    GeneralConvolution, GeneralIndexing, Operand, Tensor, Traced, Tracer, broadcast_dims, identity,
};
pub use users::Users;
