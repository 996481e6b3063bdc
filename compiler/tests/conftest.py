"""Options for all the suites. pytest reads them only from here when it is given this folder."""

import os
from pathlib import Path

# This must come before any suite imports TensorFlow. oneDNN's kernels differ from TensorFlow's own
# in rounding and in what they do with NaN.
os.environ["TF_ENABLE_ONEDNN_OPTS"] = "0"
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")


def pytest_addoption(parser):
    parser.addoption(
        "--case",
        action="append",
        type=Path,
        default=[],
        help="a folder with graph.pb, config.pbtxt, arg0.npy... and result0.npy...",
    )
