use crate::check::{Case, case, check_random};

#[test]
fn transposes() {
    check_random(8, |sizes| {
        let (dims, [choice]) = (sizes.of::<3>(1..=37), sizes.of(0..=3));
        let order = [[0, 2, 1], [2, 1, 0], [1, 2, 0], [2, 0, 1]][choice];
        let ([a, b, c], [d, e, f], [i, j, k]) = (dims, order.map(|dim| dims[dim]), order);
        let element = ["f32", "u8", "f64", "s16"][a % 4];
        case(format!(
            "x = {element}[{a},{b},{c}] parameter(0)
             ROOT t = {element}[{d},{e},{f}] transpose(x), dimensions={{{i},{j},{k}}}"
        ))
    });
}

#[test]
fn chains_of_views() {
    check_random(6, |sizes| {
        let ([a, b], [stride]) = (sizes.of(2..=40), sizes.of(1..=6));
        let kept = (a - 1).div_ceil(stride);
        case(format!(
            "x = f32[{a},{b}] parameter(0)
             t = f32[{b},{a}] transpose(x), dimensions={{1,0}}
             r = f32[{a},{b}] reshape(t)
             v = f32[{a},{b}] reverse(x), dimensions={{1}}
             i = f32[{a},{b}] iota(), iota_dimension=1
             p = f32[{a},{b}] add(r, v)
             q = f32[{a},{b}] add(p, i)
             u = f32[{b},{a}] reshape(q)
             ROOT s = f32[{b},{kept}] slice(u), slice={{[0:{b}], [1:{a}:{stride}]}}"
        ))
    });
}

#[test]
fn pads_and_concatenations() {
    check_random(4, |sizes| {
        let ([a, b], [low, high, interior]) = (sizes.of(1..=20), sizes.of(0..=2));
        let (wide, tall) = (3 * b, low + high + a + (a - 1) * interior);
        let padded = wide + low + high;
        case(format!(
            "x = f32[{a},{b}] parameter(0)
             fill = f32[] parameter(1)
             n = f32[{a},{b}] negate(x)
             c = f32[{a},{wide}] concatenate(n, x, n), dimensions={{1}}
             ROOT p = f32[{tall},{padded}] pad(c, fill),
                 padding={low}_{high}_{interior}x{high}_{low}_0"
        ))
    });
}

#[test]
fn the_parts_of_a_concatenation_are_computed_in_place() {
    let program = case(
        "x = f32[4,16] parameter(0)
         a = f32[4,16] negate(x)
         b = f32[4,16] abs(x)
         ROOT c = f32[4,32] concatenate(a, b), dimensions={1}",
    );
    let lowered = program.check().lower().unwrap();
    assert_eq!((lowered.kernels.len(), lowered.buffers.len()), (2, 0));
}

#[test]
fn indices_out_of_range_are_clamped_or_dropped() {
    check_random(4, |sizes| {
        let [rows, width, count] = sizes.of(3..=19);
        let (table, picked) = (format!("f32[{rows},{width}]"), format!("f32[{count},{width}]"));
        case(format!(
            "x = {table} parameter(0)
             i = s32[{count},1] parameter(1)
             start = s32[] parameter(2)
             g = {picked} gather(x, i), offset_dims={{1}}, collapsed_slice_dims={{0}},
                 start_index_map={{0}}, index_vector_dim=1, slice_sizes={{1,{width}}}
             h = f32[{rows},{count}] gather(x, i), offset_dims={{0}}, collapsed_slice_dims={{1}},
                 start_index_map={{1}}, index_vector_dim=1, slice_sizes={{{rows},1}}
             s = {table} scatter(x, i, g), update_window_dims={{1}}, inserted_window_dims={{0}},
                 scatter_dims_to_operand_dims={{0}}, index_vector_dim=1, to_apply=add
             d = f32[2,3] dynamic-slice(x, start, start), dynamic_slice_sizes={{2,3}}
             u = {table} dynamic-update-slice(s, d, start, start)
             ROOT r = (f32[{rows},{count}], {table}) tuple(h, u)"
        ))
    });
}

#[test]
fn updates_in_place_keep_their_order() {
    case(
        "x = f32[40] parameter(0)
         u = f32[30] parameter(1)
         v = f32[30] parameter(2)
         whole = f32[1,40] parameter(3)
         zero = s32[] constant(0)
         five = s32[] constant(5)
         start = s32[1,1] constant({{0}})
         n = f32[40] negate(x)
         s = f32[40] scatter(n, start, whole), update_window_dims={1}, inserted_window_dims={},
             scatter_dims_to_operand_dims={0}, index_vector_dim=1, to_apply=add
         m = f32[40] multiply(s, s)
         a = f32[40] dynamic-update-slice(m, u, zero)
         ROOT b = f32[40] dynamic-update-slice(a, v, five)",
    )
    .check();
}

