import os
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
    replace,
    run,
    touch,
)


@pytest.fixture
def cargo(example, prefix, tmp_path_factory):
    example("cargo")
    replace("Cargo.toml", "../../build-rules", str(ROOT / "build-rules"))
    shutil.copy(ROOT / "Cargo.lock", ".")
    own = {
        "PATH": f"{prefix}/bin:{os.environ['PATH']}",
        "CARGO_TARGET_DIR": tmp_path_factory.getbasetemp() / "cargo",
        "CARGO_PROFILE_DEV_DEBUG": "false",
    }
    return lambda *words, run=run, env=None: run("cargo", *words, env=own | (env or {}))


def build_script(*models):
    lines = "".join(f"firnc_build::Build::new{model}.compile();" for model in models)
    replace("build.rs", "fn main() {", "fn main() {" + lines)


def test_the_example_runs_and_only_a_change_rebuilds(cargo):
    assert SEVEN in cargo("run")
    assert "Compiling" not in cargo("build")
    touch("../digits/graph.pbtxt")
    assert "Compiling digits" in cargo("build")
    cargo("build", env={"XLA_FLAGS": "--xla_dump_to=dump"})
    assert has_llvm_ir("dump", "digits")
    assert "llvm" not in cargo("tree")


def test_the_wrapper(cargo):
    counter = ROOT / "compiler/tests/cli/models/counter"
    build_script(
        f'("counter", "{counter}.pbtxt").config("{counter}.config.pbtxt")',
        '("wrapper", "models/wrapper.hlo").flag("--xla_hlo_profile")',
        '("batches", "../digits/graph.pbtxt").batch_sizes([8, 3])',
        '("failing", "models/failing.hlo").dump(true)',
    )
    shutil.copy("models/wrapper.rs", "src/main.rs")
    said = cargo("test")
    assert "6 passed" in said
    assert has_llvm_ir(said.split("the dumps are in ")[1].splitlines()[0], "failing")


def test_kernels_are_inputs(cargo):
    build_script("""("scale", "models/call.hlo").custom_kernel("mine", "models/mine.c")
        .replace_kernel("add", "models/twice.hlo").schedule("models/schedule.txt")
        .target_cpus(["x86-64", "x86-64-v3"])""")
    Path("src/main.rs").write_text("""
        include!(concat!(env!("OUT_DIR"), "/scale.rs"));
        fn main() {
            let mut model = Model::new();
            *model.arg0 = 7.0;
            model.run().unwrap();
            println!("{}", model.result0);
        }""")
    check_kernels_are_inputs(lambda run: cargo("run", run=run))


def test_faults_are_explained(cargo):
    assert "set FIRNC" in cargo("build", run=failure, env={"FIRNC": Path("none").absolute()})
    append("../digits/config.pbtxt", "nonsense")
    assert "config.pbtxt:" in cargo("build", run=failure)
