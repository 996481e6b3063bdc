//! Winograd's convolution.

use crate::check::{Case, case, check_random};
use std::cell::Cell;

/// One spatial dimension: the size of the output, and the window's size, stride and dilation.
type Dim = [usize; 4];

/// A convolution with `padding` on every side, and a fed array added to its result.
fn convolution(dims: &[Dim], [batch, groups, inputs, outputs]: [usize; 4], padding: i64) -> Case {
    let each = |separator: &str, item: &dyn Fn(Dim) -> String| {
        dims.iter().map(|&dim| item(dim)).collect::<Vec<_>>().join(separator)
    };
    let field = |separator, index: usize| each(separator, &|dim| dim[index].to_string());
    let input = each(",", &|[count, size, stride, dilation]| {
        (((count - 1) * stride + (size - 1) * dilation + 1) as i64 - 2 * padding).to_string()
    });
    let (result, labels) =
        (format!("f32[{batch},{},{}]", field(",", 0), groups * outputs), &"012"[..dims.len()]);
    let program = case(format!(
        "x = f32[{batch},{input},{}] parameter(0)
         other = {result} parameter(1)
         k = f32[{},{inputs},{}] parameter(2)
         y = {result} convolution(x, k), dim_labels=b{labels}f_{labels}io->b{labels}f,
             feature_group_count={groups}, window={{size={} stride={} rhs_dilate={} pad={}}}
         ROOT r = {result} add(y, other)",
        groups * inputs,
        field(",", 1),
        groups * outputs,
        field("x", 1),
        field("x", 2),
        field("x", 3),
        each("x", &|_| format!("{padding}_{padding}"))
    ));
    program.weights(1)
}

fn check_tiled(dims: &[Dim], sizes: [usize; 4]) -> String {
    let schedules = convolution(dims, sizes, 1).check().schedules();
    assert!(schedules.contains("algorithm=winograd"), "{dims:?}: {schedules}");
    schedules
}

#[test]
fn square_filters() {
    for (size, side, batch) in [(3, 16, 1), (3, 13, 2), (5, 10, 1), (2, 14, 1), (9, 12, 1)] {
        check_tiled(&[[side, size, 1, 1]; 2], [batch, 1, 64, 48]);
    }
}

#[test]
fn strides_count_as_features() {
    for (size, side, inputs) in [(7, 19, 3), (5, 10, 24), (4, 11, 40)] {
        check_tiled(&[[side, size, 2, 1]; 2], [1, 1, inputs, 64]);
    }
}

#[test]
fn a_long_filter_goes_in_pieces_that_share_their_tiles() {
    let schedules = check_tiled(&[[64, 16, 1, 1]], [1, 1, 32, 32]);
    assert!(schedules.contains("[19,32]") && schedules.contains("[7,16,32/4,32]"), "{schedules}");
}

#[test]
fn a_long_signal_is_transformed_a_block_at_a_time() {
    for (length, dilation) in [(9600, 1), (9973, 1), (9001, 3)] {
        let program = convolution(&[[length, 8, 1, dilation]], [1, 1, 16, 16], 0);
        let lowered = program.check().lower().unwrap();
        assert!(program.schedules().contains("winograd"));
        // Only the input, if it has to be padded.
        assert!(lowered.buffers.len() <= 1, "{length}: {:#?}", lowered.buffers);
    }
}

#[test]
fn one_channel_gains_nothing() {
    assert!(!convolution(&[[5000, 2001, 1, 1]], [1; 4], 0).schedules().contains("winograd"));
}

#[test]
fn every_length_of_filter() {
    for size in 2..=13 {
        check_tiled(&[[60 + size, size, 1, 1]], [1, 1, 48, 64]);
    }
}

#[test]
fn dilated_filters_interleave_their_tiles() {
    check_tiled(&[[22, 3, 1, 3], [15, 3, 1, 2]], [1, 1, 32, 32]);
    check_tiled(&[[100, 7, 1, 5]], [2, 1, 32, 32]);
}

#[test]
fn groups_and_volumes() {
    check_tiled(&[[12, 3, 1, 1]; 2], [1, 3, 32, 32]);
    check_tiled(&[[4, 3, 1, 1], [6, 3, 1, 1], [8, 3, 1, 1]], [1, 1, 32, 32]);
}

#[test]
fn random_windows() {
    let tiled = Cell::new(0);
    check_random(24, |sizes| {
        let ([rank], [batch, groups], [inputs, outputs], [padding]) =
            (sizes.of(1..=3), sizes.of(1..=2), sizes.of(17..=40), sizes.of(0..=2));
        let dim = |_| {
            let ([count], [size]) = (sizes.of(3..=[80, 18, 7][rank - 1]), sizes.of(1..=12 / rank));
            let (stride, dilation) = [(1, 1), (1, 1), (2, 1), (1, 3)][sizes.of::<1>(0..=3)[0]];
            [count, size, stride.min(size), dilation]
        };
        let dims = Vec::from_iter((0..rank).map(dim));
        let program = convolution(&dims, [batch, groups, inputs, outputs], padding as i64 - 1);
        tiled.update(|count| count + usize::from(program.schedules().contains("winograd")));
        program
    });
    assert!(tiled.get() >= 12, "only {} use tiles", tiled.get());
}
