//! Operations that move elements by positions known only at run time.

use super::Tensor;
use crate::{IndexingDims, Op, other_dims};
use firnc_base::ElementType::{S32, S64, U64};
use firnc_base::{Result, ensure};

/// XLA's dimension numbers for a gather or a scatter.
#[derive(Clone, Debug, Default)]
pub struct GeneralIndexing {
    pub dims: IndexingDims,
    /// If it is the rank of the indices, each index is a vector of one.
    pub index_vector_dim: usize,
    /// Operand dimensions that are indexed by the position in `indices_batch`.
    pub operand_batch: Vec<usize>,
    pub indices_batch: Vec<usize>,
}

impl GeneralIndexing {
    /// Moves the index vector last, and adds the batch positions to it.
    pub fn normalize<'t>(&self, indices: Tensor<'t>) -> Result<(Tensor<'t>, IndexingDims)> {
        let vector = self.index_vector_dim;
        let mut indices = match indices.rank() {
            rank if rank == vector => indices.expand_dims(&[rank]),
            rank => indices.move_dim(vector, rank.max(1) - 1),
        };
        let mut dims = self.dims.clone();
        let are_paired = self.operand_batch.len() == self.indices_batch.len();
        ensure!(are_paired && !self.indices_batch.contains(&vector), "bad batching dimensions");
        if !self.indices_batch.is_empty() {
            if indices.checked()?.element().is_integer() && indices.element().bytes() < 4 {
                indices = indices.convert(S32);
            }
            let (mut shape, last) = (indices.checked()?.shape(), indices.rank() - 1);
            shape.dims[last] = 1;
            let position =
                |&dim: &usize| indices.tracer.iota(&shape, dim - usize::from(dim > vector));
            let parts = Vec::from_iter(
                [indices].into_iter().chain(self.indices_batch.iter().map(position)),
            );
            indices = indices.tracer.concatenate(&parts, last);
            dims.indexed.extend(&self.operand_batch);
            dims.collapsed.extend(&self.operand_batch);
            dims.collapsed.sort_unstable();
        }
        Ok((indices, dims))
    }
}

impl<'t> Tensor<'t> {
    /// XLA wants the starts of one slice to have one type.
    fn with_starts(self, op: Op, update: Option<Self>, starts: &[Self]) -> Self {
        let is_mixed = starts.iter().any(|start| start.element() != starts[0].element());
        let unify = |&start: &Self| match start.element() {
            U64 if is_mixed => start.min(i64::MAX).convert(S64),
            element if is_mixed && element.is_integer() => start.convert(S64),
            _ => start,
        };
        let operands = [self].into_iter().chain(update).chain(starts.iter().map(unify));
        self.tracer.apply(op, &Vec::from_iter(operands))
    }

    /// Starts that are zero but in `dim`.
    fn starts_in(self, dim: usize, start: Self) -> Result<Vec<Self>> {
        let zero = start.scalar_like(0);
        self.along(dim, start, |_| zero)
    }

    /// Takes a scalar start for each dimension, and clamps it into range.
    pub fn dynamic_slice(self, starts: &[Self], sizes: &[usize]) -> Self {
        self.with_starts(Op::DynamicSlice { sizes: sizes.to_vec() }, None, starts)
    }

    pub fn dynamic_slice_in(self, dim: usize, start: Self, size: usize) -> Self {
        self.tracer.attempt(|| {
            let sizes = self.along(dim, size, |whole| whole)?;
            Ok(self.dynamic_slice(&self.starts_in(dim, start)?, &sizes))
        })
    }

    /// Takes a scalar start for each dimension, and clamps it into range.
    pub fn dynamic_update_slice(self, update: Self, starts: &[Self]) -> Self {
        self.with_starts(Op::DynamicUpdateSlice, Some(update), starts)
    }

    pub fn dynamic_update_slice_in(self, dim: usize, update: Self, start: Self) -> Self {
        self.tracer.attempt(|| Ok(self.dynamic_update_slice(update, &self.starts_in(dim, start)?)))
    }

    /// The last dimension of `indices` is the index vector. A collapsed dimension that is empty
    /// reads as zeros.
    pub fn gather(self, indices: Self, dims: &IndexingDims, slice_sizes: &[usize]) -> Self {
        let (mut operand, mut slice_sizes) = (self, slice_sizes.to_vec());
        for &dim in &dims.collapsed {
            if operand.dim(dim) == 0 {
                operand = operand.pad_in(dim, 0, 0, 1);
            }
            if let Some(size @ 0) = slice_sizes.get_mut(dim) {
                *size = 1;
            }
        }
        self.tracer.apply(Op::Gather { dims: dims.clone(), slice_sizes }, &[operand, indices])
    }

    pub fn gather_general(self, indices: Self, dims: &GeneralIndexing, sizes: &[usize]) -> Self {
        self.tracer.attempt(|| {
            let (indices, dims) = dims.normalize(indices)?;
            Ok(self.gather(indices, &dims, sizes))
        })
    }

    /// NumPy's `take`: the dimensions of `indices` replace `dim`. Indices are clamped.
    pub fn take(self, dim: usize, indices: Self) -> Self {
        self.tracer.attempt(|| {
            let sizes = self.along(dim, 1, |size| size)?;
            let after = dim + indices.rank();
            let window = (0..dim).chain(after..after + self.rank() - dim - 1).collect();
            let dims = IndexingDims { window, collapsed: vec![dim], indexed: vec![dim] };
            Ok(self.gather(indices.expand_dims(&[indices.rank()]), &dims, &sizes))
        })
    }

    /// NumPy's `take_along_axis`: `indices` differs from this shape only in `dim`.
    pub fn take_along(self, dim: usize, indices: Self) -> Self {
        let batch = other_dims(self.rank(), &[dim]);
        let dims = GeneralIndexing {
            dims: IndexingDims { window: Vec::new(), collapsed: vec![dim], indexed: vec![dim] },
            index_vector_dim: indices.rank(),
            operand_batch: batch.clone(),
            indices_batch: batch,
        };
        self.gather_general(indices, &dims, &vec![1; self.rank()])
    }

    /// The last dimension of `indices` is the index vector. `combine` takes `(old, update)`.
    pub fn scatter(
        self,
        indices: Self,
        updates: Self,
        dims: &IndexingDims,
        combine: impl FnOnce(Self, Self) -> Self,
    ) -> Self {
        if self.count() == 0 {
            return self;
        }
        self.tracer.attempt(|| {
            let op = Op::Scatter { dims: dims.clone(), combiner: self.pair_region(combine)? };
            Ok(self.tracer.apply(op, &[self, indices, updates]))
        })
    }

    pub fn scatter_general(
        self,
        indices: Self,
        updates: Self,
        dims: &GeneralIndexing,
        combine: impl FnOnce(Self, Self) -> Self,
    ) -> Self {
        self.tracer.attempt(|| {
            let (indices, dims) = dims.normalize(indices)?;
            Ok(self.scatter(indices, updates, &dims, combine))
        })
    }
}
