"""Models with TensorFlow's stored answers, under emulation.

Without --case, it takes a small one of the corpus in ../shared.
"""

import warnings

import pytest

from boards import COMMON, Case, check
from driving import ROOT

SAMPLE = ROOT.parent / "shared/corpus/kws_ds_cnn"


def pytest_generate_tests(metafunc):
    folders = [folder.resolve() for folder in metafunc.config.getoption("--case")]
    if not folders and not SAMPLE.exists():
        warnings.warn(f"there is no {SAMPLE}, so no stored model is checked", stacklevel=1)
    folders = folders or ([SAMPLE] if SAMPLE.exists() else [])
    metafunc.parametrize("folder", folders, ids=lambda f: f.name)


@pytest.mark.parametrize("name", ["aarch64", "qemu64"])
def test_stored_model(folder, name):
    check(COMMON[name], Case.stored(folder))
