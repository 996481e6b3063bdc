//! Shapes, elements and literals in XLA's syntax. What is printed reads back to the same bits.

use crate::ElementType::{self, *};
use crate::{Lexer, Literal, Number, Result, Shape, error};
use std::fmt::{self, Display};

/// The bits of infinity in a real floating-point type, and the mask of its fraction.
fn nan_fields(element: ElementType) -> (u64, u64) {
    let fraction = (1.0 / element.epsilon()) as u64 - 1;
    ((u64::MAX >> (65 - element.bits())) & !fraction, fraction)
}

impl Lexer<'_> {
    pub fn element_type(&mut self) -> Result<ElementType> {
        let position = self.position();
        let name = self.take("an element type", |c| c.is_ascii_alphanumeric())?;
        ElementType::from_name(name).ok_or_else(|| {
            let names: Vec<_> = ElementType::ALL.iter().map(|element| element.name()).collect();
            let error = error!("`{name}` is not a supported element type");
            self.locate(position, error.help(format_args!("the types are {}", names.join(", "))))
        })
    }

    /// `f32[2,3]`.
    pub fn shape(&mut self) -> Result<Shape> {
        let element = self.element_type()?;
        let dims = self.list("[", "]", |lexer| match lexer.sees("<=") || lexer.sees("?") {
            true => Err(lexer.error("a size is dynamic").help("export the model with fixed sizes")),
            false => lexer.integer(),
        })?;
        Ok(Shape::new(element, dims))
    }

    /// Reads one element, such as `true`, `-3`, `1e-7`, `-inf`, `nan(0x1)` or `(1, 0)`.
    pub fn element(&mut self, element: ElementType, out: &mut [u8]) -> Result<()> {
        if element.is_complex() {
            let (re, im) = out.split_at_mut(element.bytes() / 2);
            self.expect("(")?;
            self.element(element.real(), re)?;
            self.expect(",")?;
            self.element(element.real(), im)?;
            return self.expect(")");
        }
        let position = self.position();
        let text =
            self.take("a number", |c| c.is_ascii_alphanumeric() || matches!(c, '+' | '-' | '.'))?;
        let number = match element {
            _ if element.is_float() && matches!(text, "nan" | "-nan") => {
                let bits = self.nan(element, text == "-nan")?;
                out.copy_from_slice(&bits.to_le_bytes()[..element.bytes()]);
                return Ok(());
            }
            Pred if matches!(text, "true" | "false") => Some((text == "true").into()),
            F16 | BF16 | F32 => text.parse::<f32>().ok().map(Number::from),
            F64 => text.parse::<f64>().ok().map(Number::from),
            _ if element.is_signed() => text.parse::<i64>().ok().map(Number::from),
            _ => text.parse::<u64>().ok().map(Number::from),
        };
        let fits = |number: &Number| element.is_float() || number.convert(element) == *number;
        let refuse = || self.locate(position, error!("this is not a value of type {element}"));
        number.filter(fits).ok_or_else(refuse)?.write(element, out);
        Ok(())
    }

    /// The bits of a NaN, whose payload may follow.
    fn nan(&mut self, element: ElementType, is_negative: bool) -> Result<u64> {
        let (infinity, fraction) = nan_fields(element);
        let mut payload = fraction / 2 + 1;
        if self.eat("(") {
            let position = self.position();
            let digits = self.name()?.strip_prefix("0x").unwrap_or_default();
            let parsed =
                u64::from_str_radix(digits, 16).ok().filter(|p| (1..=fraction).contains(p));
            payload =
                parsed.ok_or_else(|| self.locate(position, error!("this is no NaN's payload")))?;
            self.expect(")")?;
        }
        Ok((u64::from(is_negative) << (element.bits() - 1)) | infinity | payload)
    }

    /// The elements of an array, in a pair of braces for each dimension.
    pub fn literal(&mut self, shape: &Shape) -> Result<Literal> {
        let mut probe = self.clone();
        if probe.eat("{") && probe.eat("...") {
            return Err(self.error("this constant was left out when the text was printed").help(
                "print whole constants: `jax.jit(f).lower(x).as_text(\"hlo\")` does, and so do \
                 dumps with `--xla_dump_large_constants`",
            ));
        }
        if shape.count() > self.rest().len() {
            return Err(self.error(format_args!("the text ends before all of {shape} is given")));
        }
        let mut outcome = Ok(());
        let literal = Literal::build(shape.clone(), |out| outcome = self.elements(shape, out));
        outcome.map(|()| literal)
    }

    fn elements(&mut self, shape: &Shape, out: &mut [u8]) -> Result<()> {
        let mut slots = out.chunks_exact_mut(shape.element.bytes());
        nest(&shape.dims, |piece| match piece {
            Piece::Element => self.element(shape.element, slots.next().unwrap_or_default()),
            Piece::Mark(mark) if self.eat(mark) => Ok(()),
            Piece::Mark(mark) => Err(self.expected(format_args!("`{mark}` in a constant {shape}"))),
        })
    }
}

enum Piece {
    Element,
    Mark(&'static str),
}

/// Visits the elements of an array and the braces and commas around them.
fn nest<E>(dims: &[usize], mut visit: impl FnMut(Piece) -> Result<(), E>) -> Result<(), E> {
    // How many items have begun inside each open brace.
    let mut begun: Vec<usize> = Vec::new();
    loop {
        if begun.len() == dims.len() {
            visit(Piece::Element)?;
        } else {
            visit(Piece::Mark("{"))?;
            begun.push(0);
        }
        while begun.last().is_some_and(|&count| count == dims[begun.len() - 1]) {
            visit(Piece::Mark("}"))?;
            begun.pop();
        }
        let Some(count) = begun.last_mut() else { return Ok(()) };
        if *count > 0 {
            visit(Piece::Mark(","))?;
        }
        *count += 1;
    }
}

/// Prints the element that some bytes hold, as [`Lexer::element`] reads it.
pub struct ElementText<'a>(pub ElementType, pub &'a [u8]);

impl Display for ElementText<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let &Self(element, bytes) = self;
        match Number::read(element, bytes) {
            Number::Unsigned(x) if element == Pred => write!(f, "{}", x != 0),
            Number::Unsigned(x) => write!(f, "{x}"),
            Number::Signed(x) => write!(f, "{x}"),
            Number::Float(x) if x.is_nan() => {
                let bits = Number::read(element.unsigned(), bytes).to_u64();
                f.write_str(if bits >> (element.bits() - 1) == 1 { "-nan" } else { "nan" })?;
                let fraction = nan_fields(element).1;
                match bits & fraction {
                    usual if usual == fraction / 2 + 1 => Ok(()),
                    payload => write!(f, "({payload:#x})"),
                }
            }
            Number::Float(x) if element == F64 => write!(f, "{x:?}"),
            Number::Float(x) => write!(f, "{:?}", x as f32),
            Number::Complex(_) => {
                let (re, im) = bytes.split_at(bytes.len() / 2);
                write!(f, "({}, {})", Self(element.real(), re), Self(element.real(), im))
            }
        }
    }
}

/// Prints the elements without the shape, as [`Lexer::literal`] reads them.
impl Display for Literal {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let element = self.shape().element;
        let mut elements = self.bytes().chunks_exact(element.bytes());
        nest(&self.shape().dims, |piece| match piece {
            Piece::Element => ElementText(element, elements.next().unwrap_or_default()).fmt(f),
            Piece::Mark(",") => f.write_str(", "),
            Piece::Mark(brace) => f.write_str(brace),
        })
    }
}
