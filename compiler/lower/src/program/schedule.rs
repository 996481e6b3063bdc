//! How a nest is tiled, vectorised and ordered.

use crate::index::{Var, div_ceil};
use crate::memory::{Access, BufferId};
use crate::nest::{Nest, Pairs, TermId, volume};

/// How many elements a loop that passes over some tests at once: one for each bit of a word.
pub(crate) const WORD: i64 = 64;
/// An epilogue of more instructions than this needs the registers that the accumulators are in.
const LONG_EPILOGUE: usize = 10;
const MAX_STREAM_REUSE: i64 = 3;

/// The register tile is `rows` steps of one axis by `vectors` vectors along another.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Schedule {
    /// The axis whose neighbouring points are the lanes of the vectors that are stored.
    pub vector: Option<Var>,
    pub lanes: i64,
    pub vectors: i64,
    pub row: Option<Var>,
    pub rows: i64,
    /// An accumulator has `reduced_lanes` lanes along the last reduced axis for each of `group`
    /// points. If there are several, they are combined at the end.
    pub reduced_lanes: i64,
    pub group: i64,
    /// How many sets of accumulators take turns, to hide the latency of combining.
    pub partials: i64,
    /// The steps in one trip of the innermost loop: a multiple of `partials`.
    pub trip_steps: i64,
    /// How many of the last reduced axes are unrolled completely.
    pub unrolled: usize,
    /// How many vectors a rolled epilogue finishes side by side.
    pub interleaved: i64,
    /// How many of a trip's elements are computed side by side.
    pub interleaved_steps: i64,
    /// The loops over tiles, outermost first.
    pub order: Vec<Var>,
    /// The load of a factor whose zeros are skipped.
    pub sparse: Option<TermId>,
    /// What runs instead if a sample of that factor has many zeros.
    pub sparse_rows: Option<Box<SparseRows>>,
    /// The load of the weights whose successors are fetched ahead.
    pub prefetch: Option<TermId>,
    /// What other nests will need next, and this one fetches for them.
    pub ahead: Vec<Run>,
    /// A bit that says which way the outermost loop ran last time. Going back and forth starts each
    /// run on the weights that are still in the cache. Results do not depend on it.
    pub direction: Option<BufferId>,
    /// The estimated time for one run of the nest.
    pub cycles: f64,
}

/// A product that takes one row at a time, and only the steps at which that row is not zero.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct SparseRows {
    /// The product, with one axis for all its rows.
    pub nest: Nest,
    /// The rows of its tile take turns in the registers, a trip of steps at a time.
    pub schedule: Schedule,
    /// The load of the rows.
    pub data: TermId,
    /// It is the faster if less than this share of the data is other than zero.
    pub break_even: f64,
}

/// Consecutive elements.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Run {
    pub start: Access,
    pub count: i64,
}

/// Whether it pays to load a run of `rows` elements for each of `lanes`, and to transpose those.
pub(crate) fn transposes_loads(rows: i64, lanes: i64) -> bool {
    rows >= 4 || 2 * rows > lanes
}

/// Whether the runs that lanes store, `stride` apart, are shuffled into whole vectors. They must
/// leave no gaps, and long ones are cheaper to transpose.
pub(crate) fn interleaves_stores(run: i64, stride: i64) -> bool {
    run == stride && run <= 4
}

impl Schedule {
    pub(crate) const SCALAR: Self = Self {
        vector: None,
        lanes: 1,
        vectors: 1,
        row: None,
        rows: 1,
        reduced_lanes: 1,
        group: 1,
        partials: 1,
        trip_steps: 1,
        unrolled: 0,
        interleaved: 1,
        interleaved_steps: 1,
        order: Vec::new(),
        sparse: None,
        sparse_rows: None,
        prefetch: None,
        ahead: Vec::new(),
        direction: None,
        cycles: 0.0,
    };

    /// The accumulators in one row of the tile.
    pub(crate) fn accumulators_across(&self) -> i64 {
        let width = self.vector.map_or(1, |axis| axis.extent.min(self.lanes * self.vectors));
        div_ceil(width, self.group)
    }

    /// Whether an operand that `follows` some axes is a stream: its vectors are used so few times
    /// that loading them is what takes the time.
    pub(crate) fn streams(&self, nest: &Nest, follows: impl Fn(Var) -> bool) -> bool {
        let reuse = volume(nest.axes.iter().filter(|&&axis| !follows(axis)));
        let is_plain = self.reduced_lanes == 1
            && nest.axes.iter().all(|&it| follows(it) == (Some(it) == self.vector));
        is_plain && reuse <= MAX_STREAM_REUSE
    }

    /// The nest's pairs, if the tile can take them: it must keep each sum in one lane, and each
    /// vector within one row.
    pub(crate) fn pairs(&self, nest: &Nest) -> Option<Pairs> {
        let pairs = nest.pairs()?;
        let crosses_rows = |axis| nest.load(pairs.row_start).offset.mentions(axis);
        let is_plain = (self.reduced_lanes, self.partials, self.unrolled) == (1, 1, 0);
        (is_plain && !self.vector.is_some_and(crosses_rows)).then_some(pairs)
    }

    pub(crate) fn skips_zeros(&self) -> bool {
        self.sparse.is_some() || self.sparse_rows.is_some()
    }

    /// How many steps of an axis one tile covers.
    pub(crate) fn tile(&self, axis: Var) -> i64 {
        match Some(axis) {
            axis if axis == self.vector => self.lanes * self.vectors,
            axis if axis == self.row => self.rows,
            _ => 1,
        }
    }

    /// Whether a tile of `rows` is finished in a loop over them, instead of straight code.
    pub(crate) fn rolls_epilogue(&self, nest: &Nest, rows: i64) -> bool {
        rows > 1 && rows * self.vectors > 4 && nest.cost(&nest.epilogue()) > LONG_EPILOGUE
    }

    /// How many of a tile's rows of `vectors` one trip of that loop finishes.
    pub(crate) fn rolled_rows(&self, rows: i64, vectors: i64) -> i64 {
        div_ceil(rows, div_ceil(rows, (self.interleaved / vectors).clamp(1, rows)))
    }

    /// A load whose elements serve several rows of the tile, as those of a window do.
    pub(crate) fn sliding_load(&self, nest: &Nest, body: &[TermId]) -> Option<TermId> {
        let (row, tap) = (self.row?, *nest.reduced_axes().last()?);
        let slides = |&(id, access): &(TermId, &Access)| {
            let strides = access.offset.strides(row, tap);
            body.contains(&id)
                && strides.is_some_and(|(row, by)| {
                    by > 0 && row > 0 && row % by == 0 && row / by < tap.extent
                })
        };
        (self.unrolled > 0 && self.reduced_lanes == 1)
            .then(|| nest.loads().find(slides))?
            .map(|load| load.0)
    }
}
