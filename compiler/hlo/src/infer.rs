//! Shape inference, which is also the definition of a valid instruction. Whatever passes here is
//! safe to index with: later stages do not check dimension numbers or sizes again.

use crate::{
    Computation, Convolution, DotDims, IndexingDims, Op, PadDim, SliceDim, WindowDim, other_dims,
};
use firnc_base::ElementType::{self, F32, F64, Pred, S32};
use firnc_base::{
    BinaryOp, Comparison, Context, Result, Shape, UnaryOp, bail, ensure, error, pick,
};
use itertools::Itertools;
use std::fmt::Display;

/// The most elements in one array, so that any position fits an `s32`. In an empty array it
/// bounds the product of the other dimensions.
pub const MAX_ELEMENTS: usize = i32::MAX as usize;
pub const MAX_RANK: usize = 64;
/// How deep loops, conditionals and other regions may nest.
pub const MAX_NESTING: usize = 64;

/// Refuses a shape that is past the limits.
pub fn check_size(shape: &Shape) -> Result<()> {
    ensure!(shape.rank() <= MAX_RANK, "rank {} is past the limit of {MAX_RANK}", shape.rank());
    let count = shape.dims.iter().fold(1usize, |count, &dim| count.saturating_mul(dim.max(1)));
    ensure!(count <= MAX_ELEMENTS, "{shape} is past the limit of {MAX_ELEMENTS} elements");
    Ok(())
}

/// The shapes of an operation's results, or why it cannot take such operands.
pub fn infer_shapes(op: &Op, operands: &[&Shape]) -> Result<Vec<Shape>> {
    let infer = || -> Result<_> {
        ensure!(op.nesting() <= MAX_NESTING, "regions nest past the limit of {MAX_NESTING}");
        let shapes = results(op, operands)?;
        shapes.iter().try_for_each(check_size)?;
        Ok(shapes)
    };
    infer().at(|| format!("{}{}", op.name(), list(operands)))
}

/// Prints as `(f32[2], s32[])`.
pub(crate) fn list(items: &[impl Display]) -> String {
    format!("({})", items.iter().format(", "))
}

