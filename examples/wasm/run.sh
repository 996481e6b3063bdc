#!/bin/sh
# Compiles a model to WebAssembly with SIMD, and calls it from JavaScript. No C compiler is needed.
set -eu
here=$(dirname "$0")
firnc=${FIRNC:-firnc}

"$firnc" --graph="$here/../digits/graph.pbtxt" --config="$here/../digits/config.pbtxt" \
  --entry_point=digits --target_triple=wasm32-unknown-unknown --output_prefix=digits
wasm-ld-22 --no-entry --export=digits --export=digits_description --export=__heap_base digits.o \
  -o digits.wasm
node "$here/main.mjs" digits.wasm
