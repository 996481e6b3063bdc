//! Reads names, types, operands and addresses. A number takes its type from where it stands, and a
//! scalar is repeated where a vector is wanted.

use super::parse::{Parser, Symbol};
use crate::*;
use firnc_base::{ElementType, Position, Result, Shape, error, row_major_strides};

/// A name that is being defined, and its type if the text gives one.
pub(super) struct Binding<'a> {
    name: &'a str,
    position: Position,
    stated: Option<Stated>,
}

enum Stated {
    Type(Type),
    /// A buffer that allows what its source does.
    Shape(Shape),
}

impl Binding<'_> {
    pub(super) fn type_or(&self, inferred: Type) -> Type {
        match (&self.stated, inferred) {
            (Some(Stated::Type(ty)), _) => ty.clone(),
            (Some(Stated::Shape(shape)), Type::Buffer(_, access)) => {
                Type::Buffer(shape.clone(), access)
            }
            (Some(Stated::Shape(shape)), _) => Type::Buffer(shape.clone(), Access::Out),
            (None, inferred) => inferred,
        }
    }

    pub(super) fn vector(&self) -> Option<Vector> {
        match self.stated {
            Some(Stated::Type(Type::Vector(vector))) => Some(vector),
            _ => None,
        }
    }

    pub(super) fn is_buffer(&self) -> bool {
        self.stated.is_some() && self.vector().is_none()
    }
}

#[derive(Clone, Copy)]
pub(super) enum Operand {
    Value(Value),
    /// It is read once its type is known.
    Number(Position),
}

impl<'a> Parser<'a> {
    /// One or more, with commas between.
    pub(super) fn separated<T>(
        &mut self,
        mut item: impl FnMut(&mut Self) -> Result<T>,
    ) -> Result<Vec<T>> {
        let mut items = vec![item(self)?];
        while self.lexer.eat(",") {
            items.push(item(self)?);
        }
        Ok(items)
    }

    /// Any number, in parentheses.
    pub(super) fn list<T>(&mut self, item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        self.lexer.expect("(")?;
        let items = if self.lexer.sees(")") { Vec::new() } else { self.separated(item)? };
        self.lexer.expect(")").and(Ok(items))
    }

    pub(super) fn word_or_string(&mut self) -> Result<String> {
        if !self.lexer.sees("\"") {
            return self.lexer.word().map(String::from);
        }
        Ok(String::from_utf8_lossy_owned(self.lexer.string()?))
    }

    pub(super) fn symbol_name(&mut self) -> Result<String> {
        self.lexer.expect("@")?;
        self.word_or_string()
    }

    pub(super) fn symbol(&mut self) -> Result<Symbol> {
        let (position, name) = (self.lexer.position(), self.symbol_name()?);
        self.symbols.get(&name).copied().ok_or_else(|| {
            let error = error!("`@{}` is not defined above this line", name.escape_debug());
            self.lexer
                .locate(position, error.suggest(&name, self.symbols.keys().map(String::as_str)))
        })
    }

