//! A dot or a convolution with constant weights, and how constants pass through it.

use crate::dims::positions;
use crate::graph::Graph;
use crate::inspect::Inspect;
use crate::product::{factors, output_dims};
use crate::simplify::reshape_broadcast;
use firnc_base::BinaryOp::Add;
use firnc_base::{argsort, pick};
use firnc_hlo::{Computation, Op, Value, other_dims};

/// An offset moves behind a product only up to this size, since the two terms may then cancel.
const MAX_OFFSET: f64 = 64.0;

pub(super) struct Layer {
    pub op: Op,
    operands: Vec<Value>,
    /// Which operand the weights are.
    pub side: usize,
}

impl Layer {
    pub(super) fn new(graph: &Graph, op: &Op, operands: &[Value]) -> Option<Self> {
        let sides: &[usize] = match op {
            Op::Dot(_) => &[1, 0],
            Op::Convolution(_) => &[1],
            _ => return None,
        };
        let side = *sides.iter().find(|&&side| graph.literal(operands[side]).is_some())?;
        Some(Self { op: op.clone(), operands: operands.to_vec(), side })
    }

    pub(super) fn input(&self) -> Value {
        self.operands[1 - self.side]
    }

    pub(super) fn weights(&self) -> Value {
        self.operands[self.side]
    }

    pub(super) fn emit(&self, graph: &mut Graph, input: Value, weights: Value) -> Value {
        let operands = if self.side == 1 { [input, weights] } else { [weights, input] };
        graph.emit(self.op.clone(), &operands)
    }

    /// The dimensions of the result that run along the weights, and those of the weights.
    pub(super) fn output_dims(&self, graph: &Graph) -> (Vec<usize>, Vec<usize>) {
        let Op::Dot(dims) = &self.op else {
            let features = graph.shape(self.weights()).rank() - 1;
            return (vec![features], vec![features]);
        };
        output_dims(graph, &factors(dims, &self.operands), self.side)
    }

    /// A constant that is shaped like the input, shaped like the weights that each element meets.
    pub(super) fn onto_weights(&self, graph: &mut Graph, constant: Value) -> Option<Value> {
        let dims = graph.dims(self.weights());
        let details = match &self.op {
            Op::Convolution(details) => details,
            Op::Dot(dot) => {
                let factors = factors(dot, &self.operands);
                let pairs = (factors[1 - self.side].paired(), factors[self.side].paired());
                return graph.carry(constant, pairs, &dims);
            }
            _ => return None,
        };
        let (features, groups) = (dims.len() - 1, details.feature_groups);
        positions(&graph.unbroadcast(constant).1, &[features])?;
        let constant = graph.restrict(constant, &[features]);
        let constant = graph.reshape(constant, &[groups, dims[features - 1]]);
        let grouped = [dims[features - 1], groups, dims[features] / groups];
        let constant = graph.broadcast(constant, &grouped, &[1, 0]);
        let constant = match groups {
            1 => reshape_broadcast(graph, constant, &dims[features - 1..]),
            _ => graph.reshape(constant, &dims[features - 1..]),
        };
        Some(graph.broadcast(constant, &dims, &[features - 1, features]))
    }

    pub(super) fn scaled_weights(&self, graph: &mut Graph, scale: Value) -> Option<Value> {
        let weights = graph.multiply(self.weights(), scale);
        graph.known(weights).map(|_| weights)
    }

    /// What the layer makes of a constant input, if that is small and the same at every position.
    pub(super) fn response(
        &self,
        graph: &mut Graph,
        offset: Value,
        dims: &[usize],
    ) -> Option<Value> {
        let is_padded = matches!(&self.op, Op::Convolution(details)
            if details.window.iter().any(|dim| dim.low > 0 || dim.high > 0 || dim.base_dilation > 1));
        (!is_padded && graph.known(offset)?.magnitude() <= MAX_OFFSET).then_some(())?;
        let offset = self.onto_weights(graph, offset)?;
        let terms = self.scaled_weights(graph, offset)?;
        let (outputs, kept) = self.output_dims(graph);
        let shape = graph.shape(terms).clone();
        let reducer = Computation::binary(Add, shape.element).ok()?;
        let zero = graph.full(&shape.with_dims([]), 0);
        let summed = other_dims(shape.rank(), &kept);
        let sums = graph.emit(Op::Reduce { dims: summed, reducer }, &[terms, zero]);
        graph.known(sums)?.literal.is_finite().then_some(())?;
        Some(graph.broadcast(sums, dims, &pick(&outputs, &argsort(&kept))))
    }
}
