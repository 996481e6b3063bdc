//! Runs a module before and after its transformation.

use firnc_base::{ElementType, Literal, Number, Shape};
use firnc_hlo::{Computation, interpret};
use rand::RngExt;
use rand::rngs::SmallRng;

const SPECIAL: [f64; 5] = [f64::NAN, f64::INFINITY, f64::NEG_INFINITY, 0.0, -0.0];

/// Floats around zero, and integers that reach a little beyond a small array's indices.
pub(crate) fn random_literal(shape: &Shape, rng: &mut SmallRng) -> Literal {
    if shape.element.is_complex() {
        let parts = Shape::new(shape.element.real(), [2 * shape.count()]);
        return random_literal(&parts, rng).reinterpret(shape.clone());
    }
    let number = || match shape.element {
        ElementType::Pred => Number::from(rng.random_bool(0.5)),
        element if element.is_float() => rng.random_range(-2.0..2.0).into(),
        _ => rng.random_range(-2..7).into(),
    };
    Literal::from_numbers(shape.clone(), std::iter::repeat_with(number))
}

/// As [`random_literal`], but real floats start with NaN, the infinities and the zeros.
pub(crate) fn special_literal(shape: &Shape, rng: &mut SmallRng) -> Literal {
    let literal = random_literal(shape, rng);
    if !shape.element.is_float() {
        return literal;
    }
    let special = SPECIAL.into_iter().map(Number::from);
    Literal::from_numbers(shape.clone(), special.chain(literal.numbers()))
}

/// The first difference between the results, if any is more than rounding explains.
pub(crate) fn difference(
    before: &Computation,
    after: &Computation,
    arguments: &[Literal],
) -> Option<String> {
    // Complex arguments and results may have become real ones with the same bytes.
    let as_shape = |(literal, shape): (&Literal, Shape)| literal.reinterpret(shape);
    let packed: Vec<_> = arguments.iter().zip(after.parameter_shapes()).map(as_shape).collect();
    let (want, got) = (interpret(before, arguments).unwrap(), interpret(after, &packed).unwrap());
    assert_eq!(want.len(), got.len());
    want.iter().zip(&got).enumerate().find_map(|(index, (want, got))| {
        assert!(want.shape() == got.shape() || want.shape().element.is_complex());
        let epsilon = got.shape().element.epsilon();
        let tolerance = if got.shape().element.is_half() { epsilon } else { 256.0 * epsilon };
        let (want, got) = (want.reinterpret(got.shape().clone()).to_f64s(), got.to_f64s());
        let scale = want.iter().filter(|x| x.is_finite()).fold(1.0, |scale, x| x.abs().max(scale));
        let agree = |a: f64, b: f64| {
            a == b || (a.is_nan() && b.is_nan()) || (a - b).abs() <= tolerance * scale
        };
        let at = (0..want.len()).find(|&at| !agree(want[at], got[at]))?;
        Some(format!("element {at} of result {index} is {}, not {}", got[at], want[at]))
    })
}
