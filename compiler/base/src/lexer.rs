//! The lexer of both IRs. The parser says what it wants next, since what makes a token depends on
//! the place: `3x3`, `b01f_01io->b01f` and `%i-1` are all read differently.

use crate::{Error, Result};
use std::fmt::{self, Display, Write};
use std::str::FromStr;

/// A cursor that always rests on a token. It skips white space, `//` and `/* */` comments, and a
/// byte order mark.
#[derive(Clone)]
pub struct Lexer<'a> {
    text: &'a str,
    rest: &'a str,
}

/// A place in the text. Its line and column are worked out only for an error.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Position(usize);

/// How much of a long line an error shows on each side of the place.
const EXCERPT_CHARS: usize = 60;

fn is_name_char(c: char) -> bool {
    c.is_ascii_alphanumeric() || matches!(c, '_' | '.')
}

impl<'a> Lexer<'a> {
    pub fn new(text: &'a str) -> Self {
        Self::starting_at(text.trim_prefix('\u{feff}'), 0)
    }

    /// Skips so many bytes, which still count towards lines and columns.
    pub fn starting_at(text: &'a str, start: usize) -> Self {
        let mut lexer = Self { text, rest: &text[start.min(text.len())..] };
        lexer.advance(0);
        lexer
    }

    /// Takes `bytes` of the text, and moves on to the next token.
    pub fn advance(&mut self, bytes: usize) -> &'a str {
        let (taken, mut rest) = self.rest.split_at(bytes);
        loop {
            rest = rest.trim_ascii_start();
            rest = if let Some(comment) = rest.strip_prefix("//") {
                comment.split_once('\n').map_or("", |(_, after)| after)
            } else if let Some((_, after)) =
                rest.strip_prefix("/*").and_then(|c| c.split_once("*/"))
            {
                after
            } else {
                self.rest = rest;
                return taken;
            };
        }
    }

    /// The text from the next token on.
    pub fn rest(&self) -> &'a str {
        self.rest
    }

    pub fn is_at_end(&self) -> bool {
        self.rest.is_empty()
    }

    pub fn position(&self) -> Position {
        Position(self.text.len() - self.rest.len())
    }

    pub fn seek(&mut self, position: Position) {
        self.rest = &self.text[position.0..];
    }

    /// Whether `token` is next. A keyword must not be the start of a longer word.
    pub fn sees(&self, token: &str) -> bool {
        let joins = |after: &str| token.ends_with(is_name_char) && after.starts_with(is_name_char);
        self.rest.strip_prefix(token).is_some_and(|after| !joins(after))
    }

    /// Takes `token` if it is next.
    pub fn eat(&mut self, token: &str) -> bool {
        let is_next = self.sees(token);
        if is_next {
            self.advance(token.len());
        }
        is_next
    }

    pub fn expect(&mut self, token: &str) -> Result<()> {
        if self.eat(token) { Ok(()) } else { Err(self.expected(format_args!("`{token}`"))) }
    }

    /// Takes one or more characters that `accept` likes.
    pub fn take(&mut self, what: &str, accept: impl Fn(char) -> bool) -> Result<&'a str> {
        match self.rest.find(|c| !accept(c)).unwrap_or(self.rest.len()) {
            0 => Err(self.expected(what)),
            length => Ok(self.advance(length)),
        }
    }

    /// Letters, digits, `_` and `.`.
    pub fn name(&mut self) -> Result<&'a str> {
        self.take("a name", is_name_char)
    }

    /// A name that may also hold `-`.
    pub fn word(&mut self) -> Result<&'a str> {
        self.take("a name", |c| is_name_char(c) || c == '-')
    }

    /// Decimal digits, perhaps after a minus sign.
    pub fn integer<T: FromStr>(&mut self) -> Result<T> {
        let digits = self.rest.trim_prefix('-');
        let after = digits.trim_start_matches(|c: char| c.is_ascii_digit());
        if after.len() == digits.len() {
            return Err(self.expected("an integer"));
        }
        let text = &self.rest[..self.rest.len() - after.len()];
        let integer = text.parse().map_err(|_| self.error("this integer is out of range"))?;
        self.advance(text.len());
        Ok(integer)
    }

    /// A string in double quotes, with C's escapes. [`Quoted`] writes one.
    pub fn string(&mut self) -> Result<Vec<u8>> {
        let mut rest = self.rest.strip_prefix('"').ok_or_else(|| self.expected("a string"))?;
        let mut bytes = Vec::new();
        loop {
            let stop =
                rest.find(['"', '\\']).ok_or_else(|| self.error("this string has no end"))?;
            bytes.extend(&rest.as_bytes()[..stop]);
            if rest[stop..].starts_with('"') {
                self.advance(self.rest.len() - rest.len() + stop + 1);
                return Ok(bytes);
            }
            let escaped = unescape(&rest[stop + 1..]);
            let (byte, after) =
                escaped.ok_or_else(|| self.error("this string has a bad escape"))?;
            bytes.push(byte);
            rest = after;
        }
    }

    /// Items with commas between them, in brackets.
    pub fn list<T>(
        &mut self,
        open: &str,
        close: &str,
        mut item: impl FnMut(&mut Self) -> Result<T>,
    ) -> Result<Vec<T>> {
        self.expect(open)?;
        let mut items = Vec::new();
        while !self.eat(close) {
            if !items.is_empty() && !self.eat(",") {
                return Err(self.expected(format_args!("`,` or `{close}`")));
            }
            items.push(item(self)?);
        }
        Ok(items)
    }

    /// An error at the next token, which is not `what` it should be.
    pub fn expected(&self, what: impl Display) -> Error {
        let name: String = self.rest.chars().take_while(|&c| is_name_char(c)).take(40).collect();
        let found = match self.rest.chars().next() {
            None => "the end of the text".into(),
            Some(symbol) if name.is_empty() => format!("`{}`", printable(symbol)),
            Some(_) => format!("`{name}`"),
        };
        self.error(format_args!("expected {what}, found {found}"))
    }

    /// An error at the next token.
    pub fn error(&self, message: impl Display) -> Error {
        self.locate(self.position(), Error::new(message))
    }

    /// Gives an error its line and column, and shows the line, unless it has them already.
    pub fn locate(&self, position: Position, error: Error) -> Error {
        let (before, after) = self.text.split_at(position.0);
        let line = 1 + before.matches('\n').count();
        let before = before.rsplit('\n').next().unwrap_or_default();
        let column = 1 + before.chars().count();
        let hidden = (column - 1).saturating_sub(EXCERPT_CHARS);
        let after = after.lines().next().unwrap_or_default().chars().take(EXCERPT_CHARS);
        let shown: String = before.chars().skip(hidden).chain(after).map(printable).collect();
        error.on_line(line, column, format_args!("  | {shown}\n  | {:>1$}", '^', column - hidden))
    }
}

