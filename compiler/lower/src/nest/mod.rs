//! The loop nest: what is stored at each point of a box of axes, as a formula on scalars.
//!
//! A nest says nothing of order, tiles or vectors. Matrix products, convolutions, pooling,
//! reductions, transposes and elementwise chains are all nests, so one scheduler and one emitter
//! serve them all.

mod axes;
mod builder;
mod table;

pub(crate) use crate::index::TermId;
pub(crate) use builder::NestBuilder;
pub(crate) use table::{Pieces, Table};

use crate::index::{Index, Name, Var};
use crate::memory::{Access, BufferId};
use firnc_base::{BinaryOp, ElementType};
use firnc_hlo::Op;
use std::rc::Rc;

/// A nest with more stores than this is a transform, whose one point fills the registers.
pub(crate) const MAX_STORES: usize = 8;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Nest {
    /// Outermost first, in the order in which the stores walk through memory.
    pub axes: Vec<Var>,
    /// The axes whose steps read what earlier steps stored. They are neither tiled nor shared among
    /// threads, and no other axis is moved past them.
    pub serial: Vec<Var>,
    /// Each refers only to earlier ones.
    pub terms: Vec<(Term, ElementType)>,
    pub reduction: Option<Reduction>,
    pub stores: Vec<Store>,
    axes_made: u32,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Term {
    /// The bits of a number.
    Constant(u64),
    Position(Index),
    Load(Access),
    /// An elementwise operation.
    Apply(Op, Vec<TermId>),
    MultiplyAdd([TermId; 3]),
    /// The sum of the products of the unsigned bytes of one word and the signed bytes of another.
    ByteProducts([TermId; 2]),
    Table(Rc<Table>, TermId),
    /// One result of the nest's reduction.
    Reduced(usize),
    /// An argument of a combiner or a comparator.
    Operand(usize),
}

/// A formula on operands, outside any loop.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct ScalarFunction {
    pub terms: Nest,
    pub result: TermId,
}

/// Combines `elements` over further axes, starting from `initial`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Reduction {
    pub axes: Vec<Var>,
    pub initial: Vec<TermId>,
    pub elements: Vec<TermId>,
    /// The next accumulators, from operands that are the accumulators and then the elements.
    pub combined: Vec<TermId>,
    pub pairs: Option<Pairs>,
}

/// Lets a sum of products take some of its steps in pairs. It then starts from the sum of these
/// two terms. That of a row is NaN if the row must be summed plainly.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Pairs {
    pub row_start: TermId,
    pub column_start: TermId,
}

impl Pairs {
    /// The steps along the last reduced axis after which the pattern repeats: a single one, a pair,
    /// a single one, and a pair with the other sign.
    pub(crate) const PERIOD: i64 = 6;

