use crate::check::{Case, case_with};

const STATE: &str = "(s32[], f32[4,20], f32[4,20], f32[4,20])";

/// Three trips of a loop whose body makes `next` from `a`, `b`, `c` and the counter `i`.
fn in_a_loop(body: &str, next: &str) -> Case {
    let regions = format!(
        "condition {{
             s = {STATE} parameter(0)
             i = s32[] get-tuple-element(s), index=0
             n = s32[] constant(3)
             ROOT r = pred[] compare(i, n), direction=LT
         }}
         body {{
             s = {STATE} parameter(0)
             i = s32[] get-tuple-element(s), index=0
             a = f32[4,20] get-tuple-element(s), index=1
             b = f32[4,20] get-tuple-element(s), index=2
             c = f32[4,20] get-tuple-element(s), index=3
             one = s32[] constant(1)
             j = s32[] add(i, one)
             {body}
             ROOT r = {STATE} tuple(j, {next})
         }}"
    );
    let entry = format!(
        "x = f32[4,20] parameter(0)
         y = f32[4,20] parameter(1)
         zero = s32[] constant(0)
         z = f32[4,20] multiply(x, y)
         s = {STATE} tuple(zero, x, y, z)
         ROOT w = {STATE} while(s), condition=condition, body=body"
    );
    case_with(&regions, entry)
}

#[test]
fn state_can_be_permuted() {
    in_a_loop("", "b, c, a").check();
    in_a_loop("d = f32[4,20] add(a, b)", "d, a, d").check();
}

#[test]
fn state_is_not_overwritten_while_it_is_still_read() {
    in_a_loop("d = f32[4,20] reverse(a), dimensions={1}  e = f32[4,20] add(d, a)", "e, b, c")
        .check();
    in_a_loop("d = f32[4,20] add(b, a)  e = f32[4,20] slice(b), slice={[0:4], [0:20]}", "e, b, d")
        .check();
    in_a_loop("d = f32[4,20] negate(a)  e = f32[4,20] multiply(a, b)", "d, e, c").check();
    in_a_loop("d = f32[4,20] add(a, c)  e = f32[4,20] reverse(d), dimensions={0}", "e, d, c")
        .check();
}

#[test]
fn state_is_updated_in_place() {
    let body = "row = f32[1,20] dynamic-slice(b, i, i), dynamic_slice_sizes={1,20}
                d = f32[4,20] dynamic-update-slice(a, row, j, i)
                e = f32[4,20] add(c, b)";
    let lowered = in_a_loop(body, "d, b, e").check().lower().unwrap();
    assert!(lowered.buffers.iter().all(|buffer| buffer.bytes <= 80), "{:?}", lowered.buffers);
}

#[test]
fn a_selector_out_of_range_picks_the_last_branch() {
    const BRANCHES: &str = "
        first { x = f32[9] parameter(0)  ROOT r = f32[9] negate(x) }
        second { ROOT x = f32[9] parameter(0) }
        third { x = f32[9] parameter(0)  ROOT r = f32[9] abs(x) }";
    for selector in [-1, 0, 1, 7] {
        let entry = format!(
            "x = f32[9] parameter(0)
             i = s32[] constant({selector})
             ROOT r = f32[9] conditional(i, x, x, x), branch_computations={{first, second, third}}"
        );
        case_with(BRANCHES, entry).check();
    }
}
