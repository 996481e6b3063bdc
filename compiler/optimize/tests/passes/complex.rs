//! Complex operations whose expansions are too long to be worth reading.

use crate::compare::{difference, random_literal};
use firnc_base::ElementType::{C64, C128, Pred, S32};
use firnc_base::{BinaryOp, Literal, Shape, UnaryOp, Unobserved};
use firnc_hlo::{IndexingDims, Module, Tensor, Tracer};
use rand::SeedableRng;
use rand::rngs::SmallRng;

fn check(name: &str, program: impl for<'t> Fn(Tensor<'t>, Tensor<'t>) -> Tensor<'t>) {
    for element in [C64, C128] {
        let shape = Shape::new(element, [6, 6]);
        let entry =
            Tracer::build(&[shape.clone(), shape.clone()], |_, z| vec![program(z[0], z[1])]);
        let before = Module { name: name.into(), entry: entry.unwrap() };
        let after = firnc_optimize::pipeline().run(before.clone(), &mut Unobserved).unwrap();
        let is_real = |inst| after.entry[inst].shapes.iter().all(|s| !s.element.is_complex());
        assert!(after.entry.insts().all(is_real));

        let mut rng = SmallRng::seed_from_u64(0);
        let arguments = [(); 2].map(|()| random_literal(&shape, &mut rng));
        assert_eq!(
            difference(&before.entry, &after.entry, &arguments),
            None,
            "{name} of {element}"
        );
    }
}

#[test]
fn functions() {
    use UnaryOp::*;
    for op in
        [Abs, Negate, Sign, Sqrt, Rsqrt, Exp, Expm1, Log, Log1p, Logistic, Tanh, Sin, Cos, Tan]
    {
        check(op.name(), |z, _| z.unary(op));
    }
    for op in [BinaryOp::Subtract, BinaryOp::Multiply, BinaryOp::Divide, BinaryOp::Power] {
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