    /// The sign of the pair that starts at `step`, or zero if none does.
    pub(crate) fn sign(step: i64, steps: i64) -> i8 {
        [0, 1, 0, 0, -1, 0][(step % Self::PERIOD) as usize] * i8::from(step + 1 < steps)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Store {
    pub to: Access,
    pub value: TermId,
}

/// The terms whose values an index uses.
fn data_in(index: &Index) -> Vec<TermId> {
    let data = |var: Var| match var.name {
        Name::Data(term) => Some(term),
        _ => None,
    };
    index.vars().into_iter().filter_map(data).collect()
}

impl Store {
    /// The terms that say what is stored, and where.
    pub(crate) fn operands(&self) -> Vec<TermId> {
        [data_in(&self.to.offset), vec![self.value]].concat()
    }
}

impl Term {
    pub(crate) fn index(&self) -> Option<&Index> {
        match self {
            Self::Position(index) | Self::Load(Access { offset: index, .. }) => Some(index),
            _ => None,
        }
    }

    /// The same operation on other terms, at another index.
    pub(crate) fn map(
        &self,
        term: impl Fn(TermId) -> TermId,
        index: impl Fn(&Index) -> Index,
    ) -> Self {
        match self {
            Self::Position(at) => Self::Position(index(at)),
            Self::Load(from) => Self::Load(Access { offset: index(&from.offset), ..*from }),
            Self::Apply(op, operands) => {
                Self::Apply(op.clone(), operands.iter().copied().map(term).collect())
            }
            Self::MultiplyAdd(operands) => Self::MultiplyAdd(operands.map(term)),
            Self::ByteProducts(operands) => Self::ByteProducts(operands.map(term)),
            Self::Table(table, x) => Self::Table(table.clone(), term(*x)),
            Self::Constant(_) | Self::Reduced(_) | Self::Operand(_) => self.clone(),
        }
    }

    /// The buffer that it reads.
    fn source(&self) -> Option<BufferId> {
        match self {
            Self::Load(access) => Some(access.buffer),
            Self::Table(table, _) => table.rows,
            _ => None,
        }
    }

    /// The terms that this one is computed from, short of the reduction.
    pub(crate) fn operands(&self) -> Vec<TermId> {
        match self {
            Self::Apply(_, operands) => operands.clone(),
            Self::MultiplyAdd(operands) => operands.to_vec(),
            Self::ByteProducts(operands) => operands.to_vec(),
            Self::Table(_, x) => vec![*x],
            _ => self.index().map(data_in).unwrap_or_default(),
        }
    }

    pub(crate) fn cost(&self) -> usize {
        match self {
            Self::Table(table, _) => table.cost(),
            Self::Apply(op, _) => op.cost().unwrap_or(0),
            Self::MultiplyAdd(_) | Self::ByteProducts(_) | Self::Position(_) => 1,
            Self::Constant(_) | Self::Load(_) | Self::Reduced(_) | Self::Operand(_) => 0,
        }
    }
}

impl Nest {
    pub(crate) fn term(&self, id: TermId) -> &Term {
        &self.terms[id.index()].0
    }

    pub(crate) fn element(&self, id: TermId) -> ElementType {
        self.terms[id.index()].1
    }

    pub(crate) fn term_ids(&self) -> impl DoubleEndedIterator<Item = TermId> + use<> {
        (0..self.terms.len() as u32).map(TermId)
    }

    pub(crate) fn reduced_axes(&self) -> &[Var] {
        self.reduction.as_ref().map_or(&[], |reduction| &reduction.axes)
    }

    /// How many results its reduction has.
    pub(crate) fn results(&self) -> i64 {
        self.reduction.as_ref().map_or(0, |reduction| reduction.elements.len() as i64)
    }

    pub(crate) fn loads(&self) -> impl Iterator<Item = (TermId, &Access)> {
        self.term_ids().filter_map(|id| match self.term(id) {
            Term::Load(access) => Some((id, access)),
            _ => None,
        })
    }

    /// The buffers of its loads and its tables.
    pub(crate) fn reads(&self) -> impl Iterator<Item = BufferId> {
        self.terms.iter().filter_map(|term| term.0.source())
    }

    /// Every load and every store.
    pub(crate) fn accesses(&self) -> impl Iterator<Item = &Access> {
        self.loads().map(|load| load.1).chain(self.stores.iter().map(|store| &store.to))
    }

    pub(crate) fn accesses_mut(&mut self) -> impl Iterator<Item = &mut Access> {
        let loads = self.terms.iter_mut().filter_map(|(term, _)| match term {
            Term::Load(access) => Some(access),
            _ => None,
        });
        loads.chain(self.stores.iter_mut().map(|store| &mut store.to))
    }

    /// The access of a term that is known to be a load.
    pub(crate) fn load(&self, id: TermId) -> &Access {
        match self.term(id) {
            Term::Load(access) => access,
            other => panic!("{other:?} is not a load"),
        }
    }

    pub(crate) fn redirect_load(&mut self, id: TermId, from: Access) {
        self.terms[id.index()].0 = Term::Load(from);
    }

    /// `roots` and all that they are computed from, in order.
    pub(crate) fn closure(&self, roots: impl IntoIterator<Item = TermId>) -> Vec<TermId> {
        let mut needed = vec![false; self.terms.len()];
        roots.into_iter().for_each(|root| needed[root.index()] = true);
        for id in self.term_ids().rev() {
            if needed[id.index()] {
                self.term(id).operands().iter().for_each(|operand| needed[operand.index()] = true);
            }
        }
        self.term_ids().filter(|id| needed[id.index()]).collect()
    }

    /// How many stores, this one among them, fill consecutive elements at each point, as the parts
    /// of a complex number do.
    pub(crate) fn run_of(&self, store: &Access) -> i64 {
        let is_stored = |offset: &Index| {
            self.stores.iter().any(|it| (it.to.buffer, &it.to.offset) == (store.buffer, offset))
        };
        let reach = |step: i64| {
            (1..).take_while(|n| is_stored(&(store.offset.clone() + n * step))).count() as i64
        };
        reach(-1) + 1 + reach(1)
    }

    /// The terms that are computed at each step of the reduction.
    pub(crate) fn body(&self) -> Vec<TermId> {
        self.closure(self.reduction.iter().flat_map(|reduction| reduction.elements.clone()))
    }

    /// What is loaded at each step of the reduction.
    pub(crate) fn reduced_loads(&self) -> Vec<&Access> {
        let body = self.body();
        self.loads().filter(|load| body.contains(&load.0)).map(|load| load.1).collect()
    }

    /// What the reduction adds up, if it is a plain sum.
    pub(crate) fn summand(&self) -> Option<TermId> {
        let Reduction { elements, combined, .. } = self.reduction.as_ref()?;
        let Term::Apply(Op::Binary(BinaryOp::Add), operands) = self.term(combined[0]) else {
            return None;
        };
        let is_plain = operands.iter().map(|&id| self.term(id)).eq(&[0, 1].map(Term::Operand));
        (is_plain && elements.len() == 1).then_some(elements[0])
    }

    /// Whether the reduction does, be that zero an integer's or a float's of either sign.
    pub(crate) fn starts_from_zero(&self) -> bool {
        let is_zero = |&id: &TermId| {
            let sign = u64::from(self.element(id).is_float()) << (self.element(id).bits() - 1);
            matches!(self.term(id), Term::Constant(bits) if bits & !sign == 0)
        };
        self.reduction.iter().flat_map(|reduction| &reduction.initial).all(is_zero)
    }

    /// The two factors, if the reduction adds up their products.
    pub(crate) fn factors(&self) -> Option<[TermId; 2]> {
        match self.term(self.summand()?) {
            Term::Apply(Op::Binary(BinaryOp::Multiply), factors) => Some([factors[0], factors[1]]),
            _ => None,
        }
    }

    pub(crate) fn pairs(&self) -> Option<Pairs> {
        self.reduction.as_ref()?.pairs
    }

    /// Takes the arrays of the rows' starts and of the columns'.
    pub(crate) fn allow_pairs(&mut self, starts: [Access; 2]) {
        let [row_start, column_start] = starts.map(|from| {
            self.terms.push((Term::Load(from), ElementType::F32));
            TermId(self.terms.len() as u32 - 1)
        });
        self.reduction.iter_mut().for_each(|it| it.pairs = Some(Pairs { row_start, column_start }));
    }

    /// The terms that combine accumulators with elements.
    pub(crate) fn combiner(&self) -> Vec<TermId> {
        self.closure(self.reduction.iter().flat_map(|reduction| reduction.combined.clone()))
    }

    /// The terms that are computed once at each point, after the reduction.
    pub(crate) fn epilogue(&self) -> Vec<TermId> {
        self.closure(self.stores.iter().flat_map(Store::operands))
    }

    /// The variables that an index depends on, also through the data that it is computed from.
    pub(crate) fn dependencies(&self, index: &Index) -> Vec<Var> {
        let mut vars = index.vars();
        let data = data_in(index);
        if !data.is_empty() {
            for id in self.closure(data) {
                match self.term(id) {
                    Term::Reduced(_) => vars.extend(&self.axes),
                    term => vars.extend(term.index().into_iter().flat_map(Index::vars)),
                }
            }
        }
        vars
    }

    /// Whether an index depends on an axis through data.
    pub(crate) fn is_steered_by(&self, index: &Index, axis: Var) -> bool {
        index.any_var(&mut |var| {
            matches!(var.name, Name::Data(_)) && self.dependencies(&var.into()).contains(&axis)
        })
    }

    /// Whether a term has one value all along the innermost axes.
    pub(crate) fn is_uniform(&self, id: TermId) -> bool {
        let inner = [self.axes.last(), self.reduced_axes().last()];
        self.closure([id]).into_iter().all(|id| match self.term(id) {
            Term::Reduced(_) => false,
            term => term
                .index()
                .is_none_or(|index| inner.iter().flatten().all(|&&axis| !index.mentions(axis))),
        })
    }

    /// Roughly how many vector instructions some terms take, not counting memory accesses.
    pub(crate) fn cost(&self, terms: &[TermId]) -> usize {
        terms.iter().map(|&id| self.term(id).cost()).sum()
    }

    /// A table takes up half of the registers itself.
    pub(crate) fn has_table(&self) -> bool {
        self.terms.iter().any(|term| matches!(term.0, Term::Table(..)))
    }

    /// How many points there are, not counting the reduction.
    pub(crate) fn points(&self) -> i64 {
        volume(&self.axes)
    }

    /// Arithmetic operations, counting a multiply-add as two and any other operation as one.
    pub(crate) fn flops(&self) -> u64 {
        let count = |terms: Vec<TermId>| -> u64 {
            let flops = |id| match self.term(id) {
                Term::MultiplyAdd(_) => 2,
                Term::ByteProducts(_) => 7,
                Term::Table(table, _) => 2 * table.coefficients.len() as u64,
                term => u64::from(matches!(term, Term::Apply(..))),
            };
            terms.into_iter().map(flops).sum()
        };
        let step = count(self.body()) + u64::from(self.reduction.is_some());
        let steps = volume(self.reduced_axes()) as u64;
        // The additions of a pair run beside the multiplications, and a roofline knows only those.
        let steps = if self.pairs().is_some() { steps - steps / 3 } else { steps };
        let point = step * steps + count(self.epilogue());
        point.saturating_mul(self.points() as u64)
    }
}

pub(crate) fn volume<'a>(axes: impl IntoIterator<Item = &'a Var>) -> i64 {
    axes.into_iter().fold(1, |volume, axis| volume.saturating_mul(axis.extent))
}
