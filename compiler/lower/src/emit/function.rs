//! The function of one kernel, and the state that its parts share while they emit it.

use crate::index::{Index, Name, Var};
use crate::memory::{BufferId, Buffers, Storage};
use crate::program::{Kernel, Phase, distinct};
use firnc_base::{Shape, Target};
use firnc_hlo as hlo;
use firnc_loops::{self as loops, Access, Address, Builder, Function, Op, Type, Value};
use rustc_hash::FxHashMap;

pub(super) struct Emitter<'a> {
    pub builder: Builder,
    pub buffers: &'a Buffers,
    pub target: &'a Target,
    /// Each buffer's value, and the position in the buffer of that value's first element.
    pub handles: FxHashMap<BufferId, (Value, i64)>,
    /// The counters of the band that is being emitted.
    pub shared: FxHashMap<Name, Value>,
    /// What the current stretch of straight code has loaded, by place and lanes.
    pub loaded: FxHashMap<(BufferId, Index, usize), Value>,
}

/// The part of a buffer that a kernel is given. Kernels that differ only in where they work, such
/// as those for the parts of a concatenation, thereby come out equal and share their code.
pub(super) struct Window {
    pub buffer: BufferId,
    pub start: i64,
    pub shape: Shape,
}

impl Window {
    /// Takes the value of the whole buffer.
    pub(super) fn view(self, whole: Value, builder: &mut Builder) -> Value {
        builder.view(Address::new(whole, self.start), self.shape)
    }
}

fn window(kernel: &Kernel, buffer: BufferId, buffers: &Buffers) -> Window {
    let shape = &buffers[buffer].shape;
    let whole = Window { buffer, start: 0, shape: shape.clone() };
    if matches!(buffers[buffer].storage, Storage::Constant(_) | Storage::Hint)
        || kernel.phases.iter().any(|phase| phase.nests().is_empty())
    {
        return whole;
    }
    let accesses = kernel.phases.iter().flat_map(Phase::nests).flat_map(|nest| nest.accesses());
    let ranges =
        accesses.filter(|access| access.buffer == buffer).map(|access| access.offset.range());
    let (least, greatest) = ranges.fold((i64::MAX, 0), |a, b| (a.0.min(b.0), a.1.max(b.1)));
    let (start, end) = (least.max(0), (greatest + 1).min(shape.count() as i64));
    match (end - start) as usize {
        count if count == shape.count() => whole,
        count => Window { buffer, start, shape: shape.with_dims([count]) },
    }
}

impl<'a> Emitter<'a> {
    /// The kernel's function, without a name, and what to pass to it.
    pub(super) fn kernel(
        kernel: &Kernel,
        buffers: &'a Buffers,
        target: &'a Target,
    ) -> (Function, Vec<Window>) {
        let builder = Builder::new(target.index_type());
        let (handles, shared, loaded) = Default::default();
        let mut emitter = Self { builder, buffers, target, handles, shared, loaded };

        let written: Vec<_> =
            kernel.phases.iter().flat_map(Phase::writes).chain(kernel.hints()).collect();
        let mut outside =
            distinct(kernel.phases.iter().flat_map(Phase::buffers).chain(kernel.hints()));
        outside.retain(|&buffer| buffers[buffer].storage != Storage::Local);
        outside.sort_by_key(|buffer| written.contains(buffer));
        let windows: Vec<_> =
            outside.into_iter().map(|buffer| window(kernel, buffer, buffers)).collect();
        for window in &windows {
            let access = if written.contains(&window.buffer) { Access::Out } else { Access::In };
            let parameter = emitter.builder.parameter(Type::Buffer(window.shape.clone(), access));
            emitter.handles.insert(window.buffer, (parameter, window.start));
        }

        let mut schedules = &kernel.schedules[..];
        for (phase, &parallel) in kernel.phases.iter().zip(&kernel.parallel) {
            let own = schedules.split_off(..phase.nests().len()).expect("every nest is scheduled");
            match phase {
                Phase::Nest(nest) => emitter.nest(nest, &own[0], parallel),
                Phase::Band(band) => emitter.band(band, own, parallel),
                Phase::Sort(sort) => emitter.sort(sort, parallel),
                Phase::TopK(top) => emitter.top_k(top, parallel),
                Phase::CustomCall { call, inputs, outputs } => {
                    emitter.custom_call(call, inputs, outputs)
                }
            }
        }
        (emitter.builder.finish(""), windows)
    }

    fn custom_call(&mut self, call: &hlo::CustomCall, inputs: &[BufferId], outputs: &[BufferId]) {
        let [inputs, outputs] =
            [inputs, outputs].map(|ids| ids.iter().map(|id| self.handles[id].0).collect());
        let (target, api, opaque) = (call.target.clone(), call.api, call.opaque.clone());
        let call = loops::CustomCall { target, api, opaque, inputs, outputs };
        self.builder.push(Op::CustomCall(call.into()), []);
    }

    /// Runs `body` for each of `0..count`, shared among threads if `parallel`. `prepare` runs first
    /// on each thread's share, given its start.
    pub(super) fn tasks<T>(
        &mut self,
        count: i64,
        parallel: bool,
        prepare: impl FnOnce(&mut Self, Value) -> T,
        body: impl FnOnce(&mut Self, T, Index),
    ) {
        let parallel = parallel && count > 1;
        let (begin, end) = match parallel {
            true => self.builder.begin_parallel(count as usize),
            false => (self.builder.affine(0), self.builder.affine(count)),
        };
        let prepared = prepare(self, begin);
        let (task, _) = self.builder.begin_for(begin, end, 1, &[]);
        body(self, prepared, emitted(task, count));
        self.builder.end(&[]);
        if parallel {
            self.builder.end(&[]);
        }
    }

    /// Runs `body` for each of `0..count`, in order.
    pub(super) fn each(&mut self, count: i64, body: impl FnOnce(&mut Self, Index)) {
        self.repeat(count, Vec::new(), |this, counter, nothing| {
            body(this, counter);
            nothing
        });
    }

    /// Runs `body` for each of `0..count`, in order. It takes and gives the carried values.
    pub(super) fn repeat(
        &mut self,
        count: i64,
        carried: Vec<Value>,
        body: impl FnOnce(&mut Self, Index, Vec<Value>) -> Vec<Value>,
    ) -> Vec<Value> {
        match count {
            0 => carried,
            1 => body(self, 0.into(), carried),
            _ => {
                let (counter, carried) = self.builder.begin_for(0, count, 1, &carried);
                let next = body(self, emitted(counter, count), carried);
                self.builder.end(&next)
            }
        }
    }
}

/// An emitted integer that lies in `0..extent`.
pub(super) fn emitted(value: Value, extent: i64) -> Index {
    Var { name: Name::Emitted(value), extent }.into()
}
