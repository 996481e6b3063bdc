"""Results whose size depends on the data, and the ops that go on to use them."""

import numpy as np
import tensorflow as tf

from arrays import bools, c64, f16, f32, f64, floats, ints, s32, s64, u8, values
from cases import apply, case, cases, const, op


def digest(*results):
    """Of each result, its shape and a sum in which the place of every element counts."""
    for result in results:
        parts = tf.math.real(result) + tf.math.imag(result) if result.dtype.is_complex else result
        elements = tf.reshape(tf.cast(parts, tf.float32) + 0.5, [-1])
        yield tf.shape(result), tf.reduce_sum(tf.cumsum(elements))


def digested(case):
    return case.then(lambda *results: list(digest(*results))).within(1e-4)


@cases
def test_on_constants():
    yield op.Where(const(ints(3, 4, low=0, high=2)))
    yield op.Unique(const(ints(20)))
    yield op.UniqueV2(const(ints(9, 2, low=0, high=2)), [0])
    yield op.ListDiff(const(ints(20)), const(ints(5)))
    yield op.ListDiff(const(ints(3, dtype=s64)), const([], s64), out_idx=s64)
    yield op.DynamicPartition(floats(5, 2), [2, 0, 0, 2, 2], num_partitions=3)
    yield case(lambda x: tf.boolean_mask(x, [True, False, True]), floats(3, 2))

    def partitioned_lookup(x):
        parts = [1, 0, 0, 1]
        places = tf.dynamic_partition(tf.range(4), parts, 2)
        return tf.dynamic_stitch(places, tf.dynamic_partition(x, parts, 2))

    yield case(partitioned_lookup, floats(4, 3))


@cases
def test_selections():
    for shape in ((1,), (2, 0, 3), (37,), (3, 5), (2, 1, 3, 2, 2)):
        yield digested(op.Where(bools(*shape)))
    for dtype in (f32, s64, u8, c64):
        yield digested(op.Where(ints(3, 4, dtype=dtype, low=0, high=2)))
    yield digested(op.Where(np.zeros(5, bool)))
    for shape in ((7,), (2, 3), (), (0,)):
        parts = ints(*shape, low=0, high=3)
        yield digested(op.DynamicPartition(floats(*shape, 2), parts, num_partitions=4))
    for sizes in ((20, 6), (3, 0), (0, 3), (50, 40)):
        yield digested(op.ListDiff(*(ints(size, low=-30, high=30) for size in sizes)))
    yield digested(op.ListDiff(np.array([np.nan, 0, 1], f32), np.array([np.nan, -0.0], f32)))


@cases
def test_unique():
    for dtype in (f16, f32, f64, s32, s64, u8, np.bool_):
        yield digested(op.Unique(ints(23, dtype=dtype, low=0, high=7)))
    for size in (0, 1):
        yield digested(op.Unique(ints(size), out_idx=s64))
    odd = np.array([1, np.nan, 0, 1, np.nan, -0.0, 0], f32)
    yield op.Unique(odd).then(lambda unique, places: (tf.size(unique), places))
    yield digested(op.UniqueV2(ints(9), const([], s64)))
    yield digested(op.UniqueV2(ints(12, 2, low=0, high=2), [0]))
    yield digested(op.UniqueV2(ints(2, 9, 1, dtype=f32, low=0, high=2), [-2]))
    yield digested(op.UniqueWithCounts(ints(17, low=0, high=6)))


@cases
def test_non_max_suppression():
    def boxes(count, dtype=f32):
        return floats(count, 4, dtype=dtype, low=0, high=1), floats(count, dtype=dtype)

    for count, most in ((0, 3), (1, 1), (30, 0), (30, 5), (30, 50)):
        yield digested(op.NonMaxSuppressionV3(*boxes(count), most, 0.2, -1.0))
        yield op.NonMaxSuppressionV4(*boxes(count), most, 0.1, 0.0, pad_to_max_output_size=True)
    yield digested(op.NonMaxSuppressionV4(*boxes(20), 9, np.array(0.3, f32), floats()))
    yield digested(op.NonMaxSuppressionV3(*boxes(20), np.array(4, s32), 0.3, -np.inf))
    yield digested(op.NonMaxSuppressionV3(*boxes(9, f16), 9, 0.5, 0.0))
    yield digested(op.NonMaxSuppressionV2(*boxes(20), 9, 0.0))
    corners = ints(25, 4, dtype=f32, low=0, high=3)
    yield digested(op.NonMaxSuppressionV3(corners, ints(25, dtype=f32, high=3), 25, 0.5, -5.0))


def on_masked(function, *shape, keep=(1, 0, 1, 1, 0, 0, 1)):
    """A function of some rows of an array. Those left out are NaN, and must reach no result."""
    mask = np.array(keep, bool)
    x = floats(len(keep), *shape)
    x[~mask] = np.nan
    return digested(case(lambda x, mask: function(tf.boolean_mask(x, mask)), x, mask))


def rows(x):
    return tf.shape(x)[0]


