//! A formula of one `f32`, as a polynomial for each piece of a range around zero.

use super::ScalarFunction;
use crate::memory::BufferId;

/// A power of two of pieces that divide the range from -8 to 8. One has its middle at zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Pieces(pub usize);

#[derive(Debug, PartialEq, Eq, Hash)]
pub(crate) struct Table {
    /// What is computed beyond the reach of the pieces.
    pub formula: ScalarFunction,
    pub pieces: Pieces,
    /// For each power of the distance from a piece's middle, the bits of its coefficient in each.
    pub coefficients: Vec<Vec<u32>>,
    /// Where a table that is too large for registers lies, with a row for each piece.
    pub rows: Option<BufferId>,
}

impl Pieces {
    pub(crate) fn width(self) -> f64 {
        16.0 / self.0 as f64
    }

    /// Adding this rounds a number to the middle of its piece, which the low bits then name.
    pub(crate) fn rounder(self) -> f64 {
        self.width() * f64::from(3 << 22)
    }

    pub(crate) fn middle(self, piece: usize) -> f64 {
        let half = self.0 / 2;
        (((piece + half) % self.0) as f64 - half as f64) * self.width()
    }
}

impl Table {
    /// The pieces cover every number of a smaller size.
    pub(crate) const REACH: f64 = 7.75;
    /// The coefficients in a row, which one load fetches.
    pub(crate) const ROW: usize = 4;

    /// Its value, to the bit as kernels compute it.
    pub(crate) fn at(&self, x: f32) -> f32 {
        let piece = (x + self.pieces.rounder() as f32).to_bits() as usize % self.pieces.0;
        let r = x - self.pieces.middle(piece) as f32;
        let terms = self.coefficients.iter().rev().map(|power| f32::from_bits(power[piece]));
        terms.reduce(|sum, term| sum.mul_add(r, term)).expect("a polynomial has a term")
    }

    /// Roughly how many vector instructions it takes.
    pub(crate) fn cost(&self) -> usize {
        self.coefficients.len() * if self.rows.is_some() { 6 } else { 2 } + 4
    }
}
