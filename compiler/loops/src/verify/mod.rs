//! Checks everything that the back end relies on:
//!
//! - each value is defined once, and used only where it is visible;
//! - operands, results and yields have the types that their operation asks for (`types`);
//! - only `out` buffers are written, and a call does not get one buffer for two uses;
//! - a function calls only earlier ones, and the entry takes only buffers;
//! - no custom call can happen inside a `parallel`;
//! - no access is certain to be out of bounds (`bounds`).

mod bounds;
mod types;

use crate::*;
use bounds::Bounds;
use firnc_base::{Error, Ir, Result, bail, ensure, is_c_identifier};

/// The most lanes that a vector can have. LLVM takes very long over far wider ones.
pub const MAX_LANES: usize = 1024;

/// An error, and where in a module it is.
pub(crate) struct Fault {
    pub(crate) function: usize,
    /// Counted in text order. `None` is the function's heading.
    pub(crate) instruction: Option<usize>,
    pub(crate) error: Error,
}

impl Ir for Module {
    fn verify(&self) -> Result<()> {
        ensure!(!self.functions.is_empty(), "the module has no function");
        self.externs.iter().try_for_each(Extern::verify)?;
        self.find_fault().map_err(|Fault { function, instruction, error }| {
            let name = &self.functions[function].name;
            match instruction {
                Some(position) => error.at(format!("function `{name}`, instruction {position}")),
                None => error.at(format!("function `{name}`")),
            }
        })
    }
}

impl Extern {
    pub(crate) fn verify(&self) -> Result<()> {
        ensure!(is_c_identifier(&self.name), "the extern {:?} is not a C identifier", self.name);
        for ty in &self.parameters {
            let is_plain =
                |ty: &Vector| ty.lanes == 1 && !ty.element.is_half() && !ty.element.is_complex();
            if matches!(ty, Type::Vector(vector) if !is_plain(vector)) {
                bail!("`{}` cannot take {ty}: C takes buffers, integers, f32 and f64", self.name);
            }
        }
        Ok(())
    }
}

impl Module {
    pub(crate) fn find_fault(&self) -> Result<(), Fault> {
        let mut has_custom_call = Vec::new();
        for (index, function) in self.functions.iter().enumerate() {
            let mut verifier = Verifier {
                module: self,
                function,
                callees: &has_custom_call,
                states: vec![State::Undefined; function.types.len()],
                bounds: Bounds::new(function),
                has_custom_call: false,
                in_parallel: false,
                current: None,
                visited: 0,
            };
            let outcome = verifier.function(index + 1 == self.functions.len());
            outcome.map_err(|error| Fault {
                function: index,
                instruction: verifier.current,
                error,
            })?;
            let calls = verifier.has_custom_call;
            has_custom_call.push(calls);
        }
        Ok(())
    }
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    Undefined,
    Visible,
    Hidden,
}

struct Verifier<'a> {
    module: &'a Module,
    function: &'a Function,
    /// For each earlier function, whether it can make a custom call.
    callees: &'a [bool],
    states: Vec<State>,
    bounds: Bounds<'a>,
    has_custom_call: bool,
    in_parallel: bool,
    /// The instruction to blame.
    current: Option<usize>,
    visited: usize,
}

impl<'a> Verifier<'a> {
    fn function(&mut self, is_entry: bool) -> Result<()> {
        let body = &self.function.body;
        self.block(body)?;
        ensure!(body.yields.is_empty(), "a function yields nothing; give it an `out` buffer");
        for &parameter in body.parameters.iter().filter(|_| is_entry) {
            if let Type::Vector(ty) = self.function.type_of(parameter) {
                bail!("the entry takes only buffers; for a scalar, write `in {}[]`", ty.element);
            }
        }
        Ok(())
    }

    fn block(&mut self, block: &'a Block) -> Result<()> {
        let owner = self.current;
        block.parameters.iter().try_for_each(|&value| self.define(value))?;
        for instruction in &block.instructions {
            self.current = Some(self.visited);
            self.visited += 1;
            self.instruction(instruction)?;
        }
        self.current = owner;
        block.yields.iter().try_for_each(|&value| self.check_visible(value))?;
        let results = block.instructions.iter().flat_map(|instruction| &instruction.results);
        for value in block.parameters.iter().chain(results) {
            self.states[value.0 as usize] = State::Hidden;
        }
        Ok(())
    }

    fn instruction(&mut self, instruction: &'a Instruction) -> Result<()> {
        let Instruction { results, op } = instruction;
        let mut visible = Ok(());
        op.for_each_operand(|&value| {
            if visible.is_ok() {
                visible = self.check_visible(value);
            }
        });
        visible?;
        let blocks = op.blocks().flat_map(|block| block.parameters.iter().chain(&block.yields));
        for value in results.iter().chain(blocks) {
            ensure!((value.0 as usize) < self.states.len(), "value {} has no type", value.0);
        }
        self.check_calls(op)?;
        types::check(self.module, self.function, instruction)?;

        let (in_parallel, was_certain) = (self.in_parallel, self.bounds.is_certain);
        self.bounds.visit(instruction)?;
        self.in_parallel |= matches!(op, Op::Parallel { .. });
        op.blocks().try_for_each(|block| self.block(block))?;
        (self.in_parallel, self.bounds.is_certain) = (in_parallel, was_certain);
        results.iter().try_for_each(|&value| self.define(value))
    }

    fn check_calls(&mut self, op: &Op) -> Result<()> {
        let is_custom = match op {
            Op::Call { function, .. } => match self.callees.get(*function) {
                Some(&is_custom) => is_custom,
                None => bail!("a function can call only those before it"),
            },
            Op::CustomCall(call) => {
                let target = &call.target;
                ensure!(
                    is_c_identifier(target),
                    "the custom call {target:?} is not a C identifier"
                );
                true
            }
            _ => false,
        };
        ensure!(!(is_custom && self.in_parallel), "a custom call cannot be inside a `parallel`");
        self.has_custom_call |= is_custom;
        Ok(())
    }

    fn define(&mut self, value: Value) -> Result<()> {
        match self.states.get_mut(value.0 as usize) {
            Some(state @ State::Undefined) => *state = State::Visible,
            _ => bail!("value {} is defined twice, or has no type", value.0),
        }
        if let Type::Vector(ty) = self.function.type_of(value) {
            ensure!((1..=MAX_LANES).contains(&ty.lanes), "a vector has 1 to {MAX_LANES} lanes");
            ensure!(
                !ty.element.is_complex(),
                "view a complex buffer as floats to get at its parts"
            );
        }
        Ok(())
    }

    fn check_visible(&self, value: Value) -> Result<()> {
        let is_visible = self.states.get(value.0 as usize) == Some(&State::Visible);
        ensure!(is_visible, "value {} is used where it is not visible", value.0);
        Ok(())
    }
}
