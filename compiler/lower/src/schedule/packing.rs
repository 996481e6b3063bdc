//! How a product's constant weights lie in vectors. It is decided by shapes alone, before any
//! schedule, so that every CPU and batch size shares one copy of them.

use super::cost::{Lanes, Model, Operand, Role};
use crate::index::{Var, div_ceil};
use crate::nest::volume;
use crate::pack::CACHE_LINE;
use crate::program::Schedule;

/// The instructions for each halving of the lanes that hold parts of one sum.
const COMBINING: i64 = 4;

#[derive(Clone, Copy)]
pub(super) enum Packing {
    /// Along the columns. If those would leave lanes idle, each has `turns` steps of the last
    /// reduced axis. If lanes are idle even so, another axis may make a better vector.
    Columns { axis: Var, turns: i64, fills_lanes: bool },
    /// Along the last reduced axis, since the columns are few.
    Steps { axis: Var },
}

impl Packing {
    /// None if there are no weights, or if other operands cannot follow their columns.
    pub(super) fn of(model: &Model) -> Option<Self> {
        let (axes, last) = (&model.nest.axes, *model.nest.reduced_axes().last()?);
        let weights = model.reduced().find(|it| it.is_packable)?;
        if axes.iter().all(|&axis| weights.along(axis) == Lanes::Same) {
            return Some(Self::Steps { axis: last });
        }
        let axis = *axes.last()?;
        let weights = model.reduced().find(|it| it.is_packable && it.along(axis) != Lanes::Same)?;
        let others =
            || model.operands.iter().filter(|it| it.role != Role::Loaded && !it.is_packable);
        others().all(|it| matches!(it.along(axis), Lanes::Same | Lanes::Apart(1))).then_some(())?;

        let is_broadcast =
            |it: &Operand| it.along(axis) == Lanes::Same && it.along(last) == Lanes::Apart(1);
        let can_interleave = others().all(|it| it.role == Role::Stored || is_broadcast(it));
        let (line, steps) = (CACHE_LINE / weights.element_bytes, volume(model.nest.reduced_axes()));
        let instructions = |turns: i64| {
            div_ceil(axis.extent * turns, line)
                * (steps / turns + COMBINING * i64::from(turns.ilog2()))
        };
        let suits = |&turns: &i64| {
            last.extent % turns == 0 && 10 * instructions(turns) < 9 * instructions(1)
        };
        let candidates = [2, 4, 8].into_iter().filter(|_| can_interleave && axis.extent < 4 * line);
        let turns = candidates.filter(suits).min_by_key(|&turns| instructions(turns)).unwrap_or(1);

        let fills_lanes = turns > 1 || 4 * axis.extent >= 3 * line;
        let by_steps =
            axis.extent * (steps / last.extent * div_ceil(last.extent, line) + COMBINING);
        let gains = match turns {
            1 => !fills_lanes && by_steps < instructions(1),
            _ => 10 * by_steps < 9 * instructions(turns),
        };
        Some(match can_interleave && gains {
            true => Self::Steps { axis: last },
            false => Self::Columns { axis, turns, fills_lanes },
        })
    }

    /// The axis of the panels, and the turns in them.
    pub(super) fn panels(self) -> (Var, i64) {
        match self {
            Self::Columns { axis, turns, .. } => (axis, turns),
            Self::Steps { axis } => (axis, 1),
        }
    }

    /// The vector axis and the reduced lanes, if no others are worth trying.
    pub(super) fn only_vector(self, model: &Model) -> Option<(Var, i64)> {
        let Self::Columns { axis, turns, fills_lanes: true } = self else { return None };
        Some((axis, turns.min(model.lanes)))
    }

    /// Whether a schedule reads whole pieces of panels, or single weights.
    pub(super) fn suits(self, schedule: &Schedule, model: &Model) -> bool {
        let follows = |it: &Operand| it.is_packable && it.along(schedule.vector) != Lanes::Same;
        let (is_along_columns, reduced_lanes) =
            (model.reduced().any(follows), schedule.reduced_lanes);
        match self {
            _ if !is_along_columns && reduced_lanes == 1 => true,
            Self::Columns { axis, turns, .. } => {
                schedule.vector == Some(axis) && reduced_lanes == turns.min(model.lanes)
            }
            Self::Steps { .. } => !is_along_columns || (reduced_lanes > 1 && schedule.group == 1),
        }
    }
}
