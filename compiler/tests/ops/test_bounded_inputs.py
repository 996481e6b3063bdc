"""Ops of every family on inputs whose sizes depend on the data, and gradients through them.

The bounds are too large for a branch for each size, so each case needs its op's own rule.
"""

import dataclasses
import functools

import numpy as np
import tensorflow as tf
from tensorflow.compiler.xla import xla_data_pb2 as xla
from tensorflow.python.framework.function import Defun

from arrays import below, c64, distinct, f32, floats, ints, s32
from cases import apply, case, cases, const, in_tf1, op, variable
from test_bounded import digested, on_masked, rows
from test_xla import function, numbers

v1 = tf.compat.v1

# Five rows of 130.
KEEP = np.isin(np.arange(130), [0, 2, 3, 64, 129])


def opened(plain, *sizes, spare=None):
    """A case in which each dimension of one of `sizes` is open, with NaN or ones after its end."""
    leaves = tf.nest.flatten(plain.args)
    shapes = {at: x.shape for at, x in enumerate(leaves) if isinstance(x, np.ndarray)}
    places = [(at, dim) for at, dims in shapes.items() for dim, n in enumerate(dims) if n in sizes]
    assert places, f"{plain} has no dimension of {sizes}"
    spare = spare or (128 if len(places) == 1 else 11)
    for at, dim in places:
        x = leaves[at]
        amounts = [(0, spare * (each == dim)) for each in range(x.ndim)]
        leaves[at] = np.pad(x, amounts, constant_values=np.nan if x.dtype.kind in "fc" else 1)

    def cutting(cut):
        def run(zero, *args, **kwargs):
            leaves = tf.nest.flatten(args)
            for at, dim in places:
                leaves[at] = cut(leaves[at], dim, shapes[at][dim], zero)
            return plain.function(*tf.nest.pack_sequence_as(args, leaves), **kwargs)

        return run

    def at_run_time(x, dim, size, zero):
        return x[(slice(None),) * dim + (slice(size + zero),)]

    args = (np.array(0, s32), *tf.nest.pack_sequence_as(plain.args, leaves))
    fixed = dataclasses.replace(plain, function=cutting(lambda *a: at_run_time(*a[:3], 0)))
    varied = dataclasses.replace(plain, function=cutting(at_run_time), args=args, op=None)
    return digested(varied).same_as(digested(fixed).function)


def each_opened(plain, *sizes):
    return (opened(plain, size) for size in sizes)


@cases
def test_equations():
    labels, scores = below(5, 3), floats(3, 5)
    yield opened(op.TanhGrad(floats(3, 5), floats(3, 5)), 3, 5)
    yield opened(op.Zeta(floats(3, low=1.5), floats(3, low=1)), 3)
    yield opened(op.BiasAdd(floats(2, 3, 4), floats(3), data_format="NCHW"), 3, 4)
    yield opened(op.BiasAddGrad(floats(2, 3, 4)), 2, 3, 4)
    yield opened(op.LRN(floats(2, 1, 3, 7)), 3, 7)
    yield opened(op.InTopKV2(scores, labels, 2), 3, 5)
    yield opened(op.SparseSoftmaxCrossEntropyWithLogits(scores, labels), 3, 5)
    yield opened(op.SoftmaxCrossEntropyWithLogits(scores, floats(3, 5, low=0)), 3, 5)
    yield opened(op.StatelessMultinomial(scores, 4, [1, 2]), 3, 5)
    yield opened(op.QuantizeAndDequantizeV2(floats(3, 5, low=1), 0.0, 0.0, num_bits=4), 3, 5)
    limits = floats(5, high=-1), floats(5, low=1)
    yield opened(op.FakeQuantWithMinMaxVarsPerChannelGradient(scores, -scores, *limits), 3, 5)
    yield opened(op.ResizeBilinear(floats(2, 4, 5, 3), [7, 6]), 2, 3)
    yield opened(op.FFT2D(floats(3, 2, 4, dtype=c64)), 3)
    square = floats(2, 3, 3) + 4 * np.eye(3, dtype=f32)
    yield opened(op.Cholesky(square), 2, 3)
    yield opened(op.LogMatrixDeterminant(square), 2, 3)
    yield opened(op.MatrixSolve(square, floats(2, 3, 4)), 2, 3, 4)
    yield opened(op.MatrixTriangularSolve(square, floats(2, 3, 4)), 3)
    yield opened(op.Qr(floats(2, 4, 3)), 2)
    yield opened(op.Svd(floats(2, 4, 3), compute_uv=False).then(lambda s, *_: s), 2)
    yield opened(op.InvertPermutation(distinct(5, dtype=s32)), 5)
    yield opened(op.UpperBound(np.sort(scores), np.float32([[0, np.inf]] * 3)), 2, 3, 5)
    yield opened(op.ReverseSequence(floats(3, 5, 2), labels, seq_dim=1), 2, 3, 5)
    yield opened(op.DynamicStitch([const([2, 0], s32), 1], [floats(2, 3), floats(3)]), 2, 3)
    yield opened(op.UnravelIndex(below(12, 5), [3, 4]), 5)
    yield opened(op.ToBool(floats(2)), 2)


