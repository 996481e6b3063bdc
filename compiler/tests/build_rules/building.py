"""Runs build tools as a user would, with nothing of the checkout in the environment."""

import subprocess
import time
from pathlib import Path

from commands import Commands

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[2]

SEVEN = "That is a 7, with probability 0.9"
HIDDEN = {"FIRNC", "XLA_FLAGS", "MAKEFLAGS", "MAKELEVEL", "CARGO_TARGET_DIR"}

_commands = Commands(HIDDEN, {}, stderr=subprocess.STDOUT, timeout=3600)
start, run = _commands.start, _commands.run


def failure(*command, **options):
    """All that a command says. It must fail."""
    done = start(*command, **options)
    assert done.returncode != 0, f"{done.args}\n{done.stdout}"
    return done.stdout


def append(path, text):
    with Path(path).open("a") as file:
        file.write(text)


def replace(path, old, new):
    text = Path(path).read_text()
    assert old in text
    Path(path).write_text(text.replace(old, new))


def touch(path):
    # File times are coarser than the clock.
    time.sleep(0.02)
    Path(path).touch()


def has_llvm_ir(folder, module="model"):
    return "define " in Path(folder, f"module_0000.{module}.ir-with-opt.ll").read_text()


def machine_of(path):
    [line] = [line for line in run("readelf", "-h", path).splitlines() if "Machine:" in line]
    return line.split(":")[1].strip()


def check_kernels_are_inputs(build_and_run, folder=Path("models")):
    """For a program that prints what call.hlo makes of 7, with its kernels and a schedule."""
    assert build_and_run(run).endswith("15\n")
    replace(folder / "step.h", "1", "2")
    assert build_and_run(run).endswith("16\n")
    for name in ["twice.hlo", "schedule.txt"]:
        text = (folder / name).read_text()
        append(folder / name, "nonsense")
        assert f"{name}:" in build_and_run(failure)
        (folder / name).write_text(text)
        assert build_and_run(run).endswith("16\n")
