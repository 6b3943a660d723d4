// Judges the pool when no thread can move.
#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <utility>

#include "check/judge/futures_at_rest.hpp"

namespace lockstep::check {

template <TestPlatform P>
class PoolAtRest {
 public:
  PoolAtRest(Observed<P>& seen, ScriptSync<P>& sync, const ScriptPositions& positions)
      : seen_(seen), sync_(sync), positions_(positions) {}

  RunState state = RunState::running;  ///< At the latest rest.

  /// Call quietly. `next` is when the first pending timeout is due.
  void judge(detail::Instant next) {
    if (P::failed()) return;
    if (const auto breach = find_breach(next)) P::fail(*breach);
    if (seen_.monitor != nullptr) seen_.monitor->at_rest(seen_.workers);
  }

  /// After every task has been stopped or cancelled.
  void judge_last_waits() const {
    if (positions_.any_under_way())
      P::fail({"terminates", "every task is stopped or cancelled, yet " + positions_.waits()});
  }

 private:
  std::optional<model::Breach> find_breach(detail::Instant next) {
    FuturesAtRest<P> futures(seen_, sync_, positions_, next != detail::never);
    if (auto breach = futures.judge_futures()) return breach;
    seen_.match_failures_for_no_memory();
    const PoolState pool = seen_.peek();
    state = pool.run_state;
    const detail::Sizes sizes = seen_.core->limits.sizes();
    const bool starts_work = P::faults() == 0;
    model::Rest rest{.run_state = static_cast<int>(pool.run_state),
                     .queued = pool.queued,
                     .workers = seen_.workers,
                     .core = std::int64_t(sizes.core),
                     .max = std::int64_t(sizes.max),
                     .floor = starts_work ? std::min<int>(lowest_core_, seen_.peak_count) : 0,
                     .core_times_out = sizes.core_times_out,
                     .grows_first = seen_.scenario.pool.grow_before_queueing && starts_work,
                     .terminated_hooks = seen_.judge.terminated_hooks,
                     .timeouts_pending = next != detail::never};
    if (auto breach = judge_timers(next, rest.not_yet_due)) return breach;
    const auto& target = *seen_.core->target;
    const auto turns =
        static_cast<std::int64_t>(target.turns_made.load() - target.turns_gone.load());
    if (auto breach = seen_.judge.at_rest(rest, turns)) return breach;
    if (auto breach = judge_counters()) return breach;
    if (seen_.errors_to_report != 0 || (seen_.threads_ended_by_tasks > 0 && P::faults() == 0)) {
      return model::Breach{"one-fate", "the error handler was not told of each error exactly once"};
    }
    // A call that is under way may hold one on its stack.
    if (seen_.moved_from_tasks != 0 && !positions_.any_under_way()) {
      return model::Breach{"one-fate",
                           "the pool keeps a moved-from task, and whatever that still owns"};
    }
    return futures.judge_waits(pool);
  }

  /// With no monitor there is no ordered clock either, so no timer is pending at a rest.
  std::optional<model::Breach> judge_timers(detail::Instant next, std::int64_t& not_yet_due) const {
    if (seen_.monitor == nullptr || !seen_.scenario.pool.scheduled) return std::nullopt;
    not_yet_due = std::min<std::int64_t>(std::ranges::count(seen_.monitor->queued_tags(), 0),
                                         seen_.timeouts_under_way);
    for (const std::int64_t tag : seen_.monitor->queued_tags()) {
      const auto task = static_cast<std::size_t>(tag - 1);
      if (tag == 0 || !is_timer(seen_.judge.tasks[task].start.verb)) continue;
      if (seen_.timers.due(task) >= next) {
        ++not_yet_due;
      } else if (seen_.workers > seen_.judge.in_task) {
        return model::Breach{
            "on-time", "a worker sleeps past the time of task " + seen_.judge.tasks[task].name};
      } else if (is_below_core()) {
        return model::Breach{"on-time",
                             "task " + seen_.judge.tasks[task].name +
                                 " is due and has no worker, though the pool is below core"};
      }
    }
    return std::nullopt;
  }

  [[nodiscard]] bool is_below_core() const {
    return state == RunState::running && P::faults() == 0 &&
           std::cmp_less(int{seen_.workers}, seen_.core->limits.sizes().core);
  }

  /// The fewest workers that the scenario's settings ever ask the pool to keep.
  static int lowest_core(const Scenario& scenario) {
    std::uint32_t lowest = scenario.pool.allow_core_timeout ? 0 : scenario.pool.core;
    for (std::size_t i = 0; i < scenario.scripts(); ++i) {
      for (const Action& action : scenario.script(i)) {
        if (action.verb == Verb::set_core || action.verb == Verb::set_sizes)
          lowest = std::min(lowest, action.first);
        if (action.verb == Verb::allow_core_timeout && action.first != 0) lowest = 0;
      }
    }
    return static_cast<int>(lowest);
  }

  [[nodiscard]] std::optional<model::Breach> judge_counters() const {
    const detail::WorkerCounts counts = seen_.core->executor.count_workers();
    const int in_task = seen_.judge.in_task;
    const std::array<std::int64_t, 4> said{std::int64_t(counts.size), std::int64_t(counts.active),
                                           std::int64_t(counts.starting_with_task),
                                           std::int64_t(counts.users_tasks)};
    const std::array<std::int64_t, 4> seen{seen_.workers, in_task, 0, seen_.tasks_taken - in_task};
    if (said == seen) return std::nullopt;
    const auto text = [](const std::array<std::int64_t, 4>& n) {
      using std::to_string;
      return to_string(n[0]) + " workers, " + to_string(n[1]) + " active, " + to_string(n[2]) +
             " starting and " + to_string(n[3]) + " completed";
    };
    return model::Breach{"bounded",
                         "the pool counts " + text(said) + ", but there are " + text(seen)};
  }

  Observed<P>& seen_;
  ScriptSync<P>& sync_;
  const ScriptPositions& positions_;
  const int lowest_core_ = lowest_core(seen_.scenario);
};

}  // namespace lockstep::check
