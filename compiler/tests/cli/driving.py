"""Runs firnc and the system's compilers as a user would, in the current folder."""

import os
import subprocess
from pathlib import Path

from commands import Commands

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[2]
MODELS = HERE / "models"
PROGRAMS = HERE / "programs"
FIRNC = Path(os.environ["FIRNC"]).resolve()

GRAPH = ROOT / "examples/digits/graph.pbtxt"
CONFIG = ROOT / "examples/digits/config.pbtxt"
# Each is a model as `firnc compile` and the other subcommands take it.
DIGITS = [GRAPH, f"--config={CONFIG}"]
COUNTER = [MODELS / "counter.pbtxt", f"--config={MODELS / 'counter.config.pbtxt'}"]
NETWORK = [MODELS / "network.hlo"]

STRICT = ["-Wall", "-Wextra", "-Wpedantic", "-Werror"]

_commands = Commands({"XLA_FLAGS"}, {"FIRNC": FIRNC}, stderr=subprocess.PIPE, timeout=600)
start, run = _commands.start, _commands.run


def firnc(*arguments, **options):
    return run(FIRNC, *arguments, **options)


def refusal(*arguments, **options):
    """The one message of a firnc that must fail cleanly."""
    done = start(FIRNC, *arguments, **options)
    assert done.returncode == 1, f"status {done.returncode}: {done.stderr}"
    assert done.stderr.startswith("error: "), done.stderr
    return done.stderr


def compile_model(model, *flags, name="model", cpp_class="Model", **options):
    """Writes NAME.o and NAME.h."""
    flags = [f"--cpp_class={cpp_class}", f"--output_prefix={name}", *flags]
    return firnc("compile", *model, *flags, **options)


def build(source, *inputs, compiler="g++"):
    """Builds one of the programs beside the tests, and gives the way to run it."""
    standard = "-std=c99" if source.endswith(".c") else "-std=c++17"
    run(compiler, standard, *STRICT, "-I.", PROGRAMS / source, *inputs, "-o", "program")
    return "./program"


def hlo(*lines, name="model.hlo"):
    """Writes a module whose entry is these lines, the last of which is its root."""
    body = "\n".join([*lines[:-1], f"ROOT {lines[-1]}"])
    Path(name).write_text(f"HloModule test\nENTRY main {{\n{body}\n}}\n")
    return [name]


def only(pattern):
    [path] = Path().glob(pattern)
    return path
