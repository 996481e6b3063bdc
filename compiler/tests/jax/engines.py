"""Runs HLO text through firnc and through XLA, as jaxlib has it."""

import os
import subprocess
from pathlib import Path

import jax.extend
import numpy as np
from jaxlib import _hlo, _jax

import jax

FIRNC = Path(os.environ["FIRNC"]).resolve()

jax.config.update("jax_platforms", "cpu")


def run_firnc(folder, model, arguments, *flags):
    """The results, and the text that firnc dumps before it optimises."""
    for index, argument in enumerate(arguments):
        np.save(folder / f"arg{index}.npy", argument)
    command = [FIRNC, "run", model, *flags, f"--out_dir={folder}"]
    command += [f"--arg={folder}/arg{index}.npy" for index in range(len(arguments))]
    command += [f"--xla_dump_to={folder}/dump", "--xla_dump_large_constants"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stderr
    count = len(list(folder.glob("result*.npy")))
    [dump] = folder.glob("dump/*before_optimizations.txt")
    return [np.load(folder / f"result{index}.npy") for index in range(count)], dump.read_text()


def run_xla(text, arguments):
    """These calls are private to jaxlib, whose version is pinned."""
    module = _hlo.hlo_module_from_text(text)
    computation = _hlo.XlaComputation(module.as_serialized_hlo_module_proto())
    backend = jax.extend.backend.get_backend()
    with jax.enable_x64():
        mlir = _jax.mlir.xla_computation_to_mlir_module(computation)
        executable = backend.compile_and_load(mlir, backend.devices()[:1])
        return [np.asarray(x) for x in executable.execute(list(map(jax.device_put, arguments)))]


def assert_close(results, expected):
    """Floats may differ by a share of their array's largest; all else must be equal."""
    assert len(results) == len(expected)
    for index, (got, want) in enumerate(zip(results, map(np.asarray, expected), strict=True)):
        place = f"result {index}"
        assert (got.dtype, got.shape) == (want.dtype, want.shape), place
        if np.issubdtype(want.dtype, np.inexact):
            share = 2e-5 if np.finfo(want.dtype).bits <= 32 else 1e-11
            largest = np.abs(want[np.isfinite(want)]).max(initial=0)
            np.testing.assert_allclose(got, want, rtol=0, atol=share * largest, err_msg=place)
        else:
            np.testing.assert_array_equal(got, want, err_msg=place)
