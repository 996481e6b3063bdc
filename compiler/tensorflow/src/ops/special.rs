//! Special functions. "DLMF" is NIST's Digital Library of Mathematical Functions.

mod bessel;
mod chebyshev;
mod gamma;
mod incomplete;
mod quantile;

use super::prelude::*;
use bessel::scaled_bessel;
use firnc_hlo::broadcast_dims;
use incomplete::{GammaTail, betainc};
pub(super) use quantile::erfinv;

pub(super) const OPS: Table = ops! {
    "BesselI0" => |node| unary(node, |x| scaled_bessel(0, x) * x.abs().exp()),
    "BesselI1" => |node| unary(node, |x| scaled_bessel(1, x) * x.abs().exp()),
    "BesselI0e" => |node| unary(node, |x| scaled_bessel(0, x)),
    "BesselI1e" => |node| unary(node, |x| scaled_bessel(1, x)),
    "Digamma" => |node| unary(node, gamma::digamma),
    "Erfinv" => |node| unary(node, erfinv),
    "Lgamma" => |node| unary(node, gamma::lgamma),
    "Ndtri" => |node| unary(node, quantile::ndtri),
    "Betainc" => |node| in_f64(node, |[a, b, x]| betainc(a, b, x)),
    "Igamma" => |node| in_f64(node, |[a, x]| GammaTail::new(a, x).lower()),
    "Igammac" => |node| in_f64(node, |[a, x]| GammaTail::new(a, x).upper()),
    "IgammaGradA" => |node| in_f64(node, |[a, x]| GammaTail::new(a, x).lower_slope()),
    "RandomGammaGrad" => |node| in_f64(node, |[a, x]| GammaTail::new(a, x).sample_slope()),
    "Polygamma" => |node| in_f64(node, |[n, x]| gamma::polygamma(n, x)),
    "Zeta" => |node| in_f64(node, |[x, q]| gamma::zeta(x, q)),
};

fn floats<'a, const N: usize>(node: &Node<'a>) -> Result<[Tensor<'a>; N]> {
    let inputs = node.inputs()?;
    for input in inputs {
        ensure!(input.element().is_float(), "expected real floats, not {}", input.shape());
    }
    Ok(inputs)
}

fn unary<'a>(node: &Node<'a>, function: fn(Tensor<'a>) -> Tensor<'a>) -> Result<Tensor<'a>> {
    floats(node).map(|[x]| widened(x, function))
}

/// For functions that take the exponential of a difference of large terms, which costs digits.
fn in_f64<'a, const N: usize>(
    node: &Node<'a>,
    function: fn([Tensor<'a>; N]) -> Tensor<'a>,
) -> Result<Tensor<'a>> {
    let inputs = floats(node)?;
    let dims = inputs.iter().try_fold(Vec::new(), |all, x| broadcast_dims(&all, &x.dims()))?;
    Ok(function(inputs.map(|x| x.convert(F64).broadcast_to(&dims))).convert(inputs[0].element()))
}