@cases
def test_movement_and_diagonals():
    x, image = floats(3, 5), floats(2, 6, 4, 3)
    yield opened(op.Roll(x, ints(2), [1, 0]), 3, 5)
    yield opened(op.Reverse(x, [True, False]), 3, 5)
    for mode in ("REFLECT", "SYMMETRIC"):
        yield opened(op.MirrorPad(x, [[2, 1], [0, 3]], mode=mode), 3, 5)
        yield opened(op.MirrorPadGrad(floats(6, 8), [[2, 1], [0, 3]], mode=mode), 6, 8)
    yield opened(op.TensorStridedSliceUpdate(x, [0, 4], [2, 0], [1, -2], floats(2, 2)), 3, 5)
    yield from each_opened(op.SpaceToDepth(image, block_size=2), 2, 6, 3)
    yield from each_opened(op.DepthToSpace(floats(2, 3, 1, 8), block_size=2), 3, 8)
    yield from each_opened(op.SpaceToBatchND(image, [2, 3], [[1, 1], [2, 0]]), 2, 6, 4, 3)
    yield from each_opened(op.BatchToSpaceND(floats(8, 3, 2), [2], [[1, 2]]), 8, 3, 2)
    window = {"ksizes": [1, 3, 2, 1], "strides": [1, 2, 1, 1], "rates": [1] * 4, "padding": "SAME"}
    yield opened(op.ExtractImagePatches(image, **window), 6, 3)
    yield opened(op.Diag(floats(3)), 3)
    yield opened(op.DiagPart(floats(3, 3)), 3)
    yield opened(op.MatrixDiagV3(x, -2, -1, -1, 7.0), 3, 5)
    yield opened(op.MatrixDiagPartV3(x, 3, 0.0), 3, 5)
    yield opened(op.MatrixDiagPartV3(floats(2, 3, 4), [-1, 1], 9.0), 2)
    yield opened(op.MatrixSetDiagV3(x, floats(2), -1), 2, 3, 5)
    yield opened(op.Conv2D(image, floats(1, 1, 3, 5), strides=[1] * 4, padding="SAME"), 3, 5)
    yield opened(op.MaxPoolV2(image, [1, 3, 2, 1], [1, 2, 2, 1], padding="SAME"), 6, 3)


@cases
def test_xla_operations():
    x, add = floats(4, 5), function(tf.add, f32, f32)
    dot = {"lhs_contracting_dimensions": [0], "rhs_contracting_dimensions": [1]}
    taken = {"offset_dims": [1], "collapsed_slice_dims": [0], "start_index_map": [0]}
    taken = numbers(xla.GatherDimensionNumbers, index_vector_dim=1, **taken)
    put = {"update_window_dims": [1], "inserted_window_dims": [0], "index_vector_dim": 1}
    put = numbers(xla.ScatterDimensionNumbers, scatter_dims_to_operand_dims=[0], **put)
    layouts = {f"{each}_spatial_dimensions": [1] for each in ("input", "output")}
    layouts |= {f"{each}_feature_dimension": 2 for each in ("input", "output", "kernel_output")}
    layouts |= {"kernel_spatial_dimensions": [0], "kernel_input_feature_dimension": 1}
    layouts = numbers(xla.ConvolutionDimensionNumbers, **layouts) | {"precision_config": b""}
    before = function(lambda a, b, *_: a > b, f32, f32, s32, s32)
    window = [2, 3], [2, 1], [1, 2], [2, 1], [[1, 0], [2, 2]]
    for plain in (
        op.XlaPad(x, 7.0, [1, -1], [-2, 1], [0, 2]),
        op.XlaDynamicSlice(x, np.int32([1, 9]), [2, 3]),
        op.XlaDynamicUpdateSlice(x, floats(2, 3), np.int32([9, 1])),
        op.XlaBroadcastHelper(floats(5), floats(4, 5, 2), [1]),
        op.XlaDot(x, floats(3, 4), precision_config=b"", **numbers(xla.DotDimensionNumbers, **dot)),
        op.XlaConv(floats(2, 5, 4), floats(2, 4, 3), [2], [[1, 2]], [2], [1], 1, **layouts),
        op.XlaGather(x, ints(4, 1), [1, 3], indices_are_sorted=False, **taken),
        op.XlaScatter(
            x, below(4, 5, 1), floats(5, 5), update_computation=add, indices_are_sorted=False, **put
        ),
        op.XlaReduce(x, 0.0, dimensions_to_reduce=[0], reducer=add),
        op.XlaReduceWindow(x, 0.0, *window, computation=add),
        op.XlaKeyValueSort(x, ints(4, 5)),
        op.XlaVariadicSort([x, ints(4, 5)], 0, comparator=before, is_stable=True),
        op.ApproxTopK(x, k=2, reduction_dimension=0, is_max_k=False),
    ):
        yield opened(plain, 4, 5).via_xla()


