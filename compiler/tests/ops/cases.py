"""What a test of an op is made of. A test is a generator of cases:

    @cases
    def test_pad():
        yield op.Pad(floats(2, 3), [[1, 0], [0, 2]])
        yield op.Cumsum(floats(9), 0, reverse=True).within(1e-4)
        yield case(lambda x, y: tf.concat([x, y], 0) + 1, ints(2), ints(3))
        yield op.AssignAddVariableOp(variable(floats(3)), floats(3))

NumPy arrays are fed, also inside lists. Everything else, `const(array)` included, reaches the op
as it is, and becomes a constant or an attribute.
"""

import dataclasses
import functools
import inspect
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
from tensorflow.python.framework import op_def_library, op_def_registry

import arrays


@dataclasses.dataclass(frozen=True)
class Constant:
    array: np.ndarray


@dataclasses.dataclass(frozen=True)
class Variable:
    array: np.ndarray
    readonly: bool


def const(value: Any, dtype: type | None = None) -> Constant:
    """An array that is part of the graph instead of being fed."""
    return Constant(np.asarray(value, dtype))


def variable(array: np.ndarray, readonly: bool = False) -> Variable:
    """The handle of a variable that the config lists. Its last value is compared too."""
    return Variable(array, readonly)


@dataclasses.dataclass(frozen=True)
class Case:
    function: Callable[..., Any]
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    place: str
    # The op, when the case is nothing else. It saves building a graph to find out.
    op: str | None = None
    tolerance: float | None = None
    xla: bool = False
    reference: Callable[..., Any] | None = None
    judge: Callable[..., None] | None = None
    refusal: str | None = None

    def within(self, tolerance: float) -> "Case":
        """Sets the relative error that is allowed, in place of the element type's own."""
        return dataclasses.replace(self, tolerance=tolerance)

    def exactly(self) -> "Case":
        """Allows no error, and tells the two zeros apart."""
        return self.within(0)

    def via_xla(self) -> "Case":
        """Takes the answer from XLA: for an op or a type that has no CPU kernel."""
        return dataclasses.replace(self, xla=True)

    def same_as(self, reference: Callable[..., Any]) -> "Case":
        """Has TensorFlow run another function of the same arguments for the answer."""
        return dataclasses.replace(self, reference=reference)

    def via_f32(self) -> "Case":
        """Takes the answer from the f32 kernel: for a narrower first argument that has none."""

        def reference(first: tf.Tensor, *args: Any, **kwargs: Any) -> Any:
            results = self.function(tf.cast(first, tf.float32), *args, **kwargs)
            return tf.nest.map_structure(lambda result: tf.cast(result, first.dtype), results)

        return self.same_as(reference)

    def then(self, after: Callable[..., Any]) -> "Case":
        """Puts the results through more ops, as to remove a sign that is not defined."""

        def function(*args: Any, **kwargs: Any) -> Any:
            return after(*tf.nest.flatten(self.function(*args, **kwargs)))

        return dataclasses.replace(self, function=function)

    def judged_by(self, judge: Callable[..., None]) -> "Case":
        """Hands firnc's results to a function that asserts: for answers that are not unique."""
        return dataclasses.replace(self, judge=judge)

    def refused(self, pattern: str) -> "Case":
        """Expects firnc to fail with a message that matches."""
        return dataclasses.replace(self, refusal=pattern)

    def __str__(self) -> str:
        named = [f"{name}={_describe(value)}" for name, value in self.kwargs.items()]
        arguments = ", ".join([*map(_describe, self.args), *named])
        return f"{self.place}: {self.op or 'case'}({arguments})"


def _describe(value: Any) -> str:
    if isinstance(value, Constant | Variable):
        return f"{type(value).__name__.lower()} {_describe(value.array)}"
    if isinstance(value, np.ndarray):
        return f"{value.dtype}{list(value.shape)}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_describe, value))}]"
    return str(getattr(value, "__name__", value))


def _caller() -> str:
    frame = inspect.currentframe()
    while frame.f_code.co_filename == __file__:
        frame = frame.f_back
    return f"{Path(frame.f_code.co_filename).name}:{frame.f_lineno}"


def case(function: Callable[..., Any], *args: Any, **kwargs: Any) -> Case:
    """A function that gives tensors, in any nesting, or operations to run."""
    return Case(function, args, kwargs, _caller())


def apply(name: str, /, *inputs: Any, **named: Any) -> Any:
    """Adds any registered op to the graph, `Xla*` and `_*` too, with its inputs in order."""
    definition = op_def_registry.get(name)
    arguments = definition.input_arg
    inferred = {attr for a in arguments for attr in (a.type_attr, a.number_attr, a.type_list_attr)}
    optional = {attr.name for attr in definition.attr if attr.HasField("default_value")}
    positional = {argument.name: value for argument, value in zip(arguments, inputs, strict=False)}
    return op_def_library.apply_op(name, **dict.fromkeys(optional - inferred) | positional | named)


def in_tf1(build: Callable[..., Any]) -> Callable[..., Any]:
    """Makes `build` write TF1's control flow: Switch, Merge and TensorArray ops."""

    @functools.wraps(build)
    def built(*args: Any, **kwargs: Any) -> Any:
        tf.compat.v1.disable_control_flow_v2()
        try:
            return build(*args, **kwargs)
        finally:
            tf.compat.v1.enable_control_flow_v2()

    return built


def _op_case(name: str, /, *args: Any, **kwargs: Any) -> Case:
    return Case(functools.partial(apply, name), args, kwargs, _caller(), op=name)


class _Ops:
    """`op.Name(...)` and `op["Name"](...)` are cases of one op, with `apply`'s arguments."""

    def __getitem__(self, name: str) -> Callable[..., Case]:
        return functools.partial(_op_case, name)

    def __getattr__(self, name: str) -> Callable[..., Case]:
        if op_def_registry.get(name) is None:
            raise AttributeError(f"TensorFlow has no op {name}")
        return self[name]


op = _Ops()


def cases(generate: Callable[[], Iterable[Case]]) -> Callable[..., None]:
    """Makes a test of a generator of cases, which are compiled together as one graph."""

    def seeded() -> list[Case]:
        arrays.reseed(generate.__name__)
        return list(generate())

    def test(oracle: Any) -> None:
        oracle.check(seeded())

    test.cases = seeded
    return test
