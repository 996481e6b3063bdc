//! The rule for any op whose result's sizes are sizes of its inputs. An equation like an einsum's
//! says which, as `bk,kn->bn` does for a matrix product.
//!
//! - A letter, or `...` for any number, names dimensions that may be open. Those of one name
//!   broadcast together.
//! - `_` is a dimension that must be fixed.
//! - Inputs and outputs after those listed must be fixed altogether.

use super::rerun::{all_bounded, rerun_all};
use crate::bounded::{Bounded, Size, unify};
use crate::ops::matmul::{Label, elided_dims, parse_labels};
use crate::ops::prelude::*;

const FIXED: Label = Label::Letter('_');

/// A letter of its own for each number, for equations that depend on attributes.
pub(super) fn letter(number: usize) -> char {
    ('\u{100}'..=char::MAX).nth(number).unwrap_or('_')
}

/// For an op that sums along the dimensions that an output lacks, and mixes elements no other way.
pub(super) fn carry<'a>(node: &Node<'a>, equation: &str) -> Result<Vec<Bounded<'a>>> {
    let bound = Binding::new(node, equation)?;
    let is_summed = |label: &Label| bound.outputs.iter().any(|output| !output.contains(label));
    let operands = bound.inputs.iter().zip(&bound.terms).map(|(input, term)| {
        input.filled_along(&Vec::from_iter((0..term.len()).filter(|&dim| is_summed(&term[dim]))), 0)
    });
    bound.run(node, operands)
}

/// For an op that ignores padding if `fill` makes the first input's, and the others' is zero.
pub(super) fn carry_filled<'a>(
    node: &Node<'a>,
    equation: &str,
    fill: impl FnOnce(&Bounded<'a>) -> Tensor<'a>,
) -> Result<Vec<Bounded<'a>>> {
    let bound = Binding::new(node, equation)?;
    let rest = bound.inputs[1..].iter().map(|input| input.filled(0));
    bound.run(node, [fill(&bound.inputs[0])].into_iter().chain(rest))
}

/// An equation, and inputs in which the dimensions of one name have one bound.
struct Binding<'a> {
    inputs: Vec<Bounded<'a>>,
    terms: Vec<Vec<Label>>,
    outputs: Vec<Vec<Label>>,
    sizes: Vec<(Label, Size<'a>)>,
}

impl<'a> Binding<'a> {
    fn new(node: &Node<'a>, equation: &str) -> Result<Self> {
        let (written, outputs) = equation.split_once("->").unwrap_or_default();
        let mut inputs = all_bounded(node, 0..written.split(',').count())?;
        let (mut terms, mut most_elided) = (Vec::new(), 0);
        for (index, (term, input)) in written.split(',').zip(&inputs).enumerate() {
            let elided = elided_dims(term, input.padded).len();
            let labels = parse_labels(term, elided);
            ensure!(labels.len() == input.rank(), "input {index} has the wrong rank");
            if let Some(dim) = input.open_dims().into_iter().find(|&dim| labels[dim] == FIXED) {
                bail!("the size of dimension {dim} of input {index} depends on the data");
            }
            most_elided = most_elided.max(elided);
            terms.push(labels);
        }
        let mut sizes = vec![(FIXED, None)];
        for &label in terms.iter().flatten() {
            if sizes.iter().all(|&(seen, _)| seen != label) {
                sizes.push((label, unify(&mut inputs, &places(&terms, label))));
            }
        }
        let outputs = outputs.split(',').map(|term| parse_labels(term, most_elided)).collect();
        Ok(Self { inputs, terms, outputs, sizes })
    }

    fn run(
        &self,
        node: &Node<'a>,
        operands: impl Iterator<Item = Tensor<'a>>,
    ) -> Result<Vec<Bounded<'a>>> {
        let size = |label: &Label| self.sizes.iter().find(|(own, _)| own == label)?.1;
        let result = |(index, y): (usize, Tensor<'a>)| match self.outputs.get(index) {
            Some(labels) => Bounded::new(y, labels.iter().map(size).collect()),
            None => Ok(y.into()),
        };
        let results = rerun_all(node, &Vec::from_iter(operands.enumerate()))?;
        results.into_iter().enumerate().map(result).collect()
    }
}

/// Each input that has `label`, with the dimension.
fn places(terms: &[Vec<Label>], label: Label) -> Vec<(usize, usize)> {
    let dims = |input: usize| (0..terms[input].len()).map(move |dim| (input, dim));
    (0..terms.len()).flat_map(dims).filter(|&(input, dim)| terms[input][dim] == label).collect()
}
