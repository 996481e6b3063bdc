// Drives the header's pool with plain tasks, so that ThreadSanitizer sees every access.
#include <ctime>

#include "check.h"
#include "model.h"

namespace {

using Function = std::function<void()>;

struct Loop {
  std::vector<int> visits, owner;
  // Not atomic: the sanitizer objects if two calls have one worker at the same time.
  std::vector<int> calls;
  std::chrono::microseconds delay;
};

void Visit(void *context, size_t begin, size_t end, size_t worker) {
  Loop &loop = *static_cast<Loop *>(context);
  CHECK(begin < end && end <= loop.visits.size() && worker < loop.calls.size());
  ++loop.calls[worker];
  for (size_t i = begin; i < end; ++i) {
    ++loop.visits[i];
    loop.owner[i] = static_cast<int>(worker);
    if (loop.delay.count()) std::this_thread::sleep_for(loop.delay);
  }
}

Loop RunLoop(firnc::Pool &pool, size_t workers, size_t count, int delay = 0) {
  Loop loop{std::vector<int>(count), std::vector<int>(count), std::vector<int>(workers),
            std::chrono::microseconds(delay)};
  pool.executor()->parallel_for(pool.executor()->state, Visit, &loop, count);
  for (const int visits : loop.visits) CHECK(visits == 1);
  return loop;
}

void Stress(firnc::Pool &pool, size_t workers, int runs) {
  for (int run = 0; run < runs; ++run) {
    for (const size_t count : {0, 1, 2, 3, 100, 5, 17, 2, 1000}) RunLoop(pool, workers, count);
    pool.EndRun();
    // Around the time at which helpers leave.
    if (run % 8 == 0) std::this_thread::sleep_for(std::chrono::microseconds(400 + run));
  }
}

void EveryTaskRunsOnceEvenWhenOversubscribed() {
  for (const size_t workers : {1, 2, 3, 24}) {
    firnc::Pool pool(workers);
    Stress(pool, workers, 200);
  }
}

void WorkersTakeTheirOwnShareInFewPieces() {
  firnc::Pool pool(2);
  const Loop loop = RunLoop(pool, 2, 128, 4000);
  CHECK(loop.owner[0] == 0 && loop.owner[47] == 0 && loop.owner[64] == 1 && loop.owner[111] == 1);
  CHECK(loop.calls[0] + loop.calls[1] <= 9);
}

void AbsentHelpersAreNotWaitedFor() {
  std::vector<Function> queued;
  {
    firnc::Pool pool(4, [&](Function help) { queued.push_back(help); });
    Stress(pool, 4, 10);
    CHECK(queued.size() == 3);
  }
  // They arrive after the pool is gone.
  for (Function &help : queued) std::thread(help).join();
}

void HelpersCalledOnTheSpotDoNotBlock() {
  firnc::Pool pool(4, [](Function help) { help(); });
  Stress(pool, 4, 10);
}

void AnIdlePoolSleeps() {
  firnc::Pool pool(4);
  Stress(pool, 4, 3);
  std::this_thread::sleep_for(std::chrono::milliseconds(200));
  const std::clock_t before = std::clock();
  std::this_thread::sleep_for(std::chrono::milliseconds(300));
  CHECK(std::clock() - before < CLOCKS_PER_SEC / 100);
}

}  // namespace

int main() {
  EveryTaskRunsOnceEvenWhenOversubscribed();
  WorkersTakeTheirOwnShareInFewPieces();
  AbsentHelpersAreNotWaitedFor();
  HelpersCalledOnTheSpotDoNotBlock();
  AnIdlePoolSleeps();
}
