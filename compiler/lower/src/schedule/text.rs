//! Schedules as text.

use super::Schedule;
use crate::index::Var;
use crate::nest::Nest;
use std::fmt::Write;

/// Axes are called `a`, `b`, ... by their position.
fn letter(nest: &Nest, axis: Var) -> char {
    let position = nest.axes.iter().position(|&other| other == axis).unwrap_or_default();
    (b'a' + position.min(25) as u8).into()
}

impl Schedule {
    pub(crate) fn describe(&self, nest: &Nest) -> String {
        let extents = |axes: &[Var]| {
            axes.iter().map(|axis| axis.extent.to_string()).collect::<Vec<_>>().join(",")
        };
        let mut text = format!("[{}", extents(&nest.axes));
        if nest.reduction.is_some() {
            let _ = write!(text, "/{}", extents(nest.reduced_axes()));
        }
        text.push(']');
        if let Some(axis) = self.vector {
            let _ = write!(text, " vectors={}:{}x{}", letter(nest, axis), self.vectors, self.lanes);
        }
        if let Some(axis) = self.row {
            let _ = write!(text, " rows={}:{}", letter(nest, axis), self.rows);
        }
        if self.reduced_lanes > 1 {
            let _ = write!(text, " reduced_lanes={}", self.reduced_lanes);
        }
        if self.order != nest.axes {
            let _ = write!(
                text,
                " order={}",
                self.order.iter().map(|&axis| letter(nest, axis)).collect::<String>()
            );
        }
        text
    }
}
