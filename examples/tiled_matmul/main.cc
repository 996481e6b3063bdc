#include <algorithm>
#include <cstdio>
#include <random>

#include "layer.h"

int main() {
  Layer layer;
  std::minstd_rand random;
  const auto byte = [&] { return static_cast<int8_t>(random()); };
  std::generate_n(layer.arg_x_data(), layer.arg_x_count(), [&] { return byte() / 64.0f; });
  std::generate_n(layer.arg_weights_data(), layer.arg_weights_count(), byte);
  layer.set_num_threads(2);
  if (!layer.Run()) return 1;

  int right = 0;
  for (int i = 0; i < 128; ++i) {
    for (int j = 0; j < 512; ++j) {
      double sum = 0;
      for (int k = 0; k < 1024; ++k) sum += layer.arg_x(i, k) * layer.arg_weights(k, j);
      right += layer.result_y(i, j) == static_cast<float>(std::max(sum, 0.0));
    }
  }
  std::printf("%d of %d results are right\n", right, layer.result_y_count());
}
