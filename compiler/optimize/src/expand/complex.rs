//! Computes each complex array as two real ones.
//!
//! Where the outside sees a complex array, at the entry and at custom calls, it becomes a real one
//! with a last dimension of two, which has the same bytes.

use super::complex_maths::Complex;
use super::contains;
use firnc_base::ElementType::{Pred, S32, S64};
use firnc_base::{BinaryOp, Comparison, Literal, Result, Shape, UnaryOp};
use firnc_hlo::{
    Builder, Computation, CustomCall, IndexingDims, Instruction, Op, Region, Tensor, Tracer, Users,
    Value, other_dims,
};

/// What stands for an old value: itself if it is real, or its real and imaginary parts.
type Parts<'t> = Vec<Tensor<'t>>;

pub(crate) fn complex(entry: Computation) -> Result<Computation> {
    if !contains(&entry, &|inst| inst.shapes.iter().any(|shape| shape.element.is_complex())) {
        return Ok(entry);
    }
    let tracer = Tracer::new();
    let parameter = |shape: &Shape| unpack(tracer.parameter(packed(shape)), shape);
    let arguments: Vec<_> = entry.parameter_shapes().iter().map(parameter).collect();
    let results = walk(&tracer, &entry, &arguments)?;
    tracer.finish(&Vec::from_iter(results.iter().map(|parts| pack(parts))))
}

fn packed(shape: &Shape) -> Shape {
    match shape.element.is_complex() {
        true => Shape::new(shape.element.real(), [&shape.dims[..], &[2]].concat()),
        false => shape.clone(),
    }
}

fn pack<'t>(parts: &[Tensor<'t>]) -> Tensor<'t> {
    if let [real] = parts { *real } else { parts[0].tracer().stack(parts, parts[0].rank()) }
}

fn unpack<'t>(packed: Tensor<'t>, shape: &Shape) -> Parts<'t> {
    match shape.element.is_complex() {
        true => (0..2).map(|part| packed.index(shape.rank(), part)).collect(),
        false => vec![packed],
    }
}

fn part_count(shape: &Shape) -> usize {
    if shape.element.is_complex() { 2 } else { 1 }
}

/// Deals a flat list of parts out to values of `shapes`.
fn regroup<'t>(parts: impl IntoIterator<Item = Tensor<'t>>, shapes: &[Shape]) -> Vec<Parts<'t>> {
    let mut parts = parts.into_iter();
    shapes.iter().map(|shape| parts.by_ref().take(part_count(shape)).collect()).collect()
}

fn walk<'t>(
    tracer: &'t Tracer,
    old: &Computation,
    arguments: &[Parts<'t>],
) -> Result<Vec<Parts<'t>>> {
    let mut new: Vec<Vec<Parts>> = Vec::with_capacity(old.len());
    let find = |new: &[Vec<Parts<'t>>], values: &[Value]| {
        Vec::from_iter(values.iter().map(|old| new[old.inst.index()][old.result as usize].clone()))
    };
    for inst in old.insts() {
        tracer.set_origin(old[inst].origin.clone());
        let results = match old[inst].op {
            Op::Parameter { index, .. } => vec![arguments[index].clone()],
            _ => expand(tracer, &old[inst], &find(&new, &old[inst].operands))?,
        };
        tracer.check()?;
        new.push(results);
    }
    Ok(find(&new, old.results()))
}

/// The region with a parameter and a result for each part. Parameters come in runs of `run` that
/// have one type, and each run gives its real parts first.
fn split(region: &Computation, run: usize) -> Result<Region> {
    let tracer = Tracer::new();
    let mut arguments = Vec::new();
    for shapes in region.parameter_shapes().chunks(run) {
        let part = shapes[0].with_element(shapes[0].element.real());
        let count = run * part_count(&shapes[0]);
        let parts: Vec<_> = (0..count).map(|_| tracer.parameter(part.clone())).collect();
        arguments
            .extend((0..run).map(|first| parts[first..].iter().step_by(run).copied().collect()));
    }
    Ok(tracer.finish(&walk(&tracer, region, &arguments)?.concat())?.into())
}

