//! Results whose size depends on the data.

use super::prelude::*;

pub(super) const OPS: Table = ops! {};
