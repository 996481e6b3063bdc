//! Dots and convolutions.

use super::{Generator, Theme};
use firnc_base::ElementType::{Pred, S8, S32, U8};
use firnc_base::Shape;
use firnc_hlo::{DotDims, Tensor, WindowDim};

/// Bounds the interpreter's time.
const MOST_PRODUCTS: usize = 20_000_000;
const MOST_WEIGHTS: usize = 150_000;

pub(super) fn numeric(x: Tensor<'_>) -> Tensor<'_> {
    if x.element() == Pred { x.convert(S32) } else { x }
}

impl<'t> Generator<'t> {
    /// Mostly a constant, scaled so that sums of `depth` products stay near one.
    fn weights(&mut self, shape: &Shape, depth: usize) -> Tensor<'t> {
        let weights = match self.random.chance(if self.is_network() { 0.8 } else { 0.4 }) {
            true => self.constant(shape, 1.0 / (depth.max(1) as f64).sqrt()),
            false => self.operand(shape),
        };
        let are_bytes = shape.element == S32 && self.theme != Theme::Rewrites;
        if are_bytes && self.random.chance(0.8) { self.widened_bytes(weights) } else { weights }
    }

    /// Spreads small integers over the range of a byte, out to its ends.
    fn widened_bytes(&mut self, x: Tensor<'t>) -> Tensor<'t> {
        (x * self.random.pick(&[53, 64, 85])).convert(self.random.pick(&[S8, U8])).convert(S32)
    }

    /// A layer on 8-bit integers.
    pub(super) fn quantized(&mut self, x: Tensor<'t>) -> Tensor<'t> {
        let layer = self.random.pick(&[Self::dot, Self::dense, Self::image_layer]);
        let bytes = self.widened_bytes((numeric(x) * 4).convert(S32));
        let sums = layer(self, bytes);
        if x.element().is_float() { sums.convert(x.element()) * 1e-5 } else { sums }
    }

    /// A number of outputs, each of which costs `products` and `weights`.
    fn outputs(&mut self, products: usize, weights: usize) -> usize {
        let size = if self.is_network() { self.wide_size() } else { self.size() };
        size.min((MOST_PRODUCTS / products.max(1)).min(MOST_WEIGHTS / weights.max(1)).max(1))
    }

    /// Any dimensions batched and contracted, in any order.
    pub(super) fn dot(&mut self, x: Tensor<'t>) -> Tensor<'t> {
        let x = numeric(x);
        let order = self.random.permutation(x.rank());
        let contracted = self.random.pick(&[0, 1, 1, 1, 1, 2]).min(x.rank());
        let shared = (contracted + self.random.pick(&[0, 0, 1, 2])).min(x.rank());
        let mut sizes: Vec<_> = order[..shared].iter().map(|&dim| x.dim(dim)).collect();
        for _ in
            0..self.random.pick(&[0, 1, 1, 1, 2]).min(5usize.saturating_sub(x.rank() - contracted))
        {
            let weights = sizes.iter().product::<usize>();
            let free: usize = sizes[shared..].iter().product();
            sizes.push(
                self.outputs(x.count() * free * if contracted == 0 { 100 } else { 1 }, weights),
            );
        }
        let places = self.random.permutation(sizes.len());
        let mut shape = x.shape().with_dims(&sizes[..]);
        places.iter().zip(&sizes).for_each(|(&place, &size)| shape.dims[place] = size);
        let other = self.weights(&shape, sizes[..contracted].iter().product());
        let [ours, theirs] =
            [order, places].map(|d| (d[contracted..shared].to_vec(), d[..contracted].to_vec()));
        let dims = |(lhs_batch, lhs_contracting), (rhs_batch, rhs_contracting)| DotDims {
            lhs_batch,
            rhs_batch,
            lhs_contracting,
            rhs_contracting,
        };
        match self.random.chance(0.7) {
            true => x.dot(other, &dims(ours, theirs)),
            false => other.dot(x, &dims(theirs, ours)),
        }
    }

    /// Layers on the last dimension: one, a gated pair, a sum of two, or attention.
    pub(super) fn dense(&mut self, x: Tensor<'t>) -> Tensor<'t> {
        let x = numeric(x).expand_dims(&Vec::from_iter(x.rank()..2));
        let (last, depth) = (x.rank() - 1, x.dim(x.rank() - 1));
        let shape = x.shape().with_dims([depth, self.outputs(3 * x.count(), 3 * depth)]);
        let [a, b, c] = match (self.random.chance(0.7), shape.dims[1]) {
            (true, _) => [(); 3].map(|()| self.weights(&shape, depth)),
            (false, width) => {
                let all = self.weights(&shape.with_dims([depth, 3 * width]), depth);
                [0, 1, 2].map(|part| all.slice_in(1, part * width..(part + 1) * width))
            }
        };
        let scores = x.count() / depth.max(1) * x.dim(last - 1);
        match self.random.range(0..=7) {
            0 => x.matmul(a) * self.activation(x.matmul(b)).convert(x.element()),
            1 => x.matmul(a) + self.operand(&x.shape()).matmul(b),
            2 if x.element().is_float() && scores <= self.most_elements => {
                let scores = x.matmul(a).matmul(x.matmul(b).matrix_transpose()) * 0.25;
                super::reduction::softmax(scores, last).matmul(x.matmul(c))
            }
            _ => x.matmul(a),
        }
    }

    /// Any window that is not much larger than `size` elements.
    pub(super) fn window_dim(&mut self, size: usize) -> WindowDim {
        let random = &mut self.random;
        let [low, high] =
            [(); 2].map(|()| random.pick(&[0, 0, 0, 1, 1, 2, -1]).max(-(size as i64) / 2));
        let [base_dilation, dilation] = [(); 2].map(|()| random.pick(&[1, 1, 1, 1, 1, 2, 3]));
        let (size, stride) = (random.range(1..=size.clamp(1, 4)), random.pick(&[1, 1, 1, 2, 3]));
        WindowDim { size, stride, low, high, base_dilation, dilation }
    }

    /// A window as networks have them, with `SAME` or `VALID` padding.
    pub(super) fn image_window(&mut self, x: Tensor) -> Vec<WindowDim> {
        let square = self.random.pick(&[1, 1, 2, 3, 3, 3, 3, 3, 5]);
        let sizes = if self.random.chance(0.85) {
            [square; 2]
        } else {
            self.random.pick(&[[1, 7], [3, 1], [5, 3]])
        };
        let (stride, dilation, base_dilation) = self.random.pick(
            &[[(1, 1, 1); 9].as_slice(), &[(2, 1, 1), (2, 1, 1), (1, 2, 1), (1, 1, 2)]].concat(),
        );
        let is_same = self.random.chance(0.7);
        let dim = |(size, input): (usize, usize)| {
            let reach = (size - 1) * dilation;
            let padding = if is_same || reach >= input { reach as i64 } else { 0 };
            WindowDim {
                size,
                stride,
                low: padding / 2,
                high: padding - padding / 2,
                base_dilation,
                dilation,
            }
        };
        sizes.into_iter().zip([x.dim(1), x.dim(2)]).map(dim).collect()
    }

    pub(super) fn convolve(&mut self, x: Tensor<'t>, window: &[WindowDim]) -> Tensor<'t> {
        let features = x.dim(x.rank() - 1);
        let divisor = (2..=4).find(|&groups| features.is_multiple_of(groups)).unwrap_or(1);
        let groups = self.random.pick(&[1, 1, 1, 1, divisor, features.max(1), features.max(1)]);
        let mut dims: Vec<_> = window.iter().map(|dim| dim.size).collect();
        let taps: usize = dims.iter().product();
        let spread: usize = window.iter().map(|dim| dim.base_dilation).product();
        let outputs = match groups == features && features > 1 {
            true => self.random.pick(&[1, 1, 1, 2]),
            false => self.outputs(x.count() * taps * spread, features * taps),
        };
        dims.extend([features / groups, outputs * groups]);
        let kernel = self.weights(&x.shape().with_dims(dims), taps * features / groups);
        x.convolve(kernel, window, groups)
    }

    pub(super) fn convolution(&mut self, x: Tensor<'t>) -> Tensor<'t> {
        let x = numeric(x).expand_dims(&Vec::from_iter(x.rank()..3));
        let window: Vec<_> = (1..x.rank() - 1).map(|dim| self.window_dim(x.dim(dim))).collect();
        if x.rank() > 5 { x } else { self.convolve(x, &window) }
    }

    pub(super) fn image_layer(&mut self, x: Tensor<'t>) -> Tensor<'t> {
        if x.rank() != 4 {
            return self.convolution(x);
        }
        let window = self.image_window(x);
        self.convolve(numeric(x), &window)
    }
}
