//! Operations that move elements.

use super::Generator;
use firnc_base::ElementType::S32;
use firnc_hlo::{IndexingDims, SliceDim, Tensor, other_dims};

const MOST_RANK: usize = 5;

impl<'t> Generator<'t> {
    pub(super) fn broadcast(&mut self, x: Tensor<'t>) -> Tensor<'t> {
        let (dim, mut dims) = (self.random.range(0..=x.rank()), x.dims());
        dims.insert(dim, self.size());
        if x.rank() >= MOST_RANK { x } else { x.expand_dims(&[dim]).broadcast_to(&dims) }
    }

    /// Merges neighbours, splits a dimension, or deals the prime factors out afresh.
    pub(super) fn reshape(&mut self, x: Tensor<'t>) -> Tensor<'t> {
        let mut dims = x.dims();
        match (self.dim_of(x), self.random.range(0..=2)) {
            (Some(dim @ 1..), 0) => dims[dim - 1] *= dims.remove(dim),
            (Some(dim), 1) if x.rank() < MOST_RANK => {
                let parts = self.factors(dims[dim], 2);
                dims.splice(dim..=dim, parts);
            }
            _ => {
                let rank = self.random.range(1..=4);
                dims = self.factors(x.count(), rank);
            }
        }
        x.reshape(&dims)
    }

    fn factors(&mut self, mut product: usize, count: usize) -> Vec<usize> {
        let mut factors = vec![1; count];
        while product != 1 {
            let prime = (2..product).find(|&p| product.is_multiple_of(p)).unwrap_or(product);
            factors[self.random.range(0..=count - 1)] *= prime;
            product = product.checked_div(prime).unwrap_or(1);
        }
        factors
    }

    pub(super) fn transpose(&mut self, x: Tensor<'t>) -> Tensor<'t> {
        x.transpose(&self.random.permutation(x.rank()))
    }

    pub(super) fn slice(&mut self, x: Tensor<'t>) -> Tensor<'t> {
        let part = |size: usize| {
            if self.random.chance(0.4) {
                return SliceDim::range(0..size);
            }
            let start = self.random.range(0..=size / 2);
            let limit = self.random.range(size.min(start + 1)..=size);
            SliceDim { start, limit, stride: self.random.pick(&[1, 1, 1, 2, 3]) }
        };
        x.slice(&Vec::from_iter(x.dims().into_iter().map(part)))
    }

    pub(super) fn reverse(&mut self, x: Tensor<'t>) -> Tensor<'t> {
        x.reverse(&self.random.subset(x.rank()))
    }

    pub(super) fn pad(&mut self, x: Tensor<'t>) -> Tensor<'t> {
        let is_network = self.is_network();
        let amounts = (0..x.rank()).map(|_| match self.random.chance(0.5) {
            true => (0, 0, 0),
            false => {
                let interior = if is_network { 0 } else { self.random.pick(&[0, 0, 0, 1, 2]) };
                (self.random.signed(0..=3), self.random.signed(0..=3), interior)
            }
        });
        let amounts: Vec<_> = amounts.collect();
        let fill = match self.random.chance(0.5) {
            true => x.scalar_like(0),
            false => self.operand(&x.shape().with_dims([])),
        };
        x.pad_interior(fill, &amounts)
    }

    pub(super) fn concatenate(&mut self, x: Tensor<'t>) -> Tensor<'t> {
        let Some(dim) = self.dim_of(x) else { return x.flatten() };
        let mut parts = vec![x];
        // As many as an unrolled loop leaves.
        if (1..=8).contains(&x.count()) && self.random.chance(0.1) {
            let both = [x, self.operand(&x.shape())];
            parts.extend((0..self.random.range(254..=270)).map(|_| self.random.pick(&both)));
        }
        for _ in 0..self.random.range(1..=3) {
            let mut shape = x.shape();
            if self.random.chance(0.5) {
                shape.dims[dim] = self.size();
            }
            let place = self.random.range(0..=parts.len());
            parts.insert(place, self.operand(&shape));
        }
        self.tracer.concatenate(&parts, dim)
    }

    /// The sizes of a window that fits in `x`.
    pub(super) fn window_in(&mut self, x: Tensor) -> Vec<usize> {
        let size = |size: usize| match self.random.range(0..=2) {
            0 => size,
            1 => size.min(1),
            _ => self.random.range(size.min(1)..=size),
        };
        x.dims().into_iter().map(size).collect()
    }

    pub(super) fn starts(&mut self, x: Tensor) -> Vec<Tensor<'t>> {
        x.dims().into_iter().map(|size| self.indices(&[], size)).collect()
    }

    pub(super) fn dynamic_slice(&mut self, x: Tensor<'t>) -> Tensor<'t> {
        x.dynamic_slice(&self.starts(x), &self.window_in(x))
    }

    /// A gather from `x`, with its indices and dimension numbers.
    pub(super) fn any_gather(&mut self, x: Tensor<'t>) -> (Tensor<'t>, Tensor<'t>, IndexingDims) {
        let sizes = self.window_in(x);
        let mut indexed = self.random.permutation(x.rank());
        indexed.truncate(self.random.pick(&[0, 1, 1, 1, 1, 2, 2, 3]));
        let collapsed: Vec<_> =
            (0..x.rank()).filter(|&dim| sizes[dim] == 1 && self.random.chance(0.7)).collect();
        let mut batch: Vec<_> =
            (0..self.random.range(0..=2)).map(|_| self.size().min(17)).collect();
        let (kept, rank) = (x.rank() - collapsed.len(), x.rank() - collapsed.len() + batch.len());
        let window = match self.random.chance(0.5) {
            true => (rank - kept..rank).collect(),
            false => other_dims(rank, &self.random.permutation(rank)[kept..]),
        };
        batch.push(indexed.len());
        let indices = self.indices(&batch, indexed.first().map_or(0, |&dim| x.dim(dim)));
        let dims = IndexingDims { window, collapsed, indexed };
        (x.gather(indices, &dims, &sizes), indices, dims)
    }

    pub(super) fn gather(&mut self, x: Tensor<'t>) -> Tensor<'t> {
        if x.rank() > MOST_RANK { x } else { self.any_gather(x).0 }
    }

    /// Gathers along one dimension, often at indices that make it a slice.
    pub(super) fn take(&mut self, x: Tensor<'t>) -> Tensor<'t> {
        let Some(dim) = self.dim_of(x).filter(|_| x.count() > 0) else { return x };
        if self.random.chance(0.3) {
            return x.take(dim, self.indices(&[], x.dim(dim)));
        }
        let (first, stride) = (self.random.range(0..=1), self.random.range(1..=2));
        let count = self.random.range(1..=x.dim(dim));
        let indices = self.tracer.vector(S32, (0..count).map(|i| first + i * stride));
        let rank = if x.rank() < MOST_RANK { self.random.range(1..=2) } else { 1 };
        x.take(dim, indices.reshape(&self.factors(count, rank)))
    }
}
