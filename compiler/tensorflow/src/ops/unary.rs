//! Elementwise functions of one tensor.

use super::prelude::*;
use firnc_hlo::expand;

pub(super) const OPS: Table = ops! {
    "Abs" => |node| map(node, Tensor::abs),
    "Acos" => |node| map(node, expand::acos),
    "Acosh" => |node| map(node, expand::acosh),
    "Asin" => |node| map(node, expand::asin),
    "Asinh" => |node| map(node, expand::asinh),
    "Atan" => |node| map(node, expand::atan),
    "Atanh" => |node| map(node, expand::atanh),
    "Bitcast" => |node| Ok(node.input(0)?.bitcast(node.attr("type")?)),
    "Cast" => cast,
    "Ceil" => |node| map(node, Tensor::ceil),
    "Cos" => |node| map(node, Tensor::cos),
    "Cosh" => |node| map(node, expand::cosh),
    "Erf" => |node| map(node, Tensor::erf),
    "Erfc" => |node| formula(node, erfc),
    "Exp" => |node| map(node, Tensor::exp),
    "Expm1" => |node| map(node, Tensor::expm1),
    "Floor" => |node| map(node, Tensor::floor),
    "Inv" | "Reciprocal" => |node| map(node, |x| 1 / x),
    "Invert" | "LogicalNot" => |node| map(node, |x| !x),
    "IsFinite" => |node| map(node, Tensor::is_finite),
    "IsInf" => |node| map(node, Tensor::is_inf),
    "IsNan" => |node| map(node, Tensor::is_nan),
    "Log" => |node| map(node, Tensor::log),
    "Log1p" => |node| map(node, Tensor::log1p),
    "Neg" => |node| map(node, |x| -x),
    "PopulationCount" => |node| map(node, |x| x.population_count().convert(U8)),
    "Rint" | "Round" => |node| map(node, Tensor::round_even),
    "Rsqrt" => |node| map(node, Tensor::rsqrt),
    "Sign" => |node| map(node, Tensor::sign),
    "Sin" => |node| map(node, Tensor::sin),
    "Sinh" => |node| map(node, expand::sinh),
    "Sqrt" => |node| map(node, Tensor::sqrt),
    "Square" => |node| map(node, Tensor::square),
    "Tan" => |node| map(node, Tensor::tan),
};

pub(super) fn map<'a>(
    node: &Node<'a>,
    function: impl FnOnce(Tensor<'a>) -> Tensor<'a>,
) -> Result<Tensor<'a>> {
    node.input(0).map(function)
}

/// As [`map`], for a function that takes several steps.
pub(super) fn formula<'a>(
    node: &Node<'a>,
    function: impl FnOnce(Tensor<'a>) -> Tensor<'a>,
) -> Result<Tensor<'a>> {
    map(node, |x| widened(x, function))
}

fn cast<'a>(node: &Node<'a>) -> Result<Tensor<'a>> {
    let (x, to) = (node.input(0)?, node.attr::<ElementType>("DstT")?);
    let x = if to.is_complex() { x } else { x.real() };
    let from = x.element();
    let narrows =
        from.real().is_float() && to.real().is_float() && to.real().bytes() < from.real().bytes();
    if !(narrows && node.attr_or("Truncate", false)?) {
        return Ok(x.convert(to));
    }
    let truncate = |x: Tensor<'a>| {
        let lost_bits = (to.real().epsilon() / from.real().epsilon()).log2() as u32;
        let kept = x.bitcast(from.signed()) & (-1i64 << lost_bits);
        x.is_nan().select(x, kept.bitcast(from.real()))
    };
    Ok(if from.is_complex() { truncate(x.real()).complex(truncate(x.imag())) } else { truncate(x) }
        .convert(to))
}

/// A quotient for `exp(z²) erfc(z)`, up to where `erfc` is zero in `f32`. The highest powers come
/// first. Its relative error, 9.3e-8 × (1 + z² / 2), is about what rounding `z²` costs anyway.
const ERFC_ABOVE: &[f64] = &[0.0832911943, 0.438696519, 0.975095732, 1.0];
const ERFC_BELOW: &[f64] = &[0.147671502, 0.776558118, 1.81229047, 2.10346987, 1.0];
const ERFC_REACH: f64 = 10.1;
/// A Chebyshev fit to `exp(z²) erfc(z) / t` in `2t - 1`, where `t = 2 / (2 + z)`, for all `z ≥ 0`.
/// Its error is 7.18e-18.
const ERFC_F64: &[f64] = &[
    1.2565872268596197e-09,
    -1.0739706490607777e-09,
    -1.0077813696987433e-08,
    1.330982841170542e-08,
    2.999579690914985e-08,
    -6.991599125811103e-08,
    -3.2879636227603558e-09,
    1.7908279015125607e-07,
    -2.838403336958219e-07,
    -1.4173148256804559e-08,
    9.99681059790912e-07,
    -1.8147502308396873e-06,
    -5.622017389294364e-07,
    8.05774418734809e-06,
    -1.0848266170054718e-05,
    -1.707374027362626e-05,
    7.223539810023321e-05,
    -1.7185840159673632e-05,
    -0.000331536754536941,
    0.00041864804431780765,
    0.001545306029656217,
    -0.003239592534655014,
    -0.010755330944743211,
    0.018221115753461418,
    0.13973604627802735,
    0.3435803422069051,
    0.5107913526210115,
];

/// It keeps its relative accuracy in the tail, where `1 - erf(x)` has none.
pub(super) fn erfc(x: Tensor) -> Tensor {
    let scaled = if x.element() == F64 {
        let t = 2 / (2 + x.abs());
        t * polynomial(ERFC_F64, 2 * t - 1)
    } else {
        let z = x.abs().min(ERFC_REACH);
        polynomial(ERFC_ABOVE, z) / polynomial(ERFC_BELOW, z)
    };
    let tail = (-x.square()).exp() * scaled;
    x.less(0).select(2 - tail, tail)
}

fn polynomial<'a>(coefficients: &[f64], x: Tensor<'a>) -> Tensor<'a> {
    coefficients[1..].iter().fold(x.scalar_like(coefficients[0]), |sum, &c| sum * x + c)
}
