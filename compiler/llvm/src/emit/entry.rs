//! The exported function. On x86-64 it is baseline code that picks the best version that the CPU
//! can run, and remembers which, since `cpuid` costs far more than a small model's whole run.

use super::Unit;
use super::calls::Hidden;
use super::code::{Code, Val, attribute, pointer_type, result};
use crate::machine::Architecture;
use crate::machine::cpuid::{self, Needs, Word};
use crate::program::Export;
use crate::version::Version;
use firnc_abi::Status;
use firnc_loops::{Access, Type};
use inkwell::attributes::AttributeLoc;
use inkwell::module::Linkage;
use inkwell::types::FunctionType;
use inkwell::values::{BasicValue, FunctionValue, InstructionOpcode as Opcode, InstructionValue};
use inkwell::{AtomicOrdering, IntPredicate};

impl<'c> Unit<'_, 'c> {
    pub(super) fn define_export(&self, export: &Export) {
        let entry = match &export.versions[..] {
            [only] if !self.needs_check(only) => self.define_run(only, &export.name),
            _ => self.define_dispatch(export),
        };
        entry.set_linkage(Linkage::External);

        let text = self.context.const_string(export.description.as_bytes(), true);
        let description =
            self.module.add_global(text.get_type(), None, &export.description_symbol());
        description.set_initializer(&text);
        description.set_constant(true);
    }

    fn needs_check(&self, version: &Version) -> bool {
        let is_x86 = self.program.machine.triple.architecture == Architecture::X86_64;
        is_x86 && Needs::of(&version.cpu).count() > 0
    }

    fn entry_type(&self) -> FunctionType<'c> {
        self.context.i32_type().fn_type(&[pointer_type(self.context).into(); 4], false)
    }

    /// An `abi::Entry` that runs one version.
    fn define_run(&self, version: &Version, name: &str) -> FunctionValue<'c> {
        let code = self.begin(self.add_function(name, self.entry_type(), &version.cpu));
        let [arguments, results, scratch, executor] =
            ["arguments", "results", "scratch", "executor"].map(named_parameters(code.function));
        let (function, layout) = (version.module.entry(), &version.layout);
        let (mut inputs, mut outputs) = (0.., 0..);
        let buffers = function.body.parameters.iter().filter_map(|&parameter| {
            Some(match function.type_of(parameter) {
                Type::Buffer(_, Access::In) => code.load_pointer(arguments, inputs.next()?),
                _ => code.load_pointer(results, outputs.next()?),
            })
        });
        let buffers = buffers.collect();
        let area = code.advance_bytes(scratch, layout.shared_start());
        let workers = code.advance_bytes(scratch, layout.workers_start());
        let hidden = Hidden { area, workers, executor, status: scratch };

        let frame = layout.entry();
        if frame.fallible {
            code.set_failed(scratch, false);
        }
        code.call(self.declare(version, layout.frames.len() - 1), &hidden.after(buffers, frame));
        let mut status = code.word(Status::Ok as u32);
        if frame.fallible {
            let failure = code.word(Status::CustomCallFailed as u32);
            status = code.select(code.has_failed(scratch), failure, status);
        }
        code.leave(Some(status));
        code.function
    }

    /// The remembered choice is zero at first, and then one more than a version's position.
    fn define_dispatch(&self, export: &Export) -> FunctionValue<'c> {
        let (baseline, byte) = (self.program.machine.baseline_cpu(), self.context.i8_type());
        let choice = self.module.add_global(byte, None, &format!("{}..choice", export.name));
        choice.set_initializer(&byte.const_zero());
        choice.set_linkage(Linkage::Internal);
        let choice = choice.as_pointer_value().into();

        let entry = self.add_function(&export.name, self.entry_type(), &baseline);
        let first =
            self.add_function(&format!("{}..first", export.name), self.entry_type(), &baseline);
        let code = self.begin(first);
        relax(code.store(choice, choose(&code, &export.versions), None));
        forward(&code, entry);

        let runs =
            export.versions.iter().map(|version| self.define_run(version, &version.run_symbol()));
        let code = self.begin(entry);
        let chosen = code.load(byte.into(), choice, None);
        relax(chosen.as_instruction_value().expect("a load is an instruction"));
        for (number, callee) in (1..).zip(runs).chain([(0, first)]) {
            self.mark(callee, "noinline");
            let [this, other] = ["this", "other"].map(|name| code.new_block(name));
            code.branch(code.compare(IntPredicate::EQ, chosen, code.byte(number)), this, other);
            code.enter(this);
            forward(&code, callee);
            code.enter(other);
        }
        code.leave(Some(code.word(Status::UnsupportedCpu as u32)));
        entry
    }
}

