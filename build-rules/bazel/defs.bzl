"""The rules that compile a model into a C++ library."""

load("//private:library.bzl", _firnc_library = "firnc_library")
load("//private:tf_library.bzl", _tf_library = "tf_library")
load("//private:toolchain.bzl", _firnc_toolchain = "firnc_toolchain")

firnc_library = _firnc_library
firnc_toolchain = _firnc_toolchain
tf_library = _tf_library
