"""--replace_kernel, --schedule and `firnc tune`."""

import re
from pathlib import Path

import numpy as np
import pytest

from authoring import kernels, program, results, write
from driving import MODELS, NETWORK, compile_model, firnc, hlo, only, refusal, run

SHARED_BUFFERS = [MODELS / "shared_buffers.hlo"]
X = np.linspace(-1, 1, 48 * 64, dtype=np.float32).reshape(48, 64)


def two_products():
    dims = "lhs_contracting_dims={1}, rhs_contracting_dims={0}"
    return hlo(
        "x = f32[48,64] parameter(0)",
        "t = f32[64,48] parameter(1)",
        f'p = f32[48,48] dot(x, t), {dims}, metadata={{op_name="first"}}',
        "n = f32[48,48] negate(p)",
        f'y = f32[64,64] dot(t, x), {dims}, metadata={{op_name="second"}}',
        "both = (f32[48,48], f32[64,64]) tuple(n, y)",
    )


@pytest.mark.parametrize(
    ("level", "old", "new"),
    [("hlo", "negate(", "abs("), ("loops", "negate ", "abs "), ("ll", "fneg ", "freeze ")],
)
def test_an_edited_kernel_goes_back(level, old, new):
    model, x = two_products(), np.abs(X)
    firnc("extract", *model, "--kernel=dot_first", "--out_dir=k")
    file = Path(f"k/kernel.{level}")
    assert old in file.read_text()
    file.write_text(file.read_text().replace(old, new))
    y, _ = results(model, [x, x.T.copy()], f"--replace_kernel=dot_first={file}")
    np.testing.assert_allclose(y, x @ x.T, rtol=1e-5)
    said = refusal("verify", *model, f"--replace_kernel=dot_first={file}")
    assert "kernel `dot_first` is the first that is out of bounds" in said


def extract_all(model, level):
    """The flags that put every kernel back."""
    flags = []
    for name in [kernel["name"] for kernel in kernels(model)]:
        firnc("extract", *model, f"--kernel={name}", f"--out_dir={name}")
        firnc("run", f"{name}/kernel.{level}", f"--arg={name}", f"--expect={name}")
        flags.append(f"--replace_kernel={name}={name}/kernel.{level}")
    return flags


@pytest.mark.parametrize("level", ["hlo", "loops", "ll"])
@pytest.mark.parametrize("model", [NETWORK, SHARED_BUFFERS], ids=["network", "shared"])
def test_all_kernels_can_be_replaced_at_once(model, level):
    firnc("run", *model, "--out_dir=expected")
    flags = extract_all(model, level)
    firnc("run", *model, *flags, "--expect=expected", "--threads=2")
    assert firnc("verify", *model, *flags).count("(replaced)") == len(flags)


@pytest.mark.parametrize("model", [NETWORK, SHARED_BUFFERS], ids=["network", "shared"])
@pytest.mark.parametrize("target", ["--target_cpu=native", "--target_triple=aarch64-linux-gnu"])
def test_loop_ir_that_goes_back_is_the_same_machine_code(model, target):
    def code(*flags):
        compile_model(model, target, *flags)
        run("llvm-objcopy-22", "--dump-section=.text=code", "model.o")
        return Path("code").read_bytes()

    assert code(*extract_all([*model, target], "loops")) == code()


def test_an_edited_entry_is_not_skipped():
    model, x = two_products(), np.abs(X)
    firnc("extract", *model, "--kernel=dot_first", "--out_dir=k")
    file = Path("k/kernel.loops")
    file.write_text(file.read_text().removesuffix("}\n") + "  store %2[0], 7.0\n}\n")
    y, _ = results(model, [x, x.T.copy()], f"--replace_kernel=dot_first={file}")
    assert y[0, 0] == 7 and (y.flat[1:] < 0).all()


