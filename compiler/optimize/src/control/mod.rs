//! Loops and conditionals. A region sees only its parameters, so constants are moved in, where
//! they can be folded and packed, and everything that need not be passed is dropped.

mod batch;
mod cell;
mod conditional;
mod counted;
mod demand;
mod hoist;
mod region;
mod state;
mod trim;
mod unroll;
mod wavefront;

pub(crate) use batch::batch_steps;
pub(crate) use wavefront::pair_steps;

use crate::graph::rebuild;
use crate::simplify::RULES;
use demand::demands;
use firnc_hlo::{Computation, Op};
use state::Loop;

pub(crate) fn simplify(computation: Computation) -> Computation {
    let mut demands = demands(&computation);
    rebuild(computation, RULES, |graph, inst, node| {
        let demands = std::mem::take(&mut demands[inst.index()]);
        match node.op {
            Op::While { condition, body } => {
                trim::simplify(graph, Loop::new(node.operands, condition, body), &demands)
            }
            Op::Conditional { branches } => {
                conditional::simplify(graph, &node.operands, &branches, &demands)
            }
            _ => graph.keep(node),
        }
    })
}
