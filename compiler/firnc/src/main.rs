//! The `firnc` command.

use mimalloc::MiMalloc;
use std::alloc::{GlobalAlloc, Layout};

fn main() -> std::process::ExitCode {
    // Freed weights go back to the system at once, which keeps the peak down.
    mimalloc::option_set(mimalloc::sys::mi_option_purge_delay, 0);
    firnc::cli::main_with(|_| Ok(()))
}

/// mimalloc, since glibc's heap scatters a large graph until time grows faster than its size.
/// Running out of memory is an ordinary error rather than an abort.
struct Allocator;

#[global_allocator]
static ALLOCATOR: Allocator = Allocator;

fn or_exit(memory: *mut u8, bytes: usize) -> *mut u8 {
    if memory.is_null() {
        eprintln!("error: out of memory: there is no room for {bytes} more bytes");
        std::process::exit(1);
    }
    memory
}

// SAFETY: every call goes to mimalloc as it is.
unsafe impl GlobalAlloc for Allocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promises are the same.
        or_exit(unsafe { MiMalloc.alloc(layout) }, layout.size())
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promises are the same.
        or_exit(unsafe { MiMalloc.alloc_zeroed(layout) }, layout.size())
    }

    unsafe fn realloc(&self, memory: *mut u8, layout: Layout, bytes: usize) -> *mut u8 {
        // SAFETY: the caller's promises are the same.
        or_exit(unsafe { MiMalloc.realloc(memory, layout, bytes) }, bytes)
    }

    unsafe fn dealloc(&self, memory: *mut u8, layout: Layout) {
        // SAFETY: the caller's promises are the same.
        unsafe { MiMalloc.dealloc(memory, layout) }
    }
}
