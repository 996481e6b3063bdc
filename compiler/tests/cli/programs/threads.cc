// Every way to give a model threads must give the bits that one thread gives.
#include "model.h"

#include <cmath>

#include "check.h"

#define EIGEN_USE_THREADS
#include <unsupported/Eigen/CXX11/Tensor>

static std::string Answer(Model &model) {
  for (int i = 0; i < model.arg0_count(); ++i) model.arg0_data()[i] = std::sin(i);
  for (int i = 0; i < model.arg1_count(); ++i) model.arg1_data()[i] = std::cos(i);
  CHECK(model.Run());
  return std::string(static_cast<const char *>(model.result_data(0)), model.result0_size()) +
         std::string(static_cast<const char *>(model.result_data(1)), model.result1_size());
}

int main() {
  Model model;
  CHECK(model.info().max_workers >= 4);
  const std::string expected = Answer(model);
  for (const int threads : {2, 3, 40, 1, 0}) {
    model.set_num_threads(threads);
    CHECK(Answer(model) == expected);
  }

  // Instances share one pool, and even run on its own threads, so that helpers cannot arrive.
  Eigen::ThreadPool pool(3);
  const Eigen::ThreadPoolDevice device(&pool, 3);
  model.set_thread_pool(&device);
  Eigen::Barrier done(4);
  for (int i = 0; i < 4; ++i) {
    pool.Schedule([&] {
      Model other;
      other.set_thread_pool(&device);
      CHECK(Answer(other) == expected);
      done.Notify();
    });
  }
  CHECK(Answer(model) == expected);
  done.Wait();
  Model moved = std::move(model);
  CHECK(Answer(moved) == expected);
}
