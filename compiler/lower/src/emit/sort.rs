//! Sorting: a stable bottom-up merge sort of each row, without a branch on the data.

use super::function::{Emitter, emitted};
use crate::index::Index;
use crate::memory::Access;
use crate::program::Sort;
use firnc_base::{BinaryOp, Comparison};
use firnc_loops::{Address, Affine, Value};

fn sum(terms: &[(Value, i64)]) -> Affine {
    Affine { terms: terms.to_vec(), constant: 0 }
}

impl Emitter<'_> {
    pub(super) fn sort(&mut self, sort: &Sort, parallel: bool) {
        let [outer, length, inner] = sort.dims;
        let passes = i64::from((length as u64).next_power_of_two().ilog2());
        // Each pass merges from one half of these into the other.
        let allocate = |this: &mut Self, _| -> Vec<_> {
            let shapes = sort
                .inputs
                .iter()
                .map(|&id| this.buffers[id].shape.with_dims([2, length as usize]));
            shapes.map(|shape| this.builder.allocate(shape)).collect()
        };
        self.tasks(outer * inner, parallel, allocate, |this, rows, task| {
            let start = task.quotient(inner) * (length * inner) + task.remainder(inner);
            let places = |this: &mut Self, position: usize, buffer, at: &Index, half: i64| {
                let in_array =
                    this.address(&Access { buffer, offset: start.clone() + at.clone() * inner });
                (in_array, Address::new(rows[position], this.scalar(&(at.clone() + half * length))))
            };
            this.repeat(length, Vec::new(), |this, at, nothing| {
                for (position, &input) in sort.inputs.iter().enumerate() {
                    let (from, to) = places(this, position, input, &at, 0);
                    this.move_element(from, to);
                }
                nothing
            });
            let one = this.builder.affine(1);
            this.repeat(passes, vec![one], |this, pass, width| {
                this.merge_pass(sort, &rows, pass.remainder(2), width[0]);
                vec![this.builder.affine(sum(&[(width[0], 2)]))]
            });
            this.repeat(length, Vec::new(), |this, at, nothing| {
                for (position, &output) in sort.outputs.iter().enumerate() {
                    let (to, from) = places(this, position, output, &at, passes % 2);
                    this.move_element(from, to);
                }
                nothing
            });
        });
    }

    fn move_element(&mut self, from: Address, to: Address) {
        let element = self.builder.load(from, 1, None);
        self.builder.store(to, element, None);
    }

    /// Merges each two neighbouring runs of `width` in half `half` of `rows` into the other half.
    fn merge_pass(&mut self, sort: &Sort, rows: &[Value], half: Index, width: Value) {
        let length = sort.dims[1];
        let source = self.scalar(&(half.clone() * length));
        let target = self.scalar(&((Index::from(1) - half) * length));
        let [zero, last, end] =
            [0, length - 1, length].map(|constant| self.builder.affine(constant));
        let start = self.builder.begin_while(&[zero])[0];
        let proceed = self.builder.compare(Comparison::Lt, start, end);
        let start = self.builder.while_body(proceed)[0];
        let [middle, end] = [1, 2].map(|runs| {
            let bound = self.builder.affine(sum(&[(start, 1), (width, runs)]));
            self.builder.binary(BinaryOp::Minimum, bound, end)
        });

        let (position, heads) = self.builder.begin_for(start, end, 1, &[start, middle]);
        // A run that is used up still has its head read, so that is kept inside the row.
        let places =
            [heads[1], heads[0]].map(|head| self.builder.binary(BinaryOp::Minimum, head, last));
        let mut load = |row| {
            places.map(|at| {
                self.builder.load(Address::new(row, sum(&[(source, 1), (at, 1)])), 1, None)
            })
        };
        let elements: Vec<_> = rows.iter().map(|&row| load(row)).collect();
        let right_is_less = self.apply(&sort.comparator, elements.as_flattened());
        let left_is_done = self.builder.compare(Comparison::Ge, heads[0], middle);
        let right_remains = self.builder.compare(Comparison::Lt, heads[1], end);
        let prefers_right = self.builder.binary(BinaryOp::And, right_remains, right_is_less);
        let takes_right = self.builder.binary(BinaryOp::Or, left_is_done, prefers_right);
        for (&row, &[right, left]) in rows.iter().zip(&elements) {
            let element = self.builder.select(takes_right, right, left);
            self.builder.store(
                Address::new(row, sum(&[(target, 1), (position, 1)])),
                element,
                None,
            );
        }
        let step = self.builder.convert(takes_right, self.builder.index_type().element);
        let left = self.scalar(&(emitted(heads[0], length + 1) + 1 - emitted(step, 2)));
        let right = self.builder.affine(sum(&[(heads[1], 1), (step, 1)]));
        self.builder.end(&[left, right]);
        self.builder.end(&[end]);
    }
}
