"""Real Bazel on the examples. A server is slow to start, so each version keeps one checkout."""

import base64
import hashlib
import os
import shutil
from pathlib import Path

import offline
import pytest

from building import (
    HERE,
    ROOT,
    SEVEN,
    append,
    check_kernels_are_inputs,
    failure,
    has_llvm_ir,
    machine_of,
    replace,
    run,
)

DIGITS = 'graph = "graph.pbtxt", config = "config.pbtxt", cpp_class = "A"'


class Checkout:
    def __init__(self, installation, flags, folder):
        self.installation, self.flags, self.folder = installation, flags, folder
        self.root = folder / "checkout"
        shutil.copytree(ROOT / "examples/bazel", self.root)
        append(self.root / "MODULE.bazel", 'bazel_dep(name = "platforms", version = "0.0.7")\n')
        append(self.root / ".bazelrc", "".join(f"common {flag}\n" for flag in flags))

    def __call__(self, *words, run=run, env=None):
        return run(
            self.installation / "bin/bazel-real",
            f"--output_base={self.folder}/output",
            # conda-forge's Bazel finds its libraries only from here.
            f"--output_user_root={self.installation}/share/bazel",
            "--nohome_rc",
            "--max_idle_secs=600",
            "--local_startup_timeout_secs=600",
            "--host_jvm_args=-XX:TieredStopAtLevel=1",
            *words,
            cwd=self.root,
            env={"JAVA_HOME": self.installation / "lib/jvm"} | (env or {}),
        )


@pytest.fixture(scope="module", params=["7-workspace", "7-modules", "8-modules"])
def server(request, prefix, tmp_path_factory):
    version, style = request.param.split("-")
    installation = Path(os.environ["FIRNC_BAZELS"], version).resolve()
    others = tmp_path_factory.mktemp("modules")
    if style == "workspace":
        flags = [*offline.for_workspace(others), f"--override_repository=firnc={prefix}/lib/firnc"]
    else:
        flags = offline.for_modules(others, installation / "bin/bazel-real")
        flags.append(f"--override_module=firnc={prefix}/lib/firnc")
    flags.append("--repository_disable_download")
    # The sandbox has a /tmp of its own, which would hide Bazel's tools if they are under it.
    flags.append(f"--sandbox_add_mount_pair={installation}")
    checkout = Checkout(installation, flags, tmp_path_factory.mktemp("bazel"))
    yield checkout
    checkout("shutdown")


@pytest.fixture
def bazel(server, monkeypatch):
    monkeypatch.chdir(server.root)
    return server


@pytest.fixture
def package(bazel, request, monkeypatch):
    """Goes into a new package with the models. Gives a way to fill it, which gives its outputs."""
    name = request.node.originalname
    shutil.copytree(ROOT / "examples/digits", name)
    shutil.copytree(HERE / "models", name, dirs_exist_ok=True)
    monkeypatch.chdir(name)
    append("BUILD", 'load("@firnc//:defs.bzl", "firnc_library", "firnc_toolchain", "tf_library")\n')
    append("BUILD", 'load("@rules_cc//cc:defs.bzl", "cc_binary", "cc_library")\n')

    def define(*rules):
        append("BUILD", "".join(f"{rule}\n" for rule in rules))
        return f"//{name}", bazel.root / "bazel-bin" / name

    return define


PRINT = 'cc_binary(name = "print", srcs = ["print.cc"], includes = ["."], deps = [":scale"])'


def test_the_example_runs_with_its_tests_and_benchmark(bazel):
    assert SEVEN in bazel("run", "//:main")
    assert "2 tests pass" in bazel("test", "//:digits_test", "//:graph_test")
    assert "median" in bazel("run", "//:graph_benchmark", "--", "--seconds=0.01")
    assert "__xla___graph(" in Path("bazel-bin/graph.h").read_text()
    assert list(Path("bazel-bin").rglob("graph*/*.ll")) == []


def test_the_genrule_example_runs(bazel):
    shutil.copytree(ROOT / "examples/genrule", "plain", ignore=shutil.ignore_patterns("MODULE*"))
    # The program includes its header as it would at the top of a project.
    replace("plain/main.cc", '"digits.h"', '"plain/digits.h"')
    assert SEVEN in bazel("run", "//plain:main")
    assert "define " in Path("bazel-bin/plain/digits.ll").read_text()


