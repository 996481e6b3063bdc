//! Keeps a product that feeds a step function from fusing with the sum that it goes into.
//!
//! A fused multiply-add rounds `floor(x * s + 0.5)` once where TensorFlow rounds twice, which can
//! move the result by a whole step. A bitcast there and back costs nothing, and hides the product.

use crate::graph::rebuild;
use crate::rounding::feeds_a_threshold;
use firnc_base::BinaryOp::{Add, Multiply, Subtract};
use firnc_base::UnaryOp::Negate;
use firnc_hlo::{Computation, Inst, Op, Users};
use rustc_hash::FxHashSet;

pub(crate) fn round_products(computation: Computation) -> Computation {
    let (feeds, users) = (feeds_a_threshold(&computation), Users::new(&computation));
    // Movement is fused away, so a sum may be right behind it.
    let may_fuse = |&user: &Inst| match &computation[user].op {
        Op::Binary(Add | Subtract) | Op::Unary(Negate) => feeds[user.index()],
        op => feeds[user.index()] && !op.is_elementwise(),
    };
    let is_exposed = |&inst: &Inst| {
        computation[inst].op == Op::Binary(Multiply)
            && computation[inst].shapes[0].element.is_float()
            && users.of(inst.value(0)).iter().any(may_fuse)
    };
    let exposed: FxHashSet<_> = computation.insts().filter(is_exposed).collect();
    if exposed.is_empty() {
        return computation;
    }
    rebuild(computation, &[], |graph, inst, node| {
        let values = graph.keep(node);
        if !exposed.contains(&inst) {
            return values;
        }
        let element = graph.shape(values[0]).element;
        let bits = graph.emit(Op::BitcastConvert(element.unsigned()), &values);
        graph.emit_all(Op::BitcastConvert(element), &[bits])
    })
}
