use crate::check::{case, case_with, check_random};

#[test]
fn sorting_is_stable() {
    const LESS: &str = "less {
        a = s32[] parameter(0)  b = s32[] parameter(1)
        c = f32[] parameter(2)  d = f32[] parameter(3)
        ROOT r = pred[] compare(a, b), direction=LT }";
    check_random(4, |sizes| {
        let ([a, b], [dim]) = (sizes.of(1..=70), sizes.of(0..=1));
        case_with(
            LESS,
            format!(
                "k = s32[{a},{b}] parameter(0)
             v = f32[{a},{b}] parameter(1)
             ROOT r = (s32[{a},{b}], f32[{a},{b}]) sort(k, v), dimensions={{{dim}}},
                 is_stable=true, to_apply=less"
            ),
        )
    });
}

#[test]
fn top_k() {
    let cases = [
        ("f32", 300, 8, true),
        ("s32", 129, 20, false),
        ("u8", 5, 5, true),
        ("u8", 15, 3, true),
        ("f64", 90, 70, false),
    ];
    for (element, length, k, largest) in cases {
        case(format!(
            "x = {element}[3,{length}] parameter(0)
             t = {element}[3,{length}] reverse(x), dimensions={{0}}
             m = {element}[3,{length}] minimum(x, t)
             ROOT r = ({element}[3,{k}], s32[3,{k}]) topk(m), k={k}, largest={largest}"
        ))
        .check();
    }
}
