"""`make test-scale`: cost grows in proportion to the model, and nothing wraps at 2 or 4 GiB.

These take minutes and 12 GB of memory, so the file's name keeps them out of `make test`.
"""

from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf

from driving import FIRNC, firnc, refusal, run
from large_graphs import DEEP, dense_layers

# Twelve, and room for the noise in a time of a tenth of a second.
MOST_GROWTH = 14


@pytest.fixture(autouse=True)
def leaves_no_gigabytes_behind(tmp_path):
    yield
    for path in tmp_path.iterdir():
        path.unlink()


def cost(model):
    """The least CPU seconds and peak KiB of three compilations."""

    def once():
        flags = ["--cpp_class=A", "--target_cpu=native"]
        run("time", "-o", "cost", "-f", "%U %S %M", FIRNC, "compile", *model, *flags)
        user, system, peak = np.loadtxt("cost")
        return user + system, peak

    return np.min([once() for _ in range(3)], axis=0)


@pytest.mark.parametrize(("kind", "size"), [*((it, 3000) for it in DEEP), (dense_layers, 100)])
def test_ten_times_the_model_costs_about_ten_times_as_much(kind, size):
    small, large = (cost(kind(n).save("graph.pb")) for n in (size, 10 * size))
    print(
        f"{kind.__name__}: {small[0]:.2f} to {large[0]:.2f} s, {small[1]:.0f} to {large[1]:.0f} KiB"
    )
    assert max(large / small) <= MOST_GROWTH


def test_a_tensor_past_4_gib_is_addressed_in_full():
    # `table` is stored, since it is read at an index that is known only at run time.
    Path("model.hlo").write_text("""HloModule m
        add { a = s32[] parameter(0) b = s32[] parameter(1) ROOT c = s32[] add(a, b) }
        ENTRY e {
          at = s32[3,1] parameter(0)
          zero = s32[] constant(0)
          one = s32[] constant(1)
          last = s32[3,1] constant({{999}, {999}, {999}})
          rows = s32[1100000,1000] iota(), iota_dimension=0
          columns = s32[1100000,1000] iota(), iota_dimension=1
          table = s32[1100000,1000] xor(rows, columns)
          ones = s32[3,1000] broadcast(one), dimensions={}
          bumped = s32[1100000,1000] scatter(table, at, ones), update_window_dims={1},
            inserted_window_dims={0}, scatter_dims_to_operand_dims={0}, index_vector_dim=1,
            to_apply=add
          picked = s32[3,1000] gather(bumped, at), offset_dims={1}, collapsed_slice_dims={0},
            start_index_map={0}, index_vector_dim=1, slice_sizes={1,1000}
          across = s32[3,1] minimum(at, last)
          strips = s32[1100000,3] gather(bumped, across), offset_dims={0},
            collapsed_slice_dims={1}, start_index_map={1}, index_vector_dim=1,
            slice_sizes={1100000,1}
          sums = s32[1100000] reduce(bumped, zero), dimensions={1}, to_apply=add
          ROOT all = (s32[3,1000], s32[1100000,3], s32[1100000]) tuple(picked, strips, sums)
        }""")
    at, rows, columns = np.array([5, 600_000, 1_099_999]), np.arange(1_100_000), np.arange(1000)
    np.save("arg0.npy", at[:, None].astype("i4"))
    firnc("run", "model.hlo", "--arg=.", "--out_dir=.", "--threads=2")
    picked, strips, sums = (np.load(f"result{n}.npy") for n in range(3))
    assert np.array_equal(picked, (at[:, None] ^ columns) + 1)
    assert np.array_equal(strips, (rows[:, None] ^ at.clip(max=999)) + np.isin(rows, at)[:, None])
    assert np.array_equal(sums[at], picked.sum(1))


def test_weights_past_the_limit_are_refused():
    graph = tf.Graph()
    with graph.as_default():
        at = tf.compat.v1.placeholder(tf.int32, [], "at")
        tables = [tf.Variable(tf.range(280_000_000) + first) for first in (0, 1)]
        tf.add(*(tf.gather(table, at) for table in tables), "sum")
        with tf.compat.v1.Session() as session:
            session.run([table.initializer for table in tables])
            tf.compat.v1.train.Saver(tables).save(session, "./saved", write_meta_graph=False)
    Path("graph.pb").write_bytes(graph.as_graph_def().SerializeToString())
    assert "1920" in refusal("compile", "graph.pb", "--feed=at", "--fetch=sum", "--cpp_class=A")
