//! Prints modules. Values are numbered in text order, and literals and constants stand where they
//! are used.

use super::INDEX;
use crate::*;
use firnc_base::{ElementText, Number, Quoted};
use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};
use std::fmt::{self, Display, Formatter, from_fn};

/// In an abridged text, constants with more elements are left out.
const SHORT_CONSTANT: usize = 16;

impl Display for Module {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        self.print(f, usize::MAX)
    }
}

impl Module {
    /// The text with large constants left out. It is for reading, and does not parse if any is.
    pub fn abridged(&self) -> impl Display {
        from_fn(|f| self.print(f, SHORT_CONSTANT))
    }

    /// The text of each function.
    pub fn function_texts(&self) -> Vec<String> {
        let symbols = Symbols::new(self);
        let text = |index| from_fn(|f| Printer::new(self, &symbols, index).function(f)).to_string();
        (0..self.functions.len()).map(text).collect()
    }

    fn print(&self, f: &mut Formatter, longest_constant: usize) -> fmt::Result {
        let symbols = Symbols::new(self);
        writeln!(f, "module {}", spelling(&self.name))?;
        if !self.constants.is_empty() || !self.externs.is_empty() {
            writeln!(f)?;
        }
        for (Constant { data, .. }, name) in self.constants.iter().zip(&symbols.constants) {
            let elements: &dyn Display =
                if data.shape().count() > longest_constant { &"{...}" } else { data };
            writeln!(f, "const {name}: {} = {elements}", data.shape())?;
        }
        for Extern { name, parameters } in &self.externs {
            writeln!(f, "extern @{name}({})", commas(parameters))?;
        }
        (0..self.functions.len()).try_for_each(|index| {
            writeln!(f)?;
            Printer::new(self, &symbols, index).function(f)
        })
    }
}

fn spelling(name: &str) -> String {
    let is_word =
        !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || "_.-".contains(c));
    if is_word { name.to_string() } else { Quoted(name.as_bytes()).to_string() }
}

fn commas(items: impl IntoIterator<Item: Display>) -> String {
    items.into_iter().join(", ")
}

/// Distinct names, each with its `@`.
struct Symbols {
    functions: Vec<String>,
    constants: Vec<String>,
}

impl Symbols {
    fn new(module: &Module) -> Self {
        let mut taken: FxHashSet<_> = module.externs.iter().map(|c| c.name.clone()).collect();
        let mut distinct = |(index, name): (usize, &String)| {
            let mut name = name.clone();
            while !taken.insert(name.clone()) {
                name = format!("{name}.{index}");
            }
            format!("@{}", spelling(&name))
        };
        Self {
            functions: module
                .functions
                .iter()
                .map(|f| &f.name)
                .enumerate()
                .map(&mut distinct)
                .collect(),
            constants: module.constants.iter().map(|c| &c.name).enumerate().map(distinct).collect(),
        }
    }
}

struct Printer<'a> {
    module: &'a Module,
    symbols: &'a Symbols,
    index: usize,
    function: &'a Function,
    definitions: Vec<Option<&'a Op>>,
    /// The literals that are used where the parser could not tell their type.
    named_literals: FxHashSet<Value>,
    numbers: FxHashMap<Value, usize>,
    next_number: usize,
    depth: usize,
}

impl<'a> Printer<'a> {
    fn new(module: &'a Module, symbols: &'a Symbols, index: usize) -> Self {
        let function = &module.functions[index];
        let (named_literals, numbers) = Default::default();
        let definitions = function.definitions();
        let mut printer = Self {
            module,
            symbols,
            index,
            function,
            definitions,
            named_literals,
            numbers,
            next_number: 0,
            depth: 0,
        };
        let mut named = FxHashSet::default();
        function.body.walk(&mut |Instruction { op, .. }| {
            op.for_each_operand(|&value| {
                named.extend((!printer.takes_numbers(op)).then_some(value))
            });
            named.extend(op.blocks().flat_map(|block| &block.yields));
        });
        printer.named_literals = named;
        printer
    }

    /// A literal with one number for all its lanes.
    fn as_number(&self, value: Value) -> Option<String> {
        let Some(Op::Literal(bits)) = self.definitions[value.0 as usize] else { return None };
        let &[bits] = &bits[..] else { return None };
        let element = self.function.vector(value).element;
        let is_nan =
            Number::read(element, &bits.to_le_bytes()[..element.bytes()]).to_f64().is_nan();
        (!is_nan).then(|| self.element(value, bits))
    }

    fn element(&self, value: Value, bits: u64) -> String {
        let element = self.function.vector(value).element;
        ElementText(element, &bits.to_le_bytes()[..element.bytes()]).to_string()
    }

