"""How to build for each target, and what runs the result."""

import json
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from stick.compare import DEFAULT_ATOL, DEFAULT_RTOL, mismatch

from driving import FIRNC, ROOT, STRICT, firnc, run, start

HERE = Path(__file__).resolve().parent
MICROCONTROLLER = ROOT / "examples/cortex-m"


@dataclass
class Board:
    flags: list
    compiler: list
    runner: list
    program: str = "program"
    environment: dict = field(default_factory=dict)


def linux(triple, compiler, runner, *flags):
    return Board(
        [f"--target_triple={triple}", *flags], [*compiler.split(), "-static"], runner.split()
    )


def x86(cpu, *flags):
    return linux("x86_64-linux-gnu", "gcc", f"qemu-x86_64 -cpu {cpu}", *flags)


def riscv_with_vectors(bits):
    runner = f"qemu-riscv64 -cpu rv64,v=true,vext_spec=v1.0,vlen={bits}"
    return linux("riscv64-linux-gnu", "riscv64-linux-gnu-gcc", runner, "--target_features=+v")


def cortex_m(cpu, board):
    start_up = ["-nostartfiles", f"-T{MICROCONTROLLER / 'board.ld'}", MICROCONTROLLER / "board.c"]
    return Board(
        ["--target_triple=thumbv7em-none-eabihf", f"--target_cpu={cpu}"],
        [
            "arm-none-eabi-gcc",
            f"-mcpu={cpu}",
            "-mfloat-abi=hard",
            "--specs=rdimon.specs",
            *start_up,
        ],
        f"qemu-system-arm -M {board} -semihosting -nic none -display none -kernel".split(),
    )


def windows(triple):
    environment = {"WINEDEBUG": "-all", "WINEPREFIX": str(FIRNC.parent / "wine")}
    flags = [f"--target_triple={triple}"]
    return Board(flags, ["x86_64-w64-mingw32-gcc"], ["wine"], "program.exe", environment)


# `make test` covers these.
COMMON = {
    "qemu64": x86("qemu64"),
    "nehalem": x86("Nehalem"),
    "haswell": x86("Haswell"),
    "aarch64": linux("aarch64-linux-gnu", "aarch64-linux-gnu-gcc", "qemu-aarch64"),
}

# `make test-targets` adds these.
OTHERS = {
    "armv7": linux("armv7-linux-gnueabihf", "arm-linux-gnueabihf-gcc", "qemu-arm"),
    "riscv64": linux("riscv64-linux-gnu", "riscv64-linux-gnu-gcc", "qemu-riscv64"),
    "riscv64v": riscv_with_vectors(128),
    "riscv64v-1024": riscv_with_vectors(1024),
    "wasm32": Board(
        ["--target_triple=wasm32-unknown-unknown"],
        [
            *["clang-22", "--target=wasm32", "-ffreestanding", "-nostdlib"],
            "-Wl,--no-entry,--export=check,--export=arguments,--export=results",
        ],
        ["node", HERE / "check.mjs"],
    ),
    "cortex-m4": cortex_m("cortex-m4", "mps2-an386"),
    "cortex-m7": cortex_m("cortex-m7", "mps2-an500"),
    "mingw": windows("x86_64-w64-mingw32"),
    "msvc": windows("x86_64-pc-windows-msvc"),
}


@dataclass
class Case:
    """A model, with arg0.npy... and result0.npy... in a folder."""

    model: list
    folder: Path

    @classmethod
    def stored(cls, folder):
        [graph] = folder.glob("graph.pb*")
        return cls([graph, f"--config={folder / 'config.pbtxt'}"], folder)

    @classmethod
    def interpreted(cls, model, *arguments):
        for index, argument in enumerate(arguments):
            np.save(f"arg{index}.npy", argument)
        firnc("run", *model, "--interpret", "--arg=.", "--out_dir=.")
        return cls(model, Path())

    def arrays(self, kind):
        paths = self.folder.glob(f"{kind}[0-9]*.npy")
        return [np.load(path) for path in sorted(paths, key=lambda p: int(p.stem[len(kind) :]))]

    def tolerance(self):
        notes = json.loads(path.read_text()) if (path := self.folder / "case.json").exists() else {}
        return notes.get("rtol", DEFAULT_RTOL), notes.get("atol", DEFAULT_ATOL)


def write_padded(name, arrays):
    return Path(name).write_bytes(b"".join(a.tobytes() + bytes(-a.nbytes % 16) for a in arrays))


def build(board, case):
    """Gives the command that runs check.c on the case's arguments."""
    firnc("compile", *case.model, *board.flags, "--entry_point=model", "--output_prefix=model")
    sizes = [
        f"-DARGUMENT_BYTES={write_padded('arguments.bin', case.arrays('arg'))}",
        f"-DRESULT_BYTES={write_padded('expected.bin', case.arrays('result'))}",
    ]
    sources = [HERE / "check.c", "model.o"]
    run(*board.compiler, "-std=c11", "-O1", *STRICT, *sizes, "-I.", *sources, "-o", board.program)
    return [*board.runner, f"./{board.program}"]


def check(board, case):
    done = start(*build(board, case), env=board.environment)
    assert done.returncode == 0, f"see check.c for status {done.returncode}\n{done.stderr}"
    with Path("results.bin").open("rb") as results:
        for expected in case.arrays("result"):
            assert mismatch(results.read(expected.nbytes), expected, *case.tolerance()) is None
            results.read(-expected.nbytes % 16)
