//! Random programs.
//!
//! Each step takes a recent value, applies a random operation to it, and makes up whatever other
//! operands that needs from older values, parameters and constants. That gives chains and diamonds.
//! A program has a theme, since the optimiser's patterns and the large tiles come up only when
//! related operations follow each other on large arrays.

mod contraction;
mod control;
mod elementwise;
mod layers;
mod movement;
mod reduction;
mod writes;

use crate::random::Random;
use firnc_base::ElementType::{self, F32, S32};
use firnc_base::{Result, Shape};
use firnc_hlo::{Computation, Tensor, Tracer};

type Step<'t> = fn(&mut Generator<'t>, Tensor<'t>) -> Tensor<'t>;

#[derive(Clone, Copy, PartialEq)]
enum Theme {
    /// Anything, on small arrays of every type.
    Mixed,
    /// Rearrangements, with a little arithmetic.
    Movement,
    /// Dense layers, normalisation and attention, on `f32`.
    Rows,
    /// Convolutions and pooling, on `f32`.
    Images,
    /// What the optimiser rewrites, on small `s32` arrays. These obey every identity exactly.
    Rewrites,
    /// Writes over other writes, on arrays with enough rows to be made in bands.
    Writes,
}

struct Generator<'t> {
    tracer: &'t Tracer,
    random: Random,
    theme: Theme,
    /// What later steps may use, the newest last.
    values: Vec<Tensor<'t>>,
    /// Results that steps have asked for.
    asides: Vec<Tensor<'t>>,
    /// How many loops and branches are open.
    depth: usize,
    has_specials: bool,
    most_elements: usize,
}

/// Sizes on both sides of the vector widths and their multiples.
const EDGES: [usize; 18] = [7, 8, 9, 12, 15, 16, 17, 24, 31, 32, 33, 40, 48, 63, 64, 65, 96, 130];

pub(crate) fn program(mut random: Random) -> Result<Computation> {
    use Theme::*;
    let theme = random.weighted(&[
        (Mixed, 8),
        (Movement, 3),
        (Rows, 4),
        (Images, 2),
        (Rewrites, 4),
        (Writes, 3),
    ]);
    let most_elements = match theme {
        Mixed | Movement => random.pick(&[200, 200, 2_000, 2_000, 40_000]),
        Rows | Images => random.pick(&[5_000, 20_000, 100_000]),
        Rewrites => 400,
        Writes => random.pick(&[5_000, 40_000]),
    };
    let (tracer, has_specials) = (&Tracer::new(), theme == Mixed && random.chance(0.3));
    let mut generator = Generator {
        tracer,
        random,
        theme,
        values: Vec::new(),
        asides: Vec::new(),
        depth: 0,
        has_specials,
        most_elements,
    };
    let results = generator.body();
    tracer.finish(&results)
}

