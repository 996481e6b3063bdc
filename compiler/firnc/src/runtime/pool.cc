// The header's thread pool behind C functions, for pool.rs.

#include <stddef.h>
#include <stdint.h>

extern "C" {
#include "abi.h"
}
#include "pool.h"

extern "C" {

firnc::Pool *firnc_pool_new(size_t workers) try {
  return new firnc::Pool(workers);
} catch (const std::exception &) {
  return nullptr;
}

const firnc_executor *firnc_pool_executor(const firnc::Pool *pool) { return pool->executor(); }

void firnc_pool_end_run(firnc::Pool *pool) { pool->EndRun(); }

void firnc_pool_delete(firnc::Pool *pool) { delete pool; }
}
