//! Elementwise arithmetic, comparisons and choices among several tensors, which broadcast.

use super::prelude::*;
use crate::item::Item;
use firnc_hlo::broadcast_dims;

pub(super) const OPS: Table = ops! {
    "Add" | "AddV2" => |node| zip(node, |x, y| x + y),
    "AddN" => add_all,
    "ApproximateEqual" => approximately_equal,
    "Atan2" => |node| zip(node, Tensor::atan2),
    "BitwiseAnd" | "LogicalAnd" => |node| zip(node, |x, y| x & y),
    "BitwiseOr" | "LogicalOr" => |node| zip(node, |x, y| x | y),
    "BitwiseXor" => |node| zip(node, |x, y| x ^ y),
    "ClipByValue" => |node| node.inputs().map(|[x, low, high]| x.min(high).max(low)),
    "Div" | "RealDiv" => |node| zip(node, |x, y| x / y),
    "DivNoNan" => |node| zip(node, |x, y| zero_with(y, x / y)),
    "Equal" => |node| equality(node, true),
    "FloorDiv" => |node| zip(node, floor_div),
    "FloorMod" => |node| zip(node, floor_mod),
    "Greater" => |node| zip(node, Tensor::greater),
    "GreaterEqual" => |node| zip(node, Tensor::greater_equal),
    "LeftShift" => |node| zip(node, |x, count| x << shift_count(count)),
    "Less" => |node| zip(node, Tensor::less),
    "LessEqual" => |node| zip(node, Tensor::less_equal),
    "Maximum" => |node| zip(node, Tensor::max),
    "Minimum" => |node| zip(node, Tensor::min),
    "Mod" | "TruncateMod" => |node| zip(node, |x, y| x % y),
    "Mul" => |node| zip(node, |x, y| x * y),
    "MulNoNan" => |node| zip(node, |x, y| zero_with(y, x * y)),
    "NextAfter" => |node| zip(node, next_after),
    "NotEqual" => |node| equality(node, false),
    "Pow" => |node| zip(node, Tensor::pow),
    "RightShift" => |node| zip(node, |x, count| x >> shift_count(count)),
    "Select" => select_rows,
    "SelectV2" => |node| node.inputs().map(|[condition, x, y]| condition.select(x, y)),
    "SquaredDifference" => |node| zip(node, squared_difference),
    "Sub" => |node| zip(node, |x, y| x - y),
    "TruncateDiv" => |node| zip(node, truncate_div),
    "Xdivy" => |node| zip(node, |x, y| zero_with(x, x / y)),
    "Xlog1py" => |node| zip(node, |x, y| zero_with(x, x * y.log1p())),
    "Xlogy" => |node| zip(node, |x, y| zero_with(x, x * y.log())),
};

pub(super) fn zip<'a>(
    node: &Node<'a>,
    function: impl FnOnce(Tensor<'a>, Tensor<'a>) -> Tensor<'a>,
) -> Result<Tensor<'a>> {
    let [x, y] = node.inputs()?;
    let (left, right) = (x.shape(), y.shape());
    ensure!(
        left.element == right.element,
        "its inputs are {left} and {right}, which differ in type"
    );
    Ok(function(x, y))
}

/// Zero wherever `x` is, even if `result` is NaN there.
pub(super) fn zero_with<'a>(x: Tensor<'a>, result: Tensor<'a>) -> Tensor<'a> {
    x.equal(0).select(0, result)
}

fn add_all<'a>(node: &Node<'a>) -> Result<Item<'a>> {
    let add = |sum: Item<'a>, term: &Item<'a>| match (&sum, term) {
        (Item::List(list), _) if list.is_unwritten() => Ok(term.clone()),
        (_, Item::List(list)) if list.is_unwritten() => Ok(sum),
        (Item::List(list), Item::List(other)) => {
            let rows = list.conform(other)?.all_rows()? + other.conform(list)?.all_rows()?;
            Ok(list.conform(other)?.with_rows(rows).into())
        }
        _ => {
            let (sum, term) = (sum.tensor()?, term.tensor()?);
            ensure!(sum.shape() == term.shape(), "it adds {} to {}", term.shape(), sum.shape());
            Ok((sum + term).into())
        }
    };
    node.items.iter().skip(1).try_fold(node.item(0)?.clone(), add)
}

fn approximately_equal<'a>(node: &Node<'a>) -> Result<Tensor<'a>> {
    let tolerance: f32 = node.attr_or("tolerance", 1e-5)?;
    zip(node, |x, y| (x - y).abs().less_equal(tolerance))
}

fn equality<'a>(node: &Node<'a>, is_equal: bool) -> Result<Tensor<'a>> {
    let [x, y] = node.inputs()?;
    let is_lenient = !node.attr_or("incompatible_shape_error", true)?;
    if is_lenient && broadcast_dims(&x.dims(), &y.dims()).is_err() {
        return Ok(node.tracer().scalar(Pred, !is_equal));
    }
    zip(node, if is_equal { Tensor::equal } else { Tensor::not_equal })
}

/// Whether division that rounds towards zero, leaving `remainder`, rounded up.
fn rounded_up<'a>(remainder: Tensor<'a>, divisor: Tensor<'a>) -> Tensor<'a> {
    remainder.not_equal(0) & (remainder.less(0) ^ divisor.less(0))
}

fn floor_div<'a>(x: Tensor<'a>, y: Tensor<'a>) -> Tensor<'a> {
    let element = x.element();
    if element.is_signed() {
        x / y - rounded_up(x % y, y).convert(element)
    } else {
        (x / y).floor()
    }
}

pub(super) fn floor_mod<'a>(x: Tensor<'a>, y: Tensor<'a>) -> Tensor<'a> {
    let remainder = x % y;
    rounded_up(remainder, y).select(remainder + y, remainder)
}

fn truncate_div<'a>(x: Tensor<'a>, y: Tensor<'a>) -> Tensor<'a> {
    let quotient = x / y;
    match x.element().is_float() {
        true => quotient.less(0).select(quotient.ceil(), quotient.floor()),
        false => quotient,
    }
}

fn squared_difference<'a>(x: Tensor<'a>, y: Tensor<'a>) -> Tensor<'a> {
    let difference = x - y;
    difference * difference.conj()
}

fn shift_count(count: Tensor) -> Tensor {
    count.clamp(0, count.element().bits() - 1)
}

/// Floats of one sign are in the order of their bits, so a step is an increment.
fn next_after<'a>(x: Tensor<'a>, towards: Tensor<'a>) -> Tensor<'a> {
    let bits = x.bitcast(x.element().signed());
    let grows = x.less(towards).equal(x.greater(0));
    let least = towards.less(0).select(bits.scalar_like(1) << (x.element().bits() - 1), 0) | 1;
    let next = x.equal(0).select(least, grows.select(bits + 1, bits - 1));
    let next = x.equal(towards).select(towards, next.bitcast(x.element()));
    (x.is_nan() | towards.is_nan()).select(f64::NAN, next)
}

/// The condition is a scalar, has an element for each row, or has one for each element.
fn select_rows<'a>(node: &Node<'a>) -> Result<Tensor<'a>> {
    let [condition, x, y] = node.inputs()?;
    ensure!(x.shape() == y.shape(), "it chooses between {} and {}", x.shape(), y.shape());
    let fits = x.dims().starts_with(&condition.dims());
    ensure!(fits, "the condition is {}, but the choices are {}", condition.shape(), x.shape());
    let leading = Vec::from_iter(0..condition.rank());
    Ok(condition.broadcast_in_dim(&x.dims(), &leading).select(x, y))
}
