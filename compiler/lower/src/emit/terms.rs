//! Evaluates a nest's terms at one point of a tile. What all lanes share stays scalar.

use super::function::Emitter;
use crate::index::{Index, Var};
use crate::nest::{Nest, ScalarFunction, Store, Term, TermId};
use firnc_base::Comparison;
use firnc_hlo::Op;
use firnc_loops::{Value, Vector};

/// The terms of each part of a nest, in order.
pub(super) struct TermLists {
    pub initial: Vec<TermId>,
    pub body: Vec<TermId>,
    pub combiner: Vec<TermId>,
    pub epilogue: Vec<TermId>,
    /// For each store, the term after which it is made: as early as can be, to free its register,
    /// but after all loads of what it overwrites.
    pub ready: Vec<TermId>,
}

impl TermLists {
    pub(super) fn of(nest: &Nest) -> Self {
        let initial =
            nest.closure(nest.reduction.iter().flat_map(|reduction| reduction.initial.clone()));
        let epilogue = nest.epilogue();
        let ready = |store: &Store| {
            let overwritten = nest
                .loads()
                .filter(|(id, it)| it.buffer == store.to.buffer && epilogue.contains(id));
            overwritten.map(|load| load.0).chain(store.operands()).fold(store.value, TermId::max)
        };
        let ready = nest.stores.iter().map(ready).collect();
        Self { initial, body: nest.body(), combiner: nest.combiner(), epilogue, ready }
    }
}

/// One vector of a tile.
#[derive(Clone)]
pub(super) struct Point {
    /// Where each axis stands.
    pub bindings: Vec<(Var, Index)>,
    pub lanes: usize,
    /// How many of the lanes are in range.
    pub active: usize,
    /// For a point of the first row of a square: the axis of the rows, and how many it has.
    pub rows: Option<(Var, usize)>,
    values: Vec<Option<Value>>,
}

impl Point {
    pub(super) fn new(nest: &Nest, bindings: Vec<(Var, Index)>, active: usize) -> Self {
        let values = vec![None; nest.terms.len()];
        Self { bindings, lanes: active.next_power_of_two(), active, rows: None, values }
    }

    pub(super) fn value(&self, id: TermId) -> Value {
        self.values[id.index()].expect("terms are evaluated in order")
    }

    /// Gives values to the terms `kind(0)`, `kind(1)` and so on.
    pub(super) fn define(&mut self, nest: &Nest, kind: fn(usize) -> Term, values: &[Value]) {
        for (position, &value) in values.iter().enumerate() {
            let found = nest.term_ids().find(|&id| *nest.term(id) == kind(position));
            found.inspect(|id| self.values[id.index()] = Some(value));
        }
    }

    /// An index with the axes put where they stand.
    pub(super) fn bind(&self, index: &Index) -> Index {
        index
            .substitute(&mut |var| Some(self.bindings.iter().find(|pair| pair.0 == var)?.1.clone()))
    }
}

impl Emitter<'_> {
    pub(super) fn evaluate(&mut self, nest: &Nest, terms: &[TermId], point: &mut Point) {
        for &id in terms {
            let element = nest.element(id);
            let value = match nest.term(id) {
                Term::Reduced(_) | Term::Operand(_) => continue,
                Term::Constant(bits) => self.builder.literal(Vector::scalar(element), [*bits]),
                Term::Load(access) => self.load(access, point),
                Term::Position(index) => {
                    let position = self.position(index, point);
                    self.builder.convert(position, element)
                }
                Term::MultiplyAdd(operands) => {
                    let x = self.alike(operands, point);
                    self.builder.multiply_add(x[0], x[1], x[2])
                }
                Term::ByteProducts(operands) => {
                    let x = self.alike(operands, point);
                    self.builder.byte_products(x[0], x[1])
                }
                Term::Table(table, x) => self.by_table(table, point.value(*x)),
                Term::Apply(op, operands) => {
                    let x = self.alike(operands, point);
                    match *op {
                        Op::Unary(op) => self.builder.unary(op, x[0]),
                        Op::Binary(op) => self.builder.binary(op, x[0], x[1]),
                        Op::Compare(comparison) => self.builder.compare(comparison, x[0], x[1]),
                        Op::Select => self.builder.select(x[0], x[1], x[2]),
                        Op::Convert(element) => self.builder.convert(x[0], element),
                        Op::BitcastConvert(element) => self.builder.bitcast(x[0], element),
                        _ => unreachable!("{op:?} is not elementwise"),
                    }
                }
            };
            point.values[id.index()] = Some(value);
        }
    }

    /// Evaluates one term at several points. A function of many instructions gets them as one
    /// vector, which LLVM splits an instruction at a time. So the core sees several chains at once.
    pub(super) fn evaluate_together(&mut self, nest: &Nest, id: TermId, points: &mut [Point]) {
        if nest.term(id).cost() > 1
            && points.len() > 1
            && let [operand] = nest.term(id).operands()[..]
            && let operands = Vec::from_iter(points.iter().map(|point| point.value(operand)))
            && let ty = self.builder.vector(operands[0])
            && operands.iter().all(|&operand| self.builder.vector(operand) == ty)
        {
            let lanes = points.len() * ty.lanes;
            let mut joined = Point { lanes, ..Point::new(nest, Vec::new(), lanes) };
            joined.values[operand.index()] = Some(self.builder.shuffle(&operands, 0..lanes));
            self.evaluate(nest, &[id], &mut joined);
            let results = joined.value(id);
            for (start, point) in (0..).step_by(ty.lanes).zip(points) {
                let own = self.builder.shuffle(&[results], start..start + ty.lanes);
                point.values[id.index()] = Some(own);
            }
        } else {
            points.iter_mut().for_each(|point| self.evaluate(nest, &[id], point));
        }
    }

    /// The values of terms, as vectors if any is one.
    fn alike(&mut self, terms: &[TermId], point: &Point) -> Vec<Value> {
        let lanes = terms.iter().map(|&id| self.builder.vector(point.value(id)).lanes).max();
        terms.iter().map(|&id| self.builder.splat(point.value(id), lanes.unwrap_or(1))).collect()
    }

    pub(super) fn apply(&mut self, function: &ScalarFunction, operands: &[Value]) -> Value {
        let mut point = Point::new(&function.terms, Vec::new(), 1);
        point.define(&function.terms, Term::Operand, operands);
        self.evaluate(&function.terms, &function.terms.closure([function.result]), &mut point);
        point.value(function.result)
    }

    /// Compares with a constant.
    pub(super) fn is(&mut self, x: Value, comparison: Comparison, constant: i64) -> Value {
        let constant = self.builder.integer(self.builder.vector(x), constant);
        self.builder.compare(comparison, x, constant)
    }
}
