//! Where the rows of a batch lie in an array, and how each operation carries them.

use firnc_base::{Shape, row_major_strides};
use firnc_hlo::{
    Computation, IndexingDims, Inst, Op, PadDim, SliceDim, Value, WindowDim, other_dims,
};

/// An element is in row `index[dim] / inner % rows`. A reshape can merge the batch with the
/// dimensions on either side of it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) struct Axis {
    pub dim: usize,
    pub inner: usize,
}

/// What an operation is for a single row.
pub(super) struct Split {
    pub op: Op,
    /// Where that row is in each operand, or none for an operand that every row needs whole.
    pub operands: Vec<Option<Axis>>,
    /// The piece of a gather's indices that only makes each row read from itself.
    pub row_counter: Option<usize>,
}

impl Axis {
    pub(super) fn fits(self, shape: &Shape, rows: usize) -> bool {
        shape.dims.get(self.dim).is_some_and(|size| size.is_multiple_of(self.inner * rows))
    }

    /// How many elements lie between an element of one row and its like in the next.
    pub(super) fn stride(self, shape: &Shape) -> usize {
        self.inner * row_major_strides(&shape.dims)[self.dim]
    }

    /// The same rows after a reshape, unless it cuts the batch in two.
    pub(super) fn reshaped(self, from: &Shape, to: &Shape, rows: usize) -> Option<Self> {
        let stride = self.stride(from);
        let steps = row_major_strides(&to.dims).into_iter().enumerate();
        let steps = steps.filter(|&(_, step)| stride > 0 && stride.is_multiple_of(step));
        steps.map(|(dim, step)| Self { dim, inner: stride / step }).find(|it| it.fits(to, rows))
    }

    fn at(self, dim: usize) -> Option<Self> {
        Some(Self { dim, ..self })
    }
}

/// Nothing, unless each row along `axis` of the results is made from the same row of the operands.
/// Constants and control flow are for the caller.
pub(super) fn split(
    computation: &Computation,
    inst: Inst,
    axis: Axis,
    rows: usize,
) -> Option<Split> {
    let instruction = &computation[inst];
    let (result, count) = (instruction.shapes.first()?, instruction.operands.len());
    let shape = |operand: usize| computation.shape(instruction.operands[operand]);
    let Axis { dim, .. } = axis;
    let size = result.dims[dim];
    let leading = |count: usize, axis: Option<Axis>| vec![axis; count];
    let same = |holds: bool, count: usize| holds.then(|| leading(count, Some(axis)));
    let is_whole = |operand_dim: usize, size: usize| shape(0).dims[operand_dim] == size;

    let (mut op, mut row_counter) = (instruction.op.clone(), None);
    let mut operands = match &mut op {
        _ if instruction.op.is_elementwise() => same(true, count)?,
        Op::Iota { shape, dim: counted } => {
            shape.dims[dim] /= rows;
            same(*counted != dim, 0)?
        }
        Op::Broadcast { dims, mapping } => {
            dims[dim] /= rows;
            vec![mapping.iter().position(|&to| to == dim).and_then(|from| axis.at(from))]
        }
        Op::Reshape { dims } => {
            dims[dim] /= rows;
            vec![Some(axis.reshaped(result, shape(0), rows)?)]
        }
        Op::Transpose { permutation } => vec![axis.at(permutation[dim])],
        Op::Slice(ranges) => {
            ranges[dim] = SliceDim::range(0..size / rows);
            same(is_whole(dim, size), 1)?
        }
        Op::DynamicSlice { sizes } => {
            sizes[dim] /= rows;
            same(is_whole(dim, size), 1)?
        }
        Op::DynamicUpdateSlice => same(shape(1).dims[dim] == size, 2)?,
        Op::Reverse { dims } => same(!dims.contains(&dim), 1)?,
        Op::Pad(padding) => same(padding[dim] == PadDim::default(), 1)?,
        Op::Concatenate { dim: along } | Op::Sort { dim: along, .. } => same(*along != dim, count)?,
        Op::TopK { .. } => same(dim + 1 < result.rank(), 1)?,
        Op::Convolution(_) => same(dim == 0, 1)?,
        Op::ReduceWindow { window, .. } => same(window[dim] == WindowDim::of_size(1), count / 2)?,
        Op::Reduce { dims, .. } => {
            leading(count / 2, axis.at(other_dims(shape(0).rank(), dims)[dim]))
        }
        Op::Dot(dims) => {
            let (lhs, rhs) = (dims.lhs_free(shape(0).rank()), dims.rhs_free(shape(1).rank()));
            match dim.checked_sub(dims.lhs_batch.len()) {
                None => vec![axis.at(dims.lhs_batch[dim]), axis.at(dims.rhs_batch[dim])],
                Some(free) if free < lhs.len() => vec![axis.at(lhs[free])],
                Some(free) => vec![None, axis.at(rhs[free - lhs.len()])],
            }
        }
        Op::Gather { dims, slice_sizes } => match windows(dims, shape(0)).find(|it| it.1 == dim) {
            Some((source, _)) => {
                slice_sizes[source] /= rows;
                is_whole(source, size).then(|| vec![axis.at(source)])?
            }
            None => {
                let (along, indices) =
                    (dim - dims.window.partition_point(|&it| it < dim), instruction.operands[1]);
                let own_row = counter(computation, indices, along).filter(|&(_, element)| {
                    let source = dims.indexed[element];
                    is_whole(source, size) && slice_sizes[source] == 1
                });
                row_counter = own_row.map(|(piece, _)| piece);
                vec![
                    own_row.and_then(|(_, element)| axis.at(dims.indexed[element])),
                    axis.at(along),
                ]
            }
        },
        Op::Scatter { dims, .. } => {
            let (_, window) = windows(dims, result).find(|it| it.0 == dim)?;
            let is_apart = shape(2).dims[window] == size && !dims.indexed.contains(&dim);
            is_apart.then(|| vec![Some(axis), None, axis.at(window)])?
        }
        _ => return None,
    };
    operands.resize(count, None);
    Some(Split { op, operands, row_counter })
}

/// The piece of a gather's concatenated indices that counts along `dim`, and its place in the index
/// vector. This is how a gather with batching dimensions is written.
fn counter(computation: &Computation, indices: Value, dim: usize) -> Option<(usize, usize)> {
    let last = computation.shape(indices).rank() - 1;
    let is_joined = *computation.op(indices) == Op::Concatenate { dim: last };
    let pieces = is_joined.then(|| computation.operands(indices))?;
    let counts = |&piece: &Value| match computation.op(piece) {
        Op::Iota { shape, dim: counted } => *counted == dim && shape.element.bytes() >= 4,
        _ => false,
    };
    let piece = pieces.iter().position(counts)?;
    let element = pieces[..piece].iter().map(|&it| computation.shape(it).dims[last]).sum();
    Some((piece, element))
}

/// Each dimension of `operand` that a window runs along, with the window's own dimension.
fn windows(dims: &IndexingDims, operand: &Shape) -> impl Iterator<Item = (usize, usize)> + use<> {
    other_dims(operand.rank(), &dims.collapsed).into_iter().zip(dims.window.clone())
}
