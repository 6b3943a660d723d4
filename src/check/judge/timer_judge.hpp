// `on-time`: when each timer of a scenario is due, and whether its runs keep to that.
#pragma once

#include <atomic>
#include <chrono>
#include <cstddef>
#include <optional>
#include <vector>

#include "check/parts/relaxed_counter.hpp"
#include "check/scenario/scenario.hpp"
#include "model/promises.hpp"

namespace lockstep::check {

/// Times are read just before the pool reads its own. So with the ordered clock they are the
/// pool's, and otherwise no later than the pool's. Any thread may call any function.
class TimerJudge {
 public:
  using Time = std::chrono::nanoseconds;
  static constexpr std::chrono::milliseconds period{10};
  /// A periodic task throws in this run, so that every scenario ends.
  static constexpr int last_run = 3;

  explicit TimerJudge(const Scenario& scenario)
      : scenario_(scenario), timers_(scenario.pool.scheduled ? scenario.tasks.size() : 0) {}

  void scheduled(std::size_t task, Verb how, Time now);
  /// The scheduled pool's own `shutdown` has begun, or its destructor.
  void shutdown_begins(Time now, bool destroys);

  [[nodiscard]] std::optional<model::Breach> run_begins(std::size_t task, Time now, bool exact);
  void run_ends(std::size_t task, Time now);

  [[nodiscard]] int runs(std::size_t task) const { return timers_[task].runs; }
  [[nodiscard]] Time due(std::size_t task) const { return Time(timers_[task].due.load(relaxed)); }
  /// Whether a shutdown has begun that may drop a timer which runs once.
  [[nodiscard]] bool may_drop_delayed() const { return delayed_end_.load(relaxed) != no_end; }

 private:
  static constexpr auto relaxed = std::memory_order_relaxed;
  static constexpr Time::rep no_end = Time::max().count();

  struct Timer {
    std::atomic<Time::rep> due{0};
    RelaxedCounter how, runs;
  };

  const Scenario& scenario_;
  std::vector<Timer> timers_;
  /// No run that is due later than this may begin.
  std::atomic<Time::rep> delayed_end_{no_end}, periodic_end_{no_end};
};

}  // namespace lockstep::check
