"""Each test has a copy of the examples and an installed firnc, both outside the checkout."""

import os
import shutil
import sys
from pathlib import Path

import pytest

from building import HERE, ROOT, run

# These take long and need more tools. `make test-install` runs them.
collect_ignore = ["install"]


@pytest.fixture(scope="session")
def prefix(tmp_path_factory):
    """The tarball in $FIRNC_DIST unpacked, or else $FIRNC staged as the tarball would have it."""
    folder = tmp_path_factory.mktemp("installed")
    if "FIRNC_DIST" in os.environ:
        [tarball] = Path(os.environ["FIRNC_DIST"]).glob("*.tar.gz")
        run("tar", "-xf", tarball, "-C", folder)
    else:
        run(ROOT / "build-rules/package/stage", os.environ["FIRNC"], folder / "firnc")
    [top] = folder.iterdir()
    return top


@pytest.fixture(scope="session")
def saved_models(tmp_path_factory):
    folder = tmp_path_factory.mktemp("saved_models")
    run(sys.executable, HERE / "export_scale.py", folder)
    return folder


@pytest.fixture
def saved_model(saved_models):
    """Puts a model that doubles in `saved`. Given 3, changes only its variables, so it triples."""

    def write(factor):
        part = "" if factor == 2 else "variables"
        source, target = saved_models / str(factor) / part, Path("saved", part)
        shutil.copytree(source, target, dirs_exist_ok=True, copy_function=shutil.copy)

    return write


@pytest.fixture
def example(tmp_path, monkeypatch):
    """Goes into a copy of an example, which also gets the tests' own models."""

    def enter(name):
        for folder in ["digits", name]:
            shutil.copytree(ROOT / "examples" / folder, tmp_path / "examples" / folder)
        monkeypatch.chdir(tmp_path / "examples" / name)
        shutil.copytree(HERE / "models", "models")

    return enter
