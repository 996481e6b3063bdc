//! The cases that LLVM leaves undefined, and that XLA does not.

use crate::support::{machines, map};
use firnc_base::{BinaryOp, ElementType, Literal, UnaryOp};
use firnc_loops::{Op, Type, Vector};

#[test]
fn integer_operations_never_trap() {
    use BinaryOp::*;
    const MIN: i32 = i32::MIN;
    let x = Literal::new([8], &[7, -7, MIN, MIN, 5, -1, 1, 3]);
    let y = Literal::new([8], &[2, 2, -1, 0, 32, -3, -3, 31]);
    let cases = [
        (Divide, [3, -3, MIN, -1, 0, 0, 0, 0]),
        (Remainder, [1, -1, 0, MIN, 5, -1, 1, 3]),
        (ShiftLeft, [28, -28, 0, MIN, 0, 0, 0, MIN]),
        (ShiftRightArithmetic, [1, -2, -1, MIN, 0, -1, 0, 0]),
        (ShiftRightLogical, [1, 0x3fff_fffe, 0, MIN, 0, 0, 0, 0]),
        (Power, [49, 49, 0, 1, 5i32.wrapping_pow(32), -1, 1, 3i32.wrapping_pow(31)]),
    ];
    for (machine, lanes) in machines().iter().zip([8, 1, 3]) {
        for (op, expected) in cases {
            let inputs = [x.clone(), y.clone()];
            let actual =
                map(machine, lanes, &inputs, ElementType::S32, |b, v| b.binary(op, v[0], v[1]));
            assert_eq!(actual.elements::<i32>(), expected, "{op}");
        }
    }
}

#[test]
fn conversions_agree_with_the_interpreter_s() {
    let values =
        [0.0, -0.9, 1.5, -1.0, 127.5, 128.0, -129.0, 65535.9, 2147483648.0, -3e9, 1e19, 1e30];
    let doubles = Literal::new([15], &[&values[..], &[f64::NAN, f64::INFINITY, f64::MIN]].concat());
    let types = || ElementType::ALL.iter().copied().filter(|element| !element.is_complex());
    let machine = machines().pop().unwrap();
    for (from, to) in types().flat_map(|from| types().map(move |to| (from, to))) {
        let input = [doubles.convert(from)];
        let actual = map(&machine, 4, &input, to, |b, x| b.convert(x[0], to));
        assert_eq!(actual.to_string(), input[0].convert(to).to_string(), "{from} to {to}");
    }
}

#[test]
fn extrema_and_signs_keep_nan() {
    let inputs = [
        Literal::new([4], &[f32::NAN, 1.0, -0.0, -2.0]),
        Literal::new([4], &[1.0, f32::NAN, 3.0, -4.0]),
    ];
    for machine in machines() {
        let text = |apply: &dyn Fn(&mut _, &[_]) -> _| {
            map(&machine, 4, &inputs, ElementType::F32, apply).to_string()
        };
        assert_eq!(text(&|b, v| b.binary(BinaryOp::Maximum, v[0], v[1])), "{nan, nan, 3.0, -2.0}");
        assert_eq!(text(&|b, v| b.binary(BinaryOp::Minimum, v[0], v[1])), "{nan, nan, -0.0, -4.0}");
        assert_eq!(text(&|b, v| b.unary(UnaryOp::Sign, v[0])), "{nan, 1.0, -0.0, -1.0}");
        for (bound, expected) in [(0.5, "{nan, 1.0, 0.5, 0.5}"), (f64::NAN, "{nan, nan, nan, nan}")]
        {
            let bounded = text(&|b, v| {
                let bound = b.float(b.vector(v[0]), bound);
                b.binary(BinaryOp::Maximum, v[0], bound)
            });
            assert_eq!(bounded, expected);
        }
    }
}

#[test]
fn floats_come_apart_alike_with_and_without_instructions_for_it() {
    let inputs =
        [Literal::new([7], &[1.0, 1.5, 24.0, 2f32.powi(-126) / 4.0, 0.0, f32::INFINITY, -5.0])];
    for machine in machines() {
        let text = |op: fn(_) -> Op| {
            let parts = map(&machine, 4, &inputs, ElementType::F32, |b, x| {
                b.pure(op(x[0]), b.type_of(x[0]).clone())
            });
            parts.to_string().replace("-nan", "nan")
        };
        assert_eq!(text(Op::Exponent), "{0.0, 0.0, 4.0, -128.0, -inf, inf, 2.0}");
        assert_eq!(text(Op::Mantissa), "{1.0, 0.75, 0.75, 1.0, 1.0, 1.0, nan}");
    }
}

#[test]
fn lanes_look_up_a_table_alike_with_and_without_an_instruction_for_it() {
    let positions = [Literal::new([7], &[0, 15, 16, 31, 32, -1, 1029])];
    for (machine, lanes) in machines().iter().flat_map(|it| [(it, 1), (it, 4), (it, 32)]) {
        let found = map(machine, lanes, &positions, ElementType::F32, |b, x| {
            let table = b.literal(Vector::TABLE, (0..32u8).map(|i| f32::from(i).to_bits().into()));
            let ty = Type::Vector(b.vector(x[0]).with_element(ElementType::F32));
            b.pure(Op::Lookup(table, x[0]), ty)
        });
        assert_eq!(found.elements::<f32>(), [0.0, 15.0, 16.0, 31.0, 0.0, 31.0, 5.0]);
    }
}
