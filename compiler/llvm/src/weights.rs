//! All constants as one read-only block. LLVM never sees the bytes on the way to an object: it lays
//! out a placeholder, in whose place they are written.

use firnc_base::{ElementType, Literal, Shape};
use rustc_hash::FxHashMap;
use std::io::{self, Write};

pub(crate) const ALIGNMENT: usize = 64;

/// The start of the placeholder. It is not UTF-8, so no name or description can contain it.
pub(crate) const MARKER: &[u8; 24] = b"\xff\xfefirnc weights go here\xff";

#[derive(Clone, Default)]
pub(crate) struct WeightBlock {
    /// In the order of their offsets.
    pieces: Vec<(usize, Literal)>,
    offsets: FxHashMap<Literal, usize>,
    end: usize,
}

impl WeightBlock {
    /// Appends a constant unless the same bytes are there already, and returns their offset.
    pub(crate) fn add(&mut self, data: &Literal) -> usize {
        let bytes = data.reinterpret(Shape::new(ElementType::U8, [data.shape().bytes()]));
        *self.offsets.entry(bytes).or_insert_with(|| {
            let offset = self.end;
            self.pieces.push((offset, data.clone()));
            self.end += data.shape().bytes().max(1).next_multiple_of(ALIGNMENT);
            offset
        })
    }

    pub(crate) fn bytes(&self) -> usize {
        self.end
    }

    pub(crate) fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        let ends = self.pieces.iter().skip(1).map(|piece| piece.0).chain([self.end]);
        for ((offset, data), end) in self.pieces.iter().zip(ends) {
            out.write_all(data.bytes())?;
            out.write_all(&[0; ALIGNMENT][..end - offset - data.bytes().len()])?;
        }
        Ok(())
    }
}
