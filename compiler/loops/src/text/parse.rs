//! Reads a module's declarations, blocks and control flow. The verifier then checks the result,
//! and what it finds is shown at the line that it came from.

use super::INDEX;
use super::operands::Binding;
use crate::verify::Fault;
use crate::*;
use firnc_base::{Error, Lexer, Position, Result, error};
use rustc_hash::FxHashMap;
use std::mem;

/// Every stage recurses on blocks.
const MAX_DEPTH: usize = 128;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Symbol {
    Constant(usize),
    Extern(usize),
    Function(usize),
}

pub(super) struct Parser<'a> {
    pub(super) lexer: Lexer<'a>,
    pub(super) module: Module,
    pub(super) symbols: FxHashMap<String, Symbol>,
    /// The types of the function at hand.
    pub(super) types: Vec<Type>,
    pub(super) visible: FxHashMap<&'a str, Value>,
    /// The visible names, the newest last.
    pub(super) declared: Vec<&'a str>,
    /// The instructions of the innermost block.
    instructions: Vec<Instruction>,
    depth: usize,
    statement: Position,
    /// For each function, where its heading is and then each instruction, in text order.
    positions: Vec<Vec<Position>>,
}

/// Reads and verifies a module. Its last function is its entry.
pub fn parse(text: &str) -> Result<Module> {
    let lexer = Lexer::new(text);
    let (module, symbols, types, visible, declared, instructions, positions) = Default::default();
    let statement = lexer.position();
    let mut parser = Parser {
        lexer,
        module,
        symbols,
        types,
        visible,
        declared,
        instructions,
        depth: 0,
        statement,
        positions,
    };
    parser.declarations()?;
    parser.module.find_fault().map_err(|Fault { function, instruction, error }| {
        let position = parser.positions[function][instruction.map_or(0, |index| index + 1)];
        parser.lexer.locate(position, error)
    })?;
    Ok(parser.module)
}

impl<'a> Parser<'a> {
    fn declarations(&mut self) -> Result<()> {
        if self.lexer.eat("module") {
            self.module.name = self.word_or_string()?;
        }
        while !self.lexer.is_at_end() || self.module.functions.is_empty() {
            self.statement = self.lexer.position();
            let declare = [
                ("func", Self::function as fn(&mut Self, &str) -> _),
                ("const", Self::constant),
                ("extern", Self::external),
            ]
            .into_iter()
            .find(|(keyword, _)| self.lexer.eat(keyword))
            .ok_or_else(|| self.lexer.expected("`func`, `const` or `extern`"))?
            .1;
            let (position, name) = (self.lexer.position(), self.symbol_name()?);
            let symbol = declare(self, &name)?;
            if self.symbols.insert(name.clone(), symbol).is_some_and(|earlier| earlier != symbol) {
                return Err(self.lexer.locate(position, error!("`@{name}` is defined twice")));
            }
        }
        Ok(())
    }

    fn constant(&mut self, name: &str) -> Result<Symbol> {
        self.lexer.expect(":")?;
        let shape = self.lexer.shape()?;
        self.lexer.expect("=")?;
        let data = self.lexer.literal(&shape)?;
        self.module.constants.push(Constant { name: name.into(), data });
        Ok(Symbol::Constant(self.module.constants.len() - 1))
    }

    /// The same declaration may be repeated.
    fn external(&mut self, name: &str) -> Result<Symbol> {
        let parameters = self.list(|parser| parser.parameter_type())?;
        let declared = Extern { name: name.into(), parameters };
        declared.verify().map_err(|error| self.fault(error))?;
        match self.symbols.get(name) {
            Some(&Symbol::Extern(index)) if self.module.externs[index] == declared => {
                Ok(Symbol::Extern(index))
            }
            _ => {
                self.module.externs.push(declared);
                Ok(Symbol::Extern(self.module.externs.len() - 1))
            }
        }
    }

    fn function(&mut self, name: &str) -> Result<Symbol> {
        self.positions.push(vec![self.statement]);
        let parameters = self.list(|parser| {
            let binding = parser.name()?;
            parser.lexer.expect(":")?;
            Ok((binding, parser.parameter_type()?))
        })?;
        let body = self.block(&parameters, &[])?;
        let types = mem::take(&mut self.types);
        self.module.functions.push(Function { name: name.into(), body, types });
        Ok(Symbol::Function(self.module.functions.len() - 1))
    }

    /// An error at the start of the statement at hand.
    pub(super) fn fault(&self, error: Error) -> Error {
        self.lexer.locate(self.statement, error)
    }

    pub(super) fn new_value(&mut self, ty: Type) -> Value {
        self.types.push(ty);
        Value(self.types.len() as u32 - 1)
    }

    /// Notes that the next instruction in text order belongs to the statement at hand.
    fn mark(&mut self) {
        self.positions.last_mut().expect("a function is open").push(self.statement);
    }

    /// Adds an instruction that an operand stands for.
    pub(super) fn imply(&mut self, op: Op, ty: Type) -> Value {
        self.mark();
        let value = self.new_value(ty);
        self.instructions.push(Instruction { results: vec![value], op });
        value
    }

