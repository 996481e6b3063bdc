//! Rewrites of convolutions and windows that spare copies, and products with inserted zeros.

mod dilated;
mod padding;
mod repeated;
mod strided;
mod transposed;

use crate::graph::rewrite;
use crate::simplify;
use firnc_hlo::Computation;

pub(crate) fn make_dense(computation: Computation) -> Computation {
    rewrite(
        computation,
        &[simplify::rule, dilated::rule, repeated::rule, transposed::rule, strided::to_slice],
    )
}

pub(crate) fn fold_padding(computation: Computation) -> Computation {
    rewrite(computation, &[simplify::rule, padding::rule, strided::from_slice])
}
