// The loads, written once for every C++ pool. Bench.java has the same ones for the JDK.
#pragma once

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdint>
#include <future>
#include <string>
#include <thread>
#include <vector>

namespace lockstep::bench {

using Clock = std::chrono::steady_clock;

enum class Shape : std::uint8_t {
  flood,
  promise,
  future,
  latency,
  backlog,
  removal,
  purge,
  spaced,
  timers_add,
  timers_cancel,
  batch,
  parallel_for,
  sort,
  then_chain,
  resumptions,
  when_all,
  with_timeout,
  subtasks,
  subtask_tree,
};
/// What a flood gives its tasks to.
enum class Via : std::uint8_t { pool, strand, asio };
enum class Queue : std::uint8_t { unbounded, bounded, hand_off, priority };
enum class Machine : std::uint8_t { idle, busy, one_core };
inline constexpr std::size_t bounded_capacity = 1024;

struct Load {
  std::string name;
  Shape shape = Shape::flood;
  int producers = 1;
  int workers = 2;
  int tasks = 1'000'000;
  int task_nanoseconds = 0;
  int bursts = 1;  ///< Each is waited for before the next.
  Queue queue = Queue::unbounded;
  Via via = Via::pool;
  std::size_t percentile = 50;  ///< For `spaced`.
  Machine machine = Machine::idle;
  bool spins = false;  ///< Our pool gets an `idle_spin` of a millisecond.

  [[nodiscard]] bool is_ours_alone() const {
    return shape == Shape::backlog || shape == Shape::removal || shape == Shape::purge;
  }
  [[nodiscard]] bool has_timers() const {
    return shape == Shape::timers_add || shape == Shape::timers_cancel;
  }
  [[nodiscard]] bool is_fork_join() const {
    return shape == Shape::parallel_for || shape == Shape::sort || shape == Shape::subtasks ||
           shape == Shape::subtask_tree;
  }
  [[nodiscard]] bool is_composed() const {
    return shape == Shape::when_all || shape == Shape::with_timeout;
  }
};

/// Each load on an idle machine, and then most of them on a busy one and on one core.
const std::vector<Load>& loads();

inline double nanoseconds_since(Clock::time_point start) {
  return std::chrono::duration<double, std::nano>(Clock::now() - start).count();
}

inline void work_for(int nanoseconds) {
  if (nanoseconds == 0) return;
  for (const auto start = Clock::now(); nanoseconds_since(start) < nanoseconds;) {
  }
}

/// Each task counts down one atomic, and the last one tells the caller.
template <class Pool>
void burst(Pool& pool, const Load& load) {
  const int tasks = load.tasks / load.bursts;
  alignas(128) std::atomic<int> left{tasks};
  alignas(128) std::promise<void> done;
  const auto task = [&left, &done, length = load.task_nanoseconds] {
    work_for(length);
    // Moved, because the caller may return while `set_value` is still under way.
    if (left.fetch_sub(1) == 1) std::promise(std::move(done)).set_value();
  };
  const auto produce = [&] {
    if constexpr (requires { pool.post_all(tasks, task); }) {
      if (load.shape == Shape::batch) return pool.post_all(tasks, task);
    }
    for (int i = 0; i < tasks / load.producers; ++i) pool.post(task);
  };
  const std::future<void> finished = done.get_future();
  std::vector<std::jthread> others(static_cast<std::size_t>(load.producers - 1));
  for (auto& other : others) other = std::jthread(produce);
  produce();
  finished.wait();
}

/// Posts one task and waits for it. Returns the time from the call to the task's start.
template <class Pool>
double round_trip(Pool& pool, bool timed) {
  std::promise<double> promise;
  std::future<double> future = promise.get_future();
  pool.post([&promise, timed, start = timed ? Clock::now() : Clock::time_point()] {
    std::promise(std::move(promise)).set_value(timed ? nanoseconds_since(start) : 0);
  });
  return future.get();
}

/// Tasks come one at a time, with a pause between them in which workers may go to sleep.
template <class Pool>
double latency(Pool& pool, const Load& load) {
  std::vector<double> delays(static_cast<std::size_t>(load.tasks));
  for (double& delay : delays) {
    work_for(load.task_nanoseconds);
    delay = round_trip(pool, /*timed=*/true);
  }
  std::ranges::sort(delays);
  return delays[delays.size() * 99 / 100];
}

/// Round trips half a millisecond apart, as a server's requests might come.
template <class Pool>
double spaced_round_trips(Pool& pool, const Load& load) {
  std::vector<double> times(static_cast<std::size_t>(load.tasks));
  for (double& time : times) {
    std::this_thread::sleep_for(std::chrono::microseconds(500));
    const auto start = Clock::now();
    if constexpr (requires { pool.submit_and_get(); }) {
      pool.submit_and_get();
    } else {
      round_trip(pool, /*timed=*/false);
    }
    time = nanoseconds_since(start);
  }
  std::ranges::sort(times);
  return times[times.size() * load.percentile / 100];
}

/// Nanoseconds a task, or for `latency` and `spaced` a percentile.
template <class Pool>
double measure(const Load& load) {
  Pool pool(load);
  burst(pool, {.name = "warm-up", .tasks = 1000});
  if (load.shape == Shape::latency) return latency(pool, load);
  if (load.shape == Shape::spaced) return spaced_round_trips(pool, load);
  const auto start = Clock::now();
  if (load.shape == Shape::flood || load.shape == Shape::batch) {
    for (int i = 0; i < load.bursts; ++i) burst(pool, load);
  } else if (load.shape == Shape::promise) {
    for (int i = 0; i < load.tasks; ++i) round_trip(pool, /*timed=*/false);
  } else if (load.shape == Shape::resumptions) {
    if constexpr (requires { pool.resume_repeatedly(1); }) pool.resume_repeatedly(load.tasks);
  } else if (load.shape == Shape::then_chain) {
    if constexpr (requires { pool.run_chain(1); }) pool.run_chain(load.tasks);
  } else if constexpr (requires { pool.submit_and_get(); }) {
    for (int i = 0; i < load.tasks; ++i) pool.submit_and_get();
  }
  return nanoseconds_since(start) / load.tasks;
}

double measure_lockstep(const Load& load);
/// Ours alone: how the cost of a task depends on the length of the queue.
double measure_scaling(const Load& load);
double measure_plain(const Load& load);
double measure_asio(const Load& load);
double measure_tbb(const Load& load);

struct Cost {
  double elapsed;
  double processor;
};

/// It runs in another process, which measures its own processor time.
Cost measure_jdk(const Load& load);

}  // namespace lockstep::bench
