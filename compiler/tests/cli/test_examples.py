"""Every example runs, and prints what it should."""

import re
import sys

import pytest

from driving import ROOT, run

EXPECTED = {
    "batches": r"Those are 3 1 4 1 5 9 2\n",
    "c_function": r"That is a 4\n",
    "clear_row": r"(clear_row\.\w+:\n  1  2  3  4  5  6\n(  0){6}\n 13 14 15 16 17 18\n){3}",
    "digits": r"That is a 7, with probability 0\.9",
    "jax": r"JAX: +(angle .*)\nfirnc: \1\n",
    "keras": r"100 C is 212\.0 F\n",
    "one_kernel": r"(result0: ok.*\n){3}(?s:.*)\(whole model\).* ok\n",
    "own_pass": r"With tanh:\n(.*)\n.*place:\n(?!\1)result0",
    "portable_ir": r"x86_64: That is a 7.*\naarch64: That is a 7",
    "python": r"That is a 2\n",
    "rebuild_ir": r"That is a 7.*\nresult0 \(probabilities\): f32\[1,10\]",
    "tiled_matmul": r"65536 of 65536 results are right\n(?s:.*)custom_call_product",
}

# These need the tools of `make test-targets`, which runs them.
CROSS = {"cortex-m", "wasm"}
NAMES = {path.parent.name for path in ROOT.glob("examples/*/run.sh")} - CROSS


@pytest.mark.parametrize("name", sorted(NAMES))
def test_example(name):
    said = run(ROOT / "examples" / name / "run.sh", env={"PYTHON": sys.executable})
    assert re.search(EXPECTED[name], said), said
