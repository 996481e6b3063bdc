//! Fourier transforms of any length in O(n log n).
//!
//! One product with a table makes short transforms, which lie along whole vectors. Elementwise
//! passes then join them into ever longer ones, in natural order (Stockham). A real signal is read
//! as a complex one of half the length, and a length with large prime factors becomes a convolution
//! (Bluestein).

use crate::{DotDims, Tensor};
use firnc_base::{Literal, Result, Shape, ensure};
use num_complex::Complex64;
use std::f64::consts::TAU;
use std::ops::RangeInclusive;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FftKind {
    Forward,
    /// Divides by the length.
    Inverse,
    /// Of real numbers. It gives only the first `length / 2 + 1` along the last dimension.
    Real,
    InverseReal,
}

/// A transform of at most so many real numbers is one product.
const DIRECT: usize = 64;
/// The range of lengths for the short transforms. The least is one vector of parts, and was 13%
/// faster than 4 or 16 on 1024 rows of 1024.
const SHORT: RangeInclusive<usize> = 8..=64;
/// The most transforms that one pass joins. Its tables are that many times their joint length.
const MAX_RADIX: usize = 13;
/// The tables are constants of about the transform's length.
const MAX_LENGTH: usize = 1 << 24;

/// Transforms the last dimensions, which have `lengths` on the side of the signal.
pub fn fft<'t>(x: Tensor<'t>, kind: FftKind, lengths: &[usize]) -> Tensor<'t> {
    x.tracer().attempt(|| {
        let dims = result_dims(x, kind, lengths)?;
        let is_inverse = matches!(kind, FftKind::Inverse | FftKind::InverseReal);
        let (last, length) = (x.rank() - 1, lengths[lengths.len() - 1]);
        let mut z = Parts { re: x.real(), im: x.element().is_complex().then(|| x.imag()) };
        if x.count() == 0 || dims.contains(&0) {
            z = z.map(|part| x.tracer().zeros(&part.shape().with_dims(&dims[..])));
        } else {
            // The inverse is the conjugate of the transform of the conjugate.
            z = if is_inverse { z.conj() } else { z };
            if kind == FftKind::Real {
                z = z.by_rows(|rows| half_spectrum(rows, length));
            } else if kind != FftKind::InverseReal {
                z = z.by_rows(transform);
            }
            z = (x.rank() - lengths.len()..last).fold(z, transform_along);
            if kind == FftKind::InverseReal {
                z = z.by_rows(|rows| real_transform(rows, length));
            }
            if is_inverse {
                z = z.conj().map(|part| part / lengths.iter().product::<usize>());
            }
        }
        Ok(if kind == FftKind::InverseReal { z.re } else { z.re.complex(z.imag()) })
    })
}

fn result_dims(x: Tensor, kind: FftKind, lengths: &[usize]) -> Result<Vec<usize>> {
    let shape = x.checked()?.shape();
    let is_rank_right = (1..=shape.rank()).contains(&lengths.len());
    ensure!(is_rank_right, "{shape} cannot be transformed in {} dimensions", lengths.len());
    let is_short = lengths.iter().all(|&length| length <= MAX_LENGTH);
    ensure!(is_short, "a Fourier transform of {lengths:?} is past the limit of {MAX_LENGTH}");
    let signal = [&shape.dims[..shape.rank() - lengths.len()], lengths].concat();
    let mut spectrum = signal.clone();
    if let (FftKind::Real | FftKind::InverseReal, Some(length @ 1..)) = (kind, spectrum.last_mut())
    {
        *length = *length / 2 + 1;
    }
    let (takes, gives) =
        if kind == FftKind::InverseReal { (spectrum, signal) } else { (signal, spectrum) };
    let element = if kind == FftKind::Real {
        shape.element.complex().real()
    } else {
        shape.element.complex()
    };
    let expected = Shape::new(element, takes);
    ensure!(shape == expected, "this Fourier transform takes {expected}, not {shape}");
    Ok(gives)
}

