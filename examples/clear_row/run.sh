#!/bin/sh
# Puts a kernel that zeroes one row of a matrix into a graph, written in each of three languages.
set -eu
here=$(dirname "$0")

for language in hlo loops c; do
  "${FIRNC:-firnc}" --graph="$here/graph.pbtxt" --cpp_class=Clear --output_prefix=clear \
    --custom_kernel=clear_row="$here/clear_row.$language"
  "${CXX:-c++}" -std=c++17 -I. "$here/main.cc" clear.o -o clear
  echo "clear_row.$language:"
  ./clear 1
done
