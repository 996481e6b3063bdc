//! Shorthands for emitting instructions.

use crate::dims::{positions, squeezed};
use crate::graph::Graph;
use crate::inspect::{Inspect, Known};
use firnc_base::{BinaryOp, ElementType, Literal, Number, Shape, UnaryOp, argsort, pick};
use firnc_hlo::{Convolution, Op, PadDim, SliceDim, Value, WindowDim};
use std::ops::Range;

/// The slice that takes everything.
pub(crate) fn whole(sizes: &[usize]) -> Vec<SliceDim> {
    sizes.iter().map(|&size| SliceDim::range(0..size)).collect()
}

impl Graph {
    pub(crate) fn constant(&mut self, literal: Literal) -> Value {
        self.emit(Op::Constant(literal), &[])
    }

    /// An array of one number.
    pub(crate) fn full(&mut self, shape: &Shape, number: impl Into<Number>) -> Value {
        let scalar = self.constant(Literal::from_number(shape.element, number));
        self.broadcast(scalar, &shape.dims, &[])
    }

    pub(crate) fn full_like(&mut self, like: Value, number: impl Into<Number>) -> Value {
        self.full(&self.shape(like).clone(), number)
    }

    /// A known value, with `dims` for its dimensions.
    pub(crate) fn place(&mut self, known: &Known, dims: &[usize]) -> Value {
        let constant = self.constant(known.literal.clone());
        self.broadcast(constant, dims, &known.varying)
    }

    /// Broadcasts a constant anew, with dimensions `from` as dimensions `to` of `dims`, if it varies
    /// in no others.
    pub(crate) fn carry(
        &mut self,
        constant: Value,
        (from, to): (Vec<usize>, Vec<usize>),
        dims: &[usize],
    ) -> Option<Value> {
        let mut known = self.known(constant)?;
        known.varying = pick(&to, &positions(&known.varying, &from)?);
        Some(self.place(&known, dims))
    }

    pub(crate) fn unary(&mut self, op: UnaryOp, x: Value) -> Value {
        self.emit(Op::Unary(op), &[x])
    }

    pub(crate) fn binary(&mut self, op: BinaryOp, x: Value, y: Value) -> Value {
        self.emit(Op::Binary(op), &[x, y])
    }

    pub(crate) fn add(&mut self, x: Value, y: Value) -> Value {
        self.binary(BinaryOp::Add, x, y)
    }

    pub(crate) fn multiply(&mut self, x: Value, y: Value) -> Value {
        self.binary(BinaryOp::Multiply, x, y)
    }

    pub(crate) fn convert(&mut self, x: Value, element: ElementType) -> Value {
        if self.shape(x).element == element { x } else { self.emit(Op::Convert(element), &[x]) }
    }

    /// Dimension `i` of `x` becomes dimension `mapping[i]`, which need not rise.
    pub(crate) fn broadcast(&mut self, x: Value, dims: &[usize], mapping: &[usize]) -> Value {
        let rising = argsort(mapping);
        let x = self.transpose(x, &rising);
        if mapping.len() == dims.len() {
            return x;
        }
        self.emit(Op::Broadcast { dims: dims.to_vec(), mapping: pick(mapping, &rising) }, &[x])
    }

    /// `x` with only the dimensions `kept`, among which are all those that it varies in.
    pub(crate) fn restrict(&mut self, x: Value, kept: &[usize]) -> Value {
        let (source, varying) = self.unbroadcast(x);
        let mapping = positions(&varying, kept).expect("the value varies in kept dimensions only");
        let source = self.reshape(source, &squeezed(&self.dims(source)));
        self.broadcast(source, &pick(&self.dims(x), kept), &mapping)
    }

    pub(crate) fn reshape(&mut self, x: Value, dims: &[usize]) -> Value {
        if self.shape(x).dims == dims {
            return x;
        }
        self.emit(Op::Reshape { dims: dims.to_vec() }, &[x])
    }

    pub(crate) fn transpose(&mut self, x: Value, permutation: &[usize]) -> Value {
        if permutation.is_sorted() {
            return x;
        }
        self.emit(Op::Transpose { permutation: permutation.to_vec() }, &[x])
    }

    pub(crate) fn slice(&mut self, x: Value, slice: Vec<SliceDim>) -> Value {
        self.emit(Op::Slice(slice), &[x])
    }

    pub(crate) fn slice_in(&mut self, x: Value, dim: usize, range: Range<usize>) -> Value {
        let mut slice = whole(&self.dims(x));
        slice[dim] = SliceDim::range(range);
        self.slice(x, slice)
    }

    pub(crate) fn pad_with_zeros(&mut self, x: Value, padding: Vec<PadDim>) -> Value {
        let zero = self.full(&self.shape(x).with_dims([]), 0);
        self.emit(Op::Pad(padding), &[x, zero])
    }

    pub(crate) fn convolve(
        &mut self,
        operands: [Value; 2],
        window: Vec<WindowDim>,
        feature_groups: usize,
    ) -> Value {
        self.emit(Op::Convolution(Convolution { window, feature_groups }.into()), &operands)
    }

    pub(crate) fn concatenate(&mut self, pieces: &[Value], dim: usize) -> Value {
        if let [only] = pieces { *only } else { self.emit(Op::Concatenate { dim }, pieces) }
    }
}
