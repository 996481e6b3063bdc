//! Which loops are better written out.
//!
//! A few trips of elementwise work then fuse into one pass over their arrays instead of many. The
//! rounds of JAX's random number generator are such a loop.

use firnc_hlo::{Computation, Instruction, Op};

/// Roughly how many machine instructions all trips together may come to.
const MAX_CODE: u64 = 400;
/// Passes over arrays of up to this many elements cost next to nothing.
const MAX_SMALL_ARRAY: usize = 64;

pub(super) fn pays(body: &Computation, trips: u64) -> bool {
    let all = || body.insts().map(|inst| &body[inst]);
    let large = || all().filter(|instruction| is_large(instruction));
    let would_fuse = all().all(|instruction| instruction.op.regions().is_empty())
        && large().any(|instruction| instruction.op.is_elementwise())
        && large().all(|instruction| fuses(&instruction.op));
    let code = trips.saturating_mul(all().map(code_size).sum::<usize>() as u64);
    trips <= 1 || (would_fuse && code <= MAX_CODE)
}

fn is_large(instruction: &Instruction) -> bool {
    instruction.shapes.iter().any(|shape| shape.count() > MAX_SMALL_ARRAY)
}

fn fuses(op: &Op) -> bool {
    matches!(op, Op::Parameter { .. } | Op::Constant(_) | Op::Broadcast { .. })
        || op.is_elementwise()
}

/// Work on the counter and other small arrays mostly folds away.
fn code_size(instruction: &Instruction) -> usize {
    instruction.op.cost().filter(|_| is_large(instruction)).unwrap_or(1)
}
