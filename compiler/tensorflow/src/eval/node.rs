//! What an op's function sees: one node's attributes and inputs, and the importer's state.
//!
//! Nothing in a graph can be trusted, so every accessor checks what it gives.

use super::{Importer, Scope};
use crate::attr::Attrs;
use crate::bounded::Bounded;
use crate::item::Item;
use crate::limits::pinned;
use crate::types::to_size;
use firnc_base::{Context, Literal, Result, Shape, bail, ensure, error};
use firnc_hlo::{Region, Tensor, Tracer};
use firnc_proto::{NameAttrList, NodeDef};
use std::ops::{Deref, Range};
use std::rc::Rc;

/// The most elements in an input that is needed at compile time, and outputs of one node.
pub(crate) const MAX_CONSTANT_ELEMENTS: usize = 1 << 22;

/// A node about to be translated. Its attributes are read through `Deref`.
#[derive(Clone)]
pub(crate) struct Node<'a> {
    pub(crate) importer: &'a Importer<'a>,
    pub(crate) def: &'a NodeDef,
    /// The op in `def`, unless the node is being run as another.
    pub(crate) op: &'a str,
    /// The node's name, after those of the calls that it is inside.
    pub(crate) path: Rc<str>,
    pub(crate) attrs: Attrs<'a>,
    pub(crate) items: Vec<Item<'a>>,
}

impl<'a> Deref for Node<'a> {
    type Target = Attrs<'a>;

    fn deref(&self) -> &Attrs<'a> {
        &self.attrs
    }
}

