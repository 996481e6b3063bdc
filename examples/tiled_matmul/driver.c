// Stands in for an accelerator's driver.

#include <stdbool.h>
#include <stdint.h>

enum { ROWS = 32, COLUMNS = 64, DEPTH = 256 };

void tiled_matmul(const int8_t *a, int32_t a_stride, const int8_t *b, int32_t b_stride, int32_t *c,
                  int32_t c_stride, bool accumulate) {
  for (int i = 0; i < ROWS; ++i) {
    int32_t sums[COLUMNS];
    for (int j = 0; j < COLUMNS; ++j) sums[j] = accumulate ? c[i * c_stride + j] : 0;
    for (int k = 0; k < DEPTH; ++k) {
      for (int j = 0; j < COLUMNS; ++j) sums[j] += a[i * a_stride + k] * b[k * b_stride + j];
    }
    for (int j = 0; j < COLUMNS; ++j) c[i * c_stride + j] = sums[j];
  }
}
