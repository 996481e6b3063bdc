"""Every op that firnc claims has a case, and firnc claims every op that tfcompile has."""

import importlib
import subprocess
from pathlib import Path

import pytest

import graphs

HERE = Path(__file__).resolve().parent
TFCOMPILE_OPS = HERE.parents[3] / "shared" / "tfcompile-ops.txt"


@pytest.fixture
def supported(oracle):
    return set(subprocess.check_output([oracle.firnc, "ops"], text=True).split())


def all_cases():
    for path in sorted(HERE.glob("test_*.py")):
        for name, test in vars(importlib.import_module(path.stem)).items():
            if name.startswith("test_") and hasattr(test, "cases"):
                yield from (case for case in test.cases() if case.refusal is None)


def test_every_supported_op_has_a_case(supported):
    cases = list(all_cases())
    graph, _ = graphs.build([case for case in cases if case.op is None])
    untested = supported - {case.op for case in cases} - graphs.op_names(graph)
    # A case cannot give TF1's variables a value. test_saved_models.py does.
    untested -= {"Variable", "VariableV2"}
    # Nor can it link a C function. test_custom_calls.py does.
    untested -= {"XlaCustomCall", "XlaCustomCallV2"}
    assert not untested, f"no case has {' '.join(sorted(untested))}"


def test_every_op_of_tfcompile_is_supported(supported):
    if not TFCOMPILE_OPS.exists():
        pytest.skip(f"{TFCOMPILE_OPS} is not there")
    in_scope = TFCOMPILE_OPS.read_text().partition("# out of scope")[0]
    names = {line for line in in_scope.splitlines() if line and not line.startswith("#")}
    # It holds a whole StableHLO program, which firnc takes as HLO text instead.
    missing = names - supported - {"XlaCallModule"}
    assert not missing, f"firnc lacks {' '.join(sorted(missing))}"