@cases
def test_arithmetic_on_bounded_values():
    def crops(x):
        return tf.zeros([rows(x)], tf.int32), [2, 3]

    for function in (
        lambda x: tf.exp(x) / x + [1.0, 2.0, 3.0],
        lambda x: tf.where(x > 0, x, tf.ones_like(x)),
        lambda x: x[:, None] - x[None],
        lambda x: tf.nn.bias_add(tf.add_n([x, x]), [1.0, 2.0, 3.0]),
        lambda x: x - tf.reduce_mean(x, 0, keepdims=True),
        lambda x: [tf.reduce_sum(x, 1), tf.reduce_prod(x), tf.reduce_min(x, 0), tf.reduce_max(x)],
        lambda x: [tf.reduce_all(x > -2), tf.reduce_any(x > 2), tf.nn.l2_loss(x)],
        lambda x: [tf.argmax(x), tf.argmin(x), tf.argmax(x, 1), tf.reduce_logsumexp(x)],
        lambda x: [tf.cumsum(x, reverse=True), tf.math.cumprod(x, exclusive=True)],
        lambda x: [tf.nn.softmax(x), tf.nn.log_softmax(tf.transpose(x))],
        lambda x: [tf.matmul(x, x, transpose_a=True), tf.matmul(x, x, transpose_b=True)],
        lambda x: [
            tf.einsum("ij,ik->kj", x, x),
            tf.einsum("ij,kj->ik", x, x),
            x[None] @ tf.ones([3, 2]),
        ],
        lambda x: tf.nn.sparse_softmax_cross_entropy_with_logits(tf.argmin(x, 1), x),
        lambda x: [tf.math.top_k(x[:, 0], 2).indices, tf.math.top_k(x, 2).values, tf.sort(x, 0)],
        lambda x: [tf.compat.v1.where(x[:, 0] > 0, x, -x), tf.math.lgamma(x + 3), tf.nn.elu(x)],
        lambda x: [tf.bitcast(tf.sign(x), tf.uint8), tf.reduce_mean(tf.cast(x * 9, tf.int32), 0)],
        lambda x: [
            tf.abs(tf.signal.rfft(x)),
            tf.linalg.cross(x, x * x),
            tf.image.rgb_to_hsv(x + 2),
        ],
        lambda x: tf.linalg.det(x[:, None] * x[:, :, None] + np.eye(3)),
        lambda x: tf.image.resize(x[:, :, None, None], [2, 2]),
        lambda x: tf.image.crop_and_resize(np.eye(4)[None, ..., None], x @ np.eye(3, 4), *crops(x)),
    ):
        yield on_masked(function, 3)
    for keep in ((0, 0, 0), (1, 1, 1)):
        reductions = (tf.reduce_sum, tf.reduce_max, tf.reduce_mean, tf.size)
        yield on_masked(lambda x, reductions=reductions: [f(x) for f in reductions], keep=keep)
    # A size that turns out to be one broadcasts.
    yield on_masked(lambda x: x + tf.constant([1.0, 2.0, 3.0]), keep=(0, 1, 0))
    yield on_masked(lambda x: x + tf.boolean_mask(x, tf.equal(x, tf.reduce_max(x))))


@cases
def test_windows_over_bounded_values():
    def slide(x):
        image, kernel = x[None, :, :, None], np.arange(12, dtype=f32).reshape(3, 2, 1, 2)
        for stride in (1, 2, 3):
            for padding in ("SAME", "VALID"):
                yield tf.nn.conv2d(image, kernel, stride, padding)
                yield tf.nn.max_pool2d(image, [4, 1], stride, padding)
                yield tf.nn.avg_pool2d(image, 3, stride, padding)
        yield tf.nn.conv2d(x[:, :, None, None], kernel, 1, "SAME")

    for count in (4, 5, 6):
        yield on_masked(lambda x: list(slide(x)), 3, keep=np.arange(7) >= 7 - count)


