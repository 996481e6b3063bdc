//! Gives the last few columns of a one-row product a nest of their own.
//!
//! Such a product takes as long as its weights take to load. With 100 columns, every load would
//! straddle two cache lines, or a tenth of what is loaded would be padding. With 96 and 4, neither.

use crate::index::Index;
use crate::memory::Buffers;
use crate::nest::{Nest, Term};
use crate::pack::{CACHE_LINE, is_packable};
use crate::program::Program;

/// Beyond this many lines of columns, the last one hardly counts.
const MOST_LINES: i64 = 16;
/// Fewer steps do not repay combining the lanes of the remainder.
const LEAST_STEPS: i64 = 32;

pub(crate) fn split_columns(program: &mut Program) {
    program.prepare_nests(|_, nest, buffers| {
        let (rest, columns) = (few_last_columns(nest, buffers)?, nest.axes[0]);
        // They go first, so that their long chain of additions hides behind the others.
        let mut last = nest.clone();
        let whole = columns.extent - rest;
        for (nest, first, count) in [(nest, 0, whole), (&mut last, whole, rest)] {
            let axis = nest.new_axis(count);
            nest.replace_axis(columns, &(Index::from(axis) + first), &[axis]);
        }
        Some(last)
    });
}

fn few_last_columns(nest: &Nest, buffers: &Buffers) -> Option<i64> {
    let ([columns], [steps], []) = (&nest.axes[..], nest.reduced_axes(), &nest.serial[..]) else {
        return None;
    };
    let [a, b] = nest.factors()?.map(|id| nest.term(id));
    let (Term::Load(a), Term::Load(b)) = (a, b) else { return None };
    let (row, weights) = if a.offset.mentions(*columns) { (b, a) } else { (a, b) };
    let line = CACHE_LINE / buffers.constant(weights.buffer)?.shape().element.bytes() as i64;
    let rest = columns.extent % line;
    // The remainder must be able to fill its vectors with several steps at a time.
    (is_packable(weights, buffers)
        && !row.offset.mentions(*columns)
        && (line..MOST_LINES * line).contains(&columns.extent)
        && (1..=line / 2).contains(&rest)
        && (steps.extent >= LEAST_STEPS && steps.extent % 2 == 0))
        .then_some(rest)
}
