"""Stands in for the modules that Bazel would download, so that the tests need no network.

Debian has rules_cc and skylib, Bazel carries platforms, and C++ builds use nothing of the rest.
"""

import re
import shutil
import zipfile
from pathlib import Path

DEBIAN = Path("/usr/share/bazel")

HOST_PLATFORM = """
use_repo(use_extension("//host:extension.bzl", "host_platform"), "host_platform")
"""

SH_BINARY = """
def _sh_binary(ctx):
    out = ctx.actions.declare_file(ctx.label.name)
    ctx.actions.symlink(output = out, target_file = ctx.files.srcs[0])
    return DefaultInfo(executable = out)

_rule = rule(_sh_binary, attrs = {"srcs": attr.label_list(allow_files = True)}, executable = True)

def sh_binary(name, srcs, **kwargs):
    _rule(name = name, srcs = srcs)
"""

PYTHON_RULES = "".join(
    f"def {rule}(**kwargs):\n    native.{rule}(**kwargs)\n"
    for rule in ["py_binary", "py_library", "py_test", "py_runtime"]
)

STAND_INS = {
    "rules_python": {"python/BUILD": "", "python/defs.bzl": PYTHON_RULES},
    "rules_shell": {"shell/BUILD": "", "shell/sh_binary.bzl": SH_BINARY},
}


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def delete(path, pattern):
    path.write_text(re.sub(pattern, "", path.read_text()))


def copy_debians(folder):
    shutil.copytree(DEBIAN / "rules/cc", folder / "rules_cc")
    shutil.copytree(DEBIAN / "tools/skylib", folder / "bazel_skylib")


def for_workspace(folder):
    """The flags for Bazel 7 with WORKSPACE."""
    copy_debians(folder)
    write(folder / "rules_python", {"WORKSPACE": "", **STAND_INS["rules_python"]})
    overrides = [f"--override_repository={path.name}={path}" for path in folder.iterdir()]
    return ["--noenable_bzlmod", *overrides]


def for_modules(folder, binary):
    """The flags for Bazel with MODULE.bazel."""
    copy_debians(folder)
    with zipfile.ZipFile(binary) as bazel:
        bazel.extractall(folder, [n for n in bazel.namelist() if n.startswith("platforms/")])
        tools = bazel.read("embedded_tools/MODULE.bazel").decode()
    # A dependency whose repo_name is None is only a bound on the version.
    needed = re.findall(r'bazel_dep\(name = "(\w+)"(?!.*None)', tools)
    for name in ["bazel_skylib", *needed]:
        if name != "rules_cc":
            write(folder / name, {"MODULE.bazel": f'module(name = "{name}")'})
    with (folder / "platforms/MODULE.bazel").open("a") as module:
        module.write(HOST_PLATFORM)
    for name in STAND_INS.keys() & needed:
        write(folder / name, STAND_INS[name])

    # Bazel 8 has dropped these.
    cc = folder / "rules_cc/cc"
    delete(cc / "BUILD", r"cc_host_toolchain_alias.*")
    delete(cc / "defs.bzl", r".*native\.cc_proto_library.*")
    delete(cc / "private/toolchain/cc_configure.bzl", r' +"@bazel_tools//tools/osx/crosstool.*')

    overrides = [f"--override_module={path.name}={path}" for path in folder.iterdir()]
    (folder / "registry").mkdir()
    return [
        f"--registry=file://{folder}/registry",
        "--lockfile_mode=off",
        "--check_direct_dependencies=off",
        "--incompatible_autoload_externally=",
        *overrides,
    ]
