//! A formula of one `f32`, as a polynomial for each piece of a range around zero.

use super::ScalarFunction;
use firnc_loops::Vector;

#[derive(Debug, PartialEq, Eq, Hash)]
pub(crate) struct Table {
    /// What is computed beyond the reach of the pieces.
    pub formula: ScalarFunction,
    /// For each power of the distance from a piece's middle, the bits of its coefficient in each.
    pub coefficients: Vec<[u32; Self::PIECES]>,
}

impl Table {
    pub(crate) const PIECES: usize = Vector::TABLE.lanes;
    pub(crate) const WIDTH: f64 = 0.5;
    /// The pieces cover every number of a smaller size.
    pub(crate) const REACH: f64 = (Self::PIECES - 1) as f64 * Self::WIDTH / 2.0;
    /// Adding this rounds a number to the middle of its piece, which the low bits then name.
    pub(crate) const ROUNDER: f64 = Self::WIDTH * (3 << 22) as f64;

    pub(crate) fn middle(piece: usize) -> f64 {
        let half = Self::PIECES / 2;
        (((piece + half) % Self::PIECES) as f64 - half as f64) * Self::WIDTH
    }

    /// Its value, to the bit as kernels compute it.
    pub(crate) fn at(&self, x: f32) -> f32 {
        let piece = (x + Self::ROUNDER as f32).to_bits() as usize % Self::PIECES;
        let r = x - Self::middle(piece) as f32;
        let terms = self.coefficients.iter().rev().map(|row| f32::from_bits(row[piece]));
        terms.reduce(|sum, term| sum.mul_add(r, term)).expect("a polynomial has a term")
    }

    /// Roughly how many vector instructions it takes.
    pub(crate) fn cost(&self) -> usize {
        2 * self.coefficients.len() + 4
    }
}