fn named_parameters<'c>(function: FunctionValue<'c>) -> impl FnMut(&str) -> Val<'c> {
    let mut parameters = function.get_param_iter();
    move |name| {
        let parameter = parameters.next().expect("there is a parameter for each name");
        parameter.set_name(name);
        parameter
    }
}

/// Threads that race to remember the choice all write the same byte.
fn relax(access: InstructionValue) {
    access.set_atomic_ordering(AtomicOrdering::Monotonic).expect("it is a load or a store");
}

fn forward<'c>(code: &Code<'_, 'c>, callee: FunctionValue<'c>) {
    let call = code.call(callee, &code.function.get_params());
    call.set_tail_call(true);
    code.leave(Some(result(call)));
}

/// The number of the first version that this CPU and its operating system can run.
fn choose<'c>(code: &Code<'_, 'c>, versions: &[Version]) -> Val<'c> {
    let words = cpuid::WORDS.map(|(word, _)| read_word(code, word));
    let saved_state = read_saved_state(code, read_word(code, cpuid::BASIC));
    let none = code.byte(u8::MAX);
    versions.iter().enumerate().rev().fold(none, |later, (position, version)| {
        let needs = Needs::of(&version.cpu);
        let pairs = words.into_iter().zip(needs.words).chain([(saved_state, needs.saved_state)]);
        let lacking =
            pairs.filter(|&(_, bits)| bits != 0).fold(code.word(0), |lacking, (word, bits)| {
                let present = code.binary(Opcode::And, word, code.word(bits));
                code.binary(Opcode::Or, lacking, code.binary(Opcode::Xor, present, code.word(bits)))
            });
        code.select(code.is_nonzero(lacking), later, code.byte(position as u8 + 1))
    })
}

/// Zero if the CPU has no such leaf, where `cpuid` itself would give another leaf's bits.
fn read_word<'c>(code: &Code<'_, 'c>, word: Word) -> Val<'c> {
    let cpuid = |leaf, subleaf, register| {
        let constraints = "={ax},={bx},={cx},={dx},{ax},{cx}";
        code.field(assembly(code, "cpuid", constraints, &[leaf, subleaf], false), register)
    };
    let last_leaf = cpuid(word.leaf & 0x8000_0000, 0, 0);
    let exists = code.compare(IntPredicate::ULE, code.word(word.leaf), last_leaf);
    code.select(exists, cpuid(word.leaf, word.subleaf, word.register), code.word(0))
}

fn read_saved_state<'c>(code: &Code<'_, 'c>, basic: Val<'c>) -> Val<'c> {
    let before = code.current_block();
    let [read, after] = ["xgetbv", "choose"].map(|name| code.new_block(name));
    let may_read = code.binary(Opcode::And, basic, code.word(cpuid::OS_SAVES_STATE));
    code.branch(code.is_nonzero(may_read), read, after);
    code.enter(read);
    let state = code.field(assembly(code, "xgetbv", "={ax},={dx},{cx}", &[0], true), 0);
    code.jump(after);
    code.enter(after);
    let phi = code.phi(state.get_type());
    phi.add_incoming(&[(&code.word(0), before), (&state, read)]);
    phi.as_basic_value()
}

/// One instruction on 32-bit registers. If it cannot trap, LLVM may merge it with its like.
fn assembly<'c>(
    code: &Code<'_, 'c>,
    text: &str,
    constraints: &str,
    inputs: &[u32],
    may_trap: bool,
) -> Val<'c> {
    let (context, word) = (code.context, code.context.i32_type());
    let outputs = context.struct_type(&vec![word.into(); constraints.matches('=').count()], false);
    let ty = outputs.fn_type(&vec![word.into(); inputs.len()], false);
    let callee = context.create_inline_asm(
        ty,
        text.into(),
        constraints.into(),
        may_trap,
        false,
        None,
        false,
    );
    let inputs: Vec<_> = inputs.iter().map(|&input| code.word(input)).collect();
    let call = code.call_address(ty, callee.into(), &inputs);
    if !may_trap {
        for name in ["memory", "nounwind", "willreturn"] {
            call.add_attribute(AttributeLoc::Function, attribute(context, name, 0));
        }
    }
    result(call)
}
