"""The caller's floating-point modes are left as found, whatever they are."""

import re
from pathlib import Path

import pytest

from driving import compile_model, hlo

# Rounding and conversion are what a CPU without the instruction could do by changing a mode.
TYPES = ["f16", "bf16", "f32", "f64"]
FUNCTIONS = ["floor", "ceil", "round-nearest-even", "sine", "exponential", "logistic"]
TARGETS = {
    "x86_64-linux-gnu": r"ldmxcsr|fldcw|fldenv|xrstor",
    "aarch64-linux-gnu": r"msr\s+fpcr",
    "armv7-linux-gnueabihf": r"vmsr\s+fpscr",
}


@pytest.mark.parametrize(("triple", "setter"), TARGETS.items(), ids=TARGETS)
def test_no_instruction_sets_a_mode(triple, setter):
    lines, results = [], {}
    for n, element in enumerate(TYPES):
        lines.append(f"x{n} = {element}[19] parameter({n})")
        steps = [(element, name) for name in FUNCTIONS]
        for to, name in [*steps, *((to, "convert") for to in [*TYPES, "s32", "s64", "u64"])]:
            results[result := f"y{len(results)}"] = f"{to}[19]"
            lines.append(f"{result} = {to}[19] {name}(x{n})")
    root = f"all = ({', '.join(results.values())}) tuple({', '.join(results)})"
    compile_model(hlo(*lines, root), f"--target_triple={triple}", "--out_assembly=model.s")
    assert not re.search(setter, Path("model.s").read_text(), re.IGNORECASE)
