//! Makes the body of a `Parallel` a function over a range, whose buffers are `noalias` parameters.
//! With no executor that function is called directly. An executor reaches it through an
//! `abi::Task`, which unpacks its arguments.

use super::body::Body;
use super::code::{Ty, Val, pointer_type, procedure_type};
use firnc_loops::{Block, Op, Type, Value};
use inkwell::values::FunctionValue;
use rustc_hash::FxHashSet;
use std::collections::BTreeSet;
use std::mem;

/// The values that a block uses and does not define.
#[derive(Default)]
struct Captures {
    passed: Vec<Value>,
    /// Made again inside, each after its operands: literals so that they fold, and views so that no
    /// two parameters overlap.
    remade: Vec<Value>,
    seen: FxHashSet<Value>,
}

impl Captures {
    fn of(block: &Block, definitions: &[Option<&Op>]) -> Self {
        let mut captures = Self::default();
        captures.seen.extend(&block.parameters);
        block.walk(&mut |instruction| {
            captures.seen.extend(&instruction.results);
            captures.seen.extend(instruction.op.blocks().flat_map(|block| &block.parameters));
        });
        let mut used = BTreeSet::new();
        block.for_each_use(&mut |value| used.extend([value]));
        // Each value is visited on the way down, and again once its operands are done.
        let mut stack: Vec<_> = used.into_iter().rev().map(|value| (value, false)).collect();
        while let Some((value, is_ready)) = stack.pop() {
            match definitions[value.0 as usize] {
                _ if is_ready => captures.remade.push(value),
                _ if !captures.seen.insert(value) => {}
                Some(op @ (Op::Literal(_) | Op::Constant(_) | Op::View(_))) => {
                    stack.push((value, true));
                    op.for_each_operand(|&operand| stack.push((operand, false)));
                }
                _ => captures.passed.push(value),
            }
        }
        captures
    }
}

impl<'a, 'c> Body<'a, 'c> {
    pub(super) fn parallel(&mut self, count: usize, body: &'a Block) {
        let whole = [self.code.offset(0), self.code.offset(count as i64)];
        if count == 0 {
            return;
        }
        if self.in_parallel {
            self.counted_block(body, &whole);
        } else if count == 1 || !self.source.version.target.threads {
            let shared = mem::replace(&mut self.hidden.area, self.hidden.workers);
            self.in_parallel = true;
            self.counted_block(body, &whole);
            (self.hidden.area, self.in_parallel) = (shared, false);
        } else {
            self.fork(whole, body);
        }
    }

    fn fork(&mut self, whole: [Val<'c>; 2], body: &'a Block) {
        let captures = Captures::of(body, self.source.definitions);
        let arguments = [self.values(&captures.passed), vec![self.hidden.workers]].concat();
        let types: Vec<_> = arguments.iter().map(|argument| argument.get_type()).collect();
        let range = self.define_range(body, &captures, &types);
        let task = self.define_task(range, &types);
        self.outlined += 1;

        let (code, executor) = (&self.code, self.hidden.executor);
        let [shared, alone, after] = ["fork", "alone", "join"].map(|name| code.new_block(name));
        code.branch(code.is_nonzero(executor), shared, alone);
        code.enter(alone);
        code.call(range, &[&arguments[..], &whole].concat());
        code.jump(after);

        code.enter(shared);
        let (parallel_for, state) =
            (code.load_pointer(executor, 0), code.load_pointer(executor, 1));
        let task = task.as_global_value().as_pointer_value().into();
        let arguments = [state, task, code.pack(&arguments), whole[1]];
        let ty = procedure_type(code.context, arguments.map(|argument| argument.get_type()));
        code.call_address(ty, parallel_for, &arguments);
        code.jump(after);
        code.enter(after);
    }

    fn add_part(&self, role: &str, parameters: &[Ty<'c>]) -> FunctionValue<'c> {
        let version = self.source.version;
        let name = version.part_symbol(self.source.index, &format!("{role}{}", self.outlined));
        let ty = procedure_type(self.code.context, parameters.iter().copied());
        self.unit.add_function(&name, ty, &version.cpu)
    }

    /// Takes the captured values, the worker's area, `begin` and `end`.
    fn define_range(
        &self,
        body: &'a Block,
        captures: &Captures,
        types: &[Ty<'c>],
    ) -> FunctionValue<'c> {
        let index = self.code.index.into();
        let range = self.add_part("range", &[types, &[index, index]].concat());
        self.unit.mark(range, "noinline");
        if captures.passed.iter().all(|&value| self.overlaps_no_other(value)) {
            self.unit.mark_unaliased(range, types.len());
        }
        let parameters = range.get_params();
        let mut inside = Body::new(self.unit, self.source, range);
        (inside.hidden.area, inside.in_parallel) = (parameters[types.len() - 1], true);
        inside.bind(&captures.passed, &parameters);
        for &value in &captures.remade {
            inside.define(value, self.source.definitions[value.0 as usize].expect("it is remade"));
        }
        inside.counted_block(body, &parameters[types.len()..]);
        inside.code.leave(None);
        range
    }

    /// A buffer that was selected, or carried round a loop, may be any other.
    fn overlaps_no_other(&self, value: Value) -> bool {
        matches!(self.function.type_of(value), Type::Vector(_))
            || matches!(self.source.definitions[value.0 as usize], Some(Op::Allocate))
            || self.function.body.parameters.contains(&value)
    }

    fn define_task(&self, range: FunctionValue<'c>, types: &[Ty<'c>]) -> FunctionValue<'c> {
        let (context, index) = (self.code.context, self.code.index.into());
        let task = self.add_part("task", &[pointer_type(context), index, index, index]);
        let code = self.unit.begin(task);
        let [packed, begin, end, worker] = [0, 1, 2, 3].map(|index| task.get_params()[index]);
        let mut arguments = code.unpack(packed, types);
        let workers = arguments.pop().expect("the workers' areas are packed last");
        let stride = self.source.version.layout.memory().worker_bytes as i64;
        let area =
            code.advance(workers, context.i8_type().into(), code.multiply_index(worker, stride));
        arguments.extend([area, begin, end]);
        code.call(range, &arguments);
        code.leave(None);
        task
    }
}