fn results(op: &Op, operands: &[&Shape]) -> Result<Vec<Shape>> {
    let owned = |shapes: &[&Shape]| shapes.iter().copied().cloned().collect::<Vec<_>>();
    let shape = match (op, operands) {
        (Op::Parameter { shape, .. }, []) => shape.clone(),
        (Op::Constant(literal), []) => literal.shape().clone(),
        (Op::Iota { shape, dim }, []) => {
            check_dims(&[*dim], shape.rank())?;
            accept(shape.element, shape.element.is_integer() || shape.element.is_float())?;
            shape.clone()
        }
        (Op::Unary(op), [x]) => x.with_element(unary(*op, x.element)?),
        (Op::Binary(op), [x, y]) => x.with_element(binary(*op, same(x, y)?.element)?),
        (Op::Compare(comparison), [x, y]) => {
            let is_equality = matches!(comparison, Comparison::Eq | Comparison::Ne);
            ensure!(is_equality || !x.element.is_complex(), "complex numbers have no order");
            same(x, y)?.with_element(Pred)
        }
        (Op::Select, [condition, x, y]) => {
            expect("the condition", condition, &x.with_element(Pred))?;
            same(x, y)?.clone()
        }
        (Op::Convert(element), [x]) => x.with_element(*element),
        (Op::BitcastConvert(element), [x]) => {
            let has_bits = |element: ElementType| element.is_integer() || element.is_float();
            let fits = has_bits(*element) && has_bits(x.element);
            ensure!(fits && element.bytes() == x.element.bytes(), "it cannot become {element}");
            x.with_element(*element)
        }
        (Op::Broadcast { dims, mapping }, [x]) => {
            check_rising(mapping, dims.len())?;
            let fits = pick(dims, mapping) == x.dims;
            ensure!(fits, "it is not dimensions {mapping:?} of {}", x.with_dims(&dims[..]));
            x.with_dims(&dims[..])
        }
        (Op::Reshape { dims }, [x]) => {
            let shape = x.with_dims(&dims[..]);
            ensure!(shape.count() == x.count(), "{shape} has another number of elements");
            shape
        }
        (Op::Transpose { permutation }, [x]) => {
            check_one_each("the permutation", permutation.len(), x.rank())?;
            check_dims(permutation, x.rank())?;
            x.with_dims(pick(&x.dims, permutation))
        }
        (Op::Slice(dims), [x]) => slice(x, dims)?,
        (Op::Reverse { dims }, [x]) => check_dims(dims, x.rank()).map(|()| (*x).clone())?,
        (Op::Pad(dims), [x, fill]) => pad(x, fill, dims)?,
        (Op::Concatenate { dim }, [_, ..]) => concatenate(operands, *dim)?,
        (Op::DynamicSlice { sizes }, [x, starts @ ..]) => {
            check_dynamic_window(x, sizes, starts)?;
            x.with_dims(&sizes[..])
        }
        (Op::DynamicUpdateSlice, [x, update, starts @ ..]) => {
            same_element(x, update)?;
            check_dynamic_window(x, &update.dims, starts)?;
            (*x).clone()
        }
        (Op::Gather { dims, slice_sizes }, [x, indices]) => {
            x.with_dims(windows(x, indices, dims, slice_sizes)?)
        }
        (Op::Scatter { dims, combiner }, [x, indices, updates]) => {
            scatter(x, indices, updates, dims)?;
            check_reducer(combiner, &[x])?;
            (*x).clone()
        }
        (Op::Dot(dims), [x, y]) => dot(x, y, dims)?,
        (Op::Convolution(details), [input, kernel]) => convolution(input, kernel, details)?,
        (Op::Reduce { dims, reducer }, [first, ..]) => {
            check_dims(dims, first.rank())?;
            return reduction(
                operands,
                reducer,
                pick(&first.dims, &other_dims(first.rank(), dims)),
            );
        }
        (Op::ReduceWindow { window, reducer }, [first, ..]) => {
            return reduction(operands, reducer, windowed(&first.dims, window)?);
        }
        (Op::Sort { dim, comparator }, [first, ..]) => {
            check_dims(&[*dim], first.rank())?;
            check_same_dims(operands)?;
            let pairs: Vec<_> =
                scalars(operands).into_iter().flat_map(|s| [s.clone(), s]).collect();
            check_region("the comparator", comparator, &pairs, &[Shape::scalar(Pred)])?;
            return Ok(owned(operands));
        }
        (Op::TopK { k, .. }, [x]) => return top_k(x, *k),
        (Op::While { condition, body }, _) => {
            let state = owned(operands);
            check_region("the condition", condition, &state, &[Shape::scalar(Pred)])?;
            check_region("the body", body, &state, &state)?;
            return Ok(state);
        }
        (Op::Conditional { branches }, [selector, rest @ ..]) => {
            expect("the selector", selector, &Shape::scalar(S32))?;
            let results = branches.first().ok_or(error!("it has no branch"))?.result_shapes();
            for (index, branch) in branches.iter().enumerate() {
                check_region(&format!("branch {index}"), branch, &owned(rest), &results)?;
            }
            return Ok(results);
        }
        (Op::Fusion(region), _) => {
            region.check_arguments(&owned(operands))?;
            return Ok(region.result_shapes());
        }
        (Op::CustomCall(call), _) => return Ok(call.results.clone()),
        _ => bail!("it cannot take {} operands", operands.len()),
    };
    Ok(vec![shape])
}

fn accept(element: ElementType, is_accepted: bool) -> Result<()> {
    ensure!(is_accepted, "it is not defined for {element}");
    Ok(())
}

fn expect(what: &str, shape: &Shape, expected: &Shape) -> Result<()> {
    ensure!(shape == expected, "{what} must be {expected}, not {shape}");
    Ok(())
}

fn same_element(x: &Shape, y: &Shape) -> Result<()> {
    ensure!(x.element == y.element, "the element types {} and {} differ", x.element, y.element);
    Ok(())
}

