//! Control flow, memory and threads.

use crate::support::{machines, results};
use firnc_base::{ElementType, Literal, Shape};
use firnc_llvm::{Machine, Memory};
use firnc_loops::parse;

fn ramp(dims: &[usize]) -> Literal {
    let shape = Shape::new(ElementType::F32, dims);
    Literal::from_numbers(shape.clone(), (0..shape.count()).map(|i| (i % 7) as f32 - 3.0))
}

#[test]
fn the_manual_s_kernels_work() {
    let page = include_str!("../../../../docs/loop-ir.md");
    let kernels: Vec<_> =
        page.split("```loops\n").skip(1).map(|k| k.split("```").next().unwrap()).collect();
    let [clear_row, dense, declarations, total] = kernels[..] else {
        panic!("the page has changed")
    };
    parse(declarations).unwrap();

    let mut cleared = ramp(&[3, 6]).to_f64s();
    cleared[6..12].fill(0.0);
    assert_eq!(results(clear_row, &[ramp(&[3, 6]), Literal::scalar(1)]), [cleared]);

    let numbers = Literal::from_numbers(Shape::new(ElementType::F32, [21]), 1..=21);
    assert_eq!(results(total, &[numbers]), [[231.0]]);

    let arguments = [ramp(&[64, 32]), ramp(&[32, 48]), ramp(&[48])];
    let [x, w, bias] = arguments.each_ref().map(Literal::to_f64s);
    let at =
        |i: usize, j: usize| (0..32).fold(bias[j], |sum, k| sum + x[32 * i + k] * w[48 * k + j]);
    let expected: Vec<_> = (0..64 * 48).map(|n| at(n / 48, n % 48).max(0.0)).collect();
    assert_eq!(results(dense, &arguments), [expected]);
}

/// Every buffer is filled before the callee runs and read after it, so any overlap shows.
const NESTED: &str = "
    func @fill(%to: out s32[512], %value: s32) {
      parallel %begin, %end in 2 {
        %own: s32[512] = allocate
        for %i = 256*%begin to 256*%end { store %own[%i], %value }
        for %i = 256*%begin to 256*%end { copy %to[%i], %own[%i], 1 }
      }
    }
    func @through_a_buffer(%to: out s32[512], %value: s32) {
      %middle: s32[512] = allocate
      call @fill(%middle, %value)
      call @fill(%to, -1)
      copy %to[0], %middle[0], 512
    }
    func @main(%y: out s32[40]) {
      %shared: s32[512] = allocate
      call @through_a_buffer(%shared, 1000)
      %upper: s32[20] = view %y[20]
      parallel %begin, %end in 20 {
        for %task: s32 = %begin to %end {
          %first: s32[512] = allocate
          %second: s32[512] = allocate
          call @fill(%first, %task)
          call @through_a_buffer(%second, 100)
          %sum = for %i = 0 to 512 with %so_far: s32 = 0 {
            %a = load %first[%i]
            %b = load %second[%i]
            %c = load %shared[%i]
            %ab = add %a, %b
            %abc = add %ab, %c
            %next = add %so_far, %abc
            yield %next
          }
          store %y[%task], %sum
          store %upper[%task], %task
        }
      }
    }";

#[test]
fn buffers_of_nested_calls_and_workers_do_not_overlap() {
    let expected = (0..20).map(|task| 512 * (task + 1100)).chain(0..20);
    assert_eq!(results(NESTED, &[]), [Vec::from_iter(expected.map(f64::from))]);
    let memory = Memory::of(&[parse(NESTED).unwrap()], &[]);
    assert_eq!(memory, Memory { scratch_bytes: 6 * 2048, worker_bytes: 4 * 2048 });
}

#[test]
fn buffers_can_be_swapped_round_a_loop() {
    let text = "
        func @main(%steps: in s32[], %y: out f32[4]) {
          %a: f32[4] = allocate
          %b: f32[4] = allocate
          %ones: f32x4 = literal 1
          store %a[0], %ones
          %count = load %steps[]
          %last, %spare = for %i = 0 to %count with %from = %a, %to = %b {
            parallel %begin, %end in 4 {
              for %j = %begin to %end {
                %old = load %from[%j]
                %new = multiply %old, 2
                store %to[%j], %new
              }
            }
            yield %to, %from
          }
          copy %y[0], %last[0], 4
        }";
    for (steps, expected) in [(-3, 1.0), (0, 1.0), (1, 2.0), (6, 64.0)] {
        assert_eq!(results(text, &[Literal::scalar(steps)]), [[expected; 4]]);
    }
}

#[test]
fn lanes_that_are_off_touch_nothing() {
    let text = "
        func @main(%x: in f32[8], %at: in u8[4], %on: in pred[4], %y: out f32[4,4], %off: out pred[4]) {
          %nines: f32x16 = literal 9
          store %y[0], %nines
          %mask: predx4 = load %on[0]
          %offsets: u8x4 = load %at[0]
          %gathered = gather %x[1], %offsets mask %mask
          store %y[0, 0], %gathered
          %loaded = load %x[4] mask %mask
          store %y[1, 0], %loaded mask %mask
          %three: predx4 = literal {true, true, true, false}
          %tail = load %x[5] mask %three
          store %y[2, 0], %tail
          %one: predx4 = literal {true, false, false, false}
          store %y[3, 0], %tail mask %one
          %second = shuffle %mask {1}
          store %y[3, 3], 5 mask %second
          %flipped = not %mask
          store %off[0], %flipped
        }";
    let on = Literal::new([4], &[7u8, 0, 1, 0]).reinterpret(Shape::new(ElementType::Pred, [4]));
    let x = Literal::new([8], &[0f32, 1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0]);
    let y = [7, 0, 1, 0, 4, 9, 6, 9, 5, 6, 7, 0, 5, 9, 9, 9].map(f64::from);
    let arguments = [x, Literal::new([4], &[6u8, 255, 0, 200]), on];
    assert_eq!(results(text, &arguments), [&y[..], &[0.0, 1.0, 0.0, 1.0]]);
}

#[test]
fn shuffles_take_any_number_of_operands() {
    let text = "
        func @main(%x: in f32[9], %y: out f32[7]) {
          %a: f32x3 = load %x[0]
          %b: f32x3 = load %x[3]
          %c: f32x3 = load %x[6]
          %picked = shuffle %a, %b, %c {6, 0, 5, 8}
          store %y[0], %picked
          %s = shuffle %a, %b, %c {4}
          %t = load %x[2]
          %built = shuffle %s, %t {1, 0, 1}
          store %y[4], %built
        }";
    assert_eq!(results(text, &[ramp(&[9])]), [[3.0, -3.0, 2.0, -2.0, -1.0, 1.0, -1.0]]);
}

#[test]
fn the_clock_moves_on() {
    let text = "
        func @main(%y: out pred[], %work: out f32[]) {
          %before = clock
          %sum = for %i = 0 to 1000000 with %x: f32 = 2 { %root = sqrt %x  yield %root }
          store %work[], %sum
          %after = clock
          %later = compare GT %after, %before
          store %y[], %later
        }";
    assert_eq!(results(text, &[])[0], [1.0]);
}

#[test]
fn the_default_machine_picks_a_version_that_runs() {
    let all = machines().into_iter().chain([Machine::new("", "", "").unwrap()]);
    let runs: Vec<_> = all.map(|m| firnc_llvm::run(&m, parse(NESTED).unwrap(), &[], 2)).collect();
    assert!(runs[0].is_ok() && runs.iter().all(|run| *run == runs[0]));
}