    pub(super) fn name(&mut self) -> Result<Binding<'a>> {
        let position = self.lexer.position();
        self.lexer.expect("%")?;
        Ok(Binding { name: self.lexer.name()?, position, stated: None })
    }

    pub(super) fn binding(&mut self) -> Result<Binding<'a>> {
        let name = self.name()?;
        let stated = if self.lexer.eat(":") { Some(self.stated_type()?) } else { None };
        Ok(Binding { stated, ..name })
    }

    pub(super) fn declare(&mut self, binding: &Binding<'a>, ty: Type) -> Result<Value> {
        let value = self.new_value(ty);
        if self.visible.insert(binding.name, value).is_some() {
            let error = error!("`%{}` is defined already", binding.name)
                .help("a value is assigned once; a loop carries values by `with` and `yield`");
            return Err(self.lexer.locate(binding.position, error));
        }
        self.declared.push(binding.name);
        Ok(value)
    }

    fn stated_type(&mut self) -> Result<Stated> {
        for (keyword, access) in [("in", Access::In), ("out", Access::Out)] {
            if self.lexer.eat(keyword) {
                return Ok(Stated::Type(Type::Buffer(self.lexer.shape()?, access)));
            }
        }
        let position = self.lexer.position();
        let name = self.lexer.name()?;
        if self.lexer.sees("[") {
            self.lexer.seek(position);
            return self.lexer.shape().map(Stated::Shape);
        }
        let (element, lanes) = name.split_once('x').unwrap_or((name, "1"));
        match (ElementType::from_name(element), lanes.parse()) {
            (Some(element), Ok(lanes @ 1..=MAX_LANES)) if !element.is_complex() => {
                Ok(Stated::Type(Type::Vector(Vector::new(element, lanes))))
            }
            _ => {
                let help =
                    format!("write `f32`, `s32x16` with up to {MAX_LANES} lanes, or `in f32[2,3]`");
                Err(self.lexer.locate(position, error!("`{name}` is not a type").help(help)))
            }
        }
    }

    pub(super) fn parameter_type(&mut self) -> Result<Type> {
        let position = self.lexer.position();
        match self.stated_type()? {
            Stated::Type(ty) => Ok(ty),
            Stated::Shape(shape) => {
                let error = error!("is this buffer read or written?");
                Err(self
                    .lexer
                    .locate(position, error.help(format!("write `in {shape}` or `out {shape}`"))))
            }
        }
    }

    /// `%name`, or a constant's `@name`.
    pub(super) fn value(&mut self) -> Result<Value> {
        let position = self.lexer.position();
        if self.lexer.sees("@") {
            let Symbol::Constant(index) = self.symbol()? else {
                return Err(self.lexer.locate(position, error!("a function is not a value")));
            };
            let shape = self.module.constants[index].data.shape().clone();
            return Ok(self.imply(Op::Constant(index), Type::Buffer(shape, Access::In)));
        }
        let name = self.name()?.name;
        self.visible.get(name).copied().ok_or_else(|| {
            let error = error!("`%{name}` is not defined here")
                .suggest(name, self.declared.iter().copied());
            self.lexer.locate(position, error)
        })
    }

    pub(super) fn operand(&mut self) -> Result<Operand> {
        if self.lexer.sees("%") || self.lexer.sees("@") {
            return self.value().map(Operand::Value);
        }
        let position = self.lexer.position();
        let text =
            self.lexer.take("an operand", |c| c.is_ascii_alphanumeric() || "+-.".contains(c))?;
        if text.parse::<f64>().is_err() && text.parse::<bool>().is_err() {
            self.lexer.seek(position);
            return Err(self.lexer.expected("a number, or a name after `%`"));
        }
        Ok(Operand::Number(position))
    }

    pub(super) fn operands(&mut self) -> Result<Vec<Operand>> {
        self.separated(Self::operand)
    }

    pub(super) fn vector_of(&self, operand: Operand) -> Option<Vector> {
        match operand {
            Operand::Value(value) => match self.types[value.0 as usize] {
                Type::Vector(vector) => Some(vector),
                Type::Buffer(..) => None,
            },
            Operand::Number(_) => None,
        }
    }

    pub(super) fn bits(&mut self, element: ElementType) -> Result<u64> {
        let mut bytes = [0; 8];
        self.lexer.element(element, &mut bytes[..element.bytes()])?;
        Ok(u64::from_le_bytes(bytes))
    }

    /// Makes it of the `wanted` type if that takes only a literal or a splat. Any other mismatch is
    /// left for the verifier.
    pub(super) fn resolve(&mut self, operand: Operand, wanted: Option<Vector>) -> Result<Value> {
        match (operand, wanted) {
            (Operand::Number(position), Some(ty)) if !ty.element.is_complex() => {
                let resume = self.lexer.position();
                self.lexer.seek(position);
                let bits = self.bits(ty.element)?;
                self.lexer.seek(resume);
                Ok(self.imply(Op::Literal(vec![bits]), Type::Vector(ty)))
            }
            (Operand::Number(position), _) => {
                let error = error!("nothing here gives this number a type");
                Err(self
                    .lexer
                    .locate(position, error.help("name it first: `%one: f32 = literal 1`")))
            }
            (Operand::Value(value), Some(ty))
                if ty.lanes > 1 && self.vector_of(operand) == Some(Vector::scalar(ty.element)) =>
            {
                Ok(self.imply(Op::Shuffle(vec![value], vec![0; ty.lanes]), Type::Vector(ty)))
            }
            (Operand::Value(value), _) => Ok(value),
        }
    }

    pub(super) fn resolve_each(
        &mut self,
        operands: Vec<Operand>,
        types: &[Type],
    ) -> Result<Vec<Value>> {
        let wanted = |position| match types.get(position) {
            Some(&Type::Vector(vector)) => Some(vector),
            _ => None,
        };
        let operands = operands.into_iter().enumerate();
        operands.map(|(position, operand)| self.resolve(operand, wanted(position))).collect()
    }

    /// `16*%i + %j - 1`.
    pub(super) fn affine(&mut self) -> Result<Affine> {
        let mut sum = Affine::default();
        self.add_affine(&mut sum, 1)?;
        Ok(sum)
    }

    fn add_affine(&mut self, sum: &mut Affine, stride: i64) -> Result<()> {
        let mut is_negative = self.lexer.eat("-");
        loop {
            let position = self.lexer.position();
            let (value, factor) = self.term()?;
            let factor = factor.checked_mul(if is_negative { -stride } else { stride });
            let added = match value {
                Some(value) => factor.map(|factor| sum.terms.push((value, factor))),
                None => factor.and_then(|c| c.checked_add(sum.constant)).map(|c| sum.constant = c),
            };
            added.ok_or_else(|| self.lexer.locate(position, error!("this index overflows")))?;
            is_negative = self.lexer.eat("-");
            if !is_negative && !self.lexer.eat("+") {
                return Ok(());
            }
        }
    }

    /// `3`, `%i`, `3*%i` or `%i*3`.
    fn term(&mut self) -> Result<(Option<Value>, i64)> {
        if self.lexer.sees("%") {
            let value = self.value()?;
            return Ok((Some(value), if self.lexer.eat("*") { self.lexer.integer()? } else { 1 }));
        }
        let factor = self.lexer.integer()?;
        Ok((if self.lexer.eat("*") { Some(self.value()?) } else { None }, factor))
    }

    /// `%x[%i, %j]` with an index for each dimension, or `%x[%k]` with a row-major position.
    pub(super) fn address(&mut self) -> Result<(Address, ElementType)> {
        let (position, buffer) = (self.lexer.position(), self.value()?);
        let Type::Buffer(shape, _) = self.types[buffer.0 as usize].clone() else {
            return Err(self.lexer.locate(position, error!("this is a number, not a buffer")));
        };
        self.lexer.expect("[")?;
        let start = self.lexer.position();
        let count = if self.lexer.sees("]") { 0 } else { self.separated(Self::affine)?.len() };
        let strides = match count {
            1 => vec![1],
            _ if count == shape.rank() => row_major_strides(&shape.dims),
            _ => {
                let error =
                    error!("{shape} takes {} indices or one position, not {count}", shape.rank());
                return Err(self.lexer.locate(position, error));
            }
        };
        self.lexer.seek(start);
        let mut offset = Affine::default();
        for stride in strides {
            self.lexer.eat(",");
            self.add_affine(&mut offset, stride.try_into().unwrap_or(i64::MAX))?;
        }
        self.lexer.expect("]")?;
        Ok((Address { buffer, offset }, shape.element))
    }
}
