//! The thread pool of the generated header, seen from Rust.

use firnc_abi::Executor;
use firnc_base::{Result, error};
use std::ffi::c_void;
use std::ptr::NonNull;

unsafe extern "C" {
    safe fn firnc_pool_new(workers: usize) -> Option<NonNull<c_void>>;
    fn firnc_pool_executor(pool: NonNull<c_void>) -> *const Executor;
    fn firnc_pool_end_run(pool: NonNull<c_void>);
    fn firnc_pool_delete(pool: NonNull<c_void>);
}

pub(super) struct Pool(NonNull<c_void>);

impl Pool {
    pub(super) fn new(workers: usize) -> Result<Self> {
        firnc_pool_new(workers).map(Self).ok_or_else(|| error!("cannot start {workers} threads"))
    }

    /// Lends the threads for one run.
    pub(super) fn lend<T>(&mut self, run: impl FnOnce(*const Executor) -> T) -> T {
        // SAFETY: the pool lives until `drop`, and `&mut` keeps runs apart.
        unsafe {
            let outcome = run(firnc_pool_executor(self.0));
            firnc_pool_end_run(self.0);
            outcome
        }
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        // SAFETY: the pointer came from `firnc_pool_new`, and is not used again.
        unsafe { firnc_pool_delete(self.0) }
    }
}
