//! LLVM's state that belongs to the whole process.

use inkwell::targets::{InitializationConfig, Target};
use llvm_sys::support::LLVMParseCommandLineOptions;
use std::sync::Once;

/// Registers LLVM's code generators. Any thread may call it, any number of times.
pub(crate) fn initialize() {
    static ONCE: Once = Once::new();
    ONCE.call_once(|| {
        let config = InitializationConfig::default();
        Target::initialize_aarch64(&config);
        Target::initialize_arm(&config);
        Target::initialize_riscv(&config);
        Target::initialize_webassembly(&config);
        Target::initialize_x86(&config);
        // Loops step their own pointers; see emit/control.rs.
        let options = [c"firnc".as_ptr(), c"-disable-lsr".as_ptr()];
        // SAFETY: they are C strings, and no thread uses LLVM's code generators yet.
        unsafe {
            LLVMParseCommandLineOptions(options.len() as i32, options.as_ptr(), c"".as_ptr())
        };
    });
}
