//! The TensorFlow file formats that firnc reads, as Rust types, with their two encodings.

mod text;

#[allow(clippy::doc_markdown, clippy::large_enum_variant)]
mod generated {
    include!(concat!(env!("OUT_DIR"), "/tensorflow.rs"));
}

pub use generated::*;
pub use prost::bytes::Bytes;
pub use prost::{DecodeError, Message, Name};
pub use text::{MAX_NESTING, TextError, parse_text};
