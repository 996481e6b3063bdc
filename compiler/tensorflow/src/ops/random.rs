//! Random numbers. An op is a distribution and a source of bits: a seed, a key and a counter, a
//! generator in a variable, or the model's own state. All but the last give TensorFlow's bits.

mod bounded;
mod philox;
mod stream;
mod threefry;

use super::prelude::*;
use super::reductions::running_sum;
use super::sorting::search;
use Source::*;
use firnc_hlo::{broadcast_dims, check_size};
use stream::Distribution::*;
use stream::{Algorithm, BLOCKS_PER_DRAW, Distribution, PHILOX, Stream};

pub(super) const OPS: Table = ops! {
    "RandomUniform" => |node| sample(node, Model, Uniform),
    "RandomStandardNormal" => |node| sample(node, Model, Normal),
    "TruncatedNormal" => |node| sample(node, Model, TruncatedNormal),
    "RandomUniformInt" => |node| integers(node, Model),
    "StatelessRandomUniform" => |node| sample(node, Seed, Uniform),
    "StatelessRandomNormal" => |node| sample(node, Seed, Normal),
    "StatelessTruncatedNormal" => |node| sample(node, Seed, TruncatedNormal),
    "StatelessRandomUniformFullInt" => |node| sample(node, Seed, Bits),
    "StatelessRandomUniformInt" => |node| integers(node, Seed),
    "StatelessRandomUniformV2" => |node| sample(node, Key, Uniform),
    "StatelessRandomNormalV2" => |node| sample(node, Key, Normal),
    "StatelessTruncatedNormalV2" => |node| sample(node, Key, TruncatedNormal),
    "StatelessRandomUniformFullIntV2" => |node| sample(node, Key, Bits),
    "StatelessRandomUniformIntV2" => |node| integers(node, Key),
    "StatefulUniform" => |node| sample(node, Variable, Uniform),
    "StatefulStandardNormalV2" => |node| sample(node, Variable, Normal),
    "StatefulTruncatedNormal" => |node| sample(node, Variable, TruncatedNormal),
    "StatefulUniformFullInt" => |node| sample(node, Variable, Bits),
    "StatefulUniformInt" => |node| integers(node, Variable),
    "StatelessRandomGetAlg" => |node| Ok(node.tracer().scalar(S32, PHILOX)),
    "StatelessRandomGetKeyCounter" => key_and_counter,
    "StatelessRandomGetKeyCounterAlg" => |node| {
        key_and_counter(node).map(|[key, counter]| [key, counter, node.tracer().scalar(S32, PHILOX)])
    },
    "RngSkip" => |node| read_and_skip(node).map(drop),
    "RngReadAndSkip" => read_and_skip,
    "Multinomial" => |node| multinomial(node, |draws| Stream::of_model(node, draws)),
    "StatelessMultinomial" => |node| multinomial(node, |_| Stream::of_seed(node, 2)),
    "ParameterizedTruncatedNormal" => parameterized_truncated_normal,
    "StatelessParameterizedTruncatedNormal" => stateless_parameterized_truncated_normal,
    "RandomShuffle" => shuffle,
    "StochasticCastToInt" => stochastic_cast,
};

#[derive(Clone, Copy, PartialEq)]
enum Source {
    Model,
    Seed,
    Key,
    Variable,
}

fn draw<'a>(stream: Stream<'a>, distribution: Distribution, shape: &Shape) -> Tensor<'a> {
    match stream.algorithm {
        Algorithm::Philox => philox::draw(stream, distribution, shape),
        Algorithm::ThreeFry => threefry::draw(stream, distribution, shape).0,
    }
}

fn sample<'a>(node: &Node<'a>, source: Source, distribution: Distribution) -> Result<Tensor<'a>> {
    let element = node.attr_or("dtype", if distribution == Bits { U64 } else { F32 })?;
    sample_as(node, source, distribution, element)
}

fn sample_as<'a>(
    node: &Node<'a>,
    source: Source,
    distribution: Distribution,
    element: ElementType,
) -> Result<Tensor<'a>> {
    let fits = if distribution == Bits { element.is_integer() } else { element.is_float() };
    ensure!(fits, "it cannot draw numbers of type {element}");
    let shape = Shape::new(element, node.sizes(if source == Variable { 2 } else { 0 })?);
    check_size(&shape)?;
    let stream = match source {
        Model => Stream::of_model(node, shape.count()),
        Seed => Stream::of_seed(node, 1),
        Key => Stream::of_key(node, 1),
        Variable => Stream::of_variable(node, |stream| match stream.algorithm {
            Algorithm::Philox => skip_draws(stream, node.tracer().scalar(U64, shape.count())),
            Algorithm::ThreeFry => threefry::draw(stream, distribution, &shape).1,
        }),
    }?;
    Ok(draw(stream, distribution, &shape))
}

/// From the last input but one to below the last.
fn integers<'a>(node: &Node<'a>, source: Source) -> Result<Tensor<'a>> {
    let last = node.input_count().max(2) - 1;
    let (low, high) = (node.scalar(last - 1)?, node.scalar(last)?);
    let unsigned = low.element().unsigned();
    let offsets = sample_as(node, source, Bits, unsigned)? % (high - low).convert(unsigned);
    Ok(low + offsets.convert(low.element()))
}

