//! Reductions and sorts. Their closures get scalars, and may use outer tensors that are constant.

use super::{Operand, Tensor, Tracer};
use crate::{Op, Region, WindowDim};
use firnc_base::ElementType::{self, S32};
use firnc_base::{BinaryOp, Comparison, Number, Result, Shape, error};

/// The number that `op` leaves others unchanged with, if it has one.
pub fn identity(op: BinaryOp, element: ElementType) -> Option<Number> {
    Some(match op {
        BinaryOp::Add | BinaryOp::Or | BinaryOp::Xor => Number::from(0).convert(element),
        BinaryOp::Multiply => Number::from(1).convert(element),
        BinaryOp::And => Number::from(-1).convert(element),
        BinaryOp::Maximum => Number::lowest(element),
        BinaryOp::Minimum => Number::highest(element),
        _ => return None,
    })
}

fn scalar_shapes(tensors: &[Tensor]) -> Vec<Shape> {
    tensors.iter().map(|tensor| Shape::scalar(tensor.element())).collect()
}

impl Tracer {
    fn reduction<'t>(
        &'t self,
        operands: &[Tensor<'t>],
        initial: &[Tensor<'t>],
        reduce: impl FnOnce(&[Tensor<'t>], &[Tensor<'t>]) -> Vec<Tensor<'t>>,
        op: impl FnOnce(Region) -> Op,
    ) -> Vec<Tensor<'t>> {
        self.attempt_all(operands.len(), || {
            let shapes = scalar_shapes(&[operands, operands].concat());
            let reducer = self.region(&shapes, |all| {
                let (accumulators, elements) = all.split_at(operands.len());
                reduce(accumulators, elements)
            })?;
            self.push(op(reducer), &[operands, initial].concat())
        })
    }

    /// Reduces several arrays together. `reduce` takes `(accumulators, elements)`.
    pub fn reduce<'t>(
        &'t self,
        operands: &[Tensor<'t>],
        initial: &[Tensor<'t>],
        dims: &[usize],
        reduce: impl FnOnce(&[Tensor<'t>], &[Tensor<'t>]) -> Vec<Tensor<'t>>,
    ) -> Vec<Tensor<'t>> {
        let mut dims = dims.to_vec();
        dims.sort_unstable();
        self.reduction(operands, initial, reduce, |reducer| Op::Reduce { dims, reducer })
    }

    pub fn reduce_window<'t>(
        &'t self,
        operands: &[Tensor<'t>],
        initial: &[Tensor<'t>],
        window: &[WindowDim],
        reduce: impl FnOnce(&[Tensor<'t>], &[Tensor<'t>]) -> Vec<Tensor<'t>>,
    ) -> Vec<Tensor<'t>> {
        let window = window.to_vec();
        self.reduction(operands, initial, reduce, |reducer| Op::ReduceWindow { window, reducer })
    }

    /// Puts several arrays in one order, stably. `before(a, b)` gets an element of each array.
    pub fn sort<'t>(
        &'t self,
        operands: &[Tensor<'t>],
        dim: usize,
        before: impl FnOnce(&[Tensor<'t>], &[Tensor<'t>]) -> Tensor<'t>,
    ) -> Vec<Tensor<'t>> {
        self.attempt_all(operands.len(), || {
            let pairs: Vec<_> = operands.iter().flat_map(|&operand| [operand; 2]).collect();
            let comparator = self.region(&scalar_shapes(&pairs), |all| {
                let (a, b): (Vec<_>, Vec<_>) = all.chunks(2).map(|pair| (pair[0], pair[1])).unzip();
                vec![before(&a, &b)]
            })?;
            self.push(Op::Sort { dim, comparator }, operands)
        })
    }
}

impl<'t> Tensor<'t> {
    /// A region from two of this tensor's elements to one.
    pub(super) fn pair_region(self, body: impl FnOnce(Self, Self) -> Self) -> Result<Region> {
        self.tracer.region(&scalar_shapes(&[self; 2]), |pair| vec![body(pair[0], pair[1])])
    }

