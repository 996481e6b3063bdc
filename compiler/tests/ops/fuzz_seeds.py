"""Writes the ops' cases as seeds for cargo-fuzz: `python fuzz_seeds.py CORPUS_FOLDER`."""

import sys
from pathlib import Path

import tensorflow as tf

import graphs
from test_op_coverage import all_cases

LARGEST_SEED = 8192
TEXT_EVERY = 50


def main(folder: Path) -> None:
    for target in ("graph", "text"):
        (folder / target).mkdir(parents=True, exist_ok=True)
    for number, case in enumerate(all_cases()):
        graph, [subgraph] = graphs.build([case])
        with graph.as_default():
            tf.identity_n(subgraph.fetches, name="result")
        if len(seed := graphs.serialize(graph)) <= LARGEST_SEED:
            (folder / "graph" / f"case{number}").write_bytes(seed)
            if number % TEXT_EVERY == 0:
                (folder / "text" / f"case{number}").write_text(str(graph.as_graph_def()))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
