//! Runs compiled models in this process.

mod pool;

use crate::Interface;
use crate::files::read;
use crate::interface::DESCRIPTION_SUFFIX;
use firnc_abi::{Entry, SCRATCH_ALIGNMENT, Status};
use firnc_base::{Context, Error, Literal, Result, bail, ensure, error};
use firnc_llvm::Loaded;
use itertools::Itertools;
use object::Object;
use pool::Pool;
use std::any::Any;
use std::ffi::{CStr, c_void};
use std::path::Path;
use std::ptr;

/// A model's machine code, loaded and ready to be called.
pub struct Executable {
    interface: Interface,
    entry: Entry,
    /// Keeps the code mapped.
    _library: Box<dyn Any>,
}

impl Executable {
    /// Loads an object file that firnc made for this machine.
    pub fn from_object(bytes: &[u8]) -> Result<Self> {
        let loaded = Loaded::new(bytes)?;
        let symbols = loaded.symbols().to_vec();
        Self::find(loaded, &symbols, Loaded::address)
    }

    /// Loads a shared library that holds one model, and so runs its initialisers.
    pub fn from_shared_library(path: &Path) -> Result<Self> {
        let bytes = read(path)?;
        let load = || {
            let file = object::File::parse(&*bytes)
                .map_err(|cause| error!("this is not a shared library: {cause}"))?;
            let exports = file.exports().map_err(Error::new)?.flatten();
            let names = exports.filter_map(|export| {
                Some(String::from_utf8_lossy(export.name().name()?).into_owned())
            });
            let names = Vec::from_iter(names);
            // SAFETY: to run a library is to trust it.
            let library = unsafe { libloading::Library::new(std::path::absolute(path)?) };
            let about = || format!("cannot load this library for {:?}", file.architecture());
            Self::find(library.map_err(with_cause).at(about)?, &names, |library, name| {
                // SAFETY: any symbol has an address.
                unsafe { library.get(name).map(|symbol| *symbol).map_err(with_cause) }
            })
        };
        load().at(|| path.display())
    }

    /// Finds the model in a library by its description.
    fn find<L: Any>(
        library: L,
        symbols: &[String],
        address: impl Fn(&L, &str) -> Result<*const c_void>,
    ) -> Result<Self> {
        let mut entries: Vec<_> =
            symbols.iter().filter_map(|s| s.strip_suffix(DESCRIPTION_SUFFIX)).collect();
        // A model's other batch sizes and signatures are named after it.
        entries.sort_by_key(|entry| entry.len());
        entries.dedup_by(|other, first| other.starts_with(&format!("{first}_")));
        let &[entry] = entries.as_slice() else {
            return Err(error!("expected one model, but found {}", entries.len())
                .help(format!("a model exports ENTRY and ENTRY{DESCRIPTION_SUFFIX}")));
        };
        let description = address(&library, &format!("{entry}{DESCRIPTION_SUFFIX}"))?;
        // SAFETY: firnc exports a C string and an `Entry` under these two names.
        let (description, entry) = unsafe {
            let entry = std::mem::transmute::<*const c_void, Entry>(address(&library, entry)?);
            (CStr::from_ptr(description.cast()), entry)
        };
        let interface = Interface::parse(&description.to_string_lossy())?;
        Ok(Self { interface, entry, _library: Box::new(library) })
    }

    pub fn interface(&self) -> &Interface {
        &self.interface
    }

    /// Runs once, on one thread. Arguments and results are all that the signature lists.
    pub fn run(&self, arguments: &[Literal]) -> Result<Vec<Literal>> {
        let mut instance = self.instance(arguments, 1)?;
        instance.run()?;
        Ok(instance.results())
    }

