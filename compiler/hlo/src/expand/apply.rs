//! Operations that apply the user's function of scalars.

use crate::{Computation, IndexingDims, Tensor, Tracer, WindowDim, other_dims};
use firnc_base::ElementType::{S32, S64};
use firnc_base::{Result, Shape, ensure, error, pick};

/// Applies a computation on scalars to each element of `operands`, which have one size.
pub fn map<'t>(
    tracer: &'t Tracer,
    function: &Computation,
    operands: &[Tensor<'t>],
) -> Vec<Tensor<'t>> {
    tracer.attempt_all(function.results().len(), || {
        let dims = operands.first().ok_or(error!("there is nothing to map over"))?.dims();
        ensure!(operands.iter().all(|x| x.dims() == dims), "the operands' dimensions differ");
        function.check_arguments(&Vec::from_iter(
            operands.iter().map(|x| Shape::scalar(x.element())),
        ))?;
        if function.is_on_scalars() {
            return vectorize(tracer, function, operands, &dims);
        }
        let count = operands[0].count();
        let zeros = |shape: &Shape| tracer.zeros(&shape.with_dims([count]));
        let mut results: Vec<_> = function.result_shapes().iter().map(zeros).collect();
        if count > 0 {
            results = tracer.for_loop(count, &results, |i, state| {
                let elements: Vec<_> =
                    operands.iter().map(|x| element_at(x.flatten(), i)).collect();
                set_elements(state, i, tracer.call(function, &elements))
            });
        }
        Ok(results.iter().map(|result| result.reshape(&dims)).collect())
    })
}

fn vectorize<'t>(
    tracer: &'t Tracer,
    function: &Computation,
    operands: &[Tensor<'t>],
    dims: &[usize],
) -> Result<Vec<Tensor<'t>>> {
    let mut values = operands.to_vec();
    for instruction in &function.instructions[operands.len()..] {
        let operands: Vec<_> =
            instruction.operands.iter().map(|v| values[v.inst.index()]).collect();
        values.push(tracer.push(instruction.op.clone(), &operands)?[0].broadcast_to(dims));
    }
    Ok(function.results().iter().map(|result| values[result.inst.index()]).collect())
}

fn element_at<'t>(vector: Tensor<'t>, position: Tensor<'t>) -> Tensor<'t> {
    vector.dynamic_slice(&[position], &[1]).reshape(&[])
}

fn set_elements<'t>(
    vectors: &[Tensor<'t>],
    position: Tensor<'t>,
    elements: Vec<Tensor<'t>>,
) -> Vec<Tensor<'t>> {
    let set = |(vector, x): (&Tensor<'t>, Tensor<'t>)| {
        vector.dynamic_update_slice(x.reshape(&[1]), &[position])
    };
    vectors.iter().zip(elements).map(set).collect()
}

