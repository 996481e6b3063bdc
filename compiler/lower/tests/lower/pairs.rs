use crate::check::{Case, case, check_random, dense_layer, target};
use firnc_lower::Schedules;

const ROWS: usize = 48;
const STEPS: usize = 200;
const COLUMNS: usize = 96;

fn product() -> Case {
    dense_layer([ROWS, STEPS, COLUMNS])
}

fn is_paired(program: &Case) -> bool {
    program.schedules().contains("winograd")
}

/// Takes each error relative to the sizes of its own sum's terms, and holds the worst to twice
/// that of plain `f32` sums. Results that are not finite must be the same.
fn check_each_element(program: &Case) {
    let ([x, w], result) = ([0, 1].map(|it| program.values()[it].to_f64s()), &program.run()[0]);
    let mut worst = [0.0; 2];
    for (position, got) in result.to_f64s().into_iter().enumerate() {
        let (row, column) = (position / COLUMNS, position % COLUMNS);
        let terms = (0..STEPS).map(|step| x[row * STEPS + step] * w[step * COLUMNS + column]);
        let plain = f64::from(terms.clone().fold(0.0, |sum, term| (f64::from(sum) + term) as f32));
        let (sum, sizes) = terms.fold((0.0, 0.0), |it, term| (it.0 + term, it.1 + term.abs()));
        if sum.is_finite() && sizes > 0.0 {
            assert!(got.is_finite(), "{got} for {sum} in row {row}");
            worst = [0, 1].map(|it| f64::max(worst[it], ([got, plain][it] - sum).abs() / sizes));
        } else {
            assert!(got == sum || (got.is_nan() && sum.is_nan()), "{got} for {sum} in row {row}");
        }
    }
    assert!(worst[0] <= 2.0 * worst[1], "off by {:e}, and plain sums by {:e}", worst[0], worst[1]);
}

#[test]
fn products_of_any_size_and_layout() {
    check_random(10, |sizes| {
        let ([m], [k, n], [side]) = (sizes.of(7..=40), sizes.of(64..=150), sizes.of(0..=1));
        let weights = if side == 0 { format!("{k},{n}") } else { format!("{n},{k}") };
        let program = case(format!(
            "x = f32[{m},{k}] parameter(0)
             y = f32[{m},{n}] parameter(1)
             w = f32[{weights}] parameter(2)
             d = f32[{m},{n}] dot(x, w), lhs_contracting_dims={{1}}, rhs_contracting_dims={{{side}}}
             ROOT s = f32[{m},{n}] maximum(d, y)"
        ));
        let program = program.weights(1);
        assert!(is_paired(&program));
        program
    });
}

#[test]
fn products_over_several_axes_of_each_kind() {
    let program = case(
        "x = f32[3,5,4,35] parameter(0)
         w = f32[2,3,35,64] parameter(1)
         ROOT d = f32[5,4,2,64] dot(x, w), lhs_contracting_dims={0,3}, rhs_contracting_dims={1,2}",
    );
    assert!(is_paired(program.weights(1).check()));
}

/// Two products around a depthwise convolution, and one beside them.
fn bottleneck([batch, size, stride, narrow, wide]: [usize; 5]) -> Case {
    let (small, labels) = ((size - 1) / stride + 1, "dim_labels=b01f_01io->b01f");
    let (result, strides) =
        (format!("f32[{batch},{small},{small},{narrow}]"), format!("stride={stride}x{stride}"));
    let program = case(format!(
        "x = f32[{batch},{size},{size},{narrow}] parameter(0)
         a = f32[1,1,{narrow},{wide}] parameter(1)
         b = f32[3,3,1,{wide}] parameter(2)
         c = f32[1,1,{wide},{narrow}] parameter(3)
         s = f32[1,1,{narrow},{narrow}] parameter(4)
         e = f32[{batch},{size},{size},{wide}] convolution(x, a), window={{size=1x1}}, {labels}
         d = f32[{batch},{small},{small},{wide}] convolution(e, b), {labels},
             window={{size=3x3 {strides} pad=1_1x1_1}}, feature_group_count={wide}
         p = {result} convolution(d, c), window={{size=1x1}}, {labels}
         q = {result} convolution(x, s), window={{size=1x1 {strides}}}, {labels}
         ROOT r = {result} add(p, q)"
    ));
    program.weights(4)
}

#[test]
fn products_in_bands() {
    for sizes in [[1, 30, 1, 64, 192], [2, 23, 2, 72, 128], [1, 12, 2, 64, 1024]] {
        let schedules = bottleneck(sizes).check().schedules();
        assert!(schedules.contains("winograd") && schedules.contains('{'), "{schedules}");
    }
}

#[test]
fn rows_that_overlap() {
    for length in [40, 3000] {
        let (fewer, labels) = (length - 4, "dim_labels=b0f_0io->b0f");
        let program = case(format!(
            "x = f32[1,{length},8] parameter(0)
             a = f32[1,8,32] parameter(1)
             b = f32[3,32,64] parameter(2)
             y = f32[1,{length},32] convolution(x, a), window={{size=1}}, {labels}
             ROOT z = f32[1,{fewer},64] convolution(y, b), window={{size=3 rhs_dilate=2}}, {labels}"
        ));
        assert!(is_paired(program.weights(2).check()));
    }
}

#[test]
fn many_rows_go_a_block_at_a_time() {
    let program = case(
        "x = f32[1031,80] parameter(0)
         w = f32[80,64] parameter(1)
         ROOT d = f32[1031,64] dot(x, w), lhs_contracting_dims={1}, rhs_contracting_dims={0}",
    );
    let program = program.weights(1);
    assert!(is_paired(program.check()));
    assert!(program.lower().unwrap().buffers.is_empty());
}

