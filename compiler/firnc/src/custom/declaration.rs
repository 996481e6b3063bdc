//! What a kernel takes and gives. C and LLVM IR see only pointers, so there the user declares it:
//!
//! ```text
//! // firnc: clear_row(f32[3,6], s32[]) -> f32[3,6]
//! ```

use firnc_base::{Error, Lexer, Result, Shape, error};
use itertools::Itertools;
use std::fmt;
use std::str::FromStr;

#[derive(Clone, PartialEq)]
pub(super) struct Shapes {
    pub arguments: Vec<Shape>,
    pub results: Vec<Shape>,
}

#[derive(Clone)]
pub(crate) struct Declaration {
    pub(super) function: String,
    pub(super) shapes: Shapes,
}

impl Declaration {
    /// Those in the comments of a source file.
    pub(super) fn all_in(text: &str) -> Result<Vec<Self>> {
        const MARK: &str = "firnc:";
        let (mut found, mut start) = (Vec::new(), 0);
        for line in text.split_inclusive('\n') {
            let comment = ["//", ";"].iter().find_map(|sign| line.trim_start().strip_prefix(sign));
            if let Some(rest) = comment.and_then(|comment| comment.trim_start().strip_prefix(MARK))
            {
                // The lexer gets the text up to the end of this line, so that it can count lines.
                let text = &text[..start + line.trim_end().len()];
                found.push(Self::parse(Lexer::starting_at(text, start + line.len() - rest.len()))?);
            }
            start += line.len();
        }
        Ok(found)
    }

    fn parse(mut lexer: Lexer) -> Result<Self> {
        let is_in_name = |c: char| c.is_ascii_alphanumeric() || c == '_';
        let function = lexer.take("the name of a C function", is_in_name)?.into();
        let arguments = lexer.list("(", ")", Lexer::shape)?;
        lexer.expect("->")?;
        let results = match lexer.sees("(") {
            true => lexer.list("(", ")", Lexer::shape)?,
            false => vec![lexer.shape()?],
        };
        match lexer.is_at_end() {
            true => Ok(Self { function, shapes: Shapes { arguments, results } }),
            false => Err(lexer.expected("the end of the declaration")),
        }
    }
}

impl FromStr for Declaration {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        Self::parse(Lexer::new(text))
    }
}

impl Shapes {
    /// Fails unless these, a kernel's, are what `caller` has.
    pub(super) fn check(&self, call: &Self, caller: &str, file: &str) -> Result<()> {
        let Some(difference) = difference("argument", &call.arguments, &self.arguments)
            .or_else(|| difference("result", &call.results, &self.results))
        else {
            return Ok(());
        };
        let error = error!(
            "{caller} does not fit the kernel in {file}: {difference}\n  \
             the call:   {call}\n  the kernel: {self}"
        );
        let all = |shapes: &Self| [&shapes.arguments[..], &shapes.results].concat();
        Err(if call.arguments == all(self) {
            error.help("the call's results are its output, so do not pass that as an argument")
        } else if self.arguments == all(call) {
            error.help("the kernel's output is a result (in loop IR, `out`), not an argument")
        } else {
            error
        })
    }
}

fn difference(kind: &str, call: &[Shape], kernel: &[Shape]) -> Option<String> {
    if call.len() != kernel.len() {
        return Some(format!("the number of {kind}s is {}, not {}", call.len(), kernel.len()));
    }
    let index = call.iter().zip(kernel).position(|(call, kernel)| call != kernel)?;
    Some(format!("{kind} {index} is {}, not {}", call[index], kernel[index]))
}

impl fmt::Display for Shapes {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let list = |shapes: &[Shape]| shapes.iter().join(", ");
        match &self.results[..] {
            [only] => write!(f, "({}) -> {only}", list(&self.arguments)),
            results => write!(f, "({}) -> ({})", list(&self.arguments), list(results)),
        }
    }
}
