//! Complex operations whose expansions are too long to be worth reading.

use crate::compare::{difference, random_literal};
use firnc_base::ElementType::{C64, C128, Pred, S32};
use firnc_base::{BinaryOp, Literal, Shape, UnaryOp, Unobserved};
use firnc_hlo::{Computation, IndexingDims, Module, Tensor, Tracer, interpret};
use rand::SeedableRng;
use rand::rngs::SmallRng;

const FUNCTIONS: [UnaryOp; 14] = {
    use UnaryOp::*;
    [Abs, Negate, Sign, Sqrt, Rsqrt, Exp, Expm1, Log, Log1p, Logistic, Tanh, Sin, Cos, Tan]
};
const OPERATORS: [BinaryOp; 4] =
    [BinaryOp::Subtract, BinaryOp::Multiply, BinaryOp::Divide, BinaryOp::Power];

/// A program of two arguments, before and after its expansion.
fn expand(
    shape: &Shape,
    program: impl for<'t> Fn(Tensor<'t>, Tensor<'t>) -> Tensor<'t>,
) -> [Computation; 2] {
    let entry = Tracer::build(&[shape.clone(), shape.clone()], |_, z| vec![program(z[0], z[1])]);
    let before = Module { name: "complex".into(), entry: entry.unwrap() };
    let after = firnc_optimize::pipeline().run(before.clone(), &mut Unobserved).unwrap().entry;
    assert!(after.insts().all(|inst| after[inst].shapes.iter().all(|s| !s.element.is_complex())));
    [before.entry, after]
}

fn check(name: &str, program: impl for<'t> Fn(Tensor<'t>, Tensor<'t>) -> Tensor<'t>) {
    for element in [C64, C128] {
        let shape = Shape::new(element, [6, 6]);
        let [before, after] = expand(&shape, &program);
        let mut rng = SmallRng::seed_from_u64(0);
        let arguments = [(); 2].map(|()| random_literal(&shape, &mut rng));
        assert_eq!(difference(&before, &after, &arguments), None, "{name} of {element}");
    }
}

#[test]
fn functions() {
    for op in FUNCTIONS {
        check(op.name(), |z, _| z.unary(op));
    }
    for op in OPERATORS {
        check(op.name(), |z, w| z.binary(op, w));
    }
    check("dot", |z, w| z.matmul(w));
    check("equality", |z, w| z.not_equal(z.real().complex(w.imag().max(z.imag()))));
    check("convert", |z, _| (z - z.real().convert(z.element())).convert(Pred));
}

#[test]
fn functions_do_not_overflow_on_the_way() {
    check("abs", |z, _| (z * 1e30).abs());
    check("divide", |z, w| (z * 1e30) / (w * 1e30));
    check("sqrt", |z, _| (z * 1e30).sqrt());
    check("tanh", |z, _| (z.real() * 200).complex(z.imag()).tanh());
}

/// Where a result is not finite, nothing says which of its parts are infinite and which NaN.
fn check_edges(name: &str, program: impl for<'t> Fn(Tensor<'t>, Tensor<'t>) -> Tensor<'t>) {
    let parts = [f64::NAN, f64::INFINITY, f64::NEG_INFINITY, 0.0, -0.0, 1.0, -2.5, 100.0, -900.0];
    let edges: Vec<_> = parts.iter().flat_map(|&re| parts.map(|im| [re, im])).collect();
    let firsts: Vec<_> = edges.iter().flat_map(|&z| z.repeat(edges.len())).collect();
    let seconds = edges.concat().repeat(edges.len());
    for element in [C64, C128] {
        let shape = Shape::new(element, [edges.len().pow(2)]);
        let [before, after] = expand(&shape, &program);
        let pack = |parts: &Vec<f64>| {
            Literal::from_numbers(after.parameter_shapes().remove(0), parts.iter().copied())
        };
        let packed = [&firsts, &seconds].map(pack);
        let [z, w] = packed.each_ref().map(|parts| parts.reinterpret(shape.clone()));
        let want = interpret(&before, &[z.clone(), w.clone()]).unwrap().remove(0);
        let got = interpret(&after, &packed).unwrap()[0].reinterpret(want.shape().clone());
        for i in 0..shape.count() {
            let [z, w, want, got] = [&z, &w, &want, &got].map(|it| it.number(i).to_complex());
            // An exponent of 900 magnifies the rounding of a logarithm some thousand times.
            let is_close = (got - want).norm() <= 1e4 * element.epsilon() * want.norm().max(1.0);
            assert!(
                is_close || !want.is_finite(),
                "{name} of {element} {z}, {w}: {got}, not {want}"
            );
        }
    }
}

#[test]
fn finite_results_of_infinities_and_zeros() {
    for op in FUNCTIONS {
        check_edges(op.name(), |z, _| z.unary(op));
    }
    for op in OPERATORS {
        check_edges(op.name(), |z, w| z.binary(op, w));
    }
}

#[test]
fn scatters() {
    for op in [BinaryOp::Add, BinaryOp::Multiply] {
        check("scatter", |z, w| {
            let rows = Literal::from_numbers(Shape::new(S32, [6, 1]), [4, -1, 2, 4, 6, 0]);
            let dims = IndexingDims { window: vec![1], collapsed: vec![0], indexed: vec![0] };
            z.scatter(z.tracer().constant(rows), w, &dims, |old, update| old.binary(op, update))
        });
    }
}
