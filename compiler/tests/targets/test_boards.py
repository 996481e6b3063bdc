"""Generated code gives the right numbers on other CPUs and systems.

`make test` runs older x86-64 CPUs and AArch64. `make test-targets` sets FIRNC_ALL_TARGETS, which
adds the rest, and checks whole folders of models on AArch64 and old x86-64 with --case.
"""

import wave

import numpy as np

from boards import MICROCONTROLLER, Case, check
from driving import NETWORK, hlo

UNARY = [
    *["floor", "ceil", "round-nearest-even", "sqrt", "rsqrt", "exponential", "log", "logistic"],
    *["exponential-minus-one", "log-plus-one", "tanh", "erf", "sine", "cosine", "tan"],
]
BINARY = ["maximum", "minimum", "remainder", "power", "atan2"]


def test_network(board):
    generator = np.random.default_rng(0)
    arguments = [
        generator.normal(0, 0.2, dims).astype("f4") for dims in [(3, 29, 31, 37), (37, 37)]
    ]
    check(board, Case.interpreted(NETWORK, *arguments))


def test_trained_keyword_spotter(board):
    with wave.open(str(MICROCONTROLLER / "yes.wav")) as clip:
        audio = np.frombuffer(clip.readframes(8000), np.int16)[None]
    case = Case.interpreted([MICROCONTROLLER / "keywords.pb", "--fetch=scores"], audio)
    assert case.arrays("result")[0].argmax() == 0
    check(board, case)


def test_arithmetic(board):
    floats = np.array([0, -0.3, 0.5, 1, -2.5, 3.75, 7, -9, np.inf, -np.inf, np.nan])
    integers = np.array([0, 1, -1, 7, -7, 2**31 - 1, -(2**31), 3, -1, 100, 0])
    count = len(floats)
    lines, results, arguments = [], [], []

    def add(kind, text):
        results.append((f"{kind}[{count}]", f"r{len(results)}"))
        lines.append(f"{results[-1][1]} = {results[-1][0]} {text}")

    for kind, values in [("f32", floats), ("f64", floats), ("s32", integers), ("s64", integers)]:
        x, y = f"x_{kind}", f"y_{kind}"
        for name, shift in [(x, 0), (y, -2)]:
            lines.append(f"{name} = {kind}[{count}] parameter({len(arguments)})")
            dtype = f"{kind[0].replace('s', 'i')}{int(kind[1:]) // 8}"
            arguments.append(np.roll(values, shift).astype(dtype))
        for op in UNARY if values is floats else ["abs", "popcnt", "count-leading-zeros"]:
            add(kind, f"{op}({x})")
        for op in BINARY if values is floats else ["divide", "remainder", "shift-left"]:
            add(kind, f"{op}({x}, {y})")
        # QEMU 7.2 aborts on RISC-V's vector conversion of floats to integers.
        aborts = values is floats and "--target_features=+v" in board.flags
        for other in ["pred", "f16", "f32", *([] if aborts else ["u8", "s32", "u64"])]:
            add(other, f"convert({x})")
    shapes, names = (", ".join(column) for column in zip(*results, strict=True))
    check(board, Case.interpreted(hlo(*lines, f"all = ({shapes}) tuple({names})"), *arguments))
