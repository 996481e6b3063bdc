"""What must hold for every model: dumps that run again, right kernels, and no stray access.

`make test-corpus` checks whole folders of models. Without --case, this checks the tests' own
model and a few of the corpus in ../shared.
"""

import json
import warnings
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest

from driving import NETWORK, ROOT, build, compile_model, firnc, only, run

CORPUS = ROOT.parent / "shared/corpus"
SAMPLE = ["kws_ds_cnn", "kws_lstm", "mnist_gru_dropout", "espcn_x2", "op_svd_rank2_3_3_nofull_nouv"]


@dataclass
class Case:
    model: list
    folder: Path
    tolerance: list

    def check(self, *model):
        firnc("run", *model, f"--arg={self.folder}", f"--expect={self.folder}", *self.tolerance)


def pytest_generate_tests(metafunc):
    folders = [folder.resolve() for folder in metafunc.config.getoption("--case")]
    if not folders and not CORPUS.exists():
        warnings.warn(
            f"there is no {CORPUS}, so only the tests' own model is checked", stacklevel=1
        )
    folders = folders or [None, *(CORPUS / name for name in SAMPLE if CORPUS.exists())]
    metafunc.parametrize("case", folders, indirect=True, ids=lambda f: f.name if f else "network")


@pytest.fixture
def case(request):
    if not (folder := request.param):
        generator = np.random.default_rng(0)
        for i, shape in enumerate([(3, 29, 31, 37), (37, 37)]):
            np.save(f"arg{i}.npy", generator.normal(0, 0.2, shape).astype("f4"))
        firnc("run", *NETWORK, "--interpret", "--arg=.", "--out_dir=.")
        return Case(NETWORK, Path(), [])
    notes = json.loads(path.read_text()) if (path := folder / "case.json").exists() else {}
    [graph] = folder.glob("graph.pb*")
    tolerance = [f"--{name}={notes[name]}" for name in ["rtol", "atol"] if name in notes]
    return Case([graph, f"--config={folder / 'config.pbtxt'}"], folder, tolerance)


def test_every_dump_runs_again(case):
    compile_model(
        case.model, "--target_cpu=native", "--xla_dump_to=dump", "--xla_dump_large_constants"
    )
    for dump in [
        "before_optimizations.txt",
        "after_optimizations.txt",
        "lowered.loops",
        "no-opt.ll",
    ]:
        case.check(only(f"dump/*{dump}"))
    run(
        "llc-22",
        "-filetype=obj",
        "-relocation-model=pic",
        only("dump/*with-opt.ll"),
        "-o",
        "hand.o",
    )
    run("clang-22", "-shared", "hand.o", "-o", "hand.so")
    case.check("hand.so")
    for dump in Path("dump").iterdir():
        dump.unlink()


def test_every_kernel_is_right(case):
    firnc("verify", *case.model, f"--arg={case.folder}", *case.tolerance)


@pytest.mark.parametrize("cpu", ["native", "x86-64"])
def test_nothing_outside_its_buffers_is_touched(case, cpu):
    compile_model(case.model, "--entry_point=model", f"--target_cpu={cpu}")
    for path in case.folder.glob("arg*.npy"):
        np.load(path).tofile(f"{path.stem}.bin")
    run(build("guarded.c", "model.o", "-lm", compiler="gcc"))

    firnc("run", *case.model, f"--target_cpu={cpu}", f"--arg={case.folder}", "--out_dir=plain")
    for path in Path("plain").iterdir():
        assert Path(f"{path.stem}.bin").read_bytes() == np.load(path).tobytes()
