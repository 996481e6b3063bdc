//! The phases of `sort` and `topk`.

use super::nests::copy;
use super::{Formula, Planner, Site};
use crate::memory::View;
use crate::nest::{NestBuilder, Term, TermId};
use crate::program::{Phase, ScalarFunction, Sort, TopK};
use firnc_base::{BinaryOp, Comparison, ElementType, Literal, Shape, UnaryOp};
use firnc_hlo::{Computation, Op};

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

    pub(super) fn top_k(&mut self, site: &Site, k: usize, largest: bool) -> Vec<Phase> {
        let shape = site.computation.shape(site.operands()[0]);
        // Inserting one by one pays only if most of a row can be passed over.
        if k > TopK::MAX_K || 4 * k > shape.dims[shape.rank() - 1] {
            return self.top_k_by_sorting(site, shape, largest);
        }
        let mut terms = NestBuilder::default();
        let element = terms.operands([shape.element])[0];
        let result = key(&mut terms, element, largest);
        let key = ScalarFunction { terms: terms.finish(), result };
        let [rows, length, _] = around(&shape.dims, shape.rank() - 1);
        let (input, values, positions) = (site.inputs()[0], site.outputs()[0], site.outputs()[1]);
        vec![Phase::TopK(TopK { input, values, positions, rows, length, k: k as i64, key })]
    }

    fn top_k_by_sorting(&mut self, site: &Site, shape: &Shape, largest: bool) -> Vec<Phase> {
        let last = shape.rank() - 1;
        let [positions, sorted_positions] =
            [(); 2].map(|()| self.buffers.add_temporary(shape.with_element(ElementType::S32)));
        let sorted: [View; 2] = [self.buffers.add_temporary(shape.clone()), sorted_positions];

        let mut iota = NestBuilder::default();
        let at = iota.axes(&shape.dims);
        let position = iota.term(Term::Position(at[last].clone()), ElementType::S32);
        iota.store(positions.at(&at), position);

        let mut terms = NestBuilder::default();
        let elements = terms.operands([shape.element; 2]);
        let keys = [0, 1].map(|side| key(&mut terms, elements[side], largest));
        let result = terms.apply(Op::Compare(Comparison::Gt), &keys, ElementType::Pred);
        let sort = Sort {
            inputs: vec![site.inputs()[0], positions.buffer],
            outputs: sorted.iter().map(|view| view.buffer).collect(),
            dims: around(&shape.dims, last),
            comparator: ScalarFunction { terms: terms.finish(), result },
        };

        let take =
            |(result, from)| copy(from, &site.views[&result], site.computation.shape(result));
        let leading = site.computation.values(site.inst).zip(&sorted).map(take).map(Phase::Nest);
        [Phase::Nest(iota.finish()), Phase::Sort(sort)].into_iter().chain(leading).collect()
    }
}

/// The number of elements outside, along and inside a dimension.
fn around(dims: &[usize], dim: usize) -> [i64; 3] {
    [&dims[..dim], &dims[dim..=dim], &dims[dim + 1..]]
        .map(|part| part.iter().product::<usize>() as i64)
}

/// An integer that is greater for an element that `topk` puts first.
fn key(terms: &mut NestBuilder, x: TermId, largest: bool) -> TermId {
    let (element, integer) = (terms.element(x), terms.element(x).signed());
    let rising = if element.is_float() {
        // The bits of negative floats fall as the numbers rise, so those are turned round.
        let bits = terms.apply(Op::BitcastConvert(integer), &[x], integer);
        let top = terms.constant(&Literal::from_number(integer, integer.bits() - 1));
        let sign = terms.binary(BinaryOp::ShiftRightArithmetic, bits, top);
        let magnitude = terms.constant(&Literal::highest(integer));
        let flip = terms.binary(BinaryOp::And, sign, magnitude);
        terms.binary(BinaryOp::Xor, bits, flip)
    } else if element == ElementType::Pred {
        terms.apply(Op::Convert(integer), &[x], integer)
    } else {
        x
    };
    if largest {
        rising
    } else {
        terms.apply(Op::Unary(UnaryOp::Not), &[rising], terms.element(rising))
    }
}
