//! Buffers, and the views through which arrays live in them.

use crate::index::{Index, Var};
use firnc_base::{ElementType, Literal, Shape, row_major_strides};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct BufferId(u32);

pub(crate) struct Buffer {
    pub shape: Shape,
    pub storage: Storage,
    /// Whether a nest writes over what another has written, so that their order matters.
    pub is_rewritten: bool,
    /// How it is stored, if not as the views of its arrays say.
    pub turn: Option<Turn>,
}

impl Buffer {
    /// The shape that views of it speak of.
    pub(crate) fn plain_shape(&self) -> Shape {
        self.turn.map_or_else(|| self.shape.clone(), |turn| self.shape.with_dims(turn.dims))
    }
}

/// An array of `[blocks, rows, columns]` that is stored as `[blocks, columns, pitch]`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Turn {
    pub dims: [usize; 3],
    pitch: usize,
}

impl Turn {
    /// Each column starts on a whole vector.
    pub(crate) fn new(dims: [usize; 3], lanes: usize) -> Self {
        /// Columns that are a multiple of this apart would crowd into a few of a cache's sets.
        const CROWDED: usize = 128;
        let pitch = dims[1].next_multiple_of(lanes);
        Self {
            dims,
            pitch: if pitch.is_multiple_of(CROWDED) { spread_pitch(pitch) } else { pitch },
        }
    }

    pub(crate) fn view(self, buffer: BufferId) -> View {
        let strides = [self.dims[2] * self.pitch, 1, self.pitch];
        View { buffer, offset: 0, strides: strides.map(|stride| stride as i64).into() }
    }

    /// Where an element of the plain array goes.
    pub(crate) fn access(self, plain: &Access) -> Access {
        self.view(plain.buffer).at(&plain.offset.coordinates(&self.dims))
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Storage {
    Argument(usize),
    Result(usize),
    Constant(Literal),
    /// In the arena.
    Temporary,
    /// In the arena, and kept from run to run. It affects only speed, so it may hold anything.
    Hint,
    /// Inside one kernel, with a copy for each thread.
    Local,
}

#[derive(Default)]
pub(crate) struct Buffers(Vec<Buffer>);

impl Buffers {
    pub(crate) fn add(&mut self, shape: Shape, storage: Storage) -> BufferId {
        self.0.push(Buffer { shape, storage, is_rewritten: false, turn: None });
        BufferId(self.0.len() as u32 - 1)
    }

    pub(crate) fn add_constant(&mut self, data: Literal) -> BufferId {
        self.add(data.shape().clone(), Storage::Constant(data))
    }

    /// A new array in the arena.
    pub(crate) fn add_temporary(&mut self, shape: Shape) -> View {
        let dims = shape.dims.clone();
        View::dense(self.add(shape, Storage::Temporary), &dims)
    }

    /// A new array in the arena, with an element for each point of `axes`.
    pub(crate) fn add_over(&mut self, element: ElementType, axes: &[Var]) -> Access {
        Access::dense(self.add(Shape::new(element, extents(axes)), Storage::Temporary), axes)
    }

    pub(crate) fn mark_rewritten(&mut self, id: BufferId) {
        self.0[id.0 as usize].is_rewritten = true;
    }

    pub(crate) fn turn(&mut self, id: BufferId, turn: Turn) {
        let (buffer, [blocks, _, columns]) = (&mut self.0[id.0 as usize], turn.dims);
        buffer.shape = buffer.shape.with_dims([blocks, columns, turn.pitch]);
        buffer.turn = Some(turn);
    }

    pub(crate) fn constant(&self, id: BufferId) -> Option<&Literal> {
        match &self[id].storage {
            Storage::Constant(data) => Some(data),
            _ => None,
        }
    }

    pub(crate) fn is_temporary(&self, id: BufferId) -> bool {
        self[id].storage == Storage::Temporary
    }
}

impl std::ops::Index<BufferId> for Buffers {
    type Output = Buffer;

    fn index(&self, id: BufferId) -> &Buffer {
        &self.0[id.0 as usize]
    }
}

/// Where an array's elements are. The operands of a pad or a concatenation are views into it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct View {
    pub buffer: BufferId,
    pub offset: i64,
    pub strides: Vec<i64>,
}

/// One element of a buffer.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Access {
    pub buffer: BufferId,
    pub offset: Index,
}

impl Access {
    /// The element of an array that has a dimension for each of `axes`.
    pub(crate) fn dense(buffer: BufferId, axes: &[Var]) -> Self {
        View::dense(buffer, &extents(axes)).at(&coordinates(axes))
    }
}

pub(crate) fn coordinates(axes: &[Var]) -> Vec<Index> {
    axes.iter().copied().map(Index::from).collect()
}

/// The dimensions of more than one element.
pub(crate) fn levels(shape: &Shape) -> Vec<usize> {
    shape.dims.iter().copied().filter(|&dim| dim != 1).collect()
}

pub(crate) fn extents(axes: &[Var]) -> Vec<usize> {
    axes.iter().map(|axis| axis.extent as usize).collect()
}

impl View {
    pub(crate) fn dense(buffer: BufferId, dims: &[usize]) -> Self {
        let strides = row_major_strides(dims).into_iter().map(|stride| stride as i64).collect();
        Self { buffer, offset: 0, strides }
    }

    /// The part of the array from `start` on along `dim`.
    pub(crate) fn starting_at(mut self, dim: usize, start: usize) -> Self {
        self.offset += self.strides[dim] * start as i64;
        self
    }

    pub(crate) fn at(&self, coordinates: &[Index]) -> Access {
        let step =
            |sum: Index, (coordinate, &stride): (&Index, _)| sum + coordinate.clone() * stride;
        let offset = coordinates.iter().zip(&self.strides).fold(self.offset.into(), step);
        Access { buffer: self.buffer, offset }
    }
}

/// Room for a row of `f32`, as an odd number of cache lines. That spreads rows over a cache's sets.
pub(crate) fn spread_pitch(elements: usize) -> usize {
    (elements.div_ceil(16) | 1) * 16
}
