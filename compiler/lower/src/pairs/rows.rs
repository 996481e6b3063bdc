//! The nests that judge each row of a product, and scale it to the length of the columns.

use super::columns::Weights;
use super::{Product, take_scaled};
use crate::index::Var;
use crate::memory::{Access, Buffers, extents, spread_pitch};
use crate::nest::{Nest, NestBuilder, Pairs, TermId};
use firnc_base::BinaryOp::{Add, And, Multiply, ShiftRightLogical, Subtract};
use firnc_base::ElementType::{F32, Pred, S32};
use firnc_base::{Comparison, Literal, UnaryOp};
use firnc_hlo::Op;
use std::cmp::Reverse;

/// How many times the bound on a plain sum's error the bound for pairs may be. Normally distributed
/// rows have 1.6, and 2.2 after a ReLU.
const MOST_LOSS: f64 = 10.0;
/// Within these, no square underflows and nothing that is scaled overflows.
const LEAST_SQUARES: f64 = 1e-18;
const MOST_WEIGHTED: f64 = 1e9;

/// The bits of one, and of the exponent, in an `f32`.
const ONE: i64 = 0x3f80_0000;
const EXPONENT: i64 = 0x7f80_0000;

/// Sums over a row.
struct Sums {
    /// Of `x^2`. It lacks the first element, which is in no pair.
    squares: TermId,
    /// Of `|x|` times the influence of its step. It lacks the last, which errs on the safe side.
    weighted: TermId,
    /// Of minus `x1 * x2` over the pairs.
    start: TermId,
}

/// Where a product's scaled rows go.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Home {
    /// Over the rows themselves.
    InPlace,
    /// In an array that is laid out as theirs is, so that it may take over their memory.
    Dense,
    /// In an array whose rows fall on different sets of the cache.
    Spread,
}

/// Lets a product take pairs, and gives the nests that must run before it. `allocate` makes an
/// array with a dimension for each of some axes.
pub(super) fn prepare(
    nest: &mut Nest,
    product: &Product,
    weights: &Weights,
    home: Home,
    buffers: &mut Buffers,
    mut allocate: impl FnMut(&mut Buffers, &[Var], Vec<usize>) -> Access,
) -> [Nest; 2] {
    let [x, w] = [product.x, product.w].map(|id| nest.load(id).clone());
    let mut rows = product.rows.clone();
    rows.sort_by_key(|&axis| Reverse(x.offset.stride(axis)));
    let elements = [&rows[..], &product.steps].concat();
    let [scale, start] = [(); 2].map(|()| allocate(buffers, &rows, extents(&rows)));
    let mut dims = extents(&elements);
    if let (Home::Spread, [.., run]) = (home, &mut dims[..]) {
        *run = spread_pitch(*run);
    }
    let scaled = if home == Home::InPlace { x.clone() } else { allocate(buffers, &elements, dims) };

    let mut judge = NestBuilder::beside(nest, &rows);
    let sums = Sums::new(&mut judge, [&x, &weights.influence(&w)], &product.steps, buffers);
    let verdict = sums.verdict(&mut judge, &weights.per_square);
    for (to, value) in [&scale, &start].into_iter().zip(verdict) {
        judge.store(to.clone(), value);
    }

    let mut copy = NestBuilder::beside(nest, &elements);
    let [element, down] = [x, scale.clone()].map(|from| copy.load(from, F32));
    let up = inverse(&mut copy, down);
    let element = copy.binary(Multiply, element, up);
    copy.store(scaled.clone(), element);

    take_scaled(nest, product.x, scaled, &scale);
    nest.allow_pairs([start, weights.start(&w)]);
    [judge.finish(), copy.finish()]
}

impl Sums {
    fn new(
        nest: &mut NestBuilder,
        [x, influence]: [&Access; 2],
        steps: &[Var],
        buffers: &mut Buffers,
    ) -> Self {
        // Each step takes an element and the next, so there is one step fewer.
        let (&run, outer) = steps.split_last().expect("a product has steps");
        let step = nest.reduced_axis(run.extent as usize - 1);
        let [this, next, influence] = [(x, 0), (x, 1), (influence, 0)].map(|(from, by)| {
            nest.load(Access { offset: from.offset.with(run, &(step * 1 + by)), ..*from }, F32)
        });
        let signs = (0..step.extent).map(|it| -f32::from(Pairs::sign(it, run.extent)));
        let signs = Literal::new([step.extent as usize], &Vec::from_iter(signs));
        let sign = nest.load(Access::dense(buffers.add_constant(signs), &[step]), F32);

        let size = nest.apply(Op::Unary(UnaryOp::Abs), &[this], F32);
        let signed = nest.binary(Multiply, this, sign);
        let factors = [(next, next), (size, influence), (signed, next)];
        let products = factors.map(|(a, b)| nest.binary(Multiply, a, b));
        let sums = nest.fold_each(Add, [outer, &[step]].concat(), products.into());
        Self { squares: sums[0], weighted: sums[1], start: sums[2] }
    }

    /// The row's scale and its start. They are one and NaN if it does not suit pairs, as when it
    /// is zero, is not finite, or has a few elements that dwarf the rest.
    fn verdict(&self, nest: &mut NestBuilder, per_square: &Access) -> [TermId; 2] {
        let [most_loss, least_squares, most_weighted, one, nan] =
            [MOST_LOSS, LEAST_SQUARES, MOST_WEIGHTED, 1.0, f64::NAN].map(|it| nest.number(F32, it));
        let allowed = nest.binary(Multiply, self.weighted, most_loss);
        let allowed = nest.binary(Multiply, allowed, allowed);
        let limits = [
            [self.squares, allowed],
            [least_squares, self.squares],
            [self.weighted, most_weighted],
        ];
        let [a, b, c] = limits.map(|pair| nest.apply(Op::Compare(Comparison::Le), &pair, Pred));
        let suits = nest.binary(And, a, b);
        let suits = nest.binary(And, suits, c);

        let per_square = nest.load(per_square.clone(), F32);
        let ratio = nest.binary(Multiply, self.squares, per_square);
        let scale = power_of_two_near_root(nest, ratio);
        let factor = inverse(nest, scale);
        let start = nest.binary(Multiply, self.start, factor);
        let start = nest.binary(Multiply, start, factor);
        [(scale, one), (start, nan)].map(|(x, y)| nest.apply(Op::Select, &[suits, x, y], F32))
    }
}

/// Halves the exponent, rounding up.
fn power_of_two_near_root(nest: &mut NestBuilder, x: TermId) -> TermId {
    let [one, bias, exponent] = [1, (ONE + (1 << 23)) / 2, EXPONENT].map(|it| nest.number(S32, it));
    let bits = nest.apply(Op::BitcastConvert(S32), &[x], S32);
    let steps = [(ShiftRightLogical, one), (Add, bias), (And, exponent)];
    let bits = steps.into_iter().fold(bits, |bits, (op, by)| nest.binary(op, bits, by));
    nest.apply(Op::BitcastConvert(F32), &[bits], F32)
}

/// That of a power of two.
fn inverse(nest: &mut NestBuilder, x: TermId) -> TermId {
    let (twice_one, bits) =
        (nest.number(S32, 2 * ONE), nest.apply(Op::BitcastConvert(S32), &[x], S32));
    let bits = nest.binary(Subtract, twice_one, bits);
    nest.apply(Op::BitcastConvert(F32), &[bits], F32)
}
