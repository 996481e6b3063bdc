use crate::check::{Case, case};

fn fused(program: Case) -> String {
    program.fused().0.to_string()
}

#[test]
fn an_epilogue_joins_its_product_but_an_operand_does_not() {
    insta::assert_snapshot!(fused(case(
        "x = f32[4,8] parameter(0)
         w = f32[16,8] parameter(1)
         e = f32[4,8] exponential(x)
         t = f32[8,16] transpose(w), dimensions={1,0}
         d = f32[4,16] dot(e, t), lhs_contracting_dims={1}, rhs_contracting_dims={0}
         ROOT r = f32[4,16] tanh(d)"
    )));
}

#[test]
fn a_value_that_is_read_in_two_ways_is_stored() {
    insta::assert_snapshot!(fused(case(
        "x = f32[8,8] parameter(0)
         e = f32[8,8] exponential(x)
         t = f32[8,8] transpose(e), dimensions={1,0}
         s = f32[8,8] add(e, t)
         ROOT r = f32[8,8] multiply(s, s)"
    )));
}

#[test]
fn a_value_with_two_elementwise_users_stays_in_a_register() {
    let program = case(
        "x = f32[50] parameter(0)
         e = f32[50] exponential(x)
         a = f32[50] add(e, x)
         b = f32[50] multiply(e, a)
         ROOT r = (f32[50], f32[50]) tuple(a, b)",
    );
    let lowered = program.check().lower().unwrap();
    assert_eq!((lowered.kernels.len(), lowered.buffers.len()), (1, 0));
}

#[test]
fn padding_becomes_a_pad_and_cropping_stays() {
    insta::assert_snapshot!(fused(case(
        "x = f32[1,6,2] parameter(0)
         k = f32[3,2,2] parameter(1)
         ROOT y = f32[1,10,2] convolution(x, k), dim_labels=b0f_0io->b0f,
             window={size=3 pad=2_-1 lhs_dilate=2}"
    )));
}