/// The `s32` row-major position of each element.
fn flat_positions(x: Tensor<'_>) -> Tensor<'_> {
    x.tracer().iota(&Shape::new(S32, [x.count()]), 0).reshape(&x.dims())
}

/// Scatters into several arrays with one function of `(old elements, updates)`, element by element.
pub fn scatter_many<'t>(
    operands: &[Tensor<'t>],
    indices: Tensor<'t>,
    updates: &[Tensor<'t>],
    dims: &IndexingDims,
    combine: impl FnOnce(&[Tensor<'t>], &[Tensor<'t>]) -> Vec<Tensor<'t>>,
) -> Vec<Tensor<'t>> {
    let tracer = indices.tracer();
    tracer.attempt_all(operands.len(), || {
        let agree = |all: &[Tensor]| all.iter().all(|x| x.dims() == all[0].dims());
        let are_paired = !operands.is_empty() && operands.len() == updates.len();
        ensure!(are_paired && agree(operands) && agree(updates), "the operands and updates differ");
        if operands[0].count() == 0 || updates[0].count() == 0 {
            return Ok(operands.to_vec());
        }
        let targets = scatter_targets(operands[0], indices, updates[0], dims)?.flatten();
        let flat: Vec<_> = operands.iter().map(|x| x.flatten()).collect();
        let results = tracer.for_loop(targets.count(), &flat, |i, state| {
            let target = element_at(targets, i);
            let old: Vec<_> = state.iter().map(|&x| element_at(x, target)).collect();
            let new: Vec<_> = updates.iter().map(|x| element_at(x.flatten(), i)).collect();
            let combined = combine(&old, &new).into_iter().zip(&old);
            set_elements(
                state,
                target,
                combined.map(|(new, &old)| target.less(0).select(old, new)).collect(),
            )
        });
        Ok(results.iter().map(|result| result.reshape(&operands[0].dims())).collect())
    })
}

/// The flat position that each update goes to, or -1 if its window is dropped.
fn scatter_targets<'t>(
    operand: Tensor<'t>,
    indices: Tensor<'t>,
    updates: Tensor<'t>,
    dims: &IndexingDims,
) -> Result<Tensor<'t>> {
    // A scatter into one array has the same rules for its shapes.
    operand.scatter(indices, updates, dims, |_, update| update).checked()?;
    let sizes = dims.window_sizes(operand.rank(), &updates.dims());
    let targets = flat_positions(operand).gather(indices, dims, &sizes);
    Ok(lands_inside(operand, indices, updates, dims).select(targets, -1))
}

/// For each update of a scatter whose shapes are right, whether its window is in range.
pub fn lands_inside<'t>(
    operand: Tensor<'t>,
    indices: Tensor<'t>,
    updates: Tensor<'t>,
    dims: &IndexingDims,
) -> Tensor<'t> {
    let sizes = dims.window_sizes(operand.rank(), &updates.dims());
    let slack: Vec<_> =
        operand.dims().iter().zip(&sizes).map(|(size, window)| size - window).collect();
    let (starts, lasts) =
        (indices.convert(S64), operand.tracer().vector(S64, pick(&slack, &dims.indexed)));
    let is_inside = (starts.greater_equal(0) & starts.less_equal(lasts)).all(&[indices.rank() - 1]);
    is_inside.broadcast_in_dim(&updates.dims(), &other_dims(updates.rank(), &dims.window))
}

/// The row-major position of the element of `x` that each window picks, or -1 if all are padding.
/// `select(earlier, later)` says whether the earlier one stays.
pub fn selected_positions<'t>(
    x: Tensor<'t>,
    window: &[WindowDim],
    select: impl FnOnce(Tensor<'t>, Tensor<'t>) -> Tensor<'t>,
) -> Tensor<'t> {
    let tracer = x.tracer();
    let padding = [x.scalar_like(0), tracer.scalar(S32, -1)];
    tracer.reduce_window(&[x, flat_positions(x)], &padding, window, |a, b| {
        let in_order = a[1].less(b[1]);
        let earlier_stays = select(in_order.select(a[0], b[0]), in_order.select(b[0], a[0]));
        let a_wins = b[1].less(0) | (a[1].greater_equal(0) & earlier_stays.equal(in_order));
        vec![a_wins.select(a[0], b[0]), a_wins.select(a[1], b[1])]
    })[1]
}

/// Picks an element of `x` in each window, and combines the window's element of `source` into that
/// place of an array of `initial`. `select` is as for [`selected_positions`].
pub fn select_and_scatter<'t>(
    x: Tensor<'t>,
    source: Tensor<'t>,
    initial: Tensor<'t>,
    window: &[WindowDim],
    select: impl FnOnce(Tensor<'t>, Tensor<'t>) -> Tensor<'t>,
    scatter: impl FnOnce(Tensor<'t>, Tensor<'t>) -> Tensor<'t>,
) -> Tensor<'t> {
    let picked = selected_positions(x, window, select);
    let dims = IndexingDims { window: Vec::new(), collapsed: vec![0], indexed: vec![0] };
    let indices = picked.expand_dims(&[picked.rank()]);
    initial.broadcast_to(&[x.count()]).scatter(indices, source, &dims, scatter).reshape(&x.dims())
}
