//! What each operation gives in the cases that are easy to get wrong.

use crate::literal;
use firnc_base::ElementType::F64;
use firnc_base::Literal;
use firnc_hlo::{Executed, Interpreter, interpret, parse, widen};

const REGIONS: &str = "
    add { a = s32[] parameter(0)  b = s32[] parameter(1)  c = s32[] add(a, b) }
    add_halves { a = f16[] parameter(0)  b = f16[] parameter(1)  c = f16[] add(a, b) }
    last { a = s32[] parameter(0)  ROOT b = s32[] parameter(1) }
    less { a = s32[] parameter(0)  b = s32[] parameter(1)  c = pred[] compare(a, b), direction=LT }
    same { a = s32[] parameter(0) }
    twice { a = s32[] parameter(0)  b = s32[] add(a, a) }
    small { a = s32[] parameter(0)  b = s32[] constant(99)  c = pred[] compare(a, b), direction=LT }
    by_way_of_arrays {
      a = s32[] parameter(0)  b = s32[] parameter(1)  c = s32[2] broadcast(b), dimensions={}
      d = s32[] reduce(c, a), dimensions={0}, to_apply=add
    }";

/// Applies `operation` to operands that it knows as `a`, `b` and so on.
#[track_caller]
fn check(operation: &str, operands: &[&str], expected: &str) {
    let operands: Vec<_> = operands.iter().map(|text| literal(text)).collect();
    let parameter = |(index, (name, x)): (usize, (char, &Literal))| {
        format!("{name} = {} parameter({index})\n", x.shape())
    };
    let parameters: String = ('a'..).zip(&operands).enumerate().map(parameter).collect();
    let expected = literal(expected);
    let text =
        format!("{REGIONS} main {{ {parameters} result = {} {operation} }}", expected.shape());
    let module = parse(&text).unwrap_or_else(|error| panic!("{error}"));
    assert_eq!(interpret(&module.entry, &operands).unwrap(), [expected]);
}

#[test]
fn integers_never_trap() {
    let operands = ["s8[4] {7, -128, -7, 5}", "s8[4] {0, -1, 2, 8}"];
    check("divide(a, b)", &operands, "s8[4] {-1, -128, -3, 0}");
    check("remainder(a, b)", &operands, "s8[4] {7, 0, -1, 5}");
    check("shift-left(a, b)", &operands, "s8[4] {7, 0, -28, 0}");
    check("shift-right-arithmetic(a, b)", &operands, "s8[4] {7, -1, -2, 0}");
    check("shift-right-logical(a, b)", &operands, "s8[4] {7, 0, 62, 0}");
    check("power(a, b)", &["s8[4] {3, -1, 2, 0}", "s8[4] {5, -3, -1, 0}"], "s8[4] {-13, -1, 0, 1}");
    check("divide(a, b)", &["u64[] 1", "u64[] 0"], "u64[] 18446744073709551615");
    check("count-leading-zeros(a)", &["s16[3] {0, 1, -1}"], "s16[3] {16, 15, 0}");
    check("abs(a)", &["s32[] -2147483648"], "s32[] -2147483648");
}

#[test]
fn floats_keep_nan_and_the_sign_of_zero() {
    check(
        "maximum(a, b)",
        &["f32[3] {nan, 1, -0.0}", "f32[3] {1, nan, 0}"],
        "f32[3] {nan, nan, 0}",
    );
    check("sign(a)", &["f16[3] {-0.0, nan, -3}"], "f16[3] {-0.0, nan, -1}");
    check("round-nearest-even(a)", &["f64[3] {0.5, 1.5, -2.5}"], "f64[3] {0, 2, -2}");
    check("round-nearest-afz(a)", &["f32[3] {0.49999997, 2.5, -0.2}"], "f32[3] {0, 3, -0.0}");
    check("compare(a, a), direction=NE", &["f32[2] {nan, 1}"], "pred[2] {true, false}");
    check("add(a, b)", &["bf16[] 256", "bf16[] 1"], "bf16[] 256");
    check("divide(a, a)", &["c128[] (1e300, 1e300)"], "c128[] (1, 0)");
}

#[test]
fn elements_move() {
    let x = "s32[2,3] {{1, 2, 3}, {4, 5, 6}}";
    check("transpose(a), dimensions={1,0}", &[x], "s32[3,2] {{1, 4}, {2, 5}, {3, 6}}");
    check("slice(a), slice={[1:2], [0:3:2]}", &[x], "s32[1,2] {{4, 6}}");
    check("reverse(a), dimensions={1}", &[x], "s32[2,3] {{3, 2, 1}, {6, 5, 4}}");
    check("pad(a, b), padding=-1_0x1_-1_1", &[x, "s32[] 9"], "s32[1,5] {{9, 4, 9, 5, 9}}");
    check("concatenate(b, a), dimensions={1}", &[x, "s32[2,0] {{}, {}}"], x);
    check("iota(), iota_dimension=0", &[], "f16[2,2] {{0, 0}, {1, 1}}");
    check("bitcast(a)", &[x], "s32[3,2] {{1, 2}, {3, 4}, {5, 6}}");
    check("bitcast-convert(a)", &["c64[] (1, -2)"], "u16[4] {0, 16256, 0, 49152}");
}

