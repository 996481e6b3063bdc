#!/bin/sh
# Adds a pass to the compiler: any command that reads IR text and prints IR text.
set -eu
here=$(dirname "$0")
firnc=${FIRNC:-firnc}

set -- "$here/../digits/graph.pbtxt" --config="$here/../digits/config.pbtxt"
echo "With tanh:"
"$firnc" run "$@"
echo "With the logistic function in its place:"
"$firnc" run "$@" --add_pass='swap-activation:import:sed "s/ tanh(/ logistic(/"'