/// Complex numbers. The imaginary part of a real signal is absent, which halves the first product.
#[derive(Clone, Copy)]
struct Parts<'t> {
    re: Tensor<'t>,
    im: Option<Tensor<'t>>,
}

/// `exp(-2πi turn / period)`.
fn root(turn: usize, period: usize) -> Complex64 {
    let angle = -TAU * (turn % period) as f64 / period as f64;
    // At quarter turns, all that is left is the rounding of π.
    let exact = |y: f64| if y.abs() < 1e-15 { 0.0 } else { y };
    Complex64::new(exact(libm::cos(angle)), exact(libm::sin(angle)))
}

/// A constant with the element type of `peer`, from each element's row-major position.
fn constant<'t>(peer: Tensor<'t>, dims: &[usize], value: impl Fn(usize) -> f64) -> Tensor<'t> {
    let shape = peer.shape().with_dims(dims);
    let values = (0..shape.count()).map(value);
    peer.tracer().constant(Literal::from_numbers(shape, values))
}

impl<'t> Parts<'t> {
    fn new(re: Tensor<'t>, im: Tensor<'t>) -> Self {
        Self { re, im: Some(im) }
    }

    /// As [`constant`].
    fn table(self, dims: &[usize], value: impl Fn(usize) -> Complex64) -> Self {
        Self::new(
            constant(self.re, dims, |i| value(i).re),
            constant(self.re, dims, |i| value(i).im),
        )
    }

    fn imag(self) -> Tensor<'t> {
        self.im.unwrap_or_else(|| self.re.zeros_like())
    }

    fn map(self, map: impl Fn(Tensor<'t>) -> Tensor<'t>) -> Self {
        Self { re: map(self.re), im: self.im.map(map) }
    }

    fn conj(self) -> Self {
        Self { im: self.im.map(|im| -im), ..self }
    }

    fn times(self, other: Self) -> Self {
        let (re, im) = (self.re * other.re, self.re * other.imag());
        self.im.map_or(Self::new(re, im), |own| {
            Self::new(re - own * other.imag(), im + own * other.re)
        })
    }

    /// `self + a b`, in the order that makes each step a multiply-add.
    fn plus_product(self, a: Self, b: Self) -> Self {
        let re = self.re + a.re * b.re - a.imag() * b.imag();
        Self::new(re, self.imag() + a.re * b.imag() + a.imag() * b.re)
    }

    /// Applies a function of matrices along the last dimension.
    fn by_rows(self, function: impl FnOnce(Self) -> Self) -> Self {
        let mut dims = self.re.dims();
        let length = dims.pop().unwrap_or(1);
        let rows = function(self.map(|part| part.reshape(&[part.count() / length, length])));
        dims.push(rows.re.dim(1));
        rows.map(|part| part.reshape(&dims))
    }
}

/// How a transform of one length is made.
struct Plan {
    short: usize,
    /// How many transforms each pass joins. The product of all is the length over `short`.
    radices: Vec<usize>,
}

impl Plan {
    /// Nothing, if the length has prime factors that are too large.
    fn of(length: usize) -> Option<Self> {
        if 2 * length <= DIRECT {
            return Some(Self { short: length, radices: Vec::new() });
        }
        let mut shorts = SHORT.filter(|&short| length.is_multiple_of(short));
        shorts.find_map(|short| Some(Self { short, radices: radices(length / short, 2)? }))
    }

