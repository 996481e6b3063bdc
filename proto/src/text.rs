//! The text encoding.
//!
//! prost-reflect does the parsing. It is handed one top-level field at a time, because its tree
//! takes some fifty times the memory of the text, and only text whose nesting its recursion
//! can stand.

use miette::Diagnostic;
use prost::{Message, Name};
use prost_reflect::{DescriptorPool, DynamicMessage};
use std::{fmt, sync::LazyLock};

/// How deep brackets may nest. Real graphs stay under twenty.
pub const MAX_NESTING: usize = 64;

static SCHEMAS: LazyLock<DescriptorPool> = LazyLock::new(|| {
    let descriptors = include_bytes!(concat!(env!("OUT_DIR"), "/descriptors.bin"));
    DescriptorPool::decode(&descriptors[..]).expect("the build script wrote valid descriptors")
});

/// A fault in a text file. It prints as `line:column: message`.
#[derive(Debug, PartialEq, Eq)]
pub struct TextError {
    pub line: usize,
    pub column: usize,
    pub message: String,
}

impl TextError {
    fn new(text: &str, offset: usize, message: impl fmt::Display) -> Self {
        let before = &text[..text.floor_char_boundary(offset)];
        let line_start = before.rfind('\n').map_or(0, |newline| newline + 1);
        Self {
            line: before.matches('\n').count() + 1,
            column: before[line_start..].chars().count() + 1,
            message: message.to_string(),
        }
    }
}

impl fmt::Display for TextError {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}:{}: {}", self.line, self.column, self.message)
    }
}

impl std::error::Error for TextError {}

/// Parses a message in protobuf's text format.
pub fn parse_text<M: Message + Name + Default>(text: &str) -> Result<M, TextError> {
    let text = text.trim_prefix('\u{feff}');
    let schema = SCHEMAS.get_message_by_name(&M::full_name()).expect("a message of this crate");
    let mut message = M::default();
    let mut start = 0;
    while start < text.len() {
        let field = Field::scan(text, start)?;
        let parsed = DynamicMessage::parse_text_format(schema.clone(), &field.with_colons(text));
        let parsed = parsed.map_err(|error| {
            let label = error.labels().and_then(Iterator::last);
            let offset = label.map_or(field.end, |label| field.offset_in_text(label.offset()));
            TextError::new(text, offset, error)
        })?;
        let encoded = prost::bytes::Bytes::from(parsed.encode_to_vec());
        message.merge(encoded).map_err(|error| TextError::new(text, start, error))?;
        start = field.end;
    }
    Ok(message)
}

/// A stretch of text that ends where a top-level bracket closes, or with the file.
struct Field {
    start: usize,
    end: usize,
    /// Where a list follows a name with no colon between, as in `dim [{…}]`. The format allows
    /// that, and prost-reflect does not.
    bare_lists: Vec<usize>,
}

impl Field {
    fn scan(text: &str, start: usize) -> Result<Self, TextError> {
        let mut field = Self { start, end: text.len(), bare_lists: Vec::new() };
        let (mut depth, mut previous) = (0, b' ');
        for (offset, byte) in tokens(text, start) {
            if depth == 0 && b"}>]".contains(&previous) {
                field.end = offset + usize::from(b",;".contains(&byte));
                break;
            }
            if byte == b'[' && previous.is_ascii_alphanumeric() {
                field.bare_lists.push(offset);
            }
            match byte {
                b'{' | b'<' | b'[' => depth += 1,
                b'}' | b'>' | b']' => depth = usize::saturating_sub(depth, 1),
                _ => {}
            }
            if depth > MAX_NESTING {
                let message = format!("brackets nest more than {MAX_NESTING} deep");
                return Err(TextError::new(text, offset, message));
            }
            previous = byte;
        }
        Ok(field)
    }

    fn with_colons(&self, text: &str) -> String {
        let starts = [self.start].into_iter().chain(self.bare_lists.iter().copied());
        let ends = self.bare_lists.iter().copied().chain([self.end]);
        starts.zip(ends).map(|(start, end)| &text[start..end]).collect::<Vec<_>>().join(":")
    }

    /// Maps an offset in [`Self::with_colons`] back.
    fn offset_in_text(&self, offset: usize) -> usize {
        let step_back = |offset, &list| if offset > list { offset - 1 } else { offset };
        self.bare_lists.iter().fold(self.start + offset, step_back)
    }
}

/// The bytes from `start` on that are not white space or comments, with their offsets. A string
/// shows as its opening quote.
fn tokens(text: &str, start: usize) -> impl Iterator<Item = (usize, u8)> {
    let mut bytes = (start..).zip(text.as_bytes()[start..].iter().copied());
    std::iter::from_fn(move || {
        loop {
            let (offset, byte) = bytes.find(|(_, byte)| !byte.is_ascii_whitespace())?;
            if byte == b'#' {
                bytes.find(|&(_, byte)| byte == b'\n');
                continue;
            }
            if byte == b'"' || byte == b'\'' {
                while bytes.find(|&(_, other)| other == byte || other == b'\\')?.1 == b'\\' {
                    bytes.next();
                }
            }
            return Some((offset, byte));
        }
    })
}
