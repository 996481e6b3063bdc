//! One kernel as a program of its own: the very function that the model has, and an entry that
//! stands in for the rest of the model.
//!
//! The entry takes plain arrays. In the model they may lie inside a padded array, on top of each
//! other or by columns, so the entry copies them to such places and back.

use super::function::{Emitter, Window};
use crate::classes::is_update;
use crate::memory::{BufferId, Storage, View};
use crate::program::{Kernel, Phase, Program, descend};
use firnc_base::{Literal, Shape, Target, row_major_strides};
use firnc_hlo::{self as hlo, Computation, Users};
use firnc_loops::{Access, Address, Builder, Constant, Function, Module, Op, Type, Value, Vector};
use rustc_hash::FxHashMap;

/// A plain array of the entry's, and where the kernel has it.
struct Edge<'a> {
    plain: Value,
    shape: &'a Shape,
    view: &'a View,
}

struct Caller<'a> {
    program: &'a Program,
    builder: Builder,
    constants: Vec<Constant>,
    buffers: FxHashMap<BufferId, Value>,
}

/// The arguments and results are those of the kernel's instructions, extracted with their weights.
pub(crate) fn excerpt(
    program: &Program,
    kernel: &Kernel,
    entry: &Computation,
    target: &Target,
) -> Module {
    let (computation, views) = (descend(entry, &kernel.path), &program.views[&kernel.path]);
    let edges = computation.extract(&kernel.insts, &Users::new(computation), |_| true);
    let (builder, constants) = (Builder::new(target.index_type()), Vec::new());
    let mut caller = Caller { program, builder, constants, buffers: <_>::default() };
    let mut ports = |values: &[hlo::Value], access| {
        Vec::from_iter(values.iter().map(|&value| {
            let (shape, view) = (computation.shape(value), &views[&value]);
            Edge {
                plain: caller.builder.parameter(Type::Buffer(shape.clone(), access)),
                shape,
                view,
            }
        }))
    };
    let (mut inputs, outputs) =
        (ports(&edges.inputs, Access::In), ports(&edges.outputs, Access::Out));
    let written = Vec::from_iter(kernel.phases.iter().flat_map(Phase::writes));
    let only_read = inputs.iter().filter(|edge| !written.contains(&edge.view.buffer));
    only_read.chain(&outputs).for_each(|edge| caller.lend(edge));

    // An update finds its operand in its result's place.
    for &inst in kernel.insts.iter().filter(|&&inst| is_update(&computation[inst].op)) {
        let old = computation[inst].operands[0];
        let plain = match (edges.inputs.iter().position(|&it| it == old), computation.op(old)) {
            (Some(position), _) => inputs[position].plain,
            (None, hlo::Op::Constant(data)) => caller.constant(data),
            (None, _) => continue,
        };
        inputs.push(Edge { plain, shape: computation.shape(old), view: &views[&inst.value(0)] });
    }

    inputs.iter().for_each(|edge| caller.copy(edge, Access::In));
    let (function, windows) = Emitter::kernel(kernel, &program.buffers, target);
    caller.call(windows, &written);
    outputs.iter().for_each(|edge| caller.copy(edge, Access::Out));

    let name = kernel.name.clone();
    let functions =
        vec![Function { name: name.clone(), ..function }, caller.builder.finish("main")];
    Module { name, constants: caller.constants, externs: Vec::new(), functions }
}

impl Caller<'_> {
    /// Calls the kernel, with a copy by columns of each buffer that is turned.
    fn call(&mut self, windows: Vec<Window>, written: &[BufferId]) {
        let (mut arguments, mut results) = (Vec::new(), Vec::new());
        for window in windows {
            let (id, mut whole) = (window.buffer, self.buffer(window.buffer));
            let buffer = &self.program.buffers[id];
            if let Some(turn) = buffer.turn {
                let ends = [whole, self.builder.allocate(buffer.shape.clone())];
                self.copy_between(ends, &turn.dims, &turn.view(id), Access::In);
                results.extend(written.contains(&id).then_some((ends, turn, id)));
                whole = ends[1];
            }
            arguments.push(window.view(whole, &mut self.builder));
        }
        self.builder.push(Op::Call { function: 0, arguments }, []);
        for (ends, turn, id) in results {
            self.copy_between(ends, &turn.dims, &turn.view(id), Access::Out);
        }
    }

    /// Lets a plain array be its buffer, if it is all of that.
    fn lend(&mut self, Edge { plain, shape, view }: &Edge) {
        let buffers = &self.program.buffers;
        if buffers[view.buffer].plain_shape().count() == shape.count()
            && buffers.constant(view.buffer).is_none()
        {
            self.buffers.entry(view.buffer).or_insert(*plain);
        }
    }

    fn constant(&mut self, data: &Literal) -> Value {
        let position = self.constants.len();
        self.constants.push(Constant { name: format!("c{position}"), data: data.clone() });
        self.builder.pure(Op::Constant(position), Type::Buffer(data.shape().clone(), Access::In))
    }

    fn buffer(&mut self, id: BufferId) -> Value {
        if let Some(&known) = self.buffers.get(&id) {
            return known;
        }
        let buffer = &self.program.buffers[id];
        let value = match &buffer.storage {
            Storage::Constant(data) => self.constant(data),
            _ => self.builder.allocate(buffer.plain_shape()),
        };
        if buffer.storage == Storage::Hint {
            let zero = self.builder.integer(Vector::scalar(buffer.shape.element), 0);
            self.builder.store(Address::new(value, 0), zero, None);
        }
        self.buffers.insert(id, value);
        value
    }

    /// Copies a plain array in to the kernel or out of it, unless it is there already.
    fn copy(&mut self, Edge { plain, shape, view }: &Edge, direction: Access) {
        let buffer = self.buffer(view.buffer);
        let is_fixed = matches!(self.builder.type_of(buffer), Type::Buffer(_, Access::In));
        if buffer != *plain && shape.count() > 0 && !(direction == Access::In && is_fixed) {
            self.copy_between([*plain, buffer], &shape.dims, view, direction);
        }
    }

    fn copy_between(
        &mut self,
        [plain, buffer]: [Value; 2],
        dims: &[usize],
        view: &View,
        direction: Access,
    ) {
        let dense = row_major_strides(dims);
        let is_apart = |&dim: &usize| dims[dim] > 1 && view.strides[dim] != dense[dim] as i64;
        let outer = (0..dims.len()).rfind(is_apart).map_or(0, |dim| dim + 1);
        let loops = Vec::from_iter((0..outer).filter(|&dim| dims[dim] > 1));

        let (mut ours, mut theirs) = (Address::new(plain, 0), Address::new(buffer, view.offset));
        for &dim in &loops {
            let (counter, _) = self.builder.begin_for(0, dims[dim] as i64, 1, &[]);
            ours.offset.terms.push((counter, dense[dim] as i64));
            theirs.offset.terms.push((counter, view.strides[dim]));
        }
        let (to, from) = if direction == Access::In { (theirs, ours) } else { (ours, theirs) };
        self.builder.push(Op::Copy { to, from, count: dims[outer..].iter().product() }, []);
        loops.iter().for_each(|_| drop(self.builder.end(&[])));
    }
}
