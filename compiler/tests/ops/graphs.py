"""Puts many cases in one TensorFlow graph, and runs it with TensorFlow's own CPU kernels."""

import dataclasses
import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import tensorflow as tf
from tensorflow.python.framework import meta_graph

from cases import Case, Constant, Variable

v1 = tf.compat.v1


@dataclasses.dataclass
class Subgraph:
    """Where one case is in the graph."""

    case: Case
    feeds: list[tuple[tf.Tensor, np.ndarray]] = dataclasses.field(default_factory=list)
    variables: list[tuple[tf.Tensor, Variable]] = dataclasses.field(default_factory=list)
    fetches: list[tf.Tensor] = dataclasses.field(default_factory=list)

    def written(self) -> list[tuple[tf.Tensor, Variable]]:
        return [(handle, variable) for handle, variable in self.variables if not variable.readonly]

    def place(self, argument: Any) -> Any:
        """What the case's function is given for one of its arguments."""
        if isinstance(argument, np.ndarray):
            tensor = v1.placeholder(argument.dtype, argument.shape, name="feed")
            self.feeds.append((tensor, argument))
            return tensor
        if isinstance(argument, Constant):
            return tf.constant(argument.array)
        if isinstance(argument, Variable):
            name = f"{v1.get_default_graph().get_name_scope()}_variable{len(self.variables)}"
            array = argument.array
            handle = tf.raw_ops.VarHandleOp(dtype=array.dtype, shape=array.shape, shared_name=name)
            self.variables.append((handle, argument))
            return handle
        if type(argument) in (list, tuple):
            return type(argument)(map(self.place, argument))
        return argument


def _fetchable(result: Any) -> tf.Tensor:
    if isinstance(result, tf.Operation):
        with tf.control_dependencies([result]):
            return tf.constant(0, name="done")
    return tf.convert_to_tensor(result)


def _add(case: Case, for_tensorflow: bool) -> Subgraph:
    subgraph = Subgraph(case)
    args = subgraph.place(case.args)
    kwargs = {name: subgraph.place(value) for name, value in case.kwargs.items()}
    function = (for_tensorflow and case.reference) or case.function

    def results() -> list[tf.Tensor]:
        return [_fetchable(result) for result in tf.nest.flatten(function(*args, **kwargs))]

    compiled = for_tensorflow and case.xla
    subgraph.fetches = (
        tf.function(results, jit_compile=True, autograph=False)() if compiled else results()
    )
    assert subgraph.fetches, "the case has no results"
    return subgraph


def build(cases: Sequence[Case], for_tensorflow: bool = False) -> tuple[tf.Graph, list[Subgraph]]:
    subgraphs = []
    with tf.Graph().as_default() as graph:
        for number, case in enumerate(cases):
            try:
                with tf.name_scope(f"case{number}"):
                    subgraphs.append(_add(case, for_tensorflow))
            except Exception as error:
                error.add_note(f"while building {case}")
                raise
    return graph, subgraphs


def _session(graph: tf.Graph) -> v1.Session:
    """A session that runs the graph as it is written."""
    config = v1.ConfigProto(intra_op_parallelism_threads=1)
    config.graph_options.place_pruned_graph = True
    config.graph_options.optimizer_options.opt_level = v1.OptimizerOptions.L0
    config.graph_options.rewrite_options.disable_meta_optimizer = True
    return v1.Session(graph=graph, config=config)


def run(graph: tf.Graph, subgraphs: Sequence[Subgraph]) -> list[list[np.ndarray]]:
    """For each case, its fetches and then the last values of the variables that it writes."""
    with graph.as_default():
        assignments = [
            tf.raw_ops.AssignVariableOp(resource=handle, value=variable.array)
            for subgraph in subgraphs
            for handle, variable in subgraph.variables
        ]
        reads = [
            [tf.raw_ops.ReadVariableOp(resource=h, dtype=v.array.dtype) for h, v in s.written()]
            for s in subgraphs
        ]
    feeds = {tensor: array for subgraph in subgraphs for tensor, array in subgraph.feeds}
    with _session(graph) as session:
        try:
            session.run(assignments)
            fetched = session.run([subgraph.fetches for subgraph in subgraphs], feeds)
            last = session.run(reads)
        except tf.errors.OpError as error:
            scope = re.search(r"case\d+/", error.message)
            named = [s.case for s in subgraphs if scope and s.fetches[0].name.startswith(scope[0])]
            detail = re.sub(r"(?m)^ +File .*\n", "", error.message)[:1500]
            raise AssertionError(
                f"TensorFlow fails on {' '.join(map(str, named))}\n{detail}"
            ) from None
    return [[*map(np.asarray, a + b)] for a, b in zip(fetched, last, strict=True)]


def serialize(graph: tf.Graph) -> bytes:
    """The graph without the attributes that have their default values, as real files are."""
    model = v1.MetaGraphDef(graph_def=graph.as_graph_def())
    meta_graph.strip_graph_default_valued_attrs(model)
    return model.graph_def.SerializeToString()


def op_names(graph: tf.Graph) -> set[str]:
    """The ops of a graph and of its functions."""
    graph_def = graph.as_graph_def()
    bodies = [graph_def.node, *(function.node_def for function in graph_def.library.function)]
    return {node.op for body in bodies for node in body}
