//! Scales, offsets and limits, as every kind of quantisation takes them.

use crate::ops::prelude::*;
use firnc_hlo::other_dims;

/// A parameter for each position along one `axis` of `array`, ready to broadcast against it. For
/// an axis of -1 there is one for the whole array.
pub(super) fn along<'a>(parameter: Tensor<'a>, array: Tensor<'a>, axis: i64) -> Result<Tensor<'a>> {
    let shape = parameter.shape();
    if axis == -1 {
        ensure!(shape.count() == 1, "expected one parameter for the whole array, not {shape}");
        return Ok(parameter.reshape(&[]));
    }
    let dim = crate::eval::axis(axis, array.rank())?;
    let size = array.dim(dim);
    ensure!(shape.dims == [size], "expected {size} parameters along axis {axis}, not {shape}");
    Ok(parameter.expand_dims(&other_dims(array.rank(), &[dim])))
}

/// The largest finite `f32` or `f64`.
pub(super) fn largest(element: ElementType) -> f64 {
    if element == F64 { f64::MAX } else { f32::MAX.into() }
}
