//! XLA's operations as TensorFlow ops.

use super::prelude::*;

pub(super) const OPS: Table = ops! {};
