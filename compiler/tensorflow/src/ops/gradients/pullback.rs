//! The chain rule, for one HLO instruction. For complex numbers a gradient is multiplied by the
//! conjugate of the derivative, as in TensorFlow.

use crate::ops::binary::zero_with;
use crate::ops::prelude::*;
use crate::ops::slices::split;
use crate::ops::windows::transposed_window;
use firnc_base::{BinaryOp, UnaryOp};
use firnc_hlo::{DotDims, IndexingDims, Op, PadDim, SliceDim, expand, other_dims};
use std::f64::consts::FRAC_2_SQRT_PI;
use std::ops::Add;

/// Given the gradient `g` of `y`, the gradients of those of its operands that have one.
pub(super) fn pull_back<'a>(y: Tensor<'a>, g: Tensor<'a>) -> Result<Vec<(Tensor<'a>, Tensor<'a>)>> {
    let (op, operands) = y.definition()?;
    let gradients = match (&op, &operands[..]) {
        (_, []) => Vec::new(),
        (&Op::Unary(op), &[x]) => vec![unary(op, x, y, g)],
        (&Op::Binary(op), &[a, b]) => binary(op, a, b, y, g).into(),
        (Op::Select, &[test, ..]) => vec![test, test.select(g, 0), test.select(0, g)],
        (Op::Convert(_), &[x]) if x.element().is_complex() => vec![g.convert(x.element())],
        (Op::Convert(_), &[x]) => vec![g.real().convert(x.element())],
        (Op::Broadcast { mapping, .. }, _) => vec![g.sum(&other_dims(g.rank(), mapping))],
        (Op::Reshape { .. }, &[x]) => vec![g.reshape(&x.dims())],
        (Op::Transpose { permutation }, &[x]) => vec![g.broadcast_in_dim(&x.dims(), permutation)],
        (Op::Reverse { dims }, _) => vec![g.reverse(dims)],
        (Op::Slice(dims), &[x]) => vec![slice(dims, x, g)],
        (Op::Pad(dims), &[x, _]) => vec![pad(dims, x, g)],
        (&Op::Concatenate { dim }, parts) => {
            split(g, dim, &Vec::from_iter(parts.iter().map(|x| x.dim(dim))))?
        }
        (Op::DynamicSlice { .. }, [x, starts @ ..]) => {
            vec![x.zeros_like().dynamic_update_slice(g, starts)]
        }
        (Op::DynamicUpdateSlice, [_, update, starts @ ..]) => {
            let kept = g.dynamic_update_slice(update.zeros_like(), starts);
            vec![kept, g.dynamic_slice(starts, &update.dims())]
        }
        (Op::Gather { dims, .. }, &[x, indices]) => {
            vec![x.zeros_like().scatter(indices, g, dims, Add::add)]
        }
        (Op::Scatter { dims, combiner }, &[x, indices, updates]) => {
            let op = combiner.as_binary();
            let replaces = combiner.parameters().skip(1).eq(combiner.results().iter().copied());
            ensure!(op == Some(BinaryOp::Add) || replaces, "it has no gradient for this scatter");
            let kept = match replaces {
                true => g.scatter(indices, updates.zeros_like(), dims, |_, zero| zero),
                false => g,
            };
            vec![kept, indices, scattered(dims, x, indices, updates, g)]
        }
        (Op::ReduceWindow { window, reducer }, &[x, _])
            if reducer.as_binary() == Some(BinaryOp::Add)
                && window.iter().all(|along| along.base_dilation == 1) =>
        {
            vec![g.reduce_window_by(BinaryOp::Add, &transposed_window(window, &x.dims()))]
        }
        (Op::While { .. }, _) => {
            bail!("it has no gradient for a loop whose trip count is known only at run time")
        }
        (Op::Dot(dims), &[lhs, rhs]) => {
            let swapped = DotDims {
                lhs_batch: dims.rhs_batch.clone(),
                rhs_batch: dims.lhs_batch.clone(),
                lhs_contracting: dims.rhs_contracting.clone(),
                rhs_contracting: dims.lhs_contracting.clone(),
            };
            let (batch, lhs_free) = (dims.lhs_batch.len(), dims.lhs_free(lhs.rank()).len());
            vec![dot(dims, lhs, rhs, g, batch + lhs_free), dot(&swapped, rhs, lhs, g, batch)]
        }
        (Op::Reduce { dims, reducer }, &[x, _]) => match reducer.as_binary() {
            Some(BinaryOp::Add) => vec![g.expand_dims(dims).broadcast_to(&x.dims())],
            Some(BinaryOp::Maximum | BinaryOp::Minimum) => {
                // Elements that tie share the gradient.
                let is_best = x.equal(y.expand_dims(dims)).convert(g.element());
                vec![is_best * (g / is_best.sum(dims)).expand_dims(dims)]
            }
            _ => bail!("it has no gradient for a reduction other than a sum or an extreme"),
        },
        _ => bail!("it has no gradient for HLO's `{}`", op.name()),
    };
    Ok(operands.into_iter().zip(gradients).collect())
}