    /// The table for the short transforms, as `[position, parts of an input, parts and results]`.
    fn table<'t>(&self, peer: Tensor<'t>) -> Tensor<'t> {
        let short = self.short;
        constant(peer, &[short, 2, 2 * short], |i| {
            let (position, part, result) = (i / (4 * short), i / (2 * short) % 2, i % (2 * short));
            let weight = root(position * result, short) * [Complex64::ONE, Complex64::I][part];
            if result < short { weight.re } else { weight.im }
        })
    }

    /// The short transforms of one part, or of both interleaved, as `[row, transform, 2 short]`.
    fn start<'t>(&self, rows: Tensor<'t>, parts: usize) -> Tensor<'t> {
        let count = rows.dim(1) / (self.short * parts);
        let dims = DotDims {
            lhs_contracting: vec![1, 3],
            rhs_contracting: vec![0, 1],
            ..DotDims::default()
        };
        let columns = rows.reshape(&[rows.dim(0), self.short, count, parts]);
        columns.dot(self.table(rows).slice_in(1, 0..parts), &dims)
    }

    /// The whole transforms, from what [`Self::start`] gives.
    fn finish<'t>(&self, started: Tensor<'t>) -> Parts<'t> {
        let [re, im] = [0, self.short].map(|first| started.slice_in(2, first..first + self.short));
        let short = Parts::new(re, im).map(|part| part.expand_dims(&[3]));
        self.radices.iter().copied().fold(short, join).map(|part| part.squeeze(&[1, 3]))
    }
}

/// Factors of `length` up to [`MAX_RADIX`], with as many of `even` as there are, unless it has a
/// greater one. The last passes have the largest tables, so they get the least.
fn radices(mut length: usize, even: usize) -> Option<Vec<usize>> {
    let mut radices = Vec::new();
    for radix in [even].into_iter().chain(2..=MAX_RADIX) {
        while length.is_multiple_of(radix) {
            radices.insert(0, radix);
            length /= radix;
        }
    }
    (length == 1).then_some(radices)
}

