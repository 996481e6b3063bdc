//! Tests of the generated Rust wrapper.
#![deny(warnings)]

use std::ffi::c_void;

mod batches {
    include!(concat!(env!("OUT_DIR"), "/batches.rs"));
}
mod digits {
    include!(concat!(env!("OUT_DIR"), "/digits.rs"));
}
mod counter {
    include!(concat!(env!("OUT_DIR"), "/counter.rs"));
}
mod failing {
    include!(concat!(env!("OUT_DIR"), "/failing.rs"));
}
mod wrapper {
    include!(concat!(env!("OUT_DIR"), "/wrapper.rs"));
}

#[test]
fn variables_and_random_state_last_from_run_to_run() {
    let mut model = counter::Model::default();
    *model.arg_x = [[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]];
    (*model.arg1, *model.var_rate) = ([5], 0.5);
    model.run().unwrap();
    let noise = *model.result_noise;
    model.run().unwrap();
    assert_eq!((*model.var_total, *model.result1), (*model.arg_x, [-5]));
    assert_ne!(*model.result_noise, noise);
    model.set_random_seed(0);
    model.run().unwrap();
    assert_eq!(*model.result_noise, noise);
}

#[test]
fn elements_have_rust_types() {
    let mut model = wrapper::Model::new();
    *model.arg1 = [[0.0, 2.0], [1.0, 0.0]];
    model.run().unwrap();
    assert_eq!((*model.result1, *model.result2), ([[-4.0, 0.0], [1.0, 0.0]], [false, true]));
    assert!(model.result3.is_empty());
    assert_eq!(model.profile_counters[1], [1; wrapper::Model::KERNELS.len()]);
}

#[test]
fn any_number_of_threads_may_come() {
    const { assert!(wrapper::Model::MAX_WORKERS > 1) };
    for threads in [0, 2, 9] {
        let mut model = wrapper::Model::new();
        model.arg0.as_flattened_mut().fill(2.0);
        let broadcast = |job: &(dyn Fn() + Sync)| {
            std::thread::scope(|scope| (0..threads).for_each(|_| drop(scope.spawn(job))));
        };
        model.run_parallel(3, broadcast).unwrap();
        assert!(model.result0.as_flattened().iter().all(|&sum| sum == 1024.0));
    }
}

#[test]
fn any_count_gives_what_single_rows_give() {
    let (mut batches, mut single) = (batches::Model::new(), digits::Model::new());
    for count in [0, 2, 3, 8, 13] {
        let images = Vec::from_iter((0..count).map(|i| [[i as f32 / 13.0, 0.0, 1.0]; 5]));
        let mut answers = vec![[0.0; 10]; count];
        batches.run_batch(&images, &mut answers).unwrap();
        for (image, answer) in images.into_iter().zip(answers) {
            single.arg_image[0] = image;
            single.run().unwrap();
            let expected = single.result_probabilities[0];
            assert!(answer.iter().zip(expected).all(|(a, b)| (a - b).abs() < 1e-5));
        }
    }
}

#[test]
#[should_panic = "the slices differ in length"]
fn a_short_slice_is_refused() {
    batches::Model::new().run_batch(&[[[0.0; 3]; 5]; 3], &mut [[0.0; 10]; 2]).unwrap();
}

#[unsafe(no_mangle)]
extern "C" fn refuse(_out: *mut c_void, _in: *const *const c_void, status: *mut c_void) {
    unsafe extern "C" {
        fn XlaCustomCallStatusSetFailure(status: *mut c_void, text: *const u8, length: usize);
    }
    unsafe { XlaCustomCallStatusSetFailure(status, b"no".as_ptr(), 2) }
}

#[test]
fn a_failed_custom_call_is_an_error() {
    assert_eq!(failing::Model::new().run(), Err(failing::Error::CustomCall("no".into())));
}
