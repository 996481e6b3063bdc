#include <algorithm>
#include <climits>
#include <cstdio>
#include <cstring>
#include <memory>
#include <new>
#include <string>
#include <string_view>
#include <vector>

namespace Eigen {
struct ThreadPoolDevice;
}

namespace firnc {

// Answers what tfcompile's xla::ShapeProto does.
class Shape {
 public:
  static constexpr int kTuple = 13;

  explicit Shape(const firnc_tensor *array) : tensors_(array) {}
  Shape(const firnc_tensor *elements, int count) : tensors_(elements), tuple_size_(count) {}

  int element_type() const { return tuple_size_ < 0 ? static_cast<int>(tensors_->type) : kTuple; }
  int dimensions_size() const { return tuple_size_ < 0 ? static_cast<int>(tensors_->rank) : 0; }
  int64_t dimensions(int index) const { return tensors_->dims[index]; }
  int tuple_shapes_size() const { return (std::max)(tuple_size_, 0); }
  Shape tuple_shapes(int index) const { return Shape(tensors_ + index); }

 private:
  const firnc_tensor *tensors_;
  int tuple_size_ = -1;
};

// Answers what tfcompile's xla::ProgramShapeProto does. The random state is left out.
class Signature {
 public:
  explicit Signature(const firnc_info &info) : info_(&info) {}

  int parameters_size() const { return Visible(info_->num_arguments); }
  Shape parameters(int index) const { return Shape(info_->arguments + index); }
  Shape result() const { return Shape(info_->results, Visible(info_->num_results)); }

 private:
  int Visible(size_t count) const { return static_cast<int>(count) - info_->has_random_state; }

  const firnc_info *info_;
};

// The base of every generated class: a model with its buffers and threads. An instance does one
// run at a time, and any number of instances can run at once.
class Model {
 public:
  using StaticData = firnc_info;

  enum class AllocMode {
    ARGS_VARIABLES_RESULTS_PROFILES_AND_TEMPS,
    // The caller sets every argument and variable to memory of its own.
    RESULTS_PROFILES_AND_TEMPS_ONLY,
  };

  explicit Model(const firnc_info &info,
                 AllocMode mode = AllocMode::ARGS_VARIABLES_RESULTS_PROFILES_AND_TEMPS)
      : info_(&info), signature_(info), counters_(2 * info.num_counters) {
    const bool owns_args = mode == AllocMode::ARGS_VARIABLES_RESULTS_PROFILES_AND_TEMPS;
    for (int i = 0; i < static_cast<int>(info.num_arguments); ++i) {
      const bool owned = owns_args || i == num_args();
      args_.push_back(owned ? Own(info.arguments[i].bytes) : nullptr);
    }
    for (size_t i = 0; i < info.num_results; ++i) {
      results_.push_back(Own(info.results[i].bytes));
      has_updates_ |= info.results[i].updates >= 0;
    }
    results_.push_back(counters_.data());
    set_executor(nullptr, 1);
  }

  Model(Model &&) = default;
  Model &operator=(Model &&) = default;
  virtual ~Model() = default;

  // Computes the results and updates the variables. On failure error_msg() says why.
  bool Run() {
    const bool ok = Call([this](void *scratch, const firnc_executor *executor) {
      return info_->run(args_.data(), results_.data(), scratch, executor);
    });
    if (ok && has_updates_) ApplyUpdates();
    return ok;
  }

  std::string error_msg() const {
    if (status_ == FIRNC_STATUS_UNSUPPORTED_CPU) {
      return "this CPU lacks features that the model was compiled for; see --target_cpu";
    }
    return status_ == FIRNC_STATUS_OK ? "" : static_cast<const char *>(scratch_.get());
  }

