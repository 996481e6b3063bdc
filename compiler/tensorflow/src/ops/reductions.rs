//! Reductions and scans.

use super::prelude::*;
use firnc_hlo::WindowDim;

pub(super) const OPS: Table = ops! {
    "All" => |node| reduce(node, Tensor::all),
    "Any" => |node| reduce(node, Tensor::any),
    "ArgMax" => |node| position_of(node, Tensor::argmax),
    "ArgMin" => |node| position_of(node, Tensor::argmin),
    "Cumprod" => |node| scan(node, 1.0, |a, b| a * b),
    "Cumsum" => |node| scan(node, 0.0, |a, b| a + b),
    "CumulativeLogsumexp" => |node| scan(node, f64::NEG_INFINITY, log_add_exp),
    "EuclideanNorm" => |node| reduce(node, euclidean_norm),
    "Max" => |node| reduce(node, Tensor::reduce_max),
    "Mean" => |node| reduce(node, mean),
    "Min" => |node| reduce(node, Tensor::reduce_min),
    "Prod" => |node| reduce(node, Tensor::product),
    "Sum" => |node| reduce(node, Tensor::sum),
};

fn reduce<'a>(
    node: &Node<'a>,
    function: fn(Tensor<'a>, &[usize]) -> Tensor<'a>,
) -> Result<Tensor<'a>> {
    let x = node.input(0)?;
    let dims = node.ints(1)?.into_iter().map(|dim| axis(dim, x.rank()));
    let mut dims = dims.collect::<Result<Vec<_>>>()?;
    dims.sort_unstable();
    dims.dedup();
    let reduced = widened(x, |x| function(x, &dims));
    Ok(if node.attr_or("keep_dims", false)? { reduced.expand_dims(&dims) } else { reduced })
}

/// Integers are summed in 64 bits.
fn mean<'a>(x: Tensor<'a>, dims: &[usize]) -> Tensor<'a> {
    match x.element() {
        _ if dims.is_empty() => x,
        element if element.is_integer() && x.count() == 0 => x.sum(dims),
        element if element.is_signed() => x.convert(S64).mean(dims).convert(element),
        element if element.is_unsigned() => x.convert(U64).mean(dims).convert(element),
        _ => x.mean(dims),
    }
}

fn euclidean_norm<'a>(x: Tensor<'a>, dims: &[usize]) -> Tensor<'a> {
    let squares = (x * x.conj()).sum(dims);
    let real = if x.element().is_integer() { squares.convert(F64) } else { squares.real() };
    real.sqrt().convert(x.element())
}

fn position_of<'a>(
    node: &Node<'a>,
    find: fn(Tensor<'a>, usize) -> Tensor<'a>,
) -> Result<Tensor<'a>> {
    let x = node.input(0)?;
    let dim = node.axis(1, x.rank())?;
    ensure!(x.dim(dim) > 0, "dimension {dim} of {} is empty", x.shape());
    Ok(find(x, dim).convert(node.attr_or("output_type", S64)?))
}

fn scan<'a>(
    node: &Node<'a>,
    identity: f64,
    combine: fn(Tensor<'a>, Tensor<'a>) -> Tensor<'a>,
) -> Result<Tensor<'a>> {
    let x = node.input(0)?;
    let dim = node.axis(1, x.rank())?;
    if x.count() == 0 {
        return Ok(x);
    }
    let (size, shift) = (x.dim(dim), i64::from(node.attr_or("exclusive", false)?));
    let (behind, ahead) = (size as i64 - 1, 0);
    let is_reversed = node.attr_or("reverse", false)?;
    let (low, high) = if is_reversed { (ahead, behind) } else { (behind, ahead) };
    let mut window = vec![WindowDim::of_size(1); x.rank()];
    window[dim] = WindowDim { low, high, ..WindowDim::of_size(size) };
    let shift = if is_reversed { -shift } else { shift };
    Ok(widened(x, |x| {
        x.reduce_window(identity, &window, combine).pad_in(dim, identity, shift, -shift)
    }))
}

/// Along the last dimension.
pub(super) fn running_sum(x: Tensor<'_>) -> Tensor<'_> {
    let mut window = vec![WindowDim::of_size(1); x.rank()];
    if let (Some(along), Some(&size)) = (window.last_mut(), x.dims().last()) {
        *along = WindowDim { low: size as i64 - 1, ..WindowDim::of_size(size) };
    }
    x.reduce_window(0, &window, |a, b| a + b)
}

fn log_add_exp<'a>(a: Tensor<'a>, b: Tensor<'a>) -> Tensor<'a> {
    let (most, least) = (a.max(b), a.min(b));
    most.is_inf().select(most, most + (least - most).exp().log1p())
}
