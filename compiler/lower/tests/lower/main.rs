//! Generated code against the reference interpreter, and the shape of what is generated.

mod bytes;
mod check;
mod contractions;
mod control_flow;
mod fusion;
mod movement;
mod ordering;
mod pairs;
mod schedules;
mod tables;
mod tiles;
mod turns;
mod zeros;
