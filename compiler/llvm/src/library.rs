//! LLVM IR that users give: kernels to link in, and whole programs to compile.

use crate::layout::{Guest, Layout, Memory};
use crate::machine::{Machine, Triple};
use crate::session::{Output, Session, from_llvm};
use firnc_base::{Context, Result, ensure};
use inkwell::GlobalVisibility;
use inkwell::memory_buffer::MemoryBuffer;
use inkwell::module::{Linkage, Module};
use inkwell::values::{BasicValueEnum, FunctionValue, GlobalValue};
use std::collections::BTreeMap;

/// The contents of a `.ll` or `.bc` file.
#[derive(Clone, Debug)]
pub struct Library {
    /// For messages.
    pub name: String,
    pub bytes: Vec<u8>,
    pub(crate) guest: Option<Guest>,
}

impl Memory {
    /// Enough for whichever of an entry's versions runs, once `libraries` are linked in.
    pub fn of(versions: &[firnc_loops::Module], libraries: &[Library]) -> Self {
        let each = versions.iter().map(|module| Layout::new(module, guests(libraries)).memory());
        each.fold(Self::default(), Self::max)
    }
}

pub(crate) fn description_symbol(entry: &str) -> String {
    format!("{entry}_description")
}

pub(crate) fn guests(libraries: &[Library]) -> Vec<Guest> {
    libraries.iter().filter_map(|library| library.guest.clone()).collect()
}

/// Compiles a whole program, such as a dump, to an object.
pub fn compile_ir(machine: &Machine, program: &Library) -> Result<Vec<u8>> {
    let session = Session::new(machine);
    let module = program.parse(&session, machine)?;
    session.generate_bytes(&module, Output::Object).at(|| &program.name)
}

impl Library {
    pub fn new(name: String, bytes: Vec<u8>) -> Self {
        Self { name, bytes, guest: None }
    }

    /// The functions that it exports, and how many parameters each has.
    pub fn functions(&self, machine: &Machine) -> Result<BTreeMap<String, usize>> {
        let session = Session::new(machine);
        let module = self.parse(&session, machine)?;
        let entry = |f: FunctionValue| (name(f.as_global_value()), f.count_params() as usize);
        Ok(exported_functions(&module).map(entry).collect())
    }

    /// The description of its entry, if it is a whole program of firnc's.
    pub fn description(&self, machine: &Machine) -> Result<Option<String>> {
        let session = Session::new(machine);
        let module = self.parse(&session, machine)?;
        Ok(exported_functions(&module).find_map(|entry| {
            let symbol = description_symbol(&name(entry.as_global_value()));
            let BasicValueEnum::ArrayValue(text) = module.get_global(&symbol)?.get_initializer()?
            else {
                return None;
            };
            Some(String::from_utf8_lossy(text.as_const_string()?.strip_suffix(&[0])?).into_owned())
        }))
    }

    /// Turns a whole program into the custom call `symbol`, which takes a status. `entry` has
    /// so many `results`, and needs `memory`.
    pub fn behind_custom_call(
        &self,
        machine: &Machine,
        entry: &str,
        results: usize,
        memory: Memory,
        symbol: &str,
    ) -> Result<Self> {
        let session = Session::new(machine);
        let module = self.parse(&session, machine)?;
        // Every extracted kernel has the same names.
        let defined = globals(&module).filter(|global| !global.is_declaration());
        for global in defined.filter(|&global| !name(global).starts_with("llvm.")) {
            global.set_name(&format!("{symbol}.{}", name(global)));
        }
        let guest = Guest::new(symbol, memory);
        let adapter = include_str!("adapter.ll")
            .replace("$SYMBOL", symbol)
            .replace("$ENTRY", entry)
            .replace("$HAS_ONE_RESULT", &(results == 1).to_string())
            .replace("$SHARED_BYTES", &guest.shared_bytes.to_string())
            .replace("$SIZE", &format!("i{}", 8 * machine.triple.pointer_bytes()));
        let adapter = Self::new(self.name.clone(), adapter.into());
        module.link_in_module(adapter.parse(&session, machine)?).map_err(from_llvm)?;
        Ok(Self {
            bytes: module.print_to_string().to_bytes().into(),
            guest: Some(guest),
            ..adapter
        })
    }

    fn parse<'c>(&self, session: &'c Session, machine: &Machine) -> Result<Module<'c>> {
        let bytes = self.bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&self.bytes);
        let buffer = MemoryBuffer::create_from_memory_range_copy(bytes, &self.name);
        let module = session.context.create_module_from_ir(buffer).map_err(from_llvm)?;
        module.verify().map_err(from_llvm).at(|| &self.name)?;
        let triple = module.get_triple().as_str().to_string_lossy().into_owned();
        ensure!(
            triple.is_empty()
                || Triple::parse(&triple)
                    .is_ok_and(|t| t.architecture == machine.triple.architecture),
            "{}: this is code for `{triple}`, but the target is {}",
            self.name,
            match machine.triple() {
                "" => "portable IR".into(),
                target => format!("`{target}`"),
            }
        );
        session.retarget(&module);
        Ok(module)
    }

    /// Links it into `program`, and returns the names that it defines.
    fn link<'c>(
        &self,
        session: &'c Session,
        machine: &Machine,
        program: &Module<'c>,
    ) -> Result<Vec<String>> {
        let module = self.parse(session, machine)?;
        for function in exported_functions(&module) {
            let name = function.get_name().to_string_lossy();
            let called = program.get_function(&name).map_or(function.get_type(), |f| f.get_type());
            ensure!(
                called == function.get_type(),
                "{}: `{name}` is defined as `{}`, but is called as `{}`",
                self.name,
                function.get_type().print_to_string().to_string_lossy(),
                called.print_to_string().to_string_lossy()
            );
        }
        // It was not written in vectors, as our own kernels were.
        session.run_passes(&module, "default<O2>")?;
        let defined = globals(&module).filter(|global| !global.is_declaration());
        let names = defined.map(name).filter(|name| !name.starts_with("llvm.")).collect();
        program.link_in_module(module).map_err(from_llvm).at(|| &self.name)?;
        session.check().at(|| &self.name)?;
        Ok(names)
    }
}

/// Links `libraries` into `program`, which goes on exporting only its own names.
pub(crate) fn link<'c>(
    session: &'c Session,
    machine: &Machine,
    libraries: &[Library],
    program: &Module<'c>,
) -> Result<()> {
    let mut theirs = Vec::new();
    for library in libraries {
        theirs.extend(library.link(session, machine, program)?);
    }
    for global in globals(program).filter(|&global| theirs.contains(&name(global))) {
        global.set_visibility(GlobalVisibility::Default);
        global.set_linkage(Linkage::Internal);
    }
    Ok(())
}

fn exported_functions<'c>(
    module: &Module<'c>,
) -> impl Iterator<Item = FunctionValue<'c>> + use<'c> {
    let is_local =
        |f: &FunctionValue| matches!(f.get_linkage(), Linkage::Internal | Linkage::Private);
    module.get_functions().filter(move |f| f.count_basic_blocks() > 0 && !is_local(f))
}

fn globals<'c>(module: &Module<'c>) -> impl Iterator<Item = GlobalValue<'c>> + use<'c> {
    module.get_functions().map(|function| function.as_global_value()).chain(module.get_globals())
}

fn name(global: GlobalValue) -> String {
    global.get_name().to_string_lossy().into_owned()
}
