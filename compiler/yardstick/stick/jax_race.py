"""Races firnc against `jax.jit` on one core. It needs an environment with JAX."""

import json
import os
import statistics
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

import jax

from .children.serve import Call, time_with_overhead
from .compare import DEFAULT_ATOL, DEFAULT_RTOL, mismatch
from .engines.firnc import executable
from .process import last_cpus, run
from .zoo.jax_programs import PROGRAMS, Function

_ROUNDS = 3
_SLICE_SECONDS = 0.1


def _bind(function: Function, arguments: Sequence[np.ndarray]) -> tuple[str, Call]:
    """The function as HLO text, and a call of it as XLA compiles it."""
    lowered = jax.jit(function).lower(*arguments)
    compiled, on_device = lowered.compile(), [jax.device_put(x) for x in arguments]
    return lowered.as_text("hlo"), lambda: compiled(*on_device)


def _race(folder: Path, function: Function, arguments: Any, trivial: Call) -> tuple[float, float]:
    """The seconds that firnc takes, and XLA less the cost of any call from Python."""
    text, call = _bind(function, arguments)
    (folder / "model.hlo").write_text(text)
    for i, argument in enumerate(arguments):
        np.save(folder / f"arg{i}.npy", argument)
    firnc, model = executable(), ["model.hlo", "--arg=."]

    run([firnc, "run", *model, "--out_dir=."], folder)
    for i, want in enumerate(map(np.asarray, jax.tree.leaves(call()))):
        got = np.load(folder / f"result{i}.npy").tobytes()
        if difference := mismatch(got, want, DEFAULT_RTOL, DEFAULT_ATOL):
            sys.exit(f"{function.__name__}, result {i}: {difference}")

    ours, theirs = [], []
    for _ in range(_ROUNDS):
        report = run([firnc, "bench", *model, "--json", f"--seconds={_SLICE_SECONDS}"], folder)
        ours.append(json.loads(report)["p50"])
        seconds, overhead = time_with_overhead(call, trivial, _SLICE_SECONDS)
        theirs.append(seconds - overhead)
    return statistics.median(ours), statistics.median(theirs)


def main() -> None:
    os.sched_setaffinity(0, last_cpus(1))
    jax.config.update("jax_cpu_enable_async_dispatch", False)
    _, trivial = _bind(lambda x: -x, [np.ones(1, np.float32)])
    ratios = []
    print(f"{'program':24}{'firnc µs':>10}{'JAX µs':>10}{'ratio':>8}")
    for name in sys.argv[1:] or PROGRAMS:
        with tempfile.TemporaryDirectory() as folder:
            ours, theirs = _race(Path(folder), *PROGRAMS[name], trivial)
        ratios.append(theirs / ours)
        print(f"{name:24}{1e6 * ours:10.1f}{1e6 * theirs:10.1f}{ratios[-1]:8.2f}", flush=True)
    print(f"geometric mean: {statistics.geometric_mean(ratios):.2f}")


if __name__ == "__main__":
    main()