fn same<'a>(x: &'a Shape, y: &Shape) -> Result<&'a Shape> {
    same_element(x, y)?;
    check_same_dims(&[x, y])?;
    Ok(x)
}

fn check_same_dims(shapes: &[&Shape]) -> Result<()> {
    ensure!(shapes.iter().all(|shape| shape.dims == shapes[0].dims), "the dimensions differ");
    Ok(())
}

fn check_one_each(what: &str, count: usize, rank: usize) -> Result<()> {
    ensure!(count == rank, "{what} is for {count} dimensions, not {rank}");
    Ok(())
}

/// Checks that `dims` are distinct dimensions of an array of `rank`.
pub(crate) fn check_dims(dims: &[usize], rank: usize) -> Result<()> {
    for (position, dim) in dims.iter().enumerate() {
        ensure!(*dim < rank, "there is no dimension {dim} at rank {rank}");
        ensure!(!dims[..position].contains(dim), "dimension {dim} is named twice");
    }
    Ok(())
}

fn check_rising(dims: &[usize], rank: usize) -> Result<()> {
    ensure!(dims.is_sorted(), "the dimensions {dims:?} must rise");
    check_dims(dims, rank)
}

fn scalars(shapes: &[&Shape]) -> Vec<Shape> {
    shapes.iter().map(|shape| Shape::scalar(shape.element)).collect()
}

fn check_region(what: &str, region: &Computation, takes: &[Shape], gives: &[Shape]) -> Result<()> {
    region.check_arguments(takes).at(|| what)?;
    let results = region.result_shapes();
    ensure!(results == gives, "{what} must give {}, not {}", list(gives), list(&results));
    Ok(())
}

fn check_reducer(reducer: &Computation, inputs: &[&Shape]) -> Result<()> {
    let scalars = scalars(inputs);
    check_region("the applied computation", reducer, &[&scalars[..], &scalars].concat(), &scalars)
}

fn unary(op: UnaryOp, element: ElementType) -> Result<ElementType> {
    use UnaryOp::*;
    let is_inexact = element.is_float() || element.is_complex();
    let is_accepted = match op {
        Abs | Sign => is_inexact || element.is_signed(),
        Negate => element != Pred,
        Not => !is_inexact,
        PopulationCount | CountLeadingZeros => element.is_integer(),
        Floor | Ceil | RoundNearestEven | Erf => element.is_float(),
        Sqrt | Rsqrt | Exp | Expm1 | Log | Log1p | Logistic | Tanh | Sin | Cos | Tan => is_inexact,
        Real | Imag => element.is_complex(),
    };
    accept(element, is_accepted)?;
    Ok(if matches!(op, Abs | Real | Imag) { element.real() } else { element })
}

fn binary(op: BinaryOp, element: ElementType) -> Result<ElementType> {
    use BinaryOp::*;
    let is_accepted = match op {
        Add | Subtract | Multiply | Divide | Power => element != Pred,
        Remainder | Maximum | Minimum => element.is_integer() || element.is_float(),
        Atan2 => element.is_float(),
        And | Or | Xor => element.is_integer() || element == Pred,
        ShiftLeft | ShiftRightArithmetic | ShiftRightLogical => element.is_integer(),
        Complex => matches!(element, F32 | F64),
    };
    accept(element, is_accepted)?;
    Ok(if op == Complex { element.complex() } else { element })
}

fn slice(x: &Shape, dims: &[SliceDim]) -> Result<Shape> {
    check_one_each("the slice", dims.len(), x.rank())?;
    let size = |(&SliceDim { start, limit, stride }, &size): (&SliceDim, &usize)| {
        let fits = start <= limit && limit <= size && (1..=MAX_ELEMENTS).contains(&stride);
        ensure!(fits, "[{start}:{limit}:{stride}] is not a slice of {size} elements");
        Ok((limit - start).div_ceil(stride))
    };
    Ok(x.with_dims(dims.iter().zip(&x.dims).map(size).collect::<Result<Vec<_>>>()?))
}