/// The reshaped array is written four rows at a time, over one that is written row by row.
#[test]
fn a_band_keeps_overlapping_writes_in_order() {
    let over_rows = |width: usize, writes: &str, shape: &str| {
        case(format!(
            "x = f32[64,4,{width}] parameter(0)
             zero = f32[] constant(0)
             n = f32[64,4,{width}] negate(x)
             s = f32[64,4] reduce(n, zero), dimensions={{2}}, to_apply=add
             rows = f32[256,{width}] reshape(n)
             {writes}
             ROOT r = ({shape}, f32[64,4]) tuple(w, s)"
        ))
    };
    over_rows(512, "w = f32[514,512] pad(rows, zero), padding=3_0_1x0_0", "f32[514,512]").check();
    let update = "y = f32[256,512] parameter(1)
                  i = s32[] parameter(2)
                  a = f32[256,512] abs(y)
                  u = f32[256,512] dynamic-update-slice(a, rows, i, i)
                  w = f32[254,512] reduce-window(u, zero), window={size=3x1}, to_apply=add";
    over_rows(128, update, "f32[254,512]").check();
}

#[test]
fn parts_along_a_short_last_dimension_are_stored_together() {
    for (count, length) in [(2, 100), (3, 37), (4, 16), (5, 3)] {
        let ops = ["negate", "abs", "floor", "ceil", "sign"];
        let parts = (0..count).map(|i| format!("p{i} = f32[{length},1] {}(x)\n", ops[i]));
        let names = Vec::from_iter((0..count).map(|i| format!("p{i}"))).join(", ");
        let program = case(format!(
            "x = f32[{length},1] parameter(0)
             {} ROOT r = f32[{length},{count}] concatenate({names}), dimensions={{1}}",
            String::from_iter(parts)
        ));
        assert_eq!(program.check().lower().unwrap().kernels.len(), 1);
    }
}

#[test]
fn a_transposition_takes_whole_lines_with_any_vectors() {
    let transposition = |element: &str, [rows, columns]: [usize; 2]| {
        case(format!(
            "x = {element}[{rows},{columns}] parameter(0)
             ROOT t = {element}[{columns},{rows}] transpose(x), dimensions={{1,0}}"
        ))
    };
    for element in ["u8", "s16", "f32", "f64"] {
        check_random(4, |sizes| transposition(element, sizes.of(30..=150)));
    }
    let schedules = transposition("f32", [1024; 2]).on("x86-64-v3").schedules();
    assert!(schedules.contains("vectors=b:2x8 rows=a:16"), "{schedules}");
}

#[test]
fn columns_are_gathered_a_row_at_a_time() {
    let program = case(
        "x = f32[1024,1024] parameter(0)
         i = s32[1024,1] parameter(1)
         ROOT g = f32[1024,1024] gather(x, i), offset_dims={0}, collapsed_slice_dims={1},
             start_index_map={1}, index_vector_dim=1, slice_sizes={1024,1}",
    );
    let schedules = program.on("x86-64-v3").schedules();
    assert!(schedules.contains("order=ab"), "{schedules}");
}

/// Adds rows that are gathered from `source` to `target`.
fn segment_sum(source: &str, target: &str) -> Case {
    case(format!(
        "x = f32[20,24] parameter(0)
         from = s32[3,30,1] parameter(1)
         to = s32[90,1] parameter(2)
         e = f32[20,24] exponential(x)
         g = f32[3,30,24] gather({source}, from), offset_dims={{2}}, collapsed_slice_dims={{0}},
             start_index_map={{0}}, index_vector_dim=2, slice_sizes={{1,24}}
         square = f32[3,30,24] multiply(g, g)
         rows = f32[90,24] reshape(square)
         n = f32[20,24] negate(x)
         ROOT s = f32[20,24] scatter({target}, to, rows), update_window_dims={{1}},
             inserted_window_dims={{0}}, scatter_dims_to_operand_dims={{0}}, index_vector_dim=1,
             to_apply=add"
    ))
}

#[test]
fn a_scatter_computes_its_updates_unless_it_writes_over_their_source() {
    let stores_updates = |program: Case| {
        let buffers = program.check().lower().unwrap().buffers;
        buffers.iter().any(|buffer| buffer.shape.count() == 90 * 24)
    };
    assert!(!stores_updates(segment_sum("e", "n")));
    assert!(stores_updates(segment_sum("e", "e")));
}
