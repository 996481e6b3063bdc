"""Seeded random TensorFlow graphs: chains and diamonds of ops, with branches and loops.

Rounding must not be able to change an answer much. So a value is `exact` if every right
implementation gives the same bits, only exact values go into comparisons and other steps, and the
rest stay near one in size.
"""

import dataclasses
import random
from collections.abc import Callable

import numpy as np
import tensorflow as tf

import arrays
from cases import Case, case, in_tf1

FLOATS = (tf.float32, tf.float64)
INTEGERS = (tf.int8, tf.int16, tf.int32, tf.int64, tf.uint8)
SIZES = (1, 1, 2, 2, 3, 3, 4, 5, 7, 8, 16, 17, 33)
MOST_ELEMENTS = 6000
MOST_STEPS = 24


@dataclasses.dataclass(frozen=True)
class Value:
    tensor: tf.Tensor
    exact: bool

    @property
    def shape(self) -> list[int]:
        return self.tensor.shape.as_list()


@dataclasses.dataclass
class Rule:
    make: Callable[["Generator", tf.Tensor], tf.Tensor]
    types: tuple[tf.DType, ...] | None
    least_rank: int
    # Whether floats stay exact, whether they must be, and whether NaN has one right outcome.
    keeps_exact: bool
    needs_exact: bool
    takes_nan: bool
    takes_empty: bool

    def accepts(self, value: Value, has_nan: bool) -> bool:
        return (
            (self.types is None or value.tensor.dtype in self.types)
            and len(value.shape) >= self.least_rank
            and (value.exact or not self.needs_exact)
            and (self.takes_nan or not has_nan)
            and (self.takes_empty or 0 not in value.shape)
        )


RULES: list[Rule] = []


def rule(types=None, rank=0, exact=False, steps=False, nan=True, empty=True):
    def register(make):
        RULES.append(Rule(make, types, rank, exact or steps, steps, nan, empty))
        return make

    return register


