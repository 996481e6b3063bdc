//! Writing HLO as one writes NumPy.
//!
//! ```
//! # use firnc_base::{ElementType::F32, Shape};
//! let tracer = firnc_hlo::Tracer::new();
//! let x = tracer.parameter(Shape::new(F32, [8, 10]));
//! let e = (x - x.reduce_max(&[1]).expand_dims(&[1])).exp();
//! let softmax = tracer.finish(&[e / e.sum(&[1]).expand_dims(&[1])])?;
//! # firnc_base::Result::<()>::Ok(())
//! ```
//!
//! Errors wait, so that expressions need no `?`. An operation that fails gives a failed tensor,
//! which looks like an `f32[]` and fails whatever uses it, and the tracer keeps the first error
//! for [`Tracer::check`]. No argument makes a method panic.
//!
//! The methods take XLA's general forms of the operations, and reduce them to those of [`Op`].

mod bitcast;
mod contraction;
mod elementwise;
mod fold;
mod indexing;
mod movement;
mod reduction;
mod regions;

pub use contraction::GeneralConvolution;
pub use elementwise::{Operand, broadcast_dims};
pub use indexing::GeneralIndexing;
pub use reduction::identity;
pub use regions::Traced;

use crate::{Builder, Computation, Inst, Op, Origin, Value, check_size};
use firnc_base::{ElementType, Error, Literal, Number, Result, Shape, error};
use std::cell::RefCell;
use std::fmt;

/// Records the operations on its tensors.
#[derive(Default)]
pub struct Tracer {
    /// All that was traced, in one list. A region is cut out of it when its closure returns.
    builder: RefCell<Builder>,
    /// The instructions with side effects that no region has taken yet.
    effects: RefCell<Vec<Inst>>,
    errors: RefCell<Errors>,
    folder: RefCell<fold::Folder>,
}

#[derive(Default)]
struct Errors {
    all: Vec<Error>,
    /// The first since the last check.
    pending: Option<usize>,
}

/// An array that a [`Tracer`] has recorded. Equality is identity.
#[derive(Clone, Copy)]
pub struct Tensor<'t> {
    tracer: &'t Tracer,
    value: Result<Value, usize>,
}

impl Tracer {
    pub fn new() -> Self {
        Self::default()
    }

    /// Traces a whole computation.
    pub fn build(
        parameters: &[Shape],
        body: impl for<'t> FnOnce(&'t Tracer, &[Tensor<'t>]) -> Vec<Tensor<'t>>,
    ) -> Result<Computation> {
        let tracer = Self::new();
        let parameters: Vec<_> = parameters.iter().map(|s| tracer.parameter(s.clone())).collect();
        tracer.finish(&body(&tracer, &parameters))
    }

    /// Sets the origin of the instructions that follow, and gives the one that it replaces.
    pub fn set_origin(&self, origin: Origin) -> Origin {
        self.builder.borrow_mut().set_origin(origin)
    }

    /// How many instructions have been recorded, dead ones included.
    pub fn recorded(&self) -> usize {
        self.builder.borrow().len()
    }

    /// Gives the first error since the last check, and forgets it.
    pub fn check(&self) -> Result<()> {
        let mut errors = self.errors.borrow_mut();
        errors.pending.take().map_or(Ok(()), |id| Err(errors.all[id].clone()))
    }

    /// Keeps `error` unless an earlier one waits, and gives a failed tensor.
    pub fn fail(&self, error: Error) -> Tensor<'_> {
        let Errors { all, pending } = &mut *self.errors.borrow_mut();
        let id = *pending.get_or_insert_with(|| {
            all.push(error);
            all.len() - 1
        });
        Tensor { tracer: self, value: Err(id) }
    }

    /// Runs code that uses `?`, and makes its error wait like any other.
    pub fn attempt<'t>(&'t self, body: impl FnOnce() -> Result<Tensor<'t>>) -> Tensor<'t> {
        body().unwrap_or_else(|error| self.fail(error))
    }

