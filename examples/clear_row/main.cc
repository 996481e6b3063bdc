#include <cstdio>
#include <cstdlib>
#include <numeric>

#include "clear.h"

int main(int argc, char **argv) {
  Clear clear;
  std::iota(clear.arg_matrix_data(), clear.arg_matrix_data() + clear.arg_matrix_count(), 1.0f);
  clear.arg_row() = argc > 1 ? std::atoi(argv[1]) : 0;
  if (!clear.Run()) return 1;
  for (int i = 0; i < 3; ++i) {
    for (int j = 0; j < 6; ++j) std::printf("%3g", clear.result_roots(i, j));
    std::printf("\n");
  }
}