  // Runs on an executor of the caller's, whose workers are numbered below `workers`.
  void set_executor(const firnc_executor *executor, size_t workers) {
    const size_t helpers = executor && workers > 1 ? workers - 1 : 0;
    scratch_ = Allocate(info_->scratch_bytes + helpers * info_->worker_bytes);
    status_ = FIRNC_STATUS_OK;
    executor_ = executor;
#ifndef FIRNC_NO_THREADS
    pool_.reset();
#endif
  }

#ifndef FIRNC_NO_THREADS
  // Runs on `count` threads, of which the calling thread is one.
  void set_num_threads(int count) { UsePool(count); }

  // Runs on as many threads as the device has, of which the calling thread is one. It is a
  // template so that only its callers need Eigen.
  template <class Device>
  void set_thread_pool(const Device *device) {
    UsePool(device ? device->numThreads() : 1,
            [device](std::function<void()> help) { device->getPool()->Schedule(std::move(help)); });
  }
  void set_thread_pool(std::nullptr_t) { set_executor(nullptr, 1); }
#endif

  // Restarts this instance's stateful random operations. A new instance has the seed zero.
  void set_random_seed(uint64_t seed) {
    const uint64_t state[2] = {seed, 0};
    if (info_->has_random_state) std::memcpy(args_.back(), state, sizeof state);
  }

  const firnc_info &info() const { return *info_; }
  const Signature *ProgramShape() const { return &signature_; }
  int num_args() const { return signature_.parameters_size(); }
  int num_results() const { return signature_.result().tuple_shapes_size(); }
  int num_variables() const { return static_cast<int>(info_->num_variables); }

  void *arg_data(size_t index) { return args_[index]; }
  const void *arg_data(size_t index) const { return args_[index]; }
  // Only variables that the model updates are written to.
  void set_arg_data(size_t index, const void *data) { args_[index] = const_cast<void *>(data); }
  void *result_data(size_t index) { return results_[index]; }
  const void *result_data(size_t index) const { return results_[index]; }
  void **results() { return results_.data(); }
  const void *const *results() const { return results_.data(); }

  // In bytes, or -1 if an int cannot hold it. info() has every size.
  int arg_size(int index) const { return Narrow(info_->arguments[index].bytes); }
  int result_size(int index) const { return Narrow(info_->results[index].bytes); }

  // Names are always compiled in. A name that is absent gives -1, and an index null.
  bool HasNameIndices() const { return true; }
  int LookupArgIndex(std::string_view name) const {
    return Find(info_->arguments, 0, num_feeds(), name);
  }
  // The index is among all the arguments.
  int LookupVariableIndex(std::string_view name) const {
    return Find(info_->arguments, num_feeds(), num_args(), name);
  }
  int LookupResultIndex(std::string_view name) const {
    return Find(info_->results, 0, num_results(), name);
  }
  const char *GetArgName(int index) const { return Name(info_->arguments, num_args(), index); }
  // The index is among the variables.
  const char *GetVariableName(int index) const {
    return Name(info_->arguments + num_feeds(), num_variables(), index);
  }
  const char *GetResultName(int index) const { return Name(info_->results, num_results(), index); }

  // With --xla_hlo_profile: each kernel's clock ticks, then each one's calls, over all runs.
  bool hlo_profiling_enabled() const { return !counters_.empty(); }
  const int64_t *profile_counters() const { return counters_.empty() ? nullptr : counters_.data(); }
  void reset_profile_counters() { std::fill(counters_.begin(), counters_.end(), 0); }

  // The counters as a table, in the kernels' order.
  std::string ProfileReport() const {
    const size_t kernels = info_->num_counters;
    long long total = 0;
    for (size_t i = 0; i < kernels; ++i) total += counters_[i];
    std::string report = "           ticks   share       calls  kernel\n";
    for (size_t i = 0; i < kernels; ++i) {
      const long long ticks = counters_[i], calls = counters_[kernels + i];
      const double share = total ? static_cast<double>(ticks) / static_cast<double>(total) : 0;
      char figures[80];
      std::snprintf(figures, sizeof figures, "%16lld  %5.1f%%  %10lld  ", ticks, 100 * share, calls);
      report.append(figures).append(info_->counter_names[i]).append("\n");
    }
    return report;
  }