@dataclasses.dataclass
class Generator:
    dice: random.Random
    values: list[Value]
    has_nan: bool
    depth: int = 0
    # What the rule being applied has drawn.
    operands: list[Value] = dataclasses.field(default_factory=list)
    only_exact: bool = False

    def pick(self, *choices):
        return self.dice.choice(choices)

    def axis(self, x: tf.Tensor) -> int:
        return self.dice.randrange(x.shape.rank)

    def weights(self, shape, dtype, scale=1.0) -> tf.Tensor:
        numbers = np.random.default_rng(self.dice.getrandbits(32)).uniform(-1, 1, shape)
        if self.dice.random() < 0.2:
            numbers = np.full(shape, self.pick(0, 1, -1, 0.5))
        if dtype in FLOATS:
            return tf.constant(numbers * scale, dtype)
        return tf.cast(tf.constant((numbers * 5).astype(np.int32)), dtype)

    def like(self, x: tf.Tensor, broadcast: bool = True) -> tf.Tensor:
        """A second operand: an earlier value that is made to fit, or a constant."""
        shape = x.shape.as_list()
        if broadcast and self.dice.random() < 0.4:
            shape = [self.pick(1, size) for size in shape[self.dice.randint(0, len(shape)) :]]
        usable = [v for v in self.values if v.tensor.dtype == x.dtype]
        usable = [v for v in usable if (v.exact or not self.only_exact) and 0 not in v.shape]
        if not usable or self.dice.random() < 0.25:
            return self.weights(shape, x.dtype)
        value = self.dice.choice([v for v in usable if v.shape == shape] or usable)
        self.operands.append(value)
        if value.shape == shape:
            return value.tensor
        flat, count = tf.reshape(value.tensor, [-1]), int(np.prod(shape))
        return tf.reshape(tf.tile(flat, [-(-count // flat.shape[0])])[:count], shape)

    def index(self, limit: int, shape=()) -> tf.Tensor:
        """Positions below `limit`, most often known only at run time."""
        return self.like(tf.zeros(shape, tf.int32), broadcast=False) % limit

    def step(self) -> Value:
        while True:
            chosen = self.dice.choice(RULES)
            usable = [value for value in self.values if chosen.accepts(value, self.has_nan)]
            if not usable:
                continue
            value = usable[-1] if self.dice.random() < 0.7 else self.dice.choice(usable)
            self.operands, self.only_exact = [value], chosen.needs_exact
            result = chosen.make(self, value.tensor)
            if result.shape.num_elements() <= MOST_ELEMENTS and result.shape.rank <= 5:
                exact = chosen.keeps_exact or result.dtype not in (*FLOATS, tf.complex64)
                self.values.append(Value(result, exact and all(v.exact for v in self.operands)))
                return self.values[-1]

    def block(self, x: tf.Tensor, *others: Value) -> tf.Tensor:
        """A branch or a loop's body: a few steps that end with the shape and type of `x`."""
        values = [*self.values, *others, Value(x, x.dtype not in FLOATS)]
        inner = Generator(self.dice, values, self.has_nan, self.depth + 1)
        for _ in range(self.dice.randint(0, 3 if self.depth < 2 else 0)):
            inner.step()
        inner.values = [v for v in inner.values if v.tensor.dtype == x.dtype][-2:]
        y = inner.like(x, broadcast=False)
        return (x + y) * 0.5 if x.dtype in FLOATS else x + y


@rule(FLOATS)
def smooth(g, x):
    nn = tf.nn
    bounded = (tf.tanh, tf.sigmoid, tf.sin, tf.cos, tf.atan, nn.relu6, nn.softsign)
    others = (nn.elu, nn.softplus, nn.leaky_relu, tf.asinh, lambda x: tf.exp(-(x * x)))
    return g.pick(*bounded, *others, lambda x: tf.math.rsqrt(x * x + 1))(x)


@rule(FLOATS, nan=False)
def composite(g, x):
    return g.pick(tf.nn.gelu, tf.nn.silu, tf.math.erf, lambda x: tf.math.log1p(tf.abs(x)))(x)


@rule(FLOATS)
def arithmetic(g, x):
    y = g.like(x)
    return g.pick(
        lambda: (x + y) * 0.5, lambda: (y - x) / 2, lambda: x * tf.tanh(y), lambda: x / (2 + y * y)
    )()


@rule(FLOATS + INTEGERS, exact=True)
def extremes(g, x):
    return g.pick(tf.maximum, tf.minimum, lambda x, _: tf.nn.relu(x))(x, g.like(x))


@rule(INTEGERS)
def integer(g, x):
    bits = tf.bitwise
    divisions = (lambda x, y: x // (y & 7 | 1), lambda x, y: x % (y & 7 | 1))
    shifts = (bits.left_shift, bits.right_shift)
    return g.pick(tf.add, tf.subtract, tf.multiply, bits.bitwise_xor, *shifts, *divisions)(
        x, g.like(x)
    )


@rule(FLOATS + INTEGERS, steps=True)
def compare(g, x):
    mask = g.pick(tf.less, tf.greater_equal, tf.equal, tf.not_equal)(x, g.like(x))
    return g.pick(lambda: mask, lambda: tf.where(mask, g.like(x), x))()


@rule((tf.bool,))
def logic(g, x):
    return g.pick(tf.logical_and, tf.logical_or, tf.math.logical_xor)(~x, g.like(x))


@rule(FLOATS, steps=True)
def rounding(g, x):
    narrow = g.pick(tf.float16, tf.bfloat16, tf.float32)
    return g.pick(tf.floor, tf.round, tf.sign, lambda x: tf.cast(tf.cast(x, narrow), x.dtype))(x)


@rule((*FLOATS, *INTEGERS, tf.bool), steps=True, nan=False)
def cast(g, x):
    dtype = g.pick(*FLOATS, tf.float32, *INTEGERS, tf.bool)
    if x.dtype in FLOATS and dtype in INTEGERS:
        x = tf.abs(x) * 8
    return tf.cast(x % 3 if x.dtype in INTEGERS and dtype in FLOATS else x, dtype)


@rule((tf.float32,), nan=False)
def through_complex(g, x):
    z = tf.complex(x, g.like(x, broadcast=False))
    return g.pick(tf.math.real, tf.math.imag, tf.abs)(z * tf.exp(tf.complex(0.0, x))) * 0.5


@rule(rank=1, exact=True)
def rearrange(g, x):
    order, axis = g.dice.sample(range(x.shape.rank), x.shape.rank), g.axis(x)
    return g.pick(
        lambda: tf.transpose(x, order),
        lambda: tf.reshape(x, [x.shape[dim] for dim in order]),
        lambda: tf.reshape(x, [np.prod(x.shape[:axis], dtype=int), np.prod(x.shape[axis:])]),
        lambda: tf.reverse(x, order[: axis + 1]),
        lambda: tf.roll(x, g.index(9), axis),
    )()


@rule(exact=True)
def grow(g, x):
    axis = g.dice.randint(0, x.shape.rank)
    if x.shape.rank >= 4:
        return tf.tile(x, [g.pick(1, 1, 2) for _ in x.shape])
    return g.pick(
        lambda: tf.stack([x, g.like(x, broadcast=False)], axis),
        lambda: tf.tile(
            tf.expand_dims(x, axis), [g.pick(1, 1, 3) for _ in range(x.shape.rank + 1)]
        ),
        lambda: tf.broadcast_to(x, [g.pick(*SIZES), *x.shape]),
    )()


@rule(rank=1, exact=True)
def join(g, x):
    amounts = [[g.pick(0, 0, 1, 2), g.pick(0, 1)] for _ in x.shape]
    mirrored = [
        [min(amount, size) for amount in pair] for pair, size in zip(amounts, x.shape, strict=True)
    ]
    return g.pick(
        lambda: tf.concat([x, g.like(x, broadcast=False), x][: g.pick(2, 3)], g.axis(x)),
        lambda: tf.pad(x, amounts, constant_values=g.weights([], x.dtype)),
        lambda: tf.pad(x, mirrored, "SYMMETRIC") if x.dtype != tf.bool else x,
    )()


@rule(rank=1, exact=True)
def cut(g, x):
    return x[
        tuple(slice(g.pick(None, None, 1, -2), None, g.pick(1, 1, 2, -1, -3)) for _ in x.shape)
    ]


@rule(rank=1, exact=True, empty=False)
def look_up(g, x):
    axis = g.axis(x)
    size = x.shape[axis]
    rows = [g.pick(1, 3, 9)]
    return g.pick(
        lambda: tf.gather(x, g.index(size, rows), axis=axis),
        lambda: x[(*[slice(None)] * axis, g.index(size))],
        lambda: tf.tensor_scatter_nd_update(x, g.index(x.shape[0], [1, 1]), g.like(x[:1], False)),
    )()


@rule(FLOATS, rank=1)
def reduce(g, x):
    axes = g.dice.sample(range(x.shape.rank), g.axis(x) + 1)
    scale = max(1, np.prod([x.shape[axis] for axis in axes]))
    return tf.reduce_sum(x, axes, keepdims=g.pick(True, False)) / scale


@rule(FLOATS + INTEGERS, rank=1, exact=True, empty=False)
def reduce_exactly(g, x):
    return g.pick(tf.reduce_max, tf.reduce_min)(x, g.axis(x), keepdims=g.pick(True, False))


@rule(FLOATS + INTEGERS, rank=1, steps=True, nan=False, empty=False)
def order(g, x):
    k = g.dice.randint(1, x.shape[-1])
    return g.pick(lambda: tf.argmax(x, g.axis(x), tf.int32), lambda: tf.math.top_k(x, k).values)()


@rule(FLOATS, rank=1, nan=False, empty=False)
def normalize(g, x):
    axis = g.axis(x)
    centred = x - tf.reduce_mean(x, axis, keepdims=True)
    return g.pick(
        lambda: tf.nn.softmax(x, axis),
        lambda: centred * tf.math.rsqrt(tf.reduce_mean(centred**2, axis, keepdims=True) + 0.5),
        lambda: tf.cumsum(x, axis, g.pick(True, False), g.pick(True, False)) / x.shape[axis],
    )()


@rule(FLOATS, rank=2, nan=False)
def product(g, x):
    depth = x.shape[-1]
    batch = g.pick([], x.shape[:-2].as_list())
    flipped = g.pick(True, False)
    shape = [*batch, *[depth, g.pick(*SIZES)][:: -1 if flipped else 1]]
    y = tf.matmul(x, g.like(tf.zeros(shape, x.dtype), False), transpose_b=flipped)
    return tf.tanh(y / max(1, depth) ** 0.5 + g.weights(y.shape[-1:], x.dtype))


def as_image(x):
    return tf.reshape(x, [-1, *[1, *x.shape][-3:]])


@rule((tf.float32,), rank=2, nan=False, empty=False)
def convolve(g, x):
    x = as_image(x)
    padding = g.pick("SAME", "VALID")
    taps = [min(g.pick(1, 2, 3, 3), size if padding == "VALID" else 3) for size in x.shape[1:3]]
    strides, channels, outputs = [1, *[g.pick(1, 1, 2)] * 2, 1], x.shape[3], g.pick(*SIZES)

    def kernel(*shape):
        return g.weights([*taps, *shape], x.dtype, (np.prod(taps) * channels) ** -0.5)

    grown = [x.shape[0], x.shape[1] * strides[1], x.shape[2] * strides[2], outputs]
    y = g.pick(
        lambda: tf.nn.conv2d(x, kernel(channels, outputs), strides, padding),
        lambda: tf.nn.conv2d(x, kernel(channels, outputs), 1, "SAME", dilations=2),
        lambda: tf.nn.depthwise_conv2d(x, kernel(channels, g.pick(1, 2)), strides, padding),
        lambda: tf.nn.conv2d_transpose(x, kernel(outputs, channels), grown, strides, "SAME"),
        lambda: tf.nn.max_pool2d(x, taps, strides, padding),
        lambda: tf.nn.avg_pool2d(x, taps, strides, padding),
    )()
    gain, bias = (g.weights(y.shape[-1:], x.dtype) for _ in range(2))
    return g.pick(tf.nn.relu6, tf.tanh, tf.identity)(y * gain + bias)


@rule((*FLOATS, tf.int32))
def branch(g, x):
    return tf.cond(g.index(2) > 0, lambda: g.block(x), lambda: g.block(x))


@rule((*FLOATS, tf.int32))
def loop(g, x):
    count = g.pick(lambda: g.index(4), lambda: 3)()

    def body(i, state):
        return i + 1, g.block(state, Value(i, True))

    return tf.while_loop(lambda i, _: i < count, body, (0, x))[1]


@rule(FLOATS, rank=1, empty=False)
def scan(g, x):
    if x.shape[0] > 9:
        return x
    return tf.scan(lambda state, row: g.block(state, Value(row, False)), x, x[0])


def _feeds(dice: random.Random, has_nan: bool) -> list[np.ndarray]:
    def shape():
        sizes = [dice.choice(SIZES) for _ in range(dice.randint(0, 4))]
        if sizes and dice.random() < 0.03:
            sizes[dice.randrange(len(sizes))] = 0
        return sizes if np.prod(sizes) <= MOST_ELEMENTS else shape()

    other = dice.choice((np.float32, np.float64, np.int8, np.int64, np.uint8, np.bool_))
    feeds = [arrays.ints(7), arrays.values(*shape(), dtype=other), arrays.floats(*shape())]
    if has_nan:
        feeds[2].reshape(-1)[::5] = dice.choice((np.nan, np.inf, -np.inf))
    return feeds


def random_graph(seed: int, only_step: int | None = None) -> Case:
    """The last value of a random graph and two others, or else the value of one step."""
    arrays.reseed(str(seed))
    has_nan = seed % 8 == 0

    def build(*feeds, seed):
        dice = random.Random(seed)
        generator = Generator(dice, [Value(feed, True) for feed in feeds], has_nan)
        steps = [generator.step() for _ in range(dice.randint(1, MOST_STEPS))]
        fetched = [steps[-1], *dice.choices(generator.values, k=2)]
        if only_step is not None:
            fetched = [steps[min(only_step, len(steps) - 1)]]
        # Away from zero, an error is judged against the size of the terms that made it.
        return [value.tensor if value.exact else value.tensor + 4 for value in fetched]

    feeds = _feeds(random.Random(-seed), has_nan)
    return case(in_tf1(build) if seed % 2 else build, *feeds, seed=seed).within(2e-5)
