"""Random whole graphs against TensorFlow. GRAPH_SEEDS=FIRST:END picks which, for a long run."""

import os
import re

import pytest
import tensorflow as tf

import graphs
from random_graphs import MOST_STEPS, random_graph

SEEDS = range(*map(int, os.environ.get("GRAPH_SEEDS", "0:40").split(":")))
BATCH = 10


def shrink(oracle, seed):
    """Writes the part of a graph that leads to its first wrong step as text, and says where."""
    for step in range(MOST_STEPS):
        smaller = random_graph(seed, step)
        try:
            oracle.check([smaller])
        except pytest.fail.Exception as failure:
            graph, [subgraph] = graphs.build([smaller])
            kept = [fetch.op.name for fetch in subgraph.fetches]
            path = oracle.folder / f"seed{seed}.pbtxt"
            path.write_text(
                str(tf.compat.v1.graph_util.extract_sub_graph(graph.as_graph_def(), kept))
            )
            return f"step {step}, in {path}, is the first that is wrong:\n{failure}"
    return "every step is right on its own"


@pytest.mark.parametrize("first", SEEDS[::BATCH])
def test_random_graphs(oracle, first):
    try:
        oracle.check([random_graph(seed) for seed in range(first, first + BATCH)])
    except pytest.fail.Exception as failure:
        seed = re.search(r"seed=(\d+)", str(failure))
        shrunk = shrink(oracle, int(seed[1])) if seed else ""
        raise pytest.fail.Exception(f"{failure}\n{shrunk}", pytrace=False) from None