fn expand<'t>(
    tracer: &'t Tracer,
    Instruction { op, shapes, .. }: &Instruction,
    operands: &[Parts<'t>],
) -> Result<Vec<Parts<'t>>> {
    let run = if matches!(op, Op::Sort { .. }) { 2 } else { 1 };
    let op = op.clone().map_regions(|region| split(region, run))?;
    let is_real = operands.iter().all(|parts| parts.len() == 1)
        && shapes.iter().all(|shape| !shape.element.is_complex());
    let flat = || Ok(regroup(tracer.push(op.clone(), &operands.concat())?, shapes));
    let parts = match &op {
        _ if is_real => return flat(),
        Op::While { .. } | Op::Conditional { .. } | Op::Sort { .. } => return flat(),
        Op::CustomCall(call) => return custom_call(tracer, call, operands),
        Op::Reduce { reducer, .. } | Op::ReduceWindow { reducer, .. } => match separate(reducer)? {
            Some(reducers) => each_part(&op, operands, &reducers),
            None => return flat(),
        },
        Op::Scatter { dims, combiner } => match separate(combiner)? {
            Some(combiners) => each_part(&op, operands, &combiners),
            None => scatter_one_by_one(operands, dims, combiner),
        },
        Op::Constant(literal) => constant(tracer, literal),
        Op::Unary(_) | Op::Binary(_) | Op::Compare(_) | Op::Dot(_) | Op::Convolution(_) => {
            arithmetic(&op, operands)
        }
        Op::Convert(_) => convert(&operands[0], &shapes[0]),
        _ => each_part(&op, operands, &[]),
    };
    Ok(vec![parts])
}

/// Applies `op` to the real parts and to the imaginary parts, with a region for each if it has one.
fn each_part<'t>(op: &Op, operands: &[Parts<'t>], regions: &[Region]) -> Parts<'t> {
    let apply = |part: usize| {
        let mut op = op.clone();
        op.regions_mut().into_iter().for_each(|region| *region = regions[part].clone());
        let operands: Vec<_> = operands.iter().map(|parts| parts[part % parts.len()]).collect();
        operands[0].tracer().apply(op, &operands)
    };
    vec![apply(0), apply(1)]
}

fn arithmetic<'t>(op: &Op, operands: &[Parts<'t>]) -> Parts<'t> {
    let complex = |operand: usize| Complex { re: operands[operand][0], im: operands[operand][1] };
    let z = match op {
        Op::Unary(UnaryOp::Real) => return vec![complex(0).re],
        Op::Unary(UnaryOp::Imag) => return vec![complex(0).im],
        Op::Unary(UnaryOp::Abs) => return vec![complex(0).abs()],
        Op::Binary(BinaryOp::Complex) => return operands.concat(),
        Op::Compare(comparison) => {
            let equal = complex(0).re.equal(complex(1).re) & complex(0).im.equal(complex(1).im);
            return vec![if *comparison == Comparison::Eq { equal } else { !equal }];
        }
        Op::Unary(op) => complex(0).unary(*op),
        Op::Binary(op) => complex(0).binary(*op, complex(1)),
        _ => complex(0).product(complex(1), |x, y| x.tracer().apply(op.clone(), &[x, y])),
    };
    vec![z.re, z.im]
}

fn constant<'t>(tracer: &'t Tracer, literal: &Literal) -> Parts<'t> {
    let real = literal.shape().element.real();
    let imaginary = literal.numbers().map(|number| number.to_complex().im);
    let imaginary = Literal::from_numbers(literal.shape().with_element(real), imaginary);
    vec![tracer.constant(literal.convert(real)), tracer.constant(imaginary)]
}

fn convert<'t>(parts: &[Tensor<'t>], to: &Shape) -> Parts<'t> {
    let converted = |part: usize| parts[part].convert(to.element.real());
    match (parts.len(), part_count(to)) {
        (1, _) => vec![converted(0), converted(0).zeros_like()],
        (_, 2) => vec![converted(0), converted(1)],
        _ if to.element == Pred => vec![converted(0) | converted(1)],
        _ => vec![converted(0)],
    }
}

