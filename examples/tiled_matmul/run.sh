#!/bin/sh
# Supplies an op that firnc does not know, as a loop nest that hands tiles to an outside function.
set -eu
here=$(dirname "$0")
firnc=${FIRNC:-firnc}
set -- "$here/graph.pbtxt" --custom_kernel=Int8MatMul="$here/matmul.loops"

# The object leaves `tiled_matmul` to the linker.
"$firnc" compile "$@" --cpp_class=Layer --output_prefix=layer
"${CC:-cc}" -O2 -c "$here/driver.c"
"${CXX:-c++}" -std=c++17 -O2 -pthread -I. "$here/main.cc" layer.o driver.o -o layer
./layer

# Or it holds that too, and then firnc can run it.
"$firnc" profile "$@" --custom_kernel=tiled_matmul="$here/driver.c" --seconds=0.2
