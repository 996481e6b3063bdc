//! Winograd's inner product, which trades multiplications for additions:
//!
//! ```text
//! x1 * w1 + x2 * w2 = (x1 + w2) * (x2 + w1) - x1 * x2 - w1 * w2
//! ```
//!
//! The last two terms belong to a row alone and to a column alone, so they are summed once. On a
//! core with spare adders, one such pair and one plain step take the time of two plain steps.
//!
//! The error grows with `|x|^2 + |w|^2`, where a plain sum's grows with the sum of `|x * w|`. So
//! each row and each column is first scaled to one length, by a power of two. A row for which the
//! one bound is still much worse than the other is summed plainly.
//!
//! Columns are scaled before bands are formed, alike for every CPU that shares the weights. Rows
//! are scaled after that, so that the extra nests join the bands that suit the product.

mod columns;
mod matrix;
mod placement;
mod rows;

pub(crate) use columns::scale_columns;
pub(crate) use placement::scale_rows;

use crate::index::{Var, div_ceil};
use crate::memory::Access;
use crate::nest::{Nest, Term, TermId, volume};
use firnc_base::{BinaryOp, ElementType::F32, Target};

/// With fewer rows than this, a product waits for its weights rather than for its arithmetic.
const LEAST_ROWS: i64 = 7;
const LEAST_ROWS_IN_SMALL_TILES: i64 = 16;
/// Judging and scaling a row takes about as long as this many columns do...
const COLUMNS_FOR_A_ROW: f64 = 8.0;
/// ...and starting and scaling a sum as long as this many steps.
const STEPS_FOR_A_SUM: f64 = 4.0;
/// The most of the saving that those two may take...
const MOST_SPENT: f64 = 0.8;
/// ...and in small tiles, which lose about 8% while the core's other thread is busy.
const MOST_SPENT_IN_SMALL_TILES: f64 = 0.4;
/// A small tile takes as long with fewer rows than this...
const SMALL_TILE_ROWS: i64 = 4;
/// ...so the last one may lack only this share of all the rows.
const MOST_IDLE_ROWS: f64 = 0.07;

/// A nest that multiplies rows of data by columns of weights.
struct Product {
    /// The loads of the two factors.
    x: TermId,
    w: TermId,
    /// The axes that only `x` follows, that only `w` follows, and that are summed over.
    rows: Vec<Var>,
    columns: Vec<Var>,
    steps: Vec<Var>,
}

impl Product {
    fn of(nest: &Nest, is_weight: impl Fn(&Access) -> bool) -> Option<Self> {
        let load = |id| match nest.term(id) {
            Term::Load(access) if nest.element(id) == F32 => Some((id, access)),
            _ => None,
        };
        let [a, b] = nest.factors()?.map(load);
        let ((x, data), (w, weights)) = if is_weight(a?.1) { (b?, a?) } else { (a?, b?) };
        let follows = |access: &Access, axis: &Var| access.offset.mentions(*axis);
        let (rows, columns): (Vec<_>, _) = nest.axes.iter().partition(|axis| follows(data, axis));
        let steps = nest.reduced_axes().to_vec();
        // That leaves out the batches of small products in Winograd's tiles, which gain nothing.
        let is_matrix = columns.iter().chain(&steps).all(|axis| follows(weights, axis))
            && !rows.iter().any(|axis| follows(weights, axis));
        let product = Self { x, w, rows, columns, steps };
        (is_matrix && is_weight(weights) && !is_weight(data)).then_some(product)
    }

    fn dims(&self) -> [usize; 2] {
        [&self.steps, &self.columns].map(|axes| volume(axes) as usize)
    }

    fn row_bytes(&self) -> usize {
        volume(self.rows.iter().chain(&self.steps)) as usize * F32.bytes()
    }

    fn has_rows(&self, target: &Target) -> bool {
        let rows = volume(&self.rows);
        let idle = (div_ceil(rows, SMALL_TILE_ROWS) * SMALL_TILE_ROWS - rows) as f64 / rows as f64;
        match has_small_tiles(target) {
            true => rows >= LEAST_ROWS_IN_SMALL_TILES && idle <= MOST_IDLE_ROWS,
            false => rows >= LEAST_ROWS,
        }
    }
}

/// Sixteen registers hold only eight sums beside a pair.
fn has_small_tiles(target: &Target) -> bool {
    target.registers <= 16
}

/// The share of a tile's time that pairs save. In a small tile, loads take half of it back.
pub(crate) fn saving(target: &Target) -> f64 {
    if has_small_tiles(target) { 0.125 } else { 0.25 }
}

/// Whether pairs save more than they cost.
fn pays([steps, columns]: [usize; 2], target: &Target) -> bool {
    let spent = COLUMNS_FOR_A_ROW / columns as f64 + STEPS_FOR_A_SUM / steps as f64;
    let share = if has_small_tiles(target) { MOST_SPENT_IN_SMALL_TILES } else { MOST_SPENT };
    spent <= share * saving(target)
}

/// Makes a nest load one factor from its `scaled` copy, and multiply its sums by `scale`.
fn take_scaled(nest: &mut Nest, factor: TermId, scaled: Access, scale: &Access) {
    nest.redirect_load(factor, scaled);
    nest.rewrite(|new, _, term, element| {
        let is_sum = matches!(term, Term::Reduced(_));
        let mut value = new.term(term, element);
        if is_sum {
            let scale = new.load(scale.clone(), F32);
            value = new.binary(BinaryOp::Multiply, value, scale);
        }
        value
    });
}
