#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <functional>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>
#ifdef _MSC_VER
#include <intrin.h>
#endif

namespace firnc {
namespace detail {

// Shares parallel loops between the calling thread, in seat 0, and the helpers that have arrived.
//
// Seat i owns the i-th contiguous share of every loop, so that its data stays in its cache from
// one loop to the next. Forking writes one cache line, and joining reads one for each helper. The
// caller waits for tasks and never for threads: it steals the share of a helper that is absent.
class Team {
 public:
  explicit Team(size_t size) : seats_(size) {}

  size_t size() const { return seats_.size(); }

  // Says whether this starts a run. Helpers stay until it ends.
  bool BeginRun() { return !running_.load(kRelaxed) && !running_.exchange(true); }
  void EndRun() { running_.store(false, kRelaxed); }
  void Dismiss() { dismissed_.store(true, kRelaxed); }

  // Says whether the seat was empty. If so, a helper must be sent to it.
  bool Reserve(size_t seat) {
    return !seats_[seat].taken.load() && !seats_[seat].taken.exchange(true);
  }
  void Release(size_t seat) { seats_[seat].taken.store(false); }

  void Fork(firnc_task task, void *context, size_t count) {
    forked_ += count;
    task_.store(task, kRelease);
    context_.store(context, kRelease);
    count_.store(count, kRelease);
    stamp_.store(++epoch_ << 16 | (std::min)(count, size()), kRelease);
  }

  void Join() {
    Work(0, stamp_.load(kRelaxed));
    for (unsigned spins = 1; Finished() != forked_; ++spins) Wait(spins);
  }

  // Works in a reserved seat until no run has needed it for a while.
  void Help(size_t seat) {
    do {
      Serve(seat);
      Release(seat);
      // A run that began just now may have seen the seat still taken.
    } while (running_.load() && Reserve(seat));
  }

 private:
  static constexpr auto kRelaxed = std::memory_order_relaxed;
  static constexpr auto kAcquire = std::memory_order_acquire;
  static constexpr auto kRelease = std::memory_order_release;
  // Two lines, because CPUs fetch lines in pairs.
  static constexpr size_t kApart = 128;
  // A share is taken in whole parts, of which it has at most this many.
  static constexpr uint64_t kParts = 16;

  struct alignas(kApart) Seat {
    // epoch << 16 | first << 8 | last: the parts of the share that nobody has claimed. An older
    // epoch means all of them, so a fork need not write here.
    std::atomic<uint64_t> unclaimed{0};
    // How many tasks this seat has ever done.
    std::atomic<size_t> finished{0};
    std::atomic<bool> taken{false};
  };

  struct Loop {
    uint64_t epoch, shares;
    firnc_task task;
    void *context;
    uint64_t count;
  };

  // Spins, but now and then gives way in case the awaited thread has no core. Says if it did.
  static bool Wait(unsigned spins) {
#if defined(_M_X64) || defined(_M_IX86)
    _mm_pause();
#elif defined(__x86_64__) || defined(__i386__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ __volatile__("isb");
#endif
    if (spins % 512 != 0) return false;
    std::this_thread::yield();
    return true;
  }

  size_t Finished() const {
    size_t tasks = 0;
    for (const Seat &seat : seats_) tasks += seat.finished.load(kAcquire);
    return tasks;
  }

  void Serve(size_t seat) {
    using Clock = std::chrono::steady_clock;
    // Long enough to bridge runs made back to back, which then wake nobody.
    constexpr std::chrono::microseconds kLinger(500);
    uint64_t served = 0, stamp_at_last_check = 0;
    Clock::time_point needed = Clock::now();
    for (unsigned spins = 1;; ++spins) {
      if (const uint64_t stamp = stamp_.load(kAcquire); stamp != served) {
        Work(seat, served = stamp);
        spins = 0;
      } else if (Wait(spins)) {
        const Clock::time_point now = Clock::now();
        if (running_.load(kRelaxed) || stamp != stamp_at_last_check) needed = now;
        if (now - needed > kLinger || dismissed_.load(kRelaxed)) return;
        stamp_at_last_check = stamp;
      }
    }
  }

  void Work(size_t seat, uint64_t stamp) {
    // A late helper can read a later loop's fields here. But then the loop of `stamp` is over, all
    // its shares are claimed, and the fields are never used.
    const Loop loop{stamp >> 16, stamp & 0xffff, task_.load(kAcquire), context_.load(kAcquire),
                    count_.load(kAcquire)};
    if (seat >= loop.shares) return;
    for (size_t i = 0; i < loop.shares && stamp_.load(kRelaxed) == stamp; ++i) {
      while (WorkOnShare(loop, static_cast<size_t>((seat + i) % loop.shares), seat)) {
      }
    }
  }

