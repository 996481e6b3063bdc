//! Sums of narrow floats.

use firnc_base::ElementType::BF16;
use firnc_base::{Literal, Shape, Unobserved};
use firnc_hlo::{Module, Tracer, interpret};

/// In `bf16`, 256 + 1 is 256.
#[test]
fn a_long_sum_does_not_stall() {
    let ones = Literal::from_numbers(Shape::new(BF16, [1000]), [1; 1000]);
    let entry = Tracer::build(&[ones.shape().clone()], |_, x| vec![x[0].sum(&[0])]).unwrap();
    let module =
        firnc_optimize::pipeline().run(Module { name: "sum".into(), entry }, &mut Unobserved);
    assert_eq!(interpret(&module.unwrap().entry, &[ones]).unwrap()[0].to_f64s(), [1000.0]);
}
