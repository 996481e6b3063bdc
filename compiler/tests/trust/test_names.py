"""Text from a model stays text in all that firnc writes. The header has a test of its own."""

import ast
import json
from html.parser import HTMLParser
from pathlib import Path

import pytest

from driving import firnc, only, run

PLAIN = "a/b/c"
HOSTILE = [
    "../../up/$(touch x)/`y`",
    "a\"\"\"'''\\\n/*/ }\r#{{7*7}}%x;\t\\",
    "<!--<script>/</script><img src=x>&amp;\u2028\u202e\x1b[2J/é",
]


def compile_with(name):
    """Compiles a graph whose nodes have this name, in a folder of its own."""
    folder = Path("plain" if name == PLAIN else "hostile")
    folder.mkdir()
    x, y = (json.dumps(f"{name}{end}", ensure_ascii=False) for end in "xy")
    x, y = (quoted.replace("\\u001b", "\\033") for quoted in (x, y))
    (folder / "graph.pbtxt").write_text(f"""
        node {{ name: {x} op: "Placeholder" attr {{ key: "dtype" value {{ type: DT_FLOAT }} }}
                attr {{ key: "shape" value {{ shape {{ dim {{ size: 3 }} }} }} }} }}
        node {{ name: {y} op: "Tanh" input: {x} }}
        node {{ name: "plain" op: "NoOp" }}""")
    flags = ["--out_shared_library=libmodel.so", "--out_python=model.py", "--out_rust=model.rs"]
    flags += ["--out_assembly=model.s", "--xla_dump_to=dump", "--xla_hlo_profile"]
    flags += [f"--xla_dump_hlo_as_{form}" for form in ("text", "html", "dot")]
    firnc("compile", "graph.pbtxt", "--target_cpu=native", *flags, cwd=folder)
    return folder


def tags(folder):
    found, parser = [], HTMLParser()
    parser.handle_starttag = lambda tag, attributes: found.append((tag, len(attributes)))
    parser.feed(only(f"{folder}/dump/*.html").read_text())
    return found


def syntax(folder):
    return [type(node) for node in ast.walk(ast.parse((folder / "model.py").read_text()))]


def files(folder):
    return sorted(path.relative_to(folder) for path in folder.rglob("*"))


@pytest.mark.parametrize("name", HOSTILE, ids=["path", "quotes", "markup"])
def test_a_name_changes_nothing_but_text(name):
    plain, hostile = compile_with(PLAIN), compile_with(name)
    for structure in (files, tags, syntax):
        assert structure(hostile) == structure(plain)
    for dump in ("after_optimizations.txt", "lowered.loops", "no-opt.ll"):
        answer = firnc("run", only(f"hostile/dump/*{dump}"))
        assert answer.endswith(firnc("run", "plain/libmodel.so").split(": ")[-1])
    run("clang-22", "-c", hostile / "model.s")
    run("rustc", "--crate-type=lib", "--edition=2024", "--emit=metadata", hostile / "model.rs")
    run("dot", *hostile.glob("dump/*.dot"))
    for command in ("inspect", "kernels", "run"):
        assert "\x1b" not in firnc(command, hostile / "graph.pbtxt")
