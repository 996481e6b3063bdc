//! How XLA turns ThreeFry's bits into numbers. TensorFlow has no kernels of its own for these.

use super::philox::{box_muller, fraction};
use super::stream::{Distribution, Stream};
use crate::ops::prelude::*;
use crate::ops::special::erfinv;
use firnc_hlo::expand::{RngAlgorithm, rng_bit_generator};
use std::f64::consts::SQRT_2;

/// The numbers, and what is left of the stream.
pub(super) fn draw<'a>(
    stream: Stream<'a>,
    distribution: Distribution,
    shape: &Shape,
) -> (Tensor<'a>, Stream<'a>) {
    if shape.element == BF16 {
        let (wide, rest) = draw(stream, distribution, &shape.with_element(F32));
        return ((wide.bitcast(U32) >> 16).convert(U16).bitcast(BF16), rest);
    }
    let (numbers, rest) = match distribution {
        Distribution::Bits => bits(stream, shape),
        Distribution::Uniform => uniform(stream, shape),
        Distribution::Normal => normal(stream, shape),
        Distribution::TruncatedNormal => {
            let (uniform, rest) = uniform(stream, shape);
            let reach = libm::erf(SQRT_2);
            (widened(uniform, |p| SQRT_2 * erfinv((2.0 * p - 1.0) * reach)), rest)
        }
    };
    (numbers.convert(shape.element), rest)
}

fn bits<'a>(stream: Stream<'a>, shape: &Shape) -> (Tensor<'a>, Stream<'a>) {
    let state = stream.key.tracer().stack(&[stream.key, stream.low], 0);
    let shape = shape.with_element(shape.element.unsigned());
    let (state, bits) = rng_bit_generator(RngAlgorithm::ThreeFry, state, &shape);
    (bits, Stream { low: state.index(0, 1), ..stream })
}

fn uniform<'a>(stream: Stream<'a>, shape: &Shape) -> (Tensor<'a>, Stream<'a>) {
    let (element, (bits, rest)) = (shape.element, bits(stream, shape));
    let unused = element.bits() - ((1.0 / element.epsilon()) as u64).ilog2();
    (fraction(if element == F16 { bits } else { bits >> unused }, element), rest)
}

/// Pairs are neighbours along the first even dimension, or else along the first longest.
fn normal<'a>(stream: Stream<'a>, shape: &Shape) -> (Tensor<'a>, Stream<'a>) {
    let mut dims = if shape.rank() == 0 { vec![1] } else { shape.dims.clone() };
    let longest = (0..dims.len()).rev().max_by_key(|&dim| dims[dim]).unwrap_or(0);
    let dim = dims.iter().position(|size| size % 2 == 0).unwrap_or(longest);
    let size = dims[dim];
    let paired = [&dims[..dim], &[size.div_ceil(2), 2], &dims[dim + 1..]].concat();
    dims[dim] = size.next_multiple_of(2);

    let (uniform, rest) = uniform(stream, &shape.with_dims(paired));
    let pairs = box_muller(uniform.index(dim + 1, 0), uniform.index(dim + 1, 1));
    let merged = uniform.tracer().stack(&pairs, dim + 1).reshape(&dims);
    (merged.slice_in(dim, 0..size).reshape(&shape.dims), rest)
}