fn pad(x: &Shape, fill: &Shape, dims: &[PadDim]) -> Result<Shape> {
    expect("the padding value", fill, &Shape::scalar(x.element))?;
    check_one_each("the padding", dims.len(), x.rank())?;
    let size = |(pad, &size): (&PadDim, &usize)| {
        let fits = pad.low.max(pad.high).max(pad.interior) <= MAX_ELEMENTS;
        ensure!(fits, "the padding is past the limit of {MAX_ELEMENTS} elements");
        Ok(pad.low + size + size.saturating_sub(1) * pad.interior + pad.high)
    };
    Ok(x.with_dims(dims.iter().zip(&x.dims).map(size).collect::<Result<Vec<_>>>()?))
}

fn concatenate(operands: &[&Shape], dim: usize) -> Result<Shape> {
    let mut shape = operands[0].clone();
    check_dims(&[dim], shape.rank())?;
    for operand in &operands[1..] {
        same_element(&shape, operand)?;
        let agrees = |other: usize| other == dim || operand.dims[other] == shape.dims[other];
        let fits = operand.rank() == shape.rank() && (0..shape.rank()).all(agrees);
        ensure!(fits, "the operands may differ only in dimension {dim}");
        shape.dims[dim] += operand.dims[dim];
    }
    Ok(shape)
}

fn check_window_fits(x: &Shape, sizes: &[usize]) -> Result<()> {
    check_one_each("the window", sizes.len(), x.rank())?;
    let fits = sizes.iter().zip(&x.dims).all(|(size, dim)| size <= dim);
    ensure!(fits, "a window of {sizes:?} does not fit in {x}");
    Ok(())
}

fn check_dynamic_window(x: &Shape, sizes: &[usize], starts: &[&Shape]) -> Result<()> {
    check_one_each("the start", starts.len(), x.rank())?;
    let is_index = |start: &&Shape| start.rank() == 0 && start.element.is_integer();
    ensure!(starts.iter().all(is_index), "each start must be an integer scalar");
    check_window_fits(x, sizes)
}

/// The dimensions of a gather's result or a scatter's updates.
fn windows(x: &Shape, indices: &Shape, dims: &IndexingDims, sizes: &[usize]) -> Result<Vec<usize>> {
    ensure!(indices.element.is_integer(), "the indices must be integers");
    let Some((&length, batch)) = indices.dims.split_last() else {
        bail!("the indices have no index vector");
    };
    check_one_each("the index vector", length, dims.indexed.len())?;
    check_dims(&dims.indexed, x.rank())?;
    check_rising(&dims.collapsed, x.rank())?;
    check_window_fits(x, sizes)?;
    ensure!(dims.collapsed.iter().all(|&dim| sizes[dim] == 1), "a collapsed size must be one");
    let kept = other_dims(x.rank(), &dims.collapsed);
    check_one_each("the list of window dimensions", dims.window.len(), kept.len())?;
    check_rising(&dims.window, batch.len() + kept.len())?;
    let mut result = batch.to_vec();
    dims.window.iter().zip(kept).for_each(|(&dim, source)| result.insert(dim, sizes[source]));
    Ok(result)
}

fn scatter(x: &Shape, indices: &Shape, updates: &Shape, dims: &IndexingDims) -> Result<()> {
    check_dims(&dims.window, updates.rank())?;
    let sizes = dims.window_sizes(x.rank(), &updates.dims);
    expect("the updates", updates, &x.with_dims(windows(x, indices, dims, &sizes)?))
}

impl IndexingDims {
    /// The size of a scatter's window in each of the operand's `rank` dimensions.
    pub fn window_sizes(&self, rank: usize, updates: &[usize]) -> Vec<usize> {
        let mut sizes = vec![1; rank];
        for (dim, &source) in other_dims(rank, &self.collapsed).into_iter().zip(&self.window) {
            sizes[dim] = updates[source];
        }
        sizes
    }
}

