//! Operations that only move elements. Each is a copy between two strided views.

use super::elementwise::integer;
use crate::{IndexingDims, Op, other_dims};
use firnc_base::{Literal, Shape, pick, row_major_strides};

/// Where the elements of some array are in a flat buffer.
#[derive(Clone)]
pub(super) struct View {
    pub(super) offset: isize,
    strides: Vec<isize>,
}

impl View {
    pub(super) fn of(dims: &[usize]) -> Self {
        Self { offset: 0, strides: row_major_strides(dims).iter().map(|&s| s as isize).collect() }
    }

    /// The view of only `dims`, in that order.
    pub(super) fn pick(&self, dims: &[usize]) -> Self {
        Self { offset: self.offset, strides: dims.iter().map(|&dim| self.strides[dim]).collect() }
    }

    /// Starts `dim` at `start`, and moves along it by `step`.
    fn restrict(&mut self, dim: usize, start: usize, step: isize) {
        self.offset += start as isize * self.strides[dim];
        self.strides[dim] *= step;
    }

    /// Starts at `starts`, clamped so that a window of `sizes` stays inside `dims`.
    fn clamped(
        dims: &[usize],
        sizes: &[usize],
        starts: impl Iterator<Item = (usize, i128)>,
    ) -> Self {
        let mut view = Self::of(dims);
        for (dim, start) in starts {
            view.restrict(dim, start.clamp(0, (dims[dim] - sizes[dim]) as i128) as usize, 1);
        }
        view
    }

    /// The position of element `flat`, in row-major order, of an array of `dims`.
    pub(super) fn position(&self, dims: &[usize], mut flat: usize) -> usize {
        let mut position = self.offset;
        for (size, stride) in dims.iter().zip(&self.strides).rev() {
            position += (flat % size) as isize * stride;
            flat /= size;
        }
        position as usize
    }
}

/// Copies an array of `dims` from one view to another, a row at a time.
fn copy(out: &mut [u8], to: &View, source: &Literal, from: &View, dims: &[usize]) {
    let copy_row = match source.shape().element.bytes() {
        1 => copy_row::<1>,
        2 => copy_row::<2>,
        4 => copy_row::<4>,
        8 => copy_row::<8>,
        _ => copy_row::<16>,
    };
    if dims.contains(&0) {
        return;
    }
    let (&length, outer) = dims.split_last().unwrap_or((&1, &[]));
    let start = |view: &View, row| (view.position(outer, row), *view.strides.last().unwrap_or(&1));
    for row in 0..outer.iter().product() {
        copy_row(out, start(to, row), source.bytes(), start(from, row), length);
    }
}

/// `to` and `from` are each a start and a stride, in elements of `WIDTH` bytes.
fn copy_row<const WIDTH: usize>(
    out: &mut [u8],
    to: (usize, isize),
    source: &[u8],
    from: (usize, isize),
    length: usize,
) {
    let (out, source) = (out.as_chunks_mut::<WIDTH>().0, source.as_chunks::<WIDTH>().0);
    if to.1 == 1 && from.1 == 1 {
        return out[to.0..][..length].copy_from_slice(&source[from.0..][..length]);
    }
    for i in 0..length as isize {
        out[(to.0 as isize + i * to.1) as usize] = source[(from.0 as isize + i * from.1) as usize];
    }
}

fn read(source: &Literal, from: &View, shape: &Shape) -> Literal {
    Literal::build(shape.clone(), |out| {
        copy(out, &View::of(&shape.dims), source, from, &shape.dims)
    })
}

fn write(out: &mut [u8], to: &View, source: &Literal) {
    let dims = &source.shape().dims;
    copy(out, to, source, &View::of(dims), dims);
}

pub(super) fn transpose(x: &Literal, permutation: &[usize]) -> Literal {
    let shape = x.shape().with_dims(pick(&x.shape().dims, permutation));
    match permutation.is_sorted() {
        true => x.clone(),
        false => read(x, &View::of(&x.shape().dims).pick(permutation), &shape),
    }
}

fn broadcast(x: &Literal, mapping: &[usize], shape: &Shape) -> Literal {
    let mut from = View { offset: 0, strides: vec![0; shape.rank()] };
    for (&dim, stride) in mapping.iter().zip(View::of(&x.shape().dims).strides) {
        from.strides[dim] = stride;
    }
    read(x, &from, shape)
}

/// The elements of `x` at flat `positions`.
pub(super) fn take(x: &Literal, positions: &[usize], shape: &Shape) -> Literal {
    let width = shape.element.bytes();
    Literal::build(shape.clone(), |out: &mut [u8]| {
        for (slot, position) in out.chunks_exact_mut(width).zip(positions) {
            slot.copy_from_slice(&x.bytes()[position * width..][..width]);
        }
    })
}