/// A zero gradient stays zero even if the slope is not finite, as on the side of a `select` that
/// was not picked.
pub(super) fn chain<'a>(g: Tensor<'a>, slope: Tensor<'a>) -> Tensor<'a> {
    zero_with(g, g * slope.conj())
}

fn unary<'a>(op: UnaryOp, x: Tensor<'a>, y: Tensor<'a>, g: Tensor<'a>) -> Tensor<'a> {
    use UnaryOp::*;
    let slope = match op {
        Abs => return g.convert(x.element()) * x.sign(),
        Negate => return -g,
        Real => return g.complex(0),
        Imag => return g.zeros_like().complex(g),
        Sign | Floor | Ceil | RoundNearestEven | Not | PopulationCount | CountLeadingZeros => {
            return x.zeros_like();
        }
        Sqrt => 0.5 / y,
        Rsqrt => -0.5 * y / x,
        Exp => y,
        Expm1 => x.exp(),
        Log => 1 / x,
        Log1p => 1 / (1 + x),
        Logistic => y * (1 - y),
        Tanh => 1 - y.square(),
        Erf => FRAC_2_SQRT_PI * (-x.square()).exp(),
        Sin => x.cos(),
        Cos => -x.sin(),
        Tan => 1 + y.square(),
    };
    chain(g, slope)
}

fn binary<'a>(
    op: BinaryOp,
    a: Tensor<'a>,
    b: Tensor<'a>,
    y: Tensor<'a>,
    g: Tensor<'a>,
) -> [Tensor<'a>; 2] {
    use BinaryOp::*;
    let to_first = |wins: Tensor<'a>| [wins.select(g, 0), wins.select(0, g)];
    let slopes = match op {
        Add => return [g, g],
        Subtract => return [g, -g],
        Maximum => return to_first(a.greater_equal(b)),
        Minimum => return to_first(a.less_equal(b)),
        Complex => return [g.real(), g.imag()],
        And | Or | Xor | ShiftLeft | ShiftRightArithmetic | ShiftRightLogical => {
            return [g.zeros_like(); 2];
        }
        Multiply => [b, a],
        Divide => [1 / b, -y / b],
        Remainder => [a.full_like(1), (y - a) / b],
        Atan2 => [b, -a].map(|side| side / (a.square() + b.square())),
        Power => {
            let has_log = if a.element().is_complex() { a.not_equal(0) } else { a.greater(0) };
            [b * a.pow(b - 1), has_log.select(y * a.log(), 0)]
        }
    };
    slopes.map(|slope| chain(g, slope))
}

fn slice<'a>(dims: &[SliceDim], x: Tensor<'a>, g: Tensor<'a>) -> Tensor<'a> {
    let amounts = dims.iter().enumerate().map(|(dim, &SliceDim { start, stride, .. })| {
        let extent = (g.dim(dim) * stride).saturating_sub(stride - 1);
        (start as i64, (x.dim(dim) - start - extent) as i64, stride - 1)
    });
    g.pad_interior(0, &Vec::from_iter(amounts))
}

fn pad<'a>(dims: &[PadDim], x: Tensor<'a>, g: Tensor<'a>) -> Tensor<'a> {
    let inner = (0..x.rank()).map(|dim| {
        let PadDim { low, high, interior } = dims[dim];
        SliceDim { start: low, limit: g.dim(dim) - high, stride: interior + 1 }
    });
    g.slice(&Vec::from_iter(inner))
}

/// The gradient of a scatter's updates. One that is out of range is dropped, and so has none.
fn scattered<'a>(
    dims: &IndexingDims,
    x: Tensor<'a>,
    indices: Tensor<'a>,
    updates: Tensor<'a>,
    g: Tensor<'a>,
) -> Tensor<'a> {
    let sizes = dims.window_sizes(x.rank(), &updates.dims());
    expand::lands_inside(x, indices, updates, dims).select(g.gather(indices, dims, &sizes), 0)
}

/// The gradient of `lhs`. The free dimensions of `rhs` are those of `g` from `first` on.
fn dot<'a>(
    dims: &DotDims,
    lhs: Tensor<'a>,
    rhs: Tensor<'a>,
    g: Tensor<'a>,
    first: usize,
) -> Tensor<'a> {
    let rhs_free = dims.rhs_free(rhs.rank());
    let backward = DotDims {
        lhs_batch: (0..dims.lhs_batch.len()).collect(),
        rhs_batch: dims.rhs_batch.clone(),
        lhs_contracting: (first..first + rhs_free.len()).collect(),
        rhs_contracting: rhs_free,
    };
    let mut contracted = Vec::from_iter(dims.rhs_contracting.iter().zip(&dims.lhs_contracting));
    contracted.sort_unstable();
    let mut places = [dims.lhs_batch.clone(), dims.lhs_free(lhs.rank())].concat();
    places.extend(contracted.into_iter().map(|(_, &dim)| dim));
    g.dot(rhs.conj(), &backward).broadcast_in_dim(&lhs.dims(), &places)
}
