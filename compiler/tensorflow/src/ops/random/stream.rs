//! Counter-based streams of random bits, and the places that an op can get one from.

use crate::ops::prelude::*;
use firnc_hlo::expand::philox;

/// TensorFlow sets this many blocks aside for each number drawn, so that rejection can never run
/// into the next draw's.
pub(super) const BLOCKS_PER_DRAW: u64 = 256;

/// TensorFlow's number for the algorithm that its CPU kernels use.
pub(super) const PHILOX: i64 = 1;

/// What the bits are made into.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Distribution {
    Bits,
    Uniform,
    Normal,
    TruncatedNormal,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Algorithm {
    Philox,
    ThreeFry,
}

impl Algorithm {
    pub(super) fn of_input(node: &Node, index: usize) -> Result<Self> {
        match node.int(index)? {
            PHILOX | 3 => Ok(Self::Philox),
            2 => Ok(Self::ThreeFry),
            other => bail!("algorithm {other} is not 1 (Philox), 2 (ThreeFry) or 3 (automatic)"),
        }
    }

    fn counter_words(self) -> usize {
        if self == Self::Philox { 2 } else { 1 }
    }
}

/// The four `u32` words that Philox gives for each position in a stream.
pub(super) type Block<'a> = [Tensor<'a>; 4];

/// All the parts are `u64` scalars.
#[derive(Clone, Copy)]
pub(super) struct Stream<'a> {
    pub(super) algorithm: Algorithm,
    pub(super) key: Tensor<'a>,
    pub(super) low: Tensor<'a>,
    /// The upper half of the counter, which only Philox has.
    pub(super) high: Tensor<'a>,
}

pub(super) fn join<'a>(low: Tensor<'a>, high: Tensor<'a>) -> Tensor<'a> {
    low.convert(U64) | (high.convert(U64) << 32)
}

fn split(word: Tensor<'_>) -> [Tensor<'_>; 2] {
    [word, word >> 32].map(|half| half.convert(U32))
}

impl<'a> Stream<'a> {
    fn new(algorithm: Algorithm, key: Tensor<'a>, counter: Tensor<'a>) -> Result<Self> {
        let words = algorithm.counter_words();
        ensure!(counter.dims_of::<1>()?[0] >= words, "the counter must have {words} elements");
        let word = |index| counter.index(0, index).convert(U64);
        Ok(Self { algorithm, key: key.convert(U64), low: word(0), high: word(words - 1) })
    }

    /// From a key, a counter and an algorithm, which are the inputs from `index` on.
    pub(super) fn of_key(node: &Node<'a>, index: usize) -> Result<Self> {
        Self::new(
            Algorithm::of_input(node, index + 2)?,
            node.scalar(index)?,
            node.input(index + 1)?,
        )
    }

    /// From a pair of seeds, which a round of Philox scrambles so that any pair is a good one.
    pub(super) fn of_seed(node: &Node<'a>, index: usize) -> Result<Self> {
        let seed = node.input(index)?;
        ensure!(seed.dims() == [2], "the seed must have two elements, not {}", seed.shape());
        let [key, zero] = [0x0246_1e29_3ec8_f720u64, 0].map(|word| node.tracer().scalar(U64, word));
        let [a, b, c, d] = Self::new(Algorithm::Philox, key, seed)?.blocks(zero);
        Ok(Self { algorithm: Algorithm::Philox, key: join(a, b), low: zero, high: join(c, d) })
    }

    /// From the generator whose handle and algorithm are the first inputs. `advance` gives what is
    /// left of the stream, which the generator keeps.
    pub(super) fn of_variable(node: &Node<'a>, advance: impl FnOnce(Self) -> Self) -> Result<Self> {
        let (state, algorithm) = (node.variable(0)?, Algorithm::of_input(node, 1)?);
        let ([size], words) = (state.dims_of()?, algorithm.counter_words());
        ensure!(size > words, "the generator's state must have {} elements", words + 1);
        let stream = Self::new(algorithm, state.index(0, words), state)?;
        let counter = advance(stream).counter().convert(state.element());
        node.assign(0, node.tracer().concatenate(&[counter, state.slice_in(0, words..size)], 0))?;
        Ok(stream)
    }

    /// From the model's own state, which moves past `draws` numbers. While that state's seed is
    /// zero, the node's seeds mean what they do in TensorFlow.
    pub(super) fn of_model(node: &Node<'a>, draws: usize) -> Result<Self> {
        let (state, tracer) = (node.random_state()?, node.tracer());
        let (seed, low) = (state.index(0, 0), state.index(0, 1));
        let attribute = |name| node.attr_or(name, 0i64).map(|seed| tracer.scalar(U64, seed));
        let (key, high) = (seed ^ attribute("seed")?, attribute("seed2")?);
        let reserved = (draws as u64).wrapping_mul(BLOCKS_PER_DRAW);
        node.set_random_state(tracer.stack(&[seed, low + reserved], 0))?;
        Ok(Self { algorithm: Algorithm::Philox, key, low, high })
    }

    pub(super) fn counter(self) -> Tensor<'a> {
        self.key.tracer().stack(&[self.low, self.high][..self.algorithm.counter_words()], 0)
    }

    /// The stream from a `u64` number of blocks on. For an array of them, the counter is one too.
    pub(super) fn skip(self, blocks: Tensor<'a>) -> Self {
        let low = self.low + blocks;
        Self { low, high: self.high + low.less(blocks).convert(U64), ..self }
    }

    /// Philox's blocks at an array of `u64` positions.
    pub(super) fn blocks(self, positions: Tensor<'a>) -> Block<'a> {
        let there = self.skip(positions);
        let ([a, b], [c, d]) = (split(there.low), split(there.high));
        philox(split(self.key), [a, b, c, d])
    }

    /// The positions of the first `count` blocks.
    pub(super) fn positions(self, count: usize) -> Tensor<'a> {
        self.key.tracer().iota(&Shape::new(U64, [count]), 0)
    }
}
