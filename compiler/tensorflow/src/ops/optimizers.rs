//! Optimiser updates.

use super::prelude::*;

pub(super) const OPS: Table = ops! {};