 protected:
  // Lends this instance's scratch memory and threads to an entry.
  template <class Entry>
  bool Call(Entry entry) {
    status_ = entry(scratch_.get(), executor_);
#ifndef FIRNC_NO_THREADS
    if (pool_) pool_->EndRun();
#endif
    return status_ == FIRNC_STATUS_OK;
  }

 private:
  static constexpr std::align_val_t kAlignment{FIRNC_SCRATCH_ALIGNMENT};

  struct Free {
    void operator()(void *memory) const { ::operator delete(memory, kAlignment); }
  };
  using Memory = std::unique_ptr<void, Free>;

  static Memory Allocate(size_t bytes) {
    return Memory(::operator new((std::max<size_t>)(bytes, 1), kAlignment));
  }

  void *Own(size_t bytes) {
    buffers_.push_back(Allocate(bytes));
    return std::memset(buffers_.back().get(), 0, bytes);
  }

  void ApplyUpdates() {
    for (size_t i = 0; i < info_->num_results; ++i) {
      const firnc_tensor &result = info_->results[i];
      if (result.updates < 0 || result.bytes == 0) continue;
      std::memcpy(args_[static_cast<size_t>(result.updates)], results_[i], result.bytes);
    }
  }

#ifndef FIRNC_NO_THREADS
  template <class... Schedule>
  void UsePool(int threads, Schedule... schedule) {
    const size_t wanted = static_cast<size_t>((std::max)(threads, 1));
    const size_t workers = (std::min)(wanted, info_->max_workers);
    auto pool = workers > 1 ? std::make_unique<Pool>(workers, schedule...) : nullptr;
    set_executor(pool ? pool->executor() : nullptr, workers);
    pool_ = std::move(pool);
  }
#endif

  int num_feeds() const { return num_args() - num_variables(); }

  static int Narrow(size_t bytes) { return bytes > INT_MAX ? -1 : static_cast<int>(bytes); }

  static int Find(const firnc_tensor *tensors, int begin, int end, std::string_view name) {
    for (int i = begin; i < end && !name.empty(); ++i) {
      if (name == tensors[i].name) return i;
    }
    return -1;
  }

  static const char *Name(const firnc_tensor *tensors, int count, int index) {
    return index >= 0 && index < count ? tensors[index].name : nullptr;
  }

  const firnc_info *info_;
  Signature signature_;
  std::vector<int64_t> counters_;
  // The results are followed by the counters.
  std::vector<void *> args_, results_;
  std::vector<Memory> buffers_;
  Memory scratch_;
  const firnc_executor *executor_ = nullptr;
#ifndef FIRNC_NO_THREADS
  std::unique_ptr<Pool> pool_;
#endif
  firnc_status status_ = FIRNC_STATUS_OK;
  bool has_updates_ = false;
};

}  // namespace firnc

// The names that programs written for tfcompile use. They stand in for TensorFlow's own header,
// so a program that needs the real one includes it first, or defines FIRNC_NO_TENSORFLOW_NAMES.
#if !defined(FIRNC_NO_TENSORFLOW_NAMES) && \
    !defined(TENSORFLOW_COMPILER_TF2XLA_XLA_COMPILED_CPU_FUNCTION_H_)
#define TENSORFLOW_COMPILER_TF2XLA_XLA_COMPILED_CPU_FUNCTION_H_
namespace tensorflow {
using XlaCompiledCpuFunction = firnc::Model;
using int8 = int8_t;
using int16 = int16_t;
using int32 = int32_t;
using int64 = int64_t;
using uint8 = uint8_t;
using uint16 = uint16_t;
using uint32 = uint32_t;
using uint64 = uint64_t;
using std::string;
}  // namespace tensorflow
namespace xla {
using ProgramShapeProto = firnc::Signature;
using ShapeProto = firnc::Shape;
}  // namespace xla
#endif
