//! Calls to other loop IR functions, to C functions, and to XLA's custom calls.

use super::Unit;
use super::body::Body;
use super::code::{Code, Ty, Val, attribute, pointer_type, procedure_type};
use crate::layout::{Frame, STATUS_BYTES};
use crate::version::Placement;
use firnc_loops::{CustomCall, CustomCallApi, Op, Type, Value};
use inkwell::attributes::AttributeLoc;
use inkwell::context::Context;
use inkwell::module::Linkage;
use inkwell::values::{CallSiteValue, FunctionValue};

/// The pointers that a function is given besides its own parameters, each only if it needs it.
#[derive(Clone, Copy)]
pub(super) struct Hidden<'c> {
    /// Where its buffers go: in the shared area, or inside a `Parallel` in the worker's.
    pub(super) area: Val<'c>,
    /// The first worker's area.
    pub(super) workers: Val<'c>,
    pub(super) executor: Val<'c>,
    pub(super) status: Val<'c>,
}

impl<'c> Hidden<'c> {
    pub(super) fn null(context: &'c Context) -> Self {
        let null = pointer_type(context).const_zero();
        Self { area: null, workers: null, executor: null, status: null }
    }

    /// Those that a function with this frame takes, in order, with their names.
    pub(super) fn needed(
        &mut self,
        frame: &Frame,
    ) -> impl Iterator<Item = (&'static str, &mut Val<'c>)> + use<'_, 'c> {
        [
            (frame.shared.bytes() > 0, "scratch", &mut self.area),
            (frame.worker_bytes() > 0, "workers", &mut self.workers),
            (frame.forks, "executor", &mut self.executor),
            (frame.fallible, "status", &mut self.status),
        ]
        .into_iter()
        .filter_map(|(needed, name, pointer)| needed.then_some((name, pointer)))
    }

    /// All the arguments of a call.
    pub(super) fn after(mut self, mut arguments: Vec<Val<'c>>, callee: &Frame) -> Vec<Val<'c>> {
        arguments.extend(self.needed(callee).map(|(_, pointer)| *pointer));
        arguments
    }
}

impl<'c> Body<'_, 'c> {
    pub(super) fn call(&mut self, index: usize, arguments: &[Value]) {
        let (code, version) = (&self.code, self.source.version);
        let callee = &version.layout.frames[index];
        let hidden = if !self.in_parallel && callee.shared.bytes() == 0 {
            self.hidden
        } else if self.in_parallel {
            let area = code.advance_bytes(self.hidden.area, self.frame.worker.own_bytes);
            let workers = code.advance_bytes(area, callee.shared.bytes());
            Hidden { area, workers, ..Hidden::null(code.context) }
        } else {
            let area = code.advance_bytes(self.hidden.area, self.frame.shared.own_bytes);
            Hidden { area, ..self.hidden }
        };
        let is_huge = version.placements[self.source.index] == Placement::Unoptimized;
        let arguments = match is_huge {
            true => arguments.iter().map(|&argument| self.recomputed(argument)).collect(),
            false => self.values(arguments),
        };
        code.call(self.unit.declare(version, index), &hidden.after(arguments, callee));
        if callee.fallible {
            self.leave_on_failure();
        } else if is_huge {
            // Some of LLVM's passes are quadratic in the length of a block.
            let next = code.new_block("");
            code.jump(next);
            code.enter(next);
        }
    }

