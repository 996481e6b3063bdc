//! The C types that firnc's objects and headers agree on. cbindgen writes them into every header,
//! so the two cannot drift apart.

use std::ffi::c_void;

/// Everything below, as C99 that is also C++. It needs `<stddef.h>` and `<stdint.h>`.
pub const C_DECLARATIONS: &str = include_str!(concat!(env!("OUT_DIR"), "/abi.h"));

/// The alignment that scratch memory must have, in bytes.
pub const SCRATCH_ALIGNMENT: usize = 64;

/// How a run ended.
#[repr(i32)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    Ok = 0,
    /// The model was compiled for features that this CPU lacks. Nothing was run.
    UnsupportedCpu = 1,
    /// A custom call failed. Its message is a C string at the start of the scratch memory.
    CustomCallFailed = 2,
}

/// Does the tasks `begin..end` of a parallel loop, using the scratch memory of `worker`.
pub type Task = unsafe extern "C" fn(context: *mut c_void, begin: usize, end: usize, worker: usize);

/// Lends threads to a model. The model itself starts none.
#[repr(C)]
pub struct Executor {
    /// Calls `task` on ranges that cover `0..count` once, and returns when all have finished.
    /// Calls that run at the same time must have different workers, numbered from zero.
    pub parallel_for:
        unsafe extern "C" fn(state: *mut c_void, task: Task, context: *mut c_void, count: usize),
    /// Passed to `parallel_for`.
    pub state: *mut c_void,
}

/// Runs a model. Arguments and results need only their element's alignment, and results overlap
/// nothing. `scratch` holds the model's scratch bytes, and its worker bytes again for each worker
/// after the first. `executor` may be null.
pub type Entry = unsafe extern "C" fn(
    arguments: *const *const c_void,
    results: *const *mut c_void,
    scratch: *mut c_void,
    executor: *const Executor,
) -> Status;
