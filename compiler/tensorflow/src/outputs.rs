//! What is known of a node's outputs before it is translated, or without it ever being. A graph
//! file leaves this to TensorFlow's registry of ops.

use crate::attr::Attrs;
use crate::types::dereference;
use firnc_base::{Result, ensure, error};
use firnc_proto::{DataType, NodeDef};

/// The position among an op's outputs at which the one named `output` starts. A function
/// body refers to outputs in this way.
pub(crate) fn output_position(op: &str, output: &str) -> Result<usize> {
    let Some(names) = output_names(op) else { return Ok(0) };
    let position = names.split(' ').position(|name| name == output);
    position.ok_or_else(|| error!("{op} has no output named `{output}`"))
}

fn output_names(op: &str) -> Option<&'static str> {
    Some(match op {
        "ApproxTopK" | "TopKV2" => "values indices",
        "BlockLSTM" | "BlockLSTMV2" | "LSTMBlockCell" => "i cs f o ci co h",
        "BroadcastGradientArgs" => "r0 r1",
        "FakeQuantWithMinMaxVarsGradient" | "FakeQuantWithMinMaxVarsPerChannelGradient" => {
            "backprops_wrt_input backprop_wrt_min backprop_wrt_max"
        }
        "FusedBatchNorm" | "FusedBatchNormV2" | "FusedBatchNormV3" | "_FusedBatchNormEx" => {
            "y batch_mean batch_variance reserve_space_1 reserve_space_2 reserve_space_3"
        }
        "FusedBatchNormGrad" | "FusedBatchNormGradV2" => {
            "x_backprop scale_backprop offset_backprop reserve_space_3 reserve_space_4"
        }
        "FusedBatchNormGradV3" => {
            "x_backprop scale_backprop offset_backprop reserve_space_4 reserve_space_5"
        }
        "GRUBlockCell" => "r u c h",
        "ListDiff" => "out idx",
        "LogMatrixDeterminant" => "sign log_abs_determinant",
        "Merge" => "output value_index",
        "NonMaxSuppressionV4" => "selected_indices valid_outputs",
        "Qr" => "q r",
        "SelfAdjointEigV2" => "e v",
        "SoftmaxCrossEntropyWithLogits" | "SparseSoftmaxCrossEntropyWithLogits" => "loss backprop",
        "StatelessRandomGetKeyCounter" | "StatelessRandomGetKeyCounterAlg" => "key counter alg",
        "Svd" | "XlaSvd" => "s u v",
        "Switch" => "output_false output_true",
        "TensorArrayConcatV3" => "value lengths",
        "TensorArrayGradV3" => "grad_handle flow_out",
        "TensorArrayV3" => "handle flow",
        "TensorListConcatV2" => "tensor lengths",
        "TensorListPopBack" => "output_handle tensor",
        "Unique" | "UniqueV2" | "UniqueWithCounts" => "y idx count",
        "XlaBroadcastHelper" => "lhs_output rhs_output",
        "XlaKeyValueSort" => "sorted_keys sorted_values",
        "XlaRngBitGenerator" => "output_key output",
        "XlaSelfAdjointEig" => "w v",
        _ => return None,
    })
}

/// The type of a node's output, where its op and attributes tell. A feed needs it, and the node
/// that it replaces can be of any op.
pub(crate) fn output_type(node: &NodeDef, index: usize) -> Result<Option<DataType>> {
    use DataType::*;
    let attrs = Attrs::of(node);
    let named = |name: &str| match attrs.attr::<Vec<DataType>>(name) {
        Ok(list) => list.get(index).copied(),
        Err(_) => attrs.attr(name).ok(),
    };
    let is_single = matches!(&*node.op, "Placeholder" | "PlaceholderWithDefault" | "Const");
    ensure!(index == 0 || !is_single, "a {} has only output 0, not {index}", node.op);
    let dtype = match (&*node.op, index) {
        ("Equal" | "NotEqual" | "Less" | "LessEqual" | "Greater" | "GreaterEqual", _)
        | ("LogicalAnd" | "LogicalOr" | "LogicalNot" | "All" | "Any" | "ApproximateEqual", _)
        | ("IsNan" | "IsInf" | "IsFinite" | "InTopKV2" | "ToBool", _) => Some(DtBool),
        ("Rank" | "Bucketize", _) | ("DecodeWav" | "Merge" | "NonMaxSuppressionV4", 1) => {
            Some(DtInt32)
        }
        ("NonMaxSuppressionV3" | "NonMaxSuppressionV4", _) => Some(DtInt32),
        ("Where", _) => Some(DtInt64),
        ("Shape" | "ShapeN" | "Size" | "LowerBound" | "UpperBound", _) => {
            named("out_type").or(Some(DtInt32))
        }
        ("TopKV2", 1) => named("index_type").or(Some(DtInt32)),
        ("Unique" | "UniqueV2" | "ListDiff", 1) => named("out_idx").or(Some(DtInt32)),
        ("Range", _) => named("Tidx").or(Some(DtInt32)),
        ("ArgMax" | "ArgMin", _) => named("output_type").or(Some(DtInt64)),
        ("Multinomial" | "StatelessMultinomial", _) => named("output_dtype").or(Some(DtInt64)),
        ("DecodeJpeg" | "DecodePng" | "DecodeGif" | "DecodeBmp" | "DecodeImage", _) => {
            named("dtype").or(Some(DtUint8))
        }
        ("DecodeWav" | "AudioSpectrogram" | "Mfcc" | "Dequantize" | "CropAndResize", _)
        | ("ResizeBilinear" | "ResizeBicubic" | "ResizeArea", _) => {
            named("dtype").or(Some(DtFloat))
        }
        ("Real" | "Imag" | "Angle" | "ComplexAbs", _) => named("Tout").or(Some(DtFloat)),
        ("MaxPool" | "LeakyRelu" | "LRN", _) => named("T").or(Some(DtFloat)),
        _ => {
            let names = "DstT type out_type Tout output_types component_types dtype Tparams T";
            names.split(' ').find_map(named)
        }
    };
    Ok(dtype.map(dereference))
}
