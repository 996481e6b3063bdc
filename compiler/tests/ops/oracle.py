"""Runs cases through `firnc run`, and compares the results with TensorFlow's."""

import dataclasses
import itertools
import re
import shlex
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf

import graphs
from cases import Case
from graphs import Subgraph

# Relative errors. An element smaller than one, and than the largest in its array, may be as far
# out as those may: a sum that cancels keeps the error of its terms.
TOLERANCES = {
    "float16": 4e-3,
    "bfloat16": 3e-2,
    "float32": 1e-5,
    "complex64": 1e-5,
    "float64": 1e-12,
    "complex128": 1e-12,
}

# Finding the case that stops a compilation takes several more, so the report stops early.
MOST_FAILURES = 12


def _plain(array: np.ndarray) -> np.ndarray:
    """A quantised array as the integers that it holds."""
    return array.view(array.dtype[0]) if array.dtype.names else array


def _agree(actual: np.ndarray, expected: np.ndarray, tolerance: float | None) -> np.ndarray:
    if expected.dtype.name not in TOLERANCES:
        return actual == expected
    if tolerance is None:
        tolerance = TOLERANCES[expected.dtype.name]
    wide = np.complex128 if expected.dtype.kind == "c" else np.float64
    actual, expected = actual.astype(wide), expected.astype(wide)
    floor = min(1, np.abs(expected[np.isfinite(expected)]).max(initial=0)) or 1
    with np.errstate(all="ignore"):
        close = np.isclose(actual, expected, tolerance, tolerance * floor, equal_nan=True)
    if tolerance == 0:
        close &= np.isnan(expected) | (np.signbit(actual.real) == np.signbit(expected.real))
    return close


def _compare(subgraph: Subgraph, actual: np.ndarray, expected: np.ndarray) -> None:
    expected = _plain(expected)
    if (actual.dtype, actual.shape) != (expected.dtype, expected.shape):
        raise AssertionError(
            f"got {actual.dtype}{list(actual.shape)}, not {expected.dtype}{list(expected.shape)}"
        )
    wrong = [tuple(at) for at in np.argwhere(~_agree(actual, expected, subgraph.case.tolerance))]
    lines = [f"{len(wrong)} of {expected.size} elements differ"]
    for at in wrong[:4]:
        inputs = [str(array[at]) for _, array in subgraph.feeds if array.shape == expected.shape]
        source = f" from {', '.join(inputs)}" if inputs else ""
        lines.append(f"    {list(map(int, at))}: got {actual[at]}, not {expected[at]}{source}")
    if wrong:
        raise AssertionError("\n".join(lines))


def _config(subgraphs: Sequence[Subgraph]) -> Iterator[str]:
    def tensor(tensor: tf.Tensor) -> str:
        return f'id {{ node_name: "{tensor.op.name}" output_index: {tensor.value_index} }}'

    def shape(array: np.ndarray) -> str:
        return "shape { " + "".join(f"dim {{ size: {size} }} " for size in array.shape) + "}"

    for subgraph in subgraphs:
        for placeholder, array in subgraph.feeds:
            yield f"feed {{ {tensor(placeholder)} {shape(array)} }}"
        for fetch in subgraph.fetches:
            yield f"fetch {{ {tensor(fetch)} }}"
        for handle, variable in subgraph.variables:
            yield (
                f'variable {{ node_name: "{handle.op.get_attr("shared_name").decode()}" '
                f"{shape(variable.array)} type: {handle.op.get_attr('dtype').as_datatype_enum} "
                f"readonly: {str(variable.readonly).lower()} }}"
            )


def _load(path: Path) -> np.ndarray:
    array = np.load(path)
    # The format has no name for bfloat16, so NumPy stores it as two bytes of no type.
    return array.view(tf.bfloat16.as_numpy_dtype) if array.dtype.kind == "V" else array


def _results(folder: Path, subgraphs: Sequence[Subgraph]) -> list[list[np.ndarray]]:
    """For each case, its fetches and then the variables that it writes."""
    results = (_load(folder / f"result{number}.npy") for number in itertools.count())
    fetched = [[next(results) for _ in subgraph.fetches] for subgraph in subgraphs]
    written = [[next(results) for _ in subgraph.written()] for subgraph in subgraphs]
    return [a + b for a, b in zip(fetched, written, strict=True)]


