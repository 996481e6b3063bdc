//! Random programs made of what the optimiser rewrites.
//!
//! They compute on integers, whose arithmetic wraps and so obeys every identity exactly: any
//! difference at all is a fault. The rules for floats alone are tested in `cases`.

use crate::compare::random_literal;
use firnc_base::BinaryOp::{Add, Maximum, Minimum, Multiply, Subtract};
use firnc_base::ElementType::S32;
use firnc_base::Shape;
use firnc_hlo::{Computation, DotDims, SliceDim, Tensor, Tracer, WindowDim, other_dims};
use rand::rngs::SmallRng;
use rand::seq::SliceRandom;
use rand::{Rng, SeedableRng};
use std::ops::RangeInclusive;

const MAX_ELEMENTS: usize = 400;

pub(crate) fn program(seed: u64) -> Computation {
    let tracer = Tracer::new();
    let mut generator =
        Generator { tracer: &tracer, rng: SmallRng::seed_from_u64(seed), pool: vec![], depth: 0 };
    let dims: Vec<_> = (0..generator.number(1..=4)).map(|_| generator.number(1..=4)).collect();
    let x = tracer.parameter(Shape::new(S32, dims));
    generator.pool.push(tracer.parameter(Shape::scalar(S32)));
    let steps = generator.number(2..=14);
    let results = [generator.chain(x, steps), generator.earlier()];
    tracer.finish(&results[..generator.number(1..=2)]).unwrap()
}

struct Generator<'t> {
    tracer: &'t Tracer,
    rng: SmallRng,
    /// What has been made so far. The first is a scalar argument.
    pool: Vec<Tensor<'t>>,
    depth: usize,
}

impl<'t> Generator<'t> {
    fn number(&mut self, range: RangeInclusive<usize>) -> usize {
        self.rng.random_range(range)
    }

    fn coin(&mut self) -> bool {
        self.rng.random()
    }

    fn subset(&mut self, rank: usize) -> Vec<usize> {
        (0..rank).filter(|_| self.coin()).collect()
    }

    fn permutation(&mut self, rank: usize) -> Vec<usize> {
        let mut permutation = Vec::from_iter(0..rank);
        permutation.shuffle(&mut self.rng);
        permutation
    }