    /// Whether another operand gives the type of those that are numbers.
    fn takes_numbers(&self, op: &Op) -> bool {
        let any_is_named =
            |values: &[Value]| values.iter().any(|&value| self.as_number(value).is_none());
        match *op {
            Op::Binary(_, x, y) | Op::Compare(_, x, y) => any_is_named(&[x, y]),
            Op::MultiplyAdd(a, b, c) => any_is_named(&[a, b, c]),
            Op::Select(condition, x, y) => any_is_named(&[condition]) && any_is_named(&[x, y]),
            _ => false,
        }
    }

    /// The text of a value that needs no line of its own.
    fn in_place(&self, value: Value) -> Option<String> {
        match self.definitions[value.0 as usize]? {
            Op::Literal(_) if !self.named_literals.contains(&value) => self.as_number(value),
            Op::Constant(index)
                if self.module.constants[*index].data.shape() == self.function.shape(value) =>
            {
                Some(self.symbols.constants[*index].clone())
            }
            _ => None,
        }
    }

    fn value(&self, value: Value) -> String {
        match self.numbers.get(&value) {
            Some(number) => format!("%{number}"),
            None => self.in_place(value).unwrap_or_else(|| "%undefined".into()),
        }
    }

    fn values(&self, values: &[Value]) -> String {
        commas(values.iter().map(|&value| self.value(value)))
    }

    fn define(&mut self, value: Value, with_type: bool) -> String {
        self.numbers.insert(value, self.next_number);
        self.next_number += 1;
        match with_type {
            true => format!("{}: {}", self.value(value), self.function.type_of(value)),
            false => self.value(value),
        }
    }

    fn define_index(&mut self, value: Value) -> String {
        self.define(value, self.function.vector(value) != INDEX)
    }

    fn affine(&self, sum: &Affine) -> String {
        let terms = sum.terms.iter().map(|&(value, factor)| match factor.unsigned_abs() {
            1 => (factor < 0, self.value(value)),
            size => (factor < 0, format!("{size}*{}", self.value(value))),
        });
        let has_constant = sum.constant != 0 || sum.terms.is_empty();
        let constant =
            has_constant.then(|| (sum.constant < 0, sum.constant.unsigned_abs().to_string()));
        let mut text = String::new();
        for (is_negative, term) in terms.chain(constant) {
            let signs = if text.is_empty() { ["", "-"] } else { [" + ", " - "] };
            text.extend([signs[usize::from(is_negative)], &term]);
        }
        text
    }

    fn address(&self, address: &Address) -> String {
        format!("{}[{}]", self.value(address.buffer), self.affine(&address.offset))
    }

    fn function(mut self, f: &mut Formatter) -> fmt::Result {
        let body = &self.function.body;
        let parameters = commas(body.parameters.iter().map(|&value| self.define(value, true)));
        write!(f, "func {}({parameters})", self.symbols.functions[self.index])?;
        self.block(f, body)?;
        writeln!(f)
    }

    fn block(&mut self, f: &mut Formatter, block: &Block) -> fmt::Result {
        writeln!(f, " {{")?;
        self.depth += 1;
        let indent = "  ".repeat(self.depth);
        for instruction in &block.instructions {
            if instruction.results.first().and_then(|&value| self.in_place(value)).is_none() {
                f.write_str(&indent)?;
                self.instruction(f, instruction)?;
                writeln!(f)?;
            }
        }
        if !block.yields.is_empty() {
            writeln!(f, "{indent}yield {}", self.values(&block.yields))?;
        }
        self.depth -= 1;
        write!(f, "{}}}", &indent[2..])
    }

    fn needs_type(&self, op: &Op, result: Value) -> bool {
        let Type::Vector(ty) = self.function.type_of(result) else { return true };
        match op {
            Op::Literal(_) | Op::Convert(_) | Op::Bitcast(_) => true,
            Op::Load { .. } => ty.lanes > 1,
            Op::Affine(_) => *ty != INDEX,
            _ => self.is_splat(op),
        }
    }

    fn is_splat(&self, op: &Op) -> bool {
        let is_scalar =
            |from: &[Value]| from.len() == 1 && self.function.vector(from[0]).lanes == 1;
        matches!(op, Op::Shuffle(from, _) if is_scalar(from))
    }

