//! What nearly every family needs.

pub(super) use super::table::{Table, ops};
pub(super) use crate::eval::{Node, axis};
pub(super) use firnc_base::ElementType::{self, *};
pub(super) use firnc_base::{Result, Shape, bail, ensure, error};
pub(super) use firnc_hlo::Tensor;

/// Runs a formula of several steps in `f32` if `x` is narrower, so that it rounds only once.
pub(super) fn widened<'a>(
    x: Tensor<'a>,
    formula: impl FnOnce(Tensor<'a>) -> Tensor<'a>,
) -> Tensor<'a> {
    match x.element() {
        half if half.is_half() => formula(x.convert(F32)).convert(half),
        _ => formula(x),
    }
}
