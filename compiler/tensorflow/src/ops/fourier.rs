//! Fourier transforms over the last one, two or three dimensions.

use super::prelude::*;
use firnc_hlo::expand::FftKind::{self, *};
use firnc_hlo::expand::fft;

pub(super) const OPS: Table = ops! {
    "FFT" => |node| transform(node, Forward, 1),
    "FFT2D" => |node| transform(node, Forward, 2),
    "FFT3D" => |node| transform(node, Forward, 3),
    "IFFT" => |node| transform(node, Inverse, 1),
    "IFFT2D" => |node| transform(node, Inverse, 2),
    "IFFT3D" => |node| transform(node, Inverse, 3),
    "RFFT" => |node| transform(node, Real, 1),
    "RFFT2D" => |node| transform(node, Real, 2),
    "RFFT3D" => |node| transform(node, Real, 3),
    "IRFFT" => |node| transform(node, InverseReal, 1),
    "IRFFT2D" => |node| transform(node, InverseReal, 2),
    "IRFFT3D" => |node| transform(node, InverseReal, 3),
};

fn transform<'a>(node: &Node<'a>, kind: FftKind, rank: usize) -> Result<Tensor<'a>> {
    let mut x = node.input(0)?;
    ensure!(x.rank() >= rank, "{} has fewer than {rank} dimensions", x.shape());
    let first = x.rank() - rank;
    if matches!(kind, Forward | Inverse) {
        return Ok(fft(x, kind, &x.dims()[first..]));
    }

    // The real transforms are told their lengths, and ignore what is beyond them. An empty
    // dimension stands for zeros.
    let lengths = node.sizes(1)?;
    ensure!(lengths.len() == rank, "`fft_length` must have {rank} elements, not {lengths:?}");
    for (dim, &length) in (first..).zip(&lengths) {
        let needed =
            if kind == InverseReal && dim + 1 == x.rank() { length / 2 + 1 } else { length };
        let size = x.dim(dim);
        ensure!(
            size == 0 || size >= needed,
            "{} is too small for `fft_length` {lengths:?}",
            x.shape()
        );
        x = x.pad_in(dim, 0, 0, needed as i64 - size as i64);
    }
    Ok(fft(x, kind, &lengths))
}
