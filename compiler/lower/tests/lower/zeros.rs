use crate::check::{Case, case, check_random};
use firnc_lower::Schedules;

/// A dense layer on one row, after an elementwise operation with zero.
fn layer(op: &str, steps: usize, columns: usize) -> Case {
    rows(op, [1, steps, columns])
}

fn rows(op: &str, [rows, steps, columns]: [usize; 3]) -> Case {
    let program = case(format!(
        "x = f32[{rows},{steps}] parameter(0)
         w = f32[{steps},{columns}] parameter(1)
         zero = f32[] constant(0)
         zeros = f32[{rows},{steps}] broadcast(zero), dimensions={{}}
         a = f32[{rows},{steps}] {op}(x, zeros)
         ROOT d = f32[{rows},{columns}] dot(a, w),
             lhs_contracting_dims={{1}}, rhs_contracting_dims={{0}}"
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

#[test]
fn many_rows_skip_their_zeros_or_keep_them_by_how_many_there_are() {
    // The shift leaves none of the data, a quarter, a half, or all.
    for shift in [-1.0, -0.5, 0.0, 1.5] {
        check_random(6, |sizes| {
            let [count, steps, columns] =
                [8..=210, 48..=200, 61..=200].map(|it| sizes.of::<1>(it)[0]);
            let program = rows("maximum", [count, steps, columns]).on("znver3");
            assert!(skips(&program));
            program.edit(0, move |_, x| x + shift)
        });
    }
    assert!(!skips(&rows("subtract", [100, 64, 128])));
}

#[test]
fn narrow_rows_take_their_steps_two_at_a_time() {
    for (steps, columns) in [(64, 32), (150, 32), (192, 64)] {
        // Some rows have no zero with which to make up an even number.
        let edit = move |at, x: f32| if at / steps % 16 == 0 { 1.0 + x.abs() } else { x - 0.5 };
        assert!(skips(rows("maximum", [50, steps, columns]).on("znver3").edit(0, edit).check()));
    }
}

#[test]
fn a_convolution_skips_zeros_in_each_tap() {
    let program = case(
        "x = f32[2,11,9,40] parameter(0)
         w = f32[3,2,40,128] parameter(1)
         zero = f32[] constant(0)
         zeros = f32[2,11,9,40] broadcast(zero), dimensions={}
         a = f32[2,11,9,40] maximum(x, zeros)
         c = f32[2,3,3,128] convolution(a, w), window={size=3x2 stride=4x4 pad=1_1x1_1},
             dim_labels=b01f_01io->b01f
         ROOT t = f32[2,3,3,128] tanh(c)",
    );
    assert!(skips(program.weights(1).edit(0, |_, x| x - 0.3).check()));
}

#[test]
fn nan_stays_in_its_row_among_many() {
    let edit = |at, x: f32| if at == 3 * 100 + 70 { f32::NAN } else { x - 0.5 };
    let program = rows("maximum", [40, 100, 128]).edit(0, edit);
    let sums = program.run()[0].to_f64s();
    assert!(skips(&program) && (0..).zip(sums).all(|(at, sum)| sum.is_nan() == (at / 128 == 3)));
}
