"""Writes the files that users would, and runs models on arrays."""

import json
from pathlib import Path

import numpy as np

from driving import STRICT, firnc, run


def write(name, text):
    Path(name).write_text(text)
    return name


def results(model, arguments, *flags):
    for index, array in enumerate(arguments):
        np.save(f"arg{index}.npy", array)
    firnc("run", *model, "--arg=.", "--out_dir=results", *flags)
    return [np.load(path) for path in sorted(Path("results").iterdir())]


def kernels(model, *flags):
    return json.loads(firnc("kernels", *model, "--json", *flags))


def program(source, *inputs):
    """Builds C++ against model.h and model.o, and gives what it prints."""
    files = [write("main.cc", source), "model.o", *inputs]
    run("g++", "-std=c++17", *STRICT, "-pthread", *files, "-o", "program")
    return run("./program")