fn dot(x: &Shape, y: &Shape, dims: &DotDims) -> Result<Shape> {
    same_element(x, y)?;
    accept(x.element, x.element != Pred)?;
    check_dims(&[&dims.lhs_batch[..], &dims.lhs_contracting].concat(), x.rank())?;
    check_dims(&[&dims.rhs_batch[..], &dims.rhs_contracting].concat(), y.rank())?;
    let agreed = |what: &str, lhs: &[usize], rhs: &[usize]| {
        let (lhs, rhs) = (pick(&x.dims, lhs), pick(&y.dims, rhs));
        ensure!(lhs == rhs, "the {what} sizes {lhs:?} and {rhs:?} differ");
        Ok(lhs)
    };
    agreed("contracted", &dims.lhs_contracting, &dims.rhs_contracting)?;
    let batch = agreed("batch", &dims.lhs_batch, &dims.rhs_batch)?;
    let rows = pick(&x.dims, &dims.lhs_free(x.rank()));
    Ok(x.with_dims([batch, rows, pick(&y.dims, &dims.rhs_free(y.rank()))].concat()))
}

pub(crate) fn windowed(sizes: &[usize], window: &[WindowDim]) -> Result<Vec<usize>> {
    check_one_each("the window", window.len(), sizes.len())?;
    for dim in window {
        let steps = [dim.size, dim.stride, dim.base_dilation, dim.dilation];
        ensure!(!steps.contains(&0), "a window's sizes, strides and dilations must be positive");
        let padding = [dim.low, dim.high].map(|amount| amount.unsigned_abs() as usize);
        let fits = steps.into_iter().chain(padding).all(|amount| amount <= MAX_ELEMENTS);
        ensure!(fits, "the window is past the limit of {MAX_ELEMENTS} elements");
    }
    check_size(&Shape::new(Pred, Vec::from_iter(window.iter().map(|dim| dim.size))))?;
    Ok(window.iter().zip(sizes).map(|(dim, &size)| dim.output_size(size)).collect())
}

fn convolution(input: &Shape, kernel: &Shape, details: &Convolution) -> Result<Shape> {
    same_element(input, kernel)?;
    accept(input.element, input.element != Pred)?;
    let ([batch, spatial @ .., features], [taps @ .., inputs, outputs]) =
        (&input.dims[..], &kernel.dims[..])
    else {
        bail!("the input and the kernel need two dimensions or more");
    };
    let sizes: Vec<_> = details.window.iter().map(|dim| dim.size).collect();
    ensure!(sizes == taps, "the window is {sizes:?}, but the kernel's is {taps:?}");
    let groups = details.feature_groups;
    ensure!(
        groups > 0 && inputs.checked_mul(groups) == Some(*features),
        "the input has {features} features, but the kernel takes {groups} groups of {inputs}"
    );
    ensure!(outputs % groups == 0, "{outputs} output features do not make {groups} groups");
    Ok(input
        .with_dims([vec![*batch], windowed(spatial, &details.window)?, vec![*outputs]].concat()))
}

fn reduction(operands: &[&Shape], reducer: &Computation, dims: Vec<usize>) -> Result<Vec<Shape>> {
    ensure!(operands.len().is_multiple_of(2), "each operand needs an initial value");
    let (inputs, initial) = operands.split_at(operands.len() / 2);
    check_same_dims(inputs)?;
    for (initial, expected) in initial.iter().zip(scalars(inputs)) {
        expect("the initial value", initial, &expected)?;
    }
    check_reducer(reducer, inputs)?;
    Ok(inputs.iter().map(|input| input.with_dims(&dims[..])).collect())
}

fn top_k(x: &Shape, k: usize) -> Result<Vec<Shape>> {
    accept(x.element, x.element.is_integer() || x.element.is_float())?;
    let Some((&length, batch)) = x.dims.split_last() else {
        bail!("a scalar has no last dimension")
    };
    ensure!(k <= length, "k is {k}, but there are only {length} elements");
    let dims = [batch, &[k]].concat();
    Ok(vec![x.with_dims(&dims[..]), Shape::new(S32, dims)])
}
