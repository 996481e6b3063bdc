"""Random numbers: TensorFlow's own bits where a seed defines them, and else their distribution."""

import numpy as np
import tensorflow as tf

from arrays import FLOATS, bf16, f16, f32, f64, floats, ints, s32, s64, u32, u64
from cases import apply, case, cases, const, op, variable

PHILOX, THREEFRY, AUTOMATIC = 1, 2, 3
WORDS = (s32, s64, u32, u64)


def seed(dtype=s64):
    return ints(2, dtype=s64, low=-(2**63), high=2**63).astype(dtype)


def key_and_counter():
    """The counter is about to carry into its upper half."""
    return seed(u64)[:1], np.array([2**64 - 2, 2**32 - 1], u64)


def shape_of(dims):
    return const(dims, s32)


@cases
def test_stateless_floats():
    for name in ("StatelessRandomUniform", "StatelessRandomNormal", "StatelessTruncatedNormal"):
        for dtype, dims in zip(FLOATS, ([9], [5], [301], [2, 65]), strict=True):
            drawn = op[f"{name}V2"](shape_of(dims), *key_and_counter(), AUTOMATIC, dtype=dtype)
            yield drawn.exactly() if "Uniform" in name else drawn
        yield op[name](shape_of([]), seed(s32))
        yield op[name](shape_of([2, 0]), seed())
        yield op[name](const([3, 1, 2], s64), [1, 2], dtype=f64)


@cases
def test_stateless_integers():
    for dtype in WORDS:
        yield op.StatelessRandomUniformFullIntV2([3, 3], *key_and_counter(), PHILOX, dtype=dtype)
    yield op.StatelessRandomUniformFullInt([5], seed())
    for dtype in (s32, s64):
        low, high = np.array(np.iinfo(dtype).min, dtype), np.array(np.iinfo(dtype).max - 5, dtype)
        yield op.StatelessRandomUniformIntV2([7], *key_and_counter(), PHILOX, low, high)
        yield op.StatelessRandomUniformInt([2, 9], seed(), const(-3, dtype), const(10, dtype))


@cases
def test_keys_and_counters():
    yield op.StatelessRandomGetKeyCounter(seed(s32))
    yield op.StatelessRandomGetKeyCounterAlg(seed())
    yield op.StatelessRandomGetAlg()
    yield case(lambda seed: tf.random.stateless_normal([4], seed), seed())
    yield op.StatelessRandomUniformV2([1], *key_and_counter(), 9).refused("algorithm")


def generator(size=3):
    return variable(np.array([-2, 5, 77], s64)[-size:])


@cases
def test_generators_in_variables():
    for name in ("StatefulUniform", "StatefulStandardNormalV2", "StatefulTruncatedNormal"):
        yield op[name](generator(), PHILOX, [3, 3])
        yield op[name](generator(), PHILOX, [5], dtype=f64)
    yield op.StatefulUniformFullInt(generator(), PHILOX, [3], dtype=u32)
    yield op.StatefulUniformInt(generator(), PHILOX, [6], const(-4, s64), const(9, s64))
    yield op.RngSkip(generator(), PHILOX, np.array(12345, s64))
    yield op.RngReadAndSkip(generator(), PHILOX, np.array(3, u64))


@cases
def test_threefry():
    """Only XLA has this algorithm."""
    key, counter = seed(u64)[:1], np.array([5], u64)
    for name in ("StatelessRandomUniform", "StatelessRandomNormal", "StatelessTruncatedNormal"):
        for dims, dtype in (([3, 4], f32), ([3, 5], f64), ([], f32), ([6], f16), ([4], bf16)):
            yield op[f"{name}V2"](shape_of(dims), key, counter, THREEFRY, dtype=dtype).via_xla()
    yield op.StatelessRandomUniformFullIntV2([5], key, counter, THREEFRY, dtype=s64).via_xla()
    yield op.StatelessRandomUniformIntV2([2, 3], key, counter, THREEFRY, 3, 50).via_xla()
    yield op.StatefulUniform(generator(2), THREEFRY, [3]).via_xla()
    yield op.StatefulStandardNormalV2(generator(2), THREEFRY, [3]).via_xla()
    yield op.RngReadAndSkip(generator(2), THREEFRY, np.array(3, u64)).via_xla()


