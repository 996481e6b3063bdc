//! What every stage of firnc shares. This crate knows nothing of any IR.

mod custom_call;
mod dims;
mod element;
mod error;
mod identifier;
mod lexer;
mod literal;
mod names;
mod number;
mod pass;
mod scalar;
mod shape;
mod signature;
mod target;
mod text;

pub use custom_call::CustomCallApi;
pub use dims::{argsort, pick, row_major_strides};
pub use element::ElementType;
pub use error::{Context, Error, Result};
pub use identifier::{is_c_identifier, underscored};
pub use lexer::{Lexer, Position, Quoted};
pub use literal::{Element, Literal};
pub use number::Number;
pub use pass::{Ir, Observer, Pass, Pipeline, Step, Unobserved};
pub use scalar::{BinaryOp, Comparison, UnaryOp};
pub use shape::Shape;
pub use signature::{Port, Role, Signature};
pub use target::Target;
pub use text::ElementText;
