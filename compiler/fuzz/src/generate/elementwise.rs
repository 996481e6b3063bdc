//! Arithmetic, comparisons and conversions.

use super::Generator;
use firnc_base::ElementType::{self, Pred};
use firnc_base::{BinaryOp, Comparison, UnaryOp};
use firnc_hlo::{Op, Tensor, infer_shapes};

impl<'t> Generator<'t> {
    /// One of the `ops` that take `operands`.
    fn apply_any(&mut self, ops: impl Iterator<Item = Op>, operands: &[Tensor<'t>]) -> Tensor<'t> {
        let shapes: Vec<_> = operands.iter().map(|operand| operand.shape()).collect();
        let shapes: Vec<_> = shapes.iter().collect();
        let mut ops: Vec<_> = ops.filter(|op| infer_shapes(op, &shapes).is_ok()).collect();
        self.tracer.apply(ops.swap_remove(self.random.range(0..=ops.len() - 1)), operands)
    }

    pub(super) fn unary(&mut self, x: Tensor<'t>) -> Tensor<'t> {
        self.apply_any(UnaryOp::ALL.iter().copied().map(Op::Unary), &[x])
    }

    pub(super) fn binary(&mut self, x: Tensor<'t>) -> Tensor<'t> {
        use BinaryOp::*;
        let mut operands = [x, self.operand(&x.shape())];
        operands.rotate_left(self.random.range(0..=1));
        let is_usual = x.element() != Pred && (self.is_network() || self.random.chance(0.5));
        let ops = if is_usual { &[Add, Add, Subtract, Multiply, Maximum] } else { BinaryOp::ALL };
        self.apply_any(ops.iter().copied().map(Op::Binary), &operands)
    }

    pub(super) fn comparison(&mut self, x: Tensor<'t>) -> Tensor<'t> {
        let operands = [x, self.operand(&x.shape())];
        self.apply_any(Comparison::ALL.iter().copied().map(Op::Compare), &operands)
    }

    pub(super) fn select(&mut self, x: Tensor<'t>) -> Tensor<'t> {
        let condition = match self.random.range(0..=3) {
            0 => return self.comparison(x),
            1 => self.operand(&x.shape().with_element(Pred)),
            _ => self.comparison(x),
        };
        let other = self.operand(&x.shape());
        if self.random.chance(0.5) {
            condition.select(x, other)
        } else {
            condition.select(other, x)
        }
    }

    pub(super) fn convert(&mut self, x: Tensor<'t>) -> Tensor<'t> {
        let to = self.element();
        let has_bits =
            |element: ElementType| element != Pred && element.bytes() <= x.element().bytes();
        if has_bits(to) && self.random.chance(0.15) { x.bitcast(to) } else { x.convert(to) }
    }

    /// A bias, a scale or both along the last dimension, as batch normalisation leaves.
    pub(super) fn affine(&mut self, mut x: Tensor<'t>) -> Tensor<'t> {
        use BinaryOp::*;
        let ops: &[_] = if x.element() == Pred {
            &[Xor]
        } else {
            &[Add, Add, Multiply, Multiply, Subtract, Divide]
        };
        for _ in 0..self.random.range(1..=3) {
            let dims = Vec::from_iter(x.dims().pop().filter(|_| self.random.chance(0.8)));
            x = x.binary(self.random.pick(ops), self.constant(&x.shape().with_dims(dims), 1.0));
        }
        x
    }

    pub(super) fn activation(&mut self, x: Tensor<'t>) -> Tensor<'t> {
        match self.random.range(0..=7) {
            _ if !x.element().is_float() => self.unary(x),
            0 | 1 => x.max(0),
            2 => x.clamp(0, 6),
            3 => x.tanh(),
            4 => x * x.logistic(),
            5 => x.greater(0).select(x, x * 0.1),
            6 => x * (x.max(0) + (-x.abs()).exp().log1p()).tanh(),
            _ => x * 0.5 * (1 + (x * std::f64::consts::FRAC_1_SQRT_2).erf()),
        }
    }
}