@cases
def test_stateless_multinomial():
    for dtype in (f16, f32, f64):
        yield op.StatelessMultinomial(floats(3, 11, dtype=dtype), 7, seed())
    impossible = np.array([[-np.inf, 1, np.nan, 0.5, np.inf], [-np.inf] * 5], f32)
    yield op.StatelessMultinomial(impossible, 9, seed(s32), output_dtype=s32)
    yield op.StatelessMultinomial(floats(1, 1000), 1, seed())
    yield op.StatelessMultinomial(floats(2, 1), 0, seed())


# Bounds around the mean, close together, in a tail, and open at either end.
LOWS, HIGHS = [-3, 0.2, 4, -np.inf, 0.7, -9], [2.5, 0.9, 9, -1, np.inf, -5]


@cases
def test_stateless_parameterized_truncated_normal():
    name = "StatelessParameterizedTruncatedNormal"
    for dtype in (f32, f64):
        means, deviations = floats(2, 1, dtype=dtype, low=0, high=0.5), np.array(1.2, dtype)
        bounds = np.array(LOWS, dtype), np.array(HIGHS, dtype)
        yield op[name]([9, 2, 6], seed(), means, deviations, *bounds)
    yield op[name]([100], seed(s32), floats(), 0.5, -9.0, 0.0)
    yield op[name]([0, 2], seed(), floats(2), 1.0, -1.0, 1.0)


def distributed(mean, deviation, low=-np.inf, high=np.inf):
    def judge(first, second):
        assert not np.array_equal(first, second), "two ops drew the same numbers"
        samples = np.concatenate([first, second], -1).astype(f64)
        assert ((low <= samples) & (samples < high)).all()
        assert np.allclose(samples.mean(-1), mean, atol=0.1 * np.max(deviation)), samples.mean(-1)
        assert np.allclose(samples.std(-1), deviation, rtol=0.1), samples.std(-1)

    return judge


def twice(name, *args, **attributes):
    return case(lambda *args: [apply(name, *args, **attributes) for _ in range(2)], *args)


@cases
def test_stateful_distributions():
    uniform, normal = distributed(0.5, 12**-0.5, 0, 1), distributed(0, 1)
    for dtype in (bf16, f32):
        yield twice("RandomUniform", [1000], dtype=dtype).judged_by(uniform)
    yield twice("RandomStandardNormal", [2, 999], dtype=f64, seed=3, seed2=4).judged_by(normal)
    yield twice("TruncatedNormal", [1000], dtype=f32).judged_by(distributed(0, 0.88, -2, 2))
    yield twice("RandomUniformInt", [1000], -2, 3).judged_by(distributed(0, 2**0.5, -2, 3))
    logits = np.log(np.array([[0.25, 0.75], [0.5, 0.5]], f32))
    yield twice("Multinomial", logits, 1000).judged_by(distributed([0.75, 0.5], [0.433, 0.5], 0, 2))
    # Half of a normal distribution, and a slice so thin that it is uniform.
    parameters = [0.0, 5.0], 1.0, [0.0, 4.99], [99.0, 5.01]
    judge = distributed([0.798, 5], [0.603, 0.02 * 12**-0.5], 0)
    yield twice("ParameterizedTruncatedNormal", [2, 1000], *parameters).judged_by(judge)
    yield op.RandomUniform([0, 3], dtype=f32)


@cases
def test_seeded_op_starts_as_in_tensorflow():
    yield op.RandomUniform([2, 5], dtype=f32, seed=87654321, seed2=-42).exactly()


@cases
def test_each_turn_of_a_loop_draws_anew():
    def draws():
        def turn(count, row):
            return count + 1, tf.concat([row[1:], tf.random.uniform([1])], 0)

        return tf.while_loop(lambda count, _: count < 9, turn, (0, tf.zeros([9])))[1]

    def all_differ(row):
        assert len(set(row)) == 9, row

    yield case(draws).judged_by(all_differ)


@cases
def test_random_shuffle():
    rows = np.arange(100, dtype=s32).reshape(50, 2)

    def is_shuffled(first, second):
        assert len({rows.tobytes(), first.tobytes(), second.tobytes()}) == 3
        assert np.array_equal(first[first[:, 0].argsort()], rows)

    yield twice("RandomShuffle", rows).judged_by(is_shuffled)
    for shape in ((), (0, 2), (1, 3)):
        yield op.RandomShuffle(floats(*shape))