  // Claims a range of a share and does it, or says that nothing is left. Starting a range costs
  // some recomputation, so the owner takes three quarters of what is left, from the front. Others
  // take half, from the back.
  bool WorkOnShare(const Loop &loop, size_t share, size_t seat) {
    const uint64_t start = Split(loop.count, share, loop.shares);
    const uint64_t tasks = Split(loop.count, share + 1, loop.shares) - start;
    const uint64_t parts = (std::min)(tasks, kParts);
    std::atomic<uint64_t> &unclaimed = seats_[share].unclaimed;
    uint64_t seen = unclaimed.load(kRelaxed), left, from, to;
    do {
      const bool untouched = seen >> 16 < loop.epoch;
      uint64_t first = untouched ? 0 : seen >> 8 & 0xff, last = untouched ? parts : seen & 0xff;
      if (seen >> 16 > loop.epoch || first == last) return false;
      if (share == seat) {
        from = first;
        to = first += Split(last - first, 3, 4);
      } else {
        to = last;
        from = last -= Split(last - first, 1, 2);
      }
      left = loop.epoch << 16 | first << 8 | last;
    } while (!unclaimed.compare_exchange_weak(seen, left, std::memory_order_acq_rel, kRelaxed));

    const size_t begin = static_cast<size_t>(start + Split(tasks, from, parts));
    const size_t end = static_cast<size_t>(start + Split(tasks, to, parts));
    loop.task(loop.context, begin, end, seat);
    std::atomic<size_t> &finished = seats_[seat].finished;
    finished.store(finished.load(kRelaxed) + (end - begin), kRelease);
    return true;
  }

  // `whole * numerator / denominator`, rounded up.
  static uint64_t Split(uint64_t whole, uint64_t numerator, uint64_t denominator) {
    return (whole * numerator + denominator - 1) / denominator;
  }

  // The line that helpers watch. The stamp is epoch << 16 | shares.
  alignas(kApart) std::atomic<uint64_t> stamp_{0};
  std::atomic<firnc_task> task_{nullptr};
  std::atomic<void *> context_{nullptr};
  std::atomic<size_t> count_{0};
  std::atomic<bool> running_{false}, dismissed_{false};
  std::vector<Seat> seats_;

  // The caller's own.
  alignas(kApart) uint64_t epoch_ = 0;
  size_t forked_ = 0;
};

// Threads that sleep until they are given a function.
class Threads {
 public:
  void Start(size_t count) {
    while (threads_.size() < count) threads_.emplace_back([this] { Serve(); });
  }

  ~Threads() {
    for (size_t i = 0; i < threads_.size(); ++i) Schedule(nullptr);
    for (std::thread &thread : threads_) thread.join();
  }

  // An empty function ends the thread that gets it.
  void Schedule(std::function<void()> function) {
    std::unique_lock<std::mutex> lock(mutex_);
    waiting_.push_back(std::move(function));
    lock.unlock();
    wake_.notify_one();
  }

 private:
  void Serve() {
    for (;;) {
      std::unique_lock<std::mutex> lock(mutex_);
      wake_.wait(lock, [this] { return !waiting_.empty(); });
      const std::function<void()> function = std::move(waiting_.back());
      waiting_.pop_back();
      lock.unlock();
      if (!function) return;
      function();
    }
  }

  std::mutex mutex_;
  std::condition_variable wake_;
  std::vector<std::function<void()>> waiting_;
  std::vector<std::thread> threads_;
};

}  // namespace detail

// An executor for one run at a time. Its threads spin during a run and sleep soon after EndRun.
class Pool {
 public:
  // Has a function called on another thread, sooner or later.
  using Schedule = std::function<void(std::function<void()>)>;

  // Borrows `workers - 1` threads for each run. The calling thread is the first worker.
  Pool(size_t workers, Schedule schedule)
      : team_(std::make_shared<detail::Team>(Bounded(workers))), schedule_(std::move(schedule)) {}

  // Starts threads of its own.
  explicit Pool(size_t workers) : Pool(workers, StartThreads(Bounded(workers) - 1)) {}

  Pool(const Pool &) = delete;
  Pool &operator=(const Pool &) = delete;

  ~Pool() {
    team_->EndRun();
    team_->Dismiss();
  }

  const firnc_executor *executor() const { return &executor_; }
  void EndRun() { team_->EndRun(); }

 private:
  static size_t Bounded(size_t workers) { return std::clamp<size_t>(workers, 1, 0xffff); }

  static Schedule StartThreads(size_t count) {
    auto threads = std::make_shared<detail::Threads>();
    threads->Start(count);
    return [threads](std::function<void()> function) { threads->Schedule(std::move(function)); };
  }

  static void ParallelFor(void *state, firnc_task task, void *context, size_t count) {
    Pool &pool = *static_cast<Pool *>(state);
    if (count == 1) task(context, 0, 1, 0);
    if (count <= 1) return;
    pool.team_->Fork(task, context, count);
    if (pool.team_->BeginRun()) pool.Enlist();
    pool.team_->Join();
  }

  void Enlist() {
    for (size_t seat = 1; seat < team_->size(); ++seat) {
      if (!team_->Reserve(seat)) continue;
      schedule_([team = team_, seat, caller = std::this_thread::get_id()] {
        // Eigen calls the function on the spot when its queue is full.
        std::this_thread::get_id() == caller ? team->Release(seat) : team->Help(seat);
      });
    }
  }

  // Shared with the helpers, since a borrowed thread can arrive after the pool is gone.
  std::shared_ptr<detail::Team> team_;
  Schedule schedule_;
  firnc_executor executor_{ParallelFor, this};
};

}  // namespace firnc
