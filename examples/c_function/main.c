#include <stdio.h>

#include "digits.h"

// The model allocates nothing. One byte more, since a small model may need no scratch memory.
static char scratch[digits_SCRATCH_BYTES + 1] __attribute__((aligned(digits_SCRATCH_ALIGNMENT)));

int main(void) {
  static const float image[5][3] = {{1, 0, 1}, {1, 0, 1}, {1, 1, 1}, {0, 0, 1}, {0, 0, 1}};
  float probabilities[digits_RESULT0_BYTES / sizeof(float)];

  const void *arguments[digits_NUM_ARGS] = {image};
  void *results[digits_NUM_RESULTS] = {probabilities};
  if (digits(arguments, results, scratch, NULL) != FIRNC_STATUS_OK) return 1;

  int best = 0;
  for (int digit = 1; digit < digits_info()->results[0].dims[1]; ++digit) {
    if (probabilities[digit] > probabilities[best]) best = digit;
  }
  printf("That is a %d\n", best);
  return 0;
}
