"""Sets TensorFlow up as the oracle, before any test imports it."""

import os
from pathlib import Path

import pytest

# oneDNN's kernels differ from TensorFlow's own in rounding and in what they do with NaN.
os.environ["TF_ENABLE_ONEDNN_OPTS"] = "0"
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")


def pytest_addoption(parser):
    parser.addoption(
        "--interpret", action="store_true", help="test ops with the interpreter, not compiled code"
    )


@pytest.fixture
def oracle(request, tmp_path):
    from oracle import Oracle

    flags = ["--interpret"] if request.config.getoption("--interpret", False) else []
    return Oracle(str(Path(os.environ["FIRNC"]).resolve()), flags, tmp_path)
