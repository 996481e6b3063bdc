//! Writes a scheduled program as loop IR: a function for each distinct kernel, and an entry that
//! calls them.

mod access;
mod band;
mod bits;
mod excerpt;
mod function;
mod loops;
mod pairs;
mod prefetch;
mod reduce;
mod sort;
mod sparse_rows;
mod store;
mod table;
mod terms;
mod top_k;
mod transpose;
mod zeros;

pub(crate) use excerpt::excerpt;

use crate::arena::Arena;
use crate::memory::{BufferId, Storage};
use crate::program::{Kernel, Program, Step};
use firnc_base::{Comparison, ElementType, Shape, Target};
use firnc_loops::{Access, Address, Builder, Constant, Function, Module, Op, Type, Value};
use function::Emitter;
use rustc_hash::FxHashMap;

struct Entry<'a> {
    program: &'a Program,
    arena: &'a Arena,
    target: &'a Target,
    builder: Builder,
    /// The arguments and the results.
    ports: FxHashMap<BufferId, Value>,
    scratch: Value,
    module: Module,
    /// The positions of the module's constants, and of its functions without their names.
    constants: FxHashMap<BufferId, usize>,
    functions: FxHashMap<Function, usize>,
}

pub(crate) fn module(name: &str, program: &Program, arena: &Arena, target: &Target) -> Module {
    let mut builder = Builder::new(target.index_type());
    let arguments = program.arguments.iter().map(|&buffer| (buffer, Access::In));
    let ports = (arguments.chain(program.results.iter().map(|&buffer| (buffer, Access::Out))))
        .map(|(id, access)| {
            (id, builder.parameter(Type::Buffer(program.buffers[id].shape.clone(), access)))
        })
        .collect();
    let scratch = builder.allocate(Shape::new(ElementType::U8, [arena.bytes]));
    let mut entry = Entry {
        program,
        arena,
        target,
        builder,
        ports,
        scratch,
        module: Module { name: name.into(), ..Module::default() },
        constants: <_>::default(),
        functions: <_>::default(),
    };
    entry.steps(&program.steps);
    entry.module.functions.push(entry.builder.finish("main"));
    entry.module
}

impl Entry<'_> {
    fn buffer(&mut self, id: BufferId) -> Value {
        let shape = self.program.buffers[id].shape.clone();
        match &self.program.buffers[id].storage {
            Storage::Argument(_) | Storage::Result(_) => self.ports[&id],
            Storage::Constant(data) => {
                let constants = &mut self.module.constants;
                let position = *self.constants.entry(id).or_insert_with(|| {
                    constants.push(Constant {
                        name: format!("c{}", constants.len()),
                        data: data.clone(),
                    });
                    constants.len() - 1
                });
                self.builder.pure(Op::Constant(position), Type::Buffer(shape, Access::In))
            }
            Storage::Temporary | Storage::Hint => self
                .builder
                .view(Address::new(self.scratch, self.arena.slots[&id].offset as i64), shape),
            Storage::Local => unreachable!("local buffers stay inside their kernel"),
        }
    }

    fn scalar(&mut self, id: BufferId) -> Value {
        let buffer = self.buffer(id);
        self.builder.load(Address::new(buffer, 0), 1, None)
    }

    fn steps(&mut self, steps: &[Step]) {
        for step in steps {
            match step {
                Step::Run(kernel) => self.call(kernel),
                &Step::Copy { from, to } => {
                    let count = self.program.buffers[to].shape.count();
                    let [from, to] = [from, to].map(|id| Address::new(self.buffer(id), 0));
                    self.builder.push(Op::Copy { to, from, count }, []);
                }
                Step::While { condition, proceed, body } => {
                    self.builder.begin_while(&[]);
                    self.steps(condition);
                    let proceed = self.scalar(*proceed);
                    self.builder.while_body(proceed);
                    self.steps(body);
                    self.builder.end(&[]);
                }
                Step::Conditional { selector, branches } => self.conditional(*selector, branches),
            }
        }
    }

    /// One `if` after another, so that many branches do not nest deeply.
    fn conditional(&mut self, selector: BufferId, branches: &[Vec<Step>]) {
        let selector = self.scalar(selector);
        let selector = self.builder.bitcast(selector, ElementType::U32);
        for (position, branch) in branches.iter().enumerate() {
            let comparison =
                if position + 1 < branches.len() { Comparison::Eq } else { Comparison::Ge };
            let position = self.builder.integer(self.builder.vector(selector), position as i64);
            let is_chosen = self.builder.compare(comparison, selector, position);
            self.builder.begin_if(is_chosen);
            self.steps(branch);
            self.builder.end(&[]);
        }
    }

    fn call(&mut self, kernel: &Kernel) {
        let (function, windows) = Emitter::kernel(kernel, &self.program.buffers, self.target);
        let functions = &mut self.module.functions;
        let function = *self.functions.entry(function).or_insert_with_key(|function| {
            functions.push(Function { name: kernel.name.clone(), ..function.clone() });
            functions.len() - 1
        });
        let argument = |window: function::Window| {
            let whole = self.buffer(window.buffer);
            window.view(whole, &mut self.builder)
        };
        let arguments = windows.into_iter().map(argument).collect();
        self.builder.push(Op::Call { function, arguments }, []);
    }
}