    /// As [`Self::attempt`], for code that gives `count` tensors.
    pub fn attempt_all<'t>(
        &'t self,
        count: usize,
        body: impl FnOnce() -> Result<Vec<Tensor<'t>>>,
    ) -> Vec<Tensor<'t>> {
        body().unwrap_or_else(|error| vec![self.fail(error); count])
    }

    fn tensor(&self, value: Value) -> Tensor<'_> {
        Tensor { tracer: self, value: Ok(value) }
    }

    fn values(&self, tensors: &[Tensor]) -> Result<Vec<Value>> {
        let value = |tensor: &Tensor| match std::ptr::eq(self, tensor.tracer) {
            true => tensor.value(),
            false => Err(error!("a tensor belongs to another computation")),
        };
        tensors.iter().map(value).collect()
    }

    /// Adds any operation as it is.
    pub fn push(&self, op: Op, operands: &[Tensor]) -> Result<Vec<Tensor<'_>>> {
        let operands = self.values(operands)?;
        let mut builder = self.builder.borrow_mut();
        let inst = builder.push(op, &operands)?;
        if builder[inst].op.has_side_effect() {
            self.effects.borrow_mut().push(inst);
        }
        Ok(builder.values(inst).map(|value| self.tensor(value)).collect())
    }

    /// Adds an operation that has one result.
    pub fn apply(&self, op: Op, operands: &[Tensor]) -> Tensor<'_> {
        self.only(self.push(op, operands))
    }

    /// As [`Self::call`], for a computation that has one result.
    pub fn call_one(&self, callee: &Computation, arguments: &[Tensor]) -> Tensor<'_> {
        self.only(Ok(self.call(callee, arguments)))
    }

    fn only<'t>(&'t self, results: Result<Vec<Tensor<'t>>>) -> Tensor<'t> {
        self.attempt(|| match results?[..] {
            [result] => Ok(result),
            ref results => Err(error!("expected one result, not {}", results.len())),
        })
    }

    /// Copies `callee` in, applied to `arguments`.
    pub fn call(&self, callee: &Computation, arguments: &[Tensor]) -> Vec<Tensor<'_>> {
        self.attempt_all(callee.results().len(), || {
            let arguments = self.values(arguments)?;
            let mut builder = self.builder.borrow_mut();
            let start = builder.len();
            let results = builder.inline(callee, &arguments)?;
            let added = (start..builder.len()).map(|index| Inst(index as u32));
            self.effects.borrow_mut().extend(added.filter(|&i| builder[i].op.has_side_effect()));
            Ok(results.into_iter().map(|value| self.tensor(value)).collect())
        })
    }

    /// Adds the next parameter of the whole computation.
    pub fn parameter(&self, shape: Shape) -> Tensor<'_> {
        self.apply(Op::Parameter { index: 0, shape }, &[])
    }

    pub fn constant(&self, literal: Literal) -> Tensor<'_> {
        self.apply(Op::Constant(literal), &[])
    }

    pub fn scalar(&self, element: ElementType, number: impl Into<Number>) -> Tensor<'_> {
        self.constant(Literal::from_number(element, number))
    }

    /// A constant of rank one.
    pub fn vector(
        &self,
        element: ElementType,
        numbers: impl IntoIterator<Item: Into<Number>>,
    ) -> Tensor<'_> {
        let numbers: Vec<Number> = numbers.into_iter().map(Into::into).collect();
        self.constant(Literal::from_numbers(Shape::new(element, [numbers.len()]), numbers))
    }

    pub fn full(&self, shape: &Shape, number: impl Into<Number>) -> Tensor<'_> {
        self.scalar(shape.element, number).broadcast_to(&shape.dims)
    }

    pub fn zeros(&self, shape: &Shape) -> Tensor<'_> {
        self.full(shape, 0)
    }

    /// Each element's position along `dim`.
    pub fn iota(&self, shape: &Shape, dim: usize) -> Tensor<'_> {
        let element = shape.element;
        let is_real = element.is_integer() || element.is_float();
        let shape = shape.with_element(if is_real { element } else { ElementType::S32 });
        self.apply(Op::Iota { shape, dim }, &[]).convert(element)
    }

    /// A parameter of a region that is being traced.
    fn placeholder(&self, shape: &Shape) -> Result<Value> {
        check_size(shape)?;
        let op = Op::Parameter { index: usize::MAX, shape: shape.clone() };
        Ok(self.builder.borrow_mut().leaf(op, shape.clone()))
    }
}

