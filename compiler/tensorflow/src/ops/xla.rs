//! XLA's own operations as TensorFlow ops. XLA says what they mean.

use super::matmul::einsum;
use super::prelude::*;
use crate::attr::Dims;
use firnc_base::Comparison;
use firnc_hlo::expand::{self, RngAlgorithm};
use firnc_hlo::{CustomCall, CustomCallApi, DotDims, GeneralConvolution, GeneralIndexing};
use firnc_hlo::{IndexingDims, Op, WindowDim};
use firnc_proto::{ConvolutionNumbers, DotNumbers, IndexingNumbers, Message};

pub(super) const OPS: Table = ops! {
    "XlaBroadcastHelper" => match_ranks,
    "XlaConv" | "XlaConvV2" => convolution,
    "XlaCustomCall" => custom_call,
    "XlaCustomCallV2" => custom_call_v2,
    "XlaDot" | "XlaDotV2" => dot,
    "XlaDynamicSlice" => |node| {
        Ok(node.input(0)?.dynamic_slice(&starts(node, 1)?, &node.sizes(2)?))
    },
    "XlaDynamicUpdateSlice" => |node| {
        Ok(node.input(0)?.dynamic_update_slice(node.input(1)?, &starts(node, 2)?))
    },
    "XlaEinsum" => |node| einsum(node.attr("equation")?, &node.all_inputs()?),
    "XlaGather" => |node| {
        Ok(node.input(0)?.gather_general(node.input(1)?, &indexing(node)?, &node.sizes(2)?))
    },
    "XlaKeyValueSort" | "XlaSort" => sort_by_first,
    "XlaOptimizationBarrier" => |node| Ok(node.items.clone()),
    "XlaPad" => pad,
    "XlaReduce" | "XlaVariadicReduce" | "XlaVariadicReduceV2" => reduce,
    "XlaReducePrecision" => |node| {
        let bits = |name| node.attr::<usize>(name).map(|count| count as u32);
        Ok(expand::reduce_precision(node.input(0)?, bits("exponent_bits")?, bits("mantissa_bits")?))
    },
    "XlaReduceWindow" => reduce_window,
    "XlaRngBitGenerator" => random_bits,
    "XlaScatter" => scatter,
    "XlaSelectAndScatter" => select_and_scatter,
    "XlaVariadicSort" => sort,
};

fn numbers<M: Message + Default>(node: &Node) -> Result<M> {
    M::decode(node.attr::<&[u8]>("dimension_numbers")?)
        .map_err(|error| error!("attribute `dimension_numbers`: {error}"))
}

fn dims(numbers: &[u64]) -> Vec<usize> {
    numbers.iter().map(|&number| number as usize).collect()
}

/// The function that an attribute names, as one from two scalars to one.
fn pair_function<'a>(
    node: &Node<'a>,
    name: &str,
) -> Result<impl Fn(Tensor<'a>, Tensor<'a>) -> Tensor<'a>> {
    let function = node.attr(name)?;
    Ok(move |a, b| {
        node.tracer().attempt(|| match node.call_on_tensors(function, &[a, b])?[..] {
            [result] => Ok(result),
            ref results => bail!("`{}` gives {} results, not one", function.name, results.len()),
        })
    })
}

/// A scalar for each dimension of the first input.
fn starts<'a>(node: &Node<'a>, index: usize) -> Result<Vec<Tensor<'a>>> {
    let (vector, rank) = (node.input(index)?, node.input(0)?.rank());
    ensure!(vector.dims() == [rank], "{} is not {rank} starts", vector.shape());
    Ok((0..rank).map(|dim| vector.index(0, dim)).collect())
}

/// Adds dimensions of size one to the input of lower rank, around those that are listed.
fn match_ranks<'a>(node: &Node<'a>) -> Result<[Tensor<'a>; 2]> {
    let (mut operands, mapping) = (node.inputs::<2>()?, node.sizes(2)?);
    let lower = usize::from(operands[0].rank() >= operands[1].rank());
    if !mapping.is_empty() {
        let size =
            |dim| mapping.iter().position(|&to| to == dim).map(|own| operands[lower].dim(own));
        let sizes: Vec<_> =
            (0..operands[1 - lower].rank()).map(|dim| size(dim).unwrap_or(1)).collect();
        operands[lower] = operands[lower].broadcast_in_dim(&sizes, &mapping);
    }
    Ok(operands)
}

