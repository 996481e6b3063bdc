//! Gives every `Allocate` its place. There is no recursion, so it is all known at compile time.
//!
//! Scratch memory holds the status of custom calls, the shared area, and then an area for each
//! worker. In an area, a function's own buffers come first and its callees' follow. Nothing here
//! depends on the machine, so one header serves the same module on any of them.

use firnc_abi::SCRATCH_ALIGNMENT;
use firnc_loops::{Block, CustomCallApi, Function, Module, Op, Value};
use rustc_hash::FxHashMap;

/// A failed custom call's message, and in the last byte whether one has failed.
pub(crate) const STATUS_BYTES: usize = 256;
/// The largest buffer that goes on the stack, where LLVM may keep it in registers.
const STACK_BUFFER_BYTES: usize = 1024;
/// Small enough for a microcontroller, and for Windows to need no stack probe.
const STACK_FRAME_BYTES: usize = 2048;

/// The scratch memory that an entry needs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Memory {
    /// For a run on one thread.
    pub scratch_bytes: usize,
    /// What each further thread adds.
    pub worker_bytes: usize,
}

impl Memory {
    pub(crate) fn max(self, other: Self) -> Self {
        Self {
            scratch_bytes: self.scratch_bytes.max(other.scratch_bytes),
            worker_bytes: self.worker_bytes.max(other.worker_bytes),
        }
    }
}

/// A whole program behind a custom call. It is given memory and threads as a function is.
#[derive(Clone, Debug)]
pub(crate) struct Guest {
    symbol: String,
    /// All of its scratch memory that comes before its workers' areas.
    pub(crate) shared_bytes: usize,
    worker_bytes: usize,
}

impl Guest {
    pub(crate) fn new(symbol: &str, Memory { scratch_bytes, worker_bytes }: Memory) -> Self {
        let shared_bytes = scratch_bytes.saturating_sub(worker_bytes);
        // It finds its memory from the first worker's area, so there must be one.
        Self {
            symbol: symbol.into(),
            shared_bytes,
            worker_bytes: worker_bytes.max(SCRATCH_ALIGNMENT),
        }
    }

    fn frame(&self) -> Frame {
        let area = |own_bytes| Area { own_bytes, callees_bytes: 0 };
        let (shared, worker) = (area(self.shared_bytes), area(self.worker_bytes));
        Frame { shared, worker, forks: true, fallible: true, ..Frame::default() }
    }
}

pub(crate) struct Layout {
    /// One for each function.
    pub(crate) frames: Vec<Frame>,
    guests: Vec<Guest>,
}

/// What a function and its callees need.
#[derive(Default)]
pub(crate) struct Frame {
    /// Where each buffer that is not on the stack starts, in the area that it is in.
    pub(crate) offsets: FxHashMap<Value, usize>,
    /// Outside `Parallel`s.
    pub(crate) shared: Area,
    /// Inside them.
    pub(crate) worker: Area,
    /// What the functions that are called outside `Parallel`s need for each worker.
    callees_worker_bytes: usize,
    stack_bytes: usize,
    /// Whether it has work for an executor.
    pub(crate) forks: bool,
    /// Whether a custom call in it can fail.
    pub(crate) fallible: bool,
}

#[derive(Default)]
pub(crate) struct Area {
    pub(crate) own_bytes: usize,
    callees_bytes: usize,
}

impl Area {
    pub(crate) fn bytes(&self) -> usize {
        self.own_bytes.saturating_add(self.callees_bytes)
    }
}

impl Layout {
    pub(crate) fn new(module: &Module, guests: Vec<Guest>) -> Self {
        let mut layout = Self { frames: Vec::new(), guests };
        for function in &module.functions {
            let mut frame = Frame::default();
            frame.place(function, &function.body, &layout, false, 0);
            layout.frames.push(frame);
        }
        layout
    }

    pub(crate) fn guest(&self, symbol: &str) -> Option<&Guest> {
        self.guests.iter().find(|guest| guest.symbol == symbol)
    }

    pub(crate) fn entry(&self) -> &Frame {
        self.frames.last().expect("a module has an entry")
    }

    pub(crate) fn shared_start(&self) -> usize {
        if self.entry().fallible { STATUS_BYTES } else { 0 }
    }

    pub(crate) fn workers_start(&self) -> usize {
        self.shared_start().saturating_add(self.entry().shared.bytes())
    }

    pub(crate) fn memory(&self) -> Memory {
        let worker_bytes = self.entry().worker_bytes();
        Memory { scratch_bytes: self.workers_start().saturating_add(worker_bytes), worker_bytes }
    }
}

impl Frame {
    pub(crate) fn worker_bytes(&self) -> usize {
        self.worker.bytes().max(self.callees_worker_bytes)
    }

    /// `top` is the first free byte of the area that `block` allocates from.
    fn place(
        &mut self,
        function: &Function,
        block: &Block,
        earlier: &Layout,
        in_parallel: bool,
        mut top: usize,
    ) {
        for instruction in &block.instructions {
            match &instruction.op {
                Op::Allocate => {
                    let buffer = instruction.results[0];
                    top = self.allocate(buffer, function.shape(buffer).bytes(), in_parallel, top);
                }
                Op::Call { function, .. } => self.call(&earlier.frames[*function], in_parallel),
                Op::CustomCall(call) if let Some(guest) = earlier.guest(&call.target) => {
                    self.call(&guest.frame(), in_parallel);
                }
                Op::CustomCall(call) => self.fallible |= call.api != CustomCallApi::Original,
                Op::Parallel { count, body } if !in_parallel => {
                    self.forks |= *count > 1;
                    self.place(function, body, earlier, true, 0);
                }
                op => op.blocks().for_each(|b| self.place(function, b, earlier, in_parallel, top)),
            }
        }
    }

    fn allocate(&mut self, buffer: Value, bytes: usize, in_parallel: bool, top: usize) -> usize {
        if bytes <= STACK_BUFFER_BYTES && self.stack_bytes + bytes <= STACK_FRAME_BYTES {
            self.stack_bytes += bytes.next_multiple_of(stack_alignment(bytes));
            return top;
        }
        self.offsets.insert(buffer, top);
        let end = top.saturating_add(bytes).checked_next_multiple_of(SCRATCH_ALIGNMENT);
        let end = end.unwrap_or(usize::MAX);
        let area = if in_parallel { &mut self.worker } else { &mut self.shared };
        area.own_bytes = area.own_bytes.max(end);
        end
    }

    fn call(&mut self, callee: &Frame, in_parallel: bool) {
        self.fallible |= callee.fallible;
        if in_parallel {
            let bytes = callee.shared.bytes().saturating_add(callee.worker_bytes());
            self.worker.callees_bytes = self.worker.callees_bytes.max(bytes);
        } else {
            self.shared.callees_bytes = self.shared.callees_bytes.max(callee.shared.bytes());
            self.callees_worker_bytes = self.callees_worker_bytes.max(callee.worker_bytes());
            self.forks |= callee.forks;
        }
    }
}

/// A buffer on the stack lies within as few cache lines as it can.
pub(crate) fn stack_alignment(bytes: usize) -> usize {
    bytes.next_power_of_two().min(SCRATCH_ALIGNMENT)
}
