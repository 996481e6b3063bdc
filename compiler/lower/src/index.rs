//! Integer index arithmetic: sums of bounded variables and of quotients by constants.
//!
//! Reshapes, transposes, slices and windows are all written in it. A remainder is `x - c * (x /
//! c)`, so taking an index apart and putting it together again cancels by plain addition. Sums are
//! kept in a normal form, so equal indices compare equal.

use firnc_loops as loops;
use std::ops::{Add, Mul, Sub};

/// A term of a nest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct TermId(pub u32);

impl TermId {
    pub(crate) fn index(self) -> usize {
        self.0 as usize
    }
}

/// A variable that lies in `0..extent`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct Var {
    pub name: Name,
    pub extent: i64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) enum Name {
    /// A counter of the loops that the nests of a band share.
    Shared(u32),
    /// An axis of one nest.
    Axis(u32),
    /// A number that the nest computes from data, such as a gather's start.
    Data(TermId),
    /// A value in the code that is being emitted.
    Emitted(loops::Value),
    /// The position in a vector.
    Lane,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) enum Atom {
    Var(Var),
    /// Rounded down. The dividend is never negative.
    Quotient(Box<Index>, i64),
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct Index {
    /// Sorted, distinct and with no zero coefficient.
    terms: Vec<(Atom, i64)>,
    constant: i64,
}

impl Atom {
    /// The least and the greatest value.
    fn range(&self) -> (i64, i64) {
        match self {
            Self::Var(var) => (0, var.extent - 1),
            Self::Quotient(dividend, divisor) => {
                let (least, greatest) = dividend.range();
                (least / divisor, greatest / divisor)
            }
        }
    }

    pub(crate) fn any_var(&self, test: &mut impl FnMut(Var) -> bool) -> bool {
        match self {
            Self::Var(var) => test(*var),
            Self::Quotient(dividend, _) => dividend.any_var(test),
        }
    }
}

impl Index {
    fn from_terms(mut terms: Vec<(Atom, i64)>, constant: i64) -> Self {
        terms.sort_by(|a, b| a.0.cmp(&b.0));
        terms.dedup_by(|next, kept| {
            let same = next.0 == kept.0;
            kept.1 += if same { next.1 } else { 0 };
            same
        });
        terms.retain(|term| term.1 != 0);
        Self { terms, constant }
    }

    pub(crate) fn terms(&self) -> &[(Atom, i64)] {
        &self.terms
    }

    pub(crate) fn constant(&self) -> i64 {
        self.constant
    }

    /// Bounds on the value. They are exact if there is no quotient.
    pub(crate) fn range(&self) -> (i64, i64) {
        self.terms.iter().fold(
            (self.constant, self.constant),
            |(least, greatest), (atom, factor)| {
                let (low, high) = atom.range();
                let (a, b) = (low * factor, high * factor);
                (least + a.min(b), greatest + a.max(b))
            },
        )
    }

    pub(crate) fn any_var(&self, test: &mut impl FnMut(Var) -> bool) -> bool {
        self.terms.iter().any(|(atom, _)| atom.any_var(test))
    }

    pub(crate) fn mentions(&self, var: Var) -> bool {
        self.any_var(&mut |other| other == var)
    }

    /// Whether it depends on data.
    pub(crate) fn is_steered(&self) -> bool {
        self.any_var(&mut |var| matches!(var.name, Name::Data(_)))
    }

    /// Whether no two points give it the same value, as far as its strides can tell.
    pub(crate) fn is_one_to_one(&self) -> bool {
        let mut terms = Vec::from_iter(&self.terms);
        terms.sort_by_key(|(_, factor)| factor.abs());
        let reach = terms.into_iter().try_fold(0, |reach, (atom, factor)| match atom {
            Atom::Var(var) if factor.abs() > reach => Some(reach + factor.abs() * (var.extent - 1)),
            _ => None,
        });
        reach.is_some()
    }

    pub(crate) fn vars(&self) -> Vec<Var> {
        let mut vars = Vec::new();
        self.any_var(&mut |var| {
            vars.extend((!vars.contains(&var)).then_some(var));
            false
        });
        vars
    }

    /// How much the index grows with `var`, if that is the same everywhere.
    pub(crate) fn stride(&self, var: Var) -> Option<i64> {
        self.terms.iter().try_fold(0, |stride, (atom, factor)| match atom {
            Atom::Var(other) if *other == var => Some(*factor),
            Atom::Quotient(dividend, _) if dividend.mentions(var) => None,
            _ => Some(stride),
        })
    }

    pub(crate) fn strides(&self, outer: Var, inner: Var) -> Option<(i64, i64)> {
        self.stride(outer).zip(self.stride(inner))
    }

    /// Puts `axes` in the order in which it walks through memory, the longest stride first.
    pub(crate) fn sort_by_stride(&self, axes: &mut [Var]) {
        axes.sort_by_key(|&axis| std::cmp::Reverse(self.stride(axis).map_or(i64::MAX, i64::abs)));
    }

    /// The terms that pass `test`, and then all the rest.
    pub(crate) fn partition(&self, mut test: impl FnMut(&Atom, i64) -> bool) -> (Self, Self) {
        let (passed, rest) = self.terms.iter().cloned().partition(|term| test(&term.0, term.1));
        (Self { terms: passed, constant: 0 }, Self { terms: rest, constant: self.constant })
    }

    pub(crate) fn substitute(&self, replacement: &mut impl FnMut(Var) -> Option<Index>) -> Self {
        let (mut terms, mut constant) = (Vec::with_capacity(self.terms.len()), self.constant);
        for (atom, factor) in &self.terms {
            let new = match atom {
                Atom::Var(var) => replacement(*var).unwrap_or_else(|| (*var).into()),
                Atom::Quotient(dividend, by) => dividend.substitute(replacement).quotient(*by),
            };
            constant += new.constant * factor;
            terms.extend(new.terms.into_iter().map(|(atom, inner)| (atom, inner * factor)));
        }
        Self::from_terms(terms, constant)
    }

    pub(crate) fn with(&self, var: Var, value: &Index) -> Self {
        self.substitute(&mut |other| (other == var).then(|| value.clone()))
    }

    /// `self` as `divisor * whole + rest`, where `rest` has the terms that do not divide evenly,
    /// and its least value is in `0..divisor`.
    fn divide_evenly(&self, divisor: i64) -> (Self, Self) {
        let (mut whole, rest) = self.partition(|_, factor| factor % divisor == 0);
        whole.terms.iter_mut().for_each(|term| term.1 /= divisor);
        let carry = rest.range().0.div_euclid(divisor);
        (whole + carry, rest - carry * divisor)
    }

    /// Divides by a positive number, rounding down.
    pub(crate) fn quotient(&self, divisor: i64) -> Self {
        let (whole, rest) = self.divide_evenly(divisor);
        if rest.range().1 < divisor {
            return whole;
        }
        // (g * a + b) / (g * c) is a / c when b is in 0..g.
        for common in rest.terms.iter().map(|term| gcd(term.1, divisor)).filter(|&g| g > 1) {
            let (coarse, fine) = rest.divide_evenly(common);
            if fine.range().1 < common {
                return whole + coarse.quotient(divisor / common);
            }
        }
        let atom = match (rest.terms.as_slice(), rest.constant) {
            ([(Atom::Quotient(inner, by), 1)], 0) => return whole + inner.quotient(by * divisor),
            _ => Atom::Quotient(Box::new(rest), divisor),
        };
        whole + Self { terms: vec![(atom, 1)], constant: 0 }
    }

    pub(crate) fn remainder(&self, divisor: i64) -> Self {
        self.clone() - self.quotient(divisor) * divisor
    }

    /// The row-major position of `coordinates` in an array.
    pub(crate) fn position(coordinates: &[Index], dims: &[usize]) -> Self {
        let step = |position: Self, (coordinate, &dim): (&Self, &usize)| {
            position * dim as i64 + coordinate.clone()
        };
        coordinates.iter().zip(dims).fold(Self::default(), step)
    }

    /// The coordinates of this row-major position in an array.
    pub(crate) fn coordinates(&self, dims: &[usize]) -> Vec<Self> {
        let mut outer = Self::default();
        let strides = firnc_base::row_major_strides(dims);
        let coordinate = |(&dim, stride): (&usize, usize)| {
            if dim == 1 {
                return Self::default();
            }
            let so_far = self.quotient(stride as i64);
            so_far.clone() - std::mem::replace(&mut outer, so_far) * dim as i64
        };
        dims.iter().zip(strides).map(coordinate).collect()
    }

    /// An axis, and the extent of the inner of two axes that could stand for it, such that
    /// splitting it brings a quotient closer to vanishing.
    pub(crate) fn helpful_split(&self) -> Option<(Var, i64)> {
        self.terms.iter().find_map(|(atom, _)| {
            let Atom::Quotient(dividend, divisor) = atom else { return None };
            dividend.helpful_split().or_else(|| {
                dividend.terms.iter().find_map(|(atom, factor)| match atom {
                    Atom::Var(axis @ Var { name: Name::Axis(_), extent }) => {
                        let inner = divisor / gcd(*factor, *divisor);
                        (inner < *extent && extent % inner == 0).then_some((*axis, inner))
                    }
                    _ => None,
                })
            })
        })
    }
}

pub(crate) fn gcd(a: i64, b: i64) -> i64 {
    if b == 0 { a.abs() } else { gcd(b, a % b) }
}

/// Divides by a positive number, rounding up.
pub(crate) fn div_ceil(a: i64, b: i64) -> i64 {
    (a + b - 1).div_euclid(b)
}

impl From<i64> for Index {
    fn from(constant: i64) -> Self {
        Self { terms: Vec::new(), constant }
    }
}

impl From<Var> for Index {
    fn from(var: Var) -> Self {
        let terms = if var.extent > 1 { vec![(Atom::Var(var), 1)] } else { Vec::new() };
        Self { terms, constant: 0 }
    }
}

impl<T: Into<Index>> Add<T> for Index {
    type Output = Self;

    fn add(mut self, other: T) -> Self {
        let other = other.into();
        self.terms.extend(other.terms);
        Self::from_terms(self.terms, self.constant + other.constant)
    }
}

impl<T: Into<Index>> Sub<T> for Index {
    type Output = Self;

    fn sub(self, other: T) -> Self {
        self.add(other.into().mul(-1))
    }
}

impl Mul<i64> for Index {
    type Output = Self;

    fn mul(mut self, factor: i64) -> Self {
        self.terms.iter_mut().for_each(|term| term.1 *= factor);
        self.terms.retain(|term| term.1 != 0);
        Self { terms: self.terms, constant: self.constant * factor }
    }
}

impl Mul<i64> for Var {
    type Output = Index;

    fn mul(self, factor: i64) -> Index {
        Index::from(self) * factor
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn axis(id: u32, extent: i64) -> Var {
        Var { name: Name::Axis(id), extent }
    }

    #[test]
    fn coordinates_recombine() {
        let flat = Index::from(axis(0, 60));
        assert_eq!(Index::position(&flat.coordinates(&[3, 4, 5]), &[3, 4, 5]), flat);
    }

    #[test]
    fn aligned_lanes_leave_the_quotient() {
        let (tile, lane) = (axis(0, 10), axis(1, 8));
        let column = tile * 24 + 8 + lane;
        assert_eq!(column.quotient(16), (tile * 3 + 1).quotient(2));
        assert_eq!(column.remainder(16).stride(lane), Some(1));
    }

    #[test]
    fn windows_are_not_one_to_one() {
        let (row, tap) = (axis(0, 10), axis(1, 3));
        assert!((row * 3 + tap).is_one_to_one() && (row * -4 + tap).is_one_to_one());
        assert!(!(row * 2 + tap).is_one_to_one());
    }

    #[test]
    fn quotients_agree_with_arithmetic() {
        let (i, j) = (axis(0, 7), axis(1, 4));
        for (a, b, c) in (-6..=6).flat_map(|a| [(a, 1, 0), (a, -2, 5), (a, 4, -3), (12, a, 2)]) {
            for divisor in 1..=12 {
                let nested = (i * a + j * b + c).quotient(divisor).quotient(2);
                let (least, greatest) = nested.range();
                for (x, y) in (0..7).flat_map(|x| (0..4).map(move |y| (x, y))) {
                    let expected = (x * a + y * b + c).div_euclid(divisor * 2);
                    assert_eq!(nested.with(i, &x.into()).with(j, &y.into()), expected.into());
                    assert!((least..=greatest).contains(&expected));
                }
            }
        }
    }
}
