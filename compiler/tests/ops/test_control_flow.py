"""Conditionals, loops and calls: as TF1's dataflow ops, and as TF2's functions."""

import functools

import numpy as np
import tensorflow as tf
from tensorflow.python.framework import function

from arrays import f32, floats, ints, s32
from cases import apply, case, cases, const, in_tf1, op, variable

v1 = tf.compat.v1
TRUE, FALSE = np.array(True), np.array(False)


def count(number):
    return np.array(number, s32)


def both(build, *args):
    return [case(build, *args), case(in_tf1(build), *args)]


def shapeless(x):
    return v1.placeholder_with_default(x, None)


def read(handle):
    return apply("ReadVariableOp", handle, dtype=f32)


def after(operation, make):
    with tf.control_dependencies([operation]):
        return make()


@cases
def test_conditionals():
    def simple(p, x):
        return tf.cond(p, lambda: (x + 1, tf.constant(1)), lambda: (x * x, tf.constant(2)))

    def nested(p, q, x):
        inner = functools.partial(tf.cond, q, lambda: tf.sin(x), lambda: -x)
        return tf.cond(p, inner, lambda: tf.cond(p, lambda: x * 9, lambda: inner() + 2))

    def shape_from_both(p, x):
        return tf.reshape(x, tf.cond(p, lambda: tf.shape(x)[0], lambda: tf.constant(3))[None])

    def looping_branch(p, n):
        def loop():
            return tf.while_loop(lambda i: tf.not_equal(i, n), lambda i: (i + 1,), (0,))[0]

        return tf.cond(p, loop, lambda: n)

    for p in (TRUE, FALSE):
        yield from both(simple, p, floats(3))
        yield from both(shape_from_both, p, floats(3))
        for q in (TRUE, FALSE):
            yield from both(nested, p, q, floats(2, 2))
    yield from both(looping_branch, TRUE, count(4))
    yield from both(looping_branch, FALSE, count(-1))
    yield op.Switch(floats(2), TRUE).then(lambda no, yes: apply("Merge", [no - 1, yes + 1]))
    yield op.Switch(floats(2), FALSE).then(lambda no, yes: apply("Merge", [yes, no * 2]))


@cases
def test_gradients_of_conditionals():
    def backward(p, x, w):
        def inner():
            return tf.cond(x[0, 0] > 0, lambda: tf.exp(x) * x, lambda: x / w[0])

        y = tf.cond(p, lambda: tf.sin(x @ w), lambda: tf.tanh(inner()))
        return tf.gradients(y * y, [x, w])

    for p in (TRUE, FALSE, const(True), const(False)):
        yield case(backward, p, floats(2, 3), floats(3, 3))


@cases
def test_costly_branches():
    def layers(p, q, x):
        def deep():
            shared = tf.tanh(x @ x)
            return tf.cond(q, lambda: shared @ x, lambda: shared), shared @ shared

        a, b = tf.cond(p, deep, lambda: (x, tf.transpose(x) @ x))
        return tf.cond(p, lambda: a @ b, lambda: b) + tf.cond(q, lambda: x @ a, lambda: a @ x)

    def repeated(p, x):
        def step(i, y):
            return i + 1, tf.cond(tf.equal(i % 2 > 0, p), lambda: y @ x, lambda: tf.sin(y))

        return tf.while_loop(lambda i, _: i < 3, step, (0, x))

    for p in (TRUE, FALSE):
        yield case(in_tf1(repeated), p, floats(24, 24) / 4)
        for q in (TRUE, FALSE):
            yield case(in_tf1(layers), p, q, floats(24, 24) / 4)