def test_the_output_group_has_dumps_of_the_same_object(bazel):
    assert "bazel-bin/graph.dump" in bazel("build", "//:graph", "--output_groups=+dump")
    assert has_llvm_ir("bazel-bin/graph.dump")
    dumped = Path("bazel-bin/graph.dump/module_0000.model.o")
    assert dumped.read_bytes() == Path("bazel-bin/graph_tfcompile_function.o").read_bytes()


def test_attributes_bring_dumps(bazel, package, tmp_path):
    routes = {
        "a": "dump = True",
        "b": f"tfcompile_flags = \"--gen_program_shape --xla_dump_to='{tmp_path}/my dump'\"",
        "c": 'tfcompile_flags = ["--xla_dump_to=relative"]',
        "d": 'xla_flags = "--xla_dump_to=/read/only --xla_dump_hlo_as_text"',
        "e": "gen_compiler_log = True",
    }
    label, out = package(*(f'tf_library(name = "{n}", {DIGITS}, {r})' for n, r in routes.items()))
    said = bazel("build", *(f"{label}:{name}" for name in routes))
    assert all(has_llvm_ir(out / f"{name}.dump") for name in routes)
    assert "/d.dump, since the build would not keep /read/only" in said


def test_the_environment_brings_dumps(bazel, package):
    label, _ = package(f'tf_library(name = "a", {DIGITS})')
    for flag, env in [
        ("--action_env=XLA_FLAGS=--xla_dump_to=/tmp/lost", {}),
        ("--action_env=XLA_FLAGS", {"XLA_FLAGS": "--xla_dump_to=lost"}),
    ]:
        said = bazel("build", f"{label}:a", flag, env=env)
        assert has_llvm_ir(bazel.root / said.split("the dumps are in ")[1].split(",")[0])


def test_the_triple_follows_the_platform(bazel, package):
    label, out = package(
        f'firnc_library(name = "a", {DIGITS})',
        *(
            f'platform(name = "{cpu}", constraint_values = ["@platforms//os:linux",'
            f' "@platforms//cpu:{cpu}"])'
            for cpu in ["aarch64", "s390x"]
        ),
    )
    bazel("build", f"{label}:a.o", f"--platforms={label}:aarch64")
    assert machine_of(out / "a.o") == "AArch64"
    said = bazel("build", f"{label}:a.o", f"--platforms={label}:s390x", run=failure)
    assert "set `target_triple`" in said


def test_variables_are_inputs(bazel, package, saved_model):
    label, _ = package(
        'firnc_library(name = "scale", graph = "saved/saved_model.pb", cpp_class = "Scale",'
        ' data = glob(["saved/variables/*"]))',
        PRINT,
    )
    for factor in [2, 3]:
        saved_model(factor)
        assert bazel("run", f"{label}:print").endswith(f"\n{7 * factor}\n")


def test_a_v1_checkpoint_is_frozen(bazel, package, saved_models):
    shutil.copytree(saved_models / "v1", ".", dirs_exist_ok=True)
    label, _ = package(
        'tf_library(name = "scale", graph = "scale.pb", cpp_class = "Scale",'
        ' config = "scale.config.pbtxt", freeze_checkpoint = "scale.ckpt")',
        PRINT,
    )
    assert bazel("run", f"{label}:print").endswith("\n28\n")


def test_a_v2_checkpoint_is_frozen(bazel, package, saved_model):
    saved_model(2)
    Path("saved/variables").rename("trained")
    label, _ = package(
        'tf_library(name = "scale", graph = "saved/saved_model.pb", cpp_class = "Scale",'
        ' config = None, freeze_checkpoint = "trained/variables")',
        PRINT,
    )
    assert bazel("run", f"{label}:print").endswith("\n14\n")


def test_deps_define_custom_calls(bazel, package):
    label, _ = package(
        'cc_library(name = "mine", srcs = ["mine.c", "step.h"])',
        'firnc_library(name = "scale", graph = "call.hlo", cpp_class = "Scale", deps = [":mine"])',
        PRINT,
    )
    assert bazel("run", f"{label}:print").endswith("\n15\n")