fn printable(c: char) -> char {
    match c {
        '\t' => ' ',
        _ if c.is_control() => char::REPLACEMENT_CHARACTER,
        _ => c,
    }
}

/// The byte that the text after a backslash stands for, and what follows.
fn unescape(text: &str) -> Option<(u8, &str)> {
    fn code(digits: &str, radix: u32, most: usize) -> Option<(u8, &str)> {
        let length = digits.chars().take(most).take_while(|c| c.is_digit(radix)).count();
        Some((u8::from_str_radix(&digits[..length], radix).ok()?, &digits[length..]))
    }
    let byte = match *text.as_bytes().first()? {
        b'0'..=b'7' => return code(text, 8, 3),
        b'x' => return code(&text[1..], 16, 2),
        b'n' => b'\n',
        b'r' => b'\r',
        b't' => b'\t',
        same @ (b'"' | b'\'' | b'\\') => same,
        _ => return None,
    };
    Some((byte, &text[1..]))
}

/// Prints any bytes as a string of ASCII that [`Lexer::string`] reads back.
pub struct Quoted<'a>(pub &'a [u8]);

impl Display for Quoted<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_char('"')?;
        for &byte in self.0 {
            match byte {
                b'"' | b'\\' => write!(f, "\\{}", char::from(byte))?,
                b' '..=b'~' => f.write_char(byte.into())?,
                _ => write!(f, "\\{byte:03o}")?,
            }
        }
        f.write_char('"')
    }
}
