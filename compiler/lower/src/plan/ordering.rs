//! The phases of `sort` and `topk`.

use super::{Planner, Site};
use crate::formula::{Expression, Formula};
use crate::index::{Name, Var};
use crate::memory::View;
use crate::nest::{NestBuilder, ScalarFunction, Term, TermId};
use crate::program::{Phase, Sort, TopK};
use firnc_base::{BinaryOp, Comparison, ElementType, Literal, UnaryOp};
use firnc_hlo::{Computation, Op, Value};

impl Planner {
    pub(super) fn sort(&self, site: &Site, dim: usize, comparator: &Computation) -> Phase {
        let expression = site.expression();
        let mut formula = Formula::new(&expression, &self.buffers);
        let operands = formula.operands_of(comparator);
        let result = formula.apply(comparator, &operands)[0];
        Phase::Sort(Sort {
            inputs: site.inputs(),
            outputs: site.outputs(),
            dims: around(site.dims(site.operands()[0]), dim),
            comparator: ScalarFunction { terms: formula.nest.finish(), result },
        })
    }

    /// A `topk`, or a fusion that ends in one.
    pub(super) fn top_k(&mut self, site: &Site) -> Vec<Phase> {
        let (expression, outputs) = site.formula();
        let (computation, root) = (expression.computation, outputs[0].0);
        let (&Op::TopK { k, largest }, &[array]) =
            (computation.op(root), computation.operands(root))
        else {
            unreachable!("the root is a top-k");
        };
        let dims = &computation.shape(array).dims;
        let [rows, length, _] = around(dims, dims.len() - 1);
        // Inserting one by one pays only if most of a row can be passed over.
        if k > TopK::MAX_K || 4 * k as i64 > length {
            return self.top_k_by_sorting(site, &expression, array, largest);
        }
        let [row, column] =
            [(0, rows), (1, length)].map(|(id, extent)| Var { name: Name::Shared(id), extent });
        let mut formula = Formula::new(&expression, &self.buffers);
        let element = formula.element(array, &(row * length + column).coordinates(dims));
        let key = key(&mut formula.nest, element, largest);
        let number = up_to_sign_of_zero(&formula.nest, element);
        let score = match (formula.nest.element(element), largest) {
            (ElementType::F32 | ElementType::F64, true) => number,
            (float @ (ElementType::F32 | ElementType::F64), false) => {
                formula.nest.apply(Op::Unary(UnaryOp::Negate), &[number], float)
            }
            _ => key,
        };
        let (source, values, positions) =
            (formula.nest.finish(), outputs[0].1.buffer, outputs[1].1.buffer);
        let mut terms = NestBuilder::default();
        let operand = terms.operands([source.element(key)])[0];
        let result = element_of_key(&mut terms, operand, source.element(element), largest);
        vec![Phase::TopK(TopK {
            element: ScalarFunction { terms: terms.finish(), result },
            source,
            row,
            column,
            key,
            score,
            k: k as i64,
            values,
            positions,
        })]
    }

    fn top_k_by_sorting(
        &mut self,
        site: &Site,
        expression: &Expression,
        array: Value,
        largest: bool,
    ) -> Vec<Phase> {
        let (shape, last) =
            (expression.computation.shape(array), expression.computation.shape(array).rank() - 1);
        let mut numbered = Formula::new(expression, &self.buffers);
        let at = numbered.nest.axes(&shape.dims);
        let element = numbered.element(array, &at);
        let mut numbered = numbered.nest;
        let pair = [
            key(&mut numbered, element, largest),
            numbered.term(Term::Position(at[last].clone()), ElementType::S32),
        ];
        let types = pair.map(|term| numbered.element(term));
        let [unsorted, sorted]: [[View; 2]; 2] =
            [(); 2].map(|()| types.map(|it| self.buffers.add_temporary(shape.with_element(it))));
        unsorted.iter().zip(pair).for_each(|(view, term)| numbered.store(view.at(&at), term));

        let mut terms = NestBuilder::default();
        let keys = terms.operands([types[0]; 2]);
        let result = terms.apply(Op::Compare(Comparison::Gt), &keys, ElementType::Pred);
        let sort = Sort {
            inputs: unsorted.iter().map(|view| view.buffer).collect(),
            outputs: sorted.iter().map(|view| view.buffer).collect(),
            dims: around(&shape.dims, last),
            comparator: ScalarFunction { terms: terms.finish(), result },
        };

        let (mut leading, results) = (NestBuilder::default(), site.computation.values(site.inst));
        let at = leading.axes(site.dims(site.inst.value(0)));
        let [key, position] = [0, 1].map(|it| leading.load(sorted[it].at(&at), types[it]));
        let pair = [element_of_key(&mut leading, key, shape.element, largest), position];
        results
            .zip(pair)
            .for_each(|(result, term)| leading.store(site.views[&result].at(&at), term));
        vec![Phase::Nest(numbered.finish()), Phase::Sort(sort), Phase::Nest(leading.finish())]
    }
}

/// The number of elements outside, along and inside a dimension.
fn around(dims: &[usize], dim: usize) -> [i64; 3] {
    [&dims[..dim], &dims[dim..=dim], &dims[dim + 1..]]
        .map(|part| part.iter().product::<usize>() as i64)
}

/// Sees through `x == 0 ? 0 : x`, by which graphs make zeros tie. No comparison can tell them apart.
fn up_to_sign_of_zero(terms: &NestBuilder, id: TermId) -> TermId {
    if let Term::Apply(Op::Select, operands) = terms.definition(id)
        && let [test, zero, x] = operands[..]
        && *terms.definition(zero) == Term::Constant(0)
        && *terms.definition(test) == Term::Apply(Op::Compare(Comparison::Eq), vec![x, zero])
    {
        return x;
    }
    id
}

/// An integer that is greater for an element that `topk` puts first.
fn key(terms: &mut NestBuilder, x: TermId, largest: bool) -> TermId {
    let (element, integer) = (terms.element(x), terms.element(x).signed());
    let rising = if element.is_float() {
        let bits = terms.apply(Op::BitcastConvert(integer), &[x], integer);
        turn_negatives(terms, bits)
    } else if element == ElementType::Pred {
        terms.apply(Op::Convert(integer), &[x], integer)
    } else {
        x
    };
    turn_unless(terms, rising, largest)
}

/// The inverse of [`key`].
fn element_of_key(
    terms: &mut NestBuilder,
    key: TermId,
    element: ElementType,
    largest: bool,
) -> TermId {
    let rising = turn_unless(terms, key, largest);
    if element.is_float() {
        let bits = turn_negatives(terms, rising);
        terms.apply(Op::BitcastConvert(element), &[bits], element)
    } else {
        terms.apply(Op::Convert(element), &[rising], element)
    }
}

/// The bits of negative floats fall as the numbers rise. Doing this twice changes nothing.
fn turn_negatives(terms: &mut NestBuilder, bits: TermId) -> TermId {
    let integer = terms.element(bits);
    let top = terms.number(integer, integer.bits() - 1);
    let sign = terms.binary(BinaryOp::ShiftRightArithmetic, bits, top);
    let magnitude = terms.constant(&Literal::highest(integer));
    let flip = terms.binary(BinaryOp::And, sign, magnitude);
    terms.binary(BinaryOp::Xor, bits, flip)
}

fn turn_unless(terms: &mut NestBuilder, x: TermId, keeps: bool) -> TermId {
    if keeps { x } else { terms.apply(Op::Unary(UnaryOp::Not), &[x], terms.element(x)) }
}
