//! Tracing: capture, constants, waiting errors, and taking parts out.

use crate::literal;
use firnc_base::ElementType::{self, F32, S32};
use firnc_base::{Ir, Literal, Shape, error};
use firnc_hlo::{
    CustomCall, CustomCallApi, Op, Tensor, Tracer, Users, WindowDim, expand, interpret, parse,
};

#[test]
fn nested_regions_capture_outer_tensors() {
    let shapes = [Shape::new(F32, [2]), Shape::scalar(S32)];
    let program = Tracer::build(&shapes, |tracer, arguments| {
        let (step, count) = (arguments[0] * 2, arguments[1]);
        tracer.for_loop(count, &[step.zeros_like()], |i, state| {
            tracer.if_else((i % 2).equal(0), || vec![state[0] + step], || vec![state[0] - 1])
        })
    });
    let program = program.unwrap();
    program.verify().unwrap();
    let results = interpret(&program, &[literal("f32[2] {1, 10}"), Literal::scalar(3)]);
    assert_eq!(results.unwrap(), [literal("f32[2] {3, 39}")]);
}

#[test]
fn constants_are_known_even_inside_a_region() {
    let tracer = Tracer::new();
    let (x, sizes) = (tracer.parameter(Shape::scalar(S32)), tracer.vector(S32, [2, 3, 4]));
    tracer.for_loop(x, &[x], |i, state| {
        assert_eq!((sizes + 1).product(&[0]).literal().unwrap(), Literal::scalar(60));
        assert!(!(i + 1).is_constant() && x.literal().is_err());
        state.to_vec()
    });
    let bound = sizes.sum(&[0]);
    let capped = sizes.reduce(0, &[0], |a, b| (a + b).min(bound - 2));
    assert_eq!(capped.literal().unwrap(), Literal::scalar(7));
    tracer.check().unwrap();
}

#[test]
fn the_first_error_waits_and_cannot_be_lost() {
    let tracer = Tracer::new();
    let x = tracer.parameter(Shape::new(F32, [2, 3]));
    let failed = (x + x.matrix_transpose()).sum(&[5]);
    let message = "the shapes [2, 3] and [3, 2] do not broadcast together";
    assert_eq!(tracer.check().unwrap_err().to_string(), message);
    tracer.check().unwrap();
    let shaped_after_it = tracer.zeros(&failed.shape());
    assert_eq!(tracer.finish(&[shaped_after_it]).unwrap_err().to_string(), message);
}

#[test]
fn a_dropped_trace_leaves_neither_errors_nor_effects() {
    let tracer = Tracer::new();
    let call = |target: &str| {
        let (target, api) = (target.into(), CustomCallApi::Original);
        let call =
            CustomCall { target, api, opaque: vec![], has_side_effect: true, results: vec![] };
        tracer.push(Op::CustomCall(call.into()), &[])
    };
    call("kept").unwrap();
    assert!(tracer.trace(&[], |_| call("dropped")).is_ok());
    assert!(tracer.trace(&[], |_| Ok(vec![tracer.fail(error!("never taken"))])).is_err());
    let program = tracer.finish(&[]).unwrap();
    assert!(program.len() == 1 && program.to_string().contains("kept"));
}

#[test]
fn a_value_cannot_escape_from_a_loop() {
    let (tracer, mut escaped) = (Tracer::new(), Vec::new());
    tracer.for_loop(3, &[], |i, _| {
        escaped.push(i + 1);
        Vec::new()
    });
    assert!(tracer.finish(&escaped).unwrap_err().to_string().contains("used outside"));
}

#[test]
fn no_argument_makes_a_method_panic() {
    type Method = for<'t> fn(Tensor<'t>, Tensor<'t>, usize) -> Tensor<'t>;
    let methods: [Method; 20] = [
        |x, y, _| x.matmul(y),
        |x, y, n| x.take(n, y),
        |x, y, n| x.take_along(n, y),
        |x, y, n| x.dynamic_slice_in(n, y, n),
        |x, y, n| x.dynamic_update_slice_in(n, x, y),
        |x, y, n| x.pad_interior(y, &[(i64::MIN, i64::MAX, n)]),
        |x, y, n| x.convolve(y, &[WindowDim::of_size(n)], n),
        |x, y, n| x.tracer().stack(&[x, y], n),
        |x, y, _| x.bitcast(y.element()),
        |x, _, n| x.index(n, n).move_dim(n, 0),
        |x, _, n| x.squeeze(&[n]).expand_dims(&[n, n]),
        |x, _, n| x.broadcast_in_dim(&[n, n], &[n]),
        |x, _, n| x.argmax(n).mean(&[n]).sort(n),
        |x, _, n| x.top_k(n, true).1,
        |x, _, n| expand::fft(x, expand::FftKind::InverseReal, &[n]),
        |x, _, n| expand::reduce_precision(x, n as u32, n as u32),
        |x, _, _| expand::cholesky(x),
        |x, _, _| expand::lu(x).factors,
        |x, y, _| expand::triangular_solve(x, y, Default::default()),
        |x, y, _| expand::rng_bit_generator(expand::RngAlgorithm::ThreeFry, x, &y.shape()).1,
    ];
    let tracer = Tracer::new();
    let texts = [
        "s32[] 1",
        "u64[2] {1, 2}",
        "f32[2,2] {{1, 2}, {3, 4}}",
        "c64[1,0] {{}}",
        "pred[1,1] {{true}}",
    ];
    let mut tensors = texts.map(|text| tracer.constant(literal(text))).to_vec();
    tensors.push(tracer.fail(error!("failed")));
    for (&x, &y) in tensors.iter().flat_map(|x| tensors.iter().map(move |y| (x, y))) {
        for (method, n) in
            methods.iter().flat_map(|method| [0, 1, 2, usize::MAX].map(|n| (method, n)))
        {
            let result = method(x, y, n);
            if let Ok(program) = tracer.finish(&[result]) {
                assert_eq!(interpret(&program, &[]).unwrap()[0].shape(), &result.shape());
            }
        }
    }
}

#[test]
fn a_long_chain_needs_no_stack() {
    let tracer = Tracer::new();
    let sum = (0..30_000).fold(tracer.scalar(S32, 0), |sum, _| sum + sum.sign().max(1));
    assert_eq!(sum.literal().unwrap(), Literal::scalar(30_000));
}

#[test]
fn an_extracted_part_takes_what_it_reads_and_gives_what_is_needed() {
    let text = "main { x = f32[] parameter(0)  two = f32[] constant(2)  a = f32[] negate(x)
        b = f32[] multiply(a, two)  c = f32[] add(b, x)  d = f32[] subtract(c, a) }";
    let whole = parse(text).unwrap().entry;
    let insts: Vec<_> = whole.insts().collect();
    let part = whole.extract(&[insts[4], insts[2], insts[3]], &Users::new(&whole), |_| true);
    assert_eq!(part.inputs, [insts[0].value(0)]);
    assert_eq!(part.outputs, [insts[2].value(0), insts[4].value(0)]);
    let results = interpret(&part.computation, &[Literal::scalar(3f32)]).unwrap();
    assert_eq!(results, [Literal::scalar(-3f32), Literal::scalar(-3f32)]);
}

#[test]
fn a_bitcast_past_the_limit_is_an_error() {
    for &to in ElementType::ALL.iter().filter(|to| to.bytes() < F32.bytes()) {
        let shape = Shape::new(F32, [i32::MAX as usize]);
        let error = Tracer::build(&[shape], |_, x| vec![x[0].bitcast(to)]).unwrap_err();
        assert!(error.to_string().contains("past the limit"), "{to}: {error}");
    }
}
