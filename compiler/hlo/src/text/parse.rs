//! The structure of the text: a module, its computations, and their lines.

use super::attributes::{Attributes, skip_value};
use super::operations::Line;
use super::scope::{Computations, Named, look_up, name};
use super::tree::{Declared, Tree, declared};
use crate::infer::list;
use crate::{Module, Origin, Region, Tensor, Tracer};
use firnc_base::{Lexer, Literal, Result, ensure, error};
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;
use std::sync::Arc;

/// The tables of Python stack frames that JAX prints before the first computation.
const TABLES: [&str; 4] = ["FileNames", "FunctionNames", "FileLocations", "StackFrames"];

/// Reads HLO text. An error starts with its line and column.
pub fn parse(text: &str) -> Result<Module> {
    let lexer = &mut Lexer::new(text);
    let name = header(lexer)?;
    let mut computations = Computations::default();
    let mut entry = None;
    let last = loop {
        let (position, is_entry) = (lexer.position(), lexer.eat("ENTRY"));
        let (name, region) = computations.read(lexer, is_entry)?;
        if is_entry && entry.replace(region.clone()).is_some() {
            return Err(lexer.locate(position, error!("`{name}` is a second entry computation")));
        } else if lexer.is_at_end() {
            break region;
        }
    };
    drop(computations);
    Ok(Module { name, entry: Arc::unwrap_or_clone(entry.unwrap_or(last)) })
}

fn header(lexer: &mut Lexer) -> Result<String> {
    if lexer.sees("module") && lexer.rest()["module".len()..].trim_start().starts_with('@')
        || lexer.sees("#loc")
    {
        let error = lexer.error("this is MLIR, not HLO text");
        return Err(error.help("in JAX, use `.as_text(\"hlo\")` in place of `.as_text()`"));
    }
    let mut name = "main";
    if lexer.eat("HloModule") {
        name = self::name(lexer)?;
        Attributes::scan(lexer)?;
    }
    while TABLES.iter().any(|table| lexer.eat(table)) {
        while lexer.rest().starts_with(|c: char| c.is_ascii_digit()) {
            lexer.integer::<u64>()?;
            skip_value(lexer)?;
        }
    }
    Ok(name.into())
}

impl<'a> Computations<'a> {
    fn read(&mut self, lexer: &mut Lexer<'a>, is_entry: bool) -> Result<(&'a str, Region)> {
        let (position, name) = (lexer.position(), name(lexer)?);
        skip_signature(lexer)?;
        lexer.expect("{")?;
        let tracer = Tracer::new();
        let mut body = Body::new(&tracer, self, is_entry);
        while !lexer.eat("}") {
            let position = lexer.position();
            let outcome =
                body.line(lexer).and_then(|()| self.check_size(self.held + tracer.recorded()));
            outcome.map_err(|error| lexer.locate(position, error))?;
        }
        let size = body.values.len() + self.applied.take();
        let region = body.finish().map_err(|error| lexer.locate(position, error))?;
        Attributes::scan(lexer)?;
        self.held += region.len();
        match self.by_name.insert(name, (region.clone(), size)) {
            Some(_) => Err(lexer.locate(position, error!("`{name}` is defined twice"))),
            None => Ok((name, region)),
        }
    }
}

/// `(x: f32[], y: f32[]) -> f32[]`, which the instructions say again.
fn skip_signature(lexer: &mut Lexer) -> Result<()> {
    if lexer.sees("(") {
        lexer.list("(", ")", |lexer| {
            name(lexer)?;
            lexer.expect(":")?;
            declared(lexer)
        })?;
        lexer.expect("->")?;
        declared(lexer)?;
    }
    Ok(())
}

/// A computation that is being read.
struct Body<'a, 't> {
    tracer: &'t Tracer,
    computations: &'t Computations<'a>,
    is_entry: bool,
    values: FxHashMap<&'a str, Named<'t>>,
    parameters: BTreeMap<usize, Vec<Tensor<'t>>>,
    root: Option<&'a str>,
    last: Option<&'a str>,
}

impl<'a, 't> Body<'a, 't> {
    fn new(tracer: &'t Tracer, computations: &'t Computations<'a>, is_entry: bool) -> Self {
        let (values, parameters) = Default::default();
        Self { tracer, computations, is_entry, values, parameters, root: None, last: None }
    }

