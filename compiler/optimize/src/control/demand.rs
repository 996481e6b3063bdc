//! Which results of loops and conditionals are read, so that the others need not be made.

use firnc_hlo::{Computation, Inst, Op, SliceDim, Users, Value};

/// How much of a result is read.
#[derive(Clone, PartialEq)]
pub(super) enum Demand {
    Nothing,
    Slices(Vec<Vec<SliceDim>>),
    Everything,
}

/// For each result of each instruction that has regions.
pub(super) fn demands(computation: &Computation) -> Vec<Vec<Demand>> {
    let users = Users::new(computation);
    let slice = |&user: &Inst| match &computation[user].op {
        Op::Slice(slice) => Some(slice.clone()),
        _ => None,
    };
    let demand = |value: Value| match users.of(value).iter().map(slice).collect() {
        _ if !users.is_used(value) => Demand::Nothing,
        Some(slices) if !users.is_result(value) => Demand::Slices(slices),
        _ => Demand::Everything,
    };
    let of = |inst: Inst| match computation[inst].op.regions().is_empty() {
        true => Vec::new(),
        false => computation.values(inst).map(demand).collect(),
    };
    computation.insts().map(of).collect()
}
