// Usage: a.out WORKERS SCRATCH_BYTES NUM_ARGUMENTS BYTES...
// Calls `entry` on the file `arguments`, and writes its results to standard output.

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "abi.h"

firnc_status entry(const void *const *, void *const *, void *, const firnc_executor *);

// As a float it is NaN.
static void *poisoned(size_t bytes) { return memset(aligned_alloc(64, bytes), 0xff, bytes); }

// Last first, so that a task which needs an earlier one goes wrong.
static void backwards(void *workers, firnc_task task, void *context, size_t count) {
  while (count--) task(context, count, count + 1, count % *(size_t *)workers);
}

int main(int argc, char **argv) {
  size_t workers = atol(argv[1]);
  const int arguments = atoi(argv[3]), count = argc - 4;
  char **sizes = argv + 4;
  void *buffers[count];
  FILE *in = fopen("arguments", "rb");
  for (int i = 0; i < count; ++i) buffers[i] = poisoned(atol(sizes[i]));
  for (int i = 0; i < arguments; ++i) fread(buffers[i], 1, atol(sizes[i]), in);

  const firnc_executor executor = {backwards, &workers};
  const firnc_status status = entry((const void **)buffers, buffers + arguments,
                                    poisoned(atol(argv[2])), workers > 1 ? &executor : NULL);
  for (int i = arguments; i < count; ++i) fwrite(buffers[i], 1, atol(sizes[i]), stdout);
  return status;
}
