//! Fits a table to a formula, and checks it.

use super::sample::{Samples, creeps};
use crate::nest::{ScalarFunction, Table};
use firnc_base::ElementType::{F32, F64};
use itertools::izip;
use std::f64::consts::PI;

/// The worst relative error of a table at its samples: from 2 to 4 units in the last place.
const TOLERANCE: f64 = 2.0 * f32::EPSILON as f64;
/// A formula that is further than this share of its largest value from what it gives in `f32` may
/// be rounding on purpose.
const MOST_ROUNDING: f64 = 1e-6;
const DEGREES: std::ops::RangeInclusive<usize> = 4..=8;
const SAMPLES_PER_PIECE: usize = 32;

/// That of the lowest degree which is accurate, if any is.
pub(super) fn table(formula: &ScalarFunction) -> Option<Table> {
    let step = Table::WIDTH / SAMPLES_PER_PIECE as f64;
    let count = (2.0 * Table::REACH / step) as usize;
    let mut at = Vec::from_iter((1..count).map(|i| i as f64 * step - Table::REACH));
    let [exact, rounded] = [F64, F32].map(|element| Samples::new(formula, element, &at));
    (exact.are_smooth() && keeps_off_zero(&at, exact.results())).then_some(())?;
    let largest = exact.results().iter().fold(0.0, |largest, it| it.abs().max(largest));
    let agrees = |(a, b): (&f64, &f64)| (a - b).abs() <= MOST_ROUNDING * largest;
    exact.results().iter().zip(rounded.results()).all(agrees).then_some(())?;

    at.extend([1e-3f32, 1e-6, 0.0].into_iter().flat_map(|x| [x, -x]).map(f64::from));
    let exact = Samples::new(formula, F64, &at);
    let is_accurate = |table: &Table| {
        izip!(&at, exact.results()).all(|(&x, &exact)| {
            let found = f64::from(table.at(x as f32));
            (found - exact).abs() <= TOLERANCE * exact.abs() && found.signum() == exact.signum()
        })
    };
    DEGREES.map(|degree| interpolate(formula, degree)).find(is_accurate)
}

/// Near a root a table could have the wrong sign. One at zero is exact, as a piece's middle.
fn keeps_off_zero(at: &[f64], results: &[f64]) -> bool {
    let slopes = izip!(at, results).filter(|(x, _)| **x != 0.0).map(|(x, y)| y / x);
    creeps(results, f64::abs) || creeps(&Vec::from_iter(slopes), f64::abs)
}

/// Each piece is `f(middle) + r * slope(r)`, with the slope exact at Chebyshev's nodes.
fn interpolate(formula: &ScalarFunction, degree: usize) -> Table {
    // No slope can be taken at the middle itself, so the nodes are a little to one side.
    let node = |i| (PI * (i as f64 + 0.5) / degree as f64).cos() * Table::WIDTH / 2.0 + 1e-4;
    let nodes = Vec::from_iter((0..degree).map(node));
    // Minus zero keeps the sign of a zero that is added to it.
    let middles = (0..Table::PIECES).map(Table::middle).map(|x| if x == 0.0 { -0.0 } else { x });
    let at = middles.flat_map(|middle| nodes.iter().map(move |r| middle + r).chain([middle]));
    let samples = Samples::new(formula, F64, &Vec::from_iter(at));

    let mut coefficients = vec![[0; Table::PIECES]; degree + 1];
    for (piece, values) in samples.results().chunks(degree + 1).enumerate() {
        let slopes = izip!(&nodes, values).map(|(r, value)| (value - values[degree]) / r);
        let polynomial = [vec![values[degree]], through(&nodes, slopes.collect())].concat();
        for (row, coefficient) in coefficients.iter_mut().zip(polynomial) {
            row[piece] = (coefficient as f32).to_bits();
        }
    }
    Table { formula: formula.clone(), coefficients }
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
