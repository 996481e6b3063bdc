//! Finds the products that gain from pairs, and gives them weights whose columns have one length.

use super::{Product, matrix, take_scaled};
use crate::Options;
use crate::index::Var;
use crate::memory::{Access, BufferId, Buffers};
use crate::nest::{Nest, Term};
use crate::pack::is_packable;
use crate::plan::Place;
use crate::program::Program;
use firnc_base::{Literal, Target};
use rustc_hash::FxHashMap;

/// Narrower weights are packed with several steps to a vector, which leaves no room for pairs.
const LEAST_WIDTH: i64 = 64;
/// Shorter runs of steps have too few pairs.
const LEAST_RUN: i64 = 16;

/// The constants of a [`matrix::Scaled`].
#[derive(Clone)]
pub(crate) struct Weights {
    scaled: BufferId,
    scales: BufferId,
    starts: BufferId,
    influences: BufferId,
    /// The steps and the columns.
    dims: [usize; 2],
    /// The extent of the axis along which pairs are counted off.
    pub(super) run: i64,
    /// One over the square of a column's length. As data, it lets equal kernels share their code.
    pub(super) per_square: Access,
}

/// By the buffer of their scaled elements.
pub(crate) type ScaledWeights = FxHashMap<BufferId, Weights>;

/// The extent and the stride of each axis of the steps and of the columns.
type Walk = [Vec<(i64, i64)>; 2];

/// Leaves alone the instructions that are to be `direct`.
pub(crate) fn scale_columns(
    program: &mut Program,
    target: &Target,
    options: &Options,
    direct: &[Place],
) -> ScaledWeights {
    let mut known = FxHashMap::default();
    if options.winograd && (target.spare_adders || options.share_with_spare_adders) {
        program.prepare_nests(|kernel, nest, buffers| {
            // Batch sizes that share weights must agree, however few rows some of them have.
            if let Some(product) = Product::of(nest, |it| buffers.constant(it.buffer).is_some())
                && (product.has_rows() || options.share_weights)
                && suits(&product, nest, buffers)
                && !kernel.places().any(|place| direct.contains(&place))
            {
                let Product { steps, columns, w, .. } = &product;
                let Access { buffer, offset } = nest.load(*w);
                let along = |&it: &Var| (it.extent, offset.stride(it).expect("it is affine"));
                let walk = [steps, columns].map(|axes| axes.iter().map(along).collect());
                let entry = known.entry((*buffer, offset.constant(), walk));
                if let Some(weights) = entry.or_insert_with_key(|key| Weights::new(key, buffers)) {
                    let scaled = Access::dense(weights.scaled, &[&steps[..], columns].concat());
                    take_scaled(nest, *w, scaled, &Access::dense(weights.scales, columns));
                }
            }
            None
        });
    }
    known.into_values().flatten().map(|weights| (weights.scaled, weights)).collect()
}

fn suits(product: &Product, nest: &Nest, buffers: &Buffers) -> bool {
    let (Some(&run), Some(width)) = (product.steps.last(), product.columns.last()) else {
        return false;
    };
    let is_zero =
        |&id| matches!(nest.term(id), Term::Constant(bits) if f32::from_bits(*bits as u32) == 0.0);
    let (factors, epilogue) = ([product.x, product.w], nest.epilogue());
    product.pays()
        && (run.extent >= LEAST_RUN && nest.load(product.x).offset.stride(run) == Some(1))
        && (width.extent >= LEAST_WIDTH && nest.axes.last() == Some(width))
        && factors.iter().all(|id| is_packable(nest.load(*id), buffers) && !epilogue.contains(id))
        && nest.reduction.iter().flat_map(|reduction| &reduction.initial).all(is_zero)
        && nest.serial.is_empty()
}

impl Weights {
    fn new((buffer, first, walk): &(BufferId, i64, Walk), buffers: &mut Buffers) -> Option<Self> {
        let data = gather(buffers.constant(*buffer)?.elements(), *first, walk);
        let dims = walk.each_ref().map(|axes| axes.iter().map(|axis| axis.0 as usize).product());
        let (run, _) = *walk[0].last()?;
        let matrix::Scaled { weights, scales, starts, influences, length } =
            matrix::scale(data, dims[1], run)?;
        let [scaled, scales, starts, influences, per_square] =
            [weights, scales, starts, influences, vec![length.powi(-2)]]
                .map(|array| buffers.add_constant(Literal::new([array.len()], &array)));
        let per_square = Access::dense(per_square, &[]);
        Some(Self { scaled, scales, starts, influences, dims, run, per_square })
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

/// The elements that a walk meets, in its order.
fn gather(data: &[f32], first: i64, [steps, columns]: &Walk) -> Vec<f32> {
    let spread = |starts: Vec<i64>, &(extent, stride): &(i64, i64)| -> Vec<_> {
        starts.into_iter().flat_map(|start| (0..extent).map(move |i| start + i * stride)).collect()
    };
    let rows = steps.iter().fold(vec![first], spread);
    let columns = columns.iter().fold(vec![0], spread);
    let mut gathered = Vec::with_capacity(rows.len() * columns.len());
    for row in rows {
        gathered.extend(columns.iter().map(|column| data[(row + column) as usize]));
    }
    gathered
}
