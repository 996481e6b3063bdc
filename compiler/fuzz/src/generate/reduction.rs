//! Reductions and sorts.

use super::Generator;
use firnc_base::ElementType::{self, Pred, S32};
use firnc_base::{BinaryOp, Comparison};
use firnc_hlo::{Tensor, WindowDim};

pub(super) fn softmax(x: Tensor<'_>, dim: usize) -> Tensor<'_> {
    let powers = (x - x.reduce_max(&[dim]).expand_dims(&[dim])).exp();
    powers / powers.sum(&[dim]).expand_dims(&[dim])
}

impl<'t> Generator<'t> {
    /// No product of floats, whose overflow depends on its order.
    pub(super) fn reducer(&mut self, element: ElementType) -> BinaryOp {
        use BinaryOp::*;
        self.random.pick(match element {
            Pred => &[And, Or, Xor],
            _ if element.is_integer() => &[Add, Add, Multiply, Maximum, Minimum, And, Or, Xor],
            _ if element.is_complex() => &[Add],
            _ => &[Add, Add, Maximum, Minimum],
        })
    }

    pub(super) fn reduce(&mut self, x: Tensor<'t>) -> Tensor<'t> {
        let (dims, element) = (self.random.subset(x.rank()), x.element());
        let is_ordered = element.is_integer() || element.is_float();
        match (self.dim_of(x), self.random.range(0..=9)) {
            (Some(dim), 0) if is_ordered && !self.is_network() => x.argmax(dim),
            (Some(dim), 1) if is_ordered && !self.is_network() => x.argmin(dim),
            (_, 2) if element.is_integer() => x.reduce(0, &dims, |a, b| a + b + a * b),
            // An initial value that may count any number of times.
            (_, 3) if is_ordered => {
                x.reduce(self.operand(&x.shape().with_dims([])), &dims, Tensor::max)
            }
            (_, 4..=6) => x.reduce_by(self.reducer(element), &dims).expand_dims(&dims),
            _ => x.reduce_by(self.reducer(element), &dims),
        }
    }

    /// Of an array that is large enough to be reduced in two stages.
    pub(super) fn reduce_large(&mut self, x: Tensor<'t>) -> Tensor<'t> {
        let dims = [(14, 20), (40, 60), (60, 70)].map(|(low, high)| self.random.range(low..=high));
        let reduced: &[_] = self.random.pick(&[&[0, 1][..], &[1, 2], &[0, 1, 2], &[1]]);
        // Two images, each of which is large by itself.
        let dims = if reduced == [1] { [2, dims[0] * dims[1], dims[2]] } else { dims };
        let large = self.tracer.parameter(x.shape().with_dims(dims));
        let op = self.reducer(x.element());
        large.binary(op, self.fit_dims(x, &dims)).reduce_by(op, reduced)
    }

    /// A reduction that is broadcast back into its own operand.
    pub(super) fn normalize(&mut self, x: Tensor<'t>) -> Tensor<'t> {
        let Some(any) = self.dim_of(x).filter(|_| x.element().is_float()) else { return x };
        let dim = self.random.pick(&[any, x.rank() - 1, x.rank() - 1]);
        let mean = |x: Tensor<'t>| x.mean(&[dim]).expand_dims(&[dim]);
        match self.random.range(0..=3) {
            0 => softmax(x, dim),
            1 => (x - mean(x)) * (mean((x - mean(x)).square()) + 0.1).rsqrt(),
            2 => x / (mean(x.square()) + 0.1).sqrt(),
            _ => x * mean(x).logistic(),
        }
    }

    pub(super) fn reduce_window(&mut self, x: Tensor<'t>) -> Tensor<'t> {
        let mut window = vec![WindowDim::of_size(1); x.rank()];
        if self.is_network() && x.rank() == 4 {
            window[1..3].copy_from_slice(&self.image_window(x));
        } else {
            for dim in self.random.subset(x.rank()).into_iter().take(3) {
                window[dim] = self.window_dim(x.dim(dim));
            }
        }
        x.reduce_window_by(self.reducer(x.element()), &window)
    }

    /// From either end. A few are long enough to be split into blocks.
    pub(super) fn running_total(&mut self, mut x: Tensor<'t>) -> Tensor<'t> {
        let dim = match self.dim_of(x) {
            Some(dim) if (1..=70).contains(&x.dim(dim)) && self.random.chance(0.9) => dim,
            _ => {
                let dims = [self.random.range(1..=2), self.random.range(370..=450)];
                x = self.fit_dims(x, &dims);
                1
            }
        };
        let (size, before) = (x.dim(dim), x.dim(dim) as i64 - 1);
        let (low, high) = self.random.pick(&[(before, 0), (0, before)]);
        let mut window = vec![WindowDim::of_size(1); x.rank()];
        window[dim] = WindowDim { low, high, ..WindowDim::of_size(size) };
        x.reduce_window_by(self.reducer(x.element()), &window)
    }

    /// A sort or a top-k.
    pub(super) fn order(&mut self, x: Tensor<'t>) -> Tensor<'t> {
        let x = x.real();
        let Some(dim) = self.dim_of(x) else { return x };
        let (sorted, moved) = if x.element() != Pred && self.random.chance(0.4) {
            let k = self.random.range(0..=x.dim(x.rank() - 1));
            x.top_k(k, self.random.chance(0.7))
        } else {
            let shape = x.shape().with_element(self.element());
            let other = if self.random.chance(0.5) {
                self.operand(&shape)
            } else {
                self.tracer.iota(&shape.with_element(S32), dim)
            };
            let before = self.random.pick(&[Comparison::Lt, Comparison::Gt]);
            let both = self.tracer.sort(&[x, other], dim, |a, b| a[0].compare_total(before, b[0]));
            (both[0], both[1])
        };
        if self.is_network() || self.random.chance(0.5) {
            return sorted;
        }
        self.values.push(sorted);
        moved
    }
}