#[test]
fn rows_and_columns_of_any_scale_are_as_accurate_as_plain_sums() {
    let by_row = |at: usize, x: f32| x * 10f32.powi((at / STEPS) as i32 - 24);
    let by_column = |at: usize, w: f32| w * 0.7f32.powi((at % COLUMNS) as i32);
    for program in [product().edit(0, by_row), product().edit(1, by_column)] {
        assert!(is_paired(&program));
        check_each_element(&program);
    }
}

#[test]
fn rows_with_a_mean_are_as_accurate_as_plain_sums() {
    check_each_element(&product().edit(0, |_, x| 50.0 + x));
    check_each_element(&product().edit(0, |_, x| x.max(0.0)).edit(1, |_, w| 1.0 + w));
}

#[test]
fn a_huge_feature_with_tiny_weights_spoils_nothing() {
    for step in [0, 1, 2, 4, STEPS - 1] {
        for (huge, tiny) in [(1e2, 1e-2), (1e6, 1e-6), (1e37, 0.0)] {
            let program = product()
                .edit(0, move |at, x| if at % STEPS == step { x * huge } else { x * 1e-3 })
                .edit(1, move |at, w| if at / COLUMNS == step { w * tiny } else { w });
            assert!(is_paired(&program));
            check_each_element(&program);
        }
    }
}

#[test]
fn zeros_and_what_is_not_finite_give_what_plain_sums_do() {
    let specials = [f32::INFINITY, f32::NEG_INFINITY, f32::NAN];
    for (row, step) in [(0, 0), (13, 1), (26, 5), (ROWS - 1, STEPS - 1)] {
        for special in specials {
            let put = move |at, x| if at == row * STEPS + step { special } else { x };
            check_each_element(&product().edit(0, put));
        }
    }
    check_each_element(&product().edit(0, |at, x| if at / STEPS == 20 { 0.0 } else { x }));
    check_each_element(&product().edit(1, |at, w| if at % COLUMNS == 20 { 0.0 } else { w }));
}

#[test]
fn a_row_that_picks_one_row_of_the_weights_gets_it_exactly() {
    let program = product().edit(0, |at, _| f32::from(at % STEPS == at / STEPS));
    let weights = program.values()[1].to_f64s();
    assert_eq!(program.run()[0].to_f64s(), weights[..ROWS * COLUMNS]);
}

#[test]
fn weights_that_do_not_suit_are_summed_plainly() {
    let blocks = |at: usize, w| if at % 2 == at / COLUMNS % 2 { w } else { 0.0 };
    let one_sparse_column = |at: usize, w| if at % COLUMNS == 5 && at > COLUMNS { 0.0 } else { w };
    let infinite = |at: usize, w| if at == 77 { f32::INFINITY } else { w };
    for edit in [blocks, one_sparse_column, infinite, |_, w| w * 1e20] {
        let program = product().edit(1, edit);
        assert!(!is_paired(&program));
        check_each_element(&program);
    }
}

#[test]
fn any_tile_gives_the_same_sums() {
    let tiles = [
        "vectors=a:2x16",
        "vectors=b:1x4 rows=a:9",
        "rows=a:12",
        "reduced_lanes=16",
        "vectors=b:1x16",
    ];
    for tile in tiles {
        let line = format!("dot: [48/199] [48,200] [48,96/200] {tile}");
        let mut program = product();
        program.options.schedules = Schedules::parse("file", &line).unwrap();
        check_each_element(&program);
    }
}

#[test]
fn pairs_can_be_refused() {
    let [mut all, mut one] = [product(), product()];
    all.options.winograd = false;
    one.options.schedules = Schedules::parse("file", "dot: algorithm=direct").unwrap();
    assert!(is_paired(&product()) && !is_paired(&all) && !is_paired(&one));
}

#[test]
fn other_cpus_can_share_the_scaled_weights() {
    let program = |cpu| {
        let mut program = product().edit(1, |at, w| w * (1 + at % COLUMNS) as f32).on(cpu);
        program.options.siblings = vec![target("znver5")];
        program
    };
    let constants = |cpu| program(cpu).check().lower().unwrap().module.constants.into_iter();
    let paired = Vec::from_iter(constants("znver5").map(|constant| constant.data));
    assert!(constants("x86-64-v3").all(|constant| paired.contains(&constant.data)));
}

#[test]
fn small_tiles_take_pairs_only_where_most_is_saved() {
    let pairs = |[rows, steps, columns]: [usize; 3]| {
        ["znver5", "znver3", "haswell"]
            .map(|cpu| is_paired(&dense_layer([rows, steps, columns]).on(cpu)))
    };
    assert_eq!(pairs([24, 256, 256]), [true, true, false]);
    assert_eq!(pairs([24, 192, 192]), [true, false, false]);
    assert_eq!(pairs([18, 256, 256]), [true, false, false]);
    assert_eq!(pairs([8, 256, 256]), [true, false, false]);
    let schedules = dense_layer([24, 256, 256]).on("znver3").check().schedules();
    assert!(schedules.contains("[24,256/256] vectors=b:2x8 rows=a:4"), "{schedules}");
}

#[test]
fn few_channels_join_the_columns_of_their_window() {
    let program = case(
        "x = f32[1,16,16,4] parameter(0)
         w = f32[5,5,4,64] parameter(1)
         ROOT c = f32[1,4,4,64] convolution(x, w), window={size=5x5 stride=3x3},
             dim_labels=b01f_01io->b01f",
    );
    let schedules = program.weights(1).check().schedules();
    assert!(schedules.contains("winograd") && schedules.contains("/5,20]"), "{schedules}");
}