#[test]
fn reads_are_clamped_and_scatters_are_dropped() {
    let (x, far) = ("s32[4] {1, 2, 3, 4}", "u64[] 18446744073709551615");
    check("dynamic-slice(a, b), dynamic_slice_sizes={2}", &[x, far], "s32[2] {3, 4}");
    check("dynamic-update-slice(a, b, c)", &[x, "s32[1] {9}", "s8[] -1"], "s32[4] {9, 2, 3, 4}");
    let starts = "s32[4] {-1, 1, 3, 0}";
    check(
        "gather(a, b), offset_dims={0}, start_index_map={0}, index_vector_dim=1, slice_sizes={2}",
        &[x, starts],
        "s32[2,4] {{1, 2, 3, 1}, {2, 3, 4, 2}}",
    );
    check(
        "scatter(a, b, c), update_window_dims={0}, scatter_dims_to_operand_dims={0}, \
         index_vector_dim=1, to_apply=last",
        &[x, starts, "s32[2,4] {{10, 20, 30, 40}, {11, 21, 31, 41}}"],
        "s32[4] {40, 41, 21, 4}",
    );
}

#[test]
fn contractions_and_reductions() {
    let (x, zero) = ("s32[2,2] {{1, 2}, {3, 4}}", "s32[] 0");
    let contract = "dot(a, a), lhs_contracting_dims={0}, rhs_contracting_dims={1}";
    check(contract, &[x], "s32[2,2] {{7, 15}, {10, 22}}");
    check(
        "dot(a, a), lhs_contracting_dims={0}, rhs_contracting_dims={0}",
        &["f32[0] {}"],
        "f32[] 0",
    );
    check(
        "convolution(a, b), window={size=2 pad=1_0 lhs_dilate=2}, dim_labels=b0f_0io->b0f, feature_group_count=2",
        &["s32[1,2,2] {{{1, 2}, {3, 4}}}", "s32[2,1,2] {{{1, 10}}, {{100, 1000}}}"],
        "s32[1,3,2] {{{100, 2000}, {1, 20}, {300, 4000}}}",
    );
    check("reduce(a, b), dimensions={0}, to_apply=add", &[x, zero], "s32[2] {4, 6}");
    check("reduce(a, b), dimensions={0}, to_apply=add", &["s32[0] {}", zero], zero);
    check(
        "reduce(a, b), dimensions={0}, to_apply=by_way_of_arrays",
        &["s32[1] {4}", zero],
        "s32[] 8",
    );
    let past_the_range = ["f16[3] {-6e4, 6e4, 6e4}", "f16[] 0"];
    check("reduce(a, b), dimensions={0}, to_apply=add_halves", &past_the_range, "f16[] 6e4");
    let running = "reduce-window(a, b), window={size=1x2 pad=0_0x1_0}, to_apply=add";
    check(running, &[x, zero], "s32[2,2] {{1, 3}, {3, 7}}");
    check(
        "sort(a), dimensions={0}, to_apply=less",
        &["s32[2,2] {{3, 1}, {2, 4}}"],
        "s32[2,2] {{2, 1}, {3, 4}}",
    );
}

#[test]
fn control_flow() {
    check("while(a), condition=small, body=twice", &["s32[] 3"], "s32[] 192");
    check("conditional(a, a, a), branch_computations={same, twice}", &["s32[] -4"], "s32[] -8");
    let choose = "conditional(a, b, c), true_computation=twice, false_computation=same";
    check(choose, &["pred[] true", "s32[] 1", "s32[] 5"], "s32[] 2");
}

#[test]
fn a_budget_stops_an_endless_loop_and_a_huge_array() {
    let endless = "a = s32[] constant(0)  b = s32[] while(a), condition=small, body=same";
    for body in [endless, "a = s32[2000000000] iota(), iota_dimension=0"] {
        let module = parse(&format!("{REGIONS} main {{ {body} }}")).unwrap();
        let error = Interpreter::new().with_budget(10_000).run(&module.entry, &[]).unwrap_err();
        assert!(error.to_string().contains("too long"));
    }
}

#[test]
fn an_observer_sees_each_turn_of_a_loop() {
    let body = "a = s32[] constant(20)  b = s32[] while(a), condition=small, body=twice";
    let (module, mut sums) = (parse(&format!("{REGIONS} main {{ {body} }}")).unwrap(), Vec::new());
    let observer = &mut |executed: Executed| {
        if executed.computation[executed.inst].op.name() == "add" {
            sums.extend(executed.results[0].to_i64s());
        }
        Ok(())
    };
    Interpreter::new().with_observer(observer).run(&module.entry, &[]).unwrap();
    assert_eq!(sums, [40, 80, 160]);
}

#[test]
fn widening_keeps_what_f32_loses() {
    let text = "main { x = f32[] parameter(0)  big = f32[] constant(1e9)  sum = f32[] add(x, big)
        back = f32[] subtract(sum, big)  bits = u32[] bitcast-convert(back)
        both = (f32[], u32[]) tuple(back, bits) }";
    let results = interpret(&widen(&parse(text).unwrap().entry).unwrap(), &[Literal::scalar(1f32)]);
    assert_eq!(results.unwrap(), [Literal::from_number(F64, 1), Literal::scalar(1f32.to_bits())]);
}
