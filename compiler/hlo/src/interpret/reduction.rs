//! Operations that apply a region to scalars: reductions, scatters and sorts.

use super::Interpreter;
use super::elementwise::{apply, integer};
use super::movement::{View, Windows, take};
use crate::{Computation, IndexingDims, Op, WindowDim, other_dims};
use firnc_base::{ElementType, Literal, Number, Result, Shape, pick};
use std::ops::Range;

/// A region on scalars, called with its arguments on top of a stack.
struct Function<'a> {
    region: &'a Computation,
    parameters: Vec<Shape>,
    is_scalar: bool,
    /// Whether arithmetic on half types keeps the precision of `f32`, as sums do until their end.
    accumulates: bool,
    stack: Vec<Number>,
}

impl<'a> Function<'a> {
    fn new(region: &'a Computation) -> Self {
        let is_scalar = region.is_on_scalars();
        Self {
            region,
            parameters: region.parameter_shapes(),
            is_scalar,
            accumulates: false,
            stack: Vec::new(),
        }
    }

    /// Replaces the arguments with the results.
    fn call(&mut self, interpreter: &mut Interpreter) -> Result<()> {
        let Self { region, parameters, accumulates, stack, .. } = self;
        let base = stack.len() - parameters.len();
        if !self.is_scalar {
            let literal = |(shape, x): (&Shape, Number)| Literal::from_number(shape.element, x);
            let arguments: Vec<_> =
                parameters.iter().zip(stack.drain(base..)).map(literal).collect();
            let results = interpreter.call_unobserved(region, &arguments)?;
            stack.extend(results.iter().map(|result| result.number(0)));
            return Ok(());
        }
        interpreter.charge(region.len())?;
        for instruction in &region.instructions[parameters.len()..] {
            let operands = &instruction.operands;
            let operand = |index: usize| stack[base + operands[index].inst.index()];
            let number = match &instruction.op {
                Op::Constant(literal) => literal.number(0),
                op => apply(op, region.shape(operands[0]).element, operand),
            };
            let element = instruction.shapes[0].element;
            let is_wide =
                *accumulates && element.is_half() && !matches!(instruction.op, Op::Convert(_));
            stack.push(number.convert(if is_wide { ElementType::F32 } else { element }));
        }
        region.results().iter().for_each(|result| stack.push(stack[base + result.inst.index()]));
        stack.drain(base..base + region.len());
        Ok(())
    }

    fn call_on(
        &mut self,
        interpreter: &mut Interpreter,
        arguments: impl IntoIterator<Item = Number>,
    ) -> Result<Number> {
        self.stack.clear();
        self.stack.extend(arguments);
        self.call(interpreter).map(|()| self.stack[0])
    }

    /// Pushes the reduction of the leaves in `range`, which is not empty. It goes by halves, which
    /// keeps the order and loses the least precision.
    fn reduce(
        &mut self,
        interpreter: &mut Interpreter,
        range: Range<usize>,
        push_leaf: &dyn Fn(usize, &mut Vec<Number>),
    ) -> Result<()> {
        if range.len() == 1 {
            push_leaf(range.start, &mut self.stack);
            return Ok(());
        }
        let middle = range.start.midpoint(range.end);
        self.reduce(interpreter, range.start..middle, push_leaf)?;
        self.reduce(interpreter, middle..range.end, push_leaf)?;
        self.call(interpreter)
    }
}

/// The flat position under element `tap` of window `output`, unless padding is there.
pub(super) fn window_source(
    window: &[WindowDim],
    input_dims: &[usize],
    output_dims: &[usize],
    mut output: usize,
    mut tap: usize,
) -> Option<usize> {
    let (mut position, mut stride) = (0, 1);
    for ((dim, &inputs), &outputs) in window.iter().zip(input_dims).zip(output_dims).rev() {
        position += stride * dim.source(output % outputs, tap % dim.size, inputs)?;
        (output, tap, stride) = (output / outputs, tap / dim.size, stride * inputs);
    }
    Some(position)
}

