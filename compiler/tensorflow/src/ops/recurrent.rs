//! Whole cells of recurrent networks.

use super::prelude::*;

pub(super) const OPS: Table = ops! {};
