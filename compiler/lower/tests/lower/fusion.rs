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

#[test]
fn a_cheap_step_from_a_stored_array_is_repeated_in_each_user() {
    let program = case(
        "x = f32[6,40] parameter(0)
         mean = f32[6] parameter(1)
         zero = f32[] constant(0)
         means = f32[6,40] broadcast(mean), dimensions={0}
         centred = f32[6,40] subtract(x, means)
         sum = f32[6] reduce(centred, zero), dimensions={1}, to_apply=add
         sums = f32[6,40] broadcast(sum), dimensions={0}
         ROOT r = f32[6,40] multiply(centred, sums)",
    );
    let buffers = program.check().lower().unwrap().buffers;
    assert_eq!(Vec::from_iter(buffers.iter().map(|it| it.shape.count())), [6]);
}

#[test]
fn a_full_fusion_still_takes_its_broadcasts() {
    let steps = (0..200).map(|i| format!("y{} = f32[99] minimum(y{i}, limits)\n", i + 1));
    let program = case(format!(
        "y0 = f32[99] parameter(0)
         limit = f32[] parameter(1)
         limits = f32[99] broadcast(limit), dimensions={{}}
         {} ROOT r = f32[99] negate(y200)",
        String::from_iter(steps)
    ));
    let entry = program.check().fused().0.entry;
    assert!(entry.insts().all(|inst| entry[inst].op.name() != "broadcast"));
}

#[test]
fn all_users_of_a_product_see_the_same_rounding() {
    case(
        "x = f32[4,40] parameter(0)
         large = f32[] constant(12345678901)
         scale = f32[4,40] broadcast(large), dimensions={}
         y = f32[4,40] multiply(x, scale)
         lowest = f32[] constant(-inf)
         top = f32[4] reduce(y, lowest), dimensions={1}, to_apply=max
         less = f32[4] negate(top)
         shift = f32[4,40] broadcast(less), dimensions={0}
         z = f32[4,40] add(y, shift)
         ROOT r = f32[4,40] exponential(z)",
    )
    .check();
}

#[test]
fn reductions_of_the_same_elements_share_a_pass() {
    let program = |second: &str| {
        case(format!(
            "x = f32[9,70] parameter(0)
             zero = f32[] constant(0)
             sum = f32[9] reduce(x, zero), dimensions={{1}}, to_apply=add
             sums = f32[9,70] broadcast(sum), dimensions={{0}}
             y = f32[9,70] multiply(x, {second})
             most = f32[9] reduce(y, zero), dimensions={{1}}, to_apply=max
             both = f32[9] subtract(most, sum)
             ROOT t = (f32[9], f32[9]) tuple(sum, both)"
        ))
    };
    let passes = |second| program(second).check().schedules().matches("[9/70]").count();
    assert_eq!([passes("x"), passes("sums")], [1, 2]);
}

#[test]
fn short_rows_with_a_bias_and_a_scale_fill_whole_vectors() {
    for (rows, width) in [(37, 2), (37, 4), (5, 8)] {
        let program = case(format!(
            "x = f32[{rows},{width}] parameter(0)
             s = f32[{rows}] parameter(1)
             b = f32[{width}] parameter(2)
             scales = f32[{rows},{width}] broadcast(s), dimensions={{0}}
             biases = f32[{rows},{width}] broadcast(b), dimensions={{1}}
             y = f32[{rows},{width}] multiply(x, scales)
             ROOT z = f32[{rows},{width}] add(y, biases)"
        ));
        let schedules = program.weights(1).check().schedules();
        assert!(schedules.contains(&format!("[{}] vectors", rows * width)), "{schedules}");
    }
}

#[test]
fn a_band_fetches_its_next_rows_if_they_are_far() {
    let prefetches = |rows: usize| {
        let program = case(format!(
            "x = f32[{rows},1000] parameter(0)
             zero = f32[] constant(0)
             s = f32[{rows}] reduce(x, zero), dimensions={{1}}, to_apply=add
             b = f32[{rows},1000] broadcast(s), dimensions={{0}}
             d = f32[{rows},1000] subtract(x, b)
             ROOT t = f32[{rows},1000] tanh(d)"
        ));
        program.check().lower().unwrap().module.to_string().matches("prefetch").count()
    };
    assert!(prefetches(301) > 0);
    assert_eq!(prefetches(30), 0);
}

#[test]
fn a_band_does_not_take_a_product_one_row_at_a_time() {
    let program = case(
        "x = f32[1,202,152,64] parameter(0)
         w = f32[3,3,64,128] parameter(1)
         ROOT c = f32[1,100,75,128] convolution(x, w), window={size=3x3 stride=2x2},
             dim_labels=b01f_01io->b01f",
    );
    let schedules = program.weights(1).schedules();
    assert!(schedules.contains("winograd") && schedules.contains("[36,"), "{schedules}");
}

