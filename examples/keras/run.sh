#!/bin/sh
# Takes a Keras model to C++ by way of a SavedModel. Only the export needs Python.
set -eu
here=$(dirname "$0")
firnc=${FIRNC:-firnc}

"${PYTHON:-python3}" "$here/export_thermometer.py"
"$firnc" inspect thermometer
"$firnc" --graph=thermometer --feed=celsius:1x1 --cpp_class=Thermometer --output_prefix=thermometer
c++ -std=c++17 -O2 -I. "$here/main.cc" thermometer.o -o convert
./convert
