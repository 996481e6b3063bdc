//! The tests of this crate, in one binary. XLA itself judges the interpreter and the parser in
//! `compiler/tests/jax`, and `firnc-fuzz` checks that random programs read back from their text.

mod expand;
mod interpret;
mod text;
mod tracer;

use firnc_base::{Lexer, Literal};

/// `f32[2] {1, 2}`.
fn literal(text: &str) -> Literal {
    let mut lexer = Lexer::new(text);
    lexer.shape().and_then(|shape| lexer.literal(&shape)).unwrap_or_else(|error| panic!("{error}"))
}
