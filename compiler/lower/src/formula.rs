//! The meaning of HLO operations, as formulas for one element.
//!
//! Asking for an element of a result asks for elements of the operands, and so on down to arrays
//! that are in memory. Operations that only move data leave nothing behind but index arithmetic.

use crate::index::{Index, Var};
use crate::memory::{Buffers, View};
use crate::nest::{Nest, NestBuilder, Reduction, Term, TermId};
use firnc_base::{BinaryOp, ElementType};
use firnc_hlo::{
    Computation, Convolution, DotDims, IndexingDims, Inst, Op, Region, Value, WindowDim, other_dims,
};
use rustc_hash::FxHashMap;

/// Some instructions, and the arrays that they start from.
#[derive(Clone)]
pub(crate) struct Expression<'a> {
    pub computation: &'a Computation,
    pub arrays: FxHashMap<Value, View>,
}

impl Expression<'_> {
    /// The nest that stores values of one size, each in its view.
    pub(crate) fn nest(&self, outputs: &[(Value, &View)], buffers: &Buffers) -> Nest {
        let mut formula = Formula::new(self, buffers);
        let at = formula.nest.axes(&self.computation.shape(outputs[0].0).dims);
        for &(value, view) in outputs {
            let element = formula.element(value, &at);
            formula.nest.store(view.at(&at), element);
        }
        formula.nest.finish()
    }

    /// The instructions that `root` is computed by.
    pub(crate) fn instructions(&self, root: Value) -> Vec<Inst> {
        let (mut found, mut pending) = (Vec::new(), vec![root]);
        while let Some(value) = pending.pop() {
            if !self.arrays.contains_key(&value) && !found.contains(&value.inst) {
                found.push(value.inst);
                pending.extend(self.computation.operands(value));
            }
        }
        found
    }
}

pub(crate) struct Formula<'a> {
    expression: &'a Expression<'a>,
    buffers: &'a Buffers,
    pub nest: NestBuilder,
    known: FxHashMap<(Value, Vec<Index>), TermId>,
}

impl<'a> Formula<'a> {
    pub(crate) fn new(expression: &'a Expression<'a>, buffers: &'a Buffers) -> Self {
        Self { expression, buffers, nest: NestBuilder::default(), known: FxHashMap::default() }
    }

    /// Says what an element is, instead of having it worked out.
    pub(crate) fn define(&mut self, value: Value, at: &[Index], term: TermId) {
        self.known.insert((value, at.to_vec()), term);
    }

    pub(crate) fn element(&mut self, value: Value, at: &[Index]) -> TermId {
        if let Some(&term) = self.known.get(&(value, at.to_vec())) {
            return term;
        }
        let element = self.expression.computation.shape(value).element;
        let term = match self.expression.arrays.get(&value) {
            Some(view) => match self.buffers.constant(view.buffer) {
                Some(data) if data.shape().count() == 1 => self.nest.constant(data),
                _ => self.nest.load(view.at(at), element),
            },
            None => self.compute(value, at, element),
        };
        self.define(value, at, term);
        term
    }

