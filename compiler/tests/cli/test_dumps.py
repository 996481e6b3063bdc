"""XLA_FLAGS, the dumps, and users' passes."""

import json
import os
import re
from pathlib import Path

import pytest

from driving import DIGITS, FIRNC, NETWORK, compile_model, firnc, hlo, only, refusal, run, start

NATIVE = "--target_cpu=native"


def dumped(folder="dump"):
    return {re.sub(r"^module_0000\.\w+\.", "", path.name) for path in Path(folder).iterdir()}


def passes():
    return [line.split()[:2] for line in firnc("opt", "--list_passes").splitlines()[1:]]


def test_dumps_have_xlas_names():
    flags = "--xla_hlo_profile --xla_dump_to=dump --xla_dump_hlo_as_text"
    compile_model(DIGITS, env={"XLA_FLAGS": flags})
    assert dumped() == {
        "before_optimizations.txt",
        "cpu_after_optimizations.txt",
        "cpu_after_optimizations-buffer-assignment.txt",
        "buffer_assignment",
        "lowered.loops",
        "ir-no-opt.ll",
        "ir-no-opt-noconst.ll",
        "ir-with-opt.ll",
        "ir-with-opt-noconst.ll",
        "o",
        "execution_options.txt",
    }
    assert only("dump/*.o").read_bytes() == Path("model.o").read_bytes()
    assert only("dump/*no-opt-noconst.ll").stat().st_size < only("dump/*no-opt.ll").stat().st_size
    assert re.search(r"^;.*LLVM 22", only("dump/*with-opt.ll").read_text(), re.M)


def test_the_recorded_flags_can_be_used_again():
    flags = ["--xla_disable_hlo_passes=layout,simplify", "--xla_dump_hlo_module_re=\\w|' \""]
    compile_model(DIGITS, NATIVE, "--xla_dump_to=dump", *flags)
    recorded = Path("dump/execution_options.txt")
    assert f"{flags[0]}\n" in recorded.read_text()
    compile_model(DIGITS, NATIVE, "--xla_dump_to=again", env={"XLA_FLAGS": str(recorded)})
    assert Path("again", recorded.name).read_text() == recorded.read_text()
    assert only("again/*.o").read_bytes() == only("dump/*.o").read_bytes()


def test_dumping_does_not_change_the_object():
    compile_model(DIGITS, name="plain")
    compile_model(
        DIGITS, "--xla_dump_to=dump", "--xla_dump_hlo_as_html", "--xla_dump_hlo_pass_re=.*"
    )
    assert Path("plain.o").read_bytes() == Path("model.o").read_bytes()


def test_the_command_line_wins_over_the_variable():
    Path("flags").write_text("--xla_dump_to='from file'\r\n--xla_dump_hlo_as_dot\r\n")
    compile_model(DIGITS, NATIVE, env={"XLA_FLAGS": "flags"})
    assert "before_optimizations.dot" in dumped("from file")
    assert "before_optimizations.txt" not in dumped("from file")
    run("dot", "-Tsvg", only("from file/*after_optimizations.dot"))

    flags = ["--xla_dump_to=dump", "--xla_dump_hlo_as_dot=false"]
    compile_model(DIGITS, NATIVE, *flags, env={"XLA_FLAGS": "flags"})
    assert "before_optimizations.dot" not in dumped()


def test_other_destinations():
    assert "HloModule model" in compile_model(DIGITS, NATIVE, "--xla_dump_hlo_as_text")
    assert compile_model(DIGITS, NATIVE, "--xla_dump_to=-", "--xla_dump_hlo_module_re=other") == ""
    environment = {"TEST_UNDECLARED_OUTPUTS_DIR": "outputs"}
    compile_model(
        DIGITS, NATIVE, "--xla_dump_to=sponge", "--xla_dump_include_timestamp", env=environment
    )
    assert re.fullmatch(r"\d{16}\.module_0000\.model\.o", only("outputs/*.o").name)


def test_an_unknown_flag_gets_one_warning():
    done = start(FIRNC, "run", *DIGITS, "--xla_gpu_magic=2", env={"XLA_FLAGS": "--xla_gpu_magic=1"})
    assert done.returncode == 0
    assert (
        done.stderr == "warning: ignoring --xla_gpu_magic, a flag of XLA that firnc does not have\n"
    )


@pytest.mark.parametrize(
    "value", ["--xla_dump_to='x", "no_such_file", "--xla_hlo_profile=2", "--graph=x"]
)
def test_a_fault_in_the_variable_is_blamed_on_it(value):
    assert refusal("run", *DIGITS, env={"XLA_FLAGS": value}).startswith("error: XLA_FLAGS: ")


def test_dumps_around_passes():
    def steps(folder, *flags):
        compile_model(DIGITS, NATIVE, f"--xla_dump_to={folder}", *flags)
        names = (
            re.fullmatch(r"\d{4}\.(.+)\.after_(.+)\.before_.+", n) for n in sorted(dumped(folder))
        )
        return [[name[2], name[1]] for name in names if name]

    assert steps("all", "--xla_dump_hlo_pass_re=.") == passes()
    assert 0 < len(steps("changed", "--xla_dump_hlo_pass_re=.*")) < len(passes())
    last = passes()[-1][1]
    picked = steps("last", "--xla_dump_hlo_pass_re=.", f"--xla_dump_hlo_pipeline_re=^{last}$")
    assert picked == [step for step in passes() if step[1] == last]

    lines = firnc("opt", "--list_passes").splitlines()
    required = [line.split()[:2] for line in lines if line.endswith("(required)")]
    optional = next(step for step in passes() if step not in required)
    assert steps("none", "--xla_dump_hlo_pass_re=.", "--xla_disable_all_hlo_passes") == required
    assert optional not in steps(
        "but", "--xla_dump_hlo_pass_re=.", f"--xla_disable_hlo_passes={optional[0]}"
    )
    kept = steps("only", "--xla_dump_hlo_pass_re=.", f"--xla_enable_hlo_passes_only={optional[0]}")
    assert kept == [step for step in passes() if step in required or step[0] == optional[0]]


