//! The fields of XLA's messages that firnc writes. Its `int64` and enum fields are `u64` here,
//! which is the same on the wire.

/// Declares messages whose fields are `NAME: TYPE = [PROST'S KIND] TAG`.
macro_rules! messages {
    ($($(#[$doc:meta])* $message:ident { $($field:ident: $type:ty = [$($kind:tt)*] $tag:tt,)* })*) => {
        $($(#[$doc])*
        #[derive(Clone, prost::Message)]
        pub(super) struct $message {
            $(#[prost($($kind)*, tag = $tag)] pub $field: $type,)*
        })*
    };
}

messages! {
    /// `HloProto` holds a module, and `HloSnapshot` holds an `HloProto`.
    Envelope {
        contents: Vec<u8> = [bytes] 1,
    }
    Module {
        name: String = [string] 1,
        entry_computation_name: String = [string] 2,
        computations: Vec<Computation> = [message, repeated] 3,
        host_program_shape: Option<ProgramShape> = [message] 4,
        entry_computation_id: u64 = [uint64] 6,
    }
    Computation {
        name: String = [string] 1,
        instructions: Vec<Instruction> = [message, repeated] 2,
        program_shape: Option<ProgramShape> = [message] 4,
        id: u64 = [uint64] 5,
        root_id: u64 = [uint64] 6,
    }
    Instruction {
        name: String = [string] 1,
        opcode: String = [string] 2,
        shape: Option<Shape> = [message] 3,
        metadata: Option<Metadata> = [message] 7,
        literal: Vec<u8> = [bytes] 8,
        parameter_number: u64 = [uint64] 9,
        fusion_kind: String = [string] 11,
        tuple_index: u64 = [uint64] 13,
        dimensions: Vec<u64> = [uint64, repeated] 14,
        window: Option<Window> = [message] 15,
        convolution_dims: Option<ConvolutionDims> = [message] 16,
        slice: Vec<Triple> = [message, repeated] 17,
        dynamic_slice_sizes: Vec<u64> = [uint64, repeated] 20,
        padding: Option<Padding> = [message] 21,
        custom_call_target: String = [string] 28,
        dot_dims: Option<DotDims> = [message] 30,
        gather_dims: Option<IndexingDims> = [message] 33,
        gather_slice_sizes: Vec<u64> = [uint64, repeated] 34,
        id: u64 = [uint64] 35,
        operand_ids: Vec<u64> = [uint64, repeated] 36,
        called_computation_ids: Vec<u64> = [uint64, repeated] 38,
        backend_config: Vec<u8> = [bytes] 43,
        scatter_dims: Option<IndexingDims> = [message] 48,
        feature_group_count: u64 = [uint64] 50,
        is_stable: bool = [bool] 60,
        comparison_direction: String = [string] 63,
        has_side_effect: bool = [bool] 65,
        custom_call_api_version: u64 = [uint64] 77,
        k: u64 = [uint64] 81,
        largest: bool = [bool] 85,
    }
    Metadata {
        op_name: String = [string] 2,
    }
    Shape {
        element_type: u64 = [uint64] 2,
        dimensions: Vec<u64> = [uint64, repeated] 3,
        tuple_shapes: Vec<Shape> = [message, repeated] 4,
        layout: Option<Layout> = [message] 5,
    }
    Layout {
        minor_to_major: Vec<u64> = [uint64, repeated] 1,
    }
    ProgramShape {
        parameters: Vec<Shape> = [message, repeated] 1,
        result: Option<Shape> = [message] 2,
        parameter_names: Vec<String> = [string, repeated] 3,
    }
    /// A slice's start, limit and stride, or the low, high and interior padding.
    Triple {
        first: u64 = [uint64] 1,
        second: u64 = [uint64] 2,
        third: u64 = [uint64] 3,
    }
    Padding {
        dimensions: Vec<Triple> = [message, repeated] 1,
    }
    Window {
        dimensions: Vec<WindowDim> = [message, repeated] 1,
    }
    WindowDim {
        size: u64 = [uint64] 1,
        stride: u64 = [uint64] 2,
        low: i64 = [int64] 3,
        high: i64 = [int64] 4,
        dilation: u64 = [uint64] 5,
        base_dilation: u64 = [uint64] 6,
    }
    /// The batch dimensions, which are zero, are left out.
    ConvolutionDims {
        kernel_input_feature: u64 = [uint64] 3,
        kernel_output_feature: u64 = [uint64] 4,
        kernel_spatial: Vec<u64> = [uint64, repeated] 6,
        input_feature: u64 = [uint64] 8,
        output_feature: u64 = [uint64] 10,
        input_spatial: Vec<u64> = [uint64, repeated] 11,
        output_spatial: Vec<u64> = [uint64, repeated] 12,
    }
    DotDims {
        lhs_contracting: Vec<u64> = [uint64, repeated] 1,
        rhs_contracting: Vec<u64> = [uint64, repeated] 2,
        lhs_batch: Vec<u64> = [uint64, repeated] 3,
        rhs_batch: Vec<u64> = [uint64, repeated] 4,
    }
    /// Of a gather or a scatter.
    IndexingDims {
        window: Vec<u64> = [uint64, repeated] 1,
        collapsed: Vec<u64> = [uint64, repeated] 2,
        indexed: Vec<u64> = [uint64, repeated] 3,
        index_vector_dim: u64 = [uint64] 4,
    }
}
