//! The `, name=value` pairs after an instruction. They are first only found, and each is read when
//! its operation asks for it. One that nothing asks for is an error, so a typo changes no result.

use firnc_base::{Lexer, Position, Result, error};
use std::cell::Cell;

/// Hints for other compilers, which cannot change a result by more than rounding.
const IGNORED: &[&str] = &[
    "algorithm",
    "backend_config",
    "control-predecessors",
    "frontend_attributes",
    "indices_are_sorted",
    "inferred_dimension",
    "is_composite",
    "is_stable",
    "kind",
    "operand_layout_constraints",
    "operand_precision",
    "origin",
    "output_to_operand_aliasing",
    "parameter_replication",
    "result_accuracy",
    "schedule",
    "sharding",
    "statistics",
    "unique_indices",
];

struct Attribute<'a> {
    name: &'a str,
    position: Position,
    value: Lexer<'a>,
    is_read: Cell<bool>,
}

#[derive(Default)]
pub(super) struct Attributes<'a>(Vec<Attribute<'a>>);

impl<'a> Attributes<'a> {
    /// Finds the pairs that follow, each after a comma.
    pub(super) fn scan(lexer: &mut Lexer<'a>) -> Result<Self> {
        let mut attributes = Self::default();
        while lexer.eat(",") {
            attributes.scan_one(lexer)?;
        }
        Ok(attributes)
    }

    /// Finds the pairs in braces, with or without commas.
    pub(super) fn scan_braces(lexer: &mut Lexer<'a>) -> Result<Self> {
        let mut attributes = Self::default();
        lexer.expect("{")?;
        while !lexer.eat("}") {
            attributes.scan_one(lexer)?;
            // MLIR's dictionaries give each value a type.
            if lexer.eat(":") {
                lexer.name()?;
            }
            lexer.eat(",");
        }
        Ok(attributes)
    }

    fn scan_one(&mut self, lexer: &mut Lexer<'a>) -> Result<()> {
        let (position, name) = (lexer.position(), lexer.word()?);
        lexer.expect("=")?;
        self.0.push(Attribute { name, position, value: lexer.clone(), is_read: Cell::new(false) });
        skip_value(lexer)
    }

    pub(super) fn optional<T>(
        &self,
        name: &str,
        read: impl FnOnce(&mut Lexer<'a>) -> Result<T>,
    ) -> Result<Option<T>> {
        let found = self.0.iter().find(|attribute| attribute.name == name);
        found
            .inspect(|found| found.is_read.set(true))
            .map(|found| read(&mut found.value.clone()))
            .transpose()
    }

    pub(super) fn required<T>(
        &self,
        name: &str,
        read: impl FnOnce(&mut Lexer<'a>) -> Result<T>,
    ) -> Result<T> {
        self.optional(name, read)?.ok_or_else(|| error!("the attribute `{name}` is missing"))
    }

    pub(super) fn integer(&self, name: &str) -> Result<usize> {
        self.required(name, Lexer::integer)
    }

    /// `{0,1}`. It is empty if it is left out.
    pub(super) fn dims(&self, name: &str) -> Result<Vec<usize>> {
        Ok(self.optional(name, |lexer| lexer.list("{", "}", Lexer::integer))?.unwrap_or_default())
    }

    pub(super) fn flag(&self, name: &str, default: bool) -> Result<bool> {
        Ok(self.optional(name, one_of(&[(true, "true"), (false, "false")]))?.unwrap_or(default))
    }

    pub(super) fn check_all_read(&self) -> Result<()> {
        let is_left = |found: &&Attribute| !found.is_read.get() && !IGNORED.contains(&found.name);
        self.0.iter().find(is_left).map_or(Ok(()), |Attribute { name, position, value, .. }| {
            Err(value.locate(*position, error!("the attribute `{name}` does not belong here")))
        })
    }
}

/// Reads a word, and gives the value that `choices` pairs with it.
pub(super) fn one_of<T: Copy>(choices: &[(T, &str)]) -> impl FnOnce(&mut Lexer) -> Result<T> {
    |lexer| match choices.iter().find(|(_, word)| lexer.sees(word)) {
        Some(&(value, _)) => Ok(value),
        None => {
            let words: Vec<_> = choices.iter().map(|&(_, word)| word).collect();
            Err(lexer.expected(format_args!("one of {}", words.join(", "))))
        }
    }
}

/// Skips a string, anything in braces, or else text up to a space, a comma or a closing brace.
pub(super) fn skip_value(lexer: &mut Lexer) -> Result<()> {
    let (start, mut depth) = (lexer.position(), 0usize);
    loop {
        if lexer.sees("\"") {
            lexer.string()?;
        } else if lexer.eat("{") {
            depth += 1;
        } else if depth == 0 {
            lexer.take("a value", |c| !c.is_whitespace() && !matches!(c, ',' | '}'))?;
        } else if lexer.eat("}") {
            depth -= 1;
        } else if lexer.is_at_end() {
            return Err(lexer.locate(start, error!("this brace is never closed")));
        } else {
            lexer.take("a value", |c| !matches!(c, '{' | '}' | '"'))?;
        }
        if depth == 0 {
            return Ok(());
        }
    }
}
