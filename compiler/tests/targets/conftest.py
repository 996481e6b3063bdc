import os
import sys
from pathlib import Path

import pytest

COMPILER = Path(__file__).resolve().parents[2]
sys.path += [str(COMPILER / "tests/cli"), str(COMPILER / "yardstick")]

ALL_TARGETS = bool(os.environ.get("FIRNC_ALL_TARGETS"))
collect_ignore = [] if ALL_TARGETS else ["test_cross_examples.py"]


def pytest_generate_tests(metafunc):
    from boards import COMMON, OTHERS

    if "board" in metafunc.fixturenames:
        boards = COMMON | OTHERS if ALL_TARGETS else COMMON
        metafunc.parametrize("board", boards.values(), ids=boards)


@pytest.fixture(autouse=True)
def in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