@cases
def test_movement_of_bounded_values():
    for function in (
        lambda x: [tf.reshape(x, [-1]), tf.reshape(x, [-1, 2, 2]), tf.reshape(x, [2, -1])],
        lambda x: [tf.reshape(tf.transpose(x), [-1]), tf.reshape(x, [rows(x), 1, 4])],
        lambda x: [tf.reshape(x, [4, 4]), tf.unstack(x, 4)[3], tf.squeeze(x[3:], 0)],
        lambda x: tf.roll(tf.ensure_shape(tf.pad(x, [[0, 9 - rows(x)], [0, 0]]), [9, 4]), 1, 0),
        lambda x: [
            *tf.split(x, [1, tf.shape(x)[1] - 1], 1),
            *tf.split(x, 2),
            *tf.split(x, [-1, 1]),
        ],
        lambda x: tf.ensure_shape(tf.squeeze(x[:, :1]), [None]),
        lambda x: tf.roll(x[0], 1, tf.shape(x)[1] - 4),
        lambda x: [x[: tf.cast(tf.cast(rows(x), f32) * 0.6, s32)], x[tf.size(x) % 3 :]],
        lambda x: tf.gather(x, tf.argsort(x), batch_dims=1),
        lambda x: apply("ListDiff", tf.argmax(x, 1), tf.argmin(x, 1)[2:]),
        lambda x: [
            tf.squeeze(tf.expand_dims(x, 1), 1),
            tf.stack([x, -x], 1),
            *tf.unstack(x, axis=1),
        ],
        lambda x: [tf.concat([x, tf.ones([2, 4]), x], 0), tf.concat([x, x], 1), *tf.split(x, 2, 1)],
        lambda x: [x[0], x[-1], x[1:], x[:2], x[:-1, 1], x[::2], x[::-1], x[..., 1:3], x[5:]],
        lambda x: [tf.slice(x, [1, 0], [-1, 2]), tf.slice(x, [1, 1], [2, -1]), x[: rows(x) // 2]],
        lambda x: [tf.reverse(x, [0, 1]), tf.tile(x, [2, 3]), tf.pad(x, [[1, 2], [0, 1]])],
        lambda x: [tf.gather(x, [2, 0]), tf.gather(x, [1], axis=1), tf.gather_nd(x, [[1, 2]])],
        lambda x: [
            tf.one_hot(tf.argmax(x, 1), 4),
            tf.gather([4.0, 1.0, 9.0, 5.0], tf.argmax(x, 1)),
        ],
        lambda x: [tf.range(rows(x)), tf.ones(tf.shape(x)), tf.zeros([tf.shape(x)[1], 2])],
        lambda x: [tf.broadcast_to(x[0], tf.shape(x)), tf.tile(x[:1], [rows(x), 1])],
        lambda x: [tf.where(x > 0), tf.unique(tf.argmax(x, 1)).y, tf.rank(x), *tf.shape_n([x, x])],
        lambda x: tf.dynamic_partition(x, tf.cast(x[:, 0] > 0, tf.int32), 2),
        lambda x: tf.gather(x, tf.image.non_max_suppression(x, x[:, 0], 5)),
        lambda x: tf.math.unsorted_segment_max(x, tf.argmax(x, 1), 4) > 0,
        lambda x: tf.scatter_nd(tf.argmax(x, 1)[:, None], x, [4, 4]),
        lambda x: tf.math.bincount(tf.argmax(x, 1, tf.int32), minlength=4, maxlength=4),
    ):
        yield on_masked(function, 4)

    def replace_positives(x):
        places = tf.where(x > 0)
        return tf.tensor_scatter_nd_update(x, places, -tf.gather_nd(x, places))

    def sum_by_key(keys, x):
        unique, places = tf.unique(keys)
        return tf.math.unsorted_segment_sum(x, places, tf.size(unique))

    yield case(replace_positives, floats(3, 4))
    yield digested(case(sum_by_key, ints(9, low=0, high=5), floats(9, 2)))


@cases
def test_bounded_values_in_control_flow():
    def positives(x):
        return tf.boolean_mask(x, x > 0)

    for function in (
        tf.function(lambda x: x * 2),
        lambda x: tf.cond(x[0] > 0, lambda: tf.reduce_mean(x), lambda: tf.reduce_max(x)),
        lambda x: tf.cond(x[0] > 0, lambda: positives(x), lambda: x),
        lambda x: tf.while_loop(lambda i, _: i < 2, lambda i, y: (i + 1, y * x), (0, x)),
        lambda x: tf.while_loop(lambda i, _: i < 2, lambda i, y: (i + 1, positives(y) - 1), (0, x)),
    ):
        yield on_masked(function)


@cases
def test_sizes_set_at_run_time():
    def resized(x, size):
        return tf.ensure_shape(apply("XlaSetDynamicDimensionSize", x, 1, size), [2, None])

    def restored(x, size):
        return apply("XlaRemoveDynamicDimensionSize", resized(x, size), 1)

    def counted(size):
        return tf.range(apply("XlaSetBound", size, 9))

    x, size = floats(2, 5), np.array(3, s32)
    yield digested(case(resized, x, size)).via_xla()
    yield case(restored, x, size).same_as(lambda x, _: x)
    yield digested(case(lambda x, n: apply("XlaSort", resized(x, n)), x, size)).via_xla()
    yield digested(case(counted, size)).via_xla()
    yield digested(
        case(lambda x, n: [x[:, :n], x[:, n:], x[:, -n::-1], x[:, 1 : 9 * n : 2]], x, size)
    )
    yield digested(case(lambda x, n: tf.slice(x, [0, 1], [2, n]), x, size))
    yield digested(case(lambda x, n: tf.math.top_k(x, n), x, size))
    yield digested(case(lambda x, n: tf.split(x, [n, -1], 1), x, size))
    yield digested(case(lambda n: tf.fill([2, tf.minimum(n, 4)], 1.0), size))
    yield digested(case(lambda m: tf.range(tf.math.count_nonzero(m)), bools(300)))
    yield case(tf.range, size).refused("compile time")


@cases
def test_a_fetch_is_padded_with_zeros():
    def padded(x):
        places = tf.where(x)
        return tf.pad(places, [[0, tf.size(x) - rows(places)], [0, 0]])

    yield op.Where(values(3, 4, dtype=np.bool_)).same_as(padded)
