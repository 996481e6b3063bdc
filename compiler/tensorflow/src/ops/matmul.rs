//! Matrix products.

use super::prelude::*;
use firnc_hlo::{DotDims, broadcast_dims, other_dims};

pub(super) const OPS: Table = ops! {
    "BatchMatMul" | "BatchMatMulV2" | "BatchMatMulV3" => batch_matmul,
    "Cross" => cross,
    "Einsum" => |node| einsum(node.attr("equation")?, &node.all_inputs()?),
    "MatMul" => |node| matmul(node, node.inputs()?),
    "SparseMatMul" => |node| matmul(node, node.inputs()?.map(|x| x.convert(F32))),
};

fn matmul<'a>(node: &Node<'a>, [a, b]: [Tensor<'a>; 2]) -> Result<Tensor<'a>> {
    let lhs = usize::from(!node.attr_or("transpose_a", false)?);
    let rhs = usize::from(node.attr_or("transpose_b", false)?);
    let fits = a.dims_of::<2>()?[lhs] == b.dims_of::<2>()?[rhs];
    ensure!(fits, "{} and {} cannot be multiplied", a.shape(), b.shape());
    let dims =
        DotDims { lhs_contracting: vec![lhs], rhs_contracting: vec![rhs], ..DotDims::default() };
    Ok(a.dot(b, &dims))
}

fn batch_matmul<'a>(node: &Node<'a>) -> Result<Tensor<'a>> {
    let operand = |index, adjoint| -> Result<_> {
        let x = node.input(index)?;
        Ok(if node.attr_or(adjoint, false)? { x.matrix_transpose().conj() } else { x })
    };
    let (x, y) = (operand(0, "adj_x")?, operand(1, "adj_y")?);
    Ok(x.contract_as(y, node.attr_or("Tout", x.element())?, Tensor::matmul))
}

fn cross<'a>(node: &Node<'a>) -> Result<Tensor<'a>> {
    let [a, b] = node.inputs()?;
    let fits = a.shape() == b.shape() && a.dims().ends_with(&[3]);
    ensure!(fits, "{} and {} are not matching vectors of three", a.shape(), b.shape());
    let last = a.rank() - 1;
    let term = |i, j| a.index(last, i) * b.index(last, j) - a.index(last, j) * b.index(last, i);
    Ok(node.tracer().stack(&[term(1, 2), term(2, 0), term(0, 1)], last))
}

/// What an equation calls a dimension.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Label {
    Letter(char),
    /// One that an ellipsis covers, counted from the end.
    Elided(usize),
}

/// An operand whose dimensions have different labels.
struct Labelled<'a> {
    tensor: Tensor<'a>,
    labels: Vec<Label>,
}

pub(super) fn parse_labels(term: &str, elided: usize) -> Vec<Label> {
    let (before, after, elided) =
        term.split_once("...").map_or((term, "", 0), |(a, b)| (a, b, elided));
    let [before, after] = [before, after].map(|letters| letters.chars().map(Label::Letter));
    before.chain((0..elided).rev().map(Label::Elided)).chain(after).collect()
}

pub(super) fn elided_dims(term: &str, x: Tensor) -> Vec<usize> {
    let Some((before, after)) = term.split_once("...") else { return Vec::new() };
    let before = before.chars().count();
    let count = x.rank().saturating_sub(before + after.chars().count());
    x.dims().into_iter().skip(before).take(count).collect()
}

/// A dimension whose label an earlier one has too, after that earlier one.
fn repeated(labels: &[Label]) -> Option<(usize, usize)> {
    let first = |dim: usize| labels[..dim].iter().position(|&label| label == labels[dim]);
    (0..labels.len()).find_map(|dim| Some((first(dim)?, dim)))
}

/// `x` with zeros wherever its positions in two dimensions differ.
fn on_diagonal(x: Tensor, (first, second): (usize, usize)) -> Tensor {
    let position = |dim| x.tracer().iota(&x.shape().with_element(S32), dim);
    position(first).equal(position(second)).select(x, 0)
}

