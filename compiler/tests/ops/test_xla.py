"""XLA's operations as TensorFlow ops. Only XLA has kernels for them."""

import functools

import numpy as np
import tensorflow as tf
from tensorflow.compiler.xla import xla_data_pb2 as xla

from arrays import (
    FLOATS,
    bf16,
    c64,
    distinct,
    f16,
    f32,
    f64,
    floats,
    ints,
    s8,
    s32,
    s64,
    special,
    u8,
    u32,
    u64,
    values,
)
from cases import cases, const, op


def xla_cases(generate):
    @functools.wraps(generate)
    def through_xla():
        return (each.via_xla() for each in generate())

    return cases(through_xla)


def function(body, *types, shape=()):
    specs = [tf.TensorSpec(shape, dtype) for dtype in types]
    return tf.function(body, autograph=False).get_concrete_function(*specs)


def numbers(message, **fields):
    return {"dimension_numbers": message(**fields).SerializeToString()}


@xla_cases
def test_xla_movement():
    for start in ([1, 2], [-1, 9]):
        yield op.XlaDynamicSlice(floats(4, 5), np.array(start, s32), [2, 3])
        yield op.XlaDynamicUpdateSlice(ints(4, 5), ints(2, 3), np.array(start, s64))
    yield op.XlaDynamicSlice(floats(3), [1], [0])
    yield op.XlaPad(floats(3, 4), floats(), [1, 0], [2, 1], [0, 2])
    yield op.XlaPad(ints(3, 4), 7, [-1, -2], [2, -3], [1, 2])
    yield op.XlaPad(floats(0, 2), 1.0, [1, 0], [1, 0], [3, 0])
    yield op.XlaBroadcastHelper(floats(2, 3, 4), floats(2, 4), [0, 2])
    yield op.XlaBroadcastHelper(floats(3), floats(2, 3, 4), [1])
    yield op.XlaBroadcastHelper(floats(), floats(2, 3), const([], s32))
    yield op.XlaOptimizationBarrier([floats(2), ints()])


@xla_cases
def test_xla_indexing():
    def gather(operand, indices, sizes, **fields):
        dims = numbers(xla.GatherDimensionNumbers, **fields)
        return op.XlaGather(operand, indices, sizes, indices_are_sorted=False, **dims)

    def scatter(operand, indices, updates, combine, **fields):
        dims = numbers(xla.ScatterDimensionNumbers, **fields)
        dims["update_computation"] = function(combine, operand.dtype, operand.dtype)
        return op.XlaScatter(operand, indices, updates, indices_are_sorted=False, **dims)

    rows = {"offset_dims": [1], "collapsed_slice_dims": [0], "start_index_map": [0]}
    yield gather(floats(5, 4), ints(6), [1, 3], index_vector_dim=1, **rows)
    yield gather(ints(5, 4), ints(2, 3), [2, 2], offset_dims=[0, 2], start_index_map=[1, 0])
    rows = {"update_window_dims": [1], "inserted_window_dims": [0]}
    rows |= {"scatter_dims_to_operand_dims": [0], "index_vector_dim": 1}
    yield scatter(floats(5, 4), ints(9, 1, low=-1, high=6), floats(9, 3), tf.add, **rows)
    windows = {"update_window_dims": [0, 2], "scatter_dims_to_operand_dims": [1, 0]}
    yield scatter(ints(5, 4), ints(2, 3, low=0, high=4), ints(2, 3, 2), tf.maximum, **windows)


@xla_cases
def test_xla_contractions():
    def dot(name, lhs, rhs, contracting, batch=([], []), **attributes):
        dims = numbers(
            xla.DotDimensionNumbers,
            lhs_contracting_dimensions=contracting[0],
            rhs_contracting_dimensions=contracting[1],
            lhs_batch_dimensions=batch[0],
            rhs_batch_dimensions=batch[1],
        )
        return op[name](lhs, rhs, precision_config="", **dims, **attributes)

    def conv(name, lhs, rhs, labels, window, groups=1, **attributes):
        image, kernel, output = labels.split()
        spatial = "012"[: lhs.ndim - 2]
        dims = numbers(
            xla.ConvolutionDimensionNumbers,
            input_batch_dimension=image.index("b"),
            input_feature_dimension=image.index("f"),
            input_spatial_dimensions=map(image.index, spatial),
            kernel_input_feature_dimension=kernel.index("i"),
            kernel_output_feature_dimension=kernel.index("o"),
            kernel_spatial_dimensions=map(kernel.index, spatial),
            output_batch_dimension=output.index("b"),
            output_feature_dimension=output.index("f"),
            output_spatial_dimensions=map(output.index, spatial),
        )
        return op[name](lhs, rhs, *window, groups, precision_config="", **dims, **attributes)

    yield dot("XlaDot", floats(3, 4), floats(4, 5), ([1], [0]))
    yield dot("XlaDot", floats(4, 2, 3, 5), floats(5, 4, 2), ([0, 3], [1, 0]), ([1], [2]))
    yield dot("XlaDot", values(2, dtype=c64), values(3, dtype=c64), ([], []))
    narrow = ints(3, 9, dtype=s8, low=-128, high=128), ints(9, dtype=u8, high=128)
    yield dot("XlaDotV2", narrow[0], narrow[1].view(s8), ([1], [0]), preferred_element_type=s32)
    halves = floats(2, 7, dtype=bf16), floats(7, 3, dtype=bf16)
    yield dot("XlaDotV2", *halves, ([1], [0]), preferred_element_type=f32)
    yield op.XlaEinsum(floats(2, 3, 4), floats(2, 4, 5), equation="bij,bjk->kbi")
    window = [2, 1], [[1, 2], [-1, 0]], [1, 2], [2, 1]
    yield conv("XlaConv", floats(2, 7, 5, 3), floats(2, 3, 3, 4), "b01f 01io b01f", window)
    yield conv("XlaConv", floats(4, 5, 2, 7), floats(6, 3, 2, 2), "f1b0 o1i0 0fb1", window, 2)
    window = [1], [[0, 1]], [1], [1]
    wide = {"labels": "b0f 0io b0f", "window": window, "preferred_element_type": s32}
    yield conv("XlaConvV2", ints(1, 5, 3, dtype=s8) * 9, ints(2, 3, 2, dtype=s8), **wide)
    yield conv("XlaConvV2", ints(4, 5, 3), ints(2, 3, 6), batch_group_count=2, **wide)


