#!/bin/sh
# Compiles a frozen graph into a C++ class, and links it into a program.
set -eu
here=$(dirname "$0")
firnc=${FIRNC:-firnc}

"$firnc" --graph="$here/graph.pbtxt" --config="$here/config.pbtxt" --cpp_class=demo::Digits \
  --out_function_object=digits.o --out_header=digits.h
c++ -std=c++17 -O2 -I. "$here/main.cc" digits.o -o digits
./digits
