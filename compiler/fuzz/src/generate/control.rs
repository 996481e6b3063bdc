//! Loops and conditionals.

use super::Generator;
use firnc_base::ElementType::{Pred, S32};
use firnc_base::Shape;
use firnc_hlo::Tensor;

const MOST_DEPTH: usize = 2;

impl<'t> Generator<'t> {
    /// A few steps from `inputs`, which are forgotten afterwards, to values shaped like `outputs`.
    fn region(&mut self, inputs: &[Tensor<'t>], outputs: &[Tensor<'t>]) -> Vec<Tensor<'t>> {
        let outer = self.values.len();
        self.values.extend(inputs.iter().rev());
        self.depth += 1;
        let count = self.random.range(0..=4);
        let last = self.steps(count);
        let mut results =
            vec![self.fit_dims(last, &outputs[0].dims()).convert(outputs[0].element())];
        // The others are often inputs, so that state is kept, swapped and shared.
        results.extend(outputs[1..].iter().map(|output| self.operand(&output.shape())));
        self.depth -= 1;
        self.values.truncate(outer);
        results
    }

    /// `x` and a few other values, often of its shape.
    fn companions(&mut self, x: Tensor<'t>) -> Vec<Tensor<'t>> {
        let mut all = vec![x];
        for _ in 0..self.random.range(0..=2) {
            all.push(if self.random.chance(0.6) {
                self.operand(&x.shape())
            } else {
                self.random.pick(&self.values)
            });
        }
        all
    }

    fn first_of(&mut self, results: Vec<Tensor<'t>>) -> Tensor<'t> {
        self.values.extend(&results[1..]);
        results[0]
    }

    pub(super) fn repeat(&mut self, x: Tensor<'t>) -> Tensor<'t> {
        if self.depth == MOST_DEPTH {
            return x;
        } else if x.rank() > 0 && (1..=40).contains(&x.dim(0)) && self.random.chance(0.5) {
            return self.scan(x);
        }
        let count = match self.random.chance(0.6) {
            true => self.tracer.scalar(S32, self.random.range(0..=5)),
            false => self.operand(&Shape::scalar(S32)) % 5,
        };
        let initial = self.companions(x);
        let results = self.tracer.for_loop(count, &initial, |counter, state| {
            self.region(&[state, &[counter]].concat(), state)
        });
        self.first_of(results)
    }

    /// A recurrence over the first dimension, which stacks its states.
    fn scan(&mut self, x: Tensor<'t>) -> Tensor<'t> {
        let (length, is_backwards) = (x.dim(0), self.random.chance(0.3));
        let row = x.slice_in(0, 0..1).shape();
        let initial =
            [if self.random.chance(0.7) { x.zeros_like() } else { x }, self.operand(&row)];
        let results = self.tracer.for_loop(length, &initial, |counter, state| {
            let position = if is_backwards { length as i64 - 1 - counter } else { counter };
            let input = x.dynamic_slice_in(0, position, 1);
            let next = self.region(&[input, state[1]], &[input])[0];
            let next = if self.random.chance(0.7) { next + state[1] } else { next };
            vec![state[0].dynamic_update_slice_in(0, next, position), next]
        });
        self.first_of(results)
    }

    pub(super) fn branch(&mut self, x: Tensor<'t>) -> Tensor<'t> {
        if self.depth == MOST_DEPTH {
            return x;
        }
        let (count, element) = self.random.pick(&[(2, Pred), (2, Pred), (1, S32), (3, S32)]);
        let (tracer, selector, inputs) =
            (self.tracer, self.operand(&Shape::scalar(element)), self.companions(x));
        let results = tracer.attempt_all(inputs.len(), || {
            let branches =
                (0..count).map(|_| tracer.trace(&[], |_| Ok(self.region(&inputs, &inputs))));
            let selector = if element == S32 { selector % 4 } else { selector };
            tracer.case(selector, &branches.collect::<Result<Vec<_>, _>>()?)
        });
        self.first_of(results)
    }
}