    /// A value, worked out anew if it is a fixed view. Register allocation is quadratic when many
    /// pointers live across many calls.
    fn recomputed(&self, mut value: Value) -> Val<'c> {
        let mut bytes = 0i64;
        while let Some(Op::View(start)) = self.source.definitions[value.0 as usize]
            && start.offset.terms.is_empty()
        {
            value = start.buffer;
            bytes += start.offset.constant * self.function.shape(value).element.bytes() as i64;
        }
        if bytes == 0 {
            return self.value(value);
        }
        self.code.advance(
            self.value(value),
            self.code.context.i8_type().into(),
            self.code.offset(bytes),
        )
    }

    pub(super) fn call_extern(&mut self, index: usize, arguments: &[Value]) {
        let callee = &self.source.version.module.externs[index];
        let call = self.call_c(&callee.name, &self.values(arguments));
        // C compilers count on the caller to widen narrow integers.
        for (position, ty) in (0..).zip(&callee.parameters) {
            let extension = match ty {
                Type::Vector(ty) if ty.element.is_float() => continue,
                Type::Vector(ty) if ty.element.bytes() < 4 && !ty.element.is_signed() => "zeroext",
                Type::Vector(ty) if ty.element.bytes() < 8 => "signext",
                _ => continue,
            };
            call.add_attribute(
                AttributeLoc::Param(position),
                attribute(self.code.context, extension, 0),
            );
        }
    }

    pub(super) fn custom_call(&mut self, call: &CustomCall) {
        let code = &self.code;
        let out = match call.outputs[..] {
            [only] => self.value(only),
            _ => code.pack(&self.values(&call.outputs)),
        };
        let mut arguments = vec![out, code.pack(&self.values(&call.inputs))];
        if call.api == CustomCallApi::StatusReturningUnified {
            arguments.extend([code.string(&call.opaque), code.offset(call.opaque.len() as i64)]);
        }
        let can_fail = call.api != CustomCallApi::Original;
        arguments.extend(can_fail.then_some(self.hidden.status));
        if self.source.version.layout.guest(&call.target).is_some() {
            arguments.extend([self.hidden.workers, self.hidden.executor]);
        }
        self.call_c(&call.target, &arguments);
        if can_fail {
            self.leave_on_failure();
        }
    }

    fn call_c(&self, name: &str, arguments: &[Val<'c>]) -> CallSiteValue<'c> {
        let (code, module) = (&self.code, self.code.module);
        let ty = procedure_type(code.context, arguments.iter().map(|argument| argument.get_type()));
        let function =
            module.get_function(name).unwrap_or_else(|| module.add_function(name, ty, None));
        code.call_address(ty, function.as_global_value().as_pointer_value().into(), arguments)
    }

    fn leave_on_failure(&self) {
        let code = &self.code;
        let [failed, succeeded] = ["failed", "succeeded"].map(|name| code.new_block(name));
        code.branch(code.has_failed(self.hidden.status), failed, succeeded);
        code.enter(failed);
        code.leave(None);
        code.enter(succeeded);
    }
}

impl<'c> Code<'_, 'c> {
    pub(super) fn has_failed(&self, status: Val<'c>) -> Val<'c> {
        let flag = self.advance_bytes(status, STATUS_BYTES - 1);
        self.is_nonzero(self.load(self.context.i8_type().into(), flag, None))
    }

    pub(super) fn set_failed(&self, status: Val<'c>, failed: bool) {
        self.store(self.advance_bytes(status, STATUS_BYTES - 1), self.byte(failed.into()), None);
    }
}

impl<'c> Unit<'_, 'c> {
    /// Defines the functions by which a custom call reports how it went. They are weak, so that
    /// several models link into one program.
    pub(super) fn define_status_functions(&self) {
        let pointer = pointer_type(self.context);
        let code = self.begin(self.weak("XlaCustomCallStatusSetSuccess", &[pointer]));
        code.set_failed(code.function.get_params()[0], false);
        code.leave(None);

        let types = [pointer, pointer, self.index.into()];
        let code = self.begin(self.weak("XlaCustomCallStatusSetFailure", &types));
        let [status, message, length] = [0, 1, 2].map(|index| code.function.get_params()[index]);
        let length = code.intrinsic("llvm.umin", &[length, code.offset(STATUS_BYTES as i64 - 2)]);
        code.copy(status, message, length, 1);
        code.store(code.advance(status, self.context.i8_type().into(), length), code.byte(0), None);
        code.set_failed(status, true);
        code.leave(None);
    }

    fn weak(&self, name: &str, parameters: &[Ty<'c>]) -> FunctionValue<'c> {
        let ty = procedure_type(self.context, parameters.iter().copied());
        let function = self.add_function(name, ty, &self.program.machine.baseline_cpu());
        function.set_linkage(Linkage::WeakODR);
        if self.program.machine.triple.object_format == "coff" {
            function.as_global_value().set_comdat(self.module.get_or_insert_comdat(name));
        }
        function
    }
}
