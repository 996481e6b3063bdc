//! Chooses each nest's schedule, by trying all that fit in the registers against a model of the
//! core. So a new CPU is new numbers and no new code.

mod ahead;
mod assign;
mod cost;
mod packing;
mod request;
mod search;
mod short_rows;
mod sparse_rows;
mod text;
mod unroll;
mod zeros;

pub(crate) use assign::{assign, estimate};
pub use text::Schedules;
pub(crate) use text::describe;
