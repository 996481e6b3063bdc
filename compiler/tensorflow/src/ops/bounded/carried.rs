//! Ops for which an [equation](super::equation) says all, or nearly all.

use super::equation::{carry, carry_filled, letter};
use super::rerun::total_order_ends;
use crate::bounded::Bounded;
use crate::ops::activations::has_channels_first;
use crate::ops::prelude::*;
use firnc_base::Number;
use firnc_hlo::MAX_RANK;
use firnc_hlo::expand::identity_matrix;

pub(super) const RULES: Table = ops! {
    // Each element by itself.
    "AccumulateNV2" => |node| {
        carry(node, &format!("{}->...", vec!["..."; node.input_count()].join(",")))
    },
    "Bucketize" | "DataFormatDimMap" | "Dequantize" | "Elu" | "FakeQuantWithMinMaxArgs"
        | "FakeQuantWithMinMaxVars" | "LeakyRelu" | "OnesLike" | "Relu" | "Relu6" | "Selu"
        | "Sigmoid" | "Softplus" | "Softsign" | "Tanh" | "UniformDequantize" | "UniformQuantize"
        | "UniformQuantizedClipByValue" | "UniformRequantize" | "XlaReducePrecision" | "ZerosLike"
        | "_UnaryOpsComposition" => |node| carry(node, "...->..."),
    "EluGrad" | "FakeQuantWithMinMaxArgsGradient" | "InvGrad" | "LeakyReluGrad" | "ReciprocalGrad"
        | "Relu6Grad" | "ReluGrad" | "RsqrtGrad" | "SeluGrad" | "SigmoidGrad" | "SoftplusGrad"
        | "SoftsignGrad" | "SqrtGrad" | "TanhGrad" | "UniformQuantizedAdd" => |node| {
        carry(node, "...,...->...")
    },
    // Their loops run until every element is done, so the padding must not be slow.
    "Polygamma" | "Zeta" => |node| carry_filled(node, "...,...->...", |x| x.filled(0)),

    // Layers and losses.
    "BiasAdd" | "BiasAddV1" => |node| {
        carry(node, if has_channels_first(node)? { "nc...,c->nc..." } else { "...c,c->...c" })
    },
    "BiasAddGrad" => |node| {
        carry(node, if has_channels_first(node)? { "nc...->c" } else { "...c->c" })
    },
    "GRUBlockCell" => |node| carry(node, "n_,n_->n_,n_,n_,n_"),
    "InTopK" | "InTopKV2" => in_top_k,
    "LRN" => |node| carry_filled(node, "...->...", |x| x.filled(0)),
    "LRNGrad" => |node| carry_filled(node, "...,...,...->...", |x| x.filled(0)),
    "LSTMBlockCell" => |node| carry(node, "n_,n_,n_->n_,n_,n_,n_,n_,n_,n_"),
    "Multinomial" | "StatelessMultinomial" => |node| carry_filled(node, "nc->n_", impossible),
    "SoftmaxCrossEntropyWithLogits" => |node| carry_filled(node, "nc,nc->n,nc", impossible),
    "SparseSoftmaxCrossEntropyWithLogits" => |node| carry_filled(node, "nc,n->n,nc", impossible),

    // Quantisation.
    "FakeQuantWithMinMaxVarsGradient" => |node| carry(node, "...,...->...,,"),
    "FakeQuantWithMinMaxVarsPerChannel" => |node| carry(node, "...c,c,c->...c"),
    "FakeQuantWithMinMaxVarsPerChannelGradient" => |node| carry(node, "...c,...c,c,c->...c,c,c"),
    "QuantizeAndDequantizeV2" | "QuantizeAndDequantizeV3" | "QuantizeAndDequantizeV4" => |node| {
        carry_filled(node, "...->...", Bounded::filled_with_first)
    },
    "UniformQuantizedDot" => |node| carry(node, "i_,_j->ij"),

    // Images and signals.
    "AdjustContrastv2" => |node| carry(node, "...__c->...__c"),
    "AdjustHue" | "AdjustSaturation" | "FFT" | "HSVToRGB" | "IFFT" | "IRFFT" | "RFFT"
        | "RGBToHSV" => |node| carry(node, "..._->..._"),
    "CropAndResize" => |node| carry(node, "n__c,b_,b->b__c"),
    "FFT2D" | "IFFT2D" | "IRFFT2D" | "RFFT2D" => |node| carry(node, "...__->...__"),
    "FFT3D" | "IFFT3D" | "IRFFT3D" | "RFFT3D" => |node| carry(node, "...___->...___"),
    "ResizeBicubic" | "ResizeBilinear" | "ResizeNearestNeighbor" => |node| {
        carry(node, "n__c->n__c")
    },
    "ResizeBilinearGrad" => |node| carry(node, "n__c,n__c->n__c"),

    // Linear algebra.
    "Cholesky" | "MatrixInverse" => |node| carry_filled(node, "...ii->...ii", in_identity),
    "Cross" => |node| carry(node, "..._,..._->..._"),
    "LogMatrixDeterminant" | "MatrixDeterminant" => |node| {
        carry_filled(node, "...ii->...,...", in_identity)
    },
    "MatrixBandPart" => |node| carry(node, "...->..."),
    "MatrixSolve" | "MatrixTriangularSolve" => |node| {
        carry_filled(node, "...ii,...ij->...ij", in_identity)
    },
    "Qr" => |node| carry(node, "...__->...__,...__"),
    "SelfAdjointEigV2" | "XlaSelfAdjointEig" => |node| decompose(node, "compute_v"),
    "Svd" | "XlaSvd" => |node| decompose(node, "compute_uv"),
    "TridiagonalMatMul" => |node| carry(node, "...__,...__,...__,..._j->..._j"),
    "TridiagonalSolve" => |node| carry(node, "...__,..._j->..._j"),

    // Orders and positions.
    "ApproxTopK" => approximate_top_k,
    "DynamicStitch" | "ParallelDynamicStitch" => stitch,
    "InvertPermutation" => |node| carry_filled(node, "n->n", |x| x.filled(-1)),
    "LowerBound" | "UpperBound" => search,
    "NthElement" => |node| carry(node, "..._->..."),
    "RandomShuffle" => |node| carry(node, "_...->_..."),
    "ReverseSequence" => |node| {
        let all = letters(node.bounded(0)?.rank());
        let batch = axis(node.attr_or("batch_dim", 0)?, node.bounded(0)?.rank())?;
        carry(node, &format!("{all},{}->{all}", letter(batch)))
    },
    "UnravelIndex" => |node| carry(node, "n->_n"),
};

