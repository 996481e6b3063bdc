//! Winograd's convolution, as three ordinary nests: transform each tile of the input, multiply by
//! the transformed weights at each point of the tile, and transform back. Banding then runs the
//! three in step, a few rows of tiles at a time.

mod choice;
mod filter;
mod problem;
mod transform;

pub(crate) use choice::padding_to_whole_tiles;

use crate::classes::flows_elementwise;
use crate::formula::{Expression, Formula};
use crate::index::{Index, Var};
use crate::memory::{Access, BufferId, Buffers, View, coordinates, spread_pitch};
use crate::nest::{Nest, NestBuilder, TermId};
use choice::Budget;
use firnc_base::{BinaryOp, ElementType::F32, Shape};
use firnc_hlo::{Computation, Value};
use itertools::{Itertools, izip};
use problem::{Cover, Problem, points};
use rustc_hash::FxHashMap;
use transform::Transform;

/// An epilogue of more instructions than this is not repeated for each point of a tile.
const MAX_EPILOGUE_COST: usize = 8;

/// What the convolutions of one model share.
pub(crate) struct Weights {
    budget: Budget,
    /// By the filter, and each dimension's transform and stride.
    transformed: FxHashMap<(BufferId, Vec<(Transform, usize)>), BufferId>,
}

impl Weights {
    pub(crate) fn new(entry: &Computation, ignores_batch: bool) -> Self {
        Self { budget: Budget::for_model(entry, ignores_batch), transformed: FxHashMap::default() }
    }
}

struct Winograd<'a> {
    problem: Problem<'a>,
    tile: Vec<Cover>,
}

/// An array with a vector of features for each point of each tile.
struct Transformed {
    view: View,
    /// The batch, and for each spatial dimension its blocks, their tiles and their phases.
    places: Vec<usize>,
    features: usize,
}

/// The nests that compute `root` into `output`, if it holds a convolution that gains from Winograd.
pub(crate) fn nests(
    expression: &Expression,
    (root, output): (Value, &View),
    Weights { budget, transformed }: &mut Weights,
    buffers: &mut Buffers,
) -> Option<Vec<Nest>> {
    let (computation, instructions) = (expression.computation, expression.instructions(root));
    let (inst, problem) =
        instructions.iter().find_map(|&inst| Some((inst, Problem::new(computation, inst)?)))?;
    let (convolution, operands) = (inst.value(0), &computation[inst].operands);
    let filter = expression.arrays.get(&operands[1])?.buffer;
    let weights = buffers.constant(filter)?;
    // Transforming would spread an infinite weight to taps that meet only padding.
    let weights = weights.is_finite().then(|| weights.clone())?;
    let key = |tile: &[Cover]| {
        (filter, tile.iter().map(|cover| (cover.transform, cover.window.stride)).collect())
    };
    let tile = problem.choose(budget, |tile| transformed.contains_key(&key(tile)))?;
    let winograd = Winograd { tile, problem };
    let weights = *transformed
        .entry(key(&winograd.tile))
        .or_insert_with(|| buffers.add_constant(winograd.transform_weights(&weights)));

    let problem = &winograd.problem;
    let factors =
        winograd.allocate(Cover::input_tiles, problem.stride_volume() * problem.inputs(), buffers);
    let products = winograd.allocate(Cover::tiles, problem.outputs(), buffers);
    let mut nests = vec![
        winograd.transform_input(Formula::new(expression, buffers), operands[0], &factors),
        winograd.multiply(&factors, weights, &products, buffers),
    ];

    let fuses = winograd.whole_tiles() == *problem.output
        && instructions.iter().filter_map(|&inst| computation[inst].op.cost()).sum::<usize>()
            <= MAX_EPILOGUE_COST
        && (root == convolution || flows_elementwise(computation, convolution));
    if fuses {
        let formula = Formula::new(expression, buffers);
        nests.push(winograd.transform_output(formula, &products, convolution, (root, output)));
        return Some(nests);
    }
    let whole_tiles = buffers.add_temporary(winograd.whole_tiles());
    let formula = Formula::new(expression, buffers);
    nests.push(winograd.transform_output(
        formula,
        &products,
        convolution,
        (convolution, &whole_tiles),
    ));
    let mut epilogue = expression.clone();
    epilogue.arrays.insert(convolution, whole_tiles);
    nests.push(epilogue.nest(&[(root, output)], buffers));
    Some(nests)
}

impl Transformed {
    fn at(&self, place: &[Index], point: Index, feature: &Index) -> Access {
        self.view.at(&[place, &[point * self.features as i64 + feature.clone()]].concat())
    }
}

