"""What a prefix holds besides the rules."""

import re

from building import run


def test_every_part_has_the_binarys_version(prefix):
    version = run(prefix / "bin/firnc", "--version").split()[1]
    assert f'version = "{version}"' in (prefix / "lib/firnc/MODULE.bazel").read_text()
    cmake = prefix / "share/cmake/firnc/firncConfigVersion.cmake"
    assert f"set(PACKAGE_VERSION {version})" in cmake.read_text()


def test_the_man_pages_have_every_flag(prefix):
    flags = re.findall(r"^ +--(\w+)", run(prefix / "bin/firnc", "compile", "--help"), re.MULTILINE)
    page = (prefix / "share/man/man1/firnc-compile.1").read_text()
    assert "cpp_class" in flags
    assert [flag for flag in flags if flag not in page] == []
    assert "firnc\\-compile" in (prefix / "share/man/man1/firnc.1").read_text()


def test_bash_completes_flags_with_no_subcommand(prefix):
    script = """source "$0"; COMP_WORDS=(firnc --cpp_); COMP_CWORD=1
        _firnc firnc --cpp_ firnc; echo "${COMPREPLY[@]}" """
    completions = prefix / "share/bash-completion/completions/firnc"
    assert run("bash", "-c", script, completions) == "--cpp_class\n"
