//! Diagonals and bands.

use super::prelude::*;

pub(super) const OPS: Table = ops! {};
