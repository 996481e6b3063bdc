"""Graphs of any size, built as protocol buffers because tracing 30,000 ops would take minutes."""

from pathlib import Path

import numpy as np
import tensorflow as tf


class Graph:
    """Float nodes, with the feed `x`. The last one added is the fetch."""

    def __init__(self, *dims):
        self.proto = tf.compat.v1.GraphDef()
        self.random = np.random.default_rng(0)
        self.x = self.add("Placeholder", dtype={"type": 1}, shape={"shape": shape(dims)})

    def __len__(self):
        return len(self.proto.node)

    def add(self, op, *inputs, **attributes):
        attributes = attributes if "dtype" in attributes else {"T": {"type": 1}, **attributes}
        return self.proto.node.add(name=f"n{len(self)}", op=op, input=inputs, attr=attributes).name

    def constant(self, array):
        tensor = tf.make_tensor_proto(array)
        return self.add("Const", dtype={"type": tensor.dtype}, value={"tensor": tensor})

    def weights(self, *dims):
        return self.constant((self.random.random(dims, "f4") - 0.5) / dims[0] ** 0.5)

    def save(self, path):
        """The arguments that give this graph to firnc."""
        Path(path).write_bytes(self.proto.SerializeToString())
        return [path, f"--feed={self.x}", f"--fetch={self.proto.node[-1].name}"]


def shape(dims):
    return {"dim": [{"size": size} for size in dims]}


def residual_chain(nodes, rows=8):
    """Dense layers, each with a connection around it."""
    graph = Graph(rows, 32)
    x = graph.x
    while len(graph) < nodes:
        y = graph.add("BiasAdd", graph.add("MatMul", x, graph.weights(32, 32)), graph.weights(32))
        x = graph.add("AddV2", x, graph.add("Tanh", y))
    return graph


def banded_chain(nodes):
    """Its tensors are larger than a cache, so that layers run in step."""
    return residual_chain(nodes, rows=4096)


def hourglass(nodes):
    """Every value of the first half waits for the second, as in a U-Net or a gradient."""
    graph = Graph(1, 32)
    weights, waiting = graph.weights(32, 32), [graph.x]
    for _ in range(nodes // 4):
        waiting.append(graph.add("Tanh", graph.add("MatMul", waiting[-1], weights)))
    x = waiting.pop()
    for skip in reversed(waiting):
        x = graph.add("AddV2", graph.add("MatMul", x, weights), skip)
    return graph


def elementwise_chain(nodes):
    graph = Graph(64)
    before, x = graph.x, graph.add("Square", graph.x)
    while len(graph) < nodes:
        before, x = x, graph.add("Sub", graph.add("Abs", x), before)
    return graph


def unrolled_rnn(nodes):
    """A gated cell, between an unstacked input and a stack of all its states."""
    steps = nodes // 10
    graph = Graph(steps, 8, 32)
    inputs = graph.add("Unpack", graph.x, num={"i": steps}, axis={"i": 0})
    from_input, from_state, bias = graph.weights(32, 64), graph.weights(32, 64), graph.weights(64)
    axis, states = graph.constant(1), [graph.constant(np.zeros((8, 32), "f4"))]
    for step in range(steps):
        products = [(f"{inputs}:{step}", from_input), (states[-1], from_state)]
        total = graph.add("AddV2", *(graph.add("MatMul", *pair) for pair in products))
        gates = graph.add("Split", axis, graph.add("BiasAdd", total, bias), num_split={"i": 2})
        change = graph.add("Sub", graph.add("Tanh", f"{gates}:1"), states[-1])
        gated = graph.add("Mul", graph.add("Sigmoid", gates), change)
        states.append(graph.add("AddV2", states[-1], gated))
    graph.add("Pack", *states[1:], N={"i": steps})
    return graph


def stacked_states(nodes):
    """Every value of a chain is a part of one large result."""
    graph = Graph(8, 32)
    weights, states = graph.weights(32, 32), [graph.x]
    while len(graph) < nodes:
        states.append(graph.add("Tanh", graph.add("MatMul", states[-1], weights)))
    graph.add("ConcatV2", *states, graph.constant(0), N={"i": len(states)})
    return graph


def dense_layers(megabytes):
    """Four layers, with a scale to fold into each."""
    width = int((megabytes * 1e6 / 16) ** 0.5)
    graph = Graph(8, width)
    x = graph.x
    for _ in range(4):
        product = graph.add("MatMul", x, graph.weights(width, width))
        x = graph.add("Tanh", graph.add("Mul", product, graph.weights(width)))
    return graph


DEEP = [residual_chain, banded_chain, hourglass, elementwise_chain, unrolled_rnn, stacked_states]
