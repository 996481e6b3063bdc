//! Replaces a long formula of one variable, such as mish or softplus, with a table of polynomials.
//!
//! A CPU that can pick from 32 words in one instruction keeps 32 polynomials in registers. Others
//! load a cubic for each lane, from some hundreds in memory. Only a formula that is smooth, and
//! that the table matches within rounding, is replaced.

mod fit;
mod sample;

use crate::memory::Buffers;
use crate::nest::{Nest, NestBuilder, Pieces, ScalarFunction, Store, Table, Term, TermId, volume};
use crate::program::Program;
use firnc_base::{BinaryOp, ElementType::F32, Literal, Target, UnaryOp};
use firnc_hlo::Op;
use firnc_loops::Vector;
use rustc_hash::FxHashMap;
use std::rc::Rc;

/// Twice what a table costs, since data that it does not reach pays for both.
const LEAST_COST: usize = 38;
/// Fewer elements do not repay fetching the table.
const LEAST_ELEMENTS: i64 = 256;

pub(crate) fn formulas(program: &mut Program, target: &Target) {
    if target.vector_bytes == 0 || !target.fused_multiply_add {
        return;
    }
    let mut known = FxHashMap::default();
    program.prepare_nests(|_, nest, buffers| {
        let mut tables = FxHashMap::default();
        for (result, (variable, formula)) in long_formulas(nest) {
            let table = known
                .entry(formula)
                .or_insert_with_key(|it| table(it, target, buffers).map(Rc::new));
            tables.extend(table.clone().map(|table| (result, (table, variable))));
        }
        if !tables.is_empty() {
            use_tables(nest, &tables);
        }
        None
    });
}

fn table(formula: &ScalarFunction, target: &Target, buffers: &mut Buffers) -> Option<Table> {
    if target.lookup {
        return fit::table(formula, (4..=8).map(|degree| (Pieces(Vector::TABLE.lanes), degree)));
    }
    let table = fit::table(formula, [256, 512, 1024].map(|count| (Pieces(count), Table::ROW - 1)))?;
    let row = |piece| table.coefficients.iter().map(move |it: &Vec<_>| f32::from_bits(it[piece]));
    let rows = Vec::from_iter((0..table.pieces.0).flat_map(row));
    let rows = buffers.add_constant(Literal::new([table.pieces.0, Table::ROW], &rows));
    Some(Table { rows: Some(rows), ..table })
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
