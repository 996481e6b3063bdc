//! Finds the products that gain from pairs, and gives them weights whose columns have one length.

use super::{Product, matrix, pays, saving, take_scaled};
use crate::Options;
use crate::index::Var;
use crate::memory::{Access, BufferId, Buffers};
use crate::nest::Nest;
use crate::pack::is_packable;
use crate::plan::Place;
use crate::program::Program;
use crate::zeros::{Expected, Zeros};
use firnc_base::{Literal, Target};
use rustc_hash::FxHashMap;

/// Shorter runs of steps have too few pairs.
const LEAST_RUN: i64 = 16;
/// Rows with many zeros mostly skip them instead, and have then been scaled for nothing. Pairs must
/// save this much to make up for that.
const BESIDE_ZEROS: f64 = 0.2;

/// The constants of a [`matrix::Scaled`].
#[derive(Clone)]
pub(crate) struct Weights {
    scaled: BufferId,
    scales: BufferId,
    starts: BufferId,
    influences: BufferId,
    /// The steps and the columns.
    pub(super) dims: [usize; 2],
    /// The extent of the axis along which pairs are counted off.
    pub(super) run: i64,
    /// One over the square of a column's length. As data, it lets equal kernels share their code.
    pub(super) per_square: Access,
    /// Whether the rows that they meet may share elements, as windows do.
    pub(super) rows_overlap: bool,
}

/// By the buffer of their scaled elements.
pub(crate) type ScaledWeights = FxHashMap<BufferId, Weights>;

/// How a product reads a constant.
#[derive(PartialEq, Eq, Hash)]
struct Reading {
    buffer: BufferId,
    first: i64,
    /// The extent and the stride of each axis of the steps, and of the columns.
    axes: [Vec<(i64, i64)>; 2],
    rows_overlap: bool,
}

/// Leaves alone the instructions that are to be `direct`.
pub(crate) fn scale_columns(
    program: &mut Program,
    target: &Target,
    options: &Options,
    direct: &[Place],
) -> ScaledWeights {
    let mut known = FxHashMap::default();
    let keenest = options.sharers(target).into_iter().filter(|it| it.spare_adders);
    if let Some(keenest) = keenest.max_by_key(|it| it.registers).filter(|_| options.winograd) {
        let zeros = Expected::in_program(program);
        program.prepare_nests(|kernel, nest, buffers| {
            join_short_runs(nest, buffers, keenest);
            // Batch sizes that share weights must agree, however few rows some of them have.
            if let Some(product) = Product::of(nest, |it| buffers.constant(it.buffer).is_some())
                && (product.has_rows(keenest) || options.share_weights)
                && suits(&product, nest, buffers, keenest)
                && (zeros.in_factors(nest) < Zeros::Many || saving(keenest) >= BESIDE_ZEROS)
                && !kernel.places().any(|place| direct.contains(&place))
            {
                let entry = known.entry(Reading::of(&product, nest));
                if let Some(weights) = entry.or_insert_with_key(|it| Weights::new(it, buffers)) {
                    let Product { steps, columns, w, .. } = &product;
                    let scaled = Access::dense(weights.scaled, &[&steps[..], columns].concat());
                    take_scaled(nest, *w, scaled, &Access::dense(weights.scales, columns));
                }
            }
            None
        });
    }
    known.into_values().flatten().map(|weights| (weights.scaled, weights)).collect()
}

/// An image's few channels make a long run together with the columns of a window.
fn join_short_runs(nest: &mut Nest, buffers: &Buffers, target: &Target) {
    if nest.reduced_axes().last().is_some_and(|run| run.extent < LEAST_RUN) {
        let mut joined = nest.clone();
        joined.coalesce_reduced();
        let product = Product::of(&joined, |it| buffers.constant(it.buffer).is_some());
        if product.is_some_and(|product| suits(&product, &joined, buffers, target)) {
            *nest = joined;
        }
    }
}

fn suits(product: &Product, nest: &Nest, buffers: &Buffers, target: &Target) -> bool {
    let (Some(&run), Some(width)) = (product.steps.last(), product.columns.last()) else {
        return false;
    };
    let (x, epilogue) = (&nest.load(product.x).offset, nest.epilogue());
    // A tile with pairs needs two vectors, and other narrow weights have several steps in each.
    pays(product.dims(), target)
        && (run.extent >= LEAST_RUN && x.stride(run) == Some(1) && !x.is_steered())
        && (matches!(width.extent, 32 | 48 | 64..) && nest.axes.last() == Some(width))
        && [product.x, product.w].iter().all(|factor| !epilogue.contains(factor))
        && is_packable(nest.load(product.w), buffers)
        && nest.starts_from_zero()
        && nest.serial.is_empty()
}

impl Weights {
    fn new(reading: &Reading, buffers: &mut Buffers) -> Option<Self> {
        let Reading { buffer, axes, rows_overlap, .. } = reading;
        let data = reading.gather(buffers.constant(*buffer)?.elements());
        let dims = axes.each_ref().map(|axes| axes.iter().map(|axis| axis.0 as usize).product());
        let (run, rows_overlap) = (axes[0].last()?.0, *rows_overlap);
        let matrix::Scaled { weights, scales, starts, influences, length } =
            matrix::scale(data, dims[1], run)?;
        let [scaled, scales, starts, influences, per_square] =
            [weights, scales, starts, influences, vec![length.powi(-2)]]
                .map(|array| buffers.add_constant(Literal::new([array.len()], &array)));
        let per_square = Access::dense(per_square, &[]);
        Some(Self { scaled, scales, starts, influences, dims, run, per_square, rows_overlap })
    }

    /// That of a scaled weight's column.
    pub(super) fn start(&self, weight: &Access) -> Access {
        Access { buffer: self.starts, offset: weight.offset.remainder(self.dims[1] as i64) }
    }

    /// That of a scaled weight's step.
    pub(super) fn influence(&self, weight: &Access) -> Access {
        Access { buffer: self.influences, offset: weight.offset.quotient(self.dims[1] as i64) }
    }

    pub(super) fn bytes(&self) -> usize {
        4 * self.dims.iter().product::<usize>()
    }
}

impl Reading {
    fn of(product: &Product, nest: &Nest) -> Self {
        let [x, w] = [product.x, product.w].map(|id| nest.load(id));
        let along = |&axis: &Var| (axis.extent, w.offset.stride(axis).expect("it is affine"));
        let axes = [&product.steps, &product.columns].map(|it| it.iter().map(along).collect());
        let (buffer, first) = (w.buffer, w.offset.constant());
        Self { buffer, first, axes, rows_overlap: !x.offset.is_one_to_one() }
    }

    /// The elements, a step after another.
    fn gather(&self, data: &[f32]) -> Vec<f32> {
        let spread = |starts: Vec<i64>, &(extent, stride): &(i64, i64)| -> Vec<_> {
            starts.into_iter().flat_map(|it| (0..extent).map(move |i| it + i * stride)).collect()
        };
        let [steps, columns] = self.axes.each_ref().map(|axes| axes.iter().fold(vec![0], spread));
        let mut gathered = Vec::with_capacity(steps.len() * columns.len());
        for step in steps {
            gathered.extend(columns.iter().map(|it| data[(self.first + step + it) as usize]));
        }
        gathered
    }
}
