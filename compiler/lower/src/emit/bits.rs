//! Words with a bit for each of some elements, by which a loop visits only those that pass a test.

use super::function::Emitter;
use crate::program::WORD;
use firnc_base::{BinaryOp, ElementType, UnaryOp};
use firnc_loops::{Value, Vector};

impl Emitter<'_> {
    /// The first `active` of [`WORD`] lanes of `pred`, as one word.
    pub(super) fn word_of(&mut self, passes: Value, active: i64) -> Value {
        let word = Vector::scalar(ElementType::U64);
        let bits = self.builder.reinterpret(passes, word);
        let in_range = self.builder.literal(word, [u64::MAX >> (WORD - active)]);
        self.builder.binary(BinaryOp::And, bits, in_range)
    }

    /// The position of a word's lowest bit that is set, and the word without that bit.
    pub(super) fn take_lowest_bit(&mut self, bits: Value) -> (Value, Value) {
        let one = self.builder.integer(self.builder.vector(bits), 1);
        let below = self.builder.binary(BinaryOp::Subtract, bits, one);
        let clear = self.builder.unary(UnaryOp::Not, bits);
        let trailing = self.builder.binary(BinaryOp::And, clear, below);
        let position = self.builder.unary(UnaryOp::PopulationCount, trailing);
        (position, self.builder.binary(BinaryOp::And, bits, below))
    }
}
