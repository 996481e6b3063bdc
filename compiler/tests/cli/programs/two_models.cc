// Two headers in one translation unit, and what the class has beyond tfcompile's.
#include <cmath>

#include "check.h"
#include "counter.h"
#include "digits.h"

static size_t allocations = 0;

void *operator new(size_t bytes) {
  ++allocations;
  return std::malloc(bytes);
}
void operator delete(void *memory) noexcept { std::free(memory); }
void operator delete(void *memory, size_t) noexcept { std::free(memory); }

static float Noise(a::Model &model) {
  CHECK(model.Run());
  return model.result_noise(0);
}

int main() {
  a::Model first, second;
  const float one = Noise(first), two = Noise(first);
  CHECK(one != two && Noise(second) == one);
  first.set_random_seed(1);
  CHECK(Noise(first) != one);
  first.set_random_seed(0);
  a::Model moved = std::move(first);
  CHECK(Noise(moved) == one);
  second = std::move(moved);
  CHECK(Noise(second) == two);

  b::Model digits;
  for (firnc::Model *model : std::initializer_list<firnc::Model *>{&second, &digits}) {
    const size_t before = allocations;
    CHECK(model->Run() && allocations == before);
    for (const void *buffer : {model->arg_data(0), model->results()[0]}) {
      CHECK(reinterpret_cast<uintptr_t>(buffer) % 64 == 0);
    }
  }
  float total = 0;
  for (int i = 0; i < 10; ++i) total += digits.result0(0, i);
  CHECK(std::abs(total - 1) < 1e-5);

  const auto *shape = digits.ProgramShape();
  CHECK(shape->parameters_size() == 1 && shape->parameters(0).element_type() == FIRNC_F32);
  CHECK(shape->result().tuple_shapes_size() == 1);
  CHECK(shape->result().tuple_shapes(0).dimensions(1) == 10);
}
