from pathlib import Path

import pytest

from building import (
    SEVEN,
    append,
    check_kernels_are_inputs,
    failure,
    has_llvm_ir,
    machine_of,
    replace,
    run,
    touch,
)

PRINT = """
print: models/print.cc out/scale.o out/scale.h
\t$(CXX) -Iout $< out/scale.o -o $@
"""


@pytest.fixture
def make(example, prefix):
    example("make")
    return lambda *words, run=run, **options: run("make", f"-I{prefix}/include", *words, **options)


def test_the_example_runs_with_its_test_and_benchmark(make):
    Path("digits_test.cc").write_text("// The user's own.")
    before = set(Path().iterdir())
    assert make("-j2").count("--graph") == 1
    assert SEVEN in run("./main")
    make("digits_test", "digits_benchmark")
    assert "PASSED" in run("./digits_test")
    assert "median" in run("./digits_benchmark", "--seconds=0.01")
    make("clean")
    assert set(Path().iterdir()) == before


def test_only_a_change_rebuilds(make):
    make("digits.o")
    make("--question", "digits.o")
    touch("../digits/config.pbtxt")
    assert "--graph" in make("digits.o")
    Path("digits.h").unlink()
    assert "--graph" in make("digits.h")
    flags = ["digits_TARGET_CPUS=x86-64-v2 x86-64-v3", "digits_FLAGS='--out_llvm_ir=a #b.ll'"]
    assert "x86-64-v2,x86-64-v3" in make("digits.o", *flags)
    make("--question", "digits.o", *flags)
    assert Path("a #b.ll").exists()


def test_the_depfile_covers_variables(make, saved_model):
    saved_model(2)
    append("Makefile", "$(call firnc_library, out/scale, saved, , Scale)" + PRINT)
    make("print")
    make("--question", "print")
    assert run("./print") == "14\n"
    saved_model(3)
    make("print")
    assert run("./print") == "21\n"


def test_kernels_are_inputs(make):
    lines = [
        "out/scale_CUSTOM_KERNELS = mine=models/mine.c",
        "out/scale_REPLACE_KERNELS = add=models/twice.hlo",
        "out/scale_SCHEDULE = models/schedule.txt",
        "$(call firnc_library,out/scale,models/call.hlo,,Scale)",
        "show: print ; ./print",
    ]
    append("Makefile", "\n".join(lines) + PRINT)
    check_kernels_are_inputs(lambda run: make("show", run=run))


def test_batch_sizes(make):
    replace("Makefile", "../digits/config.pbtxt", "")
    make("digits.o", "digits_BATCH_SIZES=1 4")
    assert "_batch4" in run("nm", "digits.o")


def test_dumps_come_to_a_finished_build(make):
    make("digits.o")
    make("digits.o", env={"XLA_FLAGS": "--xla_dump_to='my dump' --xla_dump_hlo_pass_re=a|b$"})
    assert has_llvm_ir("my dump", "digits")
    make("digits.o", "FIRNC_DUMP=1")
    assert has_llvm_ir("digits.dump", "digits")


def test_the_triple_follows_the_compiler(make):
    make("digits.o")
    make("digits.o", "CXX=aarch64-linux-gnu-g++")
    assert machine_of("digits.o") == "AArch64"


def test_a_fault_stops_the_build_each_time(make):
    append("../digits/config.pbtxt", "nonsense")
    for _ in range(2):
        assert "config.pbtxt:" in make(run=failure)
