//! Arrays of short rows that are stored by columns, and the transposes at their edges.

use crate::check::{Case, case, check_random};

/// Three padded convolutions, with `features` between them.
fn layers([height, width]: [usize; 2], [inputs, features, outputs]: [usize; 3]) -> Case {
    let image = |features: usize| format!("f32[1,{height},{width},{features}]");
    let (input, inner, output) = (image(inputs), image(features), image(outputs));
    let how = "dim_labels=b01f_01io->b01f, window={size=3x3 pad=1_1x1_1}";
    let program = case(format!(
        "x = {input} parameter(0)
         u = f32[3,3,{inputs},{features}] parameter(1)
         v = f32[3,3,{features},{features}] parameter(2)
         w = f32[3,3,{features},{outputs}] parameter(3)
         a = {inner} convolution(x, u), {how}
         b = {inner} tanh(a)
         c = {inner} convolution(b, v), {how}
         d = {inner} tanh(c)
         ROOT e = {output} convolution(d, w), {how}"
    ));
    program.weights(3)
}

#[test]
fn few_channels_have_their_vectors_along_the_image() {
    // The taller image goes through rings of rows.
    for (cpu, height) in [("znver5", 4), ("znver3", 4), ("znver3", 120)] {
        let schedules = layers([height, 64], [3, 5, 2]).on(cpu).check().schedules();
        assert!(schedules.contains("5,64/") && !schedules.contains("64,5/"), "{schedules}");
    }
}

#[test]
fn channels_that_fill_vectors_stay_last() {
    for cpu in ["znver5", "znver3"] {
        let schedules = layers([1, 64], [3, 16, 2]).on(cpu).schedules();
        assert!(schedules.contains("64,16/") && !schedules.contains("16,64/"), "{schedules}");
    }
}

#[test]
fn narrow_images_of_any_size() {
    check_random(12, |sizes| {
        let ([height], [width]) = (sizes.of(1..=40), sizes.of(16..=140));
        layers([height, width], sizes.of(1..=11))
    });
}

/// Each lane of the last layer stores a run of its own, with a gap after it or none.
#[test]
fn runs_of_any_length_are_stored() {
    for (outputs, gap) in (1..=9).flat_map(|outputs| [(outputs, 0), (outputs, 3)]) {
        let how = "lhs_contracting_dims={1}, rhs_contracting_dims={0}";
        let program = case(format!(
            "x = f32[75,3] parameter(0)
             v = f32[3,5] parameter(1)
             w = f32[5,{outputs}] parameter(2)
             a = f32[75,5] dot(x, v), {how}
             b = f32[75,5] tanh(a)
             c = f32[75,{outputs}] dot(b, w), {how}
             one = f32[] constant(1)
             ROOT d = f32[75,{}] pad(c, one), padding=0_0x0_{gap}",
            outputs + gap
        ));
        program.weights(2).check();
    }
}

#[test]
fn a_running_sum_of_short_rows_takes_many_rows_at_once() {
    let program = case(
        "x = f32[200,6] parameter(0)
         e = f32[200,6] exponential(x)
         zero = f32[] constant(0)
         sums = f32[200,6] reduce-window(e, zero), window={size=1x6 pad=0_0x5_0}, to_apply=add
         ROOT r = f32[200] reduce(sums, zero), dimensions={1}, to_apply=max",
    );
    let schedules = program.check().schedules();
    assert!(schedules.contains("[200,5] vectors=a:"), "{schedules}");
}
