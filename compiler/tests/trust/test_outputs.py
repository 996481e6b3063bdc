"""Outputs are the same bytes every time, and a failure leaves none that is wrong."""

import itertools
import random
import re
import signal
from pathlib import Path

import pytest

from driving import (
    CONFIG,
    COUNTER,
    DIGITS,
    FIRNC,
    GRAPH,
    NETWORK,
    compile_model,
    refusal,
    run,
    start,
)

OUTPUTS = {
    "function_object": "model.o",
    "header": "model.h",
    "static_library": "libmodel.a",
    "shared_library": "libmodel.so",
    "python": "model.py",
    "rust": "model.rs",
    "assembly": "model.s",
    "llvm_ir": "model.ll",
    "session_module": "model.snapshot",
}
ANGLES = {"{": "<  # it's a { comment\n", "}": ">"}


def contents(folder):
    files = filter(Path.is_file, Path(folder).rglob("*"))
    return {path.relative_to(folder): path.read_bytes() for path in files}


def test_every_output_and_dump_is_the_same_in_any_folder_on_any_cores():
    flags = [f"--out_{kind}={name}" for kind, name in OUTPUTS.items()]
    flags += ["--cpp_class=A", "--xla_dump_to=dump", "--xla_dump_hlo_as_text"]
    flags += ["--xla_dump_hlo_as_html", "--target_cpu=native"]
    for folder, threads in [("a", "1"), ("b é/c", "7")]:
        Path(folder).mkdir(parents=True)
        run(FIRNC, "compile", *NETWORK, *flags, cwd=folder, env={"RAYON_NUM_THREADS": threads})
    first, second = contents("a"), contents("b é/c")
    assert first.keys() == second.keys()
    assert [name for name in first if first[name] != second[name]] == []


def test_comments_and_angle_brackets_change_no_byte():
    def respell(path):
        # Strings are matched first, so that the brackets inside them stay.
        text = re.sub(r'"(\\.|[^"\\])*"|[{}]', lambda m: ANGLES.get(m[0], m[0]), path.read_text())
        Path(path.name).write_text(text)
        return path.name

    compile_model(DIGITS, "--target_cpu=native")
    clean = contents(".")
    compile_model([respell(GRAPH), f"--config={respell(CONFIG)}"], "--target_cpu=native")
    assert clean.items() <= contents(".").items()


@pytest.mark.parametrize("calls", ["write", "/^rename", "/^unlink"])
def test_a_kill_at_any_moment_leaves_files_that_belong_together(calls):
    def outputs():
        return {path.name: path.read_bytes() for path in Path().glob("model.*")}.items()

    compile_model(DIGITS, "--target_cpu=native")
    new = outputs()
    for count in itertools.count(1):
        compile_model(COUNTER, "--target_cpu=native")
        old = outputs()
        killer = ["strace", "-o", "/dev/null", f"--inject={calls}:signal=KILL:when={count}"]
        flags = ["--cpp_class=Model", "--output_prefix=model", "--target_cpu=native"]
        done = start(*killer, FIRNC, "compile", *DIGITS, *flags)
        assert outputs() <= old or outputs() <= new
        if done.returncode != -signal.SIGKILL:
            break
    assert count > 1, done.stderr
    assert outputs() == new


def test_a_dump_folder_that_takes_no_files_is_named():
    message = refusal("compile", *DIGITS, "--cpp_class=A", "--xla_dump_to=/proc/self")
    assert "cannot write /proc/self/" in message
    assert contents(".") == {}


def test_no_value_of_xla_flags_is_a_crash():
    names = ["dump_hlo_pass_re", "disable_hlo_passes", "dump_hlo_as_text", "hlo_profile", "é", ""]
    values = ["=", "'", '"', "\\", " ", ",", "(", "true", "{999999}", "a", "é", "\n", "--"]
    generator = random.Random(0)
    for _ in range(25):
        value = "".join(generator.choices(values, k=generator.randrange(6)))
        flags = f"--xla_{generator.choice(names)}={value}"
        done = start(FIRNC, "kernels", *COUNTER, env={"XLA_FLAGS": flags})
        assert done.returncode == 0 or (done.returncode == 1 and "error: " in done.stderr), flags
