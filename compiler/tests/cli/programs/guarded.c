// Runs the entry point `model` on arg0.bin... in every hostile way that its contract allows, checks
// that the bits never change, and writes result0.bin...
#define _GNU_SOURCE
#include <fenv.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "check.h"
#include "model.h"

enum { WORKERS = 3 };

// Where a buffer is between two pages that trap.
typedef enum { AT_START, AT_END, MISALIGNED, PLACES } place;

static char *guarded(size_t bytes, size_t alignment, place where, int fill) {
  const size_t page = (size_t)sysconf(_SC_PAGESIZE);
  const size_t room = (bytes + alignment + page - 1) / page * page;
  char *start = mmap(NULL, room + 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  CHECK(start != MAP_FAILED && mprotect(start += page, room, PROT_READ | PROT_WRITE) == 0);
  memset(start, fill, room);
  if (where == AT_END) return start + (room - bytes) / alignment * alignment;
  return where == MISALIGNED ? start + alignment : start;
}

static void make_read_only(char *buffer, size_t bytes) {
  const size_t before = (uintptr_t)buffer % (size_t)sysconf(_SC_PAGESIZE);
  CHECK(bytes == 0 || mprotect(buffer - before, before + bytes, PROT_READ) == 0);
}

static FILE *open_tensor(const char *kind, size_t index, const char *mode) {
  char name[32];
  snprintf(name, sizeof name, "%s%zu.bin", kind, index);
  FILE *file = fopen(name, mode);
  CHECK(file);
  return file;
}

// One task at a time, last first, each on another worker than the one before.
static void backwards(void *state, firnc_task task, void *context, size_t count) {
  (void)state;
  while (count-- > 0) task(context, count, count + 1, count % WORKERS);
}

static void **run(const firnc_info *info, place where, size_t workers, int fill) {
  const void **arguments = calloc(info->num_arguments + 1, sizeof *arguments);
  void **results = calloc(info->num_results + 1, sizeof *results);
  for (size_t i = 0; i < info->num_arguments; ++i) {
    const size_t bytes = info->arguments[i].bytes;
    char *buffer = guarded(bytes, info->arguments[i].alignment, where, fill);
    if (info->has_random_state && i + 1 == info->num_arguments) {
      memset(buffer, 0, bytes);
    } else {
      FILE *file = open_tensor("arg", i, "rb");
      CHECK(fread(buffer, 1, bytes, file) == bytes && fclose(file) == 0);
    }
    make_read_only(buffer, bytes);
    arguments[i] = buffer;
  }
  for (size_t i = 0; i < info->num_results; ++i) {
    results[i] = guarded(info->results[i].bytes, info->results[i].alignment, where, fill);
  }
  const size_t bytes = info->scratch_bytes + (workers - 1) * info->worker_bytes;
  void *scratch = guarded(bytes, FIRNC_SCRATCH_ALIGNMENT, where, fill);
  const firnc_executor executor = {backwards, NULL};

  // The control words must come back as they were. The exception flags may be raised.
  femode_t before, after;
  memset(&before, 0, sizeof before);
  memset(&after, 0, sizeof after);
  CHECK(feclearexcept(FE_ALL_EXCEPT) == 0 && fesetenv(FE_DFL_ENV) == 0 && fegetmode(&before) == 0);
  CHECK(info->run(arguments, results, scratch, workers > 1 ? &executor : NULL) == FIRNC_STATUS_OK);
  CHECK(fegetmode(&after) == 0);
#ifdef __x86_64__
  after.__mxcsr &= ~0x3fu;
#endif
  CHECK(memcmp(&before, &after, sizeof before) == 0);
  return results;
}

int main(void) {
  const firnc_info *info = model_info();
  void **expected = run(info, AT_START, 1, 0);
  for (place where = AT_START; where < PLACES; ++where) {
    for (size_t workers = 1; workers <= WORKERS; workers += WORKERS - 1) {
      // All ones is NaN in every floating-point type.
      void **results = run(info, where, workers, 0xff);
      for (size_t i = 0; i < info->num_results; ++i) {
        CHECK(memcmp(results[i], expected[i], info->results[i].bytes) == 0);
      }
    }
  }
  for (size_t i = 0; i < info->num_results; ++i) {
    FILE *file = open_tensor("result", i, "wb");
    CHECK(fwrite(expected[i], 1, info->results[i].bytes, file) == info->results[i].bytes);
    CHECK(fclose(file) == 0);
  }
  return 0;
}