    fn instruction(
        &mut self,
        f: &mut Formatter,
        Instruction { results, op }: &Instruction,
    ) -> fmt::Result {
        if !results.is_empty() {
            let names = results.iter().map(|&value| self.define(value, self.needs_type(op, value)));
            write!(f, "{} = ", commas(names))?;
        }
        match op {
            Op::For { start, end, step, carried, body } => {
                let counter = self.define_index(body.parameters[0]);
                write!(f, "for {counter} = {} to {}", self.affine(start), self.affine(end))?;
                if *step != 1 {
                    write!(f, " step {step}")?;
                }
                self.carried(f, &body.parameters[1..], carried)?;
                self.block(f, body)
            }
            Op::While { carried, condition, body } => {
                f.write_str("while")?;
                self.carried(f, &condition.parameters, carried)?;
                for (tested, &same) in condition.parameters.iter().zip(&body.parameters) {
                    self.numbers.insert(same, self.numbers[tested]);
                }
                self.block(f, condition)?;
                f.write_str(" do")?;
                self.block(f, body)
            }
            Op::If { condition, then, otherwise } => {
                write!(f, "if {}", self.value(*condition))?;
                self.block(f, then)?;
                if *otherwise == Block::default() {
                    return Ok(());
                }
                f.write_str(" else")?;
                self.block(f, otherwise)
            }
            Op::Parallel { count, body } => {
                let range = commas(body.parameters.iter().map(|&bound| self.define_index(bound)));
                write!(f, "parallel {range} in {count}")?;
                self.block(f, body)
            }
            _ => f.write_str(&self.operation(op, results)),
        }
    }

    fn carried(&mut self, f: &mut Formatter, names: &[Value], firsts: &[Value]) -> fmt::Result {
        let pairs = names.iter().zip(firsts).map(|(&name, &first)| {
            let differs = self.function.type_of(name) != self.function.type_of(first);
            format!("{} = {}", self.define(name, differs), self.value(first))
        });
        if names.is_empty() { Ok(()) } else { write!(f, " with {}", commas(pairs)) }
    }

    /// One that has no blocks.
    fn operation(&self, op: &Op, results: &[Value]) -> String {
        let plain = |name: &str| {
            let mut operands = Vec::new();
            op.for_each_operand(|&value| operands.push(value));
            format!("{name} {}", self.values(&operands)).trim_end().to_string()
        };
        let masked = |mask: &Option<Value>| {
            mask.map(|m| format!(" mask {}", self.value(m))).unwrap_or_default()
        };
        match op {
            Op::Literal(bits) => {
                let lanes = commas(bits.iter().map(|&bits| self.element(results[0], bits)));
                if bits.len() == 1 {
                    format!("literal {lanes}")
                } else {
                    format!("literal {{{lanes}}}")
                }
            }
            Op::Affine(sum) => format!("index {}", self.affine(sum)),
            Op::Unary(op, _) => plain(op.name()),
            Op::Binary(op, ..) => plain(op.name()),
            Op::MultiplyAdd(..) => plain("multiply-add"),
            Op::ByteProducts(..) => plain("byte-products"),
            Op::Lookup(..) => plain("lookup"),
            Op::Scale(..) => plain("scale"),
            Op::Exponent(_) => plain("exponent"),
            Op::Mantissa(_) => plain("mantissa"),
            Op::Compare(how, ..) => plain(&format!("compare {how}")),
            Op::Select(..) => plain("select"),
            Op::Convert(_) => plain("convert"),
            Op::Bitcast(_) => plain("bitcast"),
            Op::Shuffle(..) if self.is_splat(op) => plain("splat"),
            Op::Shuffle(_, lanes) => format!("{} {{{}}}", plain("shuffle"), commas(lanes)),
            Op::Load { from, mask } => format!("load {}{}", self.address(from), masked(mask)),
            Op::Store { to, value, mask } => {
                format!("store {}, {}{}", self.address(to), self.value(*value), masked(mask))
            }
            Op::Gather { from, offsets, mask } => {
                format!("gather {}, {}{}", self.address(from), self.value(*offsets), masked(mask))
            }
            Op::Prefetch(address) => format!("prefetch {}", self.address(address)),
            Op::Copy { to, from, count } => {
                format!("copy {}, {}, {count}", self.address(to), self.address(from))
            }
            Op::Allocate => plain("allocate"),
            Op::Constant(index) => format!("view {}[0]", self.symbols.constants[*index]),
            Op::View(start) => format!("view {}", self.address(start)),
            Op::Call { function, arguments } => {
                format!("call {}({})", self.symbols.functions[*function], self.values(arguments))
            }
            Op::CallExtern { function, arguments } => {
                format!("call @{}({})", self.module.externs[*function].name, self.values(arguments))
            }
            Op::CustomCall(call) => self.custom_call(call),
            Op::Clock => plain("clock"),
            Op::For { .. } | Op::While { .. } | Op::If { .. } | Op::Parallel { .. } => {
                unreachable!("it has blocks")
            }
        }
    }

    fn custom_call(
        &self,
        CustomCall { target, api, opaque, inputs, outputs }: &CustomCall,
    ) -> String {
        let opaque = if opaque.is_empty() { String::new() } else { format!(" {}", Quoted(opaque)) };
        let (inputs, outputs) = (self.values(inputs), self.values(outputs));
        format!("custom-call {target}({inputs}) -> ({outputs}) api {api}{opaque}")
    }
}
