//! Operations, shapes and constants as XLA's messages.

use super::messages::*;
use firnc_base::ElementType::{self, *};
use firnc_base::{self as base, Literal};
use firnc_hlo::{self as hlo, CustomCallApi, Inst, Op};
use prost::encoding::{bytes, message, uint64};

/// An instruction's opcode and attributes.
pub(super) fn operation(computation: &hlo::Computation, inst: Inst) -> Instruction {
    let hlo::Instruction { op, operands, origin, .. } = &computation[inst];
    let metadata = origin.as_deref().map(|name| Metadata { op_name: name.into() });
    let mut out = Instruction { opcode: op.name().into(), metadata, ..Instruction::default() };
    let indexing = |dims: &hlo::IndexingDims| IndexingDims {
        window: list(&dims.window),
        collapsed: list(&dims.collapsed),
        indexed: list(&dims.indexed),
        index_vector_dim: computation.shape(operands[1]).rank() as u64 - 1,
    };
    match op {
        Op::Parameter { index, .. } => out.parameter_number = *index as u64,
        Op::Constant(data) => out.literal = literal(data),
        Op::Compare(comparison) => out.comparison_direction = comparison.to_string(),
        Op::Iota { dim, .. } | Op::Concatenate { dim } => out.dimensions = list(&[*dim]),
        Op::Broadcast { mapping: dims, .. }
        | Op::Transpose { permutation: dims }
        | Op::Reverse { dims }
        | Op::Reduce { dims, .. } => out.dimensions = list(dims),
        Op::Slice(dims) => {
            out.slice = dims.iter().map(|d| triple([d.start, d.limit, d.stride])).collect()
        }
        Op::Pad(dims) => {
            let dimensions = dims.iter().map(|d| triple([d.low, d.high, d.interior])).collect();
            out.padding = Some(Padding { dimensions });
        }
        Op::DynamicSlice { sizes } => out.dynamic_slice_sizes = list(sizes),
        Op::Gather { dims, slice_sizes } => {
            (out.gather_dims, out.gather_slice_sizes) = (Some(indexing(dims)), list(slice_sizes));
        }
        Op::Scatter { dims, .. } => out.scatter_dims = Some(indexing(dims)),
        Op::Dot(dims) => out.dot_dims = Some(dot_dims(dims)),
        Op::Convolution(convolution) => {
            out.window = Some(window(&convolution.window));
            out.convolution_dims = Some(convolution_dims(convolution.window.len() as u64));
            out.feature_group_count = convolution.feature_groups as u64;
        }
        Op::ReduceWindow { window: dims, .. } => out.window = Some(window(dims)),
        Op::Sort { dim, .. } => (out.dimensions, out.is_stable) = (list(&[*dim]), true),
        Op::TopK { k, largest } => (out.k, out.largest) = (*k as u64, *largest),
        Op::Fusion(_) => out.fusion_kind = "kLoop".into(),
        Op::CustomCall(call) => {
            (out.custom_call_target, out.backend_config) =
                (call.target.clone(), call.opaque.clone());
            out.has_side_effect = call.has_side_effect;
            out.custom_call_api_version = match call.api {
                CustomCallApi::Original => 1,
                CustomCallApi::StatusReturning => 2,
                CustomCallApi::StatusReturningUnified => 3,
            };
        }
        Op::Unary(_) | Op::Binary(_) | Op::Select | Op::Convert(_) | Op::BitcastConvert(_) => {}
        Op::Reshape { .. } | Op::DynamicUpdateSlice | Op::While { .. } | Op::Conditional { .. } => {
        }
    }
    out
}

fn list(numbers: &[usize]) -> Vec<u64> {
    numbers.iter().map(|&number| number as u64).collect()
}

fn triple(numbers: [usize; 3]) -> Triple {
    let [first, second, third] = numbers.map(|number| number as u64);
    Triple { first, second, third }
}

fn dot_dims(dims: &hlo::DotDims) -> DotDims {
    DotDims {
        lhs_contracting: list(&dims.lhs_contracting),
        rhs_contracting: list(&dims.rhs_contracting),
        lhs_batch: list(&dims.lhs_batch),
        rhs_batch: list(&dims.rhs_batch),
    }
}

fn convolution_dims(spatial: u64) -> ConvolutionDims {
    ConvolutionDims {
        kernel_spatial: (0..spatial).collect(),
        kernel_input_feature: spatial,
        kernel_output_feature: spatial + 1,
        input_spatial: (1..=spatial).collect(),
        input_feature: spatial + 1,
        output_spatial: (1..=spatial).collect(),
        output_feature: spatial + 1,
    }
}

fn window(dims: &[hlo::WindowDim]) -> Window {
    let dim = |dim: &hlo::WindowDim| WindowDim {
        size: dim.size as u64,
        stride: dim.stride as u64,
        low: dim.low,
        high: dim.high,
        dilation: dim.dilation as u64,
        base_dilation: dim.base_dilation as u64,
    };
    Window { dimensions: dims.iter().map(dim).collect() }
}

pub(super) fn array(shape: &base::Shape) -> Shape {
    Shape {
        element_type: numbers(shape.element).0,
        dimensions: list(&shape.dims),
        tuple_shapes: Vec::new(),
        layout: Some(Layout { minor_to_major: (0..shape.rank() as u64).rev().collect() }),
    }
}

pub(super) fn tuple(shapes: &[base::Shape]) -> Shape {
    Shape { element_type: 13, tuple_shapes: shapes.iter().map(array).collect(), ..Shape::default() }
}

/// An encoded `LiteralProto`, which has a field for each type of element.
fn literal(data: &Literal) -> Vec<u8> {
    let (mut out, element) = (Vec::new(), data.shape().element);
    message::encode(1, &array(data.shape()), &mut out);
    let tag = numbers(element).1;
    match element {
        Pred | S32 | S64 | U32 | U64 => {
            uint64::encode_packed(
                tag,
                &Vec::from_iter(data.numbers().map(|n| n.to_u64())),
                &mut out,
            );
        }
        // Packed floats are their bytes too.
        _ => bytes::encode(tag, &data.bytes().to_vec(), &mut out),
    }
    out
}

/// A type's `PrimitiveType`, and its field in `LiteralProto`.
fn numbers(element: ElementType) -> (u64, u32) {
    match element {
        Pred => (1, 2),
        S8 => (2, 15),
        S16 => (3, 17),
        S32 => (4, 4),
        S64 => (5, 5),
        U8 => (6, 3),
        U16 => (7, 16),
        U32 => (8, 6),
        U64 => (9, 7),
        F16 => (10, 11),
        F32 => (11, 8),
        F64 => (12, 9),
        C64 => (15, 12),
        BF16 => (16, 13),
        C128 => (18, 18),
    }
}
