//! The Toom-Cook transforms for one dimension: `outputs` results of a filter with `taps` weights,
//! from `outputs + taps - 1` products.

use crate::nest::{NestBuilder, Term, TermId};
use firnc_base::{BinaryOp, ElementType, Literal};

const MAX_PRODUCTS: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Transform {
    pub outputs: usize,
    pub taps: usize,
}

impl Transform {
    /// Those that suit a filter, whole or in pieces. Pieces as long as the tile's outputs can share
    /// the transformed inputs. With one tap each, that is direct convolution.
    pub(super) fn candidates(taps: usize) -> impl Iterator<Item = Self> {
        let whole = (2..MAX_PRODUCTS).rev().map(move |outputs| Self { outputs, taps });
        let whole = whole.filter(|it| it.taps > 1);
        let in_pieces = (1..taps.clamp(2, MAX_PRODUCTS)).map(|taps| Self { outputs: taps, taps });
        whole.chain(in_pieces).filter(|it| it.products() <= MAX_PRODUCTS)
    }

    pub(super) fn products(self) -> usize {
        self.outputs + self.taps - 1
    }

    /// About how many it takes for each product, on the way in or out.
    pub(super) fn instructions(self) -> usize {
        self.points().len() / 2
    }

    /// The points besides infinity. They come in opposite pairs, which share most of their sums.
    /// These eighths keep the coefficients closer to one, and the error smaller, than whole numbers.
    fn points(self) -> &'static [f64] {
        match self.products() {
            1 => &[],
            3 => &[1.0, -1.0],
            4 => &[0.0, 1.0, -1.0],
            5 => &[0.375, -0.375, 1.25, -1.25],
            6 => &[0.0, 0.625, -0.625, 1.5, -1.5],
            7 => &[0.375, -0.375, 0.875, -0.875, 1.625, -1.625],
            _ => &[0.0, 0.5, -0.5, 1.0, -1.0, 2.0, -2.0],
        }
    }

    /// The points other than the one of product `row`.
    fn other_points(self, row: usize) -> impl Iterator<Item = f64> {
        self.points().iter().enumerate().filter(move |point| point.0 != row).map(|point| *point.1)
    }

    /// What each weight contributes to the factor of product `row`.
    pub(super) fn weight_row(self, row: usize) -> Vec<f64> {
        let coefficient = |tap: usize| match self.points().get(row) {
            Some(&x) => x.powi(tap as i32) / self.other_points(row).map(|p| x - p).product::<f64>(),
            None => f64::from(tap == self.taps - 1),
        };
        (0..self.taps).map(coefficient).collect()
    }

    /// The factors of the products, from as many inputs.
    pub(super) fn input(self, nest: &mut NestBuilder, inputs: &[TermId]) -> Vec<TermId> {
        let factor = |row| {
            let polynomial = with_roots(self.other_points(row));
            let half = |parity: usize| {
                let pairs = polynomial.iter().copied().zip(inputs.iter().copied());
                let pairs: Vec<_> = pairs.skip(parity).step_by(2).filter(|p| p.0 != 0.0).collect();
                let leading = pairs.last()?.0;
                Some((leading, sum(nest, pairs.iter().map(|&(c, x)| (c / leading, x)).collect())))
            };
            let halves = [0, 1].into_iter().filter_map(half).collect();
            sum(nest, halves)
        };
        (0..self.products()).map(factor).collect()
    }

    /// The results, from the products.
    pub(super) fn output(self, nest: &mut NestBuilder, products: &[TermId]) -> Vec<TermId> {
        let result = |power: usize| {
            let op = [BinaryOp::Add, BinaryOp::Subtract][power % 2];
            let pair = |i: usize| {
                (self.points()[i].powi(power as i32), nest.binary(op, products[i], products[i + 1]))
            };
            let zeros = self.points().len() % 2;
            let mut terms: Vec<_> = (zeros..self.points().len()).step_by(2).map(pair).collect();
            terms.extend((power < zeros).then_some((1.0, products[0])));
            terms
                .extend((power == self.outputs - 1).then_some((1.0, products[products.len() - 1])));
            sum(nest, terms)
        };
        (0..self.outputs).map(result).collect()
    }
}

/// The coefficients, lowest power first, of the monic polynomial with these roots.
fn with_roots(roots: impl Iterator<Item = f64>) -> Vec<f64> {
    roots.fold(vec![1.0], |polynomial, root| {
        let at = |power: usize| polynomial.get(power).copied().unwrap_or(0.0);
        (0..=polynomial.len()).map(|power| at(power.wrapping_sub(1)) - root * at(power)).collect()
    })
}

/// A weighted sum, in one instruction for each term after a first of weight one.
fn sum(nest: &mut NestBuilder, mut terms: Vec<(f64, TermId)>) -> TermId {
    terms.sort_by_key(|term| term.0 != 1.0);
    let mut total = None;
    for (weight, x) in terms {
        let mut factor = || nest.constant(&Literal::scalar(weight as f32));
        total = Some(match (total, weight) {
            (None, 1.0) => x,
            (Some(total), 1.0) => nest.binary(BinaryOp::Add, total, x),
            (Some(total), -1.0) => nest.binary(BinaryOp::Subtract, total, x),
            (None, _) => {
                let factor = factor();
                nest.binary(BinaryOp::Multiply, x, factor)
            }
            (Some(total), _) => {
                let factor = factor();
                nest.term(Term::MultiplyAdd([x, factor, total]), ElementType::F32)
            }
        });
    }
    total.expect("a transform has no empty row")
}
