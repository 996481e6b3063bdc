//! Rewrites of convolutions and windows that spare copies, and products with inserted zeros.

mod dilated;
mod padding;
mod strided;
mod transposed;

use crate::graph::{Graph, rewrite};
use crate::simplify;
use firnc_hlo::{Computation, Convolution, Op, Value, WindowDim};

pub(crate) fn make_dense(computation: Computation) -> Computation {
    rewrite(computation, &[simplify::rule, dilated::rule, transposed::rule, strided::to_slice])
}

pub(crate) fn fold_padding(computation: Computation) -> Computation {
    rewrite(computation, &[simplify::rule, padding::rule, strided::from_slice])
}

fn convolve(
    graph: &mut Graph,
    operands: [Value; 2],
    window: Vec<WindowDim>,
    feature_groups: usize,
) -> Value {
    graph.emit(Op::Convolution(Convolution { window, feature_groups }.into()), &operands)
}
