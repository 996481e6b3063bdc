//! Scatters and segments.

use super::prelude::*;

pub(super) const OPS: Table = ops! {};