    fn identity(self, op: BinaryOp) -> Self {
        match identity(op, self.element()) {
            Some(number) => self.scalar_like(number),
            None => self.tracer.fail(error!("`{op}` cannot reduce")),
        }
    }

    /// `reduce` must be associative, and `initial` must be its identity.
    pub fn reduce(
        self,
        initial: impl Operand<'t>,
        dims: &[usize],
        reduce: impl FnOnce(Self, Self) -> Self,
    ) -> Self {
        let initial = [initial.beside(self)];
        self.tracer.reduce(&[self], &initial, dims, |a, b| vec![reduce(a[0], b[0])])[0]
    }

    /// Reduces from the identity of `op`. [`Self::expand_dims`] puts the dimensions back.
    pub fn reduce_by(self, op: BinaryOp, dims: &[usize]) -> Self {
        match dims {
            [] => self,
            _ => self.reduce(self.identity(op), dims, |a, b| a.binary(op, b)),
        }
    }

    pub fn sum(self, dims: &[usize]) -> Self {
        self.reduce_by(BinaryOp::Add, dims)
    }

    pub fn product(self, dims: &[usize]) -> Self {
        self.reduce_by(BinaryOp::Multiply, dims)
    }

    pub fn reduce_max(self, dims: &[usize]) -> Self {
        self.reduce_by(BinaryOp::Maximum, dims)
    }

    pub fn reduce_min(self, dims: &[usize]) -> Self {
        self.reduce_by(BinaryOp::Minimum, dims)
    }

    pub fn any(self, dims: &[usize]) -> Self {
        self.reduce_by(BinaryOp::Or, dims)
    }

    pub fn all(self, dims: &[usize]) -> Self {
        self.reduce_by(BinaryOp::And, dims)
    }

    pub fn mean(self, dims: &[usize]) -> Self {
        self.sum(dims) / dims.iter().map(|&dim| self.dim(dim) as f64).product::<f64>()
    }

    /// The `s32` position of the first greatest element. NaN is never the greatest.
    pub fn argmax(self, dim: usize) -> Self {
        self.first_best(dim, BinaryOp::Maximum, Comparison::Gt)
    }

    /// The `s32` position of the first least element. NaN is never the least.
    pub fn argmin(self, dim: usize) -> Self {
        self.first_best(dim, BinaryOp::Minimum, Comparison::Lt)
    }

    fn first_best(self, dim: usize, op: BinaryOp, beats: Comparison) -> Self {
        let worst = self.identity(op);
        let keys = if self.element().is_float() { self.is_nan().select(worst, self) } else { self };
        let positions = self.tracer.iota(&self.shape().with_element(S32), dim);
        let initial = [worst, positions.scalar_like(0)];
        self.tracer.reduce(&[keys, positions], &initial, &[dim], |a, b| {
            let wins = a[0].compare(beats, b[0]) | (a[0].equal(b[0]) & a[1].less(b[1]));
            vec![wins.select(a[0], b[0]), wins.select(a[1], b[1])]
        })[1]
    }

    /// Padding reads as `initial`.
    pub fn reduce_window(
        self,
        initial: impl Operand<'t>,
        window: &[WindowDim],
        reduce: impl FnOnce(Self, Self) -> Self,
    ) -> Self {
        let initial = [initial.beside(self)];
        self.tracer.reduce_window(&[self], &initial, window, |a, b| vec![reduce(a[0], b[0])])[0]
    }

    pub fn reduce_window_by(self, op: BinaryOp, window: &[WindowDim]) -> Self {
        self.reduce_window(self.identity(op), window, |a, b| a.binary(op, b))
    }

    /// Rising, with floats in total order.
    pub fn sort(self, dim: usize) -> Self {
        self.tracer.sort(&[self], dim, |a, b| a[0].compare_total(Comparison::Lt, b[0]))[0]
    }

    /// The `k` largest or smallest along the last dimension, and their `s32` positions.
    pub fn top_k(self, k: usize, largest: bool) -> (Self, Self) {
        let both =
            self.tracer.attempt_all(2, || self.tracer.push(Op::TopK { k, largest }, &[self]));
        (both[0], both[1])
    }
}
