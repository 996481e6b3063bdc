//! Operations that write over what another has written. They work in place, so that merging,
//! banding or sharing a buffer can put two writes in the wrong order.

use super::Generator;
use firnc_hlo::{Tensor, WindowDim};

impl<'t> Generator<'t> {
    pub(super) fn dynamic_update(&mut self, x: Tensor<'t>) -> Tensor<'t> {
        let window = self.window_in(x);
        self.update_window(x, &window)
    }

    fn update_window(&mut self, x: Tensor<'t>, window: &[usize]) -> Tensor<'t> {
        x.dynamic_update_slice(self.operand(&x.shape().with_dims(window)), &self.starts(x))
    }

    pub(super) fn scatter(&mut self, x: Tensor<'t>) -> Tensor<'t> {
        let (gathered, indices, dims) = self.any_gather(x);
        if gathered.count() > self.most_elements {
            return x;
        }
        let updates = self.operand(&gathered.shape());
        let op = self.reducer(x.element());
        // The order of the updates shows when one replaces or is subtracted from another.
        let is_ordered = x.element().is_integer();
        match self.random.range(0..=3) {
            0 => x.scatter(indices, updates, &dims, |_, update| update),
            1 if is_ordered => x.scatter(indices, updates, &dims, |old, new| new - old),
            _ => x.scatter(indices, updates, &dims, |old, new| old.binary(op, new)),
        }
    }

    /// Several updates of one array. Windows of one size make loops that could be merged, and
    /// those of nearly the array's size are sure to overlap.
    pub(super) fn updates(&mut self, mut x: Tensor<'t>) -> Tensor<'t> {
        let nearly = |size: usize| size - self.random.range(0..=size / 4);
        let window: Vec<_> = x.dims().into_iter().map(nearly).collect();
        for _ in 0..self.random.range(2..=4) {
            x = match self.random.range(0..=4) {
                0 => self.scatter(x),
                1 => self.dynamic_update(x),
                _ => self.update_window(x, &window),
            };
        }
        x
    }

    /// Changes a larger array that `x` is part of, and then needs `x` again.
    pub(super) fn overwrite(&mut self, x: Tensor<'t>) -> Tensor<'t> {
        let x = if self.random.chance(0.5) { self.binary(x).convert(x.element()) } else { x };
        let whole = if self.random.chance(0.5) { self.pad(x) } else { self.concatenate(x) };
        let changed =
            if self.random.chance(0.7) { self.dynamic_update(whole) } else { self.scatter(whole) };
        let part = self.fit_dims(changed, &x.dims());
        part.binary(self.reducer(x.element()), x)
    }

    /// Writes rows that are made in groups over an array that is made row by row.
    pub(super) fn write_rows(&mut self, x: Tensor<'t>) -> Tensor<'t> {
        let &[.., width @ (1..)] = &x.dims()[..] else { return x };
        let x = self.binary(x).convert(x.element());
        // A second user keeps `x` from being fused, so that it has a nest and a pace of its own.
        if self.depth == 0 && self.random.chance(0.7) {
            let op = self.reducer(x.element());
            self.asides.push(x.reduce_by(op, &[x.rank() - 1]));
        }
        let rows = x.reshape(&[x.count() / width, width]);
        let written = if self.random.chance(0.5) { self.dilate(rows) } else { self.embed(rows) };
        if self.random.chance(0.3) {
            return written;
        }
        let window = [self.random.range(2..=3), 1].map(WindowDim::of_size);
        written.reduce_window_by(self.reducer(x.element()), &window)
    }

    fn dilate(&mut self, rows: Tensor<'t>) -> Tensor<'t> {
        let (low, high) = (self.random.signed(0..=4), self.random.signed(0..=4));
        let amounts = [(low, high, self.random.range(1..=2)), (0, 0, 0)];
        rows.pad_interior(self.operand(&rows.shape().with_dims([])), &amounts)
    }

    /// Makes `rows` the update of an array that is wider.
    fn embed(&mut self, rows: Tensor<'t>) -> Tensor<'t> {
        let down = self.random.pick(&[0, 0, 0, 0, 3]);
        let across = self.random.pick(&[0, 5, rows.dim(1), 3 * rows.dim(1)]);
        let shape = rows.shape().with_dims([rows.dim(0) + down, rows.dim(1) + across]);
        let whole = self.binary(self.tracer.parameter(shape)).convert(rows.element());
        whole.dynamic_update_slice(rows, &self.starts(whole))
    }
}
