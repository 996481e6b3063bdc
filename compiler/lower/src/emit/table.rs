//! A formula by its table, and by itself in the lanes that the table does not reach.

use super::function::{Emitter, emitted};
use crate::memory::{Access, BufferId};
use crate::nest::Table;
use firnc_base::BinaryOp::{Add, And, Multiply, Subtract};
use firnc_base::{Comparison, ElementType, UnaryOp};
use firnc_loops::{Value, Vector};
use std::array::from_fn;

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
        let rounder = self.builder.float(self.builder.vector(x), table.pieces.rounder());
        let rounded = self.builder.binary(Add, x, rounder);
        let middle = self.builder.binary(Subtract, rounded, rounder);
        let r = self.builder.binary(Subtract, x, middle);
        let piece = self.builder.bitcast(rounded, ElementType::S32);
        let loaded = table.rows.map(|rows| self.load_rows(rows, piece));
        let mut sum = None;
        for (power, coefficients) in table.coefficients.iter().enumerate().rev() {
            let builder = &mut self.builder;
            let term = loaded.map(|loaded| loaded[power]).unwrap_or_else(|| {
                let all = builder.literal(Vector::TABLE, coefficients.iter().map(|&it| it.into()));
                builder.look_up(all, piece)
            });
            sum = Some(sum.map_or(term, |sum| builder.multiply_add(sum, r, term)));
        }
        sum.expect("a polynomial has a term")
    }

    /// Loads the row that the low bits of each lane name, and gives the columns.
    fn load_rows(&mut self, buffer: BufferId, pieces: Value) -> [Value; Table::ROW] {
        let (ty, count) = (self.builder.vector(pieces), self.buffers[buffer].shape.dims[0] as i64);
        let [low_bits, row] = [count - 1, Table::ROW as i64].map(|it| self.builder.integer(ty, it));
        let pieces = self.builder.binary(And, pieces, low_bits);
        let starts = self.builder.binary(Multiply, pieces, row);
        let load = |lane: usize| {
            let start = self.builder.lane(starts, lane.min(ty.lanes - 1));
            let start = self.builder.bitcast(start, ElementType::U32);
            let start = self.builder.convert(start, self.builder.index_type().element);
            let offset = emitted(start, (count - 1) * Table::ROW as i64 + 1);
            self.load_run(&Access { buffer, offset }, Table::ROW, Table::ROW)
        };
        let lanes = ty.lanes.next_multiple_of(Table::ROW);
        let rows = Vec::from_iter((0..lanes).map(load));
        let columns = self.transpose_runs(&rows);
        from_fn(|power| self.builder.shuffle(&[columns[power]], 0..ty.lanes))
    }
}
