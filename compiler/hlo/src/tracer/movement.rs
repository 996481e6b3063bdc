//! Operations that move elements by positions known at compile time. One that would change
//! nothing adds no instruction.

use super::{Operand, Tensor, Tracer};
use crate::infer::check_dims;
use crate::{Op, PadDim, SliceDim, other_dims};
use firnc_base::{Result, argsort, ensure, error, pick};
use std::ops::Range;

impl<'t> Tensor<'t> {
    /// One entry for each dimension: `special` at `dim`, and `usual` of the size elsewhere.
    pub(super) fn along<T>(
        self,
        dim: usize,
        special: T,
        usual: impl Fn(usize) -> T,
    ) -> Result<Vec<T>> {
        check_dims(&[dim], self.rank())?;
        let mut entries: Vec<_> = self.dims().into_iter().map(usual).collect();
        entries[dim] = special;
        Ok(entries)
    }

    pub fn reshape(self, dims: &[usize]) -> Self {
        if self.dims() == dims { self } else { self.apply(Op::Reshape { dims: dims.to_vec() }) }
    }

    pub fn flatten(self) -> Self {
        self.reshape(&[self.count()])
    }

    /// Adds dimensions of size one, which are `dims` of the result.
    pub fn expand_dims(self, dims: &[usize]) -> Self {
        self.tracer.attempt(|| {
            let mut sizes = vec![1; self.rank() + dims.len()];
            check_dims(dims, sizes.len())?;
            for (dim, size) in other_dims(sizes.len(), dims).into_iter().zip(self.dims()) {
                sizes[dim] = size;
            }
            Ok(self.reshape(&sizes))
        })
    }

    /// Removes dimensions of size one.
    pub fn squeeze(self, dims: &[usize]) -> Self {
        self.tracer.attempt(|| {
            let is_single = dims.iter().all(|&dim| self.dim(dim) == 1);
            ensure!(is_single, "dimensions {dims:?} of {} are not all of size one", self.shape());
            Ok(self.reshape(&pick(&self.dims(), &other_dims(self.rank(), dims))))
        })
    }

    /// Result dimension `i` is dimension `permutation[i]`.
    pub fn transpose(self, permutation: &[usize]) -> Self {
        match permutation.iter().copied().eq(0..self.rank()) {
            true => self,
            false => self.apply(Op::Transpose { permutation: permutation.to_vec() }),
        }
    }

    /// Moves one dimension, and keeps the order of the rest.
    pub fn move_dim(self, from: usize, to: usize) -> Self {
        self.tracer.attempt(|| {
            check_dims(&[from.max(to)], self.rank())?;
            let mut permutation = other_dims(self.rank(), &[from]);
            permutation.insert(to, from);
            Ok(self.transpose(&permutation))
        })
    }

    /// Swaps the last two dimensions.
    pub fn matrix_transpose(self) -> Self {
        let last = self.rank().max(2) - 1;
        self.move_dim(last, last - 1)
    }

    /// Dimension `i` becomes dimension `mapping[i]` of `dims`, and is repeated if its size is one.
    pub fn broadcast_in_dim(self, dims: &[usize], mapping: &[usize]) -> Self {
        self.tracer.attempt(|| {
            let sizes = self.dims();
            check_dims(mapping, dims.len())?;
            let fits = |(&size, &dim): (&usize, &usize)| size == 1 || size == dims[dim];
            let fits = mapping.len() == sizes.len() && sizes.iter().zip(mapping).all(fits);
            ensure!(fits, "{} does not broadcast to {dims:?}", self.shape());

            let kept: Vec<_> = (0..sizes.len()).filter(|&i| sizes[i] == dims[mapping[i]]).collect();
            let mut mapping = pick(mapping, &kept);
            let source = self.reshape(&pick(&sizes, &kept)).transpose(&argsort(&mapping));
            mapping.sort_unstable();
            Ok(match mapping.len() == dims.len() {
                true => source,
                false => source.apply(Op::Broadcast { dims: dims.to_vec(), mapping }),
            })
        })
    }

