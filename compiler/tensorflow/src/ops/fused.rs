//! Fused ops that graph optimisers write.

use super::prelude::*;

pub(super) const OPS: Table = ops! {};
