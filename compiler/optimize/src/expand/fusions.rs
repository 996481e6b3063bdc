//! Opens the fusions of imported HLO. Where values are stored is for the kernel generator to choose.

use super::contains;
use crate::graph::{map_regions, rebuild};
use firnc_hlo::{Computation, Op};

pub(crate) fn inline_fusions(computation: Computation) -> Computation {
    if !contains(&computation, &|instruction| matches!(instruction.op, Op::Fusion(_))) {
        return computation;
    }
    rebuild(computation, &[], |graph, _, node| match map_regions(node.op, inline_fusions) {
        Op::Fusion(region) => graph.inline(&region, &node.operands),
        op => graph.emit_all(op, &node.operands),
    })
}
