//! Fourier transforms of any length in O(n log n), as matrix products.
//!
//! A short transform is one product with a table. A longer one splits off a short factor (Cooley
//! and Tukey), and one that has none becomes a convolution of a power-of-two length (Bluestein).

use crate::{Tensor, Tracer};
use firnc_base::{ElementType, Literal, Result, Shape, ensure};
use std::f64::consts::TAU;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FftKind {
    Forward,
    /// Divides by the length.
    Inverse,
    /// Of real numbers. It gives only the first `length / 2 + 1` along the last dimension.
    Real,
    InverseReal,
}

/// The longest transform that is one product, and so the largest factor that is split off.
const DIRECT: usize = 64;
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
                z = half_spectrum(z, length);
            } else if kind != FftKind::InverseReal {
                z = transform(z);
            }
            for dim in x.rank() - lengths.len()..last {
                z = transform(z.map(|p| p.move_dim(dim, last))).map(|p| p.move_dim(last, dim));
            }
            if kind == FftKind::InverseReal {
                z = transform(z.mirrored(length));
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

impl<'t> Parts<'t> {
    /// `exp(-2πi turn(position) / period)` for each row-major position of `dims`.
    fn roots(
        tracer: &'t Tracer,
        element: ElementType,
        dims: &[usize],
        period: usize,
        turn: impl Fn(usize) -> usize,
    ) -> Self {
        let shape = Shape::new(element, dims);
        let table = |function: fn(f64) -> f64| {
            let angles =
                (0..shape.count()).map(|i| -TAU * (turn(i) % period) as f64 / period as f64);
            // At quarter turns, all that is left is the rounding of π.
            let values = angles.map(function).map(|y| if y.abs() < 1e-15 { 0.0 } else { y });
            tracer.constant(Literal::from_numbers(shape.clone(), values))
        };
        Self { re: table(libm::cos), im: Some(table(libm::sin)) }
    }

    /// `exp(-2πi row column / period)`.
    fn table(self, rows: usize, columns: usize, period: usize) -> Self {
        let turn = |position| position / columns * (position % columns);
        Self::roots(self.re.tracer(), self.re.element(), &[rows, columns], period, turn)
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

    fn times(self, other: Self, multiply: fn(Tensor<'t>, Tensor<'t>) -> Tensor<'t>) -> Self {
        let (mut re, mut im) = (multiply(self.re, other.re), multiply(self.re, other.imag()));
        if let Some(own) = self.im {
            (re, im) = (re - multiply(own, other.imag()), im + multiply(own, other.re));
        }
        Self { re, im: Some(im) }
    }

    fn scaled(self, other: Self) -> Self {
        self.times(other, |a, b| a * b)
    }

    /// Concatenates along the last dimension.
    fn joined(self, other: Self) -> Self {
        let (tracer, last) = (self.re.tracer(), self.re.rank().max(1) - 1);
        let im = Some(tracer.concatenate(&[self.imag(), other.imag()], last));
        Self { re: tracer.concatenate(&[self.re, other.re], last), im }
    }

    /// The whole spectrum of a real signal, from its first half.
    fn mirrored(self, length: usize) -> Self {
        let last = self.re.rank().max(1) - 1;
        self.joined(
            self.conj().map(|part| part.slice_in(last, 1..length.div_ceil(2)).reverse(&[last])),
        )
    }
}

/// The first `length / 2 + 1` of the transform of a real signal. The others are their conjugates.
///
/// In [`split`] of a real signal, the columns' transforms are symmetric too, so half of them do.
fn half_spectrum(signal: Parts<'_>, length: usize) -> Parts<'_> {
    let (mut dims, kept) = (signal.re.dims(), length / 2 + 1);
    let rows = signal.map(|part| part.reshape(&[part.count() / length, length]));
    let half = match factor(length) {
        _ if length <= DIRECT => rows.times(rows.table(length, kept, length), Tensor::matmul),
        Some(a) => {
            let (count, b, half) = (rows.re.dim(0), length / a, a / 2 + 1);
            let columns = rows.map(|part| part.reshape(&[count, a, b]).matrix_transpose());
            let twiddled = half_spectrum(columns, a).scaled(rows.table(b, half, length));
            // Element `[j, k]` is at `j a + k`, and the conjugate of that at `[b - 1 - j, a - k]`.
            let left =
                transform(twiddled.map(Tensor::matrix_transpose)).map(Tensor::matrix_transpose);
            let right = left.conj().map(|part| part.slice_in(2, 1..a.div_ceil(2)).reverse(&[1, 2]));
            let [left, right] = [left, right].map(|z| z.map(|part| part.slice_in(1, 0..b / 2 + 1)));
            left.joined(right).map(|part| part.reshape(&[count, (b / 2 + 1) * a]))
        }
        None => chirp(rows, length),
    };
    dims.splice(dims.len().max(1) - 1.., [kept]);
    half.map(|part| part.slice_in(1, 0..kept).reshape(&dims))
}

/// The forward transform along the last dimension.
fn transform(z: Parts<'_>) -> Parts<'_> {
    let dims = z.re.dims();
    let length = dims.last().copied().unwrap_or(1);
    let rows = z.map(|part| part.reshape(&[part.count() / length, length]));
    let transformed = match factor(length) {
        _ if length == 1 => rows,
        _ if length <= DIRECT => rows.times(z.table(length, length, length), Tensor::matmul),
        Some(factor) => split(rows, length, factor),
        None => chirp(rows, length),
    };
    transformed.map(|part| part.reshape(&dims))
}

/// The short factor to split off. The work grows with the sum of the two factors, so it is the
/// least that leaves a short transform, or else the greatest.
fn factor(length: usize) -> Option<usize> {
    let mut candidates = (length.isqrt()..=DIRECT).chain((2..=DIRECT).rev());
    candidates.find(|&factor| length.is_multiple_of(factor))
}

/// With `n = a b`: transforms of length `a` down the columns of `[a, b]`, a twiddle, and
/// transforms of length `b` along the rows.
fn split(rows: Parts<'_>, length: usize, a: usize) -> Parts<'_> {
    let (count, b) = (rows.re.dim(0), length / a);
    let columns = transform(rows.map(|part| part.reshape(&[count, a, b]).matrix_transpose()));
    let twiddled = columns.scaled(rows.table(b, a, length));
    transform(twiddled.map(Tensor::matrix_transpose)).map(Tensor::matrix_transpose)
}

/// Since `2 j k = j² + k² - (k - j)²`, the transform is a convolution with a chirp.
fn chirp(rows: Parts<'_>, length: usize) -> Parts<'_> {
    let (tracer, element) = (rows.re.tracer(), rows.re.element());
    let padded = (2 * length - 1).next_power_of_two();
    let chirp = Parts::roots(tracer, element, &[length], 2 * length, |j| j * j);
    let filter = Parts::roots(tracer, element, &[padded], 2 * length, |j| j.min(padded - j).pow(2));
    let signal = rows.scaled(chirp).map(|part| part.pad_in(1, 0, 0, (padded - length) as i64));
    let product = transform(signal).scaled(transform(filter.conj()).map(|part| part / padded));
    transform(product.conj()).conj().map(|part| part.slice_in(1, 0..length)).scaled(chirp)
}
