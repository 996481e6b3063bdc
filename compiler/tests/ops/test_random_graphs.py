"""Random whole graphs against TensorFlow. GRAPH_SEEDS=FIRST:END picks which, for a long run."""

import contextlib
import functools
import os
import platform
import random
import re
import sys
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf

import graphs
from oracle import Oracle
from random_graphs import MOST_STEPS, random_graph

COMPILER = Path(__file__).resolve().parents[2]
sys.path += [str(COMPILER / folder) for folder in ("tests/cli", "tests/targets", "yardstick")]

import boards  # noqa: E402
import driving  # noqa: E402

SEEDS = range(*map(int, os.environ.get("GRAPH_SEEDS", "0:40").split(":")))
BATCH = 10
# Batches take these in turn.
CPUS = ("native", "x86-64-v3", "x86-64", "aarch64")


class EmulatedOracle(Oracle):
    """Judges the results of AArch64 code under QEMU, which take the place of the host's."""

    def _run(self, subgraphs):
        folder, done = super()._run(subgraphs)
        if done.returncode != 0:
            return folder, done
        passes = [flag for flag in self.flags if flag.startswith("--xla_")]
        case = boards.Case(["../graph.pb", "--config=config.pbtxt", *passes], Path())
        with contextlib.chdir(folder):
            done = driving.start(*boards.build(boards.COMMON["aarch64"], case))
            with Path("results.bin").open("rb") as results:
                for number, host in enumerate(
                    case.arrays("result") if done.returncode == 0 else []
                ):
                    padded = results.read(host.nbytes + -host.nbytes % 16)
                    np.save(f"result{number}.npy", np.ndarray(host.shape, host.dtype, padded))
        return folder, done


@functools.cache
def optional_passes():
    rows = driving.firnc("opt", "--list_passes").splitlines()[1:]
    return sorted({row.split()[0] for row in rows if not row.endswith("(required)")})


def with_settings(oracle, batch):
    """Gives a batch its CPU, its threads and the passes that it goes without."""
    dice, cpu = random.Random(batch), CPUS[batch % len(CPUS)]
    odds = dice.choice((0, 0, 0.2, 0.7))
    without = ",".join(name for name in optional_passes() if dice.random() < odds)
    flags = [*oracle.flags, f"--threads={dice.choice((1, 3))}"]
    if without:
        flags.append(f"--xla_disable_hlo_passes={without}")
    if cpu == "aarch64":
        return EmulatedOracle(oracle.firnc, flags, oracle.folder)
    if platform.machine() == "x86_64":
        flags.append(f"--target_cpu={cpu}")
    return Oracle(oracle.firnc, flags, oracle.folder)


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
    oracle = with_settings(oracle, first // BATCH)
    try:
        oracle.check([random_graph(seed) for seed in range(first, first + BATCH)])
    except pytest.fail.Exception as failure:
        seed = re.search(r"seed=(\d+)", str(failure))
        shrunk = shrink(oracle, int(seed[1])) if seed else ""
        raise pytest.fail.Exception(f"{failure}\n{shrunk}", pytrace=False) from None
