//! Schedules: how a nest is tiled, vectorised and ordered. They are chosen by trying all that fit in
//! the registers against a model of the core, so a new CPU is new numbers and no new code.

mod assign;
mod cost;
mod request;
mod search;
mod text;

pub(crate) use assign::assign;
pub use text::Schedules;
pub(crate) use text::describe;

use crate::index::Var;
use crate::memory::BufferId;
use crate::nest::{Nest, TermId};

/// An epilogue of more instructions than this needs the registers that the accumulators are in.
const LONG_EPILOGUE: usize = 10;

/// The register tile is `rows` steps of one axis by `vectors` vectors along another.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Schedule {
    /// The axis whose neighbouring points are the lanes of the vectors that are stored.
    pub vector: Option<Var>,
    pub lanes: i64,
    pub vectors: i64,
    pub row: Option<Var>,
    pub rows: i64,
    /// If more than one, the accumulators' lanes run along the last reduced axis instead, one
    /// accumulator for each point, and are summed across at the end.
    pub reduced_lanes: i64,
    /// How many sets of accumulators take turns, to hide the latency of combining.
    pub partials: i64,
    /// How many of the last reduced axes are unrolled completely.
    pub unrolled: usize,
    /// The loops over tiles, outermost first.
    pub order: Vec<Var>,
    /// The load of the weights whose successors are fetched ahead.
    pub prefetch: Option<TermId>,
    /// A bit that says which way the outermost loop ran last time. Going back and forth starts each
    /// run on the weights that are still in the cache. Results do not depend on it.
    pub direction: Option<BufferId>,
    /// The estimated time for one run of the nest.
    pub cycles: f64,
}

impl Schedule {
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

    /// The axis along which the reduction's operands are loaded as vectors.
    pub(crate) fn loaded_along(&self, nest: &Nest) -> Option<Var> {
        if self.reduced_lanes > 1 { nest.reduced_axes().last().copied() } else { self.vector }
    }

    /// A load whose elements serve several rows of the tile, as those of a window do.
    pub(crate) fn sliding_load(&self, nest: &Nest, body: &[TermId]) -> Option<TermId> {
        let (row, tap) = (self.row?, *nest.reduced_axes().last()?);
        let slides = |&(id, access): &(TermId, &crate::memory::Access)| {
            let strides = access.offset.stride(row).zip(access.offset.stride(tap));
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
