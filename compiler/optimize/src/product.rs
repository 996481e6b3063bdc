//! A dot, seen from either operand, so that each rule about one is written once for both.

use crate::graph::Graph;
use crate::inspect::Inspect;
use firnc_hlo::{Computation, DotDims, Op, Value, other_dims};

/// An operand of a dot, with the roles of its dimensions.
#[derive(Clone)]
pub(crate) struct Factor {
    pub value: Value,
    pub batch: Vec<usize>,
    pub contracting: Vec<usize>,
}

pub(crate) type Factors = [Factor; 2];

impl Factor {
    pub(crate) fn free(&self, computation: &Computation) -> Vec<usize> {
        other_dims(computation.shape(self.value).rank(), &self.paired())
    }

    /// The dimensions that have a partner in the other operand.
    pub(crate) fn paired(&self) -> Vec<usize> {
        [&self.batch[..], &self.contracting].concat()
    }
}

pub(crate) fn factors(dims: &DotDims, operands: &[Value]) -> Factors {
    let DotDims { lhs_batch, rhs_batch, lhs_contracting, rhs_contracting } = dims.clone();
    [
        Factor { value: operands[0], batch: lhs_batch, contracting: lhs_contracting },
        Factor { value: operands[1], batch: rhs_batch, contracting: rhs_contracting },
    ]
}

pub(crate) fn as_dot(computation: &Computation, value: Value) -> Option<Factors> {
    let Op::Dot(dims) = computation.op(value) else { return None };
    Some(factors(dims, computation.operands(value)))
}

/// The dimension of the result where the free dimensions of one side start.
pub(crate) fn first_free(computation: &Computation, factors: &Factors, side: usize) -> usize {
    factors[0].batch.len() + if side == 0 { 0 } else { factors[0].free(computation).len() }
}

/// The dimensions of the result that run along one side, and that side's own numbers for them.
pub(crate) fn output_dims(
    computation: &Computation,
    factors: &Factors,
    side: usize,
) -> (Vec<usize>, Vec<usize>) {
    let (batch, free) = (&factors[side].batch, factors[side].free(computation));
    let first = first_free(computation, factors, side);
    ((0..batch.len()).chain(first..first + free.len()).collect(), [&batch[..], &free].concat())
}

/// Whether a dot is `x · w` over the last dimension of `x` and the first of `w`, as in a dense layer.
pub(crate) fn is_dense(computation: &Computation, [x, w]: &Factors) -> bool {
    let rank = computation.dims(x.value).len();
    x.batch.is_empty() && w.contracting == [0] && x.contracting[0] + 1 == rank
}

impl Graph {
    pub(crate) fn dot(&mut self, [lhs, rhs]: Factors) -> Value {
        let dims = DotDims {
            lhs_batch: lhs.batch,
            rhs_batch: rhs.batch,
            lhs_contracting: lhs.contracting,
            rhs_contracting: rhs.contracting,
        };
        self.emit(Op::Dot(dims), &[lhs.value, rhs.value])
    }

    /// The dot over the last dimension of `x` and the first of `weights`.
    pub(crate) fn dense(&mut self, x: Value, weights: Value) -> Value {
        let factor = |value, dim| Factor { value, batch: Vec::new(), contracting: vec![dim] };
        self.dot([factor(x, self.shape(x).rank() - 1), factor(weights, 0)])
    }
}
