//! Builds a nest. Equal terms are made once.

use super::{Nest, Reduction, Store, Term, TermId};
use crate::index::{Index, Name, Var};
use crate::memory::Access;
use firnc_base::{BinaryOp, ElementType, Literal, Number};
use firnc_hlo::Op;
use rustc_hash::FxHashMap;

#[derive(Default)]
pub(crate) struct NestBuilder {
    nest: Nest,
    known: FxHashMap<(Term, ElementType), TermId>,
}

/// The new names of the terms of a nest that was copied.
#[derive(Default)]
pub(crate) struct Copied {
    terms: Vec<TermId>,
}

impl Copied {
    pub(crate) fn term(&self, old: TermId) -> TermId {
        self.terms[old.index()]
    }

    fn index(&self, old: &Index, axis: impl Fn(Var) -> Option<Index>) -> Index {
        old.substitute(&mut |var| match var.name {
            Name::Data(term) => Some(Var { name: Name::Data(self.term(term)), ..var }.into()),
            _ => axis(var),
        })
    }
}

impl Nest {
    /// Makes each term anew, by way of `make`, which may put others before it.
    pub(crate) fn rewrite(
        &mut self,
        mut make: impl FnMut(&mut NestBuilder, TermId, Term, ElementType) -> TermId,
    ) {
        let mut builder = NestBuilder::default();
        let copied = builder.copy_terms(
            self,
            |_| None,
            |new, id, term| Some(make(new, id, term, self.element(id))),
        );
        let copied = copied.expect("every term is made");
        (self.terms, self.stores) = (builder.nest.terms, builder.nest.stores);
        if let Some(Reduction { initial, elements, combined, .. }) = &mut self.reduction {
            [initial, elements, combined]
                .into_iter()
                .flatten()
                .for_each(|id| *id = copied.term(*id));
        }
    }
}

impl NestBuilder {
    /// Starts a nest over some of the axes of another. Indices mean the same in both.
    pub(crate) fn beside(other: &Nest, axes: &[Var]) -> Self {
        let nest = Nest { axes: axes.to_vec(), axes_made: other.axes_made, ..Nest::default() };
        Self { nest, ..Self::default() }
    }

    /// Adds an axis to the box, inside those that it has.
    pub(crate) fn axis(&mut self, extent: usize) -> Index {
        let axis = self.nest.new_axis(extent as i64);
        self.nest.axes.extend((extent != 1).then_some(axis));
        axis.into()
    }

    pub(crate) fn axes(&mut self, dims: &[usize]) -> Vec<Index> {
        dims.iter().map(|&extent| self.axis(extent)).collect()
    }

    pub(crate) fn serial_axis(&mut self, extent: usize) -> Index {
        let axis = self.axis(extent);
        self.nest.serial.extend(axis.vars());
        axis
    }

    /// An axis to give to [`Self::reduce`].
    pub(crate) fn reduced_axis(&mut self, extent: usize) -> Var {
        self.nest.new_axis(extent as i64)
    }

    pub(crate) fn element(&self, term: TermId) -> ElementType {
        self.nest.element(term)
    }

    pub(crate) fn definition(&self, term: TermId) -> &Term {
        self.nest.term(term)
    }

    pub(crate) fn term(&mut self, term: Term, element: ElementType) -> TermId {
        let terms = &mut self.nest.terms;
        *self.known.entry((term, element)).or_insert_with_key(|key| {
            terms.push(key.clone());
            TermId(terms.len() as u32 - 1)
        })
    }

    pub(crate) fn constant(&mut self, scalar: &Literal) -> TermId {
        self.term(Term::Constant(scalar.bits(0)), scalar.shape().element)
    }

    pub(crate) fn number(&mut self, element: ElementType, number: impl Into<Number>) -> TermId {
        self.constant(&Literal::from_number(element, number))
    }

    pub(crate) fn load(&mut self, from: Access, element: ElementType) -> TermId {
        self.term(Term::Load(from), element)
    }

    pub(crate) fn binary(&mut self, op: BinaryOp, x: TermId, y: TermId) -> TermId {
        self.apply(Op::Binary(op), &[x, y], self.element(x))
    }

    pub(crate) fn apply(&mut self, op: Op, operands: &[TermId], element: ElementType) -> TermId {
        self.term(Term::Apply(op, operands.to_vec()), element)
    }

