"""What is checked by looking at the code, or by running it where it must refuse."""

import re
from pathlib import Path

import numpy as np
import pytest

from boards import Case, build, check, x86
from driving import DIGITS, NETWORK, compile_model, hlo, run, start

UNSUPPORTED_CPU = 1


@pytest.fixture
def digits():
    return Case.interpreted(DIGITS, np.linspace(0, 1, 15, dtype="f4").reshape(1, 5, 3))


@pytest.mark.parametrize(
    ("cpu", "compiled_for"),
    [
        ("qemu64", "nehalem"),
        ("Nehalem", "haswell,znver4"),
        ("Haswell", "x86-64-v4"),
        # The CPU has AVX2, but its operating system cannot save the registers.
        ("Haswell,-xsave", "haswell"),
    ],
)
def test_a_lesser_cpu_gets_an_error(digits, cpu, compiled_for):
    command = build(x86(cpu, f"--target_cpu={compiled_for}"), digits)
    assert start(*command).returncode == UNSUPPORTED_CPU


def test_a_named_cpu_gives_the_same_bits_on_any_machine(digits):
    outputs = set()
    for cpu in ["Nehalem", "Haswell", "EPYC"]:
        check(x86(cpu, "--target_cpu=nehalem"), digits)
        outputs.add(Path("results.bin").read_bytes())
    run("./program")
    assert outputs == {Path("results.bin").read_bytes()}


@pytest.mark.parametrize(
    ("triple", "kind"),
    [
        ("x86_64-apple-macos11", "mach-o 64-bit x86-64"),
        ("arm64-apple-macos11", "mach-o arm64"),
        ("arm64-apple-ios14", "mach-o arm64"),
    ],
)
def test_mach_o_links(triple, kind):
    compile_model(NETWORK, f"--target_triple={triple}", "--entry_point=model")
    architecture, _, system = triple.split("-")
    system, version = re.fullmatch(r"([a-z]+)(\d+)", system).groups()
    platform = ["-arch", architecture, "-platform_version", system, version, version]
    from_system = ["-U", "_memcpy", "-U", "dyld_stub_binder"]
    run("ld64.lld-22", *platform, *from_system, "-dylib", "model.o", "-o", "model.dylib")
    assert kind in run("llvm-objdump-22", "-h", "model.dylib")
    exports = run("llvm-nm-22", "-gUj", "model.dylib").split()
    assert exports == ["_model", "_model_description"]


CONTRACTIONS = {
    "matmul": [
        "x = f32[128,256] parameter(0)",
        "w = f32[256,256] parameter(1)",
        "y = f32[128,256] dot(x, w), lhs_contracting_dims={1}, rhs_contracting_dims={0}",
    ],
    "convolution": [
        "x = f32[1,58,58,64] parameter(0)",
        "w = f32[3,3,64,128] parameter(1)",
        "y = f32[1,28,28,128] convolution(x, w), window={size=3x3 stride=2x2},"
        " dim_labels=b01f_01io->b01f",
    ],
}


def inner_loops(assembly):
    """The loops of one basic block."""
    blocks = re.split(r"^(\.LBB\w+):.*\n", assembly, flags=re.MULTILINE)[1:]
    return [
        text[: branch.end()]
        for label, text in zip(blocks[::2], blocks[1::2], strict=True)
        if (branch := re.search(rf"{re.escape(label)}\n", text))
    ]


def busiest_loop(assembly):
    return max(inner_loops(assembly), key=lambda loop: loop.count("fmla"))


def cycles(cpu, lines):
    command = ["llvm-mca-22", "-mtriple=aarch64", f"-mcpu={cpu}", "-iterations=200"]
    return int(re.search(r"Total Cycles: +(\d+)", run(*command, input="\n".join(lines)))[1])


@pytest.mark.parametrize("name", CONTRACTIONS)
@pytest.mark.parametrize("cpu", ["cortex-a76", "neoverse-v1"])
def test_neon_inner_loops_keep_the_multipliers_busy(name, cpu):
    target = ["--target_triple=aarch64-linux-gnu", f"--target_cpu={cpu}"]
    compile_model(hlo(*CONTRACTIONS[name]), *target, "--out_assembly=model.s")
    loop = busiest_loop(Path("model.s").read_text())
    assert not re.search(r"Spill|Reload|\[sp\b", loop), loop
    # As many multiplications with nothing else, and none waiting on another.
    ideal = [f"fmla v{n % 30}.4s, v30.4s, v31.4s" for n in range(loop.count("fmla"))]
    share = cycles(cpu, ideal) / cycles(cpu, loop.splitlines())
    print(f"{name} on {cpu}: {share:.0%}")
    assert share >= 0.85, loop


