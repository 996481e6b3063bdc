//! The expanded functions against the `libm` crate. The bounds are those of docs/numerics.md.

use crate::support::{machines, map, noise};
use firnc_base::ElementType::{self, BF16, F16, F32, F64};
use firnc_base::{BinaryOp, Literal, Number, Shape, UnaryOp};
use half::{bf16, f16};

const SAMPLES: usize = 4000;

/// The worst error in ULPs for `f32` and for `f64`.
type Bounds = [f64; 2];
type Unary = (UnaryOp, fn(f64) -> f64, Bounds);
type Binary = (BinaryOp, fn(f64, f64) -> f64, Bounds);

const UNARY: &[Unary] = &[
    (UnaryOp::Floor, f64::floor, [0.0, 0.0]),
    (UnaryOp::Ceil, f64::ceil, [0.0, 0.0]),
    (UnaryOp::RoundNearestEven, f64::round_ties_even, [0.0, 0.0]),
    (UnaryOp::Sqrt, f64::sqrt, [0.5, 0.0]),
    (UnaryOp::Rsqrt, |x| x.sqrt().recip(), [1.5, 0.0]),
    (UnaryOp::Exp, libm::exp, [2.3, 1.0]),
    (UnaryOp::Expm1, libm::expm1, [2.0, 2.0]),
    (UnaryOp::Log, libm::log, [3.0, 3.0]),
    (UnaryOp::Log1p, libm::log1p, [3.5, 3.0]),
    (UnaryOp::Logistic, logistic, [6.0, 3.0]),
    (UnaryOp::Tanh, libm::tanh, [6.1, 3.0]),
    (UnaryOp::Erf, libm::erf, [8.3, 2.0]),
    (UnaryOp::Sin, libm::sin, [2.8, 3.0]),
    (UnaryOp::Cos, libm::cos, [2.8, 3.0]),
    (UnaryOp::Tan, libm::tan, [4.5, 4.0]),
];

const BINARY: &[Binary] = &[
    (BinaryOp::Remainder, libm::fmod, [0.0, 0.0]),
    (BinaryOp::Power, libm::pow, [0.6, 1.0]),
    (BinaryOp::Atan2, libm::atan2, [3.5, 3.0]),
];

fn logistic(x: f64) -> f64 {
    if x < 0.0 { x.exp() / (1.0 + x.exp()) } else { 1.0 / (1.0 + (-x).exp()) }
}

fn special_values() -> Vec<f64> {
    let sizes = [
        0.0,
        5e-324,
        1e-310,
        1.5e-45,
        1e-40,
        1e-20,
        0.5,
        0.75,
        1.0,
        1.5,
        2.0,
        2.5,
        3.0,
        10.0,
        87.3,
        88.56112,
        88.72,
        88.72284,
        88.8,
        103.0,
        709.78,
        745.0,
        8388607.5,
        1e30,
        f32::MAX.into(),
        f64::MAX,
        f64::INFINITY,
        f64::NAN,
        std::f64::consts::PI,
        1e5 * std::f64::consts::PI,
        6381956970095103.0 * 2f64.powi(797),
    ];
    sizes.into_iter().flat_map(|x| [x, -x]).collect()
}

/// Any bits at all, and ordinary numbers of several sizes.
fn samples(element: ElementType, seed: u64) -> impl Iterator<Item = f64> {
    noise(seed).take(SAMPLES).enumerate().map(move |(index, bits)| {
        let unit = bits as i64 as f64 / i64::MAX as f64;
        match index % 8 {
            0 | 1 => Number::read(element, &bits.to_le_bytes()[..element.bytes()]).to_f64(),
            2 => (unit * 20.0).round(),
            kind => unit * [1.0, 4.0, 12.0, 110.0, 750.0][kind - 3],
        }
    })
}

fn array(element: ElementType, values: &[f64]) -> Literal {
    Literal::build(Shape::new(element, [values.len()]), |bytes: &mut [u8]| {
        let slots = bytes.chunks_mut(element.bytes());
        slots.zip(values).for_each(|(slot, &x)| Number::Float(x).write(element, slot));
    })
}

fn floats(array: &Literal) -> Vec<f64> {
    let element = array.shape().element;
    array.bytes().chunks(element.bytes()).map(|x| Number::read(element, x).to_f64()).collect()
}

/// Infinite where a NaN, an infinity or the sign of a zero is wrong.
fn ulps(element: ElementType, actual: f64, exact: f64) -> f64 {
    let rounded = Number::Float(exact).convert(element).to_f64();
    if !rounded.is_finite() || !actual.is_finite() || exact == 0.0 {
        let is_same = actual.to_bits() == rounded.to_bits() || (actual.is_nan() && exact.is_nan());
        return if is_same { 0.0 } else { f64::INFINITY };
    }
    let (digits, least) = if element == F32 { (23, -126) } else { (52, -1022) };
    (actual - exact).abs() / libm::ldexp(1.0, libm::ilogb(exact).max(least) - digits)
}

