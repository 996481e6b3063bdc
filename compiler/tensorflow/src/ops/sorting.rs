//! Sorting and searching.

use super::prelude::*;

pub(super) const OPS: Table = ops! {};