impl<'a> Node<'a> {
    pub(crate) fn op(&self) -> &'a str {
        self.op
    }

    pub(crate) fn tracer(&self) -> &'a Tracer {
        self.importer.tracer
    }

    pub(crate) fn input_count(&self) -> usize {
        self.items.len()
    }

    /// An input that may be a list or a handle too.
    pub(crate) fn item(&self, index: usize) -> Result<&Item<'a>> {
        let count = self.items.len();
        self.items.get(index).ok_or_else(|| error!("it needs more than the {count} inputs it has"))
    }

    pub(crate) fn input(&self, index: usize) -> Result<Tensor<'a>> {
        self.item(index)?.tensor().at(|| format!("input {index}"))
    }

    /// An input whose size may depend on the data.
    pub(crate) fn bounded(&self, index: usize) -> Result<Bounded<'a>> {
        self.item(index)?.bounded().at(|| format!("input {index}"))
    }

    /// The first `N` inputs: `let [x, y] = node.inputs()?`.
    pub(crate) fn inputs<const N: usize>(&self) -> Result<[Tensor<'a>; N]> {
        let inputs = self.input_range(0..N)?;
        Ok(std::array::from_fn(|index| inputs[index]))
    }

    pub(crate) fn input_range(&self, range: Range<usize>) -> Result<Vec<Tensor<'a>>> {
        range.map(|index| self.input(index)).collect()
    }

    pub(crate) fn all_inputs(&self) -> Result<Vec<Tensor<'a>>> {
        self.input_range(0..self.items.len())
    }

    /// An input with one element, as a scalar. Early graphs write some scalars as vectors.
    pub(crate) fn scalar(&self, index: usize) -> Result<Tensor<'a>> {
        let input = self.input(index)?;
        ensure!(input.count() == 1, "input {index} must be a scalar, not {}", input.shape());
        Ok(input.reshape(&[]))
    }

    /// The value of an input that must be known at compile time.
    pub(crate) fn literal(&self, index: usize) -> Result<Literal> {
        let input = self.input(index)?;
        if !input.is_constant() {
            let source = self.def.input.get(index).map_or("", String::as_str);
            let error = error!("input {index} (`{source}`) must be known at compile time");
            let help = "it may depend on the feeds' shapes, but not on their values";
            return pinned(input).ok_or_else(|| error.help(help));
        }
        let fits = input.count() <= MAX_CONSTANT_ELEMENTS;
        ensure!(fits, "input {index} is past the limit of {MAX_CONSTANT_ELEMENTS} elements");
        input.literal().at(|| format!("input {index}"))
    }

    /// The elements of a constant integer input. They are clamped to ±2³¹, which is past any size,
    /// so that sums and products of two cannot overflow.
    pub(crate) fn ints(&self, index: usize) -> Result<Vec<i64>> {
        let literal = self.literal(index)?;
        let shape = literal.shape();
        ensure!(shape.element.is_integer(), "input {index} must hold integers, not {shape}");
        Ok(literal.to_i64s().into_iter().map(|int| int.clamp(-1 << 31, 1 << 31)).collect())
    }

    pub(crate) fn int(&self, index: usize) -> Result<i64> {
        self.scalar(index)?;
        Ok(self.ints(index)?[0])
    }

    /// A constant input of integers that are not negative, such as a shape.
    pub(crate) fn sizes(&self, index: usize) -> Result<Vec<usize>> {
        let sizes: Result<_> = self.ints(index)?.into_iter().map(to_size).collect();
        sizes.at(|| format!("input {index}"))
    }

    pub(crate) fn size(&self, index: usize) -> Result<usize> {
        to_size(self.int(index)?).at(|| format!("input {index}"))
    }

    /// A constant input that names one of `rank` dimensions.
    pub(crate) fn axis(&self, index: usize, rank: usize) -> Result<usize> {
        axis(self.int(index)?, rank)
    }

    /// The value of the variable whose handle is an input.
    pub(crate) fn variable(&self, index: usize) -> Result<Tensor<'a>> {
        self.importer.read(self.item(index)?.resource()?).tensor()
    }

    pub(crate) fn assign(&self, index: usize, value: Tensor<'a>) -> Result<()> {
        self.importer.write(self.item(index)?.resource()?, value.checked()?.into())
    }

    /// The model's random state: a `u64[2]` of a seed and a counter.
    pub(crate) fn random_state(&self) -> Result<Tensor<'a>> {
        self.importer.read(self.importer.random_state()).tensor()
    }

    pub(crate) fn set_random_state(&self, state: Tensor<'a>) -> Result<()> {
        self.importer.write(self.importer.random_state(), state.checked()?.into())
    }

    /// Runs another op, or a function of the library, with this node's attributes.
    pub(crate) fn run_as(&self, op: &'a str, inputs: &[Tensor<'a>]) -> Result<Vec<Tensor<'a>>> {
        let node =
            Self { op, items: inputs.iter().copied().map(Item::Tensor).collect(), ..self.clone() };
        self.importer.translate(&node)?.iter().map(Item::tensor).collect()
    }

    /// Inlines a function that one of the node's attributes names.
    pub(crate) fn call(
        &self,
        function: &'a NameAttrList,
        arguments: Vec<Item<'a>>,
    ) -> Result<Vec<Item<'a>>> {
        let attrs = self.attrs.for_call(function);
        self.importer.call(&function.name, arguments, &Scope::of_call(self, attrs))
    }

    /// As [`Self::call`], for a function of tensors alone.
    pub(crate) fn call_on_tensors(
        &self,
        function: &'a NameAttrList,
        arguments: &[Tensor<'a>],
    ) -> Result<Vec<Tensor<'a>>> {
        let arguments = arguments.iter().copied().map(Item::Tensor).collect();
        self.call(function, arguments)?.iter().map(Item::tensor).collect()
    }

    /// A function as a reducer, a combiner or a comparator.
    pub(crate) fn region(
        &self,
        function: &'a NameAttrList,
        parameters: &[Shape],
    ) -> Result<Region> {
        let tracer = self.tracer();
        tracer
            .region(parameters, |all| tracer.attempt_all(1, || self.call_on_tensors(function, all)))
    }
}

/// The dimension that `axis` names, counting from the end if it is negative.
pub(crate) fn axis(axis: i64, rank: usize) -> Result<usize> {
    match usize::try_from(if axis < 0 { axis + rank as i64 } else { axis }) {
        Ok(dim) if dim < rank => Ok(dim),
        _ => bail!("axis {axis} is out of range for rank {rank}"),
    }
}
