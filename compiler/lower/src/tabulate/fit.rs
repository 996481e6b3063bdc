//! Fits a table to a formula, and checks it.

use super::sample::{Samples, creeps};
use crate::nest::{Pieces, ScalarFunction, Table};
use firnc_base::ElementType::{F32, F64};
use itertools::izip;
use std::f64::consts::PI;

/// The worst relative error of a table at its samples: from 2 to 4 units in the last place.
const TOLERANCE: f64 = 2.0 * f32::EPSILON as f64;
/// A formula that is further than this share of its largest value from what it gives in `f32` may
/// be rounding on purpose.
const MOST_ROUNDING: f64 = 1e-6;
/// Samples are at most this far apart, and a piece has at least this many.
const MOST_STEP: f64 = 1.0 / 64.0;
const LEAST_SAMPLES: f64 = 8.0;

/// The first of these pieces and degrees that is accurate, if any is.
pub(super) fn table(
    formula: &ScalarFunction,
    choices: impl IntoIterator<Item = (Pieces, usize)>,
) -> Option<Table> {
    let at = points(MOST_STEP);
    let [exact, rounded] = [F64, F32].map(|element| Samples::new(formula, element, &at));
    (exact.are_smooth() && keeps_off_zero(&at, exact.results())).then_some(())?;
    let largest = exact.results().iter().fold(0.0, |largest, it| it.abs().max(largest));
    let agrees = |(a, b): (&f64, &f64)| (a - b).abs() <= MOST_ROUNDING * largest;
    exact.results().iter().zip(rounded.results()).all(agrees).then_some(())?;

    choices
        .into_iter()
        .map(|(pieces, degree)| interpolate(formula, pieces, degree))
        .find(is_accurate)
}

fn points(step: f64) -> Vec<f64> {
    let count = (2.0 * Table::REACH / step) as usize;
    (1..count).map(|i| i as f64 * step - Table::REACH).collect()
}

fn is_accurate(table: &Table) -> bool {
    let mut at = points(MOST_STEP.min(table.pieces.width() / LEAST_SAMPLES));
    at.extend([1e-3f32, 1e-6, 0.0].into_iter().flat_map(|x| [x, -x]).map(f64::from));
    izip!(&at, Samples::new(&table.formula, F64, &at).results()).all(|(&x, &exact)| {
        let found = f64::from(table.at(x as f32));
        (found - exact).abs() <= TOLERANCE * exact.abs() && found.signum() == exact.signum()
    })
}

/// Near a root a table could have the wrong sign. One at zero is exact, as a piece's middle.
fn keeps_off_zero(at: &[f64], results: &[f64]) -> bool {
    let slopes = izip!(at, results).filter(|(x, _)| **x != 0.0).map(|(x, y)| y / x);
    creeps(results, f64::abs) || creeps(&Vec::from_iter(slopes), f64::abs)
}

/// Each piece is `f(middle) + r * slope(r)`, with the slope exact at Chebyshev's nodes.
fn interpolate(formula: &ScalarFunction, pieces: Pieces, degree: usize) -> Table {
    // No slope can be taken at the middle itself, so the nodes are a little to one side.
    let node = |i| (PI * (i as f64 + 0.5) / degree as f64).cos() * pieces.width() / 2.0 + 1e-4;
    let nodes = Vec::from_iter((0..degree).map(node));
    // Minus zero keeps the sign of a zero that is added to it.
    let middles =
        (0..pieces.0).map(|piece| pieces.middle(piece)).map(|x| if x == 0.0 { -0.0 } else { x });
    let at = middles.flat_map(|middle| nodes.iter().map(move |r| middle + r).chain([middle]));
    let samples = Samples::new(formula, F64, &Vec::from_iter(at));

    let mut coefficients = vec![vec![0; pieces.0]; degree + 1];
    for (piece, values) in samples.results().chunks(degree + 1).enumerate() {
        let slopes = izip!(&nodes, values).map(|(r, value)| (value - values[degree]) / r);
        let polynomial = [vec![values[degree]], through(&nodes, slopes.collect())].concat();
        for (row, coefficient) in coefficients.iter_mut().zip(polynomial) {
            row[piece] = (coefficient as f32).to_bits();
        }
    }
    Table { formula: formula.clone(), pieces, coefficients, rows: None }
}

/// The coefficients of the polynomial with these values, by Newton's divided differences.
fn through(nodes: &[f64], mut values: Vec<f64>) -> Vec<f64> {
    let count = nodes.len();
    for order in 1..count {
        for i in (order..count).rev() {
            values[i] = (values[i] - values[i - 1]) / (nodes[i] - nodes[i - order]);
        }
    }
    for first in (0..count - 1).rev() {
        for i in first..count - 1 {
            values[i] -= nodes[first] * values[i + 1];
        }
    }
    values
}
