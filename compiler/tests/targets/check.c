// Runs `model` alone and again through an executor, and checks that the bits agree and that the
// stack stayed within the header's figure. Arguments and results lie end to end, each padded to
// 16 bytes. On WebAssembly, check.mjs stands in for main.

#include "model.h"

enum { OK = 0, DIFFERS = 10, DEEP_STACK = 11, NO_FILE = 12 };
enum { WORKERS = 2, PAINT = 0xa5, PAINTED = model_STACK_BYTES + 4096 };

_Alignas(16) unsigned char arguments[ARGUMENT_BYTES + 1], results[RESULT_BYTES + 1];
static _Alignas(16) unsigned char again[RESULT_BYTES + 1];
static _Alignas(model_SCRATCH_ALIGNMENT) char scratch[model_SCRATCH_BYTES + model_WORKER_BYTES + 1];
static const void *inputs[model_NUM_ARGS + 1];
static void *outputs[model_NUM_RESULTS + 1];

static void lay_out(void **pointers, unsigned char *memory, const firnc_tensor *tensors, size_t n) {
  for (size_t i = 0; i < n; memory += (tensors[i++].bytes + 15) / 16 * 16) pointers[i] = memory;
}

static void backwards(void *state, firnc_task task, void *context, size_t count) {
  (void)state;
  while (count--) task(context, count, count + 1, count % WORKERS);
}

// Paints the stack below the caller's frame, and tells how much of the last coat was gone.
__attribute__((noinline)) static size_t repaint(void) {
  volatile unsigned char stack[PAINTED];
  __asm__ volatile("" : : "r"(stack) : "memory");
  size_t intact = 0;
  while (intact < PAINTED && stack[intact] == PAINT) ++intact;
  for (size_t i = 0; i < PAINTED; ++i) stack[i] = PAINT;
  return PAINTED - intact;
}

int check(void) {
  const firnc_info *info = model_info();
  const firnc_executor executor = {backwards, NULL};
  lay_out((void **)inputs, arguments, info->arguments, info->num_arguments);
  lay_out(outputs, again, info->results, info->num_results);
  const firnc_status status = model(inputs, outputs, scratch, &executor);
  if (status != FIRNC_STATUS_OK) return status;

  lay_out(outputs, results, info->results, info->num_results);
  repaint();
  model(inputs, outputs, scratch, NULL);
  if (repaint() > model_STACK_BYTES) return DEEP_STACK;
  for (size_t i = 0; i < sizeof results; ++i) {
    if (results[i] != again[i]) return DIFFERS;
  }
  return OK;
}

#ifndef __wasm__
#include <stdio.h>

void initialise_monitor_handles(void);

int main(void) {
#if __ARM_ARCH_PROFILE == 'M'
  initialise_monitor_handles();
#endif
  FILE *in = fopen("arguments.bin", "rb"), *out = fopen("results.bin", "wb");
  if (!in || !out || fread(arguments, 1, sizeof arguments, in) != ARGUMENT_BYTES) return NO_FILE;
  const int outcome = check();
  fwrite(results, 1, RESULT_BYTES, out);
  return fclose(out) ? NO_FILE : outcome;
}
#endif
