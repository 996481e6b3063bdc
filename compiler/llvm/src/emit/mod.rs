//! Loop IR to LLVM IR. The IR is made as good as it needs to be, so that LLVM has little to do
//! besides choosing instructions and registers. No fast-math flag is ever set.

mod arithmetic;
mod body;
mod calls;
mod code;
mod control;
mod entry;
mod memory;
mod parallel;
mod x86;

use crate::machine::{Architecture, Cpu};
use crate::program::Program;
use crate::version::{Placement, Version};
use crate::weights;
use body::{Body, Source};
use calls::Hidden;
use code::{Code, attribute, pointer_type, procedure_type, value_type};
use inkwell::GlobalVisibility;
use inkwell::attributes::AttributeLoc;
use inkwell::context::Context;
use inkwell::module::{Linkage, Module};
use inkwell::types::{FunctionType, IntType};
use inkwell::values::{FunctionValue, GlobalValue};

/// One LLVM module, which holds all of a program or some of its kernels. What another unit defines
/// is declared hidden; the units meet as assembly, so those symbols stay local to the object.
pub(crate) struct Unit<'a, 'c> {
    program: &'a Program,
    context: &'c Context,
    module: &'a Module<'c>,
    index: IntType<'c>,
}

impl<'a, 'c> Unit<'a, 'c> {
    pub(crate) fn new(program: &'a Program, context: &'c Context, module: &'a Module<'c>) -> Self {
        let is_narrow = program.machine.triple.pointer_bytes() == 4;
        let index = if is_narrow { context.i32_type() } else { context.i64_type() };
        Self { program, context, module, index }
    }

    /// Defines the entries, and all functions but those that `is_elsewhere`.
    pub(crate) fn define_program(&self, is_elsewhere: impl Fn(Placement) -> bool) {
        for export in &self.program.exports {
            for version in &export.versions {
                let placements = version.placements.iter().enumerate();
                for (index, _) in placements.filter(|(_, placement)| !is_elsewhere(**placement)) {
                    self.define(version, index);
                }
            }
            self.define_export(export);
        }
        if self.program.versions().any(|version| version.layout.entry().fallible) {
            self.define_status_functions();
        }
    }

    pub(crate) fn define(&self, version: &Version, index: usize) {
        let function = self.declare(version, index);
        function.as_global_value().set_visibility(GlobalVisibility::Default);
        function.set_linkage(Linkage::Internal);
        let attributes: &[_] = match version.placements[index] {
            Placement::Inlined => &["alwaysinline"],
            Placement::Unoptimized => &["noinline", "optnone"],
            Placement::Main | Placement::Anywhere => &["noinline"],
        };
        attributes.iter().for_each(|name| self.mark(function, name));

        let source = &version.module.functions[index];
        let definitions = &source.definitions();
        let mut body = Body::new(self, Source { version, index, definitions }, function);
        let parameters = function.get_params();
        let (own, hidden) = parameters.split_at(source.body.parameters.len());
        self.mark_unaliased(function, own.len());
        for ((name, pointer), &parameter) in body.hidden.needed(body.frame).zip(hidden) {
            parameter.set_name(name);
            *pointer = parameter;
        }
        body.block(&source.body, own);
        body.code.leave(None);
    }

    fn declare(&self, version: &Version, index: usize) -> FunctionValue<'c> {
        let symbol = &version.symbols[index];
        self.module.get_function(symbol).unwrap_or_else(|| {
            let source = &version.module.functions[index];
            let own = source.body.parameters.iter().map(|&value| source.type_of(value));
            let hidden = Hidden::null(self.context).needed(&version.layout.frames[index]).count();
            let types = own.map(|ty| value_type(self.context, ty));
            let types = types.chain(vec![pointer_type(self.context); hidden]);
            let function =
                self.add_function(symbol, procedure_type(self.context, types), &version.cpu);
            function.set_linkage(Linkage::External);
            function.as_global_value().set_visibility(GlobalVisibility::Hidden);
            function
        })
    }

    fn add_function(&self, name: &str, ty: FunctionType<'c>, cpu: &Cpu) -> FunctionValue<'c> {
        /// The value of `uwtable` that lets a profiler unwind from any instruction.
        const ASYNCHRONOUS: u64 = 2;
        let function = self.module.add_function(name, ty, Some(Linkage::Internal));
        let add = |attribute| function.add_attribute(AttributeLoc::Function, attribute);
        let set = |key, value: &str| add(self.context.create_string_attribute(key, value));
        self.mark(function, "nounwind");
        let triple = &self.program.machine.triple;
        if triple.architecture == Architecture::Portable {
            return function;
        }
        set("target-cpu", &cpu.name);
        set("tune-cpu", &cpu.tune);
        set("target-features", &cpu.features);
        if cpu.has("avx") {
            set("prefer-vector-width", "512");
            // Without one, LLVM cannot align the frame when it finds that it must spill, and every
            // spilled vector straddles two cache lines.
            set("frame-pointer", "all");
        }
        if triple.hosted && triple.pointer_bytes() == 8 {
            add(attribute(self.context, "uwtable", ASYNCHRONOUS));
        }
        function
    }

    fn begin(&self, function: FunctionValue<'c>) -> Code<'a, 'c> {
        Code::new(self.context, self.module, function, self.index)
    }

    fn mark(&self, function: FunctionValue<'c>, name: &str) {
        function.add_attribute(AttributeLoc::Function, attribute(self.context, name, 0));
    }

    /// Marks the pointers among the first `count` parameters.
    fn mark_unaliased(&self, function: FunctionValue<'c>, count: usize) {
        let parameters = (0..).zip(function.get_param_iter().take(count));
        for (position, _) in parameters.filter(|(_, parameter)| parameter.is_pointer_value()) {
            function.add_attribute(
                AttributeLoc::Param(position),
                attribute(self.context, "noalias", 0),
            );
        }
    }

    /// The weights are only declared here, which keeps them out of the optimiser's way.
    pub(crate) fn weights(&self) -> GlobalValue<'c> {
        let symbol = self.program.weights_symbol();
        self.module.get_global(&symbol).unwrap_or_else(|| {
            let ty = self.context.i8_type().array_type(self.program.weights.bytes() as u32);
            let global = self.module.add_global(ty, None, &symbol);
            global.set_constant(true);
            global.set_alignment(weights::ALIGNMENT as u32);
            global.set_visibility(GlobalVisibility::Hidden);
            global
        })
    }
}
