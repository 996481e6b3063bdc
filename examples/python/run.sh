#!/bin/sh
# Calls a model from Python, which needs only NumPy.
set -eu
here=$(dirname "$0")
firnc=${FIRNC:-firnc}

"$firnc" --graph="$here/../digits/graph.pbtxt" --config="$here/../digits/config.pbtxt" \
  --out_shared_library=libdigits.so --out_python=digits.py
"${PYTHON:-python3}" - <<'END'
import numpy as np
from digits import Model

image = np.float32([[[1, 1, 1], [0, 0, 1], [1, 1, 1], [1, 0, 0], [1, 1, 1]]])
print("That is a", Model()(image=image).argmax())
END
