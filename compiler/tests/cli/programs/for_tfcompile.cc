// Written for tfcompile. It must build against tfcompile's header and firnc's alike.
#include <cstring>
#include <memory>

#include "check.h"
#include "model.h"

using Counter = my::space::Counter;
using Base = tensorflow::XlaCompiledCpuFunction;

static_assert(Counter::kNumArgs == 4 && Counter::kNumVariables == 2 && Counter::kNumResults == 4);

static void OwnedBuffers() {
  Counter model;
  model.set_thread_pool(nullptr);
  for (int i = 0; i < model.arg_x_count(); ++i) model.arg_x_data()[i] = 1;
  std::memset(model.var_total_data(), 0, model.var_total_size());
  model.arg0(1, 2) = 10;
  model.arg1() = tensorflow::int64{1} << 40;
  const float rate = 0.5f;
  model.set_var_rate_data(&rate);

  CHECK(model.Run() && model.Run() && model.error_msg().empty());
  const Counter &view = model;
  CHECK(view.var_total(0, 0) == 1 && view.var_total(1, 2) == 10 && view.var_rate() == rate);
  CHECK(view.result_sum(1, 2) == 10 && view.result0_data() == view.result_data(0));
  CHECK(view.result1() == -(int64_t{1} << 40) && view.result1_size() == 8);
  CHECK(Counter::ArgSize(0) == 24 && view.arg_size(1) == 8 && view.result_size(2) == 16);
  CHECK(!view.hlo_profiling_enabled() && view.profile_counters() == nullptr);
}

static void ThroughTheBaseClass() {
  const std::unique_ptr<Base> model =
      std::make_unique<Counter>(Base::AllocMode::RESULTS_PROFILES_AND_TEMPS_ONLY);
  CHECK(model->num_args() == 4 && model->num_variables() == 2 && model->num_results() == 4);
  CHECK(model->arg_data(0) == nullptr && model->HasNameIndices());
  CHECK(model->LookupArgIndex("x") == 0 && model->LookupArgIndex("rate") == -1);
  CHECK(model->LookupVariableIndex("total") == 3 && model->LookupResultIndex("noise") == 2);
  CHECK(model->GetVariableName(0) == std::string("rate") && model->GetArgName(9) == nullptr);
  CHECK(model->GetResultName(0) == std::string("sum"));
  const xla::ProgramShapeProto *shape = model->ProgramShape();
  CHECK(shape != nullptr);

  alignas(16) float x[6] = {1, 2, 3, 4, 5, 6}, rate = 2, total[6] = {100};
  alignas(16) tensorflow::int64 flag = 7;
  model->set_arg_data(0, x);
  model->set_arg_data(1, &flag);
  model->set_arg_data(2, &rate);
  model->set_arg_data(3, total);
  CHECK(model->Run());
  CHECK(total[0] == 102 && total[5] == 12);
  CHECK(static_cast<const float *>(model->result_data(0))[5] == 12);
}

int main() {
  OwnedBuffers();
  ThroughTheBaseClass();
}
