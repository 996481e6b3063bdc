//! Dots and convolutions, as sums of scaled rows: a loop that rustc vectorises.

use super::movement::transpose;
use super::reduction::window_source;
use crate::{Convolution, DotDims};
use firnc_base::ElementType::{self, *};
use firnc_base::{Literal, Shape, pick};
use num_complex::Complex64;
use std::num::Wrapping;
use std::ops::{Add, Mul};

/// Row `out` of the result gains row `lhs` of the left operand times matrix `rhs` of the right.
/// All three are flat positions.
type Accumulate<'a> = &'a mut dyn FnMut(usize, usize, usize);

/// The size of the matrices in the right operand, and how far apart their rows are.
#[derive(Clone, Copy)]
struct Matrix {
    rows: usize,
    columns: usize,
    stride: usize,
}

pub(super) fn dot(operands: &[Literal], dims: &DotDims, shape: &Shape) -> Literal {
    let (lhs, rhs) = (operands[0].shape(), operands[1].shape());
    let (lhs_free, rhs_free) = (dims.lhs_free(lhs.rank()), dims.rhs_free(rhs.rank()));
    let size = |shape: &Shape, dims: &[usize]| pick(&shape.dims, dims).iter().product::<usize>();
    let (m, k, n) = (size(lhs, &lhs_free), size(lhs, &dims.lhs_contracting), size(rhs, &rhs_free));
    let lhs =
        transpose(&operands[0], &[&dims.lhs_batch[..], &lhs_free, &dims.lhs_contracting].concat());
    let rhs =
        transpose(&operands[1], &[&dims.rhs_batch[..], &dims.rhs_contracting, &rhs_free].concat());
    contract(&lhs, &rhs, shape, Matrix { rows: k, columns: n, stride: n }, &|accumulate| {
        (0..shape.count() / n).for_each(|row| accumulate(row * n, row * k, row / m * k * n));
    })
}

/// Padding and holes are left out, rather than multiplied as zeros.
pub(super) fn convolution(operands: &[Literal], details: &Convolution, shape: &Shape) -> Literal {
    let (input, kernel, last) = (operands[0].shape(), operands[1].shape(), shape.rank() - 1);
    let (features, outputs, groups) = (input.dims[last], shape.dims[last], details.feature_groups);
    let matrix = Matrix { rows: features / groups, columns: outputs / groups, stride: outputs };
    let (input_space, output_space) = (&input.dims[1..last], &shape.dims[1..last]);
    let [input_pixels, output_pixels, taps] = [input_space, output_space, &kernel.dims[..last - 1]]
        .map(|dims| dims.iter().product::<usize>());
    contract(&operands[0], &operands[1], shape, matrix, &|accumulate| {
        for (pixel, tap) in
            (0..shape.count() / outputs).flat_map(|p| (0..taps).map(move |t| (p, t)))
        {
            let (image, output) = (pixel / output_pixels, pixel % output_pixels);
            let Some(source) =
                window_source(&details.window, input_space, output_space, output, tap)
            else {
                continue;
            };
            for group in 0..groups {
                accumulate(
                    pixel * outputs + group * matrix.columns,
                    (image * input_pixels + source) * features + group * matrix.rows,
                    tap * matrix.rows * outputs + group * matrix.columns,
                );
            }
        }
    })
}

/// Adds up the products that `products` names, in one of four types.
fn contract(
    lhs: &Literal,
    rhs: &Literal,
    shape: &Shape,
    matrix: Matrix,
    products: &dyn Fn(Accumulate),
) -> Literal {
    type Sum = fn(&Literal, &Literal, Shape, Matrix, &dyn Fn(Accumulate)) -> Literal;
    let (element, sum): (ElementType, Sum) = match shape.element {
        F16 | BF16 | F32 => (F32, sum::<f32>),
        F64 => (F64, sum::<f64>),
        C64 | C128 => (C128, sum::<Complex64>),
        _ => (S64, sum::<Wrapping<i64>>),
    };
    if matrix.rows == 0 {
        return Literal::zeros(shape.clone());
    }
    let (lhs, rhs) = (lhs.convert(element), rhs.convert(element));
    sum(&lhs, &rhs, shape.with_element(element), matrix, products).convert(shape.element)
}

fn sum<T: bytemuck::Pod + Add<Output = T> + Mul<Output = T>>(
    lhs: &Literal,
    rhs: &Literal,
    shape: Shape,
    Matrix { rows, columns, stride }: Matrix,
    products: &dyn Fn(Accumulate),
) -> Literal {
    let (lhs, rhs) = (lhs.elements::<T>(), rhs.elements::<T>());
    Literal::build(shape, |out: &mut [T]| {
        products(&mut |out_start, lhs_start, rhs_start| {
            let out = &mut out[out_start..][..columns];
            for (row, &scale) in lhs[lhs_start..][..rows].iter().enumerate() {
                let row = &rhs[rhs_start + row * stride..][..columns];
                out.iter_mut().zip(row).for_each(|(total, &x)| *total = *total + scale * x);
            }
        });
    })
}
