"""The subcommands that run a model, or its kernels."""

import json
import os
import pty
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest

from driving import COUNTER, DIGITS, FIRNC, NETWORK, firnc, hlo, refusal

DTYPES = {"pred": "?", "s8": "i1", "u16": ">u2", "s64": ">i8", "f16": "f2", "f32": ">f4"}
DTYPES |= {"f64": "f8", "c64": ">c8", "c128": "c16"}


@pytest.mark.parametrize("flags", [[], ["--interpret"]], ids=["compiled", "interpreted"])
def test_any_ordinary_npy_file_is_read(flags):
    arrays = [np.arange(24).reshape(2, 3, 4).astype(dtype, order="F") for dtype in DTYPES.values()]
    arrays += [np.float32(2), np.zeros((0, 3), "f4"), np.frombuffer(b"\x80\x3f", "V2")]
    shapes = [f"{name}[2,3,4]" for name in DTYPES] + ["f32[]", "f32[0,3]", "bf16[1]"]
    lines = [f"p{i} = {shape} parameter({i})" for i, shape in enumerate(shapes)]
    model = hlo(
        *lines,
        f"all = ({', '.join(shapes)}) tuple({', '.join(f'p{i}' for i in range(len(shapes)))})",
    )
    for i, array in enumerate(arrays):
        np.save(f"arg{i}.npy", array)
    firnc("run", *model, "--arg=.", "--out_dir=new/folder", *flags)
    for i, array in enumerate(arrays):
        result = np.load(f"new/folder/result{i}.npy")
        assert result.dtype == array.dtype.newbyteorder("=")
        np.testing.assert_array_equal(result, array)


def test_arguments_go_by_name_or_position():
    np.save("x.npy", np.full((2, 3), 4, "f4"))
    np.save("flag.npy", np.int64([5]))
    np.save("a=b.npy", np.float32(0.5))
    arguments = ["--arg=total=x.npy", "--arg=x.npy", "--arg=a=b.npy", "--arg=flag=flag.npy"]
    lines = firnc("run", *COUNTER, *arguments).splitlines()
    assert lines[0] == "result0 (sum): f32[2,3] {6.0, 6.0, 6.0, 6.0, 6.0, 6.0}"
    assert lines[1].endswith(": s64[1] {-5}") and len(lines) == 4


def test_random_arguments_are_seeded():
    assert firnc("run", *COUNTER) == firnc("run", *COUNTER) != firnc("run", *COUNTER, "--seed=1")


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--arg=wide.npy"], "wide.npy holds f64[1,5,3], but arg0 (image) is f32[1,5,3]"),
        (["--arg=flat.npy"], "flat.npy holds f32[15], but arg0 (image) is f32[1,5,3]"),
        (["--arg=imgae=flat.npy"], "did you mean `image`"),
        (["--arg=flat.npy", "--arg=wide.npy"], "wide.npy is one arg too many"),
        (["--expect=."], "cannot read ./result0.npy"),
        (["--arg=cut.npy"], "cut.npy: it is cut off"),
        (["--arg=words.npy"], "are not numbers"),
        (["--arg=text.npy"], "text.npy: this is not a .npy file"),
        (["--expect=flat.npy"], "but result0 (probabilities) is f32[1,10]"),
        (["--target_triple=riscv64-linux-gnu"], "riscv64"),
    ],
)
def test_a_wrong_array_is_named(flags, message):
    np.save("wide.npy", np.zeros((1, 5, 3)))
    np.save("flat.npy", np.zeros(15, "f4"))
    np.save("words.npy", ["a"])
    Path("cut.npy").write_bytes(Path("flat.npy").read_bytes()[:-1])
    Path("text.npy").write_text("1, 2, 3, 4, 5, 6")
    assert message in refusal("run", *DIGITS, *flags)


