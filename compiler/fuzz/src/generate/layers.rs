//! Layers that take several operations, in the forms that the optimiser looks for.

use super::Generator;
use super::contraction::numeric;
use super::reduction::softmax;
use firnc_base::ElementType::{F32, S32};
use firnc_hlo::{IndexingDims, Op, Tensor, WindowDim};

const MOST_STEPS: usize = 6;

impl<'t> Generator<'t> {
    /// Two layers on one input that differ only in their weights.
    pub(super) fn siblings(&mut self, x: Tensor<'t>) -> Tensor<'t> {
        let layer = self.random.pick(&[Self::dot, Self::image_layer]);
        let first = layer(self, x);
        let Ok((op, mut operands)) = first.definition() else { return first };
        let is_constant = |it: &&mut Tensor| matches!(it.definition(), Ok((Op::Constant(_), _)));
        let Some(weights) = operands.iter_mut().find(is_constant) else { return first };
        *weights = self.constant(&weights.shape(), 0.3);
        self.affine(first) * self.affine(self.tracer.apply(op, &operands))
    }

    /// A dilated convolution as TensorFlow writes it, with every other row moved into the batch.
    pub(super) fn space_to_batch(&mut self, x: Tensor<'t>) -> Tensor<'t> {
        let x = numeric(x).expand_dims(&Vec::from_iter(x.rank()..3));
        let low = self.random.signed(0..=2);
        let x = x.pad_in(1, 0, low, (x.dim(1) as i64 + low) % 2 + self.random.pick(&[0, 2]));
        let (batch, rows, rest) = (x.dim(0), x.dim(1) / 2, &x.dims()[2..]);
        let split = x.reshape(&[&[batch, rows, 2], rest].concat()).move_dim(2, 0);
        let x = split.reshape(&[&[2 * batch, rows], rest].concat());
        let dim = |dim| WindowDim::of_size(self.random.range(1..=x.dim(dim).clamp(1, 3)));
        let window: Vec<_> = (1..x.rank() - 1).map(dim).collect();
        let y = self.convolve(x, &window);
        let (rows, rest) = (y.dim(1), &y.dims()[2..]);
        let joined = y.reshape(&[&[2, batch, rows], rest].concat()).move_dim(0, 2);
        joined.reshape(&[&[batch, 2 * rows], rest].concat())
    }

    /// A convolution with enough pixels and channels for Winograd to pay at any stride or size.
    pub(super) fn wide_convolution(&mut self, x: Tensor<'t>) -> Tensor<'t> {
        let (rank, groups) = (self.random.pick(&[1, 2, 2, 3]), self.random.pick(&[1, 1, 1, 2]));
        let [tiles, taps] = [[70, 18], [13, 7], [6, 3]][rank - 1];
        let (stride, dilation) =
            self.random.pick(&[(1, 1), (1, 1), (1, 1), (2, 1), (5 - rank, 1), (1, 2), (1, 3)]);
        let dim = |_| {
            let size = self.random.range(stride..=taps.max(2 * stride));
            let reach = (size - 1) * dilation;
            let [low, high] = [(); 2].map(|()| self.random.signed(0..=reach as i64 / 2));
            let input =
                self.random.range(tiles / 2..=tiles) * stride + reach - (low + high) as usize;
            (input, WindowDim { stride, dilation, low, high, ..WindowDim::of_size(size) })
        };
        let (sizes, window): (Vec<_>, Vec<_>) = (0..rank).map(dim).unzip();
        let [inputs, outputs] =
            [48 / stride, 48].map(|most| self.random.range(most / 2..=most) / groups);
        let x = self.fit_dims(x, &[&[1], &sizes[..], &[groups * inputs]].concat()).convert(F32);
        let mut dims = Vec::from_iter(window.iter().map(|dim| dim.size));
        let scale = 0.2 / (dims.iter().product::<usize>() as f64).sqrt();
        dims.extend([inputs, groups * outputs]);
        x.convolve(self.constant(&x.shape().with_dims(dims), scale), &window, groups)
    }

    /// A dense layer on rows that are gathered, rows that all edges share, and rows of their own.
    pub(super) fn messages(&mut self, x: Tensor<'t>) -> Tensor<'t> {
        let [nodes, edges, width, outputs] = [6, 30, 20, 20].map(|it| self.random.range(1..=it));
        let x = self.fit_dims(x, &[nodes, width]).convert(F32);
        let count = self.random.range(1..=3);
        let piece = |_| match self.random.range(0..=2) {
            0 => x.take(0, self.indices(&[edges], nodes)),
            1 => x.index(0, 0).broadcast_to(&[edges, width]),
            _ => self.operand(&x.shape().with_dims([edges, width])),
        };
        let pieces = Vec::from_iter((0..count).map(piece));
        let rows = self.tracer.concatenate(&pieces, 1);
        rows.matmul(self.constant(&x.shape().with_dims([count * width, outputs]), 0.2))
    }

    /// Adds weighted rows of a matrix to other rows: of the same matrix, or of a new one.
    pub(super) fn segment_sum(&mut self, x: Tensor<'t>) -> Tensor<'t> {
        let [nodes, edges, width] = [9, 30, 40].map(|it| self.random.range(1..=it));
        let x = self.fit_dims(x, &[nodes, width]).convert(F32);
        let weights = self.operand(&x.shape().with_dims([edges, 1]));
        let rows = x.take(0, self.indices(&[edges], nodes)) * weights;
        let sums = if self.random.chance(0.5) { x } else { self.affine(x) };
        let dims = IndexingDims { window: vec![1], collapsed: vec![0], indexed: vec![0] };
        sums.scatter(self.indices(&[edges, 1], nodes), rows, &dims, |old, new| old + new)
    }

    /// A convolution after each pixel is repeated.
    pub(super) fn upsampled(&mut self, x: Tensor<'t>) -> Tensor<'t> {
        let [height, width, features, down, across] =
            [7, 7, 9, 3, 3].map(|it| self.random.range(1..=it));
        let x = self.fit_dims(x, &[1, height, 1, width, 1, features]).convert(F32);
        let x = x.broadcast_to(&[1, height, down, width, across, features]);
        let outputs = self.random.range(1..=9);
        self.plain_layer(x.reshape(&[1, height * down, width * across, features]), outputs)
    }

    /// Two convolutions with a wide image between them, and no activation.
    pub(super) fn linear_layers(&mut self, x: Tensor<'t>) -> Tensor<'t> {
        let [height, width, inputs, between, outputs] =
            [10, 10, 4, 40, 3].map(|it| self.random.range(1..=it));
        let x = self.fit_dims(x, &[1, height, width, inputs]).convert(F32);
        let y = self.plain_layer(x, between);
        let y = self.affine(y);
        self.plain_layer(y, outputs)
    }

    /// Convolutions of a wide image with so few channels that it is stored by columns.
    pub(super) fn narrow_layers(&mut self, x: Tensor<'t>) -> Tensor<'t> {
        let [height, width, inputs] = [6, 70, 6].map(|it| self.random.range(1..=it));
        let image = self.fit_dims(x, &[1, height, width + 16, inputs]).convert(F32);
        (0..self.random.range(2..=3)).fold(image, |image, _| {
            let outputs = self.random.range(1..=11);
            let layer = self.plain_layer(image, outputs);
            self.activation(layer).convert(F32)
        })
    }

    fn plain_layer(&mut self, x: Tensor<'t>, outputs: usize) -> Tensor<'t> {
        let (stride, most) = self.random.pick(&[(1, 0), (1, 1), (1, 2), (2, 0), (2, 1)]);
        let window = [1, 2].map(|dim| {
            let [low, high] = [(); 2].map(|()| self.random.signed(0..=most));
            let size = self.random.range(1..=x.dim(dim).min(4));
            WindowDim { stride, low, high, ..WindowDim::of_size(size) }
        });
        let dims = [window[0].size, window[1].size, x.dim(3), outputs];
        x.convolve(self.constant(&x.shape().with_dims(dims), 0.2), &window, 1)
    }

    /// A softmax that weights the rows of another matrix.
    pub(super) fn attention(&mut self, x: Tensor<'t>) -> Tensor<'t> {
        let [heads, queries, keys, width] = [3, 20, 40, 20].map(|it| self.random.range(1..=it));
        let scores = self.fit_dims(x, &[heads, queries, keys]).convert(F32);
        let values = self.operand(&scores.shape().with_dims([heads, keys, width]));
        softmax(scores, self.random.pick(&[2, 2, 2, 1])).matmul(values)
    }

    /// A dense layer on rows that have a single one, or none.
    pub(super) fn one_hot_layer(&mut self, x: Tensor<'t>) -> Tensor<'t> {
        let [rows, words, width] = [(); 3].map(|()| self.size().max(1));
        let indices = self.indices(&[rows], words).broadcast_in_dim(&[rows, words], &[0]);
        let hot = self.tracer.iota(&indices.shape(), 1).equal(indices).convert(F32);
        let layer = hot.matmul(self.constant(&hot.shape().with_dims([words, width]), 0.5));
        layer + self.fit_dims(x, &layer.dims()).convert(F32)
    }

    /// One element of each row, at starts that are put together from a count and from data.
    pub(super) fn element_of_each_row(&mut self, x: Tensor<'t>) -> Tensor<'t> {
        let [rows, columns, picked, count] = [(); 4].map(|()| self.size().max(1));
        let column = self.indices(&[picked, count, 1], columns);
        let starts = self.tracer.concatenate(&[self.tracer.iota(&column.shape(), 0), column], 2);
        let dims = IndexingDims { window: vec![], collapsed: vec![0, 1], indexed: vec![0, 1] };
        self.fit_dims(x, &[rows, columns]).gather(starts, &dims, &[1, 1])
    }

    /// A window over an activation.
    pub(super) fn pooled(&mut self, x: Tensor<'t>) -> Tensor<'t> {
        let x = self.affine(x);
        let x = self.activation(x);
        self.reduce_window(x)
    }

    /// A dense layer that is large enough for its steps to be taken in pairs, or to skip zeros.
    pub(super) fn wide_product(&mut self, x: Tensor<'t>) -> Tensor<'t> {
        let [height, width] = [(); 2].map(|()| self.random.range(3..=9));
        let [inputs, outputs] = [(); 2].map(|()| self.random.range(64..=100));
        let x = self.fit_dims(x, &[1, height, width, inputs]).convert(F32);
        let x = if self.random.chance(0.5) { x.max(0) } else { x };
        let weights = self.constant(&x.shape().with_dims([1, 1, inputs, outputs]), 0.1);
        x.convolve(weights, &[WindowDim::of_size(1); 2], 1)
    }

    /// A loop over one row that is wide enough for its steps to be taken two at a time.
    pub(super) fn wide_recurrent(&mut self, x: Tensor<'t>) -> Tensor<'t> {
        if self.depth > 0 {
            return x;
        }
        let (units, trips) = (self.random.range(91..=140), self.random.range(6..=7));
        let row = self.fit_dims(x, &[1, units]).convert(F32);
        let weights = self.constant(&row.shape().with_dims([units, 2 * units]), 0.05);
        let last = self.tracer.for_loop(trips, &[row, row], |_, old| {
            let sums = self.affine(old[0].matmul(weights));
            let [gate, input] = [0, units].map(|start| sums.slice_in(1, start..start + units));
            let memory = self.activation(gate) * old[1] + input;
            vec![memory.tanh(), memory]
        });
        self.random.pick(&last)
    }

    /// A dense layer on rows of a constant table.
    pub(super) fn embedding(&mut self, x: Tensor<'t>) -> Tensor<'t> {
        let x = numeric(x);
        let [words, depth, width, length] = [(); 4].map(|()| self.size().max(1));
        let [table, weights] = [[words, depth], [depth, width]]
            .map(|dims| self.constant(&x.shape().with_dims(dims), 0.5));
        let layer = table.take(0, self.indices(&[length], words)).matmul(weights);
        self.affine(layer) + self.fit_dims(x, &layer.dims())
    }

    /// A recurrent layer, as a loop or unrolled, that gives its state or its outputs.
    pub(super) fn recurrent(&mut self, x: Tensor<'t>) -> Tensor<'t> {
        let Some(dim) = self.dim_of(x).filter(|_| x.count() > 0 && self.depth == 0) else {
            return x;
        };
        let steps = x.dim(dim).min(MOST_STEPS);
        let x = numeric(x).slice_in(dim, 0..steps);
        let depth = if dim + 1 == x.rank() { 1 } else { x.dim(x.rank() - 1) };
        let (batch, width) = (x.count() / steps / depth, self.size().min(17));
        let of = |dims: &[usize]| x.shape().with_dims(dims);
        let weights = self.constant(&of(&[depth + width, width]), 0.3);
        let bias = self.constant(&of(&[width]), 1.0);
        let initial = [of(&[batch, width]), of(&[steps, batch, width])].map(|it| self.operand(&it));
        let [is_joined, is_backwards, is_unrolled] = [0.5, 0.5, 0.3].map(|p| self.random.chance(p));
        let trips = self.random.pick(&[steps, steps, steps, steps - 1, steps + 1, 0]);

        let tracer = self.tracer;
        let mut cell = |step: Tensor<'t>, old: &[Tensor<'t>]| {
            let at = if is_backwards { steps as i64 - 1 - step } else { step };
            let input = x.dynamic_slice_in(dim, at, 1).reshape(&[batch, depth]);
            let part = |rows| weights.slice_in(0, rows);
            let sum = match is_joined {
                true => tracer.concatenate(&[input, old[0]], 1).matmul(weights),
                false => input.matmul(part(0..depth)) + old[0].matmul(part(depth..depth + width)),
            };
            let new = self.activation(sum + bias).convert(x.element());
            vec![new, old[1].dynamic_update_slice_in(0, new.expand_dims(&[0]), step)]
        };
        let last = match is_unrolled {
            true => {
                (0..trips).fold(initial.into(), |old: Vec<_>, i| cell(tracer.scalar(S32, i), &old))
            }
            false => tracer.for_loop(trips, &initial, cell),
        };
        self.random.pick(&[last[0], last[1], last[1].index(0, steps - 1)])
    }
}
