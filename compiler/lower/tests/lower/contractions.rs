use crate::check::{case, case_with, check_random, dense_layer};

#[test]
fn matrix_products_with_an_epilogue() {
    check_random(8, |sizes| {
        let ([m, k, n], [weights]) = (sizes.of(1..=70), sizes.of(0..=2));
        case(format!(
            "x = f32[{m},{k}] parameter(0)
             w = f32[{k},{n}] parameter(1)
             b = f32[{n}] parameter(2)
             d = f32[{m},{n}] dot(x, w), lhs_contracting_dims={{1}}, rhs_contracting_dims={{0}}
             c = f32[{m},{n}] broadcast(b), dimensions={{1}}
             s = f32[{m},{n}] add(d, c)
             ROOT t = f32[{m},{n}] tanh(s)"
        ))
        .weights(weights)
    });
}

#[test]
fn few_columns_share_their_lanes_with_steps() {
    for n in [2, 3, 4, 8, 24] {
        let program = case(format!(
            "x = f32[9,96] parameter(0)
             w = f32[96,{n}] parameter(1)
             ROOT d = f32[9,{n}] dot(x, w), lhs_contracting_dims={{1}}, rhs_contracting_dims={{0}}"
        ));
        assert!(program.weights(1).check().schedules().contains("reduced_lanes"));
    }
}

#[test]
fn batched_products_of_transposed_operands() {
    check_random(8, |sizes| {
        let ([m, k, n], [b], [l, r]) = (sizes.of(1..=40), sizes.of(1..=3), sizes.of(1..=2));
        let element = ["f32", "f64", "s32"][b - 1];
        let dims =
            |free, at| if at == 1 { format!("{b},{k},{free}") } else { format!("{b},{free},{k}") };
        case(format!(
            "x = {element}[{}] parameter(0)
             y = {element}[{}] parameter(1)
             ROOT d = {element}[{b},{m},{n}] dot(x, y), lhs_batch_dims={{0}}, rhs_batch_dims={{0}},
                 lhs_contracting_dims={{{l}}}, rhs_contracting_dims={{{r}}}",
            dims(m, l),
            dims(n, r)
        ))
    });
}

#[test]
fn convolutions() {
    check_random(12, |sizes| {
        let ([h, w], [size], [stride, dilation, batch]) =
            (sizes.of(9..=14), sizes.of(1..=4), sizes.of(1..=2));
        let ([groups, inputs], [outputs], [low, high]) =
            (sizes.of(1..=3), sizes.of(1..=20), sizes.of(0..=2));
        let [rows, columns] =
            [h, w].map(|n| (n + low + high - (size - 1) * dilation - 1) / stride + 1);
        let (c, n) = (groups * inputs, groups * outputs);
        case(format!(
            "x = f32[{batch},{h},{w},{c}] parameter(0)
             k = f32[{size},{size},{inputs},{n}] parameter(1)
             ROOT y = f32[{batch},{rows},{columns},{n}] convolution(x, k),
                 dim_labels=b01f_01io->b01f,
                 feature_group_count={groups}, window={{size={size}x{size} stride={stride}x{stride}
                 pad={low}_{high}x{low}_{high} rhs_dilate={dilation}x{dilation}}}"
        ))
        .weights(low.min(1))
    });
}

#[test]
fn an_inverted_residual_block_slides_through_a_ring() {
    for (stride, rows, columns) in [(1, 45, 60), (2, 23, 30)] {
        let program = case(format!(
            "x = f32[2,45,60,4] parameter(0)
             expand = f32[1,1,4,112] parameter(1)
             filter = f32[3,3,1,112] parameter(2)
             project = f32[1,1,112,4] parameter(3)
             a = f32[2,45,60,112] convolution(x, expand), dim_labels=b01f_01io->b01f,
                 window={{size=1x1}}
             b = f32[2,{rows},{columns},112] convolution(a, filter), dim_labels=b01f_01io->b01f,
                 feature_group_count=112, window={{size=3x3 stride={stride}x{stride} pad=1_1x1_1}}
             ROOT c = f32[2,{rows},{columns},4] convolution(b, project), dim_labels=b01f_01io->b01f,
                 window={{size=1x1}}"
        ));
        let lowered = program.weights(3).check().lower().unwrap();
        assert_eq!((lowered.kernels.len(), lowered.buffers.len()), (1, 0));
    }
}