def test_expect_sets_the_exit_status():
    firnc("run", *NETWORK, "--interpret", "--out_dir=.")
    assert firnc("run", *NETWORK, "--expect=.", "--threads=3").count(": ok") == 2
    wrong = np.load("result1.npy")
    wrong[2, 1, 0, 7] += 0.01
    np.save("wrong.npy", wrong)
    assert "at [2, 1, 0, 7]" in refusal("run", *NETWORK, "--expect=result1=wrong.npy")
    firnc("run", *NETWORK, "--expect=result1=wrong.npy", "--atol=0.02")


def kernels(model):
    return json.loads(firnc("kernels", *model, "--json"))


def test_kernels_are_described():
    listed = kernels(NETWORK)
    assert len({kernel["name"] for kernel in listed}) == len(listed)
    assert {"block/first", "block/second", "softmax"} <= {n for k in listed for n in k["nodes"]}
    assert sum(kernel["flops"] for kernel in listed) > 2 * 3 * 29 * 31 * 37 * 37
    assert [line.split()[0] for line in firnc("kernels", *NETWORK).splitlines()[1:]] == [
        k["name"] for k in listed
    ]
    assert listed[0]["name"] in refusal(
        "extract", *NETWORK, f"--kernel={listed[0]['name']}x", "--out_dir=."
    )


def test_every_extracted_kernel_runs_alone():
    firnc("run", *NETWORK, "--seed=3", "--out_dir=whole")
    made = []
    for name in (kernel["name"] for kernel in kernels(NETWORK)):
        firnc("extract", *NETWORK, "--seed=3", f"--kernel={name}", f"--out_dir={name}")
        for level in ["hlo", "loops", "ll"]:
            firnc("run", f"{name}/kernel.{level}", f"--arg={name}", f"--expect={name}")
        made += map(np.load, Path(name).glob("result*.npy"))
    for result in map(np.load, Path("whole").iterdir()):
        assert any(
            x.size == result.size and np.allclose(x.ravel(), result.ravel(), atol=1e-4)
            for x in made
        )


def test_a_kernel_on_arrays_by_columns_is_extracted_with_plain_ones():
    how = "lhs_contracting_dims={1}, rhs_contracting_dims={0}"
    lines = ["h0 = f32[70,3] parameter(0)", "w = f32[3,3] parameter(1)"]
    for i in range(3):
        lines += [f"d{i} = f32[70,3] dot(h{i}, w), {how}", f"h{i + 1} = f32[70,3] tanh(d{i})"]
    model = hlo(*lines)
    middle = kernels(model)[1]
    assert "[3,70/3]" in middle["schedule"]
    firnc("extract", *model, f"--kernel={middle['name']}", "--out_dir=.")
    firnc("run", "kernel.hlo", "--interpret", "--arg=.", "--expect=.")
    firnc("run", "kernel.loops", "--arg=.", "--expect=.")


def test_complex_arrays_survive_becoming_pairs():
    model = hlo("z = c64[3] parameter(0)", "square = c64[3] multiply(z, z)")
    np.save("arg0.npy", np.complex64([1j, 2, 1 + 1j]))
    np.save("result0.npy", np.complex64([-1, 4, 2j]))
    firnc("run", *model, "--arg=.", "--expect=.", "--xla_dump_to=dump")
    firnc("run", "dump/module_0000.test.cpu_after_optimizations.txt", "--arg=.", "--expect=.")
    firnc("verify", *model)


def test_verify_catches_a_broken_kernel():
    assert firnc("verify", *NETWORK).count(" ok\n") == len(kernels(NETWORK)) + 2
    broken = next(kernel["name"] for kernel in kernels(NETWORK) if "block/relu" in kernel["nodes"])
    said = refusal("verify", *NETWORK, "--add_pass=bug:lower:sed s/maximum/minimum/")
    assert f"kernel `{broken}` is the first that is out of bounds" in said


def test_verify_names_the_pass_that_changes_the_results():
    model = hlo("x = f32[9] parameter(0)", "e = f32[9] exponential(x)", "y = f32[9] add(e, x)")
    said = refusal("verify", *model, "--add_pass=bug:layout:sed s/exponential(/tanh(/")
    assert "pass `bug` puts the results out of bounds" in said


