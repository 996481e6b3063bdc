"""--custom_kernel, in every language and for every kind of target."""

import re
from pathlib import Path

import numpy as np
import pytest

from authoring import kernels, program, results, write
from driving import DIGITS, ROOT, compile_model, firnc, hlo, only, refusal, run

EXAMPLE = ROOT / "examples/clear_row"
CLEAR = [EXAMPLE / "graph.pbtxt"]
MATRIX = np.arange(1, 19, dtype=np.float32).reshape(3, 6)
SHAPES = "(f32[3,6], s32[]) -> f32[3,6]"

NEGATE_LL = """
; firnc: negate(f32[1,10]) -> f32[1,10]
define void @negate(ptr %out, ptr %in) {
  %x = load ptr, ptr %in
  %v = load <10 x float>, ptr %x, align 4
  %y = fneg <10 x float> %v
  store <10 x float> %y, ptr %out, align 4
  ret void
}
"""

# A helper, a constant, two results and threads.
SUM_AND_SCALE = """
const @factor: f32[] = 3
func @scale(%x: in f32[8], %y: out f32[8]) {
  %k = load @factor[]
  %v: f32x8 = load %x[0]
  %scaled = multiply %v, %k
  store %y[0], %scaled
}
func @main(%a: in f32[4,8], %sum: out f32[4,8], %b: in f32[4,8], %scaled: out f32[4,8]) {
  parallel %begin, %end in 4 {
    for %i = %begin to %end {
      %x: f32x8 = load %a[%i, 0]
      %y: f32x8 = load %b[%i, 0]
      %z = add %x, %y
      store %sum[%i, 0], %z
      %from: f32[8] = view %a[%i, 0]
      %to: f32[8] = view %scaled[%i, 0]
      call @scale(%from, %to)
    }
  }
}
"""


def clear_row(language):
    return f"--custom_kernel=clear_row={EXAMPLE}/clear_row.{language}"


def calling(*operands):
    """A module that calls `clear_row` on parameters of these shapes."""
    lines = [f"p{index} = {shape} parameter({index})" for index, shape in enumerate(operands)]
    names = ", ".join(f"p{index}" for index in range(len(operands)))
    return hlo(*lines, f'y = f32[3,6] custom-call({names}), custom_call_target="clear_row"')


@pytest.mark.parametrize("language", ["hlo", "loops", "c"])
def test_every_subcommand_takes_a_kernel(language):
    [roots] = results(CLEAR, [MATRIX, np.int32(2)], clear_row(language))
    np.testing.assert_array_equal(roots, MATRIX * [[1], [1], [0]])
    assert re.search(r"\(whole model\).* ok", firnc("verify", *CLEAR, clear_row(language)))
    assert "p50" in firnc("bench", *CLEAR, clear_row(language), "--seconds=0")


def test_hlo_fuses_with_its_neighbours():
    [kernel] = kernels(CLEAR, clear_row("hlo"))
    assert set(kernel["nodes"]) == {"squared", "call", "roots"}


def test_loop_ir_runs_on_the_operands_own_buffers_and_on_threads():
    model = hlo(
        "x = f32[32] parameter(0)",
        "m = f32[4,8] reshape(x)",
        'y = (f32[4,8], f32[4,8]) custom-call(m, m), custom_call_target="any/name"',
    )
    kernel = f"--custom_kernel=any/name={write('k.loops', SUM_AND_SCALE)}"
    x = np.arange(32, dtype=np.float32)
    total, scaled = results(model, [x], kernel, "--threads=2", "--xla_dump_to=dump")
    np.testing.assert_array_equal([total.ravel(), scaled.ravel()], [2 * x, 3 * x])

    lowered = only("dump/*lowered.loops")
    assert not re.search("custom-call|copy", lowered.read_text())
    np.testing.assert_array_equal(results([lowered], [x])[1], scaled)
    optimized = only("dump/*after_optimizations.txt")
    np.testing.assert_array_equal(results([optimized], [x], kernel)[1], scaled)
    compile_model(model, kernel)
    header = Path("model.h").read_text()
    assert "_MAX_WORKERS 4\n" in header and "_SCRATCH_BYTES 0\n" in header