fn custom_call<'t>(
    tracer: &'t Tracer,
    call: &CustomCall,
    operands: &[Parts<'t>],
) -> Result<Vec<Parts<'t>>> {
    let real = CustomCall { results: call.results.iter().map(packed).collect(), ..call.clone() };
    let operands: Vec<_> = operands.iter().map(|parts| pack(parts)).collect();
    let results = tracer.push(Op::CustomCall(real.into()), &operands)?;
    Ok(results.into_iter().zip(&call.results).map(|(x, shape)| unpack(x, shape)).collect())
}

/// A region for each part of a split region of two complex numbers, if the parts do not mix.
fn separate(region: &Computation) -> Result<Option<Vec<Region>>> {
    let shapes = region.parameter_shapes();
    if shapes.len() != 4 {
        return Ok(None);
    }
    let project = |part: usize, ports: [usize; 4]| -> Result<Computation> {
        let mut builder = Builder::new();
        let count = ports.iter().max().map_or(0, |last| last + 1);
        let parameters: Vec<_> = (0..count).map(|_| builder.parameter(shapes[0].clone())).collect();
        let results = builder.inline(region, &ports.map(|port| parameters[port]))?;
        Ok(builder.finish([results[part]]))
    };
    let mut regions = Vec::new();
    for part in 0..2 {
        let projection = project(part, [0, 1, 2, 3])?;
        let users = Users::new(&projection);
        if projection.parameters().skip(1 - part).step_by(2).any(|other| users.is_used(other)) {
            return Ok(None);
        }
        regions.push(project(part, [0, 0, 1, 1])?.into());
    }
    Ok(Some(regions))
}

/// A scatter has only one operand, so one whose combiner mixes the parts becomes a loop.
fn scatter_one_by_one<'t>(
    operands: &[Parts<'t>],
    dims: &IndexingDims,
    combiner: &Computation,
) -> Parts<'t> {
    let (parts, indices, updates) = (&operands[0], operands[1][0], &operands[2]);
    let (tracer, sizes, update_dims) = (indices.tracer(), parts[0].dims(), updates[0].dims());
    if parts[0].count() == 0 || updates[0].count() == 0 {
        return parts.clone();
    }
    let window = dims.window_sizes(sizes.len(), &update_dims);
    let last_starts = dims.indexed.iter().map(|&dim| sizes[dim] - window[dim]);
    let starts = indices.convert(S64);
    let fits = starts.greater_equal(0) & starts.less_equal(tracer.vector(S64, last_starts));

    let batch = other_dims(update_dims.len(), &dims.window);
    let in_order = |x: Tensor<'t>| x.transpose(&[&batch[..], &dims.window].concat()).flatten();
    let fits = in_order(fits.all(&[batch.len()]).broadcast_in_dim(&update_dims, &batch));
    let positions = tracer.iota(&Shape::new(S32, [parts[0].count()]), 0).reshape(&sizes);
    let positions = in_order(positions.gather(indices, dims, &window));
    let updates: Vec<_> = updates.iter().copied().map(in_order).collect();

    let flat: Vec<_> = parts.iter().map(|part| part.flatten()).collect();
    let flat = tracer.for_loop(positions.count(), &flat, |step, parts| {
        let at = |x: Tensor<'t>, position| x.dynamic_slice_in(0, position, 1).reshape(&[]);
        let position = at(positions, step);
        let old: Vec<_> = parts.iter().map(|&part| at(part, position)).collect();
        let update: Vec<_> = updates.iter().map(|&part| at(part, step)).collect();
        let new = tracer.call(combiner, &[&old[..], &update].concat());
        let store = |part: usize| {
            let element = at(fits, step).select(new[part], old[part]).reshape(&[1]);
            parts[part].dynamic_update_slice_in(0, element, position)
        };
        vec![store(0), store(1)]
    });
    flat.into_iter().map(|part| part.reshape(&sizes)).collect()
}
