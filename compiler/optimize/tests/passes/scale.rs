//! Deep graphs and large constants.

use firnc_base::ElementType::F32;
use firnc_base::{Literal, Shape, Unobserved};
use firnc_hlo::{Computation, Module, Op, Tracer};

fn optimize(entry: Computation) -> Computation {
    let module = Module { name: "large".into(), entry };
    firnc_optimize::pipeline().run(module, &mut Unobserved).unwrap().entry
}

/// The slice would travel up the whole chain, a stack frame or more for each step.
#[test]
fn a_deep_chain_needs_little_stack() {
    let entry = Tracer::build(&[Shape::new(F32, [8, 8])], |_, x| {
        vec![(0..2000).fold(x[0], |x, _| x.tanh()).slice_in(0, 0..1)]
    });
    let entry = entry.unwrap();
    let thread = std::thread::Builder::new().stack_size(1 << 20).spawn(|| optimize(entry));
    assert_eq!(thread.unwrap().join().unwrap().len(), 2002);
}

#[test]
fn unrolled_steps_share_their_folded_weights() {
    let entry = Tracer::build(&[Shape::new(F32, [1, 32])], |tracer, x| {
        let weights = tracer.constant(Literal::from_numbers(Shape::new(F32, [32, 32]), 0..1024));
        vec![(0..50).fold(x[0], |x, _| (x.matmul(weights.matrix_transpose()) * 0.5).tanh())]
    });
    let entry = optimize(entry.unwrap());
    let constants = entry.insts().filter(|&inst| matches!(entry[inst].op, Op::Constant(_)));
    assert_eq!((constants.count(), entry.len()), (1, 102));
}