    fn earlier(&mut self) -> Tensor<'t> {
        let position = self.number(0..=self.pool.len() - 1);
        self.pool[position]
    }

    fn weights(&mut self, dims: &[usize]) -> Tensor<'t> {
        self.tracer.constant(random_literal(&Shape::new(S32, dims), &mut self.rng))
    }

    /// An operand of `dims`: a broadcast constant, or something earlier if it can be made to fit.
    fn partner(&mut self, dims: &[usize]) -> Tensor<'t> {
        let earlier = self.earlier();
        let varying = self.subset(dims.len());
        let sizes: Vec<_> = varying.iter().map(|&dim| dims[dim]).collect();
        match self.number(0..=2) {
            1.. if earlier.count() == dims.iter().product::<usize>() => earlier.reshape(dims),
            1 if earlier.count() >= sizes.iter().product() => {
                let part = earlier.flatten().slice_in(0, 0..sizes.iter().product());
                part.reshape(&sizes).broadcast_in_dim(dims, &varying)
            }
            _ => self.weights(&sizes).broadcast_in_dim(dims, &varying),
        }
    }

    fn chain(&mut self, mut x: Tensor<'t>, steps: usize) -> Tensor<'t> {
        for _ in 0..steps {
            self.pool.push(x);
            let from = if self.number(0..=7) == 0 { self.earlier() } else { x };
            let next = self.step(from);
            if (1..=MAX_ELEMENTS).contains(&next.count()) && next.rank() <= 6 {
                x = next;
            }
        }
        x
    }

    /// A few steps that end in `dims`.
    fn chain_to(&mut self, x: Tensor<'t>, dims: &[usize]) -> Tensor<'t> {
        let (known, count) = (self.pool.len(), dims.iter().product::<usize>());
        self.depth += 1;
        let steps = self.number(0..=3);
        let y = self.chain(x, steps).flatten();
        self.depth -= 1;
        self.pool.truncate(known);
        y.pad_in(0, 1, 0, count as i64 - y.count() as i64).reshape(dims)
    }

    fn step(&mut self, x: Tensor<'t>) -> Tensor<'t> {
        if x.rank() == 0 {
            return x.broadcast_to(&[self.number(1..=3), self.number(1..=3)]);
        }
        let dim = self.number(0..=x.rank() - 1);
        match self.number(0..=if self.depth < 2 { 24 } else { 21 }) {
            0..=4 => self.elementwise(x),
            5..=7 => x.transpose(&self.permutation(x.rank())),
            8..=10 => x.reshape(&self.regrouped(&x.dims())),
            11 | 12 => x.slice(&Vec::from_iter(x.dims().into_iter().map(|size| self.slice(size)))),
            13 => self.pad_or_join(x, dim),
            14 => self.index(x, dim),
            15 => self.reduce(x),
            16..=18 => self.dot(x),
            19..=21 => self.convolve(x),
            22 => self.branch(x),
            _ => self.recur(x, dim),
        }
    }

    fn elementwise(&mut self, x: Tensor<'t>) -> Tensor<'t> {
        let y = self.partner(&x.dims());
        let (a, b) = if self.coin() { (x, y) } else { (y, x) };
        match [Add, Add, Add, Multiply, Multiply, Subtract, Maximum, Minimum]
            .get(self.number(0..=9))
        {
            Some(&op) => a.binary(op, b),
            None if self.coin() => -x,
            None => a.less(b).select(x, self.partner(&x.dims())),
        }
    }

    /// The same count, with dimensions split, merged, added and dropped.
    fn regrouped(&mut self, dims: &[usize]) -> Vec<usize> {
        let mut regrouped: Vec<usize> = Vec::new();
        for &size in dims {
            match (self.number(0..=4), regrouped.last_mut()) {
                (0, Some(last)) => *last *= size,
                (1, _) => regrouped.extend([1, size]),
                (2, _) if size % 2 == 0 => regrouped.extend([2, size / 2]),
                (3, _) if size == 1 => {}
                _ => regrouped.push(size),
            }
        }
        regrouped
    }

    fn slice(&mut self, size: usize) -> SliceDim {
        let start = self.number(0..=size - 1);
        match self.coin() {
            true => SliceDim::range(0..size),
            false => {
                SliceDim { start, limit: self.number(start + 1..=size), stride: self.number(1..=2) }
            }
        }
    }

    fn pad_or_join(&mut self, x: Tensor<'t>, dim: usize) -> Tensor<'t> {
        let mut dims = x.dims();
        match self.number(0..=3) {
            0 => x.reverse(&self.subset(x.rank())),
            1 => {
                let mut amounts = vec![(0, 0, 0); x.rank()];
                amounts[dim] =
                    (self.number(0..=2) as i64, self.number(0..=2) as i64, self.number(0..=3) / 3);
                x.pad_interior(self.number(0..=2) / 2, &amounts)
            }
            _ => {
                dims[dim] = if self.coin() { dims[dim] } else { self.number(1..=3) };
                let mut pieces = [x, self.partner(&dims), self.elementwise(x)];
                pieces.shuffle(&mut self.rng);
                self.tracer.concatenate(&pieces[..self.number(2..=3)], dim)
            }
        }
    }

    fn index(&mut self, x: Tensor<'t>, dim: usize) -> Tensor<'t> {
        let start = if self.coin() { self.pool[0] } else { self.weights(&[]) };
        let size = self.number(1..=x.dim(dim));
        match self.number(0..=3) {
            0 => x.dynamic_slice_in(dim, start, size),
            1 => x.dynamic_update_slice_in(dim, x.slice_in(dim, 0..size) + 1, start),
            2 => x.take(dim, start),
            _ => {
                let (first, stride) = (self.number(0..=1), self.number(1..=2));
                let indices = self.tracer.vector(S32, (0..size).map(|i| first + i * stride));
                x.take(dim, indices.reshape(&self.regrouped(&[size])))
            }
        }
    }

    fn window(&mut self, size: usize) -> WindowDim {
        let mut window = WindowDim::of_size(self.number(1..=size.min(3)));
        match self.number(0..=5) {
            0 => window.stride = 2,
            1 => window.dilation = 2,
            2 => {
                window = WindowDim {
                    base_dilation: self.number(2..=3),
                    size: self.number(1..=4),
                    ..window
                }
            }
            _ => {}
        }
        if self.coin() {
            (window.low, window.high) =
                (self.number(0..=3) as i64 - 1, self.number(0..=3) as i64 - 1);
        }
        window
    }

    fn reduce(&mut self, x: Tensor<'t>) -> Tensor<'t> {
        let op = if self.coin() { Add } else { Maximum };
        if self.coin() {
            return x.reduce_by(op, &self.subset(x.rank()));
        }
        let window = |size| if self.coin() { WindowDim::of_size(1) } else { self.window(size) };
        x.reduce_window_by(op, &Vec::from_iter(x.dims().into_iter().map(window)))
    }

    /// One dot, or two on the same input.
    fn dot(&mut self, x: Tensor<'t>) -> Tensor<'t> {
        let mut paired = self.permutation(x.rank());
        paired.truncate(self.number(1..=x.rank().min(3)));
        let batch = if self.coin() { 0 } else { self.number(0..=paired.len() - 1) };
        let rank = paired.len() + self.number(0..=2);
        let partners = self.permutation(rank)[..paired.len()].to_vec();
        let mut dims = vec![0; rank];
        other_dims(rank, &partners).into_iter().for_each(|dim| dims[dim] = self.number(1..=4));
        paired.iter().zip(&partners).for_each(|(&own, &dim)| dims[dim] = x.dim(own));

        let (swap, is_constant) = (self.number(0..=3) == 0, self.coin());
        let [lhs, rhs] = if swap { [partners, paired] } else { [paired, partners] };
        let numbers = DotDims {
            lhs_batch: lhs[..batch].into(),
            rhs_batch: rhs[..batch].into(),
            lhs_contracting: lhs[batch..].into(),
            rhs_contracting: rhs[batch..].into(),
        };
        self.siblings(|this| {
            let y = if is_constant { this.weights(&dims) } else { this.partner(&dims) };
            if swap { y.dot(x, &numbers) } else { x.dot(y, &numbers) }
        })
    }

    fn siblings(&mut self, layer: impl Fn(&mut Self) -> Tensor<'t>) -> Tensor<'t> {
        let first = layer(self);
        if first.count() == 0 || self.number(0..=2) > 0 {
            return first;
        }
        let second = layer(self);
        self.elementwise(first) * self.elementwise(second)
    }

    fn convolve(&mut self, x: Tensor<'t>) -> Tensor<'t> {
        let mut x = if x.rank() < 3 { x.reshape(&[&[1], &x.dims()[..], &[1]].concat()) } else { x };
        if self.number(0..=2) == 0 {
            x = x.pad_in(1, 0, self.number(0..=2) as i64, self.number(0..=2) as i64);
        }
        let dims = x.dims();
        if dims[1].is_multiple_of(2) && self.coin() {
            let split = x.reshape(&[&[dims[0], dims[1] / 2, 2], &dims[2..]].concat());
            x = split.move_dim(2, 0).reshape(&[&[2 * dims[0], dims[1] / 2], &dims[2..]].concat());
        }
        let features = x.dim(x.rank() - 1);
        let groups = [1, 1, features, 2 - features % 2][self.number(0..=3)];
        let window: Vec<_> = (1..x.rank() - 1).map(|dim| self.window(x.dim(dim))).collect();
        let mut kernel: Vec<_> = window.iter().map(|dim| dim.size).collect();
        kernel.extend([features / groups, groups * self.number(1..=2)]);
        self.siblings(|this| x.convolve(this.weights(&kernel), &window, groups))
    }

    fn branch(&mut self, x: Tensor<'t>) -> Tensor<'t> {
        let condition = if self.coin() { self.pool[0] } else { self.weights(&[]) }.less(2);
        let mut trace =
            || self.tracer.trace(&[], |_| Ok(vec![self.chain_to(x, &x.dims()), x + 1])).unwrap();
        let branches = [trace(), trace()];
        self.tracer.case(condition, &branches).unwrap()[self.number(0..=3) / 3]
    }

    /// A recurrent layer along `dim`, as a loop or unrolled, that gives its state or its outputs.
    fn recur(&mut self, x: Tensor<'t>, dim: usize) -> Tensor<'t> {
        let (steps, width) = (x.dim(dim), self.number(2..=3));
        let depth = if dim + 1 == x.rank() { 1 } else { x.dim(x.rank() - 1) };
        let state = [x.count() / steps / depth, width];
        let (weights, bias) = (self.weights(&[depth + width, width]), self.weights(&[width]));
        let (is_joined, is_reversed, is_unrolled) =
            (self.coin(), self.coin(), self.number(0..=2) == 0);
        let initial = [self.partner(&state), self.partner(&[steps, state[0], width])];
        let trips = self.number(0..=steps + 1).max(self.number(0..=steps));
        let tracer = self.tracer;
        let mut cell = |step: Tensor<'t>, old: &[Tensor<'t>]| {
            let at = if is_reversed { step.scalar_like(steps - 1) - step } else { step };
            let input = x.dynamic_slice_in(dim, at, 1).reshape(&[state[0], depth]);
            let sum = match is_joined {
                true => tracer.concatenate(&[input, old[0]], 1).matmul(weights),
                false => {
                    input.matmul(weights.slice_in(0, 0..depth))
                        + old[0].matmul(weights.slice_in(0, depth..depth + width))
                }
            };
            let new = self.chain_to(sum + bias, &state);
            vec![new, old[1].dynamic_update_slice_in(0, new.expand_dims(&[0]), step)]
        };
        let last = match is_unrolled && trips <= 6 {
            true => {
                (0..trips).fold(initial.to_vec(), |old, step| cell(tracer.scalar(S32, step), &old))
            }
            false => tracer.for_loop(trips, &initial, cell),
        };
        match self.number(0..=2) {
            2 => last[1].index(0, steps - 1),
            which => last[which],
        }
    }
}