impl<'t> Generator<'t> {
    fn body(&mut self) -> Vec<Tensor<'t>> {
        let shape = self.first_shape();
        self.values.push(self.tracer.parameter(shape));
        let is_costly = matches!(self.theme, Theme::Images | Theme::Writes);
        let count = self.random.range(1..=if is_costly { 8 } else { 16 });
        let mut results = vec![self.steps(count)];
        results.append(&mut self.asides);
        for _ in 0..self.random.pick(&[0, 0, 1, 1, 2, 4]) {
            results.push(self.random.pick(&self.values));
        }
        results
    }

    fn first_shape(&mut self) -> Shape {
        let dims = match self.theme {
            Theme::Mixed | Theme::Movement => {
                (0..self.random.range(0..=4)).map(|_| self.size()).collect()
            }
            Theme::Rows => (0..self.random.range(2..=3)).map(|_| self.wide_size()).collect(),
            Theme::Images => {
                let [height, width] = [(); 2].map(|()| self.random.range(1..=34));
                vec![self.random.pick(&[1, 1, 2]), height, width, self.wide_size()]
            }
            Theme::Rewrites => (0..self.random.range(1..=4)).map(|_| self.size()).collect(),
            Theme::Writes => {
                vec![self.random.pick(&EDGES), self.random.range(1..=4), self.random.pick(&EDGES)]
            }
        };
        Shape::new(self.element(), self.limited(dims))
    }

    fn is_network(&self) -> bool {
        matches!(self.theme, Theme::Rows | Theme::Images)
    }

    /// Adds values, and gives the last.
    fn steps(&mut self, count: usize) -> Tensor<'t> {
        for _ in 0..count {
            let newest = self.values.len() - 1;
            let back = if self.random.chance(0.8) { 0 } else { self.random.range(0..=newest) };
            let result = self.step()(self, self.values[newest - back]);
            let result = self.fit_dims(result, &self.limited(result.dims()));
            self.values.push(result);
        }
        self.values[self.values.len() - 1]
    }

    fn step(&mut self) -> Step<'t> {
        // How often each comes, by theme.
        let steps: &[(Step<'t>, [usize; 6])] = &[
            (Self::unary, [8, 2, 2, 1, 1, 1]),
            (Self::binary, [12, 5, 4, 4, 8, 3]),
            (Self::select, [4, 1, 1, 0, 1, 0]),
            (Self::convert, [6, 1, 0, 0, 0, 0]),
            (Self::affine, [2, 1, 6, 6, 3, 1]),
            (Self::activation, [1, 0, 5, 5, 0, 0]),
            (Self::broadcast, [2, 4, 0, 0, 1, 0]),
            (Self::reshape, [3, 8, 2, 1, 6, 1]),
            (Self::transpose, [3, 8, 2, 1, 6, 1]),
            (Self::slice, [3, 6, 1, 1, 4, 1]),
            (Self::reverse, [1, 3, 0, 0, 1, 0]),
            (Self::pad, [2, 5, 1, 2, 2, 2]),
            (Self::concatenate, [3, 6, 1, 2, 2, 2]),
            (Self::dynamic_slice, [2, 3, 0, 0, 1, 1]),
            (Self::gather, [2, 3, 1, 0, 1, 0]),
            (Self::take, [1, 1, 0, 0, 2, 0]),
            (Self::dynamic_update, [2, 3, 0, 0, 1, 1]),
            (Self::scatter, [2, 2, 0, 0, 0, 1]),
            (Self::updates, [2, 3, 0, 0, 0, 4]),
            (Self::overwrite, [1, 2, 0, 0, 0, 3]),
            (Self::write_rows, [0, 1, 0, 0, 0, 10]),
            (Self::dot, [3, 2, 3, 0, 5, 1]),
            (Self::dense, [1, 0, 10, 1, 2, 1]),
            (Self::convolution, [2, 1, 0, 2, 4, 0]),
            (Self::image_layer, [0, 0, 0, 14, 0, 0]),
            (Self::wide_convolution, [0, 0, 0, 2, 0, 0]),
            (Self::wide_product, [0, 0, 1, 2, 0, 0]),
            (Self::upsampled, [0, 0, 0, 2, 0, 0]),
            (Self::linear_layers, [0, 0, 1, 2, 0, 0]),
            (Self::narrow_layers, [0, 0, 1, 2, 0, 0]),
            (Self::segment_sum, [1, 0, 1, 0, 0, 1]),
            (Self::pooled, [0, 0, 0, 2, 0, 0]),
            (Self::quantized, [1, 0, 2, 2, 0, 0]),
            (Self::siblings, [0, 0, 1, 1, 3, 0]),
            (Self::space_to_batch, [0, 0, 0, 1, 2, 0]),
            (Self::embedding, [0, 0, 1, 0, 1, 0]),
            (Self::one_hot_layer, [0, 0, 1, 0, 0, 0]),
            (Self::attention, [0, 0, 1, 0, 1, 0]),
            (Self::element_of_each_row, [1, 1, 0, 0, 0, 0]),
            (Self::messages, [0, 0, 1, 0, 0, 0]),
            (Self::recurrent, [0, 0, 1, 0, 3, 0]),
            (Self::wide_recurrent, [0, 0, 1, 0, 1, 0]),
            (Self::reduce, [4, 3, 2, 1, 1, 0]),
            (Self::reduce_large, [0, 0, 0, 1, 0, 0]),
            (Self::normalize, [1, 0, 6, 1, 0, 1]),
            (Self::reduce_window, [2, 1, 0, 3, 1, 2]),
            (Self::running_total, [1, 1, 0, 0, 0, 0]),
            (Self::order, [2, 1, 1, 0, 0, 0]),
            (Self::repeat, [3, 2, 3, 0, 1, 2]),
            (Self::branch, [2, 1, 0, 0, 2, 1]),
        ];
        let odds = steps.iter().map(|&(step, weights)| (step, weights[self.theme as usize]));
        self.random.weighted(&Vec::from_iter(odds))
    }

    fn element(&mut self) -> ElementType {
        match self.theme {
            Theme::Rewrites => S32,
            Theme::Writes => self.random.pick(&[F32, S32]),
            _ if self.is_network() || self.random.chance(0.4) => F32,
            _ => self.random.pick(ElementType::ALL),
        }
    }

    fn size(&mut self) -> usize {
        match self.random.range(0..=39) {
            _ if self.theme == Theme::Rewrites => self.random.range(1..=4),
            0 if !self.is_network() => 0,
            ..=6 => 1,
            7..=31 => self.random.range(2..=6),
            _ => self.random.pick(&EDGES),
        }
    }

    fn wide_size(&mut self) -> usize {
        match self.random.range(0..=9) {
            0..=1 => self.random.range(1..=4),
            2..=7 => self.random.pick(&EDGES),
            _ => self.random.range(1..=300),
        }
    }

    /// Halves the largest size until there are few enough elements.
    fn limited(&self, mut dims: Vec<usize>) -> Vec<usize> {
        while dims.iter().map(|&size| size.max(1)).product::<usize>() > self.most_elements {
            dims.iter_mut().max().into_iter().for_each(|size| *size /= 2);
        }
        dims
    }

    fn dim_of(&mut self, x: Tensor) -> Option<usize> {
        (x.rank() > 0).then(|| self.random.range(0..=x.rank() - 1))
    }

    /// `x` cut, repeated or reshaped to `dims`.
    fn fit_dims(&mut self, mut x: Tensor<'t>, dims: &[usize]) -> Tensor<'t> {
        let count: usize = dims.iter().product();
        if x.count() == count {
            return x.reshape(dims);
        } else if x.count() == 0 {
            return x.flatten().pad_in(0, 1, 0, count as i64).reshape(dims);
        } else if x.rank() == dims.len()
            && x.dims().iter().zip(dims).all(|(has, wants)| has >= wants)
        {
            for (dim, &size) in dims.iter().enumerate() {
                let start = self.random.range(0..=x.dim(dim) - size);
                x = x.slice_in(dim, start..start + size);
            }
            return x;
        }
        let repeated = x.flatten().broadcast_to(&[count.div_ceil(x.count()), x.count()]);
        repeated.flatten().slice_in(0, 0..count).reshape(dims)
    }

    fn constant(&mut self, shape: &Shape, scale: f64) -> Tensor<'t> {
        self.tracer.constant(self.random.literal(shape, scale, self.has_specials))
    }

    /// Any value of a shape.
    fn operand(&mut self, shape: &Shape) -> Tensor<'t> {
        let twins: Vec<_> =
            self.values.iter().copied().filter(|x| x.dims() == shape.dims).collect();
        match self.random.range(0..=11) {
            ..=5 if !twins.is_empty() => self.random.pick(&twins).convert(shape.element),
            0..=1 => {
                let older = self.random.pick(&self.values);
                self.fit_dims(older, &shape.dims).convert(shape.element)
            }
            2 | 6 => self.constant(shape, 1.0),
            3 | 7 | 8 => {
                let mapping = self.random.subset(shape.rank());
                let part =
                    shape.with_dims(Vec::from_iter(mapping.iter().map(|&dim| shape.dims[dim])));
                self.operand(&part).broadcast_in_dim(&shape.dims, &mapping)
            }
            4 | 9 if self.has_specials => {
                self.tracer.full(shape, self.random.special(shape.element))
            }
            4 | 9 => {
                self.tracer.full(shape, self.random.pick(&[0.0, 1.0, -1.0, 2.0, 0.5, 3.0, -0.75]))
            }
            5 if shape.rank() > 0 => {
                self.tracer.iota(shape, self.random.range(0..=shape.rank() - 1))
            }
            _ => self.tracer.parameter(shape.clone()),
        }
    }

    /// Integers of any type, mostly between zero and about `size`.
    fn indices(&mut self, dims: &[usize], size: usize) -> Tensor<'t> {
        use ElementType::*;
        let element = self.random.pick(&[S32, S32, S32, S32, S64, S64, U32, U64, S8, U8, S16, U16]);
        let any = self.operand(&Shape::new(element, dims));
        if self.random.chance(0.5) { any } else { any % (size + 1).min(100) }
    }
}
