//! A formula by its table, and by itself in the lanes that the table does not reach.

use super::function::Emitter;
use crate::nest::Table;
use firnc_base::BinaryOp::{Add, Subtract};
use firnc_base::{Comparison, ElementType, UnaryOp};
use firnc_loops::{Value, Vector};

impl Emitter<'_> {
    pub(super) fn by_table(&mut self, table: &Table, x: Value) -> Value {
        let size = self.builder.unary(UnaryOp::Abs, x);
        let reach = self.builder.float(self.builder.vector(x), Table::REACH);
        let is_near = self.builder.compare(Comparison::Lt, size, reach);
        let is_far = self.builder.unary(UnaryOp::Not, is_near);
        let has_far = self.builder.any(is_far);

        // With the test first, the usual way need not keep `x` in a register.
        self.builder.begin_if(has_far);
        let (near, far) = (self.polynomial(table, x), self.apply(&table.formula, &[x]));
        let either = self.builder.select(is_near, near, far);
        self.builder.otherwise(&[either]);
        let near = self.polynomial(table, x);
        self.builder.end(&[near])[0]
    }

    fn polynomial(&mut self, table: &Table, x: Value) -> Value {
        let builder = &mut self.builder;
        let rounder = builder.float(builder.vector(x), Table::ROUNDER);
        let rounded = builder.binary(Add, x, rounder);
        let middle = builder.binary(Subtract, rounded, rounder);
        let r = builder.binary(Subtract, x, middle);
        let piece = builder.bitcast(rounded, ElementType::S32);
        let mut sum = None;
        for row in table.coefficients.iter().rev() {
            let row = builder.literal(Vector::TABLE, row.map(u64::from));
            let term = builder.look_up(row, piece);
            sum = Some(sum.map_or(term, |sum| builder.multiply_add(sum, r, term)));
        }
        sum.expect("a polynomial has a term")
    }
}
