#!/bin/sh
# Takes one kernel out of a model, runs it alone at three levels, and checks its accuracy.
set -eu
here=$(dirname "$0")
firnc=${FIRNC:-firnc}

set -- "$here/../digits/graph.pbtxt" --config="$here/../digits/config.pbtxt"
"$firnc" kernels "$@"
first=$("$firnc" kernels "$@" | awk 'NR == 2 { print $1 }')
"$firnc" extract "$@" --kernel="$first" --out_dir=kernel

# A folder stands for its arg0.npy... and result0.npy... Any other .npy file would do as well.
for level in hlo loops ll; do
  "$firnc" run kernel/kernel.$level --arg=kernel --expect=kernel
done
"$firnc" verify kernel/kernel.hlo --arg=kernel

# Or every kernel at once.
"$firnc" verify "$@"
