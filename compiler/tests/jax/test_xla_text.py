"""Forms of HLO that JAX does not print on a CPU mean to firnc what they mean to XLA, and XLA takes
what firnc dumps of a TensorFlow graph."""

from pathlib import Path

import numpy as np
import pytest

from engines import assert_close, run_firnc, run_xla

HERE = Path(__file__).resolve().parent


@pytest.mark.parametrize("model", sorted(HERE.glob("hlo/*.hlo")), ids=lambda path: path.stem)
def test_text_means_what_it_does_to_xla(model, tmp_path):
    arguments = [np.random.default_rng(0).normal(size=(4, 6)).astype("f4")]
    results, _ = run_firnc(tmp_path, model, arguments, "--target_cpu=native")
    assert_close(results, run_xla(model.read_text(), arguments))


def test_xla_runs_the_dump_of_a_graph(tmp_path):
    digits = HERE.parents[2] / "examples/digits"
    arguments = [np.random.default_rng(0).random((1, 5, 3), "f4")]
    config = f"--config={digits / 'config.pbtxt'}"
    results, dump = run_firnc(tmp_path, digits / "graph.pbtxt", arguments, config)
    assert_close(results, run_xla(dump, arguments))
