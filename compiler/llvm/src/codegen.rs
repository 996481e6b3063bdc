//! From a program to an object file.
//!
//! Code generation is most of the compiler's time, so batches of kernels become assembly on several
//! cores, and the main unit takes that text in. The batches depend on the program alone, so the
//! object is the same however many cores there are.

use crate::emit::Unit;
use crate::library;
use crate::machine::Architecture;
use crate::object::Object;
use crate::program::Program;
use crate::session::{Output, PASSES, Session};
use crate::version::{Placement, Version, owner};
use crate::weights;
use firnc_base::{Error, Result};
use inkwell::module::{Linkage, Module};
use inkwell::values::BasicValueEnum;
use rayon::prelude::*;
use regex::Regex;
use rustc_hash::FxHashMap;

/// Loop IR instructions in a batch: enough to repay the few milliseconds that a unit costs.
const BATCH_SIZE: usize = 1500;
/// Each thread adds up to about 15 MiB to the compiler's peak memory.
const MOST_THREADS: usize = 4;
/// LLVM expects as much as a main thread has.
const THREAD_STACK_BYTES: usize = 8 << 20;
/// What a frame can take beyond its reported size: a return address, and alignment.
const FRAME_SLACK: usize = 72;
/// What the innermost function may use below the stack pointer, on 64-bit targets.
const RED_ZONE: usize = 128;

/// A version, and a function of it.
type Kernel<'a> = (&'a Version, usize);
type Frames = Vec<(String, usize)>;

impl Program {
    pub fn object(&self) -> Result<Object> {
        let batches = self.batches();
        let compiled = in_parallel(&batches, |number, batch| self.compile_batch(number, batch))?;
        let (texts, mut frames): (Vec<_>, Vec<_>) = compiled.into_iter().unzip();

        let session = Session::new(&self.machine);
        let module = self.main_unit(&session, !batches.is_empty())?;
        self.optimize(&session, &module)?;
        self.define_weights(&module, || self.placeholder(&session));
        module.set_inline_assembly(&texts.concat());
        drop(texts);
        session.measure_frames(&module);
        let mut object = Object::new(self.weights.clone());
        session.generate(&module, Output::Object, &mut |at, bytes| object.receive(at, bytes))?;
        frames.push(session.frames());
        object.stack_bytes = self.stack_bytes(&frames.concat());
        Ok(object)
    }

