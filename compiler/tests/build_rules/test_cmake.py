import shutil
from pathlib import Path

import pytest

from building import (
    ROOT,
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

both_generators = pytest.mark.parametrize("generator", ["Ninja", "Unix Makefiles"])

PRINT = """
add_executable(print models/print.cc)
target_link_libraries(print scale)
"""


@pytest.fixture(autouse=True)
def in_the_example(example):
    example("cmake")


def configure(prefix, *flags, generator="Ninja", run=run):
    return run("cmake", "-B", "build", "-G", generator, f"-DCMAKE_PREFIX_PATH={prefix}", *flags)


def compiles(target, **options):
    """Builds a target, and tells whether firnc ran."""
    return "with firnc" in run("cmake", "--build", "build", "--target", target, **options)


def test_the_example_runs_with_its_test_and_benchmark(prefix):
    configure(prefix)
    assert compiles("all")
    assert SEVEN in run("build/main")
    assert "0 tests failed out of 1" in run("ctest", "--test-dir", "build")
    assert "median" in run("build/digits_benchmark", "--seconds=0.01", "--threads=2")
    assert "usage" in failure("build/digits_benchmark", "--threads=many")


@both_generators
def test_only_a_change_rebuilds(prefix, generator):
    configure(prefix, generator=generator)
    assert compiles("digits")
    configure(prefix, generator=generator)
    assert not compiles("digits")
    for path in ["../digits/graph.pbtxt", "../digits/config.pbtxt"]:
        touch(path)
        assert compiles("digits")
        assert not compiles("digits")
    replace(
        "CMakeLists.txt", "TEST", "TARGET_CPUS x86-64-v2 x86-64-v3 FLAGS --out_llvm_ir=a.ll TEST"
    )
    assert compiles("digits")
    assert not compiles("digits")
    assert '"target-cpu"="x86-64-v2"' in Path("build/a.ll").read_text()


@both_generators
def test_the_depfile_covers_variables(prefix, generator, saved_model):
    saved_model(2)
    Path("saved").rename("my saved")
    Path("saved").symlink_to("my saved")
    append("CMakeLists.txt", 'firnc_add_library(scale GRAPH "my saved" CPP_CLASS Scale)' + PRINT)
    configure(prefix, generator=generator)
    assert compiles("print")
    assert not compiles("print")
    assert run("build/print") == "14\n"
    saved_model(3)
    assert compiles("print")
    assert run("build/print") == "21\n"


@both_generators
def test_xla_flags_bring_dumps_to_a_finished_build(prefix, generator, tmp_path):
    Path("other").mkdir()
    append("other/CMakeLists.txt", "firnc_add_library(b GRAPH ../models/twice.hlo ENTRY_POINT b)")
    append("CMakeLists.txt", "add_subdirectory(other)")
    configure(prefix, generator=generator)
    flags = {"XLA_FLAGS": f"--xla_dump_to={tmp_path}/dump"}
    assert compiles("digits") and compiles("b")
    for name in ["digits", "b"]:
        assert compiles(name, env=flags)
        assert not compiles(name, env=flags)
        assert has_llvm_ir(tmp_path / "dump", name)


def test_kernels_are_inputs(prefix):
    library = """firnc_add_library(scale GRAPH models/call.hlo CPP_CLASS Scale
        CUSTOM_KERNELS mine=models/mine.c REPLACE_KERNELS add=models/twice.hlo
        SCHEDULE models/schedule.txt)"""
    append("CMakeLists.txt", library + PRINT)
    configure(prefix)
    check_kernels_are_inputs(lambda run: run("sh", "-c", "ninja -C build print && build/print"))


def test_batch_sizes(prefix):
    replace("CMakeLists.txt", "CONFIG ../digits/config.pbtxt", "BATCH_SIZES 1 4")
    configure(prefix)
    assert compiles("digits_test")
    assert "PASSED" in run("build/digits_test")
    assert "_batch4" in run("nm", "build/libdigits.a")


def test_options_bring_dumps(prefix):
    configure(prefix, "-DFIRNC_DUMP=ON")
    assert "build/digits.dump" in run("cmake", "--build", "build", "--target", "digits")
    assert has_llvm_ir("build/digits.dump", "digits")
    shutil.rmtree("build/digits.dump")
    replace("CMakeLists.txt", "TEST BENCHMARK", "DUMP")
    configure(prefix, "-DFIRNC_DUMP=OFF")
    assert compiles("digits")
    assert has_llvm_ir("build/digits.dump", "digits")


def test_the_triple_follows_a_toolchain_file(prefix):
    Path("arm.cmake").write_text("""
        set(CMAKE_SYSTEM_NAME Linux)
        set(CMAKE_SYSTEM_PROCESSOR aarch64)
        set(CMAKE_CXX_COMPILER aarch64-linux-gnu-g++)
        set(CMAKE_EXE_LINKER_FLAGS_INIT -static)
        set(CMAKE_FIND_ROOT_PATH /usr/aarch64-linux-gnu)
        set(CMAKE_FIND_ROOT_PATH_MODE_PROGRAM NEVER)
    """)
    configure(prefix, "--toolchain=arm.cmake")
    assert compiles("main")
    assert machine_of("build/digits.firnc/digits.o") == "AArch64"
    assert SEVEN in run("qemu-aarch64", "build/main")


def test_a_checkouts_package_takes_firnc_from_the_environment(prefix):
    flags = ["-B", "build", f"-Dfirnc_DIR={ROOT}/build-rules/cmake"]
    run("cmake", *flags, env={"FIRNC": prefix / "bin/firnc"})
    assert compiles("digits")


def test_a_misspelt_keyword_is_named(prefix):
    append("CMakeLists.txt", "firnc_add_library(other GRAPH a.pb CLASS A)")
    assert "does not take CLASS;A" in configure(prefix, run=failure)
