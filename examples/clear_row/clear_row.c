// As C, the kernel sees only pointers, so the next line says what they point to.
// firnc: clear_row(f32[3,6], s32[]) -> f32[3,6]

#include <stdint.h>

void clear_row(void *out, const void **in) {
  const float *x = in[0];
  const int32_t row = *(const int32_t *)in[1];
  float *y = out;
  for (int i = 0; i < 3; ++i) {
    for (int j = 0; j < 6; ++j) y[6 * i + j] = i == row ? 0 : x[6 * i + j];
  }
}