impl<'a> Labelled<'a> {
    /// `elided` are the sizes that the ellipses broadcast to.
    fn new(term: &str, mut tensor: Tensor<'a>, elided: &[usize]) -> Result<Self> {
        let mut labels = parse_labels(term, elided_dims(term, tensor).len());
        ensure!(labels.len() == tensor.rank(), "`{term}` does not fit {}", tensor.shape());
        while let Some((first, second)) = repeated(&labels) {
            let is_square = tensor.dim(first) == tensor.dim(second);
            ensure!(is_square, "`{term}` does not fit {}", tensor.shape());
            tensor = on_diagonal(tensor, (first, second)).sum(&[second]);
            labels.remove(second);
        }
        // A dimension that broadcasts is left for the other operand to supply.
        let mut operand = Self { tensor, labels };
        operand.remove(Tensor::squeeze, |label, size| {
            matches!(label, Label::Elided(dim) if size != elided[elided.len() - 1 - dim])
        });
        Ok(operand)
    }

    fn position(&self, label: Label) -> Option<usize> {
        self.labels.iter().position(|&own| own == label)
    }

    fn remove(
        &mut self,
        by: fn(Tensor<'a>, &[usize]) -> Tensor<'a>,
        goes: impl Fn(Label, usize) -> bool,
    ) {
        let dims =
            (0..self.labels.len()).filter(|&dim| goes(self.labels[dim], self.tensor.dim(dim)));
        let dims: Vec<_> = dims.collect();
        self.tensor = by(self.tensor, &dims);
        self.labels =
            other_dims(self.labels.len(), &dims).iter().map(|&dim| self.labels[dim]).collect();
    }

    fn sum_all_but(&mut self, kept: &[Label]) {
        self.remove(Tensor::sum, |label, _| !kept.contains(&label));
    }

    fn dot(mut self, mut other: Self, output: &[Label]) -> Self {
        self.sum_all_but(&[&other.labels, output].concat());
        other.sum_all_but(&[&self.labels, output].concat());
        let mut dims = DotDims::default();
        for (lhs, label) in self.labels.iter().enumerate() {
            let (lhs_dims, rhs_dims) = match output.contains(label) {
                true => (&mut dims.lhs_batch, &mut dims.rhs_batch),
                false => (&mut dims.lhs_contracting, &mut dims.rhs_contracting),
            };
            if let Some(rhs) = other.position(*label) {
                lhs_dims.push(lhs);
                rhs_dims.push(rhs);
            }
        }
        let lhs = [dims.lhs_batch.clone(), dims.lhs_free(self.labels.len())].concat();
        let rhs = dims.rhs_free(other.labels.len()).into_iter().map(|dim| other.labels[dim]);
        let labels = lhs.into_iter().map(|dim| self.labels[dim]).chain(rhs).collect();
        Self { tensor: self.tensor.dot(other.tensor, &dims), labels }
    }

    /// Puts the dimensions in the order of `output`, in which a repeated label makes a diagonal.
    fn arrange(mut self, output: &[Label]) -> Result<Tensor<'a>> {
        self.sum_all_but(output);
        let size = |&label: &Label| self.position(label).map(|dim| self.tensor.dim(dim));
        let dims: Option<Vec<_>> = output.iter().map(size).collect();
        let dims = dims.ok_or_else(|| error!("the result has a label that no input has"))?;
        let first = |label: &Label| output.iter().position(|other| other == label);
        let mapping: Vec<_> = self.labels.iter().filter_map(first).collect();
        let repeats =
            output.iter().enumerate().filter_map(|(dim, label)| Some((first(label)?, dim)));
        let spread = self.tensor.broadcast_in_dim(&dims, &mapping);
        Ok(repeats.filter(|(first, dim)| first != dim).fold(spread, on_diagonal))
    }
}

pub(super) fn einsum<'a>(equation: &str, inputs: &[Tensor<'a>]) -> Result<Tensor<'a>> {
    let equation = equation.replace(' ', "");
    let Some((terms, output)) = equation.split_once("->") else {
        bail!("`{equation}` has no `->`")
    };
    let terms: Vec<_> = terms.split(',').collect();
    let fits = terms.len() == inputs.len() && inputs.len() <= 2 && output.len() <= 64;
    ensure!(fits, "`{equation}` is not an equation for {} inputs", inputs.len());
    let operands = || terms.iter().zip(inputs.iter().copied());
    let mut elided = operands().map(|(term, x)| elided_dims(term, x));
    let elided = elided.try_fold(Vec::new(), |all, dims| broadcast_dims(&all, &dims))?;
    let output = parse_labels(output, elided.len());

    let mut result = Labelled::new(terms[0], inputs[0], &elided)?;
    for (term, x) in operands().skip(1) {
        result = result.dot(Labelled::new(term, x, &elided)?, &output);
    }
    result.arrange(&output)
}
