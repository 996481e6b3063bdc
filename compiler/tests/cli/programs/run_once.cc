// Says how a run went, and prints the profile if there is one.
#include "model.h"

int main() {
  Model model;
  // A model with no parallel loops must never ask for a thread.
  struct Device {
    int numThreads() const { return 8; }
    const Device *getPool() const { return this; }
    void Schedule(std::function<void()>) const { std::puts("asked for a thread"); }
  } device;
  model.set_thread_pool(&device);
  std::puts(model.Run() ? "ran" : model.error_msg().c_str());
  if (model.hlo_profiling_enabled()) std::fputs(model.ProfileReport().c_str(), stdout);
}
