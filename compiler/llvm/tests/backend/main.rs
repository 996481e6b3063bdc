//! Loop IR compiled, loaded into this process and run.

mod math;
mod support;
