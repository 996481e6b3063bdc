//! The Toom-Cook transforms for one dimension: `outputs` results of a filter with `taps` weights,
//! from `outputs + taps - 1` products.

use crate::nest::{NestBuilder, Term, TermId};
use firnc_base::{BinaryOp, ElementType, Literal};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Transform {
    pub outputs: usize,
    pub taps: usize,
}

impl Transform {
    /// Those that suit a filter, the largest first. More than six points would cost too much
    /// accuracy in `f32`.
    pub(super) fn candidates(taps: usize) -> Vec<Self> {
        let outputs: &[usize] = match taps {
            1 => &[1],
            2 => &[5, 3],
            3 => &[4, 2],
            4 => &[3],
            5 => &[2],
            _ => &[],
        };
        outputs.iter().map(|&outputs| Self { outputs, taps }).collect()
    }

    pub(super) fn products(self) -> usize {
        self.outputs + self.taps - 1
    }

    /// The points besides infinity. They come in opposite pairs, which share most of their sums.
    /// 5/8 and 3/2 keep the coefficients closer to one, and the error smaller, than 1 and 2 do.
    fn points(self) -> &'static [f64] {
        match self.products() {
            1 => &[],
            4 => &[0.0, 1.0, -1.0],
            _ => &[0.0, 0.625, -0.625, 1.5, -1.5],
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
            let mut terms: Vec<_> = (1..self.points().len()).step_by(2).map(pair).collect();
            terms.extend((power == 0 && products.len() > 1).then_some((1.0, products[0])));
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