pub(super) fn rearrange(op: &Op, operands: &[Literal], shape: &Shape) -> Literal {
    let starts = |scalars: &[Literal]| -> Vec<_> {
        scalars.iter().map(|start| integer(start.number(0))).enumerate().collect()
    };
    match (op, operands) {
        (Op::Constant(literal), []) => literal.clone(),
        (&Op::Iota { dim, .. }, []) => {
            let size = shape.dims[dim];
            broadcast(&Literal::from_numbers(shape.with_dims([size]), 0..size), &[dim], shape)
        }
        (Op::Broadcast { mapping, .. }, [x]) => broadcast(x, mapping, shape),
        (Op::Reshape { .. }, [x]) => x.reinterpret(shape.clone()),
        (Op::Transpose { permutation }, [x]) => transpose(x, permutation),
        (Op::Slice(dims), [x]) => {
            let mut from = View::of(&x.shape().dims);
            for (dim, slice) in dims.iter().enumerate() {
                from.restrict(dim, slice.start, slice.stride as isize);
            }
            read(x, &from, shape)
        }
        (Op::Reverse { dims }, [x]) => {
            let mut from = View::of(&shape.dims);
            dims.iter().for_each(|&dim| from.restrict(dim, shape.dims[dim] - 1, -1));
            read(x, &from, shape)
        }
        (Op::Pad(dims), [x, fill]) => Literal::build(shape.clone(), |out: &mut [u8]| {
            out.chunks_mut(shape.element.bytes())
                .for_each(|slot| slot.copy_from_slice(fill.bytes()));
            let mut to = View::of(&shape.dims);
            for (dim, pad) in dims.iter().enumerate() {
                to.restrict(dim, pad.low, pad.interior as isize + 1);
            }
            write(out, &to, x);
        }),
        (&Op::Concatenate { dim }, parts) => Literal::build(shape.clone(), |out| {
            let mut to = View::of(&shape.dims);
            for part in parts {
                write(out, &to, part);
                to.restrict(dim, part.shape().dims[dim], 1);
            }
        }),
        (Op::DynamicSlice { sizes }, [x, scalars @ ..]) => {
            read(x, &View::clamped(&x.shape().dims, sizes, starts(scalars).into_iter()), shape)
        }
        (Op::DynamicUpdateSlice, [x, update, scalars @ ..]) => {
            Literal::build(shape.clone(), |out| {
                out.copy_from_slice(x.bytes());
                let to =
                    View::clamped(&shape.dims, &update.shape().dims, starts(scalars).into_iter());
                write(out, &to, update);
            })
        }
        (Op::Gather { dims, slice_sizes }, [x, indices]) => {
            let windows = Windows::new(x.shape(), indices, dims, slice_sizes.clone(), shape);
            Literal::build(shape.clone(), |out| {
                for window in 0..windows.count() {
                    copy(out, &windows.packed(window), x, &windows.spread(window), &windows.dims);
                }
            })
        }
        _ => unreachable!("{} does not only move elements", op.name()),
    }
}

/// The windows of a gather or a scatter. They are spread over the operand, and packed in the
/// result or the updates.
pub(super) struct Windows<'a> {
    operand: &'a [usize],
    indices: &'a Literal,
    indexing: &'a IndexingDims,
    /// A window's size in each dimension of the operand.
    sizes: Vec<usize>,
    /// The same without the collapsed dimensions.
    pub(super) dims: Vec<usize>,
    packed: View,
}

impl<'a> Windows<'a> {
    pub(super) fn new(
        operand: &'a Shape,
        indices: &'a Literal,
        indexing: &'a IndexingDims,
        sizes: Vec<usize>,
        packed: &Shape,
    ) -> Self {
        let dims = pick(&packed.dims, &indexing.window);
        Self {
            operand: &operand.dims,
            indices,
            indexing,
            sizes,
            dims,
            packed: View::of(&packed.dims),
        }
    }

    fn batch(&self) -> &[usize] {
        &self.indices.shape().dims[..self.indices.shape().rank() - 1]
    }

    pub(super) fn count(&self) -> usize {
        self.batch().iter().product()
    }

    fn starts(&self, window: usize) -> impl Iterator<Item = (usize, i128)> {
        let first = window * self.indexing.indexed.len();
        let start = move |(&dim, position)| (dim, integer(self.indices.number(position)));
        self.indexing.indexed.iter().zip(first..).map(start)
    }

    pub(super) fn is_inside(&self, window: usize) -> bool {
        let last = |dim: usize| (self.operand[dim] - self.sizes[dim]) as i128;
        self.starts(window).all(|(dim, start)| (0..=last(dim)).contains(&start))
    }

    pub(super) fn spread(&self, window: usize) -> View {
        let kept = other_dims(self.operand.len(), &self.indexing.collapsed);
        View::clamped(self.operand, &self.sizes, self.starts(window)).pick(&kept)
    }

    pub(super) fn packed(&self, window: usize) -> View {
        let batch_dims = other_dims(self.packed.strides.len(), &self.indexing.window);
        let offset = self.packed.pick(&batch_dims).position(self.batch(), window) as isize;
        View { offset, ..self.packed.pick(&self.indexing.window) }
    }
}
