"""The tarball, the .deb, and the two ways through `cargo install`."""

import os
import shutil
from pathlib import Path

import pytest

from building import ROOT, SEVEN, run

DIST = Path(os.environ["FIRNC_DIST"])
# An unoptimised build shows the same, and sooner.
INSTALL = ["cargo", "install", "--debug", "--root=installed", "--config=profile.dev.debug=false"]


@pytest.fixture(autouse=True)
def in_the_example(example):
    example("cmake")


@pytest.fixture
def cargo_env():
    """The two installations share the libraries that they build, with later runs too."""
    shared = ROOT / "build/cargo-install"
    # Cargo would take the crates of an older commit for those of this one.
    for crate in shared.glob("debug/build/firnc*"):
        shutil.rmtree(crate)
    return {"CARGO_TARGET_DIR": shared}


def check_compiler(firnc):
    model = ["--graph=../digits/graph.pbtxt", "--config=../digits/config.pbtxt"]
    run(firnc, *model, "--cpp_class=demo::Digits", "--output_prefix=digits", env={"PATH": ""})
    run("c++", "-I.", "../digits/main.cc", "digits.o", "-o", "main")
    assert SEVEN in run("./main")


def test_the_tarball_is_named_for_its_one_folder(prefix):
    version = run(prefix / "bin/firnc", "--version").split()[1]
    assert prefix.name == f"firnc-{version}-{os.uname().machine}"
    assert (DIST / f"{prefix.name}.tar.gz").exists()
    assert "--cpp_class" in run("man", "-M", prefix / "share/man", "firnc-compile")


def test_the_binary_needs_only_the_systems_libraries(prefix):
    libraries = [line.split()[0] for line in run("ldd", prefix / "bin/firnc").splitlines()]
    names = {Path(library).name.split(".")[0] for library in libraries if "linux" not in library}
    assert names <= {"libc", "libm", "libgcc_s", "libstdc++", "libffi", "libz", "libzstd"}
    check_compiler(prefix / "bin/firnc")


def test_the_deb_installs_and_is_found_by_cmake():
    [deb] = DIST.glob("*.deb")
    depends = run("dpkg-deb", "--field", deb, "Depends")
    assert "libc6" in depends and "llvm" not in depends and "python" not in depends

    # A root of its own, which is told that it has the machine's packages.
    root = Path("root").absolute()
    (root / "var/lib/dpkg").mkdir(parents=True)
    shutil.copy("/var/lib/dpkg/status", root / "var/lib/dpkg")
    dpkg = ["dpkg", f"--root={root}", "--force-not-root", "--force-bad-path", "--log=dpkg.log"]
    run(*dpkg, "--no-triggers", "--install", deb)
    run("cmake", "-B", "build", f"-DCMAKE_PREFIX_PATH={root}/usr")
    run("cmake", "--build", "build", "--target", "main")
    assert SEVEN in run("build/main")
    run(*dpkg, "--no-triggers", "--purge", "firnc")
    assert not (root / "usr/lib/firnc").exists()


def test_cargo_installs_from_git(cargo_env):
    run(*INSTALL, "--locked", f"--git=file://{ROOT}", "firnc", env=cargo_env)
    check_compiler("installed/bin/firnc")


def test_cargo_installs_from_packaged_crates(cargo_env):
    manifest = f"--manifest-path={ROOT}/Cargo.toml"
    run(
        "cargo",
        "package",
        manifest,
        "--workspace",
        "--no-verify",
        "--allow-dirty",
        "--target-dir=out",
    )
    patches = []
    for crate in Path("out/package").glob("*.crate"):
        run("tar", "-xf", crate)
        name = crate.stem.rsplit("-", 1)[0]
        patches.append(f'--config=patch.crates-io.{name}.path="{Path(crate.stem).absolute()}"')
    [firnc] = Path().glob("firnc-[0-9]*")
    run(*INSTALL, f"--path={firnc}", *patches, env=cargo_env)
    check_compiler("installed/bin/firnc")

    [build] = Path().glob("firnc-build-*")
    run("cargo", "check", f"--manifest-path={build}/Cargo.toml", env=cargo_env)
