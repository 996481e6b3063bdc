#!/bin/sh
# Dumps a model's LLVM IR, builds it by hand, and uses it in place of firnc's object.
set -eu
here=$(dirname "$0")
firnc=${FIRNC:-firnc}

digits=$here/../digits
XLA_FLAGS=--xla_dump_to=dump "$firnc" --graph="$digits/graph.pbtxt" --config="$digits/config.pbtxt" \
  --cpp_class=demo::Digits --out_header=digits.h

llc-22 -filetype=obj -relocation-model=pic dump/module_0000.model.ir-with-opt.ll -o by_hand.o
c++ -std=c++17 -I. "$digits/main.cc" by_hand.o -o digits
./digits

# The object describes itself, so as a library it needs no other file.
clang-22 -shared by_hand.o -o by_hand.so
"$firnc" run by_hand.so
