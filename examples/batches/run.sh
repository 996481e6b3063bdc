#!/bin/sh
# Compiles a model at three batch sizes, over one copy of its weights, and runs it on any count.
set -eu
here=$(dirname "$0")

"${FIRNC:-firnc}" --graph="$here/../digits/graph.pbtxt" --batch_sizes=1,4,32 --cpp_class=Digits \
  --output_prefix=digits
c++ -std=c++17 -O2 -I. "$here/main.cc" digits.o -o digits
./digits
