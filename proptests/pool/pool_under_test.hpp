// The pool that pool_model_test.cpp drives, with a gate for each task.
#pragma once

#include <rapidcheck.h>

#include <algorithm>
#include <chrono>
#include <deque>
#include <map>
#include <set>

#ifdef LOCKSTEP_ON_REAL_THREADS
#include <condition_variable>
#include <lockstep/pool.hpp>
#include <thread>
#else
#include <lockstep/sim/sim.hpp>

#include "engine/kernel/strategy.hpp"
#endif

namespace lockstep::tests {

#ifdef LOCKSTEP_ON_REAL_THREADS
namespace threads = std;
using Executor = ThreadPoolExecutor;
/// Each is at least 50 µs, so it ends only a hang.
inline constexpr int most_looks = 400'000;
#else
namespace threads = sim;
using Executor = sim::ThreadPoolExecutor;
/// A sleep ends only when the pool is at rest, and this many outlast the short keep-alive.
inline constexpr int most_looks = 8;
#endif

/// What a user can see of a pool at rest.
struct Seen {
  RunState state = RunState::running;
  std::set<std::size_t> running;
  std::size_t queued = 0, completed = 0, rejected = 0, threads_started = 0, threads_ended = 0;

  bool operator==(const Seen&) const = default;
  friend std::ostream& operator<<(std::ostream& out, const Seen& seen) {
    return out << to_string(seen.state) << ", running " << rc::toString(seen.running) << ", queued "
               << seen.queued << ", completed " << seen.completed << ", rejected " << seen.rejected
               << ", threads started " << seen.threads_started << " and ended "
               << seen.threads_ended;
  }
};

class Pool {
  threads::mutex mutex_;
  threads::condition_variable opened_;
  std::map<std::size_t, bool> throws_;  ///< For each task whose gate is open.
  bool are_all_open_ = false;
  Seen seen_;

 public:
  explicit Pool(Options options) : executor(with_counted_threads(std::move(options))) {}
  Pool(const Pool&) = delete;
  Pool& operator=(const Pool&) = delete;
  ~Pool() {
    change([&] { are_all_open_ = true; });
  }

  void execute(std::size_t task) {
    const auto body = [this, task] {
      std::unique_lock lock(mutex_);
      seen_.running.insert(task);
      opened_.wait(lock, [&] { return are_all_open_ || throws_.contains(task); });
      seen_.running.erase(task);
      if (throws_[task]) throw std::runtime_error("as the test asked");
    };
    if (!executor.try_execute(body)) change([&] { ++seen_.rejected; });
  }

  void end(std::size_t task, bool throws) {
    change([&] { throws_[task] = throws; });
  }

  void let_keep_alive_pass(const Seen& expected) {
    executor.set_keep_alive_time(std::chrono::microseconds(200));
    at_rest(expected);
    executor.set_keep_alive_time(std::chrono::hours(1));
  }

  /// Real threads give no sign that they are at rest, so it looks until it sees what it should.
  Seen at_rest(const Seen& expected) {
    for (int looks = 1;; ++looks) {
      threads::this_thread::sleep_for(std::chrono::microseconds(50));
      if (Seen now = look(); now == expected || looks == most_looks) return now;
    }
  }

  Executor executor;

 private:
  void change(const auto& action) {
    const std::scoped_lock lock(mutex_);
    action();
    opened_.notify_all();
  }

  Options with_counted_threads(Options options) {
    options.keep_alive = std::chrono::hours(1);
    options.error_handler = [](const std::exception_ptr&) {};
    options.thread_factory = [this](std::uint64_t) {
      return ThreadSetup{.on_start = [this] { change([&] { ++seen_.threads_started; }); },
                         .on_exit = [this] { change([&] { ++seen_.threads_ended; }); }};
    };
    return options;
  }

  Seen look() {
    const Summary summary = executor.summary();
    const std::scoped_lock lock(mutex_);
    Seen now = seen_;
    now.state = summary.run_state;
    now.queued = summary.queue_size;
    now.completed = summary.completed_task_count;
    return now;
  }
};

/// Calls `body` with a new pool, once on real threads or for a few schedules in the simulator.
void with_each_schedule(const Options& options, const auto& body) {
#ifdef LOCKSTEP_ON_REAL_THREADS
  Pool pool(options);
  body(pool);
#else
  // Not `sim::search`, which would shrink a schedule each time that RapidCheck shrinks the
  // commands.
  namespace kernel = detail::kernel;
  for (std::uint64_t seed = 0; seed < 8; ++seed) {
    std::exception_ptr failure;
    const auto strategy = kernel::make_sampler(kernel::Sampling::blend, seed, 1000);
    strategy->clock = kernel::Clock::ordered;
    const sim::detail::PoolEvents events(nullptr);
    const auto once = [&] {
      Pool pool(options);
      failure = detail::attempt([&] { body(pool); });
    };
    const kernel::Outcome outcome = kernel::Scheduler::run(kernel::make_body(once), *strategy, {});
    if (failure) std::rethrow_exception(failure);
    if (outcome.failure) RC_FAIL(outcome.failure->message);
  }
#endif
}

}  // namespace lockstep::tests
