//! Loop IR compiled, loaded into this process and run.

mod machines;
mod math;
mod objects;
mod support;