    fn finish(self) -> Result<Region> {
        let root = self.root.or(self.last).ok_or(error!("the computation is empty"))?;
        let gap = (0..self.parameters.len()).find(|number| !self.parameters.contains_key(number));
        gap.map_or(Ok(()), |number| Err(error!("there is no parameter({number})")))?;
        let parameters: Vec<_> = self.parameters.into_values().flatten().collect();
        Ok(self.tracer.finish_from(&parameters, &self.values[root].flat())?.into())
    }

    fn line(&mut self, lexer: &mut Lexer<'a>) -> Result<()> {
        let is_root = lexer.eat("ROOT");
        let name = name(lexer)?;
        lexer.expect("=")?;
        let declared = declared(lexer)?;
        let results = self.instruction(lexer, name, &declared)?;

        let shapes: Vec<_> = results.iter().map(|result| result.shape()).collect();
        let expected: Vec<_> = declared.leaves().iter().map(|leaf| leaf.shape.clone()).collect();
        self.tracer.check()?;
        ensure!(shapes == expected, "`{name}` is {}, not {}", list(&shapes), list(&expected));
        let named = Named { tensors: declared.fill(&mut &results[..]), declared };
        ensure!(self.values.insert(name, named).is_none(), "`{name}` is defined twice");
        ensure!(!is_root || self.root.replace(name).is_none(), "`{name}` is a second ROOT");
        self.last = Some(name);
        Ok(())
    }

    fn instruction(
        &mut self,
        lexer: &mut Lexer<'a>,
        name: &str,
        declared: &Tree<Declared>,
    ) -> Result<Vec<Tensor<'t>>> {
        let (tracer, opcode) = (self.tracer, lexer.word()?);
        let (mut number, mut literals, mut operands) = (0, Vec::new(), Vec::new());
        match opcode {
            "parameter" => number = enclosed(lexer, Lexer::integer)?,
            "constant" => enclosed(lexer, |lexer| constant(lexer, declared, &mut literals))?,
            _ => operands = lexer.list("(", ")", |lexer| self.operand(lexer))?,
        }
        let attributes = Attributes::scan(lexer)?;
        let origin = origin(&attributes)?;
        let results = match opcode {
            "parameter" => {
                // The name is all that a caller has to know an argument by.
                let stem = name.split('.').next().filter(|&stem| self.is_entry && stem != opcode);
                tracer.set_origin(origin.or(stem.map(Into::into)));
                let leaves = declared.leaves().into_iter();
                let results: Vec<_> =
                    leaves.map(|leaf| tracer.parameter(leaf.shape.clone())).collect();
                let is_new = self.parameters.insert(number, results.clone()).is_none();
                ensure!(is_new, "there are two of parameter({number})");
                results
            }
            "constant" => {
                tracer.set_origin(origin);
                literals.into_iter().map(|literal| tracer.constant(literal)).collect()
            }
            _ => {
                tracer.set_origin(origin);
                let computations = self.computations;
                Line { tracer, computations, opcode, declared, operands, attributes: &attributes }
                    .build()?
            }
        };
        attributes.check_all_read().map(|()| results)
    }

    /// A name, which may follow its shape.
    fn operand(&self, lexer: &mut Lexer) -> Result<Named<'t>> {
        let mut probe = lexer.clone();
        // An error counts the lines before it, so a probe must not fail on good text.
        if lexer.sees("(") || (!lexer.sees("%") && probe.word().is_ok() && probe.sees("[")) {
            declared(lexer)?;
        }
        look_up(lexer, "instruction", &self.values).cloned()
    }
}

fn enclosed<'a, T>(
    lexer: &mut Lexer<'a>,
    read: impl FnOnce(&mut Lexer<'a>) -> Result<T>,
) -> Result<T> {
    lexer.expect("(")?;
    let inside = read(lexer)?;
    lexer.expect(")").map(|()| inside)
}

fn constant(lexer: &mut Lexer, declared: &Tree<Declared>, out: &mut Vec<Literal>) -> Result<()> {
    match declared {
        Tree::Leaf(leaf) => lexer.literal(&leaf.shape).map(|literal| out.push(literal)),
        Tree::Tuple(items) => enclosed(lexer, |lexer| {
            items
                .iter()
                .try_for_each(|item| constant(lexer, item, out).map(|()| _ = lexer.eat(",")))
        }),
    }
}

fn origin(attributes: &Attributes) -> Result<Origin> {
    let metadata = attributes.optional("metadata", Attributes::scan_braces)?.unwrap_or_default();
    let name = metadata.optional("op_name", Lexer::string)?;
    Ok(name.map(|name| String::from_utf8_lossy_owned(name).into()))
}
