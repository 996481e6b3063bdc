"""Graphs far deeper than any model's are right, and need no more stack than small ones."""

import resource

import pytest

from driving import firnc
from large_graphs import DEEP, banded_chain


def small_stack():
    resource.setrlimit(resource.RLIMIT_STACK, (1 << 20, 1 << 20))


@pytest.mark.parametrize("kind", [kind for kind in DEEP if kind is not banded_chain])
def test_a_deep_graph_agrees_with_the_interpreter(kind):
    model = kind(6000).save("graph.pb")
    firnc("run", *model, "--interpret", "--out_dir=.", preexec_fn=small_stack)
    firnc("run", *model, "--expect=.", preexec_fn=small_stack)
