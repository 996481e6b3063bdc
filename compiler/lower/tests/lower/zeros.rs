use crate::check::{Case, case, check_random};
use firnc_lower::Schedules;

/// A dense layer on one row, after an elementwise operation with zero.
fn layer(op: &str, steps: usize, columns: usize) -> Case {
    let program = case(format!(
        "x = f32[1,{steps}] parameter(0)
         w = f32[{steps},{columns}] parameter(1)
         zero = f32[] constant(0)
         zeros = f32[1,{steps}] broadcast(zero), dimensions={{}}
         a = f32[1,{steps}] {op}(x, zeros)
         ROOT d = f32[1,{columns}] dot(a, w), lhs_contracting_dims={{1}}, rhs_contracting_dims={{0}}"
    ));
    program.weights(1)
}

fn skips(program: &Case) -> bool {
    program.schedules().contains("zeros=skip")
}

#[test]
fn a_row_after_a_relu_skips_its_zeros() {
    check_random(8, |sizes| {
        let ([steps], [columns]) = (sizes.of(48..=200), sizes.of(64..=128));
        let program = layer("maximum", steps, columns);
        assert!(skips(&program));
        program
    });
    assert!(!skips(&layer("subtract", 100, 100)));
}

#[test]
fn rows_of_only_zeros_and_of_none() {
    layer("maximum", 130, 80).edit(0, |_, x| -x.abs()).check();
    layer("maximum", 130, 80).edit(0, |_, x| 1.0 + x.abs()).check();
}

#[test]
fn nan_is_not_skipped() {
    let in_data = layer("maximum", 100, 80).edit(0, |at, x| if at == 70 { f32::NAN } else { x });
    assert!(skips(&in_data) && in_data.run()[0].to_f64s().iter().all(|sum| sum.is_nan()));

    // Zero times infinity is NaN too.
    let in_weights = layer("maximum", 100, 80)
        .edit(0, |_, _| -1.0)
        .edit(1, |at, w| if at == 0 { f32::INFINITY } else { w });
    assert!(!skips(&in_weights) && in_weights.run()[0].to_f64s()[0].is_nan());
}

#[test]
fn a_schedule_decides() {
    for (op, setting) in [("maximum", "keep"), ("subtract", "skip")] {
        let (mut program, line) = (layer(op, 100, 75), format!("dot: [75/100] zeros={setting}"));
        program.options.schedules = Schedules::parse("file", &line).unwrap();
        assert_eq!(skips(program.check()), setting == "skip");
    }
}
