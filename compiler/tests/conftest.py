"""Options for all the suites. pytest reads them only from here when it is given this folder."""

from pathlib import Path


def pytest_addoption(parser):
    parser.addoption(
        "--case",
        action="append",
        type=Path,
        default=[],
        help="a folder with graph.pb, config.pbtxt, arg0.npy... and result0.npy...",
    )