    /// `yielded` gives types to numbers after `yield`, as far as it goes.
    fn block(&mut self, parameters: &[(Binding<'a>, Type)], yielded: &[Type]) -> Result<Block> {
        if self.depth == MAX_DEPTH {
            return Err(self.lexer.error(format_args!("blocks nest more than {MAX_DEPTH} deep")));
        }
        let (outer, names, owner) =
            (mem::take(&mut self.instructions), self.declared.len(), self.statement);
        self.depth += 1;
        let parameters = parameters.iter().map(|(name, ty)| self.declare(name, ty.clone()));
        let parameters = parameters.collect::<Result<_>>()?;
        self.lexer.expect("{")?;
        while !self.lexer.sees("}") && !self.lexer.sees("yield") {
            self.statement()?;
        }
        self.statement = self.lexer.position();
        let operands = if self.lexer.eat("yield") { self.operands()? } else { Vec::new() };
        let yields = self.resolve_each(operands, yielded)?;
        self.lexer.expect("}")?;

        for name in self.declared.drain(names..) {
            self.visible.remove(name);
        }
        (self.depth, self.statement) = (self.depth - 1, owner);
        Ok(Block { parameters, instructions: mem::replace(&mut self.instructions, outer), yields })
    }

    fn statement(&mut self) -> Result<()> {
        self.statement = self.lexer.position();
        let mut names = Vec::new();
        if self.lexer.sees("%") {
            names = self.separated(Self::binding)?;
            self.lexer.expect("=")?;
        }
        let (op, types) = if self.lexer.eat("for") {
            self.for_loop()?
        } else if self.lexer.eat("while") {
            self.while_loop()?
        } else if self.lexer.eat("if") {
            self.choice(&names)?
        } else if self.lexer.eat("parallel") {
            (self.parallel()?, Vec::new())
        } else {
            let (op, ty) = self.operation(names.first())?;
            self.mark();
            (op, Vec::from_iter(ty))
        };
        // Results that nobody wants need no names.
        let results = if names.is_empty() {
            types.into_iter().map(|ty| self.new_value(ty)).collect()
        } else if names.len() == types.len() {
            let declare = |(name, ty): (&Binding<'a>, Type)| self.declare(name, name.type_or(ty));
            names.iter().zip(types).map(declare).collect::<Result<_>>()?
        } else {
            return Err(self.fault(error!(
                "this gives {} values, not {}",
                types.len(),
                names.len()
            )));
        };
        self.instructions.push(Instruction { results, op });
        Ok(())
    }

    fn counter(&mut self) -> Result<(Binding<'a>, Type)> {
        let name = self.binding()?;
        let ty = name.type_or(Type::Vector(INDEX));
        Ok((name, ty))
    }

    /// `with %a = %x, %b: f32 = 0`, if it is there.
    fn carried(&mut self) -> Result<Carried<'a>> {
        let mut carried = Carried::default();
        let mut more = self.lexer.eat("with");
        while more {
            let name = self.binding()?;
            self.lexer.expect("=")?;
            let operand = self.operand()?;
            let first = self.resolve(operand, name.vector())?;
            let ty = name.type_or(self.types[first.0 as usize].clone());
            carried.firsts.push(first);
            carried.types.push(ty.clone());
            carried.parameters.push((name, ty));
            more = self.lexer.eat(",");
        }
        Ok(carried)
    }

    fn for_loop(&mut self) -> Result<(Op, Vec<Type>)> {
        let counter = self.counter()?;
        self.lexer.expect("=")?;
        let start = self.affine()?;
        self.lexer.expect("to")?;
        let end = self.affine()?;
        let step = if self.lexer.eat("step") { self.lexer.integer()? } else { 1 };
        let Carried { mut parameters, types, firsts } = self.carried()?;
        parameters.insert(0, counter);
        self.mark();
        let body = self.block(&parameters, &types)?;
        Ok((Op::For { start, end, step, carried: firsts, body }, types))
    }

    fn while_loop(&mut self) -> Result<(Op, Vec<Type>)> {
        let Carried { parameters, types, firsts } = self.carried()?;
        self.mark();
        let condition = self.block(&parameters, &[])?;
        self.lexer.expect("do")?;
        let body = self.block(&parameters, &types)?;
        Ok((Op::While { carried: firsts, condition, body }, types))
    }

    fn choice(&mut self, names: &[Binding]) -> Result<(Op, Vec<Type>)> {
        let condition = self.value()?;
        self.mark();
        let stated: Vec<_> =
            names.iter().map_while(|name| name.vector().map(Type::Vector)).collect();
        let then = self.block(&[], &stated)?;
        let types: Vec<_> =
            then.yields.iter().map(|value| self.types[value.0 as usize].clone()).collect();
        let otherwise =
            if self.lexer.eat("else") { self.block(&[], &types)? } else { Block::default() };
        Ok((Op::If { condition, then, otherwise }, types))
    }

    fn parallel(&mut self) -> Result<Op> {
        let begin = self.counter()?;
        self.lexer.expect(",")?;
        let end = self.counter()?;
        self.lexer.expect("in")?;
        let count = self.lexer.integer::<u32>()? as usize;
        self.mark();
        Ok(Op::Parallel { count, body: self.block(&[begin, end], &[])? })
    }
}

#[derive(Default)]
struct Carried<'a> {
    parameters: Vec<(Binding<'a>, Type)>,
    types: Vec<Type>,
    firsts: Vec<Value>,
}
