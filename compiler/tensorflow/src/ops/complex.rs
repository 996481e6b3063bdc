//! Making complex numbers and taking them apart.

use super::prelude::*;

pub(super) const OPS: Table = ops! {
    "Angle" => |node| node.input(0).map(|z| z.imag().atan2(z.real())),
    "Complex" => |node| node.inputs().map(|[real, imaginary]| real.complex(imaginary)),
    "ComplexAbs" => |node| node.input(0).map(Tensor::abs),
    "Conj" => |node| node.input(0).map(Tensor::conj),
    "ConjugateTranspose" => |node| Ok(node.input(0)?.transpose(&node.sizes(1)?).conj()),
    "Imag" => |node| node.input(0).map(Tensor::imag),
    "Real" => |node| node.input(0).map(Tensor::real),
};
