#!/bin/sh
# Builds one file of LLVM IR for two architectures, under one header.
set -eu
here=$(dirname "$0")
firnc=${FIRNC:-firnc}

digits=$here/../digits
"$firnc" --graph="$digits/graph.pbtxt" --config="$digits/config.pbtxt" --cpp_class=demo::Digits \
  --out_portable_ir=digits.ll --out_header=digits.h

for arch in x86_64 aarch64; do
  llc-22 -mtriple=$arch-linux-gnu -filetype=obj -relocation-model=pic digits.ll -o $arch.o
  $arch-linux-gnu-g++ -std=c++17 -static -I. "$digits/main.cc" $arch.o -o $arch
  echo "$arch: $(qemu-$arch ./$arch | tail -n 1)"
done
