//! Chooses each nest's schedule, by trying all that fit in the registers against a model of the
//! core. So a new CPU is new numbers and no new code.

mod ahead;
mod assign;
mod cost;
mod estimate;
mod packing;
mod request;
mod search;
mod short_rows;
mod sparse_rows;
mod text;
mod unroll;
mod zeros;

pub(crate) use assign::assign;
pub(crate) use estimate::Estimator;
pub use text::Schedules;
pub(crate) use text::describe;