    pub(crate) fn instance(&self, arguments: &[Literal], threads: usize) -> Result<Instance<'_>> {
        let Interface { signature, scratch_bytes, worker_bytes, .. } = &self.interface;
        let expected = signature.arguments.iter().map(|port| &port.shape);
        ensure!(
            arguments.iter().map(Literal::shape).eq(expected.clone()),
            "the model takes ({})",
            expected.format(", ")
        );
        let workers = threads.clamp(1, self.interface.max_workers);
        let results = signature.results.iter().map(|port| Memory::poisoned(port.shape.bytes()));
        let mut instance = Instance {
            executable: self,
            arguments: arguments.iter().map(Memory::holding).collect::<Result<_>>()?,
            results: results.collect::<Result<_>>()?,
            counters: vec![0; 2 * self.interface.counters.len()],
            scratch: Memory::poisoned(scratch_bytes + (workers - 1) * worker_bytes)?,
            pool: (workers > 1).then(|| Pool::new(workers)).transpose()?,
            pointers: Vec::new(),
        };
        let buffers = instance.arguments.iter_mut().chain(&mut instance.results);
        let counters = instance.counters.as_mut_ptr().cast();
        instance.pointers = buffers.map(Memory::pointer).chain([counters]).collect();
        Ok(instance)
    }
}

fn with_cause(error: libloading::Error) -> Error {
    std::error::Error::source(&error).map_or_else(|| Error::new(&error), Error::new)
}

/// An executable with its buffers and threads.
pub(crate) struct Instance<'a> {
    executable: &'a Executable,
    arguments: Vec<Memory>,
    results: Vec<Memory>,
    counters: Vec<i64>,
    scratch: Memory,
    pool: Option<Pool>,
    /// To the arguments, the results and the counters.
    pointers: Vec<*mut c_void>,
}

impl Instance<'_> {
    pub(crate) fn run(&mut self) -> Result<()> {
        let (arguments, results) = self.pointers.split_at(self.arguments.len());
        let (entry, scratch) = (self.executable.entry, self.scratch.pointer());
        // SAFETY: every buffer has the size that the interface states.
        let call = |executor| unsafe {
            entry(arguments.as_ptr().cast(), results.as_ptr(), scratch, executor)
        };
        match self.pool.as_mut().map_or_else(|| call(ptr::null()), |pool| pool.lend(call)) {
            Status::Ok => Ok(()),
            Status::UnsupportedCpu => {
                Err(error!("this CPU lacks features that the model was compiled for")
                    .help("compile it with --target_cpu=native"))
            }
            Status::CustomCallFailed => {
                let message = CStr::from_bytes_until_nul(self.scratch.bytes()).unwrap_or_default();
                bail!("a custom call failed: {}", message.to_string_lossy())
            }
        }
    }

    pub(crate) fn results(&self) -> Vec<Literal> {
        let ports = self.executable.interface.signature.results.iter();
        let results = ports.zip(&self.results);
        results
            .map(|(port, memory)| Literal::from_bytes(port.shape.clone(), memory.bytes()))
            .collect()
    }

    pub(crate) fn reset_counters(&mut self) {
        self.counters.fill(0);
    }

    /// Each kernel's ticks and calls so far.
    pub(crate) fn counters(&self) -> (&[i64], &[i64]) {
        self.counters.split_at(self.counters.len() / 2)
    }
}

/// Bytes that start on a cache line.
struct Memory {
    padded: Vec<u8>,
    start: usize,
}

impl Memory {
    /// All floats are NaN, so that a read of what was never written shows in the results.
    fn poisoned(bytes: usize) -> Result<Self> {
        let mut padded = Vec::<u8>::new();
        (padded.try_reserve_exact(bytes.saturating_add(SCRATCH_ALIGNMENT)))
            .map_err(|_| error!("there is not enough memory for a buffer of {bytes} bytes"))?;
        let start = padded.as_ptr().align_offset(SCRATCH_ALIGNMENT);
        padded.resize(start + bytes, 0xff);
        Ok(Self { padded, start })
    }

    fn holding(literal: &Literal) -> Result<Self> {
        let mut memory = Self::poisoned(literal.bytes().len())?;
        memory.padded[memory.start..].copy_from_slice(literal.bytes());
        Ok(memory)
    }

    fn bytes(&self) -> &[u8] {
        &self.padded[self.start..]
    }

    fn pointer(&mut self) -> *mut c_void {
        self.padded.as_mut_ptr().wrapping_add(self.start).cast()
    }
}
