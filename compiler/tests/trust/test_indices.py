"""Indices, sizes and loop counts that are fed at run time can be anything."""

from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf

from driving import FIRNC, build, compile_model, firnc, run, start

ROWS = 19


def loop(x, count):
    steps = tf.TensorArray(x.dtype, ROWS, element_shape=x.shape[1:]).unstack(x)

    def body(trip, steps):
        return trip + 1, steps.write(count + trip, 2 * steps.read(count * trip))

    return tf.while_loop(lambda trip, _: trip < tf.minimum(count, 40), body, [0, steps])[1].stack()


def indexed(x, i):
    """Every way in which a number can choose an address."""
    first, small, pairs = i[0], tf.cast(i, tf.int32), tf.reshape(i[:18], [9, 2])
    return [
        tf.gather(x, i),
        tf.gather(x, i, axis=1),
        tf.gather(x, i, batch_dims=1),
        tf.gather_nd(x, pairs),
        tf.tensor_scatter_nd_update(x, i[:, None], -x),
        tf.tensor_scatter_nd_add(x, pairs, x[0, :9]),
        tf.math.unsorted_segment_max(x, i, 5),
        tf.one_hot(i, 7),
        x[first],
        x[first : i[1]],
        tf.slice(x, i[:2], [3, 20]),
        tf.reverse_sequence(x, i, seq_axis=1),
        tf.math.top_k(x, small[0]).values,
        tf.range(tf.minimum(small[1], 50)),
        tf.nn.sparse_softmax_cross_entropy_with_logits(i, x),
        tf.switch_case(small[0], [lambda: x + 1, lambda: x * x]),
        i // i[::-1] + i % first,
        loop(x, small[0]),
    ]


def freeze(function, *inputs):
    graph = tf.Graph()
    with graph.as_default():
        feeds = [tf.compat.v1.placeholder(array.dtype, array.shape) for array in inputs]
        fetches = [tf.identity(result) for result in function(*feeds)]
    Path("graph.pb").write_bytes(graph.as_graph_def().SerializeToString())
    flags = [f"--feed={feed.op.name}" for feed in feeds]
    return ["graph.pb", *flags, *(f"--fetch={fetch.op.name}" for fetch in fetches)]


@pytest.mark.parametrize(("dtype", "cpu"), [("int32", "native"), ("int64", "x86-64")])
def test_wild_indices_stay_inside_and_agree_with_the_interpreter(dtype, cpu):
    generator, limits = np.random.default_rng(0), np.iinfo(dtype)
    wild = [limits.min, limits.max, limits.max // 4 + 2, -ROWS - 1, -1, 0, ROWS, 1 << 30]
    x = generator.normal(size=(ROWS, 37)).astype("f4")
    model = freeze(indexed, x, np.zeros(ROWS, dtype))
    compile_model(model, "--entry_point=model", f"--target_cpu={cpu}")
    program = build("guarded.c", "model.o", "-lm", compiler="gcc")
    for first in wild:
        for n, array in enumerate([x, np.array([first, *generator.choice(wild, ROWS - 1)], dtype)]):
            array.tofile(f"arg{n}.bin")
            np.save(f"arg{n}.npy", array)
        run(program)
        firnc("run", *model, "--interpret", "--arg=.", "--out_dir=.")
        firnc("run", "model.o", "--arg=.", "--expect=.")


def test_a_padded_fetch_is_announced():
    model = freeze(lambda x: [x, tf.boolean_mask(x, x > 0)], np.zeros(5, "f4"))
    for command in (["run"], ["compile", "--cpp_class=A"]):
        [warning] = start(FIRNC, *command, *model).stderr.splitlines()
        assert "result1 (Identity_1" in warning
        assert "padded with zeros to f32[5]" in warning
    assert Path("out.h").read_text().count("Its size depends on the data") == 1