#[test]
fn unary_functions_keep_their_bounds() {
    let mut faults = Vec::new();
    for (machine, lanes) in machines().iter().cycle().zip([16, 3, 8, 1]) {
        for (width, element) in [F32, F64].into_iter().enumerate() {
            let inputs =
                [array(element, &[special_values(), samples(element, 1).collect()].concat())];
            for &(op, reference, bounds) in UNARY {
                let results = map(machine, lanes, &inputs, element, |b, x| b.unary(op, x[0]));
                let pairs = floats(&inputs[0]).into_iter().zip(floats(&results));
                // Like TensorFlow's, these may flush what is below the normal range.
                let flushes = matches!(op, UnaryOp::Exp | UnaryOp::Logistic) && element == F32;
                let is_flushed = |x: f64, y| flushes && x < -87.4 && y == 0.0;
                let mut wrong = pairs.filter(|&(x, y)| {
                    ulps(element, y, reference(x)) > bounds[width] && !is_flushed(x, y)
                });
                faults.extend(wrong.next().map(|(x, y)| {
                    format!(
                        "{:?}: {op}({element} {x:e}) = {y:e}, not {:e}",
                        machine.cpus(),
                        reference(x)
                    )
                }));
            }
        }
    }
    assert!(faults.is_empty(), "{faults:#?}");
}

#[test]
fn binary_functions_keep_their_bounds() {
    let mut faults = Vec::new();
    for (machine, lanes) in machines().iter().zip([20, 1, 4]) {
        for (width, element) in [F32, F64].into_iter().enumerate() {
            let special = special_values();
            let grid = special.iter().flat_map(|&x| special.iter().map(move |&y| (x, y)));
            let (xs, ys): (Vec<_>, Vec<_>) = grid
                .chain(samples(element, 2).zip(samples(element, 3).skip(3)))
                .chain(samples(element, 4).zip(samples(element, 5)))
                .unzip();
            let inputs = [array(element, &xs), array(element, &ys)];
            for &(op, reference, bounds) in BINARY {
                let results =
                    map(machine, lanes, &inputs, element, |b, x| b.binary(op, x[0], x[1]));
                let cases =
                    floats(&inputs[0]).into_iter().zip(floats(&inputs[1])).zip(floats(&results));
                let mut wrong =
                    cases.filter(|&((x, y), z)| ulps(element, z, reference(x, y)) > bounds[width]);
                faults.extend(wrong.next().map(|((x, y), z)| {
                    format!(
                        "{:?}: {op}({element} {x:e}, {y:e}) = {z:e}, not {:e}",
                        machine.cpus(),
                        reference(x, y)
                    )
                }));
            }
        }
    }
    assert!(faults.is_empty(), "{faults:#?}");
}

#[test]
fn whole_powers_are_exact() {
    let exponents: Vec<_> = (0..=22).map(f64::from).collect();
    let inputs = [array(F64, &[10.0; 23]), array(F64, &exponents)];
    let expected: Vec<_> = (0..=22).map(|n| 10u128.pow(n) as f64).collect();
    for machine in machines() {
        let powers = map(&machine, 4, &inputs, F64, |b, x| b.binary(BinaryOp::Power, x[0], x[1]));
        assert_eq!(floats(&powers), expected);
    }
}

#[test]
fn activations_level_off_exactly() {
    let inputs = [array(F32, &[9.5, 20.0, 1e30, f64::INFINITY])];
    for machine in machines() {
        for (op, first) in [(UnaryOp::Tanh, 0), (UnaryOp::Erf, 0), (UnaryOp::Logistic, 1)] {
            let results = floats(&map(&machine, 4, &inputs, F32, |b, x| b.unary(op, x[0])));
            assert!(results[first..].iter().all(|&y| y == 1.0), "{op}: {results:?}");
        }
    }
}

#[test]
fn halves_convert_exactly() {
    let every: Vec<u16> = (0..=u16::MAX).collect();
    let same = |a: &Literal, b: &Literal| {
        floats(a)
            .into_iter()
            .zip(floats(b))
            .all(|(a, b)| a.to_bits() == b.to_bits() || (a.is_nan() && b.is_nan()))
    };
    // Each half, and the floats at and next to the midpoint between it and the next.
    let near = |bits: u32, tie: u32| {
        [0, tie - 1, tie, tie + 1].map(|d| f32::from_bits(bits.wrapping_add(d)))
    };
    let near_f16 = every.iter().flat_map(|&h| near(f16::from_bits(h).to_f32().to_bits(), 1 << 12));
    let near_bf16 =
        every.iter().flat_map(|&h| near(bf16::from_bits(h).to_f32().to_bits(), 1 << 15));
    let singles: Vec<_> = near_f16.chain(near_bf16).step_by(3).collect();
    let singles = [Literal::new([singles.len()], &singles)];
    for half in [F16, BF16] {
        let halves =
            [Literal::new([every.len()], &every).reinterpret(Shape::new(half, [every.len()]))];
        let rounded = array(half, &floats(&singles[0]));
        for machine in machines() {
            assert!(same(&map(&machine, 8, &halves, F64, |b, x| b.convert(x[0], F64)), &halves[0]));
            assert!(same(
                &map(&machine, 8, &singles, half, |b, x| b.convert(x[0], half)),
                &rounded
            ));
        }
    }
}