def test_a_long_window_keeps_its_sums_in_registers():
    model = hlo(
        "x = f32[1,2000,1] parameter(0)",
        "w = f32[64,1,32] parameter(1)",
        "y = f32[1,969,32] convolution(x, w), window={size=64 stride=2}, dim_labels=b0f_0io->b0f",
    )
    target = ["--target_triple=x86_64-linux-gnu", "--target_cpu=znver3"]
    compile_model(model, *target, "--out_assembly=model.s")
    loop = max(inner_loops(Path("model.s").read_text()), key=lambda loop: loop.count("vfmadd"))
    assert not re.search(r"Spill|Reload", loop), loop


def dense_layer(element, rows, steps, columns):
    weights = np.random.default_rng(0).normal(size=(steps, columns)).round(3)
    text = str(weights.tolist()).replace("[", "{").replace("]", "}")
    return hlo(
        f"x = {element}[{rows},{steps}] parameter(0)",
        f"w = {element}[{steps},{columns}] constant({text})",
        f"d = {element}[{rows},{columns}] dot(x, w),"
        " lhs_contracting_dims={1}, rhs_contracting_dims={0}",
        f"y = {element}[{rows},{columns}] tanh(d)",
    )


@pytest.mark.parametrize(
    ("cpu", "layer"),
    [
        ("znver5", ("f64", 32, 128, 128)),
        ("znver5", ("f32", 49, 192, 192)),
        ("znver3", ("f32", 48, 256, 256)),
        ("haswell", ("f32", 56, 101, 8)),
    ],
)
def test_products_keep_their_sums_in_registers(cpu, layer):
    compile_model(dense_layer(*layer), f"--target_cpu={cpu}", "--out_assembly=model.s")
    loops = inner_loops(Path("model.s").read_text())
    products = [loop for loop in loops if loop.count("vfmadd") >= 16 and "vdiv" not in loop]
    assert products
    assert not any("%rsp" in loop for loop in products)


def test_the_default_object_has_extra_versions_only_if_they_differ():
    def versions(model):
        compile_model(model)
        return set(re.findall(r"(\w+)\.main\.\.run", run("nm", "model.o")))

    usual = {"x86_64", "x86_64_v3", "x86_64_v4"}
    assert versions(dense_layer("f32", 1, 16, 16)) == usual
    assert versions(dense_layer("f32", 49, 96, 96)) == usual | {"znver5"}
    assert versions(dense_layer("f32", 48, 256, 256)) == usual | {"znver5", "znver3"}
    product_of_bytes = hlo(
        "x = s8[16,64] parameter(0)",
        "a = s32[16,64] convert(x)",
        "y = s8[64,16] parameter(1)",
        "b = s32[64,16] convert(y)",
        "d = s32[16,16] dot(a, b), lhs_contracting_dims={1}, rhs_contracting_dims={0}",
    )
    assert versions(product_of_bytes) == usual | {"cascadelake"}


def test_avx2_keeps_an_old_value_without_a_masked_store():
    Path("model.hlo").write_text(
        """HloModule test
        add { a = f32[] parameter(0)  b = f32[] parameter(1)  ROOT r = f32[] add(a, b) }
        ENTRY main {
          x = f32[64,64] parameter(0)
          i = s32[64,1] parameter(1)
          u = f32[64,64] parameter(2)
          ROOT y = f32[64,64] scatter(x, i, u), update_window_dims={1}, inserted_window_dims={0},
            scatter_dims_to_operand_dims={0}, index_vector_dim=1, to_apply=add
        }"""
    )
    compile_model(["model.hlo"], "--target_cpu=x86-64-v3", "--out_assembly=model.s")
    assembly = Path("model.s").read_text()
    assert "vaddps" in assembly
    assert "maskmov" not in assembly
