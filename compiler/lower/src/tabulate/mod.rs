//! Replaces a long formula of one variable, such as mish or softplus, with a table of polynomials.
//!
//! That is several times as fast where a CPU can pick from 32 words in one instruction. Only a
//! formula that is smooth, and that the table matches within rounding, is replaced.

mod fit;
mod sample;

use crate::nest::{Nest, NestBuilder, ScalarFunction, Store, Table, Term, TermId, volume};
use crate::program::Program;
use firnc_base::{BinaryOp, ElementType::F32, Target, UnaryOp};
use firnc_hlo::Op;
use rustc_hash::FxHashMap;
use std::rc::Rc;

/// Twice what a table costs, since data that it does not reach pays for both.
const LEAST_COST: usize = 38;
/// Fewer elements do not repay fetching the table.
const LEAST_ELEMENTS: i64 = 256;

pub(crate) fn formulas(program: &mut Program, target: &Target) {
    if !(target.lookup && target.fused_multiply_add) {
        return;
    }
    let mut known = FxHashMap::default();
    program.prepare_nests(|_, nest, _| {
        let mut tables = FxHashMap::default();
        for (result, (variable, formula)) in long_formulas(nest) {
            let table = known.entry(formula).or_insert_with_key(|it| fit::table(it).map(Rc::new));
            tables.extend(table.clone().map(|table| (result, (table, variable))));
        }
        if !tables.is_empty() {
            use_tables(nest, &tables);
        }
        None
    });
}

fn use_tables(nest: &mut Nest, tables: &FxHashMap<TermId, (Rc<Table>, TermId)>) {
    let mut made: Vec<TermId> = Vec::new();
    nest.rewrite(|new, id, term, element| {
        let tabulated = tables.get(&id).map(|(it, x)| Term::Table(it.clone(), made[x.index()]));
        made.push(new.term(tabulated.unwrap_or(term), element));
        made[id.index()]
    });
}

/// The last term of each, with its variable.
fn long_formulas(nest: &Nest) -> Vec<(TermId, (TermId, ScalarFunction))> {
    let elements = nest.points().saturating_mul(volume(nest.reduced_axes()));
    if elements < LEAST_ELEMENTS || nest.cost(&Vec::from_iter(nest.term_ids())) < LEAST_COST {
        return Vec::new();
    }
    let variables = variables(nest);
    let mut used: Vec<_> = nest.stores.iter().flat_map(Store::operands).collect();
    used.extend(nest.reduction.iter().flat_map(|it| [&it.initial, &it.elements]).flatten());
    for id in nest.term_ids().filter(|&id| variables[id.index()] == Some(id)) {
        used.extend(nest.term(id).operands());
    }
    let formula = |result: TermId| {
        let variable = variables[result.index()]?;
        let mut steps = nest.closure([result]);
        steps.retain(|&id| id != variable && variables[id.index()] == Some(variable));
        let variable = skip_affine(nest, variable, &mut steps);
        // A step that is needed elsewhere would be computed anyway.
        let is_private = steps.iter().all(|id| *id == result || !used.contains(id));
        (is_private && nest.cost(&steps) >= LEAST_COST && !nest.is_uniform(result))
            .then(|| (result, (variable, outline(nest, variable, &steps))))
    };
    nest.term_ids().filter(|id| used.contains(id)).filter_map(formula).collect()
}

/// For each term, the earliest one that it is a formula of. Constants have none.
fn variables(nest: &Nest) -> Vec<Option<TermId>> {
    let mut variables: Vec<Option<TermId>> = Vec::new();
    for id in nest.term_ids() {
        let shared = match nest.term(id) {
            Term::Constant(_) => None,
            Term::Apply(Op::Unary(_) | Op::Binary(_), operands) if nest.element(id) == F32 => {
                let each = operands.iter().filter_map(|operand| variables[operand.index()]);
                each.reduce(|a, b| if a == b { a } else { id }).or(Some(id))
            }
            _ => Some(id),
        };
        variables.push(shared);
    }
    variables
}

/// Leaves out the first steps if they only scale and shift, which is how data comes within reach.
fn skip_affine(nest: &Nest, mut variable: TermId, steps: &mut Vec<TermId>) -> TermId {
    use BinaryOp::{Add, Multiply, Subtract};
    while let [first, rest @ ..] = &steps[..]
        && let Term::Apply(op, operands) = nest.term(*first)
        && matches!(op, Op::Unary(UnaryOp::Negate) | Op::Binary(Add | Subtract | Multiply))
        && *operands != [variable; 2]
        && rest.iter().all(|&id| !nest.term(id).operands().contains(&variable))
    {
        variable = steps.remove(0);
    }
    variable
}

fn outline(nest: &Nest, variable: TermId, steps: &[TermId]) -> ScalarFunction {
    let mut builder = NestBuilder::default();
    let mut result = builder.operands([F32])[0];
    let mut made = FxHashMap::from_iter([(variable, result)]);
    for &id in steps {
        for operand in nest.term(id).operands() {
            made.entry(operand).or_insert_with(|| builder.term(nest.term(operand).clone(), F32));
        }
        result = builder.term(nest.term(id).map(|it| made[&it], Clone::clone), F32);
        made.insert(id, result);
    }
    ScalarFunction { terms: builder.finish(), result }
}
