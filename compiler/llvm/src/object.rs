//! From a program to an object file.
//!
//! Code generation is most of the compiler's time, so batches of kernels become assembly on all
//! cores, and the main unit takes that text in. The batches depend on the program alone, so the
//! object is the same however many cores there are.

use crate::emit::Unit;
use crate::library;
use crate::machine::Architecture;
use crate::program::Program;
use crate::session::{Output, PASSES, Session, put};
use crate::version::{Placement, Version, owner};
use crate::weights::{self, WeightBlock};
use firnc_base::Result;
use inkwell::module::{Linkage, Module};
use inkwell::values::BasicValueEnum;
use memchr::memmem;
use rayon::prelude::*;
use rustc_hash::FxHashMap;
use std::io::{self, Write};

/// Loop IR instructions in a batch: enough to repay the few milliseconds that a unit costs.
const BATCH_SIZE: usize = 1500;
/// What a frame can take beyond its reported size: a return address, and alignment.
const FRAME_SLACK: usize = 72;
/// What the innermost function may use below the stack pointer, on 64-bit targets.
const RED_ZONE: usize = 128;

/// An object file. It holds no copy of the weights, but writes them from where they are.
pub struct Object {
    before: Vec<u8>,
    weights: WeightBlock,
    /// `None` if there is no placeholder, since the code uses no constant.
    after: Option<Vec<u8>>,
    /// The most stack that a call takes, not counting the executor's and outside functions' own,
    /// nor spilled vector registers on RISC-V, whose size the CPU decides.
    pub stack_bytes: usize,
}

impl Object {
    pub fn write_to(&self, out: &mut dyn Write) -> io::Result<()> {
        out.write_all(&self.before)?;
        let Some(after) = &self.after else { return Ok(()) };
        self.weights.write(out)?;
        out.write_all(after)
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        let rest = self.after.as_ref().map_or(0, |after| self.weights.bytes() + after.len());
        let mut bytes = Vec::with_capacity(self.before.len() + rest);
        self.write_to(&mut bytes).expect("a vector takes any bytes");
        bytes
    }

    /// Keeps what LLVM writes, unless it is part of the placeholder.
    fn receive(&mut self, offset: usize, bytes: &[u8]) {
        let is_patch = offset < self.before.len();
        match &mut self.after {
            _ if is_patch => put(&mut self.before, offset, bytes),
            Some(after) => {
                let start = self.before.len() + self.weights.bytes();
                if let Some(kept) = bytes.get(start.saturating_sub(offset)..) {
                    put(after, offset.saturating_sub(start), kept);
                }
            }
            None => {
                self.before.extend(bytes);
                let searched = offset.saturating_sub(weights::MARKER.len());
                if let Some(found) = memmem::find(&self.before[searched..], weights::MARKER) {
                    let from_marker = self.before.split_off(searched + found);
                    self.after = Some(Vec::new());
                    self.receive(searched + found, &from_marker);
                }
            }
        }
    }
}

/// A version, and a function of it.
type Kernel<'a> = (&'a Version, usize);
type Frames = Vec<(String, usize)>;

impl Program {
    pub fn object(&self) -> Result<Object> {
        let batches = self.batches();
        let compiled =
            batches.par_iter().enumerate().map(|(n, batch)| self.compile_batch(n, batch));
        let (texts, mut frames): (Vec<_>, Vec<_>) = compiled.collect::<Result<_>>()?;

        let session = Session::new(&self.machine);
        let module = self.main_unit(&session, !batches.is_empty())?;
        self.optimize(&session, &module)?;
        self.define_weights(&module, || self.placeholder(&session));
        module.set_inline_assembly(&texts.concat());
        drop(texts);
        session.measure_frames(&module);
        let weights = self.weights.clone();
        let mut object = Object { before: Vec::new(), weights, after: None, stack_bytes: 0 };
        session.generate(&module, Output::Object, &mut |at, bytes| object.receive(at, bytes))?;
        frames.push(session.frames());
        Ok(Object { stack_bytes: self.stack_bytes(&frames.concat()), ..object })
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
        let inline = if self.libraries.is_empty() { "always-inline" } else { "cgscc(inline)" };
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
        // Elsewhere, units' assembly has labels and directives that clash.
        let triple = &self.machine.triple;
        let can_join = triple.object_format == "elf"
            && matches!(triple.architecture, Architecture::X86_64 | Architecture::AArch64);
        let kernels = (self.versions().filter(|_| can_join))
            .flat_map(|version| (0..version.symbols.len()).map(move |index| (version, index)))
            .filter(|&(version, index)| version.placements[index] == Placement::Anywhere)
            .map(|(version, index)| {
                (version.module.functions[index].body.size(), (version, index))
            });
        let mut batches = vec![Vec::new()];
        let mut filled = 0;
        for (size, kernel) in kernels {
            if filled >= BATCH_SIZE {
                batches.push(Vec::new());
                filled = 0;
            }
            batches.last_mut().expect("there is a batch").push(kernel);
            filled += size;
        }
        if batches.len() > 1 { batches } else { Vec::new() }
    }

    fn compile_batch(&self, number: usize, batch: &[Kernel]) -> Result<(String, Frames)> {
        let session = Session::new(&self.machine);
        let module = self.kernel_unit(&session, batch)?;
        session.measure_frames(&module);
        Ok((
            with_own_labels(&session.generate_text(&module, Output::Assembly)?, number),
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

/// Every unit numbers its labels from zero, so `.LBB0_1` becomes `.L<unit>BB0_1`.
fn with_own_labels(assembly: &str, unit: usize) -> String {
    let mut pieces = assembly.split(".L");
    let mut text = pieces.next().unwrap_or_default().to_string();
    let label = format!(".L{unit}");
    for piece in pieces {
        let is_inside_name = text.ends_with(|c: char| c.is_ascii_alphanumeric() || c == '_');
        text += if is_inside_name { ".L" } else { &label };
        text += piece;
    }
    text
}
