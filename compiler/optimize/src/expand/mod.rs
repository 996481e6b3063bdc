//! The required passes. Each takes away something that code generation need then know nothing of.

mod complex;
mod complex_maths;
mod empty;
mod halves;
mod products;

pub(crate) use complex::complex;
pub(crate) use empty::remove_empty;
pub(crate) use halves::halves;
pub(crate) use products::round_products;

use crate::graph::{map_regions, rebuild};
use firnc_hlo::{Computation, Instruction, Op};

pub(crate) fn inline_fusions(computation: Computation) -> Computation {
    if !contains(&computation, &|instruction| matches!(instruction.op, Op::Fusion(_))) {
        return computation;
    }
    rebuild(computation, &[], |graph, _, node| match map_regions(node.op, inline_fusions) {
        Op::Fusion(region) => graph.inline(&region, &node.operands),
        op => graph.emit_all(op, &node.operands),
    })
}

/// Whether an instruction at any depth passes `test`.
fn contains(computation: &Computation, test: &dyn Fn(&Instruction) -> bool) -> bool {
    computation.insts().map(|inst| &computation[inst]).any(|instruction| {
        test(instruction) || instruction.op.regions().iter().any(|region| contains(region, test))
    })
}
