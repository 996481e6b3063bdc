//! Compiles a module and calls it on literals, which is how generated code is tested.

use crate::{Entry, Loaded, Machine, Memory, Program};
use firnc_abi::{Executor, SCRATCH_ALIGNMENT, Status, Task};
use firnc_base::{Ir, Literal, Result, Shape, Unobserved, bail, ensure};
use firnc_loops::{Access, Module};
use std::ffi::{CStr, c_void};
use std::sync::atomic::{AtomicPtr, AtomicUsize, Ordering};
use std::thread;

/// Fills memory that must be written before it is read. As a float it is NaN.
const POISON: u8 = 0xff;

/// A module in this process, ready to be called.
pub struct Executable {
    loaded: Loaded,
    arguments: Vec<Shape>,
    results: Vec<Shape>,
    memory: Memory,
}

/// Compiles `module` and calls it once.
pub fn run(
    machine: &Machine,
    module: Module,
    arguments: &[Literal],
    threads: usize,
) -> Result<Vec<Literal>> {
    Executable::new(machine, module)?.run(arguments, threads)
}

impl Executable {
    /// Verifies `module`, and puts it through the loop pipeline for each of the machine's targets.
    pub fn new(machine: &Machine, module: Module) -> Result<Self> {
        module.verify()?;
        let [arguments, results] =
            [Access::In, Access::Out].map(|access| module.ports(access).cloned().collect());
        let expand = |target| firnc_loops::pipeline(target).run(module.clone(), &mut Unobserved);
        let versions = machine.targets().iter().map(expand).collect::<Result<Vec<_>>>()?;
        let memory = Memory::of(&versions, &[]);
        let entry = Entry { name: "entry".into(), versions, description: String::new() };
        let object = Program::new(machine, vec![entry], Vec::new())?.object()?;
        Ok(Self { loaded: Loaded::new(&object.to_bytes())?, arguments, results, memory })
    }

    /// With one thread there is no executor. With more, they take two tasks at a time.
    pub fn run(&self, arguments: &[Literal], threads: usize) -> Result<Vec<Literal>> {
        let given: Vec<_> = arguments.iter().map(|argument| argument.shape().clone()).collect();
        ensure!(given == self.arguments, "the module takes {:?}, not {given:?}", self.arguments);
        let inputs: Vec<_> = arguments.iter().map(|a| a.bytes().as_ptr().cast()).collect();
        let mut results: Vec<_> =
            self.results.iter().map(|shape| Aligned::new(shape.bytes())).collect();
        let outputs: Vec<_> = results.iter_mut().map(|r| r.bytes().as_mut_ptr().cast()).collect();
        let Memory { scratch_bytes, worker_bytes } = self.memory;
        let mut scratch = Aligned::new(scratch_bytes + threads.saturating_sub(1) * worker_bytes);
        let executor = Executor { parallel_for, state: std::ptr::without_provenance_mut(threads) };
        let executor = if threads > 1 { &raw const executor } else { std::ptr::null() };

        let (entry, scratch) = (self.loaded.entry("entry")?, scratch.bytes());
        // SAFETY: every buffer has the size that the module was compiled for.
        match unsafe {
            entry(inputs.as_ptr(), outputs.as_ptr(), scratch.as_mut_ptr().cast(), executor)
        } {
            Status::Ok => {}
            Status::UnsupportedCpu => bail!("this CPU lacks features that the code needs"),
            Status::CustomCallFailed => {
                let message = CStr::from_bytes_until_nul(scratch).unwrap_or_default();
                bail!("a custom call failed: {}", message.to_string_lossy())
            }
        }
        let literal = |(shape, result): (&Shape, &mut Aligned)| {
            Literal::from_bytes(shape.clone(), result.bytes())
        };
        Ok(self.results.iter().zip(&mut results).map(literal).collect())
    }
}

struct Aligned(Vec<u8>);

impl Aligned {
    fn new(bytes: usize) -> Self {
        Self(vec![POISON; bytes + SCRATCH_ALIGNMENT])
    }

    fn bytes(&mut self) -> &mut [u8] {
        let (start, length) = (self.0.as_ptr().align_offset(SCRATCH_ALIGNMENT), self.0.len());
        &mut self.0[start..][..length - SCRATCH_ALIGNMENT]
    }
}

/// `threads` is a number, not an address. The last tasks are handed out first, so that one which
/// needs an earlier one goes wrong even if a single thread does them all.
unsafe extern "C" fn parallel_for(
    threads: *mut c_void,
    task: Task,
    context: *mut c_void,
    count: usize,
) {
    let (next, context) = (&AtomicUsize::new(0), &AtomicPtr::new(context));
    let work = move |worker| {
        let taken = std::iter::repeat_with(|| next.fetch_add(2, Ordering::Relaxed));
        for end in taken.take_while(|&taken| taken < count).map(|taken| count - taken) {
            // SAFETY: each task is done once, and each thread is a worker of its own.
            unsafe { task(context.load(Ordering::Relaxed), end.saturating_sub(2), end, worker) };
        }
    };
    thread::scope(|scope| {
        for worker in 0..threads.addr() {
            scope.spawn(move || work(worker));
        }
    });
}
