//! Which arrays are expected to hold many zeros, as they do after a ReLU.

use crate::memory::BufferId;
use crate::nest::{Nest, Term, TermId};
use crate::program::{Phase, Program, all_kernels};
use firnc_base::BinaryOp::{Add, Maximum, Minimum, Multiply, Subtract};
use firnc_hlo::Op;
use rustc_hash::FxHashMap;

/// How many zeros a value is expected to have.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Zeros {
    #[default]
    Few,
    /// It is the greatest of several ReLUs, or only a part or a factor of it is one. Or it is a ReLU
    /// of a sum with another, as in a residual block, which leans to be positive.
    Perhaps,
    Many,
}

/// What is expected of each buffer.
#[derive(Default)]
pub(crate) struct Expected(FxHashMap<BufferId, Zeros>);

impl Expected {
    pub(crate) fn in_program(program: &Program) -> Self {
        let mut expected = Self::default();
        let phases = all_kernels(&program.steps).into_iter().flat_map(|kernel| &kernel.phases);
        for nest in phases.flat_map(Phase::nests) {
            let terms = expected.in_terms(nest);
            // Borders say nothing of what is inside them.
            for store in nest.stores.iter().filter(|store| !is_zero(nest, store.value)) {
                let new = terms[store.value.index()];
                let known = expected.0.entry(store.to.buffer).or_insert(new);
                *known = if *known == new { new } else { Zeros::Perhaps };
            }
        }
        expected
    }

    /// In either factor of a product.
    pub(crate) fn in_factors(&self, nest: &Nest) -> Zeros {
        nest.factors().map_or(Zeros::Few, |factors| most(&self.in_terms(nest), &factors))
    }

    fn in_terms(&self, nest: &Nest) -> Vec<Zeros> {
        let is_maximum = |&id| matches!(nest.term(id), Term::Apply(Op::Binary(Maximum), _));
        let is_pool = nest.reduction.iter().flat_map(|it| &it.combined).any(is_maximum);
        let mut terms: Vec<Zeros> = Vec::new();
        for (term, _) in &nest.terms {
            terms.push(match (term, &nest.reduction) {
                (Term::Apply(Op::Binary(Maximum), x), _) if x.iter().any(|&x| is_zero(nest, x)) => {
                    let adds_a_relu = |&x: &TermId| match nest.term(x) {
                        Term::Apply(Op::Binary(Add), parts) => most(&terms, parts) > Zeros::Few,
                        _ => false,
                    };
                    if is_pool || x.iter().any(adds_a_relu) { Zeros::Perhaps } else { Zeros::Many }
                }
                (Term::Apply(Op::Binary(Minimum), x), _) => most(&terms, x),
                (Term::Apply(Op::Binary(Add | Subtract), x), _) => {
                    terms[x[0].index()].min(terms[x[1].index()]).min(Zeros::Perhaps)
                }
                (Term::Apply(Op::Binary(Multiply), x), _) => most(&terms, x).min(Zeros::Perhaps),
                (&Term::Reduced(at), Some(it)) if is_pool => {
                    terms[it.elements[at].index()].min(Zeros::Perhaps)
                }
                (Term::Load(access), _) => self.0.get(&access.buffer).copied().unwrap_or_default(),
                _ => Zeros::Few,
            });
        }
        terms
    }
}

fn is_zero(nest: &Nest, id: TermId) -> bool {
    *nest.term(id) == Term::Constant(0)
}

fn most(terms: &[Zeros], among: &[TermId]) -> Zeros {
    among.iter().map(|id| terms[id.index()]).max().unwrap_or_default()
}
