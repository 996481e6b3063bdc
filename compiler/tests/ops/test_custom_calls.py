"""Graphs that call C functions, linked with them and run."""

import subprocess

import tensorflow as tf

from cases import apply

PROGRAM = r"""
#include "model.h"
#include <cstdio>
#include <string>

extern "C" void subtract(void* out, const void** in) {
  for (int i = 0; i < 2; i++)
    static_cast<float*>(out)[i] =
        static_cast<const float*>(in[0])[i] - static_cast<const float*>(in[1])[i];
}

extern "C" void summarize(void* results, const void** in, const char* opaque, size_t length,
                          XlaCustomCallStatus* status) {
  void** out = static_cast<void**>(results);
  const float* x = static_cast<const float*>(in[0]);
  *static_cast<float*>(out[0]) = x[0] + x[1];
  *static_cast<int*>(out[1]) = static_cast<int>(length);
  if (x[0] < 0) XlaCustomCallStatusSetFailure(status, opaque, length);
}

int main() {
  Model model;
  model.arg0(0) = 3, model.arg0(1) = 5;
  if (model.Run()) std::printf("%g %d\n", model.result0(), model.result1());
  model.arg0(0) = 0.5;
  if (!model.Run()) std::printf("%s\n", std::string(model.error_msg()).c_str());
}
"""


def test_both_kinds_of_custom_call(oracle, tmp_path):
    with tf.Graph().as_default() as graph:
        x = tf.compat.v1.placeholder(tf.float32, [2], name="x")
        first = {"target_name": "subtract", "backend_config": "", "dtype": tf.float32, "shape": [2]}
        total, length = apply(
            "XlaCustomCallV2",
            [apply("XlaCustomCall", [x * x, x], **first)],
            call_target_name="summarize",
            backend_config="too small",
            has_side_effect=False,
            result_dtypes=[tf.float32, tf.int32],
            result_shapes=[[], []],
        )
    (tmp_path / "graph.pb").write_bytes(graph.as_graph_def().SerializeToString())
    (tmp_path / "main.cc").write_text(PROGRAM)
    ports = ["--feed=x", f"--fetch={total.name}", f"--fetch={length.name}"]
    outputs = ["--cpp_class=Model", "--out_function_object=model.o", "--out_header=model.h"]
    for command in (
        [oracle.firnc, "--graph=graph.pb", *ports, *outputs],
        ["c++", "-std=c++17", "main.cc", "model.o", "-o", "main"],
    ):
        subprocess.run(command, cwd=tmp_path, check=True)
    first, second = subprocess.check_output([tmp_path / "main"], text=True).splitlines()
    assert first == "26 9"
    assert "too small" in second
