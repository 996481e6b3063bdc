//! Winograd's convolution, as three ordinary nests: transform each tile of the input, multiply by
//! the transformed weights at each point of the tile, and transform back. Banding then runs the
//! three in step, a few rows of tiles at a time.

mod choice;
mod filter;
mod transform;

pub(crate) use choice::padding_to_whole_tiles;

use crate::classes::flows_elementwise;
use crate::formula::{Expression, Formula};
use crate::index::Index;
use crate::memory::{Access, BufferId, Buffers, View, spread_pitch};
use crate::nest::{Nest, NestBuilder, TermId};
use choice::{Budget, Problem};
use firnc_base::{BinaryOp, ElementType::F32, Shape};
use firnc_hlo::{Computation, Value, WindowDim};
use rustc_hash::FxHashMap;
use transform::Transform;

/// An epilogue of more instructions than this is not repeated for each point of a tile.
const MAX_EPILOGUE_COST: usize = 8;

/// What the convolutions of one model share.
pub(crate) struct Weights {
    budget: Budget,
    /// By the filter, the tile and the features of a stride.
    transformed: FxHashMap<(BufferId, [Transform; 2], [usize; 3]), BufferId>,
}

impl Weights {
    pub(crate) fn new(entry: &Computation, ignores_batch: bool) -> Self {
        Self { budget: Budget::for_model(entry, ignores_batch), transformed: FxHashMap::default() }
    }
}

struct Winograd<'a> {
    problem: Problem<'a>,
    tile: [Transform; 2],
}

/// An array with a vector of features for each point of each tile.
struct Transformed {
    view: View,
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
    let (filter, features) = (expression.arrays.get(&operands[1])?.buffer, problem.features());
    let weights = buffers.constant(filter)?;
    // Transforming would spread an infinite weight to taps that meet only padding.
    let weights =
        weights.elements::<f32>().iter().all(|x| x.is_finite()).then(|| weights.clone())?;
    let tile =
        problem.choose(budget, |tile| transformed.contains_key(&(filter, tile, features)))?;
    let winograd = Winograd { tile, problem };
    let weights = *transformed
        .entry((filter, tile, features))
        .or_insert_with(|| buffers.add_constant(winograd.transform_weights(&weights)));

    let factors = winograd.allocate(features.iter().product(), buffers);
    let products = winograd.allocate(winograd.problem.output.dims[3], buffers);
    let mut nests = vec![
        winograd.transform_input(Formula::new(expression, buffers), operands[0], &factors),
        winograd.multiply(&factors, weights, &products, buffers),
    ];

    let fuses = winograd.problem.overhang(winograd.tile) == [0, 0]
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
    /// The batch, and the tiles down and across.
    fn places(&self) -> [usize; 3] {
        let [rows, columns] = self.problem.tiles(self.tile);
        [self.problem.output.dims[0], rows, columns]
    }

    fn points(&self) -> usize {
        self.tile[0].products() * self.tile[1].products()
    }

    fn whole_tiles(&self) -> Shape {
        let ([batch, rows, columns], features) = (self.places(), self.problem.output.dims[3]);
        Shape::new(
            F32,
            [batch, rows * self.tile[0].outputs, columns * self.tile[1].outputs, features],
        )
    }

    fn allocate(&self, features: usize, buffers: &mut Buffers) -> Transformed {
        let pitch = spread_pitch(self.points() * features);
        let shape = Shape::new(F32, [&self.places()[..], &[pitch]].concat());
        Transformed { view: buffers.add_temporary(shape), features }
    }

    /// The coordinates of an element of the tile at `place`.
    fn in_tile(&self, place: &[Index], offsets: [i64; 2], feature: &Index) -> [Index; 4] {
        let [row, column] =
            [0, 1].map(|dim| place[dim + 1].clone() * self.tile[dim].outputs as i64 + offsets[dim]);
        [place[0].clone(), row, column, feature.clone()]
    }

    /// Transforms each column of the tile that `element` gives, and then each row.
    fn both_ways(
        &self,
        formula: &mut Formula,
        transform: fn(Transform, &mut NestBuilder, &[TermId]) -> Vec<TermId>,
        element: impl Fn(&mut Formula, usize, usize) -> TermId,
    ) -> Vec<Vec<TermId>> {
        let [down, across] = self.tile;
        let column = |column| {
            let inputs: Vec<_> =
                (0..down.products()).map(|row| element(formula, row, column)).collect();
            transform(down, &mut formula.nest, &inputs)
        };
        let columns: Vec<_> = (0..across.products()).map(column).collect();
        let row = |row: usize| {
            let inputs: Vec<_> = columns.iter().map(|column| column[row]).collect();
            transform(across, &mut formula.nest, &inputs)
        };
        (0..columns[0].len()).map(row).collect()
    }

    fn transform_input(&self, mut formula: Formula, input: Value, factors: &Transformed) -> Nest {
        let (window, features) = (self.problem.window, self.problem.features());
        let (place, within) = (formula.nest.axes(&self.places()), formula.nest.axes(&features));
        let tile = self.both_ways(&mut formula, Transform::input, |formula, row, column| {
            let mut at = self.in_tile(&place, [row as i64, column as i64], &within[2]);
            for (dim, WindowDim { stride, low, .. }) in window.iter().enumerate() {
                at[dim + 1] = at[dim + 1].clone() * *stride as i64 + within[dim].clone() - *low;
            }
            formula.element(input, &at)
        });
        let feature = Index::position(&within, &features);
        for (point, &value) in (0..).zip(tile.iter().flatten()) {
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
        let weights = View::dense(weights, &buffers[weights].shape.dims);
        let mut nest = NestBuilder::default();
        let (point, place) = (nest.axis(self.points()), nest.axes(&self.places()));
        let (output, input) = (nest.axis(products.features), nest.reduced_axis(factors.features));
        let x = nest.load(factors.at(&place, point.clone(), &input.into()), F32);
        let weight = nest.load(weights.at(&[point.clone(), input.into(), output.clone()]), F32);
        let product = nest.binary(BinaryOp::Multiply, x, weight);
        let sum = nest.fold(BinaryOp::Add, vec![input], product);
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
            (formula.nest.axes(&self.places()), formula.nest.axis(products.features));
        let tile = self.both_ways(&mut formula, Transform::output, |formula, row, column| {
            let point = (row * self.tile[1].products() + column) as i64;
            formula.nest.load(products.at(&place, point.into(), &feature), F32)
        });
        for (row, sums) in (0..).zip(tile) {
            for (column, sum) in (0..).zip(sums) {
                let at = self.in_tile(&place, [row, column], &feature);
                formula.define(convolution, &at, sum);
                let value = formula.element(root, &at);
                formula.nest.store(output.at(&at), value);
            }
        }
        formula.nest.finish()
    }
}
