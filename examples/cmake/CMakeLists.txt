# cmake -B build && cmake --build build && build/main
# XLA_FLAGS=--xla_dump_to=dump cmake --build build

cmake_minimum_required(VERSION 3.21)
project(digits CXX)
enable_testing()

find_package(firnc 0.1 REQUIRED)

firnc_add_library(digits
  GRAPH ../digits/graph.pbtxt
  CONFIG ../digits/config.pbtxt
  CPP_CLASS demo::Digits
  TEST BENCHMARK)

add_executable(main ../digits/main.cc)
target_link_libraries(main PRIVATE digits)
