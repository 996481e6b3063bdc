//! The arithmetic on a product's weights: scales its columns to one length, and finds what pairs
//! add to each.

use crate::nest::Pairs;
use itertools::izip;
use std::ops::RangeInclusive;

/// The lengths of the longest column for which no scaled row can overflow.
const LENGTHS: RangeInclusive<f64> = 1e-6..=1e6;
/// A column is scaled up by at most this power of two, whose inverse is still a normal number.
const MAX_OCTAVES: f64 = 120.0;
/// A weight this much smaller than the others of its step hardly takes that step's input.
const NEGLIGIBLE: f32 = 1.0 / 64.0;
/// A column with more such weights, as in a sparse or a block matrix, would get errors from inputs
/// that it does not depend on.
const MOST_NEGLIGIBLE: f32 = 0.25;
/// Even an input that no column takes must count for something, or a huge one would go unnoticed.
const LEAST_INFLUENCE: f32 = 1e-12;

pub(super) struct Scaled {
    pub weights: Vec<f32>,
    /// What each column must be multiplied by to be as it was.
    pub scales: Vec<f32>,
    /// For each column, minus the sum of `w1 * w2` over its pairs.
    pub starts: Vec<f32>,
    /// For each step, the mean size of its weights, over `length`.
    pub influences: Vec<f32>,
    /// That of every column, within a factor of the root of two.
    pub length: f32,
}

/// Takes a matrix whose pairs are counted off in runs of `run` steps. `None` if it does not suit.
pub(super) fn scale(mut weights: Vec<f32>, columns: usize, run: i64) -> Option<Scaled> {
    let lengths = Vec::from_iter(squared_lengths(&weights, columns).into_iter().map(f64::sqrt));
    let length = lengths.iter().copied().fold(0.0, f64::max);
    (LENGTHS.contains(&length) && lengths.iter().all(|it| it.is_finite())).then_some(())?;
    // A column of zeros gets the scale zero, which also wipes out what rounding leaves of its sum.
    let scale = |&own: &f64| match own {
        0.0 => 0.0,
        _ => (own / length).log2().round().max(-MAX_OCTAVES).exp2() as f32,
    };
    let scales: Vec<_> = lengths.iter().map(scale).collect();
    let factors = Vec::from_iter(scales.iter().map(|scale| scale.recip().min(f32::MAX)));
    for row in weights.chunks_mut(columns) {
        row.iter_mut().zip(&factors).for_each(|(weight, factor)| *weight *= factor);
    }

    let (sizes, length) = (Vec::from_iter(weights.chunks(columns).map(mean_size)), length as f32);
    is_dense(&weights, &sizes, &scales).then(|| Scaled {
        influences: sizes.iter().map(|size| (size / length).max(LEAST_INFLUENCE)).collect(),
        starts: column_starts(&weights, columns, run),
        weights,
        scales,
        length,
    })
}

fn squared_lengths(matrix: &[f32], columns: usize) -> Vec<f64> {
    let mut sums = vec![0.0; columns];
    for row in matrix.chunks(columns) {
        sums.iter_mut().zip(row).for_each(|(sum, &weight)| *sum += f64::from(weight).powi(2));
    }
    sums
}

fn mean_size(row: &[f32]) -> f32 {
    row.iter().map(|weight| weight.abs()).sum::<f32>() / row.len() as f32
}

/// Whether every column that is not zero takes most of the inputs.
fn is_dense(matrix: &[f32], sizes: &[f32], scales: &[f32]) -> bool {
    let mut counts = vec![0u32; scales.len()];
    for (row, size) in matrix.chunks(scales.len()).zip(sizes) {
        for (count, weight) in counts.iter_mut().zip(row) {
            *count += u32::from(weight.abs() < NEGLIGIBLE * size);
        }
    }
    let most = (MOST_NEGLIGIBLE * sizes.len() as f32) as u32;
    counts.iter().zip(scales).all(|(&count, &scale)| count <= most || scale == 0.0)
}

fn column_starts(matrix: &[f32], columns: usize, run: i64) -> Vec<f32> {
    let (rows, mut sums) = (Vec::from_iter(matrix.chunks(columns)), vec![0.0; columns]);
    for (step, pair) in (0..).zip(rows.windows(2)) {
        let sign = f64::from(Pairs::sign(step % run, run));
        if sign != 0.0 {
            for (sum, &first, &second) in izip!(&mut sums, pair[0], pair[1]) {
                *sum -= sign * f64::from(first) * f64::from(second);
            }
        }
    }
    sums.into_iter().map(|sum| sum as f32).collect()
}
