#!/bin/sh
# Takes a JAX function to C++ by way of HLO text. Only the export needs Python.
set -eu
here=$(dirname "$0")
firnc=${FIRNC:-firnc}

"${PYTHON:-python3}" "$here/export_pendulum.py"
"$firnc" --graph=pendulum.hlo --cpp_class=Pendulum --output_prefix=pendulum
c++ -std=c++17 -O2 -I. "$here/main.cc" pendulum.o -o swing
./swing
