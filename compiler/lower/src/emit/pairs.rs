//! The inner loop of a product that takes steps in pairs. [`crate::pairs`] says why.

use super::function::Emitter;
use super::loops::OpenNest;
use super::reduce::Tile;
use super::terms::Point;
use crate::nest::{Nest, Pairs};
use crate::program::distinct;
use firnc_base::BinaryOp::{Add, Subtract};
use firnc_base::Comparison;
use firnc_loops::Value;

impl Emitter<'_> {
    /// Sums a tile in pairs if all its rows allow that, and else plainly, from `zeros`.
    pub(super) fn in_pairs_or_plainly(
        &mut self,
        site: &mut OpenNest,
        tile: &Tile,
        Pairs { row_start, column_start }: Pairs,
        zeros: Vec<Value>,
    ) -> Vec<Value> {
        let [row_start, column_start] = [row_start, column_start].map(|id| site.nest.load(id));
        let points: Vec<_> = tile.points.iter().map(|(point, _)| point.clone()).collect();
        let rows = distinct(points.iter().map(|point| self.load(row_start, point)));
        let all = self.pairwise(rows, |this, a, b| this.builder.binary(Add, a, b));
        let is_number = self.builder.compare(Comparison::Eq, all, all);

        self.builder.begin_if(is_number);
        let start = |point: &Point| {
            let [row, column] = [row_start, column_start].map(|from| self.load(from, point));
            let [row, column] = [row, column].map(|x| self.builder.splat(x, point.lanes));
            self.builder.binary(Add, row, column)
        };
        let starts = points.iter().map(start).collect();
        let sums = self.reduction_loops(site, &Tile { is_paired: true, ..tile.clone() }, starts);
        self.builder.otherwise(&sums);
        let sums = self.reduction_loops(site, tile, zeros);
        self.builder.end(&sums)
    }

    /// `points` has one for each sum, at one step after another from the start of a period.
    pub(super) fn paired_steps(
        &mut self,
        nest: &Nest,
        points: Vec<Point>,
        mut sums: Vec<Value>,
    ) -> Vec<Value> {
        let factors = nest.factors().expect("only products have pairs");
        let (count, steps) = (sums.len(), (points.len() / sums.len()) as i64);
        let sign = |step| Pairs::sign(step, steps);
        for step in (0..steps).filter(|&step| step == 0 || sign(step - 1) == 0) {
            for (position, sum) in sums.iter_mut().enumerate() {
                let at = |this: &mut Self, step: i64| {
                    let point = &points[step as usize * count + position];
                    let values = factors.map(|id| this.load(nest.load(id), point));
                    values.map(|value| this.builder.splat(value, point.lanes))
                };
                let [mut a, mut b] = at(self, step);
                if sign(step) != 0 {
                    // This is `a * b + c * d + sign * (a * c + b * d)`, whichever factor is first.
                    let [c, d] = at(self, step + 1);
                    let op = if sign(step) > 0 { Add } else { Subtract };
                    (a, b) = (self.builder.binary(op, a, d), self.builder.binary(op, b, c));
                }
                *sum = self.builder.multiply_add(a, b, *sum);
            }
        }
        sums
    }
}