#[test]
fn reductions_along_any_dimensions() {
    check_random(10, |sizes| {
        let (dims, [set]) = (sizes.of::<3>(1..=37), sizes.of(1..=7));
        let list = |reduced: bool, item: &dyn Fn(usize) -> usize| {
            let picked = (0..3).filter(|dim| (set >> dim & 1 == 1) == reduced);
            picked.map(|dim| item(dim).to_string()).collect::<Vec<_>>().join(",")
        };
        let (kept, reduced, [a, b, c]) =
            (list(false, &|dim| dims[dim]), list(true, &|dim| dim), dims);
        case(format!(
            "x = f32[{a},{b},{c}] parameter(0)
             zero = f32[] constant(0)
             least = f32[] constant(-inf)
             square = f32[{a},{b},{c}] multiply(x, x)
             s = f32[{kept}] reduce(square, zero), dimensions={{{reduced}}}, to_apply=add
             m = f32[{kept}] reduce(x, least), dimensions={{{reduced}}}, to_apply=max
             ROOT r = (f32[{kept}], f32[{kept}]) tuple(s, m)"
        ))
    });
}

#[test]
fn large_reductions_go_in_two_stages() {
    for (dims, reduced, kept) in [
        ("40,30,40", "0,1", "40"),
        ("96,700", "0", "700"),
        ("65536", "0", ""),
        ("3,40,30,40", "1,2", "3,40"),
    ] {
        let program = case(format!(
            "x = f32[{dims}] parameter(0)
             start = f32[] constant(0)
             ROOT s = f32[{kept}] reduce(x, start), dimensions={{{reduced}}}, to_apply=add"
        ));
        assert_eq!(program.check().fused().0.to_string().matches("reduce(").count(), 2);
    }
}

#[test]
fn argmax() {
    const PICK: &str = "pick {
        a = f32[] parameter(0)  i = s32[] parameter(1)
        b = f32[] parameter(2)  j = s32[] parameter(3)
        ahead = pred[] compare(a, b), direction=GT
        value = f32[] select(ahead, a, b)  place = s32[] select(ahead, i, j)
        ROOT r = (f32[], s32[]) tuple(value, place) }";
    check_random(4, |sizes| {
        let ([a, b], [dim]) = (sizes.of(1..=50), sizes.of(0..=1));
        let kept = [b, a][dim];
        case_with(
            PICK,
            format!(
                "x = f32[{a},{b}] parameter(0)
             i = s32[{a},{b}] iota(), iota_dimension={dim}
             least = f32[] constant(-inf)
             none = s32[] constant(0)
             ROOT r = (f32[{kept}], s32[{kept}]) reduce(x, i, least, none), dimensions={{{dim}}},
                 to_apply=pick"
            ),
        )
    });
}

#[test]
fn pooling_and_scans() {
    check_random(4, |sizes| {
        let [h, w, c] = sizes.of(3..=21);
        let (rows, columns, down, across) = (h.div_ceil(2), w.div_ceil(2), h - 1, c - 1);
        let (shape, pooled) = (format!("f32[{h},{w},{c}]"), format!("f32[{rows},{columns},{c}]"));
        case(format!(
            "x = {shape} parameter(0)
             zero = f32[] constant(0)
             least = f32[] constant(-inf)
             p = {pooled} reduce-window(x, least),
                 window={{size=3x3x1 stride=2x2x1 pad=1_1x1_1x0_0}}, to_apply=max
             f = {shape} reduce-window(x, zero), window={{size={h}x1x1 pad={down}_0x0_0x0_0}},
                 to_apply=add
             b = {shape} reduce-window(x, zero), window={{size=1x1x{c} pad=0_0x0_0x0_{across}}},
                 to_apply=add
             ROOT r = ({pooled}, {shape}, {shape}) tuple(p, f, b)"
        ))
    });
}