@cases
def test_a_branch_for_each_size():
    def added(handle, x):
        with tf.control_dependencies([apply("AssignAddVariableOp", handle, x)]):
            return x + 1

    image = floats(1, 3, 4, 2)
    yield opened(op.ResizeBilinear(image, [5, 5]), 3, 4, spare=1)
    yield opened(op.AdjustContrastv2(image, 2.0), 3, spare=2)
    yield opened(op.Qr(floats(4, 3)), 4, spare=1)
    yield opened(op.FFT(floats(2, 5, dtype=c64)), 5, spare=2)
    yield opened(case(added, variable(floats(3)), floats(3)), 3, spare=2)
    yield opened(op.FFT(floats(2, 5, dtype=c64)), 5).refused("depends on the data")


def images(x):
    return tf.reshape(x, [-1, 3, 2, 2])


def tall(x):
    return tf.reshape(x, [1, -1, 6, 2])


def gradients(forward, *kernel):
    """By the rows that are kept, and by constant weights if `forward` takes any."""
    weights = [floats(*kernel)] if kernel else []

    def backward(x):
        inputs = [x, *map(tf.constant, weights)]
        return list(map(tf.convert_to_tensor, tf.gradients(tf.sin(forward(*inputs)), inputs)))

    return on_masked(backward, 12, keep=KEEP)


@cases
def test_gradients_of_arrays():
    for forward in (
        lambda x: tf.where(x > 0, tf.tanh(x), x * x / tf.reduce_sum(x * x, 0)),
        lambda x: tf.nn.softmax(tf.nn.relu(x) - tf.reduce_mean(x, 1, keepdims=True)),
        lambda x: tf.concat([x[1:, 2:5], x[::-2, :3], x[-1, None, 3:6]], 0),
        lambda x: tf.pad(tf.roll(x, 2, 0), [[1, 2], [0, 0]], "REFLECT"),
        lambda x: tf.image.resize(tf.nn.lrn(images(x)), [4, 5]),
    ):
        yield gradients(forward)
    yield gradients(lambda x, w: tf.nn.bias_add(x @ w, w[0]), 12, 3)

    @Defun(f32, f32)
    def layer(x, w):
        return tf.matmul(tf.nn.relu(tf.math.log(x * x)) * tf.stop_gradient(x), w)

    def symbolic(x):
        layer.add_to_graph(v1.get_default_graph())
        return apply(
            "SymbolicGradient", [x, tf.transpose(x[:2]), x[:, :2]], Tout=[f32] * 2, f=layer
        )

    yield on_masked(symbolic, 12, keep=KEEP)


@cases
def test_gradients_of_windows():
    for form, stride, padding in ((images, 1, "SAME"), (tall, 2, "SAME"), (tall, 2, "VALID")):
        how = (stride, padding)
        yield gradients(lambda x, w, f=form, how=how: tf.nn.conv2d(f(x), w, *how), 3, 2, 2, 3)
        for pool in (tf.nn.max_pool2d, tf.nn.avg_pool2d):
            yield gradients(lambda x, f=form, how=how, pool=pool: pool(f(x), [3, 2], *how))
    pooled = functools.partial(tf.nn.max_pool2d, ksize=2, strides=2, padding="SAME")
    yield gradients(lambda x: tf.gradients(tf.sin(pooled(tall(x))), x)[0])
    yield gradients(lambda x, w: tf.nn.depthwise_conv2d(tall(x), w, [1] * 4, "SAME"), 2, 2, 2, 3)
    yield gradients(lambda x, w: v1.nn.fused_batch_norm(images(x), w, w)[0], 2)
    yield on_masked(lambda x: v1.nn.fused_batch_norm(tall(x), [1.0, 2], [0.0, 1]), 12, keep=KEEP)


@cases
def test_shapes_and_lists():
    def written(x):
        def write(i, array):
            return i + 1, array.write(i, x[i:])

        array = tf.TensorArray(tf.float32, 3, infer_shape=False, clear_after_read=False)
        array = tf.while_loop(lambda i, _: i < 3, write, (0, array))[1]
        return array.read(1), array.concat()

    def mapped(x):
        return [tf.map_fn(lambda row: row * tf.reduce_sum(row), y) for y in (x, tf.transpose(x))]

    def stacked(x):
        stack = apply("StackV2", 2, elem_type=f32)
        with tf.control_dependencies([apply("StackPushV2", stack, x)]):
            return apply("StackPopV2", stack, elem_type=f32)

    for use in (
        written,
        in_tf1(written),
        mapped,
        in_tf1(mapped),
        stacked,
        lambda x: tf.scan(tf.add, x),
        lambda x: tf.random.stateless_normal([3, rows(x)], [1, 2], alg="philox"),
        lambda x: tf.nn.dropout(x, 1e-9),
        lambda x: [tf.eye(rows(x)), tf.broadcast_dynamic_shape(tf.shape(x), [2, 1, 1])],
        lambda x: apply("SparseToDense", [[1, 2]], tf.shape(x), [3.0], 1.0),
    ):
        yield on_masked(use, 3, keep=KEEP)
    yield digested(case(lambda m: tf.linalg.diag(tf.where(m)[:, 0]), KEEP))