@xla_cases
def test_xla_reductions():
    def best(value, index, other, other_index):
        return tf.maximum(value, other), tf.where(value > other, index, other_index)

    add, most = function(tf.add, f32, f32), function(tf.maximum, f32, f32)
    for dims in ([], [1], [2, 0]):
        yield op.XlaReduce(floats(2, 3, 4), 0.0, dimensions_to_reduce=dims, reducer=add)
    yield op.XlaReduce(floats(0, 2), -np.inf, dimensions_to_reduce=[0], reducer=most)
    both = function(lambda a, b, c, d: (a + c, b * d), f32, f32, f32, f32)
    operands = [floats(3, 4), floats(3, 4)], [0.0, 1.0]
    yield op.XlaVariadicReduce(*operands, dimensions_to_reduce=[1], reducer=both)
    operands = [distinct(5, 3), ints(5, 3)], [const(-1, f32), const(0, s32)]
    best = function(best, f32, s32, f32, s32)
    yield op.XlaVariadicReduceV2(*operands, dimensions_to_reduce=[0], reducer=best)
    window = [2, 3], [2, 1], [1, 2], [2, 1], [[1, 0], [2, 2]]
    yield op.XlaReduceWindow(floats(6, 5), 0.0, *window, computation=add)
    yield op.XlaReduceWindow(floats(6, 5), -np.inf, *window, computation=most)
    for select in (tf.greater_equal, tf.less):
        functions = {"select": function(select, f32, f32), "scatter": add}
        window = [3, 2], [2, 1], [[1, 1], [0, 1]]
        yield op.XlaSelectAndScatter(distinct(6, 5), *window, floats(3, 5), 0.0, **functions)
    # Ties go by row-major order. With padding, XLA's CPU code walks a window in another order.
    for select in (tf.greater_equal, tf.greater, tf.less_equal, tf.less):
        functions["select"] = function(select, f32, f32)
        ties, window = ints(7, 5, dtype=f32, low=0, high=2), ([3, 2], [2, 1], [[0, 0], [0, 0]])
        yield op.XlaSelectAndScatter(ties, *window, floats(3, 4), 0.0, **functions)
    functions["scatter"] = most
    yield op.XlaSelectAndScatter(floats(7), [3], [1], [[0, 0]], floats(5), -1.0, **functions)


@xla_cases
def test_xla_sorts():
    for dtype in (f16, f64, s64, u8):
        yield op.XlaSort(values(2, 19, dtype=dtype))
    yield op.XlaSort(special()).exactly()
    yield op.XlaSort(floats(3, 0))
    yield op.XlaKeyValueSort(distinct(3, 7), ints(3, 7))
    falling = function(lambda a, b, p, q: a > b, s32, s32, f32, f32)
    operands = [ints(9, 2, low=0, high=3), floats(9, 2)]
    yield op.XlaVariadicSort(operands, 0, comparator=falling, is_stable=True)


@cases
def test_xla_control_flow():
    def select(condition, operands, **_):
        return tf.where(condition, tf.add(*operands), tf.multiply(*operands))

    branches = {
        "then_branch": function(lambda x, y: x + y, f32, f32, shape=[3]),
        "else_branch": function(lambda x, y: x * y, f32, f32, shape=[3]),
    }
    for condition in (True, False):
        operands = np.array(condition), [floats(3), floats(3)]
        yield op.XlaIf(*operands, Tout=[f32], **branches).same_as(select)
    loop = {
        "cond": function(lambda step, x: step < 5, s32, f32),
        "body": function(lambda step, x: (step + 1, x * 1.5), s32, f32),
    }
    yield op.XlaWhile([np.array(1, s32), floats()], **loop).via_xla()


@xla_cases
def test_xla_bits():
    for dtype in FLOATS:
        x = np.concatenate([special(dtype), floats(20, dtype=dtype)])
        for exponent, mantissa in ((5, 10), (8, 7), (4, 3), (2, 0), (11, 52)):
            yield op.XlaReducePrecision(x, exponent_bits=exponent, mantissa_bits=mantissa).exactly()
    philox, three_fry, automatic = 1, 2, 3
    state = np.array([2**63 + 5, 2**64 - 2, 9], u64)
    for dtype, shape in (
        (u32, []),
        (u32, [3, 4]),
        (u32, [3, 5]),
        (u64, [7]),
        (u8, [9]),
        (u64, [0]),
    ):
        yield op.XlaRngBitGenerator(philox, state, const(shape, s32), dtype=dtype)
        yield op.XlaRngBitGenerator(three_fry, state[:2], const(shape, s32), dtype=dtype)
    yield op.XlaRngBitGenerator(automatic, state, [5])


@cases
def test_xla_call_module():
    module = {"version": 9, "module": "", "Sout": [[]], "Tout": [f32]}
    yield op.XlaCallModule([floats()], **module).refused("HLO text")
