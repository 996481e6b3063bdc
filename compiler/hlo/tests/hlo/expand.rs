//! The expansions, against their definitions.

use crate::literal;
use firnc_base::ElementType::{C128, F32, U32};
use firnc_base::{Literal, Shape};
use firnc_hlo::expand::{self, FftKind, TriangularSolve};
use firnc_hlo::{Tensor, Tracer};
use num_complex::Complex64;
use std::f64::consts::TAU;

/// Complex numbers with no pattern that a wrong index could hide in.
fn scrambled<'t>(tracer: &'t Tracer, dims: &[usize]) -> Tensor<'t> {
    let numbers =
        (1..).map(|i: i32| Complex64::new(f64::from(i * i).sin(), f64::from(i * i * 3).cos()));
    tracer.constant(Literal::from_numbers(Shape::new(C128, dims), numbers))
}

#[track_caller]
fn assert_close(got: Tensor, want: Tensor, tolerance: f64) {
    let errors = ((got - want).abs() / want.abs().max(1)).literal().unwrap().to_f64s();
    assert!(errors.iter().all(|&error| error <= tolerance), "{:?}", got.literal().unwrap());
}

#[test]
fn fourier_transforms_of_every_kind_of_length() {
    let tracer = &Tracer::new();
    // Direct, split once, with a large prime factor, and prime.
    for length in [1, 2, 15, 64, 96, 77, 90, 134, 67] {
        let x = scrambled(tracer, &[2, length]);
        let root =
            |i: usize| Complex64::cis(-TAU * (i / length * (i % length)) as f64 / length as f64);
        let table = Literal::from_numbers(Shape::new(C128, [length, length]), (0..).map(root));
        let transform = |x, kind| expand::fft(x, kind, &[length]);
        let spectrum = transform(x, FftKind::Forward);
        assert_close(spectrum, x.matmul(tracer.constant(table)), 1e-11);
        assert_close(transform(spectrum, FftKind::Inverse), x, 1e-12);
        let whole = transform(x.real().convert(C128), FftKind::Forward);
        assert_close(
            transform(x.real(), FftKind::Real),
            whole.slice_in(1, 0..length / 2 + 1),
            1e-12,
        );
        assert_close(
            transform(transform(x.real(), FftKind::Real), FftKind::InverseReal),
            x.real(),
            1e-12,
        );
    }
}

#[test]
fn factors_multiply_back() {
    let tracer = &Tracer::new();
    // The larger ones are halved.
    for dims in [[2, 4, 4], [2, 50, 67], [1, 99, 53]] {
        let (a, steps) = (scrambled(tracer, &dims), dims[1].min(dims[2]));
        let gram = a.slice_in(1, 0..steps).matmul(expand::adjoint(a.slice_in(1, 0..steps)));
        let (row, column) = expand::positions(gram);
        let lower = expand::cholesky(row.less(column).select(f64::NAN, gram));
        assert_close(lower.matmul(expand::adjoint(lower)), gram, 1e-12);

        let (lu, (row, column)) = (expand::lu(a), expand::positions(a));
        let l = row.greater(column).select(lu.factors, expand::identity_matrix(tracer, &a.shape()));
        let u = row.greater(column).select(0, lu.factors);
        let product = l.slice_in(2, 0..steps).matmul(u.slice_in(1, 0..steps));
        assert_close(product, expand::take_rows(a, lu.permutation), 1e-12);

        let [pivots, order] = [lu.pivots, lu.permutation].map(|it| it.literal().unwrap().to_i64s());
        let mut swapped = Vec::from_iter(0..dims[1] as i64);
        (0..steps).for_each(|step| swapped.swap(step, pivots[step] as usize));
        assert_eq!(swapped, order[..dims[1]]);
    }
}

#[test]
fn reflections_of_huge_and_tiny_columns_are_unitary() {
    let tracer = &Tracer::new();
    for scale in [1e-160, 1e-310, 1e160] {
        let a = scrambled(tracer, &[5, 3]).real();
        let (q, r) = expand::qr(a * scale, true).unwrap();
        assert_close(
            expand::adjoint(q).matmul(q),
            expand::identity_matrix(tracer, &q.shape()),
            1e-14,
        );
        assert_close(q.matmul(r / scale), a, 1e-12);
    }
}

#[test]
fn every_triangular_system_reads_only_its_triangle() {
    let tracer = &Tracer::new();
    let (full, b) = (scrambled(tracer, &[3, 3]), scrambled(tracer, &[2, 3, 3]));
    let (row, column) = expand::positions(full);
    for bits in 0..32 {
        let [left_side, lower, unit_diagonal, transpose, conjugate] =
            [1, 2, 4, 8, 16].map(|bit| bits & bit != 0);
        let is_unread = if lower { row.less(column) } else { row.greater(column) };
        let is_unit = row.equal(column) & unit_diagonal;
        let how = TriangularSolve { left_side, lower, unit_diagonal, transpose, conjugate };
        let x = expand::triangular_solve((is_unread | is_unit).select(f64::NAN, full), b, how);
        let a = is_unread.select(0, is_unit.select(1, if conjugate { full.conj() } else { full }));
        let a = if transpose { a.matrix_transpose() } else { a };
        assert_close(if left_side { a.matmul(x) } else { x.matmul(a) }, b, 1e-12);
    }
}

#[test]
fn elementary_functions_match_the_standard_library() {
    type Function =
        (for<'t> fn(Tensor<'t>) -> Tensor<'t>, fn(f64) -> f64, fn(Complex64) -> Complex64);
    let functions: [Function; 8] = [
        (expand::asin, f64::asin, Complex64::asin),
        (expand::acos, f64::acos, Complex64::acos),
        (expand::atan, f64::atan, Complex64::atan),
        (expand::asinh, f64::asinh, Complex64::asinh),
        (expand::acosh, f64::acosh, Complex64::acosh),
        (expand::atanh, f64::atanh, Complex64::atanh),
        (expand::sinh, f64::sinh, Complex64::sinh),
        (expand::cosh, f64::cosh, Complex64::cosh),
    ];
    let tracer = &Tracer::new();
    let reals =
        literal("f32[13] {0, 1e-20, -0.3, 0.999, 1, -1, 1.001, -5, 89.2, 1e30, inf, -inf, nan}");
    let z = scrambled(tracer, &[16]) * 2;
    for (function, real, complex) in functions {
        let results = function(tracer.constant(reals.clone())).literal().unwrap().to_f64s();
        for (x, got) in reals.to_f64s().into_iter().zip(results) {
            let want = f64::from(real(x) as f32);
            let is_right = got == want || (got / want - 1.0).abs() < 2.0 * F32.epsilon();
            assert!(is_right || (got.is_nan() && want.is_nan()), "at {x}: {got}, not {want}");
        }
        let wanted =
            z.literal().unwrap().numbers().map(|z| complex(z.to_complex())).collect::<Vec<_>>();
        assert_close(function(z), tracer.vector(C128, wanted), 1e-13);
    }
}

/// The known answers that come with the generators' reference code.
#[test]
fn random_bits_are_the_published_ones() {
    let tracer = &Tracer::new();
    let words = |words: &[Tensor]| -> Vec<_> {
        words.iter().map(|w| w.literal().unwrap().bits(0)).collect()
    };
    let zero = tracer.scalar(U32, 0);
    assert_eq!(
        words(&expand::philox([zero; 2], [zero; 4])),
        [0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8]
    );
    assert_eq!(words(&expand::threefry([zero; 2], [zero; 2])), [0x6b200159, 0x99ba4efe]);
}