@pytest.mark.parametrize("target", ["Softmax", "probabilities"])
def test_llvm_ir_stands_for_an_op_type_or_a_node(target):
    image = [np.ones((1, 5, 3), np.float32)]
    [logits] = results([DIGITS[0], "--feed=image:1x5x3", "--fetch=output/add"], image)
    [negated] = results(DIGITS, image, f"--custom_kernel={target}={write('k.ll', NEGATE_LL)}")
    np.testing.assert_array_equal(negated, -logits)


def test_bitcode_is_declared_by_a_flag():
    run("clang-22", "-O1", "-c", "-emit-llvm", EXAMPLE / "clear_row.c", "-o", "k.bc")
    kernel = "--custom_kernel=call=k.bc"
    assert "k.bc exports no function `call`" in refusal("run", *CLEAR, kernel)
    declaration = f"--declare_kernel=call=clear_row{SHAPES}"
    [roots] = results(CLEAR, [MATRIX, np.int32(0)], kernel, declaration)
    np.testing.assert_array_equal(roots, MATRIX * [[0], [1], [1]])


def test_c_gets_opaque_data_keeps_effects_in_order_and_can_fail():
    source = """
        #include <stddef.h>
        #include <stdio.h>
        void XlaCustomCallStatusSetFailure(void *status, const char *message, size_t length);
        void say(void *out, const void **in, const char *opaque, size_t length, void *status) {
          printf("%.*s ", (int)length, opaque);
          if (*(const float *)in[0] < 0) XlaCustomCallStatusSetFailure(status, "negative", 8);
        }"""
    call = (
        '{0} = f32[] custom-call(x), custom_call_target="say", backend_config="{0}", '
        "custom_call_has_side_effect=true, api_version=API_VERSION_STATUS_RETURNING_UNIFIED"
    )
    model = hlo("x = f32[] parameter(0)", *map(call.format, ["one", "two"]), "y = f32[] negate(x)")
    compile_model(model, f"--custom_kernel=say={write('say.c', source)}")
    assert "void say(" not in Path("model.h").read_text()
    said = program("""
        #include "model.h"
        int main() {
          Model model;
          for (float x : {1.f, -1.f}) {
            model.arg0() = x;
            std::puts(model.Run() ? "ok" : model.error_msg().c_str());
          }
        }""")
    assert said == "one two ok\none negative\n"


def test_kernels_in_loops_and_in_other_kernels():
    model = """HloModule m
        more { s = (s32[], f32[3,6]) parameter(0)
               i = s32[] get-tuple-element(s), index=0
               n = s32[] constant(2)
               ROOT p = pred[] compare(i, n), direction=LT }
        step { s = (s32[], f32[3,6]) parameter(0)
               i = s32[] get-tuple-element(s), index=0
               x = f32[3,6] get-tuple-element(s), index=1
               one = s32[] constant(1)
               j = s32[] add(i, one)
               y = f32[3,6] custom-call(x, i), custom_call_target="outer"
               ROOT t = (s32[], f32[3,6]) tuple(j, y) }
        ENTRY main { x = f32[3,6] parameter(0)
               zero = s32[] constant(0)
               s = (s32[], f32[3,6]) tuple(zero, x)
               w = (s32[], f32[3,6]) while(s), condition=more, body=step
               ROOT y = f32[3,6] get-tuple-element(w), index=1 }"""
    [outer] = calling("f32[3,6]", "s32[]")
    flags = [f"--custom_kernel=outer={outer}", clear_row("loops")]
    [cleared] = results([write("loop.hlo", model)], [MATRIX], *flags)
    np.testing.assert_array_equal(cleared, MATRIX * [[0], [0], [1]])
    assert "calls itself" in refusal("run", outer, f"--custom_kernel=clear_row={outer}")


