//! Seeded choices and arrays.

use firnc_base::{ElementType, Literal, Number, Shape};
use num_complex::Complex64;
use rand::rngs::SmallRng;
use rand::seq::{IndexedRandom, SliceRandom};
use rand::{RngExt, SeedableRng};
use std::ops::RangeInclusive;

const SPECIAL_FLOATS: [f64; 12] = [
    f64::NAN,
    f64::INFINITY,
    f64::NEG_INFINITY,
    0.0,
    -0.0,
    1.0,
    -1.0,
    0.5,
    -2.5,
    1e-6,
    300.0,
    -7e4,
];

pub(crate) struct Random(SmallRng);

impl Random {
    pub(crate) fn new(seed: u64) -> Self {
        Self(SmallRng::seed_from_u64(seed))
    }

    pub(crate) fn chance(&mut self, odds: f64) -> bool {
        self.0.random_bool(odds)
    }

    pub(crate) fn range(&mut self, range: RangeInclusive<usize>) -> usize {
        self.0.random_range(range)
    }

    pub(crate) fn signed(&mut self, range: RangeInclusive<i64>) -> i64 {
        self.0.random_range(range)
    }

    /// Between minus one and one.
    pub(crate) fn unit(&mut self) -> f64 {
        self.0.random_range(-1.0..1.0)
    }

    pub(crate) fn bits(&mut self) -> u64 {
        self.0.random()
    }

    pub(crate) fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.range(0..=choices.len() - 1)]
    }

    pub(crate) fn weighted<T: Copy>(&mut self, choices: &[(T, usize)]) -> T {
        choices.choose_weighted(&mut self.0, |choice| choice.1).expect("some choice has weight").0
    }

    pub(crate) fn permutation(&mut self, length: usize) -> Vec<usize> {
        let mut order: Vec<_> = (0..length).collect();
        order.shuffle(&mut self.0);
        order
    }

    /// Some of `0..length`, rising.
    pub(crate) fn subset(&mut self, length: usize) -> Vec<usize> {
        (0..length).filter(|_| self.chance(0.5)).collect()
    }

    /// Floats up to about `scale`, and integers that make indices in and just out of range.
    pub(crate) fn literal(&mut self, shape: &Shape, scale: f64, has_specials: bool) -> Literal {
        let special_odds = if has_specials { self.pick(&[0.0, 0.02, 0.3]) } else { 0.0 };
        let numbers = std::iter::repeat_with(|| match self.chance(special_odds) {
            true => self.special(shape.element),
            false => self.ordinary(shape.element, scale),
        });
        Literal::from_numbers(shape.clone(), numbers)
    }

    fn ordinary(&mut self, element: ElementType, scale: f64) -> Number {
        match element {
            ElementType::Pred => self.chance(0.5).into(),
            _ if element.is_integer() => self.signed(-2..=12).into(),
            _ => (Complex64::new(self.unit(), self.unit()) * 2.0 * scale).into(),
        }
    }

    pub(crate) fn special(&mut self, element: ElementType) -> Number {
        if element.is_float() || element.is_complex() {
            return self.pick(&SPECIAL_FLOATS).into();
        }
        let (lowest, highest, any) =
            (Number::lowest(element), Number::highest(element), self.bits());
        self.pick(&[
            lowest,
            highest,
            any.into(),
            any.into(),
            element.bits().into(),
            0.into(),
            (-1).into(),
        ])
    }
}
