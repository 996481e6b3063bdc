//! Questions that rules ask about values, in an old computation or in one that is being rebuilt.

use crate::dims::{non_unit, squeezed};
use firnc_base::{BinaryOp, Literal, Number, UnaryOp, pick};
use firnc_hlo::{Computation, Op, Value};

/// A constant that may be broadcast: a bias, a scale or plain weights.
#[derive(Clone)]
pub(crate) struct Known {
    /// It has no dimension of size one.
    pub literal: Literal,
    /// The dimensions of the value that those of the literal are.
    pub varying: Vec<usize>,
}

impl Known {
    /// The greatest magnitude, or NaN if any element is.
    pub(crate) fn magnitude(&self) -> f64 {
        let magnitudes = self.literal.numbers().map(|number| number.to_f64().abs());
        magnitudes.max_by(f64::total_cmp).unwrap_or(0.0)
    }
}

pub(crate) fn is_contraction(op: &Op) -> bool {
    matches!(op, Op::Dot(_) | Op::Convolution(_))
}

pub(crate) trait Inspect {
    fn computation(&self) -> &Computation;

    fn dims(&self, value: Value) -> Vec<usize> {
        self.computation().shape(value).dims.clone()
    }

    fn count(&self, value: Value) -> usize {
        self.computation().shape(value).count()
    }

    /// The first operand of the operation that makes `value`.
    fn source(&self, value: Value) -> Value {
        self.computation().operands(value)[0]
    }

    fn as_parameter(&self, value: Value) -> Option<usize> {
        if let Op::Parameter { index, .. } = self.computation().op(value) {
            Some(*index)
        } else {
            None
        }
    }

    fn literal(&self, value: Value) -> Option<&Literal> {
        if let Op::Constant(literal) = self.computation().op(value) { Some(literal) } else { None }
    }

    /// What `value` is a broadcast of, which may be itself, and the dimensions in which it varies.
    fn unbroadcast(&self, value: Value) -> (Value, Vec<usize>) {
        match self.computation().op(value) {
            Op::Broadcast { mapping, .. } => {
                let source = self.source(value);
                (source, pick(mapping, &non_unit(&self.dims(source))))
            }
            _ => (value, non_unit(&self.dims(value))),
        }
    }

    fn is_broadcast(&self, value: Value) -> bool {
        matches!(self.computation().op(value), Op::Broadcast { .. })
    }

    fn known(&self, value: Value) -> Option<Known> {
        let (source, varying) = self.unbroadcast(value);
        let literal = self.literal(source)?;
        let shape = literal.shape().with_dims(squeezed(&literal.shape().dims));
        Some(Known { literal: literal.reinterpret(shape), varying })
    }

    /// The one number that every element of `value` is known to be.
    fn splat(&self, value: Value) -> Option<Number> {
        let literal =
            self.literal(if self.is_broadcast(value) { self.source(value) } else { value })?;
        (literal.shape().count() == 1).then(|| literal.number(0))
    }

    /// Whether every element of `value` is known to equal `number`.
    fn is(&self, value: Value, number: f64) -> bool {
        self.splat(value).is_some_and(|splat| splat.to_complex() == number.into())
    }

    fn as_unary(&self, value: Value, op: UnaryOp) -> Option<Value> {
        (*self.computation().op(value) == Op::Unary(op)).then(|| self.source(value))
    }

    fn as_binary_of(&self, value: Value, op: BinaryOp) -> Option<(Value, Value)> {
        match (self.computation().op(value), self.computation().operands(value)) {
            (Op::Binary(found), &[x, y]) if *found == op => Some((x, y)),
            _ => None,
        }
    }

    /// `x` and `c`, if `value` is `op(x, c)` for a known `c`.
    fn as_binary_with_known(&self, value: Value, op: BinaryOp) -> Option<(Value, Value)> {
        self.as_binary_of(value, op).filter(|&(_, constant)| self.known(constant).is_some())
    }

    fn as_reshape(&self, value: Value) -> Option<Value> {
        matches!(self.computation().op(value), Op::Reshape { .. }).then(|| self.source(value))
    }

    /// What `value` is a reshape of, which may be itself.
    fn unreshaped(&self, value: Value) -> Value {
        self.as_reshape(value).unwrap_or(value)
    }

    /// What `value` is a reshape of, if only dimensions of size one come and go.
    fn as_unit_reshape(&self, value: Value) -> Option<Value> {
        let is_unit = |&source: &Value| squeezed(&self.dims(source)) == squeezed(&self.dims(value));
        self.as_reshape(value).filter(is_unit)
    }

    fn as_transpose(&self, value: Value) -> Option<(Value, Vec<usize>)> {
        let Op::Transpose { permutation } = self.computation().op(value) else { return None };
        Some((self.source(value), permutation.clone()))
    }

    fn is_contraction(&self, value: Value) -> bool {
        is_contraction(self.computation().op(value))
    }
}

impl Inspect for Computation {
    fn computation(&self) -> &Computation {
        self
    }
}
