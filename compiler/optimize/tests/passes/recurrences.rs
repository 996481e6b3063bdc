//! Recurrent cells whose steps are taken two at a time.

use crate::compare::{difference, random_literal, special_literal};
use firnc_base::ElementType::F32;
use firnc_base::{Shape, Unobserved};
use firnc_hlo::{Computation, Module, Op, Tensor, Tracer};
use rand::SeedableRng;
use rand::rngs::SmallRng;

/// Takes the gates' sums, the hidden row and another row of state, and gives the next two.
type Cell = for<'t> fn(&[Tensor<'t>], Tensor<'t>, Tensor<'t>) -> [Tensor<'t>; 2];

fn lstm<'t>(sums: &[Tensor<'t>], _: Tensor<'t>, memory: Tensor<'t>) -> [Tensor<'t>; 2] {
    let memory = sums[0].logistic() * memory + sums[1].logistic() * sums[2].tanh();
    [sums[3].logistic() * memory.tanh(), memory]
}

/// Its other state is no part of the cell, but takes what that computes.
fn gru<'t>(sums: &[Tensor<'t>], hidden: Tensor<'t>, total: Tensor<'t>) -> [Tensor<'t>; 2] {
    let keep = sums[0].logistic();
    let next = keep * hidden + (1 - keep) * (sums[1].logistic() * sums[2]).tanh();
    [next, total + keep.reverse(&[keep.rank() - 1]) * sums[1]]
}

/// A loop that also stacks its hidden rows, which have `dims`.
fn recurrence(cell: Cell, gates: usize, dims: &[usize], trips: usize) -> Computation {
    let (last, units) = (dims.len() - 1, dims[dims.len() - 1]);
    let wide = [&dims[..last], &[gates * units]].concat();
    let shapes =
        [dims.to_vec(), dims.to_vec(), [&[trips], dims].concat(), [&[trips], &wide[..]].concat()];
    let weights = Shape::new(F32, [units, gates * units]);
    let weights = random_literal(&weights, &mut SmallRng::seed_from_u64(0));
    let entry = Tracer::build(&shapes.map(|dims| Shape::new(F32, dims)), |tracer, x| {
        tracer.for_loop(trips, &x[..3], |step, state| {
            let rows = state[0].reshape(&[state[0].count() / units, units]);
            let product = rows.matmul(tracer.constant(weights.clone()) * 0.05).reshape(&wide);
            let sums = product + x[3].dynamic_slice_in(0, step, 1).reshape(&wide);
            let gate = |gate| sums.slice_in(last, gate * units..(gate + 1) * units);
            let [hidden, other] = cell(&Vec::from_iter((0..gates).map(gate)), state[0], state[1]);
            vec![hidden, other, state[2].dynamic_update_slice_in(0, hidden.expand_dims(&[0]), step)]
        })
    });
    entry.unwrap()
}

/// Checks the optimised program, and gives the number of dots in its loop.
fn dots_in_loop(before: Computation) -> usize {
    let module = Module { name: "cell".into(), entry: before.clone() };
    let after = firnc_optimize::pipeline().run(module, &mut Unobserved).unwrap().entry;
    let mut rng = SmallRng::seed_from_u64(1);
    for literal in [random_literal, special_literal] {
        let arguments =
            Vec::from_iter(before.parameter_shapes().iter().map(|it| literal(it, &mut rng)));
        assert_eq!(difference(&before, &after, &arguments), None);
    }
    let body = after.insts().find_map(|inst| after[inst].op.regions().into_iter().nth(1)).unwrap();
    body.insts().filter(|&inst| matches!(body[inst].op, Op::Dot(_))).count()
}

#[test]
fn blocks_of_units_take_two_steps_in_a_trip() {
    // Each block has two dots with its own weights, and all but the first one in each sweep.
    let dots = |blocks: usize| 2 * blocks + 2 * (blocks - 1);
    assert_eq!(dots_in_loop(recurrence(lstm, 4, &[1, 64], 6)), dots(2));
    assert_eq!(dots_in_loop(recurrence(lstm, 4, &[100], 7)), dots(4));
    assert_eq!(dots_in_loop(recurrence(gru, 3, &[1, 96], 9)), dots(3));
    assert_eq!(dots_in_loop(recurrence(gru, 3, &[1, 1, 300], 8)), dots(8));
}

#[test]
fn other_loops_keep_their_one_dot() {
    let mixing: Cell = |sums, _, other| [sums[0].tanh() * sums[1].reverse(&[1]).logistic(), other];
    assert_eq!(dots_in_loop(recurrence(mixing, 2, &[1, 128], 8)), 1, "units depend on each other");
    assert_eq!(dots_in_loop(recurrence(lstm, 4, &[2, 128], 8)), 1, "there are two rows");
    assert_eq!(dots_in_loop(recurrence(lstm, 4, &[1, 48], 8)), 1, "the weights are small");
    assert_eq!(dots_in_loop(recurrence(lstm, 4, &[1, 128], 3)), 1, "the loop is short");
}
