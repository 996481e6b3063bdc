//! Transposing in registers. Shuffles are cheapest if they stay within blocks of 16 bytes, or move
//! those whole.

use super::function::Emitter;
use firnc_loops::{Value, Vector};

const BLOCK_BYTES: usize = 16;

impl Emitter<'_> {
    /// Takes a short vector for each lane. Gives a vector of their first elements, then of their
    /// second ones, and so on.
    pub(super) fn transpose_runs(&mut self, runs: &[Value]) -> Vec<Value> {
        let side = self.builder.vector(runs[0]).lanes;
        let join = |first: usize| {
            let parts = Vec::from_iter(runs.iter().copied().skip(first).step_by(side));
            self.builder.shuffle(&parts, 0..runs.len())
        };
        let squares = (0..side).map(join).collect();
        self.transpose(squares)
    }

    /// Transposes each of the squares that lie side by side in a power of two of vectors.
    pub(super) fn transpose(&mut self, vectors: Vec<Value>) -> Vec<Value> {
        let (side, Vector { element, lanes }) = (vectors.len(), self.builder.vector(vectors[0]));
        let block = side.min(BLOCK_BYTES / element.bytes());
        let mut vectors: Vec<_> =
            vectors.chunks(block).flat_map(|square| self.transpose_squares(square)).collect();
        for size in (block.ilog2()..side.ilog2()).map(|power| 1 << power) {
            let trade = |at: usize| {
                let pick = |lane: usize| {
                    (lane & !size) + (at & size) + usize::from(lane & size != 0) * lanes
                };
                self.builder
                    .shuffle(&[vectors[at & !size], vectors[at | size]], (0..lanes).map(pick))
            };
            vectors = (0..side).map(trade).collect();
        }
        vectors
    }

    /// Within a block, that is to interleave upper halves with lower halves, once for each bit.
    fn transpose_squares(&mut self, vectors: &[Value]) -> Vec<Value> {
        let (side, half) = (vectors.len(), vectors.len() / 2);
        let (lanes, mut vectors) = (self.builder.vector(vectors[0]).lanes, vectors.to_vec());
        for _ in 0..side.ilog2() {
            let interleave = |at: usize| {
                let pick =
                    |lane| lane / side * side + at % 2 * half + lane % side / 2 + lane % 2 * lanes;
                self.builder
                    .shuffle(&[vectors[at / 2], vectors[at / 2 + half]], (0..lanes).map(pick))
            };
            vectors = (0..side).map(interleave).collect();
        }
        vectors
    }
}