fn key_and_counter<'a>(node: &Node<'a>) -> Result<[Tensor<'a>; 2]> {
    let stream = Stream::of_seed(node, 0)?;
    Ok([stream.key.flatten(), stream.counter()])
}

fn skip_draws<'a>(stream: Stream<'a>, draws: Tensor<'a>) -> Stream<'a> {
    stream.skip(draws * BLOCKS_PER_DRAW)
}

/// The generator's state before, padded to the size of the largest algorithm's.
fn read_and_skip<'a>(node: &Node<'a>) -> Result<Tensor<'a>> {
    let draws = node.scalar(2)?.convert(U64);
    let stream = Stream::of_variable(node, |stream| skip_draws(stream, draws))?;
    let state = node.tracer().concatenate(&[stream.counter(), stream.key.flatten()], 0);
    Ok(state.pad_in(0, 0, 0, 3 - state.count() as i64).convert(S64))
}

/// Looks uniform numbers up in each row's running total of probabilities.
fn multinomial<'a>(
    node: &Node<'a>,
    stream: impl FnOnce(usize) -> Result<Stream<'a>>,
) -> Result<Tensor<'a>> {
    let logits = node.input(0)?.convert(F64);
    let [rows, classes] = logits.dims_of()?;
    ensure!(classes > 0, "the logits, {}, have no classes", logits.shape());
    let shape = Shape::new(F64, [rows, node.size(1)?]);
    let uniform = draw(stream(shape.count())?, Uniform, &shape);

    let is_possible = logits.is_finite();
    let largest = is_possible.select(logits, f64::MIN).reduce_max(&[1]).expand_dims(&[1]);
    let totals = running_sum(is_possible.select((logits - largest).exp(), 0));
    let targets = uniform * totals.slice_in(1, classes - 1..classes);
    Ok(search(totals, targets, |total, target| total.less_equal(target))?
        .convert(node.attr_or("output_dtype", S64)?))
}

/// The parameters go with the first dimension of the result.
fn parameterized_truncated_normal<'a>(node: &Node<'a>) -> Result<Tensor<'a>> {
    let [_, mean, deviation, low, high] = node.inputs()?;
    let shape = mean.shape().with_dims(node.sizes(0)?);
    check_size(&shape)?;
    let parameters = [mean, deviation, low, high];
    let is_shared = parameters.iter().all(|parameter| parameter.count() == 1);
    let sets = if is_shared { 1 } else { shape.dims.first().copied().unwrap_or(1) };
    let parameters = parameters.map(|parameter| parameter.flatten().broadcast_to(&[sets]));
    // A number can take many candidates, but very seldom as many as a draw has blocks.
    let stream = Stream::of_model(node, shape.count())?;
    Ok(bounded::draw(stream, parameters, shape.count() / sets.max(1)).reshape(&shape.dims))
}

/// The parameters go with the last dimensions of the result.
fn stateless_parameterized_truncated_normal<'a>(node: &Node<'a>) -> Result<Tensor<'a>> {
    let [_, _, mean, deviation, low, high] = node.inputs()?;
    let (dims, parameters) = (node.sizes(0)?, [mean, deviation, low, high]);
    check_size(&mean.shape().with_dims(dims.clone()))?;
    let batch = parameters.iter().try_fold(Vec::new(), |all, x| broadcast_dims(&all, &x.dims()))?;
    let Some(samples) = dims.strip_suffix(&batch[..]) else {
        bail!("the shape, {dims:?}, must end with that of the parameters, {batch:?}");
    };
    let parameters = parameters.map(|parameter| parameter.broadcast_to(&batch).flatten());
    let count = mean.shape().with_dims(samples).count();
    Ok(bounded::draw(Stream::of_seed(node, 1)?, parameters, count)
        .matrix_transpose()
        .reshape(&dims))
}

/// Sorts the rows by random keys.
fn shuffle<'a>(node: &Node<'a>) -> Result<Tensor<'a>> {
    let (rows, tracer) = (node.input(0)?, node.tracer());
    let Some(&count @ 2..) = rows.dims().first() else { return Ok(rows) };
    let keys = draw(Stream::of_model(node, count)?, Bits, &Shape::new(U64, [count]));
    let order = tracer.iota(&Shape::new(S32, [count]), 0);
    Ok(rows.take(0, tracer.sort(&[keys, order], 0, |a, b| a[0].less(b[0]))[1]))
}

/// Rounds up with the probability of the fraction.
fn stochastic_cast<'a>(node: &Node<'a>) -> Result<Tensor<'a>> {
    let x = node.input(0)?;
    let x = x.convert(if x.element() == F64 { F64 } else { F32 });
    let rounds_up = draw(Stream::of_key(node, 1)?, Uniform, &x.shape()).less(x - x.floor());
    Ok(rounds_up.select(x.ceil(), x.floor()).convert(node.attr("Tout")?))
}
