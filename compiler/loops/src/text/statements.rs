//! Reads the operations that have no blocks. Each gives the type that it infers for its result; a
//! type that the text states takes its place, for the verifier to judge.

use super::INDEX;
use super::operands::{Binding, Operand};
use super::parse::{Parser, Symbol};
use crate::*;
use firnc_base::{BinaryOp, Comparison, ElementType, Result, UnaryOp, error};

type Parsed = (Op, Option<Type>);

const KEYWORDS: &str = "literal index multiply-add byte-products scale exponent mantissa compare \
    select convert bitcast splat shuffle lookup load store gather prefetch copy allocate view for \
    while if parallel call custom-call clock yield";

impl Parser<'_> {
    pub(super) fn operation(&mut self, result: Option<&Binding>) -> Result<Parsed> {
        let position = self.lexer.position();
        let name = self.lexer.word().map_err(|_| self.lexer.expected("an operation or `}`"))?;
        let stated = result.and_then(Binding::vector);
        if let Some(op) = UnaryOp::from_name(name) {
            return self.arithmetic(stated, |[x]| Op::Unary(op, x));
        }
        if let Some(op) = BinaryOp::from_name(name) {
            return self.arithmetic(stated, |[x, y]| Op::Binary(op, x, y));
        }
        let gives = |op, ty| Ok((op, Some(Type::Vector(ty))));
        let required = stated.ok_or_else(|| {
            error!("`{name}` needs the result's type, as in `%y: f32x8 = {name} ...`")
        });
        let required = |parser: &Self| required.map_err(|error| parser.fault(error));
        match name {
            "multiply-add" => self.arithmetic(stated, |[a, b, c]| Op::MultiplyAdd(a, b, c)),
            "byte-products" => self.arithmetic(stated, |[x, y]| Op::ByteProducts(x, y)),
            "scale" => self.arithmetic(stated, |[x, n]| Op::Scale(x, n)),
            "exponent" => self.arithmetic(stated, |[x]| Op::Exponent(x)),
            "mantissa" => self.arithmetic(stated, |[x]| Op::Mantissa(x)),
            "compare" => self.comparison(),
            "select" => self.selection(stated),
            "literal" => self.literal(required(self)?),
            "convert" => gives(Op::Convert(self.value()?), required(self)?),
            "bitcast" => gives(Op::Bitcast(self.value()?), required(self)?),
            "splat" => {
                let ty = required(self)?;
                gives(Op::Shuffle(vec![self.value()?], vec![0; ty.lanes]), ty)
            }
            "shuffle" => self.shuffle(),
            "lookup" => {
                let (table, (), positions) =
                    (self.value()?, self.lexer.expect(",")?, self.value()?);
                let ty = self.lanes_of(positions).with_element(Vector::TABLE.element);
                gives(Op::Lookup(table, positions), ty)
            }
            "index" => gives(Op::Affine(self.affine()?), INDEX),
            "clock" => gives(Op::Clock, INDEX),
            "allocate" | "view" if !result.is_some_and(Binding::is_buffer) => {
                Err(self.fault(error!("`{name}` needs a shape, as in `%tile: f32[4,16] = {name}`")))
            }
            "allocate" => gives(Op::Allocate, INDEX),
            "load" | "store" | "gather" | "prefetch" | "copy" | "view" => self.memory(name),
            "call" => Ok((self.call()?, None)),
            "custom-call" => Ok((self.custom_call()?, None)),
            _ => {
                let known = (UnaryOp::ALL.iter().map(|op| op.name()))
                    .chain(BinaryOp::ALL.iter().map(|op| op.name()))
                    .chain(KEYWORDS.split_whitespace());
                let error = error!("unknown operation `{name}`");
                // `exp` and `mul` are too short to look like the full names.
                let error = match known.clone().find(|known| known.starts_with(name)) {
                    Some(full) => error.help(format!("did you mean `{full}`?")),
                    None => error.suggest(name, known),
                };
                Err(self.lexer.locate(position, error))
            }
        }
    }

    /// `N` operands of one type: that of the widest, or else `fallback`.
    fn alike<const N: usize>(&mut self, fallback: Option<Vector>) -> Result<([Value; N], Type)> {
        let operands = self.operands()?;
        let count = operands.len();
        let operands: [Operand; N] = (operands.try_into())
            .map_err(|_| self.fault(error!("this takes {N} operands, not {count}")))?;
        let types = operands.iter().filter_map(|&operand| self.vector_of(operand));
        let ty = types.chain(fallback).reduce(|a, b| if b.lanes > a.lanes { b } else { a });
        let mut values = [Value(0); N];
        for (value, operand) in values.iter_mut().zip(operands) {
            *value = self.resolve(operand, ty)?;
        }
        Ok((values, self.types[values[0].0 as usize].clone()))
    }

    fn arithmetic<const N: usize>(
        &mut self,
        stated: Option<Vector>,
        op: impl Fn([Value; N]) -> Op,
    ) -> Result<Parsed> {
        let (operands, ty) = self.alike(stated)?;
        Ok((op(operands), Some(ty)))
    }

    /// The type of a value that should be in registers. If it is not, the verifier says so.
    fn lanes_of(&self, value: Value) -> Vector {
        self.vector_of(Operand::Value(value)).unwrap_or(INDEX)
    }

    fn comparison(&mut self) -> Result<Parsed> {
        let Some(&how) = Comparison::ALL.iter().find(|how| self.lexer.eat(how.name())) else {
            return Err(self.lexer.expected("EQ, NE, LT, LE, GT or GE"));
        };
        let ([x, y], _) = self.alike(None)?;
        let ty = self.lanes_of(x).with_element(ElementType::Pred);
        Ok((Op::Compare(how, x, y), Some(Type::Vector(ty))))
    }

    fn selection(&mut self, stated: Option<Vector>) -> Result<Parsed> {
        let condition = self.value()?;
        self.lexer.expect(",")?;
        let ([x, y], ty) = self.alike(stated)?;
        let (Type::Vector(Vector { element, lanes: 1 }), lanes) =
            (&ty, self.lanes_of(condition).lanes)
        else {
            return Ok((Op::Select(condition, x, y), Some(ty)));
        };
        let ty = Vector::new(*element, lanes);
        let (x, y) = (
            self.resolve(Operand::Value(x), Some(ty))?,
            self.resolve(Operand::Value(y), Some(ty))?,
        );
        Ok((Op::Select(condition, x, y), Some(Type::Vector(ty))))
    }

    fn literal(&mut self, ty: Vector) -> Result<Parsed> {
        let has_braces = self.lexer.eat("{");
        let bits = self.separated(|parser| parser.bits(ty.element))?;
        if has_braces {
            self.lexer.expect("}")?;
        }
        Ok((Op::Literal(bits), Some(Type::Vector(ty))))
    }

    fn shuffle(&mut self) -> Result<Parsed> {
        let from = self.separated(Self::value)?;
        let lanes = self.lexer.list("{", "}", |lexer| lexer.integer())?;
        if !(1..=MAX_LANES).contains(&lanes.len()) {
            return Err(self.fault(error!("a shuffle picks 1 to {MAX_LANES} lanes")));
        }
        let ty = Vector::new(self.lanes_of(from[0]).element, lanes.len());
        Ok((Op::Shuffle(from, lanes), Some(Type::Vector(ty))))
    }

    fn mask(&mut self) -> Result<Option<Value>> {
        self.lexer.eat("mask").then(|| self.value()).transpose()
    }

    fn memory(&mut self, name: &str) -> Result<Parsed> {
        let (address, element) = self.address()?;
        let gives = |op, lanes| Ok((op, Some(Type::Vector(Vector::new(element, lanes)))));
        if matches!(name, "store" | "gather" | "copy") {
            self.lexer.expect(",")?;
        }
        match name {
            "load" => {
                let mask = self.mask()?;
                gives(Op::Load { from: address, mask }, mask.map_or(1, |m| self.lanes_of(m).lanes))
            }
            "gather" => {
                let (offsets, mask) = (self.value()?, self.mask()?);
                gives(Op::Gather { from: address, offsets, mask }, self.lanes_of(offsets).lanes)
            }
            "store" => {
                let (operand, mask) = (self.operand()?, self.mask()?);
                let lanes = mask.map_or(1, |mask| self.lanes_of(mask).lanes);
                let value = self.resolve(operand, Some(Vector::new(element, lanes)))?;
                Ok((Op::Store { to: address, value, mask }, None))
            }
            "copy" => {
                let from = self.address()?.0;
                self.lexer.expect(",")?;
                Ok((Op::Copy { to: address, from, count: self.lexer.integer()? }, None))
            }
            "view" => {
                let whole = self.types[address.buffer.0 as usize].clone();
                Ok((Op::View(address), Some(whole)))
            }
            _ => Ok((Op::Prefetch(address), None)),
        }
    }

    fn call(&mut self) -> Result<Op> {
        let (position, symbol) = (self.lexer.position(), self.symbol()?);
        let operands = self.list(Self::operand)?;
        match symbol {
            Symbol::Function(function) => {
                let callee = &self.module.functions[function];
                let types: Vec<_> =
                    callee.body.parameters.iter().map(|&p| callee.type_of(p).clone()).collect();
                Ok(Op::Call { function, arguments: self.resolve_each(operands, &types)? })
            }
            Symbol::Extern(function) => {
                let types = self.module.externs[function].parameters.clone();
                Ok(Op::CallExtern { function, arguments: self.resolve_each(operands, &types)? })
            }
            Symbol::Constant(_) => {
                Err(self.lexer.locate(position, error!("a constant cannot be called")))
            }
        }
    }

    fn custom_call(&mut self) -> Result<Op> {
        let target = self.lexer.name()?.to_string();
        let inputs = self.list(Self::value)?;
        self.lexer.expect("->")?;
        let outputs = self.list(Self::value)?;
        self.lexer.expect("api")?;
        let Some(&api) = CustomCallApi::ALL.iter().find(|api| self.lexer.eat(api.name())) else {
            return Err(self.lexer.expected("`original`, `status` or `unified`"));
        };
        let opaque = if self.lexer.sees("\"") { self.lexer.string()? } else { Vec::new() };
        Ok(Op::CustomCall(Box::new(CustomCall { target, api, opaque, inputs, outputs })))
    }
}
