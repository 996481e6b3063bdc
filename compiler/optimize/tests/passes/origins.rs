//! Which graph node an instruction is put down to.

use firnc_base::Unobserved;

#[test]
fn a_product_keeps_its_node_when_a_scale_moves_into_it() {
    let module = firnc_hlo::parse(
        r#"ENTRY main {
             x = f32[1,2] parameter(0)
             w = f32[2,2] constant({{1, 2}, {3, 4}})
             d = f32[1,2] dot(x, w), lhs_contracting_dims={1}, rhs_contracting_dims={0},
                 metadata={op_name="dense"}
             s = f32[1,2] constant({{5, 6}})
             ROOT y = f32[1,2] multiply(d, s), metadata={op_name="scale"}
           }"#,
    );
    let entry = firnc_optimize::pipeline().run(module.unwrap(), &mut Unobserved).unwrap().entry;
    let root = &entry[entry.results()[0].inst];
    assert_eq!((root.op.name(), root.origin.as_deref()), ("dot", Some("dense")));
}