impl<'t> Tensor<'t> {
    pub fn tracer(self) -> &'t Tracer {
        self.tracer
    }

    /// Any use of a failed tensor raises its error again, so that none can get past a check.
    fn value(self) -> Result<Value> {
        self.value.map_err(|id| {
            let mut errors = self.tracer.errors.borrow_mut();
            errors.pending.get_or_insert(id);
            errors.all[id].clone()
        })
    }

    /// Names the tensor within its tracer. Ids rise in the order of recording.
    pub fn id(self) -> Result<Value> {
        self.value()
    }

    /// The error of a failed tensor. Call it before indexing into [`Self::dims`].
    pub fn checked(self) -> Result<Self> {
        self.value().map(|_| self)
    }

    fn with_shape<T>(self, read: impl FnOnce(&Shape) -> T) -> T {
        match self.value() {
            Ok(value) => read(self.tracer.builder.borrow().shape(value)),
            Err(_) => read(&Shape::scalar(ElementType::F32)),
        }
    }

    pub fn shape(self) -> Shape {
        self.with_shape(Shape::clone)
    }

    pub fn element(self) -> ElementType {
        self.with_shape(|shape| shape.element)
    }

    pub fn dims(self) -> Vec<usize> {
        self.shape().dims
    }

    /// The dimensions of a tensor that must have rank `N`: `let [n, h, w, c] = x.dims_of()?`.
    pub fn dims_of<const N: usize>(self) -> Result<[usize; N]> {
        let dims = self.checked()?.dims().try_into();
        dims.map_err(|_| error!("expected an array of rank {N}, not {}", self.shape()))
    }

    /// The size of one dimension. If there is no such dimension it is one, and an error waits.
    pub fn dim(self, dim: usize) -> usize {
        self.with_shape(|shape| shape.dims.get(dim).copied()).unwrap_or_else(|| {
            self.tracer.fail(error!("{} has no dimension {dim}", self.shape()));
            1
        })
    }

    pub fn rank(self) -> usize {
        self.with_shape(Shape::rank)
    }

    pub fn count(self) -> usize {
        self.with_shape(Shape::count)
    }

    /// The operation that made this tensor, and its operands.
    pub fn definition(self) -> Result<(Op, Vec<Self>)> {
        let (value, builder) = (self.value()?, self.tracer.builder.borrow());
        let operands = builder.operands(value).iter().map(|&operand| self.tracer.tensor(operand));
        Ok((builder.op(value).clone(), operands.collect()))
    }

    /// Gives a parameter that has no origin the current one.
    pub(crate) fn claim_parameter(self) -> Self {
        if let Ok(value) = self.value {
            self.tracer.builder.borrow_mut().claim_parameter(value.inst);
        }
        self
    }

    /// A scalar of this tensor's element type.
    pub fn scalar_like(self, number: impl Into<Number>) -> Self {
        self.tracer.scalar(self.element(), number)
    }

    pub fn full_like(self, number: impl Into<Number>) -> Self {
        self.tracer.full(&self.shape(), number)
    }

    pub fn zeros_like(self) -> Self {
        self.full_like(0)
    }

    fn apply(self, op: Op) -> Self {
        self.tracer.apply(op, &[self])
    }
}

impl PartialEq for Tensor<'_> {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self.tracer, other.tracer) && self.value == other.value
    }
}

impl Eq for Tensor<'_> {}

impl fmt::Debug for Tensor<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.value {
            Ok(value) => write!(f, "%{}: {}", value.inst.index(), self.shape()),
            Err(_) => f.write_str("failed"),
        }
    }
}