    /// NumPy's broadcasting, which lines up the last dimensions.
    pub fn broadcast_to(self, dims: &[usize]) -> Self {
        let mapping: Vec<_> = (dims.len().saturating_sub(self.rank())..dims.len()).collect();
        self.broadcast_in_dim(dims, &mapping)
    }

    pub fn slice(self, dims: &[SliceDim]) -> Self {
        let whole = self.dims().into_iter().map(|size| SliceDim::range(0..size));
        if whole.eq(dims.iter().copied()) { self } else { self.apply(Op::Slice(dims.to_vec())) }
    }

    /// A range of one dimension.
    pub fn slice_in(self, dim: usize, range: Range<usize>) -> Self {
        self.slice_by(dim, range, 1)
    }

    /// Every `stride`th element of a range of one dimension.
    pub fn slice_by(self, dim: usize, range: Range<usize>, stride: usize) -> Self {
        let part = SliceDim { stride, ..SliceDim::range(range) };
        let whole = |size| SliceDim::range(0..size);
        self.tracer.attempt(|| Ok(self.slice(&self.along(dim, part, whole)?)))
    }

    /// One position of a dimension, which goes away.
    pub fn index(self, dim: usize, position: usize) -> Self {
        self.slice_in(dim, position..position.saturating_add(1)).squeeze(&[dim])
    }

    pub fn reverse(self, dims: &[usize]) -> Self {
        if dims.is_empty() { self } else { self.apply(Op::Reverse { dims: dims.to_vec() }) }
    }

    /// Pads each dimension by `(low, high)`. A negative amount cuts.
    pub fn pad(self, fill: impl Operand<'t>, amounts: &[(i64, i64)]) -> Self {
        let amounts: Vec<_> = amounts.iter().map(|&(low, high)| (low, high, 0)).collect();
        self.pad_interior(fill, &amounts)
    }

    /// Pads one dimension.
    pub fn pad_in(self, dim: usize, fill: impl Operand<'t>, low: i64, high: i64) -> Self {
        self.tracer.attempt(|| Ok(self.pad(fill, &self.along(dim, (low, high), |_| (0, 0))?)))
    }

    /// Pads each dimension by `(low, high, interior)`. A negative amount cuts.
    pub fn pad_interior(self, fill: impl Operand<'t>, amounts: &[(i64, i64, usize)]) -> Self {
        let grow = |&(low, high, interior): &(i64, i64, usize)| PadDim {
            low: low.max(0) as usize,
            high: high.max(0) as usize,
            interior,
        };
        let pads: Vec<_> = amounts.iter().map(grow).collect();
        let padded = match pads == vec![PadDim::default(); self.rank()] {
            true => self,
            false => self.tracer.apply(Op::Pad(pads), &[self, fill.beside(self)]),
        };
        let cut = |(&(low, high, _), size): (&(i64, i64, usize), usize)| {
            let [low, high] = [low, high].map(|amount| amount.min(0).unsigned_abs() as usize);
            ensure!(low.saturating_add(high) <= size, "padding cuts more than {size} elements");
            Ok(SliceDim::range(low..size - high))
        };
        let cuts: Result<Vec<_>> = amounts.iter().zip(padded.dims()).map(cut).collect();
        self.tracer.attempt(|| Ok(padded.slice(&cuts?)))
    }
}

impl Tracer {
    pub fn concatenate<'t>(&'t self, parts: &[Tensor<'t>], dim: usize) -> Tensor<'t> {
        match parts {
            [] => self.fail(error!("there is nothing to concatenate")),
            [only] if dim < only.rank() => *only,
            _ => self.apply(Op::Concatenate { dim }, parts),
        }
    }

    /// Joins tensors of one shape along a new dimension.
    pub fn stack<'t>(&'t self, parts: &[Tensor<'t>], dim: usize) -> Tensor<'t> {
        self.concatenate(&Vec::from_iter(parts.iter().map(|part| part.expand_dims(&[dim]))), dim)
    }
}