impl Interpreter<'_> {
    /// Each result element reduces the initial values, and then `taps` elements that `source` finds.
    fn reduce_taps(
        &mut self,
        operands: &[Literal],
        reducer: &Computation,
        shapes: &[Shape],
        taps: usize,
        source: &dyn Fn(usize, usize) -> Option<usize>,
    ) -> Result<Vec<Literal>> {
        let (inputs, initial) = operands.split_at(shapes.len());
        let mut function = Function { accumulates: true, ..Function::new(reducer) };
        let mut results: Vec<_> = shapes.iter().map(|shape| vec![0; shape.bytes()]).collect();
        for output in 0..shapes[0].count() {
            function.reduce(self, 0..taps + 1, &|leaf, stack| match leaf
                .checked_sub(1)
                .and_then(|tap| source(output, tap))
            {
                Some(position) => stack.extend(inputs.iter().map(|x| x.number(position))),
                None => stack.extend(initial.iter().map(|x| x.number(0))),
            })?;
            for ((bytes, shape), number) in
                results.iter_mut().zip(shapes).zip(function.stack.drain(..))
            {
                let width = shape.element.bytes();
                number.write(shape.element, &mut bytes[output * width..][..width]);
            }
        }
        Ok(shapes
            .iter()
            .zip(results)
            .map(|(s, bytes)| Literal::from_bytes(s.clone(), &bytes))
            .collect())
    }

    pub(super) fn reduce(
        &mut self,
        operands: &[Literal],
        dims: &[usize],
        reducer: &Computation,
        shapes: &[Shape],
    ) -> Result<Vec<Literal>> {
        let input = &operands[0].shape().dims;
        let (view, sizes) = (View::of(input), pick(input, dims));
        let (kept, reduced) = (view.pick(&other_dims(input.len(), dims)), view.pick(dims));
        self.reduce_taps(operands, reducer, shapes, sizes.iter().product(), &|output, tap| {
            Some(kept.position(&shapes[0].dims, output) + reduced.position(&sizes, tap))
        })
    }

    pub(super) fn reduce_window(
        &mut self,
        operands: &[Literal],
        window: &[WindowDim],
        reducer: &Computation,
        shapes: &[Shape],
    ) -> Result<Vec<Literal>> {
        let taps = window.iter().map(|dim| dim.size).product();
        self.reduce_taps(operands, reducer, shapes, taps, &|output, tap| {
            window_source(window, &operands[0].shape().dims, &shapes[0].dims, output, tap)
        })
    }

    pub(super) fn scatter(
        &mut self,
        operands: &[Literal],
        dims: &IndexingDims,
        combiner: &Computation,
    ) -> Result<Literal> {
        let (shape, indices, updates) = (operands[0].shape(), &operands[1], &operands[2]);
        if updates.shape().count() == 0 {
            return Ok(operands[0].clone());
        }
        self.charge(updates.shape().count())?;
        let sizes = dims.window_sizes(shape.rank(), &updates.shape().dims);
        let windows = Windows::new(shape, indices, dims, sizes, updates.shape());
        let (element, mut function) = (shape.element, Function::new(combiner));
        let mut bytes = operands[0].bytes().to_vec();
        for window in (0..windows.count()).filter(|&window| windows.is_inside(window)) {
            let (to, from) = (windows.spread(window), windows.packed(window));
            for i in 0..windows.dims.iter().product() {
                let slot = &mut bytes[to.position(&windows.dims, i) * element.bytes()..];
                let slot = &mut slot[..element.bytes()];
                let update = updates.number(from.position(&windows.dims, i));
                function.call_on(self, [Number::read(element, slot), update])?.write(element, slot);
            }
        }
        Ok(Literal::from_bytes(shape.clone(), &bytes))
    }

    pub(super) fn sort(
        &mut self,
        operands: &[Literal],
        dim: usize,
        comparator: &Computation,
    ) -> Result<Vec<Literal>> {
        let shape = operands[0].shape();
        let (length, stride) = (shape.dims[dim], shape.dims[dim + 1..].iter().product::<usize>());
        let mut function = Function::new(comparator);
        let mut sources = vec![0; shape.count()];
        for line in 0..shape.count() / length {
            let start = line / stride * stride * length + line % stride;
            let positions: Vec<_> = (start..).step_by(stride).take(length).collect();
            let sorted = merge_sort(&positions, &mut |a, b| {
                let pairs = operands.iter().flat_map(|x| [x.number(a), x.number(b)]);
                Ok(!function.call_on(self, pairs)?.is_zero())
            })?;
            positions.iter().zip(sorted).for_each(|(&position, source)| sources[position] = source);
        }
        Ok(operands.iter().map(|x| take(x, &sources, x.shape())).collect())
    }
}

/// A stable sort that, unlike the standard one, takes an order that fails or contradicts itself.
fn merge_sort(
    items: &[usize],
    before: &mut dyn FnMut(usize, usize) -> Result<bool>,
) -> Result<Vec<usize>> {
    if items.len() < 2 {
        return Ok(items.to_vec());
    }
    let (left, right) = items.split_at(items.len() / 2);
    let (left, right) = (merge_sort(left, before)?, merge_sort(right, before)?);
    let (mut left, mut right, mut merged) = (&left[..], &right[..], Vec::new());
    while let (Some(&a), Some(&b)) = (left.first(), right.first()) {
        let side = if before(b, a)? { &mut right } else { &mut left };
        merged.extend(side.split_off_first());
    }
    Ok([&merged, left, right].concat())
}

pub(super) fn top_k(x: &Literal, k: usize, largest: bool, shapes: &[Shape]) -> Vec<Literal> {
    let length = x.shape().dims[x.shape().rank() - 1];
    let rising = |a: usize, b: usize| match (x.number(a), x.number(b)) {
        (Number::Float(a), Number::Float(b)) => a.total_cmp(&b),
        (a, b) => integer(a).cmp(&integer(b)),
    };
    let mut sources = Vec::new();
    for start in (0..x.shape().count()).step_by(length) {
        let mut row: Vec<_> = (start..start + length).collect();
        row.sort_by(|&a, &b| if largest { rising(b, a) } else { rising(a, b) });
        sources.extend(&row[..k]);
    }
    let positions = sources.iter().map(|source| source % length);
    vec![take(x, &sources, &shapes[0]), Literal::from_numbers(shapes[1].clone(), positions)]
}
