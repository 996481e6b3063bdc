#!/bin/sh
# Calls a model from C99, on the caller's own buffers. It needs no config.
set -eu
here=$(dirname "$0")
firnc=${FIRNC:-firnc}

"$firnc" --graph="$here/../digits/graph.pbtxt" --feed=image:1x5x3 --entry_point=digits \
  --output_prefix=digits
cc -std=c99 -O2 -I. "$here/main.c" digits.o -o digits
./digits