def test_c_is_cross_compiled():
    flags = [clear_row("c"), "--target_triple=aarch64-linux-gnu"]
    compile_model(CLEAR, *flags, name="clear", cpp_class="Clear")
    run("aarch64-linux-gnu-g++", "-static", "-I.", EXAMPLE / "main.cc", "clear.o", "-o", "clear")
    assert run("qemu-aarch64", "./clear", "2").split() == [*map(str, range(1, 13)), *"000000"]


@pytest.mark.parametrize(
    "triple",
    [
        "thumbv7em-none-eabihf",
        "riscv64-linux-gnu",
        "wasm32-unknown-unknown",
        "x86_64-pc-windows-msvc",
        "arm64-apple-macos",
    ],
)
def test_c_compiles_for_other_targets(triple):
    compile_model(CLEAR, clear_row("c"), f"--target_triple={triple}")
    assert "clear_row" not in run("llvm-nm-22", "--extern-only", "model.o")


@pytest.mark.parametrize("language", ["hlo", "loops", "c"])
@pytest.mark.parametrize(
    ("operands", "cause"),
    [
        (["f32[3,6]", "f32[]"], "argument 1 is f32[], not s32[]"),
        (["f32[6,3]", "s32[]"], "argument 0 is f32[6,3], not f32[3,6]"),
        (["f32[3,6]", "s32[]", "f32[3,6]"], "do not pass that as an argument"),
    ],
)
def test_a_mismatch_shows_both_signatures(language, operands, cause):
    said = refusal("run", *calling(*operands), clear_row(language))
    assert "the call of `clear_row`" in said and f"clear_row.{language}" in said and cause in said
    assert f"the call:   ({', '.join(operands)}) -> f32[3,6]\n  the kernel: {SHAPES}\n" in said


@pytest.mark.parametrize(
    ("name", "old", "new", "expected"),
    [
        ("hlo", "select(", "choose(", r"k.hlo:12:\d+: .*\n.*choose\(hit"),
        ("loops", "to 3", "to 4", r"k.loops:5:5: .*\n.*load %x\[%i, 0\]"),
        ("c", "in[0];", "in[0]", r"k.c:7:\d+: error: .*\n.*const float \*x"),
        ("c", "s32[]", "int[]", r"k.c:2:31: `int` is not .*\n.*// firnc: clear_row"),
        ("c", "void *out,", "int extra, void *out,", "`clear_row` has 3 parameters"),
        ("c", "void clear_row", "void clear_rows", "did you mean `clear_rows`"),
    ],
)
def test_a_fault_in_a_file_is_pointed_at(name, old, new, expected):
    file = write(f"k.{name}", (EXAMPLE / f"clear_row.{name}").read_text().replace(old, new))
    assert re.search(expected, refusal("run", *CLEAR, f"--custom_kernel=clear_row={file}"))


def test_a_file_from_windows_is_the_same_kernel():
    compile_model(CLEAR, clear_row("c"), name="clean")
    declaration_first = (EXAMPLE / "clear_row.c").read_text().split("\n", 1)[1]
    write("clear_row.c", "\ufeff" + declaration_first.replace("\n", "\r\n"))
    compile_model(CLEAR, "--custom_kernel=clear_row=clear_row.c")
    assert Path("model.o").read_bytes() == Path("clean.o").read_bytes()


def test_misuse_of_the_flags():
    typo = clear_row("hlo").replace("=clear_row=", "=claer_row=")
    assert "did you mean `clear_row`" in refusal("run", *CLEAR, typo)
    assert "two kernels" in refusal("run", *CLEAR, clear_row("hlo"), clear_row("c"))
    assert "--custom_kernel=clear_row=FILE" in refusal("run", *CLEAR)
    assert "a kernel is a .hlo" in refusal("run", *CLEAR, clear_row("py"))
    own = f"--custom_kernel=Softmax={write('k.ll', NEGATE_LL)}"
    assert "it is an input" in refusal("compile", *DIGITS, own, "--out_llvm_ir=k.ll")
    undeclared = write("k.c", "void Softmax(void *out, const void **in) {}")
    said = refusal("run", *DIGITS, f"--custom_kernel=Softmax={undeclared}")
    assert "probabilities" in said and "does not say what its results are" in said
