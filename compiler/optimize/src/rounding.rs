//! Finds the arithmetic whose last bit matters.
//!
//! Rewrites may change how a value rounds, but `floor(x / 49)` is off by one, not by one ULP, if it
//! becomes `floor(x * (1 / 49))`. What flows into such a step function is left as it is written.

use crate::inspect::Inspect;
use firnc_base::{BinaryOp, UnaryOp};
use firnc_hlo::{Computation, Inst, Op};

/// For each instruction, whether it reaches a step function through elementwise operations and
/// movement alone.
pub(crate) fn feeds_a_threshold(computation: &Computation) -> Vec<bool> {
    let mut feeds = vec![false; computation.len()];
    for inst in computation.insts().rev() {
        let instruction = &computation[inst];
        let passes_on = feeds[inst.index()] && keeps_elements_apart(&instruction.op);
        if passes_on || is_threshold(computation, inst) {
            instruction.operands.iter().for_each(|operand| feeds[operand.inst.index()] = true);
        }
    }
    feeds
}

fn is_threshold(computation: &Computation, inst: Inst) -> bool {
    match &computation[inst].op {
        Op::Unary(UnaryOp::Floor | UnaryOp::Ceil | UnaryOp::RoundNearestEven) => true,
        Op::Binary(BinaryOp::Remainder) | Op::BitcastConvert(_) => true,
        Op::Convert(element) => element.is_integer(),
        // Activations test the sign, and are continuous there. Nor does a test for NaN or for
        // infinity depend on the last bit.
        Op::Compare(_) => {
            let operands = &computation[inst].operands;
            let mut bounds = operands.iter().filter_map(|&operand| computation.splat(operand));
            let is_coarse = bounds.any(|bound| bound.is_zero() || bound.to_f64().is_infinite());
            operands[0] != operands[1] && !is_coarse
        }
        _ => false,
    }
}

fn keeps_elements_apart(op: &Op) -> bool {
    !matches!(op, Op::Dot(_) | Op::Convolution(_) | Op::Reduce { .. } | Op::ReduceWindow { .. })
}