fn pad<'a>(node: &Node<'a>) -> Result<Tensor<'a>> {
    let (low, high, interior) = (node.ints(2)?, node.ints(3)?, node.sizes(4)?);
    ensure!(
        low.len() == high.len() && low.len() == interior.len(),
        "its paddings differ in length"
    );
    let amounts: Vec<_> = (0..low.len()).map(|dim| (low[dim], high[dim], interior[dim])).collect();
    Ok(node.input(0)?.pad_interior(node.scalar(1)?, &amounts))
}

pub(super) fn indexing(node: &Node) -> Result<GeneralIndexing> {
    let numbers: IndexingNumbers = numbers(node)?;
    let [window, collapsed, indexed] =
        [numbers.window, numbers.collapsed, numbers.indexed].map(|list| dims(&list));
    Ok(GeneralIndexing {
        dims: IndexingDims { window, collapsed, indexed },
        index_vector_dim: numbers.index_vector as usize,
        operand_batch: dims(&numbers.operand_batch),
        indices_batch: dims(&numbers.indices_batch),
    })
}

fn scatter<'a>(node: &Node<'a>) -> Result<Tensor<'a>> {
    let [operand, indices, updates] = node.inputs()?;
    let combine = pair_function(node, "update_computation")?;
    Ok(operand.scatter_general(indices, updates, &indexing(node)?, combine))
}

fn contract<'a>(
    node: &Node<'a>,
    contraction: impl FnOnce(Tensor<'a>, Tensor<'a>) -> Tensor<'a>,
) -> Result<Tensor<'a>> {
    let [lhs, rhs] = node.inputs()?;
    Ok(lhs.contract_as(rhs, node.attr_or("preferred_element_type", lhs.element())?, contraction))
}

pub(super) fn dot_dims(node: &Node) -> Result<DotDims> {
    let numbers: DotNumbers = numbers(node)?;
    Ok(DotDims {
        lhs_batch: dims(&numbers.lhs_batch),
        rhs_batch: dims(&numbers.rhs_batch),
        lhs_contracting: dims(&numbers.lhs_contracting),
        rhs_contracting: dims(&numbers.rhs_contracting),
    })
}

fn dot<'a>(node: &Node<'a>) -> Result<Tensor<'a>> {
    let dims = dot_dims(node)?;
    contract(node, |lhs, rhs| lhs.dot(rhs, &dims))
}

/// A window of `sizes`, from the inputs that hold its strides, its padding and, if it has them, the
/// dilations of the base and of the window.
fn window(
    node: &Node,
    sizes: &[usize],
    [strides, padding]: [usize; 2],
    dilations: Option<[usize; 2]>,
) -> Result<Vec<WindowDim>> {
    let rank = sizes.len();
    let (strides, padding) = (node.sizes(strides)?, node.ints(padding)?);
    let [base, own] = match dilations {
        Some([base, own]) => [node.sizes(base)?, node.sizes(own)?],
        None => [vec![1; rank], vec![1; rank]],
    };
    let fits = [strides.len(), padding.len() / 2, base.len(), own.len()] == [rank; 4];
    ensure!(fits, "its strides, padding and dilations are not each for {rank} dimensions");
    let along = |dim: usize| WindowDim {
        size: sizes[dim],
        stride: strides[dim],
        low: padding[2 * dim],
        high: padding[2 * dim + 1],
        base_dilation: base[dim],
        dilation: own[dim],
    };
    Ok((0..rank).map(along).collect())
}

pub(super) fn convolution_form(node: &Node, kernel: Tensor) -> Result<GeneralConvolution> {
    let n: ConvolutionNumbers = numbers(node)?;
    let sizes: Vec<_> = dims(&n.kernel_spatial).into_iter().map(|dim| kernel.dim(dim)).collect();
    Ok(GeneralConvolution {
        input: dims(&[&[n.input_batch], &n.input_spatial[..], &[n.input_feature]].concat()),
        kernel: dims(&[&n.kernel_spatial[..], &[n.kernel_input, n.kernel_output]].concat()),
        output: dims(&[&[n.output_batch], &n.output_spatial[..], &[n.output_feature]].concat()),
        feature_groups: node.size(6)?,
        batch_groups: node.attr_or("batch_group_count", 1)?,
        ..GeneralConvolution::new(window(node, &sizes, [2, 3], Some([4, 5]))?)
    })
}

fn convolution<'a>(node: &Node<'a>) -> Result<Tensor<'a>> {
    let form = convolution_form(node, node.input(1)?)?;
    contract(node, |image, kernel| image.convolve_general(kernel, &form))
}

