//! One thread's use of LLVM: making modules for a machine, optimising them and generating code.

use crate::machine::{Architecture, Machine};
use firnc_base::{Error, Result, ensure, error};
use inkwell::OptimizationLevel;
use inkwell::attributes::AttributeLoc;
use inkwell::context::Context;
use inkwell::module::{FlagBehavior, Module};
use inkwell::passes::PassBuilderOptions;
use inkwell::support::LLVMString;
use inkwell::targets::{RelocMode, Target, TargetMachine, TargetMachineOptions, TargetTriple};
use llvm_sys::LLVMDiagnosticSeverity;
use llvm_sys::core::{
    LLVMContextSetDiagnosticHandler, LLVMDisposeMessage, LLVMGetDiagInfoDescription,
    LLVMGetDiagInfoSeverity,
};
use llvm_sys::prelude::{LLVMContextRef, LLVMDiagnosticInfoRef, LLVMModuleRef};
use llvm_sys::target_machine::LLVMTargetMachineRef;
use std::cell::RefCell;
use std::ffi::{CStr, c_void};

/// Kernels arrive vectorised and unrolled, so this only tidies up and hoists.
pub(crate) const PASSES: &str =
    "function(sroa,early-cse<memssa>,simplifycfg,loop-mssa(licm),early-cse)";

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Output {
    Object,
    Assembly,
    CommentedAssembly,
}

/// Takes bytes and their offset. They come in order, but for patches to an object's headers.
type Sink<'a> = &'a mut dyn FnMut(usize, &[u8]);

unsafe extern "C" {
    fn firnc_generate(
        machine: LLVMTargetMachineRef,
        module: LLVMModuleRef,
        as_assembly: bool,
        sink: *mut c_void,
        write: unsafe extern "C" fn(*mut c_void, u64, *const u8, usize),
    ) -> bool;

    fn firnc_report_stack_slots(context: LLVMContextRef);
}

unsafe extern "C" fn write(sink: *mut c_void, offset: u64, bytes: *const u8, length: usize) {
    // SAFETY: `sink` is the one from `Session::generate`, and `bytes` has `length` bytes.
    unsafe { (*sink.cast::<Sink>())(offset as usize, std::slice::from_raw_parts(bytes, length)) }
}

/// Overwrites or appends, as a file would.
pub(crate) fn put(file: &mut Vec<u8>, offset: usize, bytes: &[u8]) {
    file.resize(file.len().max(offset + bytes.len()), 0);
    file[offset..][..bytes.len()].copy_from_slice(bytes);
}

#[derive(Default)]
struct Diagnostics {
    errors: Vec<String>,
    remarks: Vec<String>,
}

pub(crate) struct Session<'m> {
    pub(crate) context: Context,
    machine: &'m Machine,
    /// The portable machine has none.
    generator: Option<TargetMachine>,
    /// Boxed, since the context points at it.
    diagnostics: Box<RefCell<Diagnostics>>,
}

impl<'m> Session<'m> {
    pub(crate) fn new(machine: &'m Machine) -> Self {
        let (context, diagnostics) = (Context::create(), Box::<RefCell<Diagnostics>>::default());
        let state = (&raw const *diagnostics).cast_mut().cast();
        // SAFETY: the context is dropped before the diagnostics. With no handler, LLVM would end
        // the process at the first error.
        unsafe { LLVMContextSetDiagnosticHandler(context.raw(), Some(record), state) };
        let is_portable = machine.triple.architecture == Architecture::Portable;
        Self {
            context,
            machine,
            generator: (!is_portable).then(|| generator(machine)),
            diagnostics,
        }
    }

