// The promises, as judgements on what a user of the pool can see. The checker, the stress test
// and the conformance kit all use these.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "model/model.hpp"

namespace lockstep::model {

/// Tokens store these by position: add to the end.
inline constexpr std::array<std::string_view, 14> promise_names{
    "one-fate", "no-stranding", "admission",     "bounded",     "core-floor",
    "monotone", "terminates",   "quiet-end",     "interrupts",  "futures-complete",
    "on-time",  "in-sequence",  "waits-for-all", "no-leftovers"};

struct Breach {
  std::string promise;
  std::string sentence;
};

/// Where a task goes first.
enum class Route : std::uint8_t { new_worker, queue, reject };

struct PoolAtCall {
  bool running;
  std::int64_t count, core, max;
  bool queue_takes;  ///< It has room, or it hands off and a worker waits.
  bool grows_first = false;
};

/// `admission`, for a call that races with nothing.
constexpr Route expected_route(const PoolAtCall& pool) {
  if (!pool.running) return Route::reject;
  if (pool.count < (pool.grows_first ? pool.max : pool.core)) return Route::new_worker;
  if (pool.queue_takes) return Route::queue;
  return pool.count < pool.max ? Route::new_worker : Route::reject;
}

/// What became of one task.
struct Fate {
  int runs = 0;
  bool refused = false;  ///< Rejected, taken back or failed: someone was told that it will not run.
  bool excused = false;  ///< Cancelled while it may already have been starting.
  bool over = false;     ///< The pool no longer has it.
};

inline std::optional<Breach> judge(const Fate& fate, const std::string& task) {
  const auto breach = [&](const char* what) { return Breach{"one-fate", "task " + task + what}; };
  if (fate.runs > 1) return breach(" ran twice");
  if (fate.runs == 1 && fate.refused)
    return breach(" ran, though its caller was told it would not");
  if (fate.over && fate.runs == 0 && !fate.refused && !fate.excused) {
    return breach(" never ran, and nobody was told");
  }
  return std::nullopt;
}

/// The pool when no thread can take a step.
struct Rest {
  int run_state = running;
  std::int64_t queued = 0;
  std::int64_t workers = 0;
  std::int64_t in_task = 0;
  std::int64_t core = 0;
  std::int64_t max = 1;
  std::int64_t ceiling = 1;  ///< The highest maximum there has been.
  std::int64_t floor = 0;    ///< Core workers that the pool has had and must still have.
  bool core_times_out = false;
  bool grows_first = false;  ///< And no thread start has failed.
  int terminated_hooks = 0;
  int awaiting_termination = 0;
  bool timeouts_pending = false;  ///< No thread can move until the clock does.
  std::int64_t not_yet_due = 0;   ///< Of the queued tasks.
};

inline std::optional<Breach> judge(const Rest& rest) {
  using std::to_string;
  const std::int64_t idle = rest.workers - rest.in_task;
  const auto queued = [&](const char* how) {
    const std::string tasks =
        rest.queued == 1 ? "a task is" : to_string(rest.queued) + " tasks are";
    return Breach{"no-stranding", tasks + " left in the queue " + how};
  };
  if (rest.queued > 0) {
    if (rest.workers == 0) return queued("with no worker, and none will ever start");
    if (idle > 0 && rest.queued > rest.not_yet_due) return queued("while a worker sleeps");
    if (rest.grows_first && rest.run_state == running && rest.workers < rest.max) {
      return queued("though the pool should have grown");
    }
  }
  if (rest.workers > rest.ceiling) {
    return Breach{"bounded", to_string(rest.workers) + " workers are alive, above the maximum"};
  }
  if (rest.run_state != running && rest.in_task + rest.not_yet_due == 0 &&
      rest.run_state != terminated) {
    return Breach{"terminates", "the pool is shut down and no task runs, yet it never terminates"};
  }
  if (rest.terminated_hooks != (rest.run_state == terminated ? 1 : 0)) {
    return Breach{"terminates",
                  "the terminated hook ran " + to_string(rest.terminated_hooks) + " times"};
  }
  if (rest.run_state == terminated && rest.awaiting_termination > 0) {
    return Breach{"terminates", "the pool has terminated, yet await_termination still waits"};
  }
  if (rest.run_state == running && rest.workers < rest.floor) {
    return Breach{"core-floor", "the pool shrank to " + to_string(rest.workers) + " of its " +
                                    to_string(rest.floor) + " core workers"};
  }
  if (idle > rest.max) return Breach{"core-floor", "more workers are idle than the maximum size"};
  const std::int64_t minimum = rest.core_times_out ? 0 : rest.core;
  if (rest.run_state == running && !rest.timeouts_pending && idle > minimum) {
    return Breach{"core-floor", "an idle worker that should retire stays for ever"};
  }
  return std::nullopt;
}

}  // namespace lockstep::model