fn reduce<'a>(node: &Node<'a>) -> Result<Vec<Tensor<'a>>> {
    let (tracer, inputs, reducer) = (node.tracer(), node.all_inputs()?, node.attr("reducer")?);
    let (operands, initial) = inputs.split_at(inputs.len() / 2);
    let dims: Vec<usize> = node.attr("dimensions_to_reduce")?;
    Ok(tracer.reduce(operands, initial, &dims, |accumulators, elements| {
        tracer.attempt_all(1, || node.call_on_tensors(reducer, &[accumulators, elements].concat()))
    }))
}

pub(super) fn reduced_window(node: &Node) -> Result<Vec<WindowDim>> {
    window(node, &node.sizes(2)?, [3, 6], Some([4, 5]))
}

fn reduce_window<'a>(node: &Node<'a>) -> Result<Tensor<'a>> {
    let window = reduced_window(node)?;
    Ok(node.input(0)?.reduce_window(node.scalar(1)?, &window, pair_function(node, "computation")?))
}

fn select_and_scatter<'a>(node: &Node<'a>) -> Result<Tensor<'a>> {
    let window = window(node, &node.sizes(1)?, [2, 3], None)?;
    let (select, scatter) = (pair_function(node, "select")?, pair_function(node, "scatter")?);
    let (x, source, initial) = (node.input(0)?, node.input(4)?, node.scalar(5)?);
    Ok(expand::select_and_scatter(x, source, initial, &window, select, scatter))
}

fn sort_by_first<'a>(node: &Node<'a>) -> Result<Vec<Tensor<'a>>> {
    let last = axis(-1, node.input(0)?.rank())?;
    Ok(node
        .tracer()
        .sort(&node.all_inputs()?, last, |a, b| a[0].compare_total(Comparison::Lt, b[0])))
}

fn sort<'a>(node: &Node<'a>) -> Result<Vec<Tensor<'a>>> {
    let count = node.input_count().saturating_sub(1);
    let (operands, dim) = (node.input_range(0..count)?, node.axis(count, node.input(0)?.rank())?);
    let pair = |operand: &Tensor| vec![Shape::scalar(operand.element()); 2];
    let parameters: Vec<_> = operands.iter().flat_map(pair).collect();
    let comparator = node.region(node.attr("comparator")?, &parameters)?;
    node.tracer().push(Op::Sort { dim, comparator }, &operands)
}

/// The algorithms have TensorFlow's numbers, of which 3 leaves the choice to the device.
fn random_bits<'a>(node: &Node<'a>) -> Result<[Tensor<'a>; 2]> {
    let algorithm = match node.int(0)? {
        1 | 3 => RngAlgorithm::Philox,
        2 => RngAlgorithm::ThreeFry,
        other => bail!("{other} is not the number of an algorithm"),
    };
    let shape = Shape::new(node.attr_or("dtype", U64)?, node.sizes(2)?);
    Ok(expand::rng_bit_generator(algorithm, node.input(1)?, &shape).into())
}

fn custom_call<'a>(node: &Node<'a>) -> Result<Vec<Tensor<'a>>> {
    let results = vec![Shape::new(node.attr("dtype")?, node.attr::<Dims>("shape")?.0)];
    call_out(node, node.attr("target_name")?, CustomCallApi::Original, results)
}

fn custom_call_v2<'a>(node: &Node<'a>) -> Result<Vec<Tensor<'a>>> {
    let elements: Vec<ElementType> = node.attr("result_dtypes")?;
    let shapes: Vec<Dims> = node.attr("result_shapes")?;
    ensure!(elements.len() == shapes.len(), "its results' types and shapes differ in number");
    let results =
        elements.into_iter().zip(shapes).map(|(element, dims)| Shape::new(element, dims.0));
    let api = CustomCallApi::StatusReturningUnified;
    call_out(node, node.attr("call_target_name")?, api, results.collect())
}

fn call_out<'a>(
    node: &Node<'a>,
    target: &str,
    api: CustomCallApi,
    results: Vec<Shape>,
) -> Result<Vec<Tensor<'a>>> {
    let opaque = node.attr_or::<&[u8]>("backend_config", &[])?.to_vec();
    let has_side_effect = node.attr_or("has_side_effect", false)?;
    let call = CustomCall { target: target.to_owned(), api, opaque, has_side_effect, results };
    node.tracer().push(Op::CustomCall(call.into()), &node.all_inputs()?)
}
