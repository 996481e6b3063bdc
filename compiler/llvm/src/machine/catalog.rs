//! What LLVM knows of a triple and a CPU. LLVM itself only warns about a name that it does not
//! know, and may abort later, so every name is checked against this first.

use crate::registry::initialize;
use std::collections::BTreeSet;
use std::ffi::{CString, c_char, c_void};

#[derive(Default)]
pub(super) struct Catalog {
    /// Empty if LLVM cannot generate code for the triple.
    pub(super) architecture: String,
    pub(super) object_format: String,
    /// The parts of the triple that mean nothing to LLVM.
    pub(super) unknown_vendor: Option<String>,
    pub(super) unknown_system: Option<String>,
    pub(super) unknown_environment: Option<String>,
    pub(super) cpus: Vec<String>,
    pub(super) features: Vec<String>,
    /// The features that are on, those that are only implied included.
    pub(super) enabled: BTreeSet<String>,
}

type Report = unsafe extern "C" fn(state: *mut c_void, kind: u8, name: *const u8, length: usize);

unsafe extern "C" {
    fn firnc_read_catalog(
        triple: *const c_char,
        cpu: *const c_char,
        features: *const c_char,
        state: *mut c_void,
        report: Report,
    );
}

impl Catalog {
    /// `cpu` and `features` are empty, or known to be valid.
    pub(super) fn read(triple: &str, cpu: &str, features: &str) -> Self {
        initialize();
        let [triple, cpu, features] =
            [triple, cpu, features].map(|text| CString::new(text).expect("names were checked"));
        let mut catalog = Self::default();
        let state = (&raw mut catalog).cast();
        // SAFETY: the strings and `catalog` outlive the call, and `record` expects a `Catalog`.
        unsafe {
            firnc_read_catalog(triple.as_ptr(), cpu.as_ptr(), features.as_ptr(), state, record)
        };
        catalog
    }
}

unsafe extern "C" fn record(state: *mut c_void, kind: u8, name: *const u8, length: usize) {
    // SAFETY: `state` is the one from `read`.
    let catalog = unsafe { &mut *state.cast::<Catalog>() };
    // SAFETY: `name` has `length` bytes, and is null only if that is none.
    let name = if length == 0 { &[] } else { unsafe { std::slice::from_raw_parts(name, length) } };
    let name = String::from_utf8_lossy(name).into_owned();
    match kind {
        b'a' => catalog.architecture = name,
        b'o' => catalog.object_format = name,
        b'V' => catalog.unknown_vendor = Some(name),
        b'S' => catalog.unknown_system = Some(name),
        b'E' => catalog.unknown_environment = Some(name),
        b'c' => catalog.cpus.push(name),
        b'f' => catalog.features.push(name),
        _ => drop(catalog.enabled.insert(name)),
    }
}
