//! What the names in the text stand for.

use super::tree::{Declared, Tree};
use crate::{Region, Tensor};
use firnc_base::{Lexer, Result, ensure, error};
use rustc_hash::FxHashMap;
use std::cell::Cell;

/// The most instructions in a module, with each computation counted wherever it is applied.
pub const MAX_INSTRUCTIONS: usize = 2_000_000;

pub(super) fn name<'a>(lexer: &mut Lexer<'a>) -> Result<&'a str> {
    lexer.eat("%");
    lexer.word()
}

/// Reads a name, and gives what `table` holds for it.
pub(super) fn look_up<'m, T>(
    lexer: &mut Lexer,
    what: &str,
    table: &'m FxHashMap<&str, T>,
) -> Result<&'m T> {
    let (position, name) = (lexer.position(), name(lexer)?);
    table.get(name).ok_or_else(|| {
        let error = error!("no {what} `{name}` is defined before this");
        lexer.locate(position, error.suggest(name, table.keys().copied()))
    })
}

/// The computations that have been read.
#[derive(Default)]
pub(super) struct Computations<'a> {
    /// Each with its size as [`MAX_INSTRUCTIONS`] counts it.
    pub(super) by_name: FxHashMap<&'a str, (Region, usize)>,
    /// The sizes of all that the current computation has applied.
    pub(super) applied: Cell<usize>,
    /// The instructions held in all.
    pub(super) held: usize,
}

impl Computations<'_> {
    pub(super) fn reference(&self, lexer: &mut Lexer) -> Result<Region> {
        let (region, size) = look_up(lexer, "computation", &self.by_name)?;
        self.applied.set(self.applied.get() + size);
        self.check_size(self.applied.get())?;
        Ok(region.clone())
    }

    pub(super) fn check_size(&self, size: usize) -> Result<()> {
        ensure!(
            size <= MAX_INSTRUCTIONS,
            "with its calls inlined, the module is past the limit of {MAX_INSTRUCTIONS} instructions"
        );
        Ok(())
    }
}

/// What a name stands for.
#[derive(Clone)]
pub(super) struct Named<'t> {
    pub(super) tensors: Tree<Tensor<'t>>,
    pub(super) declared: Tree<Declared>,
}

impl<'t> Named<'t> {
    pub(super) fn flat(&self) -> Vec<Tensor<'t>> {
        self.tensors.leaves().into_iter().copied().collect()
    }
}
