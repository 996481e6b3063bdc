//! Transposing in registers. Shuffles are cheapest if they stay within blocks of 16 bytes, or move
//! those whole.

use super::function::Emitter;
use firnc_loops::Value;

const BLOCK_BYTES: usize = 16;

impl Emitter<'_> {
    /// Takes as many vectors as each has lanes.
    pub(super) fn transpose(&mut self, vectors: Vec<Value>) -> Vec<Value> {
        let lanes = vectors.len();
        let block = lanes.min(BLOCK_BYTES / self.builder.vector(vectors[0]).element.bytes());
        let mut vectors: Vec<_> =
            vectors.chunks(block).flat_map(|square| self.transpose_squares(square)).collect();
        for size in (block.ilog2()..lanes.ilog2()).map(|power| 1 << power) {
            let trade = |at: usize| {
                let pick = |lane: usize| {
                    (lane & !size) + (at & size) + usize::from(lane & size != 0) * lanes
                };
                self.builder
                    .shuffle(&[vectors[at & !size], vectors[at | size]], (0..lanes).map(pick))
            };
            vectors = (0..lanes).map(trade).collect();
        }
        vectors
    }

    /// Transposes each of the squares that lie side by side in some vectors. That is to interleave
    /// their upper halves with their lower halves, once for each bit.
    pub(super) fn transpose_squares(&mut self, vectors: &[Value]) -> Vec<Value> {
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
