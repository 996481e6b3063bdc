//! Loop IR compiled, loaded into this process and run.

mod arithmetic;
mod execution;
mod linking;
mod machines;
mod math;
mod objects;
mod support;