    /// With `is_split`, it leaves out the kernels that are in batches.
    pub(crate) fn main_unit<'c>(&self, session: &'c Session, is_split: bool) -> Result<Module<'c>> {
        let module = session.new_module(self.name());
        let unit = Unit::new(self, &session.context, &module);
        unit.define_program(|placement| is_split && placement == Placement::Anywhere);
        if is_split && self.weights.bytes() > 0 {
            unit.weights();
        }
        debug_assert_eq!(module.verify().map_err(|error| error.to_string()), Ok(()));
        library::link(session, &self.machine, &self.libraries, &module)?;
        Ok(module)
    }

    pub(crate) fn optimize(&self, session: &Session, main_unit: &Module) -> Result<()> {
        let inline =
            if self.libraries.is_empty() { "always-inline" } else { "cgscc(inline),globaldce" };
        session.run_passes(main_unit, &format!("{inline},{PASSES}"))
    }

    /// Gives the weights their bytes, in a way that stops code generation from reading them.
    pub(crate) fn define_weights<'c>(
        &self,
        module: &Module<'c>,
        bytes: impl FnOnce() -> BasicValueEnum<'c>,
    ) {
        let symbol = self.weights_symbol();
        let Some(declared) = module.get_global(&symbol) else { return };
        let bytes = bytes();
        let defined = module.add_global(bytes.get_type(), None, "");
        declared.as_pointer_value().replace_all_uses_with(defined.as_pointer_value());
        // SAFETY: nothing uses it any more.
        unsafe { declared.delete() };
        defined.set_name(&symbol);
        defined.set_initializer(&bytes);
        defined.set_constant(true);
        defined.set_externally_initialized(true);
        defined.set_alignment(weights::ALIGNMENT as u32);
        defined.set_linkage(Linkage::Internal);
    }

    fn placeholder<'c>(&self, Session { context, .. }: &'c Session) -> BasicValueEnum<'c> {
        let rest = self.weights.bytes() - weights::MARKER.len();
        let zeros = context.i8_type().array_type(rest as u32).const_zero();
        let marker = context.const_string(weights::MARKER, false);
        context.const_struct(&[marker.into(), zeros.into()], true).into()
    }

    /// None, where one unit does it all.
    fn batches(&self) -> Vec<Vec<Kernel<'_>>> {
        // Elsewhere, units' assembly has directives that clash.
        let architecture = self.machine.triple.architecture;
        let can_join = matches!(architecture, Architecture::X86_64 | Architecture::AArch64);
        let kernels = (self.versions().filter(|_| can_join))
            .flat_map(|version| (0..version.symbols.len()).map(move |index| (version, index)))
            .filter(|&(version, index)| version.placements[index] == Placement::Anywhere);
        let mut batches = vec![Vec::new()];
        let mut filled = 0;
        for (version, index) in kernels {
            if filled >= BATCH_SIZE {
                batches.push(Vec::new());
                filled = 0;
            }
            batches.last_mut().expect("there is a batch").push((version, index));
            filled += version.module.functions[index].body.size();
        }
        if batches.len() > 1 { batches } else { Vec::new() }
    }

    fn compile_batch(&self, number: usize, batch: &[Kernel]) -> Result<(String, Frames)> {
        let session = Session::new(&self.machine);
        let module = self.kernel_unit(&session, batch)?;
        session.measure_frames(&module);
        let assembly = session.generate_text(&module, Output::Assembly)?;
        Ok((
            with_own_labels(&assembly, &self.machine.triple.object_format, number),
            session.frames(),
        ))
    }

    /// An optimised unit of only these functions.
    pub(crate) fn kernel_unit<'c>(
        &self,
        session: &'c Session,
        kernels: &[Kernel],
    ) -> Result<Module<'c>> {
        let module = session.new_module(self.name());
        let unit = Unit::new(self, &session.context, &module);
        kernels.iter().for_each(|&(version, index)| unit.define(version, index));
        debug_assert_eq!(module.verify().map_err(|error| error.to_string()), Ok(()));
        session.run_passes(&module, PASSES)?;
        Ok(module)
    }

    fn stack_bytes(&self, frames: &Frames) -> usize {
        let mut owned = FxHashMap::default();
        for (symbol, bytes) in frames {
            *owned.entry(owner(symbol)).or_default() += bytes + FRAME_SLACK;
        }
        let deepest = self.exports.iter().flat_map(|export| {
            let own = owned.get(export.name.as_str()).copied().unwrap_or(0);
            export.versions.iter().map(|version| version.stack_bytes(&owned)).max().map(|v| v + own)
        });
        let red_zone = if self.machine.triple.pointer_bytes() == 8 { RED_ZONE } else { 0 };
        deepest.max().unwrap_or(0) + FRAME_SLACK + red_zone
    }
}

/// Gives each item and its position to `work`, and returns the results in order.
pub(crate) fn in_parallel<T: Sync, R: Send>(
    items: &[T],
    work: impl Fn(usize, &T) -> Result<R> + Sync,
) -> Result<Vec<R>> {
    if items.is_empty() {
        return Ok(Vec::new());
    }
    let threads = rayon::current_num_threads().min(MOST_THREADS);
    let pool = rayon::ThreadPoolBuilder::new()
        .num_threads(threads)
        .stack_size(THREAD_STACK_BYTES)
        .build()
        .map_err(Error::new)?;
    let items = items.par_iter().with_max_len(1).enumerate();
    pool.install(|| items.map(|(position, item)| work(position, item)).collect())
}

/// Every unit numbers its labels from zero, so `.LBB0_1` becomes `.L<unit>_BB0_1`.
fn with_own_labels(assembly: &str, object_format: &str, unit: usize) -> String {
    let starts = match object_format {
        "macho" => "L|lCPI",
        // MSVC's constants are named after their bits.
        _ => r"\.L|__(?:real|[xyz]mm)@",
    };
    let label = Regex::new(&format!(r"[^0-9A-Za-z_.](?:{starts})")).expect("the pattern is valid");
    let text = label.replace_all(assembly, format!("${{0}}{unit}_"));
    // The main unit gives COFF's mark of the object's features its value.
    text.split_inclusive('\n')
        .filter(|line| !(line.contains("@feat.00") && line.contains('=')))
        .collect()
}
