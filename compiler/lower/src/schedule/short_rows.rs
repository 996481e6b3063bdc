//! Joins rows that fill vectors poorly, such as the three colours of a pixel.
//!
//! Often only a constant for each channel keeps such rows apart. Once that is repeated, several
//! rows are one.

use crate::index::{Index, Var, div_ceil};
use crate::memory::{Access, Buffers};
use crate::nest::{Nest, Term};
use firnc_base::Literal;

/// Rows that fill more of a vector than this stay apart, since a window can slide over them.
const FULL_ENOUGH: f64 = 0.75;
/// These bound how large the constants grow.
const MAX_ROWS: i64 = 32;
const MAX_CONSTANT_BYTES: usize = 2048;

pub(super) fn join(nest: &mut Nest, lanes: i64, buffers: &mut Buffers) {
    let &[.., outer, inner] = &nest.axes[..] else { return };
    let width = inner.extent;
    let is_joined = |index: &Index| {
        !index.is_steered()
            && [Some((0, 0)), Some((width, 1))].contains(&index.strides(outer, inner))
    };
    let can_join = |term: &Term| match term {
        Term::Load(access) if repeats(access, outer, inner, buffers) => true,
        _ => term.index().is_none_or(is_joined),
    };
    if width as f64 > FULL_ENOUGH * lanes as f64
        || !nest.serial.is_empty()
        || !nest.terms.iter().all(|term| can_join(&term.0))
        || !nest.stores.iter().all(|store| is_joined(&store.to.offset))
    {
        return;
    }

    let filled = |rows: i64| (rows * width) as f64 / (div_ceil(rows * width, lanes) * lanes) as f64;
    let choices = (1..=MAX_ROWS).filter(|rows| outer.extent % rows == 0);
    let rows = choices.fold(1, |best, rows| if filled(rows) > filled(best) { rows } else { best });
    if rows == 1 {
        return;
    }

    let repeating = nest.loads().filter(|load| repeats(load.1, outer, inner, buffers));
    for (id, access) in Vec::from_iter(repeating.map(|(id, access)| (id, access.clone()))) {
        let data = buffers.constant(access.buffer).expect("only constants repeat");
        let buffer = buffers.add_constant(repeated(data, width as usize, rows as usize));
        let start = access.offset.with(inner, &0.into());
        let offset = start * rows + Index::from(outer).remainder(rows) * width + inner;
        nest.redirect_load(id, Access { buffer, offset });
    }
    nest.split(outer, rows);
    nest.coalesce();
}

/// Whether a load reads the same whole row of a small constant at each step of `outer`.
fn repeats(Access { buffer, offset }: &Access, outer: Var, inner: Var, buffers: &Buffers) -> bool {
    let start = offset.with(inner, &0.into());
    buffers.constant(*buffer).is_some_and(|data| data.shape().bytes() <= MAX_CONSTANT_BYTES)
        && !offset.is_steered()
        && offset.strides(outer, inner) == Some((0, 1))
        && start.remainder(inner.extent) == 0.into()
}

/// Each whole row of `width` elements, so many `times`.
fn repeated(data: &Literal, width: usize, times: usize) -> Literal {
    let rows = data.bytes().chunks_exact(width * data.shape().element.bytes());
    let shape = data.shape().with_dims([rows.len(), times * width]);
    let bytes = Vec::from_iter(rows.flat_map(|row| row.repeat(times)));
    Literal::build(shape, |result: &mut [u8]| result.copy_from_slice(&bytes))
}