    pub(crate) fn new_module(&self, name: &str) -> Module<'_> {
        let module = self.context.create_module(name);
        self.retarget(&module);
        if let Some(abi) = self.machine.abi() {
            module.add_metadata_flag(
                "target-abi",
                FlagBehavior::Error,
                self.context.metadata_string(abi),
            );
        }
        module
    }

    pub(crate) fn retarget(&self, module: &Module) {
        if let Some(generator) = &self.generator {
            module.set_triple(&generator.get_triple());
            module.set_data_layout(&generator.get_target_data().get_data_layout());
        }
    }

    /// Portable IR is left to the optimiser of whoever builds it.
    pub(crate) fn run_passes(&self, module: &Module, passes: &str) -> Result<()> {
        let Some(generator) = &self.generator else { return Ok(()) };
        module.run_passes(passes, generator, PassBuilderOptions::create()).map_err(from_llvm)?;
        self.check()
    }

    /// Asks code generation to report each function's frame to [`Self::frames`].
    pub(crate) fn measure_frames(&self, module: &Module) {
        let report = self.context.create_string_attribute("warn-stack-size", "0");
        module.get_functions().for_each(|f| f.add_attribute(AttributeLoc::Function, report));
        if self.machine.longest_scalable_vector().is_some() {
            // SAFETY: the context is alive.
            unsafe { firnc_report_stack_slots(self.context.raw()) };
        }
    }

    /// Symbols, and bytes that their frames take.
    pub(crate) fn frames(&self) -> Vec<(String, usize)> {
        let remarks = std::mem::take(&mut self.diagnostics.borrow_mut().remarks);
        let bits = self.machine.longest_scalable_vector();
        let frame = |text: &String| fixed_frame(text).or_else(|| scalable_frame(text, bits?));
        remarks.iter().filter_map(frame).collect()
    }

    pub(crate) fn generate(&self, module: &Module, output: Output, mut sink: Sink) -> Result<()> {
        let generator = self.generator()?;
        generator.set_asm_verbosity(output == Output::CommentedAssembly);
        let (machine, module) = (generator.as_mut_ptr(), module.as_mut_ptr());
        // SAFETY: all three outlive the call, and `write` expects a `Sink`.
        let is_supported = unsafe {
            firnc_generate(machine, module, output != Output::Object, (&raw mut sink).cast(), write)
        };
        ensure!(is_supported, "LLVM cannot generate code for `{}`", self.machine.triple());
        self.check()
    }

    pub(crate) fn generate_bytes(&self, module: &Module, output: Output) -> Result<Vec<u8>> {
        let mut file = Vec::new();
        self.generate(module, output, &mut |offset, bytes| put(&mut file, offset, bytes))?;
        Ok(file)
    }

    pub(crate) fn generate_text(&self, module: &Module, output: Output) -> Result<String> {
        Ok(String::from_utf8_lossy_owned(self.generate_bytes(module, output)?))
    }

    fn generator(&self) -> Result<&TargetMachine> {
        self.generator.as_ref().ok_or_else(|| error!("portable code can only be written as IR"))
    }

    /// Fails if LLVM has reported an error.
    pub(crate) fn check(&self) -> Result<()> {
        let errors = std::mem::take(&mut self.diagnostics.borrow_mut().errors);
        ensure!(errors.is_empty(), "{}", errors.join("\n"));
        Ok(())
    }
}

pub(crate) fn from_llvm(message: LLVMString) -> Error {
    Error::new(message.to_string_lossy().trim_end().replacen(": error: ", ": ", 1))
}

fn generator(machine: &Machine) -> TargetMachine {
    let (triple, cpu) = (TargetTriple::create(machine.triple()), machine.least_cpu());
    let options = TargetMachineOptions::new()
        .set_cpu(&cpu.name)
        .set_features(&cpu.features)
        .set_abi(machine.abi().unwrap_or_default())
        .set_level(OptimizationLevel::Default)
        .set_reloc_mode(if machine.triple.hosted { RelocMode::PIC } else { RelocMode::Static });
    let target = Target::from_triple(&triple).expect("the triple was checked");
    target.create_target_machine_from_options(&triple, options).expect("the CPU was checked")
}

extern "C" fn record(info: LLVMDiagnosticInfoRef, state: *mut c_void) {
    // SAFETY: `state` is the one from `Session::new`, and the description is ours to free.
    let (diagnostics, severity, text) = unsafe {
        let description = LLVMGetDiagInfoDescription(info);
        let text = CStr::from_ptr(description).to_string_lossy().into_owned();
        LLVMDisposeMessage(description);
        (&*state.cast::<RefCell<Diagnostics>>(), LLVMGetDiagInfoSeverity(info), text)
    };
    let mut diagnostics = diagnostics.borrow_mut();
    match severity {
        LLVMDiagnosticSeverity::LLVMDSError => diagnostics.errors.push(text),
        _ => diagnostics.remarks.push(text),
    }
}

/// Reads "stack frame size (N) exceeds limit (0) in function 'F'".
fn fixed_frame(warning: &str) -> Option<(String, usize)> {
    let (bytes, rest) = warning.split_once("stack frame size (")?.1.split_once(')')?;
    Some((rest.split('\'').nth(1)?.to_string(), bytes.parse().ok()?))
}

/// Reads "Function: F" and a line for each slot, such as "Offset: [SP-8], ..., Size: vscale x 16".
/// `vscale` is the length of a vector register in units of 64 bits.
fn scalable_frame(remark: &str, vector_bits: usize) -> Option<(String, usize)> {
    const ALIGNMENT: usize = 16;
    let mut lines = remark.split_once("Function: ")?.1.lines();
    let function = lines.next()?.to_string();
    let sizes =
        lines.filter_map(|line| line.split_once("Size: vscale x ")?.1.parse::<usize>().ok());
    let bytes = sizes.sum::<usize>().next_multiple_of(ALIGNMENT) * (vector_bits / 64);
    (bytes > 0).then_some((function, bytes))
}