fn letters(rank: usize) -> String {
    (0..rank).map(letter).collect()
}

/// Logits for classes that never occur. They are finite, so that a label of zero cancels them.
fn impossible<'a>(logits: &Bounded<'a>) -> Tensor<'a> {
    let least = logits.padded.scalar_like(f64::NEG_INFINITY);
    let key = least.bitcast(least.element().unsigned()) - 1;
    logits.filled(key.bitcast(least.element()))
}

/// Each matrix as the first block of one that is the identity elsewhere.
fn in_identity<'a>(matrices: &Bounded<'a>) -> Tensor<'a> {
    matrices.filled(identity_matrix(matrices.padded.tracer(), &matrices.padded.shape()))
}

/// Without the attribute `wants_vectors`, the outputs after the first hold nothing.
fn decompose<'a>(node: &Node<'a>, wants_vectors: &str) -> Result<Vec<Bounded<'a>>> {
    let vectors = if node.attr_or(wants_vectors, true)? { ",...__,...__" } else { "" };
    carry_filled(node, &format!("...__->..._{vectors}"), |x| x.filled(0))
}

fn in_top_k<'a>(node: &Node<'a>) -> Result<Bounded<'a>> {
    let is_right = carry_filled(node, "nc,n->n", impossible)?.remove(0);
    let targets = node.bounded(1)?.with_bound(0, is_right.padded.dim(0)).padded;
    let is_class = targets.less(node.bounded(0)?.size(1).convert(targets.element()));
    Ok(is_right.map(|is_right| is_right & is_class))
}

fn search<'a>(node: &Node<'a>) -> Result<Bounded<'a>> {
    let at_end = |table: &Bounded<'a>| table.filled(Number::highest(table.padded.element()));
    let (places, length) = (carry_filled(node, "nt,nv->nv", at_end)?.remove(0), node.bounded(0)?);
    Ok(places.map(|places| places.min(length.size(1).convert(places.element()))))
}

fn approximate_top_k<'a>(node: &Node<'a>) -> Result<Vec<Bounded<'a>>> {
    let x = node.bounded(0)?;
    let dim = axis(node.attr_or("reduction_dimension", -1)?, x.rank())?;
    let all = letters(x.rank());
    let kept = all.replace(letter(dim), "_");
    let input = if node.attr_or("aggregate_to_topk", true)? { &all } else { &kept };
    let worst = total_order_ends(x.padded.element())[usize::from(!node.attr_or("is_max_k", true)?)];
    carry_filled(node, &format!("{input}->{kept},{kept}"), |x| x.filled(worst))
}

fn stitch<'a>(node: &Node<'a>) -> Result<Vec<Bounded<'a>>> {
    let term = |part| {
        Ok(String::from_iter(
            (0..node.input(part)?.rank()).map(|dim| letter(part * MAX_RANK + dim)),
        ))
    };
    let indices = (0..node.input_count() / 2).map(term).collect::<Result<Vec<_>>>()?;
    carry(node, &format!("{},{}...->_...", indices.join(","), indices.join("...,")))
}
