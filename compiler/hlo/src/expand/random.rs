//! Counter-based random bits, from Salmon and others, "Parallel Random Numbers: As Easy as 1, 2,
//! 3". The generator numbers its counters as XLA's does, and so gives the same bits.

use crate::Tensor;
use firnc_base::ElementType::{U32, U64};
use firnc_base::{Shape, ensure};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RngAlgorithm {
    Philox,
    ThreeFry,
}

/// The low and the high half of each `u64`.
fn split(x: Tensor<'_>) -> [Tensor<'_>; 2] {
    [x.convert(U32), (x >> 32).convert(U32)]
}

fn join<'t>(low: Tensor<'t>, high: Tensor<'t>) -> Tensor<'t> {
    low.convert(U64) | (high.convert(U64) << 32)
}

/// Philox-4x32-10, elementwise on `u32` words that broadcast together.
pub fn philox<'t>(mut key: [Tensor<'t>; 2], mut counter: [Tensor<'t>; 4]) -> [Tensor<'t>; 4] {
    for _ in 0..10 {
        let [low_0, high_0] = split(counter[0].convert(U64) * 0xD251_1F53u32);
        let [low_1, high_1] = split(counter[2].convert(U64) * 0xCD9E_8D57u32);
        counter = [high_1 ^ counter[1] ^ key[0], low_1, high_0 ^ counter[3] ^ key[1], low_0];
        key = [key[0] + 0x9E37_79B9u32, key[1] + 0xBB67_AE85u32];
    }
    counter
}

/// Threefry-2x32-20, elementwise on `u32` words that broadcast together.
pub fn threefry<'t>(key: [Tensor<'t>; 2], counter: [Tensor<'t>; 2]) -> [Tensor<'t>; 2] {
    const ROTATIONS: [[u32; 4]; 2] = [[13, 15, 26, 6], [17, 29, 16, 24]];
    let keys = [key[0], key[1], key[0] ^ key[1] ^ 0x1BD1_1BDAu32];
    let (mut a, mut b) = (counter[0] + keys[0], counter[1] + keys[1]);
    for group in 1..=5 {
        for rotation in ROTATIONS[(group - 1) % 2] {
            a = a + b;
            b = a ^ ((b << rotation) | (b >> (32 - rotation)));
        }
        (a, b) = (a + keys[group % 3], b + keys[(group + 1) % 3] + group);
    }
    [a, b]
}

/// `(next state, bits)`. The state is `u64[2]` or `u64[3]`: a key, and a counter from its low end.
pub fn rng_bit_generator<'t>(
    algorithm: RngAlgorithm,
    state: Tensor<'t>,
    shape: &Shape,
) -> (Tensor<'t>, Tensor<'t>) {
    let tracer = state.tracer();
    let both = tracer.attempt_all(2, || {
        let [length] = state.dims_of()?;
        let is_state = state.element() == U64 && matches!(length, 2 | 3);
        ensure!(is_state, "the state must be u64[2] or u64[3], not {}", state.shape());
        crate::check_size(shape)?;
        let (key, low, high) = (state.index(0, 0), state.index(0, 1), state.index(0, 2 % length));
        let (bits, used) = match algorithm {
            RngAlgorithm::Philox => philox_bits(key, low, high, shape),
            RngAlgorithm::ThreeFry => threefry_bits(key, low, shape),
        };
        let next = [key, low + used, high + (low + used).less(low).convert(U64)];
        let bits = bits.convert(shape.element.unsigned()).bitcast(shape.element);
        Ok(vec![tracer.stack(&next[..length], 0), bits])
    });
    (both[0], both[1])
}

/// Words of at least the element's width, and how many counters they took.
fn philox_bits<'t>(
    key: Tensor<'t>,
    low: Tensor<'t>,
    high: Tensor<'t>,
    shape: &Shape,
) -> (Tensor<'t>, usize) {
    let (tracer, is_wide) = (key.tracer(), shape.element.bytes() == 8);
    let used = shape.count().div_ceil(if is_wide { 2 } else { 4 });
    let lows = low + tracer.iota(&Shape::new(U64, [used]), 0);
    let ([a, b], [c, d]) = (split(lows), split(high + lows.less(low).convert(U64)));
    let [a, b, c, d] = philox(split(key), [a, b, c, d]);
    let words = if is_wide { vec![join(a, b), join(c, d)] } else { vec![a, b, c, d] };
    (tracer.stack(&words, 1).flatten().slice_in(0, 0..shape.count()).reshape(&shape.dims), used)
}

/// As [`philox_bits`]. A counter's two words are neighbours along the first even dimension, or else
/// along the longest.
fn threefry_bits<'t>(key: Tensor<'t>, counter: Tensor<'t>, shape: &Shape) -> (Tensor<'t>, usize) {
    let tracer = key.tracer();
    let words = |dims: &[usize]| {
        let count = dims.iter().product();
        let counters = counter + tracer.iota(&Shape::new(U64, [count]), 0).reshape(dims);
        (threefry(split(key), split(counters)), count)
    };
    if shape.element.bytes() == 8 {
        let ([low, high], used) = words(&shape.dims);
        return (join(low, high), used);
    }
    let mut dims = if shape.rank() == 0 { vec![1] } else { shape.dims.clone() };
    let longest = (0..dims.len()).rev().max_by_key(|&dim| dims[dim]);
    let dim = dims.iter().position(|size| size % 2 == 0).or(longest).unwrap_or(0);
    let size = dims[dim];
    dims[dim] = size.div_ceil(2);
    let (pair, used) = words(&dims);
    dims[dim] *= 2;
    (tracer.stack(&pair, dim + 1).reshape(&dims).slice_in(dim, 0..size).reshape(&shape.dims), used)
}
