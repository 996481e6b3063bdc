//! The architecture, operating system and object format.

use super::{TESTED_TARGETS, catalog::Catalog};
use firnc_base::{Error, Result, error};
use inkwell::targets::{TargetMachine, TargetTriple};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Architecture {
    X86_64,
    AArch64,
    Arm,
    RiscV64,
    Wasm32,
    /// Any with 64-bit pointers. Only IR can be written for it.
    Portable,
}

impl Architecture {
    /// The intrinsic for a clock that a program may read, if there is one.
    pub(crate) fn clock(self) -> Option<&'static str> {
        match self {
            Self::X86_64 | Self::AArch64 | Self::Portable => Some("llvm.readcyclecounter"),
            Self::RiscV64 => Some("llvm.readsteadycounter"),
            Self::Arm | Self::Wasm32 => None,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Triple {
    /// Normalised, since LLVM silently takes `armv7-linux-gnueabihf` for the soft-float ABI.
    pub(crate) name: String,
    pub(crate) architecture: Architecture,
    /// `elf`, `coff`, `macho` or `wasm`.
    pub(crate) object_format: String,
    /// Whether there is an operating system, with threads and shared libraries.
    pub(crate) hosted: bool,
}

impl Triple {
    pub(super) fn host() -> String {
        normalize(&TargetMachine::get_default_triple())
    }

    pub(super) fn portable() -> Self {
        let architecture = Architecture::Portable;
        Self { name: String::new(), architecture, object_format: String::new(), hosted: true }
    }

    pub(crate) fn parse(text: &str) -> Result<Self> {
        if !text.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c)) {
            return Err(unknown(text));
        }
        let name = normalize(&TargetTriple::create(text));
        let catalog = Catalog::read(&name, "", "");
        let architecture = match catalog.architecture.as_str() {
            "x86_64" if !name.ends_with("x32") => Architecture::X86_64,
            "aarch64" if !name.ends_with("ilp32") => Architecture::AArch64,
            "arm" | "thumb" => Architecture::Arm,
            "riscv64" => Architecture::RiscV64,
            "wasm32" => Architecture::Wasm32,
            _ => return Err(unknown(text)),
        };
        if is_misspelt(&catalog) {
            return Err(unknown(text));
        }
        let has_system = catalog.unknown_system.is_none() || name.contains("android");
        let hosted = has_system && architecture != Architecture::Wasm32;
        Ok(Self { name, architecture, object_format: catalog.object_format, hosted })
    }

    pub(crate) fn pointer_bytes(&self) -> usize {
        if matches!(self.architecture, Architecture::Arm | Architecture::Wasm32) { 4 } else { 8 }
    }
}

fn normalize(triple: &TargetTriple) -> String {
    TargetMachine::normalize_triple(triple).as_str().to_string_lossy().into_owned()
}

/// Vendors are many and mean little, but a misspelt system is taken for one.
fn is_misspelt(catalog: &Catalog) -> bool {
    let odd = |part: &Option<String>| {
        part.as_deref().is_some_and(|name| !["", "none", "unknown", "elf", "macho"].contains(&name))
    };
    odd(&catalog.unknown_system)
        || odd(&catalog.unknown_environment)
        || (catalog.unknown_system.is_some() && odd(&catalog.unknown_vendor))
}

fn unknown(text: &str) -> Error {
    let mut tested: Vec<_> = TESTED_TARGETS.iter().map(|target| target.triple).collect();
    tested.dedup();
    error!("unknown or unsupported target triple `{}`", text.escape_debug())
        .help("`firnc targets` lists the triples that are tested")
        .suggest(text, tested)
}
