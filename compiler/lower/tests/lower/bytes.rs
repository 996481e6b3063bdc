use crate::check::{case, check_random};

const BYTES: [&str; 2] = ["s8", "u8"];

#[test]
fn products_of_bytes_of_either_kind() {
    check_random(16, |sizes| {
        let ([m, k, n], [x, y, l, r, weights]) = (sizes.of(2..=40), sizes.of(0..=1));
        let dims = |free, at| if at == 0 { format!("{k},{free}") } else { format!("{free},{k}") };
        let (lhs, rhs) = (dims(m, l), dims(n, r));
        case(format!(
            "x = {}[{lhs}] parameter(0)
             y = {}[{rhs}] parameter(1)
             a = s32[{lhs}] convert(x)
             b = s32[{rhs}] convert(y)
             ROOT d = s32[{m},{n}] dot(a, b),
                 lhs_contracting_dims={{{l}}}, rhs_contracting_dims={{{r}}}",
            BYTES[x], BYTES[y]
        ))
        .weights(weights)
    });
}

#[test]
fn weights_that_were_widened_become_bytes_again() {
    for bytes in BYTES {
        let program = case(format!(
            "x = {bytes}[5,64] parameter(0)
             w = s32[64,32] parameter(1)
             a = s32[5,64] convert(x)
             ROOT d = s32[5,32] dot(a, w), lhs_contracting_dims={{1}}, rhs_contracting_dims={{0}}"
        ));
        let module = program.weights(1).check().lower().unwrap().module;
        assert_eq!(module.constants.iter().map(|it| it.data.bytes().len()).sum::<usize>(), 64 * 32);
    }
}

#[test]
fn padded_convolutions_of_bytes() {
    check_random(8, |sizes| {
        let ([inputs, outputs], [x, w], [groups]) =
            (sizes.of(2..=18), sizes.of(0..=1), sizes.of(1..=2));
        let (c, n) = (groups * inputs, groups * outputs);
        let program = case(format!(
            "x = {}[2,6,5,{c}] parameter(0)
             w = {}[3,3,{inputs},{n}] parameter(1)
             a = s32[2,6,5,{c}] convert(x)
             b = s32[3,3,{inputs},{n}] convert(w)
             ROOT d = s32[2,6,5,{n}] convolution(a, b), window={{size=3x3 pad=1_1x1_1}},
                 dim_labels=b01f_01io->b01f, feature_group_count={groups}",
            BYTES[x], BYTES[w]
        ));
        assert!(program.lower().unwrap().module.to_string().contains("byte-products"));
        program.weights(x)
    });
}

#[test]
fn products_that_share_weights_share_their_words() {
    let program = case(
        "x = s8[5,64] parameter(0)
         w = s32[64,64] parameter(1)
         a = s32[5,64] convert(x)
         d = s32[5,64] dot(a, w), lhs_contracting_dims={1}, rhs_contracting_dims={0}
         y = s8[5,64] convert(d)
         b = s32[5,64] convert(y)
         ROOT e = s32[5,64] dot(b, w), lhs_contracting_dims={1}, rhs_contracting_dims={0}",
    );
    assert_eq!(program.weights(1).check().lower().unwrap().module.constants.len(), 1);
}