/// Makes `[row, radix m, n, column]` into `[row, m, radix n, column]`. Transform `j` is the sum
/// over `q` of transform `q m + j`, repeated, and turned by `q k` steps at its element `k`.
fn join(z: Parts<'_>, radix: usize) -> Parts<'_> {
    let [rows, count, length, columns] = [0, 1, 2, 3].map(|dim| z.re.dim(dim));
    let (count, dims) = (count / radix, [rows, count / radix, radix, length, columns]);
    let term = |q: usize| {
        let part = z.map(|part| part.slice_in(1, q * count..(q + 1) * count));
        part.map(|part| part.broadcast_in_dim(&dims, &[0, 1, 3, 4]))
    };
    let turns = |q: usize| z.table(&[radix, length, 1], |k| root(q * k, radix * length));
    let sum = (1..radix).fold(term(0), |sum, q| sum.plus_product(term(q), turns(q)));
    sum.map(|part| part.reshape(&[rows, count, radix * length, columns]))
}

/// The forward transform along a dimension other than the last. If those after it fill a vector,
/// passes alone do. They go through memory, so fewer and larger ones are better.
fn transform_along(z: Parts<'_>, dim: usize) -> Parts<'_> {
    let (dims, last) = (z.re.dims(), z.re.rank() - 1);
    let [rows, columns] = [&dims[..dim], &dims[dim + 1..]].map(|dims| dims.iter().product());
    match radices(dims[dim], 4).filter(|_| columns >= *SHORT.start()) {
        Some(radices) => {
            let single = z.map(|part| part.reshape(&[rows, dims[dim], 1, columns]));
            radices.into_iter().fold(single, join).map(|part| part.reshape(&dims))
        }
        None => z.map(|p| p.move_dim(dim, last)).by_rows(transform).map(|p| p.move_dim(last, dim)),
    }
}

/// The forward transform of each row.
fn transform(rows: Parts<'_>) -> Parts<'_> {
    let length = rows.re.dim(1);
    match Plan::of(length) {
        _ if length == 1 => rows,
        Some(plan) => {
            let parts = Vec::from_iter([rows.re].into_iter().chain(rows.im));
            let interleaved = rows.re.tracer().stack(&parts, 2);
            let dims = [rows.re.dim(0), parts.len() * length];
            plan.finish(plan.start(interleaved.reshape(&dims), parts.len()))
        }
        None => chirp(rows, length),
    }
}

/// The first `length / 2 + 1` of the transform of real rows. The others are their conjugates.
fn half_spectrum(rows: Parts<'_>, length: usize) -> Parts<'_> {
    let half = length / 2;
    match Plan::of(half) {
        _ if length <= DIRECT => {
            let turn = |i| root(i / (half + 1) * (i % (half + 1)), length);
            rows.table(&[length, half + 1], turn).map(|table| rows.re.matmul(table))
        }
        Some(plan) if length.is_multiple_of(2) => {
            let z = plan.finish(plan.start(rows.re, 2)).map(|part| part.pad_in(1, 0, 0, 1));
            // The transform repeats, so its first element belongs at both ends. With zero at the
            // far one, a result there is twice its real part.
            mix_mirrored(z, -Complex64::I, |is_end, weight, z| match is_end {
                true => (weight * z).re.into(),
                false => weight * z / 2.0,
            })
        }
        _ => transform(rows).map(|part| part.slice_in(1, 0..half + 1)),
    }
}

/// The forward transform, which is real, of rows whose second halves would mirror the first.
fn real_transform(halves: Parts<'_>, length: usize) -> Parts<'_> {
    let (tracer, rows) = (halves.re.tracer(), halves.re.dim(0));
    if length > DIRECT && length.is_multiple_of(2) {
        // The imaginary parts at the ends are ignored.
        let weigh = |is_end, weight, z: Complex64| weight * if is_end { z.re.into() } else { z };
        let mixed = mix_mirrored(halves, Complex64::I, weigh);
        let z = transform(mixed.map(|part| part.slice_in(1, 0..length / 2)));
        return Parts { re: tracer.stack(&[z.re, z.imag()], 2).reshape(&[rows, length]), im: None };
    }
    let rest = halves.conj().map(|part| part.slice_in(1, 1..length.div_ceil(2)).reverse(&[1]));
    let joined = |a, b| tracer.concatenate(&[a, b], 1);
    transform(Parts::new(joined(halves.re, rest.re), joined(halves.imag(), rest.imag())))
}

/// `(1 + unit wᵏ) z[k] + (1 - unit wᵏ) conj(z[n - k])` for `k` up to `n`, where `w²ⁿ = 1`. This
/// leads between the spectrum of `2 n` real numbers and that of their `n` pairs.
///
/// `weigh(is_end, weight, z)` stands for each product. It is linear, and so becomes tables.
fn mix_mirrored<'t>(
    z: Parts<'t>,
    unit: Complex64,
    weigh: impl Fn(bool, Complex64, Complex64) -> Complex64,
) -> Parts<'t> {
    let (half, mirrored) = (z.re.dim(1) - 1, z.map(|part| part.reverse(&[1])));
    let term = |part: Tensor<'t>, unit: Complex64, one: Complex64| {
        let weight = |k| weigh(k % half == 0, 1.0 + unit * root(k, 2 * half), one);
        z.table(&[half + 1], weight).map(|weights| part * weights)
    };
    let terms = [
        term(z.imag(), unit, Complex64::I),
        term(mirrored.re, -unit, Complex64::ONE),
        term(mirrored.imag(), -unit, -Complex64::I),
    ];
    let add =
        |sum: Parts<'t>, term: Parts<'t>| Parts::new(sum.re + term.re, sum.imag() + term.imag());
    terms.into_iter().fold(term(z.re, unit, Complex64::ONE), add)
}

/// Since `2 j k = j² + k² - (k - j)²`, the transform is a convolution with a chirp.
fn chirp(rows: Parts<'_>, length: usize) -> Parts<'_> {
    let padded = (2 * length - 1).next_power_of_two();
    let chirp = rows.table(&[length], |j| root(j * j, 2 * length));
    let filter = rows.table(&[1, padded], |j| root(j.min(padded - j).pow(2), 2 * length).conj());
    let signal = rows.times(chirp).map(|part| part.pad_in(1, 0, 0, (padded - length) as i64));
    let product = transform(signal).times(transform(filter).map(|part| part / padded));
    transform(product.conj()).conj().map(|part| part.slice_in(1, 0..length)).times(chirp)
}
