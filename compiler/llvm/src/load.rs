//! Loads an object into this process, so that what is run here is the very code that is shipped.

use crate::registry::initialize;
use firnc_base::{Error, Result, error};
use inkwell::support::{load_visible_symbols, search_for_address_of_symbol};
use llvm_sys::core::LLVMCreateMemoryBufferWithMemoryRangeCopy;
use llvm_sys::error::{
    LLVMConsumeError, LLVMDisposeErrorMessage, LLVMErrorRef, LLVMGetErrorMessage,
};
use llvm_sys::orc2::lljit::{
    LLVMOrcCreateLLJIT, LLVMOrcDisposeLLJIT, LLVMOrcLLJITAddObjectFile,
    LLVMOrcLLJITGetMainJITDylib, LLVMOrcLLJITLookup, LLVMOrcLLJITRef,
};
use object::{Architecture, BinaryFormat, Object, ObjectSymbol};
use std::ffi::{CStr, CString, c_void};
use std::ptr::null_mut;

const HOST_ARCHITECTURE: Architecture = cfg_select! {
    target_arch = "x86_64" => Architecture::X86_64,
    target_arch = "aarch64" => Architecture::Aarch64,
    target_arch = "riscv64" => Architecture::Riscv64,
    _ => Architecture::Arm,
};

/// An object in executable memory. Its addresses are good until it is dropped.
pub struct Loaded {
    linker: LLVMOrcLLJITRef,
    symbols: Vec<String>,
}

// SAFETY: LLVM's run-time linker may be used from any thread.
unsafe impl Send for Loaded {}
// SAFETY: as above.
unsafe impl Sync for Loaded {}

impl Loaded {
    /// Fails unless the object is for this machine.
    pub fn new(object: &[u8]) -> Result<Self> {
        initialize();
        let symbols = exports(object)?;
        let mut linker = null_mut();
        // SAFETY: a null builder asks for the defaults.
        check(unsafe { LLVMOrcCreateLLJIT(&mut linker, null_mut()) })?;
        let loaded = Self { linker, symbols };
        // SAFETY: the linker takes over the copy.
        check(unsafe {
            let (bytes, name) = (object.as_ptr().cast(), c"model".as_ptr());
            let copy = LLVMCreateMemoryBufferWithMemoryRangeCopy(bytes, object.len(), name);
            LLVMOrcLLJITAddObjectFile(linker, LLVMOrcLLJITGetMainJITDylib(linker), copy)
        })?;
        Ok(loaded)
    }

    /// The names that it exports.
    pub fn symbols(&self) -> &[String] {
        &self.symbols
    }

    pub fn address(&self, name: &str) -> Result<*const c_void> {
        let (name, mut address) = (CString::new(name).map_err(Error::new)?, 0);
        // SAFETY: the linker is alive.
        check(unsafe { LLVMOrcLLJITLookup(self.linker, &mut address, name.as_ptr()) })?;
        Ok(address as *const c_void)
    }

    /// Calling it is sound only if the symbol is an entry, and `self` is still there.
    pub fn entry(&self, name: &str) -> Result<firnc_abi::Entry> {
        // SAFETY: the address is not null, and the type is of a function that is unsafe to call.
        Ok(unsafe { std::mem::transmute::<*const c_void, firnc_abi::Entry>(self.address(name)?) })
    }
}

impl Drop for Loaded {
    fn drop(&mut self) {
        // SAFETY: the linker is alive, and is not used again.
        unsafe { LLVMConsumeError(LLVMOrcDisposeLLJIT(self.linker)) };
    }
}

/// Fails if the object needs a symbol that this process does not have.
fn exports(object: &[u8]) -> Result<Vec<String>> {
    let file = object::File::parse(object).map_err(|e| error!("not an object file: {e}"))?;
    let (architecture, format) = (file.architecture(), file.format());
    if (architecture, format) != (HOST_ARCHITECTURE, BinaryFormat::native_object()) {
        let kind = format!("{architecture:?} in {format:?} format").to_lowercase();
        let error = error!("this machine cannot run the code, which is {kind}");
        return Err(error.help("leave out the target triple to run it here"));
    }
    let prefix = if format == BinaryFormat::MachO { "_" } else { "" };
    load_visible_symbols();
    let mut exports = Vec::new();
    for symbol in file.symbols().filter(|symbol| symbol.is_global()) {
        let name = symbol.name().map_err(Error::new)?;
        let name = name.trim_prefix(prefix);
        if !symbol.is_undefined() {
            exports.push(name.to_string());
        } else if name != "_GLOBAL_OFFSET_TABLE_" && search_for_address_of_symbol(name).is_none() {
            let error = error!("the model calls `{name}`, which nothing here defines");
            return Err(error.help(format!("give its code with `--custom_kernel={name}=FILE`")));
        }
    }
    Ok(exports)
}

fn check(error: LLVMErrorRef) -> Result<()> {
    if error.is_null() {
        return Ok(());
    }
    // SAFETY: getting the message consumes the error, and the message is ours to free.
    unsafe {
        let message = LLVMGetErrorMessage(error);
        let error = error!("cannot load the object: {}", CStr::from_ptr(message).to_string_lossy());
        LLVMDisposeErrorMessage(message);
        Err(error)
    }
}