    /// `bound`, or the highest number of the type of `x` if that is less.
    fn within_type(&self, x: TermId, bound: usize) -> u64 {
        Literal::highest(self.element(x)).bits(0).min(bound as u64)
    }

    /// An integer, limited to `0..=greatest`.
    pub(crate) fn clamp(&mut self, x: TermId, greatest: usize) -> TermId {
        let (element, greatest) = (self.element(x), self.within_type(x, greatest));
        let [zero, greatest] = [0, greatest].map(|bits| self.term(Term::Constant(bits), element));
        let positive = self.binary(BinaryOp::Maximum, x, zero);
        self.binary(BinaryOp::Minimum, positive, greatest)
    }

    /// An integer, limited to `0..=greatest`, as an index.
    pub(crate) fn clamped_index(&mut self, x: TermId, greatest: usize) -> Index {
        if let Term::Position(index) = self.definition(x)
            && let (0.., last) = index.range()
            && last as u64 <= self.within_type(x, greatest)
        {
            return index.clone();
        }
        Var { name: Name::Data(self.clamp(x, greatest)), extent: greatest as i64 + 1 }.into()
    }

    /// Gives the nest its one reduction, and returns the results.
    pub(crate) fn reduce(&mut self, mut reduction: Reduction) -> Vec<TermId> {
        assert!(self.nest.reduction.is_none(), "a nest has one reduction");
        reduction.axes.retain(|axis| axis.extent != 1);
        let elements = reduction.elements.clone();
        self.nest.reduction = Some(reduction);
        let result = |(i, element)| self.term(Term::Reduced(i), self.nest.element(element));
        elements.into_iter().enumerate().map(result).collect()
    }

    /// Reduces with an associative operation, from its identity.
    pub(crate) fn fold(&mut self, op: BinaryOp, axes: Vec<Var>, element: TermId) -> TermId {
        if axes.iter().all(|axis| axis.extent == 1) {
            return element;
        }
        self.fold_each(op, axes, vec![element])[0]
    }

    /// Reduces several elements of one type side by side.
    pub(crate) fn fold_each(
        &mut self,
        op: BinaryOp,
        axes: Vec<Var>,
        elements: Vec<TermId>,
    ) -> Vec<TermId> {
        let (count, ty) = (elements.len(), self.element(elements[0]));
        let initial = vec![self.identity(op, ty); count];
        let operands = self.operands(vec![ty; 2 * count]);
        let combined = (0..count).map(|i| self.binary(op, operands[i], operands[count + i]));
        let combined = combined.collect();
        self.reduce(Reduction { axes, initial, elements, combined, pairs: None })
    }

    /// The arguments of a combiner or a comparator.
    pub(crate) fn operands(&mut self, types: impl IntoIterator<Item = ElementType>) -> Vec<TermId> {
        types.into_iter().enumerate().map(|(i, ty)| self.term(Term::Operand(i), ty)).collect()
    }

    pub(crate) fn identity(&mut self, op: BinaryOp, element: ElementType) -> TermId {
        self.constant(&crate::classes::identity(op, element))
    }

    pub(crate) fn stores(&self) -> &[Store] {
        &self.nest.stores
    }

    pub(crate) fn store(&mut self, to: Access, value: TermId) {
        self.nest.stores.push(Store { to, value });
    }

    /// Copies the terms and the stores of another nest in. `axis` says what its axes
    /// become, and `make` makes each term, given its old name and what it has become.
    pub(crate) fn copy_terms(
        &mut self,
        nest: &Nest,
        axis: impl Fn(Var) -> Option<Index>,
        mut make: impl FnMut(&mut Self, TermId, Term) -> Option<TermId>,
    ) -> Option<Copied> {
        let mut copied = Copied::default();
        for id in nest.term_ids() {
            let term = nest.term(id).map(|id| copied.term(id), |index| copied.index(index, &axis));
            copied.terms.push(make(self, id, term)?);
        }
        let store = |Store { to, value }: &Store| {
            let to = Access { offset: copied.index(&to.offset, &axis), ..*to };
            Store { to, value: copied.term(*value) }
        };
        self.nest.stores.extend(nest.stores.iter().map(store));
        Some(copied)
    }

    pub(crate) fn finish(mut self) -> Nest {
        self.nest.remove_quotients();
        self.nest.sort_reduced_axes();
        self.nest
    }
}