@dataclasses.dataclass
class Oracle:
    firnc: str
    flags: list[str]
    folder: Path

    def check(self, cases: Sequence[Case]) -> None:
        assert cases, "the test has no cases"
        graph, subgraphs = graphs.build(cases)
        (self.folder / "graph.pb").write_bytes(graphs.serialize(graph))
        accepted = [subgraph for subgraph in subgraphs if subgraph.case.refusal is None]
        refused = [subgraph for subgraph in subgraphs if subgraph.case.refusal is not None]
        failures = itertools.chain(
            self._wrong_answers(accepted, _answers(graph, accepted)) if accepted else [],
            *map(self._wrong_refusal, refused),
        )
        if report := list(itertools.islice(failures, MOST_FAILURES)):
            pytest.fail("\n".join(report), pytrace=False)

    def _run(self, subgraphs: Sequence[Subgraph]) -> tuple[Path, subprocess.CompletedProcess[str]]:
        """Runs the part of the graph that holds some cases, from a script that repeats the run."""
        folder = Path(tempfile.mkdtemp(prefix="run", dir=self.folder))
        (folder / "config.pbtxt").write_text("\n".join(_config(subgraphs)))
        arguments = [array for subgraph in subgraphs for _, array in subgraph.feeds]
        arguments += [v.array for subgraph in subgraphs for _, v in subgraph.variables]
        command = [self.firnc, "run", "../graph.pb", "--config=config.pbtxt", "--out_dir=."]
        for number, array in enumerate(arguments):
            np.save(folder / f"arg{number}.npy", _plain(array).copy(order="C"))
            command.append(f"--arg=arg{number}.npy")
        command += self.flags
        (folder / "run.sh").write_text(shlex.join(command) + ' "$@"\n')
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=600)
        return folder, done

    def _wrong_answers(
        self, subgraphs: Sequence[Subgraph], answers: Sequence[list[np.ndarray]]
    ) -> Iterator[str]:
        folder, done = self._run(subgraphs)
        if done.returncode == 0:
            for each in zip(subgraphs, _results(folder, subgraphs), answers, strict=True):
                yield from _judge(*each)
            return
        culprits = 0
        if half := len(subgraphs) // 2:
            for part in (slice(half), slice(half, None)):
                for failure in self._wrong_answers(subgraphs[part], answers[part]):
                    culprits += 1
                    yield failure
        if not culprits:
            what = f"{len(subgraphs)} cases together" if half else subgraphs[0].case
            yield f"{what}\n  {folder}/run.sh gives {done.returncode}: {done.stderr.strip()[:1000]}"

    def _wrong_refusal(self, subgraph: Subgraph) -> Iterator[str]:
        _, done = self._run([subgraph])
        if done.returncode != 1 or not re.search(subgraph.case.refusal, done.stderr):
            wanted = f"wanted `{subgraph.case.refusal}`"
            yield f"{subgraph.case}\n  {wanted}, got {done.returncode}: {done.stderr.strip()}"


def _answers(graph: tf.Graph, subgraphs: Sequence[Subgraph]) -> list[list[np.ndarray]]:
    """TensorFlow's results for each case; none for a case that has its own judge."""
    compared = [subgraph for subgraph in subgraphs if not subgraph.case.judge]
    if any(subgraph.case.xla or subgraph.case.reference for subgraph in compared):
        graph, compared = graphs.build([each.case for each in compared], for_tensorflow=True)
    answers = iter(graphs.run(graph, compared))
    return [[] if subgraph.case.judge else next(answers) for subgraph in subgraphs]


def _judge(
    subgraph: Subgraph, actual: list[np.ndarray], expected: list[np.ndarray]
) -> Iterator[str]:
    if subgraph.case.judge:
        try:
            subgraph.case.judge(*actual)
        except AssertionError as error:
            yield f"{subgraph.case}\n  {error}"
        return
    for number, pair in enumerate(zip(actual, expected, strict=True)):
        try:
            _compare(subgraph, *pair)
        except AssertionError as error:
            yield f"{subgraph.case}\n  result {number}: {error}"
            return