#[test]
fn long_scans_go_by_blocks() {
    for padding in ["499_0", "0_499"] {
        let program = case(format!(
            "x = f32[500,2] parameter(0)
             zero = f32[] constant(0)
             ROOT s = f32[500,2] reduce-window(x, zero), window={{size=500x1 pad={padding}x0_0}},
                 to_apply=add"
        ));
        assert_eq!(program.check().fused().0.to_string().matches("reduce-window(").count(), 2);
    }
}

#[test]
fn softmax_runs_by_blocks_of_rows() {
    let program = case(
        "x = f32[301,500] parameter(0)
         zero = f32[] constant(0)
         least = f32[] constant(-inf)
         m = f32[301] reduce(x, least), dimensions={1}, to_apply=max
         ms = f32[301,500] broadcast(m), dimensions={0}
         d = f32[301,500] subtract(x, ms)
         e = f32[301,500] exponential(d)
         s = f32[301] reduce(e, zero), dimensions={1}, to_apply=add
         ss = f32[301,500] broadcast(s), dimensions={0}
         ROOT r = f32[301,500] divide(e, ss)",
    );
    let lowered = program.check().lower().unwrap();
    assert!(lowered.buffers.iter().all(|buffer| buffer.bytes < 2000), "{:?}", lowered.buffers);
}

#[test]
fn long_epilogues_of_doubles_take_several_rows_at_once() {
    check_random(6, |sizes| {
        let [m, n] = sizes.of(5..=40);
        case(format!(
            "x = f64[{m},9] parameter(0)
             w = f64[9,{n}] parameter(1)
             d = f64[{m},{n}] dot(x, w), lhs_contracting_dims={{1}}, rhs_contracting_dims={{0}}
             ROOT t = f64[{m},{n}] tanh(d)"
        ))
        .weights(1)
    });
}

#[test]
fn convolutions_with_one_filter_share_its_transform() {
    let window = "dim_labels=b01f_01io->b01f, window={size=3x3 pad=1_1x1_1}";
    let program = case(format!(
        "x = f32[1,16,16,32] parameter(0)
         k = f32[3,3,32,32] parameter(1)
         y = f32[1,16,16,32] convolution(x, k), {window}
         ROOT z = f32[1,16,16,32] convolution(y, k), {window}"
    ));
    let constants = program.weights(1).check().lower().unwrap().module.constants;
    assert_eq!(Vec::from_iter(constants.iter().map(|it| it.data.shape().count())), [36 * 32 * 32]);
}

#[test]
fn a_dot_to_a_scalar_whose_weights_nearly_fill_a_cache() {
    case(
        "x = f32[12000] parameter(0)
         w = f32[12000] parameter(1)
         ROOT d = f32[] dot(x, w), lhs_contracting_dims={0}, rhs_contracting_dims={0}",
    )
    .weights(1)
    .check();
}

#[test]
fn the_last_few_columns_of_one_row_go_apart() {
    let layer = |steps: usize, columns: usize| {
        let program = case(format!(
            "x = f32[1,{steps}] parameter(0)
             y = f32[1,{columns}] parameter(1)
             w = f32[{steps},{columns}] parameter(2)
             d = f32[1,{columns}] dot(x, w), lhs_contracting_dims={{1}}, rhs_contracting_dims={{0}}
             e = f32[1,{columns}] negate(y)
             ROOT s = f32[1,{columns}] add(d, e)"
        ));
        program.weights(1)
    };
    check_random(12, |sizes| {
        let [steps, columns] = sizes.of(17..=150);
        layer(2 * steps, columns)
    });
    let schedules = layer(100, 100).check().schedules();
    assert!(schedules.contains("[4/100]") && schedules.contains("[96/100]"), "{schedules}");
    assert!(layer(98, 576).schedules().contains("vectors=a:8x16"), "a tile fills its panel");
    assert!(layer(98, 576).on("haswell").schedules().contains("vectors=a:8x8"), "on any CPU");
}

#[test]
fn a_narrow_core_shares_each_weight_among_enough_rows() {
    let schedules = dense_layer([14, 576, 96]).on("x86-64-v3").schedules();
    assert!(schedules.contains("vectors=b:2x8"), "{schedules}");
}

#[test]
fn three_long_columns_fill_their_lanes_with_steps() {
    let schedules = dense_layer([120, 288, 3]).check().schedules();
    assert!(schedules.contains("reduced_lanes=1x16"), "{schedules}");
}
