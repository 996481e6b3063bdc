//! Which results are right.
//!
//! Compiled code may round differently, and a random program can turn one last bit into anything.
//! So no fixed tolerance will do. Where a result is not the interpreter's, the program is
//! interpreted again with every rounding disturbed at random (Vignes's CESTAC method), and each
//! element is allowed about as much as it moved. One that never moves must be exact.

use crate::noise::Noise;
use firnc_base::{Literal, Number, Result};
use firnc_hlo::{Computation, Executed, Interpreter};

const STEPS: u64 = 200_000_000;
/// Only a result that differs pays for these, and it stops paying once it is explained.
const MOST_RUNS: u64 = 1024;
/// How much further than any disturbed run a result may be.
const MARGIN: f64 = 3.0;

pub(crate) struct Oracle<'a> {
    program: &'a Computation,
    arguments: &'a [Literal],
    expected: Vec<Literal>,
    /// For each element of each result, the furthest that it has moved.
    spreads: Vec<Vec<f64>>,
    runs: u64,
}

impl<'a> Oracle<'a> {
    pub(crate) fn new(program: &'a Computation, arguments: &'a [Literal]) -> Result<Self> {
        let expected = Interpreter::new().with_budget(STEPS).run(program, arguments)?;
        let spreads = expected.iter().map(|result| vec![0.0; result.shape().count()]).collect();
        Ok(Self { program, arguments, expected, spreads, runs: 0 })
    }

    /// What is wrong with `results`, if anything.
    pub(crate) fn judge(&mut self, results: &[Literal]) -> Option<String> {
        loop {
            let fault = self.first_fault(results);
            if fault.is_none() || self.runs == MOST_RUNS {
                return fault;
            }
            self.run_disturbed();
        }
    }

    fn first_fault(&self, results: &[Literal]) -> Option<String> {
        results.iter().zip(&self.expected).enumerate().find_map(|(index, (result, expected))| {
            let spreads = &self.spreads[index];
            let is_wrong = |&i: &usize| distance(result.number(i), expected.number(i)) > MARGIN * spreads[i];
            let mut wrong = (0..spreads.len()).filter(is_wrong);
            let (first, count) = (wrong.next()?, 1 + wrong.count());
            let (got, want) = (result.number(first), expected.number(first));
            Some(format!(
                "{count} elements of result {index}, {}; element {first} is {got:?}, not {want:?} ± {:.1e}",
                expected.shape(),
                MARGIN * spreads[first]
            ))
        })
    }

    fn run_disturbed(&mut self) {
        self.runs += 1;
        let mut noise = Noise::new(self.runs);
        let observer = &mut |Executed { computation, inst, operands, results, .. }: Executed| {
            results.iter_mut().for_each(|it| noise.disturb(&computation[inst].op, operands, it));
            Ok(())
        };
        let mut interpreter = Interpreter::new().with_budget(STEPS).with_observer(observer);
        // A run that is too slow shows no spread, which errs on the side of a report.
        let results = interpreter.run(self.program, self.arguments).unwrap_or_default();
        for ((result, expected), spreads) in
            results.iter().zip(&self.expected).zip(&mut self.spreads)
        {
            for ((moved, still), spread) in result.numbers().zip(expected.numbers()).zip(spreads) {
                let moved = distance(moved, still);
                // So large a move comes from a step or a pole, beyond which anything can be.
                let is_jump = moved > 0.5 * still.to_complex().norm().max(1.0);
                *spread = spread.max(if is_jump { f64::INFINITY } else { moved });
            }
        }
    }
}

/// It is infinite between different integers, and between a NaN and a number.
fn distance(a: Number, b: Number) -> f64 {
    let apart = |a: f64, b: f64| match (a - b).abs() {
        _ if a == b || (a.is_nan() && b.is_nan()) => 0.0,
        gap if gap.is_nan() => f64::INFINITY,
        gap => gap,
    };
    match (a, b) {
        (Number::Float(a), Number::Float(b)) => apart(a, b),
        (Number::Complex(a), Number::Complex(b)) => apart(a.re, b.re).hypot(apart(a.im, b.im)),
        _ if a == b => 0.0,
        _ => f64::INFINITY,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn accepts(body: &str, x: f32, result: f32) -> bool {
        let text = format!("main {{ x = f32[] parameter(0)\n {body} }}");
        let (module, arguments) = (firnc_hlo::parse(&text).unwrap(), [Literal::scalar(x)]);
        Oracle::new(&module.entry, &arguments).unwrap().judge(&[Literal::scalar(result)]).is_none()
    }

    #[test]
    fn rounding_is_allowed_and_no_more() {
        let square = "y = f32[] multiply(x, x)";
        assert!(accepts(square, 3.0, 9.000001));
        assert!(!accepts(square, 3.0, 9.0001));
        assert!(!accepts(square, 3.0, f32::NAN));
    }

    #[test]
    fn what_only_moves_must_be_exact() {
        assert!(!accepts("y = f32[] negate(x)", 3.0, -3.0000002));
    }

    #[test]
    fn a_long_sum_may_drift_and_a_short_one_may_not() {
        let sum = |count: usize| {
            format!(
                "b = f32[{count}] broadcast(x), dimensions={{}}
                 ones = f32[{count}] constant({{{}}})
                 y = f32[] dot(b, ones), lhs_contracting_dims={{0}}, rhs_contracting_dims={{0}}",
                vec!["1"; count].join(",")
            )
        };
        assert!(accepts(&sum(12_000), 0.6, std::iter::repeat_n(0.6, 12_000).sum()));
        assert!(!accepts(&sum(1_000), 0.6, 999.0 * 0.6));
    }

    #[test]
    fn only_a_sum_that_overflows_on_its_way_may_end_at_either_infinity() {
        let dot = "b = f32[2] broadcast(x), dimensions={}
            w = f32[2] constant({1e30, -3e30})
            y = f32[] dot(b, w), lhs_contracting_dims={0}, rhs_contracting_dims={0}";
        assert!(accepts(dot, 1e30, f32::INFINITY));
        assert!(!accepts(dot, 1.0, f32::INFINITY));
    }

    #[test]
    fn a_step_may_go_either_way_only_at_its_edge() {
        let step = "y = f32[] multiply(x, x)\n z = f32[] floor(y)";
        assert!(accepts(step, 3.0, 8.0));
        assert!(!accepts(step, 3.1, 8.0));
    }
}