def test_elided_weights_are_refused_with_the_remedy():
    compile_model(DIGITS, NATIVE, "--xla_dump_to=dump")
    for dump in ["dump/*before_optimizations.txt", "dump/*.loops"]:
        assert "--xla_dump_large_constants" in refusal("run", only(dump))


def test_opt_runs_the_pipeline_one_pass_at_a_time():
    compile_model(NETWORK, NATIVE, "--xla_dump_to=dump", "--xla_dump_large_constants")
    on_hlo = ",".join(name for name, pipeline in passes() if pipeline != passes()[-1][1])
    assert (
        firnc("opt", *NETWORK, f"--passes={on_hlo}")
        == only("dump/*after_optimizations.txt").read_text()
    )
    firnc("opt", only("dump/*.loops"), f"--passes={passes()[-1][0]}", "--out=after.loops")
    assert firnc("run", "after.loops") == firnc("run", *NETWORK)
    assert "the other IR" in refusal("opt", "after.loops", f"--passes={passes()[0][0]}")
    assert f"did you mean `{passes()[0][0]}`" in refusal(
        "opt", *NETWORK, f"--passes={passes()[0][0]}x"
    )


def test_outside_passes_run_in_order():
    model = hlo("x = s32[] constant(3)", "y = s32[] multiply(x, x)")
    flags = ["--add_pass=four:import:sed 's/constant(3)/constant(4)/'"]
    flags += [
        "--add_pass=five:import:sed 's/constant(4)/constant(5)/'",
        "--add_pass=same:lower:cat",
    ]
    assert firnc("run", *model, *flags) == "result0: s32[] {25}\n"
    assert firnc("opt", "--list_passes", *flags).splitlines()[2].startswith("five ")


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("false", "`false` failed"),
        ("no-such-command", "cannot run `no-such-command`"),
        ("sed s/negate/negat/g", "its output:"),
        ("sed s/f32/f64/g", "changed the model's arguments or results"),
    ],
)
def test_a_bad_pass_is_blamed_by_name(command, message):
    model = hlo("x = f32[2] parameter(0)", "y = f32[2] negate(x)")
    said = refusal("run", *model, f"--add_pass=mine:import:{command}")
    assert "pass `mine`" in said and message in said


def shown(page):
    """The page's elements once its script has run."""
    flags = """--headless --disable-gpu --disable-quic --no-first-run --disable-sync
        --disable-background-networking --disable-component-update --user-data-dir=profile"""
    sandbox = ["--no-sandbox"] if os.geteuid() == 0 else []
    document = run("chromium", *flags.split(), *sandbox, "--dump-dom", page)
    return document[document.index("<body>") : document.index("<script")]


def test_the_page_shows_a_kernel_at_every_stage():
    attack = "</script><img src=x onerror=document.body.remove()>"
    Path("model.hlo").write_text(NETWORK[0].read_text().replace("block/second", attack))
    firnc("profile", "model.hlo", "--seconds=0.05", "--xla_dump_to=dump", "--xla_dump_hlo_as_html")
    kernels = json.loads(firnc("kernels", "model.hlo", "--json"))
    picked = [kernel["name"] for kernel in kernels if attack in kernel["nodes"]][-1]

    page = shown(f"{only('dump/*.html').resolve().as_uri()}#{picked}")
    assert page.count("<li ") == len(kernels)
    assert f'<h2 id="kernel">{picked}</h2>' in page
    assert "&lt;/script&gt;&lt;img" in page and "<img" not in page
    assert "of its roofline" in page and "Fusion stops" in page and "<rect" in page
    hlo_text, loops, llvm, assembly = re.findall(r"<pre.*?</pre>", page, re.S)
    assert "convolution(" in hlo_text and "load" in loops and "define" in llvm and "ret" in assembly


def test_the_page_follows_clicks_keys_and_searches():
    compile_model(NETWORK, NATIVE, "--xla_dump_to=dump", "--xla_dump_hlo_as_html")
    assert dumped() == {"cpu_after_optimizations.html"}
    kernels = json.loads(firnc("kernels", *NETWORK, "--json"))
    user = """<script>
        const visited = [];
        const note = () => visited.push(byId("kernel").textContent);
        byId("kernels").children[1].click(), note();
        document.dispatchEvent(new KeyboardEvent("keydown", { key: "ArrowDown" })), note();
        byId("search").value = "SOFTMAX";
        byId("search").dispatchEvent(new Event("input")), note();
        byId("model").textContent = visited.join(" ");
    </script>"""
    page = Path("page.html").resolve()
    page.write_text(only("dump/*.html").read_text().replace("</body>", user))
    found = next(kernel for kernel in kernels if "softmax" in kernel["nodes"])
    visited = " ".join(kernel["name"] for kernel in [kernels[1], kernels[2], found])
    assert f'<h1 id="model">{visited}</h1>' in shown(page.as_uri())