def test_kernels_are_inputs(bazel, package):
    label, _ = package(
        """firnc_library(name = "scale", graph = "call.hlo", cpp_class = "Scale",
            custom_kernels = {"mine": "mine.c"}, data = ["step.h"], schedule = "schedule.txt",
            replace_kernels = {"add": "twice.hlo"}, target_cpus = ["x86-64", "x86-64-v3"])""",
        PRINT,
    )
    check_kernels_are_inputs(lambda run: bazel("run", f"{label}:print", run=run), Path())


def test_batch_sizes_and_a_header_that_is_only_c(bazel, package):
    label, out = package(
        'firnc_library(name = "a", graph = "graph.pbtxt", entry_point = "a", batch_sizes = [1, 4])'
    )
    bazel("build", f"{label}:all")
    assert " a_batch4" in run("nm", out / "a.o")


def test_the_compiler_can_be_replaced(bazel, package):
    append("other.sh", "#!/bin/sh\necho the other firnc; exit 1")
    Path("other.sh").chmod(0o755)
    label, _ = package(
        'firnc_toolchain(name = "other", compiler = "other.sh")',
        f'firnc_library(name = "a", {DIGITS})',
        f'tf_library(name = "b", {DIGITS}, tfcompile_tool = "other.sh")',
    )
    for words in [
        [f"{label}:a", f"--extra_toolchains={label}:other"],
        [f"{label}:a", f"--repo_env=FIRNC={Path('other.sh').absolute()}"],
        [f"{label}:b"],
    ]:
        assert "the other firnc" in bazel("build", *words, run=failure)


def test_a_checkouts_module_takes_firnc_from_the_path(bazel, prefix):
    [override] = [flag for flag in bazel.flags if "=firnc=" in flag]
    override = override.replace(f"{prefix}/lib/firnc", f"{ROOT}/build-rules/bazel")
    assert "no firnc toolchain" in bazel(
        "build", "//:digits", override, "--repo_env=PATH=/bin", run=failure
    )
    bazel("build", "//:digits", override, f"--repo_env=PATH={prefix}/bin:/bin")


def take_firnc_from_the_tarball(checkout):
    [tarball] = Path(os.environ["FIRNC_DIST"]).glob("*.tar.gz")
    digest = base64.b64encode(hashlib.sha256(tarball.read_bytes()).digest()).decode()
    source = f"""urls = ["{tarball.as_uri()}"], integrity = "sha256-{digest}",
        strip_prefix = "{tarball.name.removesuffix(".tar.gz")}/lib/firnc\""""
    http = 'load("@bazel_tools//tools/build_defs/repo:http.bzl", "http_archive")\nhttp_archive'
    for name, local, archive in [
        ("MODULE.bazel", "local_path_override", "archive_override"),
        ("WORKSPACE", "local_repository", http),
    ]:
        replace(checkout.root / name, local, archive)
        replace(checkout.root / name, 'path = "../../build-rules/bazel"', source)
    append(checkout.root / ".bazelrc", f"common --distdir={tarball.parent} --repository_cache=\n")


def test_a_second_checkout_hits_the_cache(bazel, tmp_path):
    words = ["build", "//:digits", "--output_groups=+dump", f"--disk_cache={tmp_path}/cache"]
    bazel("clean")
    bazel(*words)

    second = Checkout(bazel.installation, [f for f in bazel.flags if "=firnc=" not in f], tmp_path)
    take_firnc_from_the_tarball(second)
    elsewhere = {"PATH": f"/elsewhere:{os.environ['PATH']}", "LD_LIBRARY_PATH": "/elsewhere"}
    try:
        assert "2 disk cache hit" in second(*words, env=elsewhere)
        assert has_llvm_ir(second.root / "bazel-bin/digits.dump")
        second("clean", env=elsewhere)
        assert "cache hit" not in second(*words[:-1], env=elsewhere)
        for path in Path("bazel-bin").glob("digits.dump/*"):
            assert path.read_bytes() == (second.root / path).read_bytes(), path
    finally:
        second("shutdown")
