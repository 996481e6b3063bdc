//! The loop IR as text. What is printed reads back, and prints the same again.

mod operands;
mod parse;
mod print;
mod statements;

pub use parse::parse;

use crate::Vector;
use firnc_base::ElementType;

/// The type of counters and of `index`, unless the text gives another.
const INDEX: Vector = Vector { element: ElementType::S64, lanes: 1 };
