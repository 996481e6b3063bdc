//! An object file, as the bytes that LLVM wrote on either side of the weights' placeholder.

use crate::session::put;
use crate::weights::{self, WeightBlock};
use memchr::memmem;
use std::io::{self, Write};

/// An object file. It holds no copy of the weights, but writes them from where they are.
pub struct Object {
    before: Vec<u8>,
    weights: WeightBlock,
    /// `None` if there is no placeholder, since the code uses no constant.
    after: Option<Vec<u8>>,
    /// The most stack that a call takes, not counting the executor's and outside functions' own.
    /// On RISC-V it allows for vector registers of up to 1024 bits.
    pub stack_bytes: usize,
}

impl Object {
    /// An empty one, for [`Self::receive`] to fill.
    pub(crate) fn new(weights: WeightBlock) -> Self {
        Self { before: Vec::new(), weights, after: None, stack_bytes: 0 }
    }

    pub fn write_to(&self, out: &mut dyn Write) -> io::Result<()> {
        out.write_all(&self.before)?;
        let Some(after) = &self.after else { return Ok(()) };
        self.weights.write(out)?;
        out.write_all(after)
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        let rest = self.after.as_ref().map_or(0, |after| self.weights.bytes() + after.len());
        let mut bytes = Vec::with_capacity(self.before.len() + rest);
        self.write_to(&mut bytes).expect("a vector takes any bytes");
        bytes
    }

    /// Keeps what LLVM writes, unless it is part of the placeholder.
    pub(crate) fn receive(&mut self, offset: usize, bytes: &[u8]) {
        let is_patch = offset < self.before.len();
        match &mut self.after {
            _ if is_patch => put(&mut self.before, offset, bytes),
            Some(after) => {
                let start = self.before.len() + self.weights.bytes();
                if let Some(kept) = bytes.get(start.saturating_sub(offset)..) {
                    put(after, offset.saturating_sub(start), kept);
                }
            }
            None => {
                self.before.extend(bytes);
                let searched = offset.saturating_sub(weights::MARKER.len());
                if let Some(found) = memmem::find(&self.before[searched..], weights::MARKER) {
                    let from_marker = self.before.split_off(searched + found);
                    self.after = Some(Vec::new());
                    self.receive(searched + found, &from_marker);
                }
            }
        }
    }
}