@cases
def test_branches_never_taken_may_hold_errors():
    def bad_reshape(x):
        is_pair = tf.equal(tf.size(shapeless(x)), 2)
        return tf.cond(is_pair, lambda: tf.reshape(shapeless(x), [2]), lambda: x)

    def unsupported(x):
        flag = v1.placeholder_with_default(False, [])
        return tf.cond(flag, lambda: tf.strings.to_number(tf.strings.as_string(x)), lambda: x)

    def out_of_range(p, x, i):
        return tf.cond(p, lambda: x[i] // i, lambda: x[0])

    def two_shapes(p, x):
        return tf.cond(p, lambda: x, lambda: x[1:])

    yield from both(bad_reshape, floats(3))
    yield from both(unsupported, floats(3))
    yield from both(out_of_range, FALSE, ints(3), count(99))
    for each in both(two_shapes, TRUE, floats(3)):
        yield each.refused(r"both f32\[\d\] and f32\[\d\]")


@cases
def test_case_and_truth():
    def switch(i, x):
        return tf.switch_case(i, [lambda: x + 1, lambda: x * 2, lambda: -x])

    def stateful(i, v):
        def add(amount):
            return after(apply("AssignAddVariableOp", v, amount), lambda: read(v))

        return tf.switch_case(i, [lambda: add(1.0), lambda: read(v), lambda: add(5.0)])

    for i in (-1, 0, 1, 2, 7):
        yield case(switch, count(i), floats(2))
        yield case(lambda x, i=i: switch(tf.constant(i), x), floats(2))
        yield case(stateful, count(i), variable(floats()))
    for x in (count(0), count(3), np.array(0.5, f32), np.zeros(2, f32), floats(0), FALSE):
        yield op.ToBool(x)


@cases
def test_loops():
    def power(n, x, w):
        return tf.while_loop(lambda i, x: i < n, lambda i, x: (i + 1, tf.tanh(x @ w)), (0, x))

    def until_small(x):
        return tf.while_loop(lambda x: tf.reduce_max(x) > 0.01, lambda x: (x / 2,), (x,))

    def nested(n, x):
        def outer(i, x):
            def inner(j, y):
                return j + 1, tf.cond(j % 2 > 0, lambda: y + x, lambda: y * 0.5)

            return i + 1, tf.while_loop(lambda j, _: j < i, inner, (0, x))[1]

        return tf.while_loop(lambda i, _: i < n, outer, (0, x))[1]

    def delayed(n):
        """Each variable starts to change an iteration after the one before."""
        zero = tf.constant(0)
        return tf.while_loop(lambda i, *_: i < n, lambda i, a, b, c: (i + 1, i, a, b), [zero] * 4)

    def invariant_shape(n, x):
        def body(i, shape, x):
            return i + 1, shape, tf.reshape(tf.reshape(x, shape)[::-1], [6])

        return tf.while_loop(lambda i, *_: i < n, body, (0, tf.constant([2, 3]), x))[2]

    def indexed(n, x):
        return tf.while_loop(lambda i, _: i < n, lambda i, s: (i + 1, s + x[:, i]), (0, x[:, 0]))[1]

    def guarded_index(n, x):
        """The first iteration's index is out of range, in a branch that it does not take."""

        def body(i, total):
            return i + 1, total + tf.cond(i * n > 0, lambda: x[5 - i], lambda: 0.0)

        return tf.while_loop(lambda i, _: i < n, body, (0, 0.0))[1]

    for n in (0, 1, 5):
        yield from both(guarded_index, count(n), floats(5))
        yield from both(power, count(n), floats(2, 3), floats(3, 3))
        yield from both(power, n, floats(2, 3), floats(3, 3))
        yield from both(nested, count(n), floats(2))
        yield from both(delayed, count(n))
        yield from both(invariant_shape, count(n), floats(6))
        yield from both(indexed, count(n), floats(2, 5))
    yield from both(until_small, floats(4, low=1))


@cases
def test_loops_whose_shapes_change_are_unrolled():
    def growing(n, x):
        def body(i, x):
            return i + 1, tf.concat([x, x[: i + 1] * 2], 0)

        invariants = (tf.TensorShape([]), tf.TensorShape([None]))
        return tf.while_loop(lambda i, _: i < n, body, (0, x), invariants)[1]

    yield from both(growing, 4, floats(2))
    for each in both(growing, count(4), floats(2)):
        yield each.refused("shapes are fixed")


@cases
def test_calls():
    @tf.function(autograph=False)
    def inner(x):
        values, positions = tf.math.top_k(x, 2)
        return tf.split(values, 2)[1], positions

    @tf.function(autograph=False)
    def outer(x, unused):
        return inner(x), inner(-x)[0]

    @tf.function(autograph=False)
    def bump(v):
        apply("AssignAddVariableOp", v, 1.0)
        return 0

    def early_style(x):
        return function.Defun(tf.float32, func_name="Square1")(lambda y: y * y + 1)(x)

    yield case(lambda x: outer(x, tf.constant("text")), floats(5))
    yield case(lambda v: after(bump(v), lambda: read(v)), variable(floats()))
    yield case(early_style, floats(3))


@cases
def test_variables():
    for shape in ((), (2, 0), (3, 5)):
        for name in ("AssignAddVariableOp", "AssignSubVariableOp", "AssignVariableOp"):
            yield op[name](variable(floats(*shape)), floats(*shape))
        yield op.ReadVariableOp(variable(ints(*shape), readonly=True), dtype=s32)
        yield op.VariableShape(variable(floats(*shape), readonly=True), out_type=tf.int64)
    yield op.VarIsInitializedOp(variable(floats(2), readonly=True))
    yield op.ReadVariableOp(variable(floats(2)), dtype=f32).refused("add `readonly: true`")
    yield op.AssignVariableOp(variable(floats(), readonly=True), 1.0).refused("marked read-only")
    resized = case(
        lambda v, x: apply("AssignVariableOp", v, shapeless(x)), variable(floats(2)), floats(3)
    )
    yield resized.refused(r"left as f32\[3\]")


@cases
def test_variables_in_control_flow():
    def in_branch(p, v, x):
        def write():
            return after(apply("AssignVariableOp", v, x + 1), lambda: tf.identity(x))

        done = tf.cond(p, write, lambda: x)
        return after(done, lambda: read(v))

    def in_body(n, v, w):
        def body(i):
            change = after(i, lambda: read(w) * read(v))
            return (after(apply("AssignAddVariableOp", v, change), lambda: i + 1),)

        return tf.while_loop(lambda i: i < n, body, (tf.constant(0),), parallel_iterations=1)

    def in_condition(n, v):
        def condition(i):
            return after(apply("AssignAddVariableOp", v, tf.cast(i + 1, f32)), lambda: i < n)

        return tf.while_loop(condition, lambda i: (i + 1,), (0,), parallel_iterations=1)

    for p in (TRUE, FALSE):
        yield from both(in_branch, p, variable(floats(2)), floats(2))
    for n in (0, 3):
        yield from both(in_body, count(n), variable(floats(2)), variable(floats(2), readonly=True))
        yield from both(in_condition, count(n), variable(floats()))


@cases
def test_arrays_in_loops():
    def collect(n, x, **options):
        def body(i, array):
            return i + 1, array.write(i, x * tf.cast(i, f32))

        array = tf.TensorArray(f32, **options)
        return tf.while_loop(lambda i, _: i < n, body, (0, array))[1].stack()

    def written_sometimes(p, x):
        array = tf.TensorArray(f32, 2, element_shape=[3]).write(0, x)
        return tf.cond(p, lambda: array.write(1, -x), lambda: array.write(1, x + 1)).stack()

    def gradient(x, w):
        states = tf.scan(lambda state, row: tf.tanh(state * w + row), x, tf.zeros_like(w))
        return tf.gradients(tf.reduce_sum(states**2), [x, w])

    yield from both(lambda n, x: collect(n, x, size=3), count(3), floats(2))
    yield from both(lambda n, x: collect(n, x, size=4, element_shape=[2]), count(2), floats(2))
    yield from both(lambda x: collect(3, x, size=0, dynamic_size=True), floats(2))
    yield from both(lambda x: tf.map_fn(lambda row: tf.map_fn(tf.exp, row), x), floats(3, 2, 2))
    yield from both(lambda x: tf.scan(tf.add, shapeless(x), reverse=True), floats(4, 2))
    yield from both(lambda x: tf.foldl(tf.multiply, x), floats(4, 2))
    yield from both(gradient, floats(4, 3), floats(3))
    yield from both(lambda x, w: gradient(x, shapeless(w)), floats(4, 3), floats(3))
    for p in (TRUE, FALSE):
        yield from both(written_sometimes, p, floats(3))
    for each in both(lambda n, x: collect(n, x, size=0, dynamic_size=True), count(3), floats(2)):
        yield each.refused("no limit on its size")


@cases
def test_tensor_arrays():
    def array(size, **options):
        return tf.TensorArray(f32, size, clear_after_read=False, **options)

    def ragged(x):
        parts = array(3, infer_shape=False).split(x, [1, 0, 4])
        return parts.read(2), parts.concat(), parts.size()

    def scattered(x, positions):
        filled = array(4, element_shape=[2]).scatter(positions, x)
        return filled.stack(), filled.gather(positions[::-1]), filled.read(positions[0])

    def closed(x):
        filled = array(2).unstack(x)
        last = filled.read(1)
        return after(after(last, filled.close), lambda: last + 1)

    def read_twice(x):
        filled = array(2).unstack(x)
        return tf.gradients(filled.read(0) * filled.read(0) + filled.stack(), x)

    def stack(x, y, size):
        handle = apply("StackV2", size, elem_type=f32)
        pushed = after(apply("StackPushV2", handle, x), lambda: apply("StackPushV2", handle, y))
        top = after(pushed, lambda: apply("StackPopV2", handle, elem_type=f32))
        bottom = after(top, lambda: apply("StackPopV2", handle, elem_type=f32))
        return top, bottom, after(bottom, lambda: apply("StackCloseV2", handle))

    yield from both(ragged, floats(5, 2))
    yield case(in_tf1(scattered), floats(3, 2), np.array([3, 0, 1], s32))
    yield case(in_tf1(closed), floats(2, 3))
    yield case(in_tf1(read_twice), floats(2, 3))
    yield from both(
        lambda x: array(1, dynamic_size=True).write(0, x).write(2, x).stack(), floats(2)
    )
    yield from both(lambda: array(0, element_shape=[2, 3]).stack())
    yield case(in_tf1(lambda x: array(2).read(0) + x), floats(2)).refused("before it is written")
    yield case(in_tf1(lambda x: array(2).write(2, x).stack()), floats(2)).refused("index 2 is out")
    for size in (-1, 2):
        yield case(stack, floats(2), floats(3), size)


@cases
def test_tensor_lists():
    typed = {"element_dtype": f32}

    def rows(x):
        return apply("TensorListFromTensor", x, tf.shape(x)[1:])

    def stacked(handle):
        return apply("TensorListStack", handle, -1, **typed)

    def pushed(x, y, room):
        handle = apply("EmptyTensorList", -1, room, **typed)
        handle = apply("TensorListPushBack", apply("TensorListPushBack", handle, x), y)
        rest, last = apply("TensorListPopBack", handle, -1, **typed)
        return stacked(handle), stacked(rest), last, apply("TensorListLength", rest)

    def replaced(x, i, row):
        handle = apply("TensorListSetItem", rows(x), i, row)
        return stacked(handle), apply("TensorListGetItem", handle, i - 1, -1, **typed)

    def reserved(shape):
        handle = apply("TensorListReserve", shape, 3, **typed)
        sizes = apply("TensorListElementShape", handle, shape_type=tf.int64)
        return sizes, apply("TensorListStack", handle, [2, 2], **typed)

    def joined(x):
        handle = apply("TensorListSplit", x, [-1, 2], tf.constant([2, 0, 3], tf.int64))
        return apply("TensorListConcatV2", handle, [-1, 2], tf.zeros([0], tf.int64), **typed)

    def pushed_in_a_loop(n, x):
        def body(i, handle):
            return i + 1, apply("TensorListPushBack", handle, x * tf.cast(i, f32))

        empty = apply("EmptyTensorList", [2], 6, **typed)
        return tf.reduce_mean(stacked(tf.while_loop(lambda i, _: i < n, body, (0, empty))[1]), 0)

    def pushed_constants(room):
        handle = apply("EmptyTensorList", -1, room, element_dtype=s32)
        lists = [handle := apply("TensorListPushBack", handle, [n, 2]) for n in (1, 1, 3)]
        return [apply("TensorListStack", each, -1, element_dtype=s32) for each in lists]

    yield from (case(pushed_constants, room) for room in (-1, 4))
    yield case(pushed_in_a_loop, count(4), floats(2))
    for room in (-1, 5):
        yield case(pushed, floats(3), floats(3), room)
    for i in (count(2), 1):
        yield case(replaced, floats(3, 2), i, floats(2))
    for shape in (-1, [-1, 2]):
        yield case(reserved, shape)
    yield case(joined, floats(5, 2))
    yield case(lambda x: stacked(rows(x)), floats(0, 2))
    yield case(lambda x, y: stacked(tf.add_n([rows(x), rows(y)])), floats(2, 3), floats(2, 3))
    yield case(lambda x: stacked(apply("ZerosLike", rows(x))), floats(2, 3))
    for positions in (np.array([2, 2, 0], s32), [0, 1]):
        yield case(
            lambda x, i: apply("TensorListGather", rows(x), i, -1, **typed), floats(3), positions
        )