def test_verify_does_not_blame_passes_for_a_model_that_rounding_upsets():
    Path("chaos.hlo").write_text("""HloModule chaos
        more { s = (f32[64], s32[]) parameter(0)
               i = s32[] get-tuple-element(s), index=1
               end = s32[] constant(16)
               ROOT p = pred[] compare(i, end), direction=LT }
        step { s = (f32[64], s32[]) parameter(0)
               x = f32[64] get-tuple-element(s), index=0
               i = s32[] get-tuple-element(s), index=1
               c = f32[] constant(2.3)
               scale = f32[64] broadcast(c), dimensions={}
               once = f32[64] multiply(x, scale)
               twice = f32[64] multiply(once, scale)
               y = f32[64] sine(twice)
               one = s32[] constant(1)
               j = s32[] add(i, one)
               ROOT t = (f32[64], s32[]) tuple(y, j) }
        ENTRY main { x = f32[64] parameter(0)
               i = s32[] constant(0)
               s = (f32[64], s32[]) tuple(x, i)
               ROOT w = (f32[64], s32[]) while(s), condition=more, body=step }""")
    said = firnc("verify", "chaos.hlo")
    assert re.search(r"\(passes\).* not checked: .* but not in f64", said)


def test_verify_takes_a_model_that_needs_its_passes():
    model = hlo("x = f32[9] parameter(0)", 'y = f32[9] custom-call(x), custom_call_target="Foo"')
    said = firnc(
        "verify", *model, "--add_pass=expand:import:sed 's/custom-call(\\([^)]*\\)).*/negate(\\1)/'"
    )
    assert re.search(r"\(passes\).* not checked: without them: .*`Foo`", said)


def test_verify_sees_every_trip_of_a_loop():
    Path("loop.hlo").write_text("""HloModule loop
        more { s = (s32[]) parameter(0)
               i = s32[] get-tuple-element(s), index=0
               end = s32[] constant(9)
               ROOT p = pred[] compare(i, end), direction=LT }
        step { s = (s32[]) parameter(0)
               i = s32[] get-tuple-element(s), index=0
               one = s32[] constant(1)
               mixed = s32[] or(i, one)
               j = s32[] add(mixed, one)
               ROOT t = (s32[]) tuple(j) }
        ENTRY main { i = s32[] parameter(0)
               s = (s32[]) tuple(i)
               ROOT w = (s32[]) while(s), condition=more, body=step }""")
    np.save("arg0.npy", np.int32(0))
    assert re.search(r" 6 .* ok\n.* 5 .* ok\n", firnc("verify", "loop.hlo", "--arg=."))
    # Both give 1 for 0, but then 2 | 1 is 3.
    bug = "--add_pass=bug:lower:sed 's/= or /= maximum /'"
    assert "in its run 2, " in refusal("verify", "loop.hlo", "--arg=.", bug)


def test_bench_and_profile():
    times = json.loads(firnc("bench", *NETWORK, "--seconds=0.1", "--threads=2", "--json"))
    assert 0 < times["min"] <= times["p50"] <= times["p90"] <= times["p99"] <= times["max"]
    assert "p99" in firnc("bench", *DIGITS, "--seconds=0.01")

    rows = json.loads(firnc("profile", *NETWORK, "--seconds=0.1", "--json"))
    assert [row["name"] for row in rows] == [kernel["name"] for kernel in kernels(NETWORK)]
    assert all(row["seconds"] > 0 and row["roofline"] >= 0 for row in rows)
    assert {1, 5} <= {row["calls"] for row in rows}
    assert "GFLOP/s" in firnc("profile", *DIGITS, "--seconds=0.01", "--sort")


def test_progress_shows_on_a_terminal():
    ours, theirs = pty.openpty()
    command = [FIRNC, "verify", *NETWORK]
    environment = {**os.environ, "TERM": "xterm"}
    subprocess.run(command, stderr=theirs, stdout=subprocess.DEVNULL, env=environment, check=True)
    os.set_blocking(ours, False)
    assert b"reading the model" in os.read(ours, 4096)