    fn dims(&self, value: Value) -> &'a [usize] {
        &self.expression.computation.shape(value).dims
    }

    fn compute(&mut self, value: Value, at: &[Index], element: ElementType) -> TermId {
        let computation = self.expression.computation;
        let operands = computation.operands(value);
        match computation.op(value) {
            Op::Constant(scalar) => self.nest.constant(scalar),
            Op::Iota { dim, .. } => self.nest.term(Term::Position(at[*dim].clone()), element),
            op if op.is_elementwise() => {
                let terms: Vec<_> = operands.iter().map(|&x| self.element(x, at)).collect();
                self.nest.apply(op.clone(), &terms, element)
            }
            Op::Concatenate { dim } => self.in_parts(operands, *dim, at),
            Op::Dot(dims) => self.dot(dims, operands, at),
            Op::Convolution(convolution) => self.convolution(convolution, value, at),
            Op::Reduce { dims, reducer } => {
                let (source, axes) = self.with_reduced_dims(operands[0], dims, at);
                self.reduce(value, at, reducer, axes, &source)
            }
            Op::ReduceWindow { window, reducer } => {
                let (source, axes) = self.in_window(window, at);
                self.reduce(value, at, reducer, axes, &source)
            }
            _ => {
                let source = self.source(value, at);
                self.element(operands[0], &source)
            }
        }
    }

    /// An element of a concatenation, at a coordinate along `dim` that is a constant.
    fn in_parts(&mut self, parts: &[Value], dim: usize, at: &[Index]) -> TermId {
        let (mut at, size) = (at.to_vec(), self.dims(parts[0])[dim] as i64);
        if at[dim].constant() < size {
            return self.element(parts[0], &at);
        }
        at[dim] = at[dim].clone() - size;
        self.in_parts(&parts[1..], dim, &at)
    }

    /// Where in its first operand an operation that moves data finds an element.
    fn source(&mut self, value: Value, at: &[Index]) -> Vec<Index> {
        let operands = self.expression.computation.operands(value);
        let from = self.dims(operands[0]);
        let each_dim = at.iter().cloned().enumerate();
        match self.expression.computation.op(value) {
            Op::Broadcast { mapping, .. } => mapping.iter().map(|&dim| at[dim].clone()).collect(),
            Op::Reshape { dims } => Index::position(at, dims).coordinates(from),
            Op::Transpose { permutation } => {
                let mut source = at.to_vec();
                each_dim.for_each(|(dim, index)| source[permutation[dim]] = index);
                source
            }
            Op::Slice(slice) => each_dim
                .map(|(dim, index)| index * slice[dim].stride as i64 + slice[dim].start as i64)
                .collect(),
            Op::Reverse { dims } => each_dim
                .map(|(dim, index)| match dims.contains(&dim) {
                    true => Index::from(from[dim] as i64 - 1) - index,
                    false => index,
                })
                .collect(),
            Op::DynamicSlice { sizes } => self.in_slice(&operands[1..], from, sizes, at),
            Op::Gather { dims, slice_sizes } => {
                self.in_indexed_window(dims, operands[1], from, slice_sizes, at).0
            }
            other => unreachable!("{other:?} is never fused"),
        }
    }

    /// The coordinates of an element of a slice whose starts are data.
    pub(crate) fn in_slice(
        &mut self,
        starts: &[Value],
        whole: &[usize],
        sizes: &[usize],
        at: &[Index],
    ) -> Vec<Index> {
        let coordinate = |dim: usize| {
            let start = self.element(starts[dim], &[]);
            self.nest.clamped_index(start, whole[dim] - sizes[dim]) + at[dim].clone()
        };
        (0..whole.len()).map(coordinate).collect()
    }

    /// The operand coordinates for an element of a gather's result or a scatter's updates. Also
    /// gives each start as it was before clamping, with the greatest value that it may have.
    pub(crate) fn in_indexed_window(
        &mut self,
        dims: &IndexingDims,
        indices: Value,
        whole: &[usize],
        sizes: &[usize],
        at: &[Index],
    ) -> (Vec<Index>, Vec<(TermId, usize)>) {
        let mut coordinates = vec![Index::default(); whole.len()];
        for (dim, &source) in other_dims(whole.len(), &dims.collapsed).into_iter().zip(&dims.window)
        {
            coordinates[dim] = at[source].clone();
        }
        let batch: Vec<_> =
            other_dims(at.len(), &dims.window).into_iter().map(|dim| at[dim].clone()).collect();
        let mut starts = Vec::new();
        for (position, &dim) in dims.indexed.iter().enumerate() {
            let start = self.element(indices, &[&batch[..], &[(position as i64).into()]].concat());
            let greatest = whole[dim] - sizes[dim];
            coordinates[dim] = self.nest.clamped_index(start, greatest) + coordinates[dim].clone();
            starts.push((start, greatest));
        }
        (coordinates, starts)
    }

    fn sum_of_products(&mut self, axes: Vec<Var>, factors: [(Value, Vec<Index>); 2]) -> TermId {
        let [x, y] = factors.map(|(value, at)| self.element(value, &at));
        let product = self.nest.binary(BinaryOp::Multiply, x, y);
        self.nest.fold(BinaryOp::Add, axes, product)
    }

    fn dot(&mut self, dims: &DotDims, operands: &[Value], at: &[Index]) -> TermId {
        let lhs = self.dims(operands[0]);
        let axes: Vec<_> =
            dims.lhs_contracting.iter().map(|&dim| self.nest.reduced_axis(lhs[dim])).collect();
        let (batch, free) = at.split_at(dims.lhs_batch.len());
        let mut free = free.iter();
        let mut factor = |value: Value, batch_dims: &[usize], contracting: &[usize]| {
            let coordinate = |dim| {
                let among = |dims: &[usize]| dims.iter().position(|&other| other == dim);
                match (among(batch_dims), among(contracting)) {
                    (Some(position), _) => batch[position].clone(),
                    (_, Some(position)) => axes[position].into(),
                    _ => free.next().expect("a result dimension for each free one").clone(),
                }
            };
            (value, (0..self.dims(value).len()).map(coordinate).collect())
        };
        let factors = [
            factor(operands[0], &dims.lhs_batch, &dims.lhs_contracting),
            factor(operands[1], &dims.rhs_batch, &dims.rhs_contracting),
        ];
        self.sum_of_products(axes, factors)
    }

    fn convolution(&mut self, convolution: &Convolution, value: Value, at: &[Index]) -> TermId {
        let operands = self.expression.computation.operands(value);
        let last = at.len() - 1;
        let (spatial, mut axes) = self.in_window(&convolution.window, &at[1..last]);
        let group_inputs = self.dims(operands[1])[last - 1];
        axes.push(self.nest.reduced_axis(group_inputs));
        let group = at[last].quotient((self.dims(value)[last] / convolution.feature_groups) as i64);
        let feature = group * group_inputs as i64 + axes[last - 1];
        let input = [&at[..1], &spatial, &[feature]].concat();
        let kernel = axes.iter().map(|&axis| axis.into()).chain([at[last].clone()]).collect();
        self.sum_of_products(axes, [(operands[0], input), (operands[1], kernel)])
    }

    /// New axes that run over a window, and the coordinates of the element that they point at.
    /// The `explicit-padding` pass has left only padding that crops.
    fn in_window(&mut self, window: &[WindowDim], at: &[Index]) -> (Vec<Index>, Vec<Var>) {
        let coordinate = |(dim, at): (&WindowDim, &Index)| {
            let axis = self.nest.reduced_axis(dim.size);
            (at.clone() * dim.stride as i64 + axis * dim.dilation as i64 - dim.low, axis)
        };
        window.iter().zip(at).map(coordinate).unzip()
    }

    /// New axes that run over `dims` of `operand`, and the coordinates that they complete.
    fn with_reduced_dims(
        &mut self,
        operand: Value,
        dims: &[usize],
        at: &[Index],
    ) -> (Vec<Index>, Vec<Var>) {
        let (mut source, mut axes) = (at.to_vec(), Vec::new());
        for (dim, &extent) in self.dims(operand).iter().enumerate() {
            if dims.contains(&dim) {
                let axis = self.nest.reduced_axis(extent);
                axes.push(axis);
                source.insert(dim, axis.into());
            }
        }
        (source, axes)
    }

    fn reduce(
        &mut self,
        value: Value,
        at: &[Index],
        reducer: &Region,
        axes: Vec<Var>,
        source: &[Index],
    ) -> TermId {
        let operands = self.expression.computation.operands(value);
        let (arrays, initial) = operands.split_at(operands.len() / 2);
        let elements: Vec<_> = arrays.iter().map(|&array| self.element(array, source)).collect();
        let initial: Vec<_> = initial.iter().map(|&scalar| self.element(scalar, &[])).collect();
        if let Some(op) = reducer.as_binary().filter(|op| op.is_associative()) {
            let total = self.nest.fold(op, axes, elements[0]);
            let identity = self.nest.identity(op, self.nest.element(total));
            return if initial[0] == identity {
                total
            } else {
                self.nest.binary(op, initial[0], total)
            };
        }
        let operands = self.operands_of(reducer);
        let combined = self.apply(reducer, &operands);
        let results =
            self.nest.reduce(Reduction { axes, initial, elements, combined, pairs: None });
        for (result, &term) in results.iter().enumerate() {
            self.define(value.inst.value(result), at, term);
        }
        results[value.result as usize]
    }

    /// Terms that stand for the parameters of a combiner or a comparator.
    pub(crate) fn operands_of(&mut self, region: &Computation) -> Vec<TermId> {
        self.nest.operands(region.parameters().map(|value| region.shape(value).element))
    }

    /// Applies a computation on scalars to terms.
    pub(crate) fn apply(&mut self, region: &Computation, arguments: &[TermId]) -> Vec<TermId> {
        let expression = Expression { computation: region, arrays: FxHashMap::default() };
        let mut inner = Formula::new(&expression, self.buffers);
        inner.nest = std::mem::take(&mut self.nest);
        region
            .parameters()
            .zip(arguments)
            .for_each(|(value, &term)| inner.define(value, &[], term));
        let results = region.results().iter().map(|&result| inner.element(result, &[])).collect();
        self.nest = inner.nest;
        results
    }
}