impl Winograd<'_> {
    /// In row-major order, the coordinates in a box that has a `size` for each dimension.
    fn each(&self, size: fn(Cover) -> usize) -> impl Iterator<Item = Vec<usize>> + Clone {
        self.tile.iter().map(|&cover| 0..size(cover)).multi_cartesian_product()
    }

    fn whole_tiles(&self) -> Shape {
        let mut shape = self.problem.output.clone();
        izip!(&mut shape.dims[1..], &self.tile).for_each(|(size, cover)| *size = cover.covered());
        shape
    }

    fn allocate(
        &self,
        tiles: fn(Cover) -> usize,
        features: usize,
        buffers: &mut Buffers,
    ) -> Transformed {
        let mut places = vec![self.problem.output.dims[0]];
        places.extend(
            self.tile.iter().flat_map(|&cover| [cover.blocks(), tiles(cover), cover.phases()]),
        );
        let pitch = spread_pitch(points(&self.tile) * features);
        let view = buffers.add_temporary(Shape::new(F32, [&places[..], &[pitch]].concat()));
        Transformed { view, places, features }
    }

    /// The coordinates of an element of the tile at `place`.
    fn in_tile(&self, place: &[Index], offsets: &[usize], feature: &Index) -> Vec<Index> {
        let along = |(cover, [block, tile, phase], &offset): (&Cover, &[Index; 3], &usize)| {
            let tile = block.clone() * cover.tiles() as i64 + tile.clone();
            let step = tile * cover.transform.outputs as i64 + offset as i64;
            step * cover.phases() as i64 + phase.clone()
        };
        let spatial = izip!(&self.tile, place[1..].as_chunks().0, offsets).map(along);
        [place[0].clone()].into_iter().chain(spatial).chain([feature.clone()]).collect()
    }

    /// Transforms the row-major `elements` of a tile along one dimension after another.
    fn along_each_dim(
        &self,
        nest: &mut NestBuilder,
        transform: fn(Transform, &mut NestBuilder, &[TermId]) -> Vec<TermId>,
        mut elements: Vec<TermId>,
    ) -> Vec<TermId> {
        // Each turn takes the first dimension, and leaves it as the last.
        for cover in &self.tile {
            let lines = elements.len() / cover.transform.products();
            let line = |first| Vec::from_iter(elements[first..].iter().copied().step_by(lines));
            elements =
                (0..lines).flat_map(|it| transform(cover.transform, nest, &line(it))).collect();
        }
        elements
    }

    fn transform_input(&self, mut formula: Formula, input: Value, factors: &Transformed) -> Nest {
        let features = [self.problem.strides(), vec![self.problem.inputs()]].concat();
        let (place, within) = (formula.nest.axes(&factors.places), formula.nest.axes(&features));
        let element = |offsets: Vec<usize>| {
            let mut at = self.in_tile(&place, &offsets, &within[self.tile.len()]);
            for (at, window, within) in izip!(&mut at[1..], self.problem.window, &within) {
                *at = at.clone() * window.stride as i64 + within.clone() - window.low;
            }
            formula.element(input, &at)
        };
        let elements = self.each(|cover| cover.transform.products()).map(element).collect();
        let tile = self.along_each_dim(&mut formula.nest, Transform::input, elements);
        let feature = Index::position(&within, &features);
        for (point, value) in (0..).zip(tile) {
            formula.nest.store(factors.at(&place, Index::from(point), &feature), value);
        }
        formula.nest.finish()
    }

    fn multiply(
        &self,
        factors: &Transformed,
        weights: BufferId,
        products: &Transformed,
        buffers: &Buffers,
    ) -> Nest {
        let (problem, mut nest) = (&self.problem, NestBuilder::default());
        let [inputs, outputs] = [problem.inputs(), problem.outputs()].map(|it| it / problem.groups);
        let (point, place) = (nest.axis(points(&self.tile)), nest.axes(&products.places));
        let group = nest.axis(problem.groups);
        let output = group.clone() * outputs as i64 + nest.axis(outputs);
        let counts = Vec::from_iter(self.tile.iter().map(|cover| cover.pieces()));
        let pieces: Vec<Var> = counts.iter().map(|&count| nest.reduced_axis(count)).collect();
        let [within, input] =
            [problem.stride_volume(), inputs].map(|extent| nest.reduced_axis(extent));

        let mut source = place.clone();
        for ([_, tile, _], &piece) in izip!(source[1..].as_chunks_mut().0, &pieces) {
            *tile = tile.clone() + piece;
        }
        let feature = within * problem.inputs() as i64 + group * inputs as i64 + input;
        let x = nest.load(factors.at(&source, point.clone(), &feature), F32);
        let piece = Index::position(&coordinates(&pieces), &counts);
        let at = [point.clone(), piece, within.into(), input.into(), output.clone()];
        let weight = nest.load(View::dense(weights, &buffers[weights].shape.dims).at(&at), F32);
        let product = nest.binary(BinaryOp::Multiply, x, weight);
        let sum = nest.fold(BinaryOp::Add, [pieces, vec![within, input]].concat(), product);
        nest.store(products.at(&place, point, &output), sum);
        nest.finish()
    }

    /// Stores `root`, which is `convolution` or follows from it element by element.
    fn transform_output(
        &self,
        mut formula: Formula,
        products: &Transformed,
        convolution: Value,
        (root, output): (Value, &View),
    ) -> Nest {
        let (place, feature) =
            (formula.nest.axes(&products.places), formula.nest.axis(products.features));
        let load = |point: i64| formula.nest.load(products.at(&place, point.into(), &feature), F32);
        let elements = (0..points(&self.tile) as i64).map(load).collect();
        let sums = self.along_each_dim(&mut formula.nest, Transform::output, elements);
        for (offsets, sum) in self.each(|cover| cover.transform.outputs).zip(sums) {
            let at = self.in_tile(&place, &offsets, &feature);
            formula.define(convolution, &at, sum);
            let value = formula.element(root, &at);
            formula.nest.store(output.at(&at), value);
        }
        formula.nest.finish()
    }
}
