//! The phases of `sort` and `topk`.

use super::nests::copy;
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
        vec![Phase::TopK(TopK {
            element: element_of_key(source.element(key), source.element(element), largest),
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
        let [unsorted, sorted]: [[View; 2]; 2] = [(); 2].map(|()| {
            [shape.element, ElementType::S32]
                .map(|it| self.buffers.add_temporary(shape.with_element(it)))
        });

        let mut numbered = Formula::new(expression, &self.buffers);
        let at = numbered.nest.axes(&shape.dims);
        let pair = [
            numbered.element(array, &at),
            numbered.nest.term(Term::Position(at[last].clone()), ElementType::S32),
        ];
        unsorted.iter().zip(pair).for_each(|(view, term)| numbered.nest.store(view.at(&at), term));

        let mut terms = NestBuilder::default();
        let elements = terms.operands([shape.element; 2]);
        let keys = [0, 1].map(|side| key(&mut terms, elements[side], largest));
        let result = terms.apply(Op::Compare(Comparison::Gt), &keys, ElementType::Pred);
        let sort = Sort {
            inputs: unsorted.iter().map(|view| view.buffer).collect(),
            outputs: sorted.iter().map(|view| view.buffer).collect(),
            dims: around(&shape.dims, last),
            comparator: ScalarFunction { terms: terms.finish(), result },
        };

        let take =
            |(result, from)| copy(from, &site.views[&result], site.computation.shape(result));
        let leading = site.computation.values(site.inst).zip(&sorted).map(take).map(Phase::Nest);
        [Phase::Nest(numbered.nest.finish()), Phase::Sort(sort)]
            .into_iter()
            .chain(leading)
            .collect()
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
fn element_of_key(key: ElementType, element: ElementType, largest: bool) -> ScalarFunction {
    let mut terms = NestBuilder::default();
    let key = terms.operands([key])[0];
    let rising = turn_unless(&mut terms, key, largest);
    let result = if element.is_float() {
        let bits = turn_negatives(&mut terms, rising);
        terms.apply(Op::BitcastConvert(element), &[bits], element)
    } else {
        terms.apply(Op::Convert(element), &[rising], element)
    };
    ScalarFunction { terms: terms.finish(), result }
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
