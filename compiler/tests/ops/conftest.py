"""TensorFlow as the oracle."""

import os
from pathlib import Path

import pytest


def pytest_addoption(parser):
    parser.addoption(
        "--interpret", action="store_true", help="test ops with the interpreter, not compiled code"
    )


@pytest.fixture
def oracle(request, tmp_path):
    from oracle import Oracle

    flags = ["--interpret"] if request.config.getoption("--interpret", False) else []
    return Oracle(str(Path(os.environ["FIRNC"]).resolve()), flags, tmp_path)