#[test]
fn the_rows_of_a_butterfly_share_one_tile() {
    let program = case(
        "x = c64[16,1000] parameter(0)
         y = c64[16,1000] fft(x), fft_type=FFT, fft_length={1000}
         ROOT r = f32[16,1000] real(y)",
    );
    let schedules = program.schedules();
    assert!(schedules.contains("rows=b:5"), "{schedules}");
}

#[test]
fn short_rows_are_joined_by_repeating_their_constants() {
    for (channels, columns, joined) in [(3, 32, 48), (5, 16, 80), (6, 7, 42), (2, 24, 16)] {
        let (shape, wider) = (format!("f32[1,9,{columns},{channels}]"), columns + 2);
        let program = case(format!(
            "x = f32[1,11,{wider},{channels}] parameter(0)
             k = f32[3,3,1,{channels}] parameter(1)
             mean = f32[{channels}] parameter(2)
             y = {shape} convolution(x, k), dim_labels=b01f_01io->b01f,
                 feature_group_count={channels}, window={{size=3x3}}
             means = {shape} broadcast(mean), dimensions={{3}}
             ROOT r = {shape} subtract(y, means)"
        ));
        let schedules = program.weights(2).check().schedules();
        assert!(schedules.contains(&format!(",{joined}/3,3]")), "{schedules}");
    }
}

#[test]
fn a_large_constant_is_not_repeated() {
    let program = case(
        "x = f32[500,32,3] parameter(0)
         centres = f32[500,3] parameter(1)
         all = f32[500,32,3] broadcast(centres), dimensions={0,2}
         ROOT r = f32[500,32,3] subtract(x, all)",
    );
    assert!(program.weights(1).schedules().contains("[500,32,3]"));
}

#[test]
fn a_product_with_a_vector_gathers_its_matrix_in_place() {
    let program = case(
        "x = f32[3,40] parameter(0)
         picks = s32[3,1] parameter(1)
         all = f32[8,40,50] parameter(2)
         w = f32[3,40,50] gather(all, picks), offset_dims={1,2}, collapsed_slice_dims={0},
             start_index_map={0}, index_vector_dim=1, slice_sizes={1,40,50}
         ROOT y = f32[3,50] dot(x, w), lhs_batch_dims={0}, rhs_batch_dims={0},
             lhs_contracting_dims={1}, rhs_contracting_dims={1}",
    );
    let schedules = program.weights(1).check().schedules();
    assert_eq!(schedules.matches('[').count(), 1, "{schedules}");
}

#[test]
fn a_gather_takes_its_starts_from_the_parts_of_a_concatenation() {
    // The second count of rows is more than there are, so those starts are clamped.
    for rows in [9, 12] {
        let program = case(format!(
            "x = f32[9,20] parameter(0)
             columns = s32[{rows},7,1] parameter(1)
             rows = s32[{rows},7,1] iota(), iota_dimension=0
             starts = s32[{rows},7,2] concatenate(rows, columns), dimensions={{2}}
             ROOT r = f32[{rows},7] gather(x, starts), offset_dims={{}}, collapsed_slice_dims={{0,1}},
                 start_index_map={{0,1}}, index_vector_dim=2, slice_sizes={{1,1}}"
        ));
        assert!(program.check().lower().unwrap().buffers.is_empty());
    }
}

#[test]
fn a_column_is_copied_if_many_rows_read_it() {
    for (rows, is_copied) in [(3, false), (40, true)] {
        let program = case(format!(
            "boxes = f32[30,4] parameter(0)
             x = f32[{rows},30] parameter(1)
             column = f32[30,1] slice(boxes), slice={{[0:30], [2:3]}}
             row = f32[30] reshape(column)
             rows = f32[{rows},30] broadcast(row), dimensions={{1}}
             ROOT r = f32[{rows},30] minimum(x, rows)"
        ));
        assert_eq!(program.check().lower().unwrap().buffers.len(), usize::from(is_copied));
    }
}

#[test]
fn a_reduction_fills_its_vectors_before_it_is_widened() {
    let program = case(
        "x = f32[40,64] parameter(0)
         zero = f32[] constant(0)
         sums = f32[64] reduce(x, zero), dimensions={0}, to_apply=add
         ROOT r = f64[64] convert(sums)",
    );
    let schedules = program.check().schedules();
    assert!(schedules.contains("[64/40] vectors=a:4x16"), "{schedules}");
}

#[test]
fn attention_is_one_band_even_if_its_values_are_packed() {
    let program = case(
        "q = f32[256,16] parameter(0)
         k = f32[16,256] parameter(1)
         all = f32[256,256] parameter(2)
         s = f32[256,256] dot(q, k), lhs_contracting_dims={1}, rhs_contracting_dims={0}
         p = f32[256,256] logistic(s)
         v = f32[256,32] slice(all), slice={[0:256], [64:96]}
         ROOT r = f32[256,32] dot(p, v), lhs_contracting_dims={1}, rhs_contracting_dims={0}",
    );
    let lowered = program.check().lower().unwrap();
    let scratch = Vec::from_iter(lowered.buffers.iter().map(|buffer| buffer.shape.count()));
    assert_eq!((lowered.kernels.len(), scratch), (1, vec![256 * 32]));
}