def test_edited_weights_go_back():
    model = hlo(
        "x = f32[4] parameter(0)", "w = f32[4] constant({1, 2, 3, 4})", "y = f32[4] multiply(x, w)"
    )
    [flag] = extract_all(model, "loops")
    file = only("*/kernel.loops")
    file.write_text(file.read_text().replace("4.0}", "9.0}"))
    assert results(model, [np.ones(4, "f4")], flag)[0].tolist() == [1, 2, 3, 9]


def test_llvm_ir_runs_on_the_threads_of_the_model():
    flags = ["--target_cpu=native", "--entry_point=model", *extract_all(NETWORK, "ll")]
    compile_model(NETWORK, *flags)
    source = """#include <cstdio>
        #include "model.h"
        alignas(64) char scratch[model_SCRATCH_BYTES];
        float image[3 * 29 * 31 * 37], mixer[37 * 37], softmax[3 * 37], sum[3 * 29 * 31 * 37];
        size_t most = 0;
        void share(void *, firnc_task task, void *context, size_t count) {
          most = count > most ? count : most;
          task(context, 0, count, 0);
        }
        int main() {
          const void *arguments[] = {image, mixer};
          void *results[] = {softmax, sum};
          const firnc_executor executor = {share, nullptr};
          model(arguments, results, scratch, &executor);
          std::printf("%d", most > 1 && most == model_MAX_WORKERS);
        }"""
    assert program(source) == "1"


def test_a_replacement_must_fit():
    model = two_products()
    other = write("k.loops", "func @k(%x: in f32[2], %y: out f32[2]) { copy %y[0], %x[0], 2 }")
    said = refusal("run", *model, f"--replace_kernel=dot_first={other}")
    assert "`dot_first`" in said and "the kernel: (f32[2]) -> f32[2]" in said
    firnc("extract", *model, "--kernel=dot_second", "--out_dir=k")
    said = refusal("run", *model, "--replace_kernel=dot_first=k/kernel.loops")
    assert 'computes other nodes than `dot_first`, which has ["first"]' in said
    assert "did you mean `dot_first`" in refusal(
        "run", *model, f"--replace_kernel=dot_frst={other}"
    )


def test_what_is_printed_is_a_schedule_that_changes_nothing():
    lines = [f"{kernel['name']}: {kernel['schedule']}\n" for kernel in kernels(NETWORK)]
    compile_model(NETWORK, "--target_cpu=native", name="plain")
    compile_model(NETWORK, "--target_cpu=native", f"--schedule={write('s', ''.join(lines))}")
    assert Path("model.o").read_bytes() == Path("plain.o").read_bytes()


def test_a_schedule_is_followed_by_every_subcommand():
    model, line = two_products(), "threads=on [48,48/64] vectors=b:1x4 rows=a:5 order=ba"
    schedule = f"--schedule={write('s', f'dot_first: {line}  # Slow.')}"
    assert kernels(model, schedule)[0]["schedule"] == line
    y, _ = results(model, [X, X.T.copy()], schedule, "--threads=2")
    np.testing.assert_allclose(y, -X @ X.T, atol=1e-4)
    assert re.search(r"\(whole model\).* ok", firnc("verify", *model, schedule))
    firnc("extract", *model, schedule, "--kernel=dot_second", "--out_dir=k")
    compile_model(model, schedule)


def test_an_impossible_schedule_says_why():
    schedule = write("s", "\ndot_first: [48,48/64] vectors=b:12x4 rows=a:48")
    said = refusal("kernels", *two_products(), f"--schedule={schedule}")
    assert "s:2: `dot_first`: the tile needs 576 registers" in said


def test_tuning_writes_a_schedule_that_gives_the_same_results():
    said = firnc("tune", *NETWORK, "--seconds=5", "--threads=2", "--out=tuned")
    assert re.search(r"after (1 trial|\d+ trials), tuned makes the model", said)
    assert Path("tuned").read_text().startswith("# Tuned with --target_cpu=")
    firnc("run", *NETWORK, "--out_dir=expected")
    firnc("run", *NETWORK, "--schedule=tuned", "--expect=expected", "--threads=2")
