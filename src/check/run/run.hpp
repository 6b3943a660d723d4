// One run of a scenario, on any platform: start the clients, judge the pool at rest, and wind it
// down.
#pragma once

#include <algorithm>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "check/judge/futures_at_rest.hpp"
#include "check/run/pool_hooks.hpp"
#include "check/run/script_runner.hpp"

namespace lockstep::check {

template <TestPlatform P>
class Run {
 public:
  Run(const Scenario& scenario, Monitor* monitor) : hooks_(scenario, monitor), runner_(hooks_) {}
  Run(const Run&) = delete;
  Run& operator=(const Run&) = delete;

  /// If `play` never finished, threads are stuck in the pool and it cannot be destroyed.
  ~Run() {
    std::construct_at(&runner_.pool);
    std::construct_at(&hooks_.core);
  }

  /// Set at the first rest.
  std::string blocked;
  std::string outcome;

  void play(bool want_outcome = false) {
    runner_.make_pool();
    std::vector<typename P::Thread> clients(hooks_.scenario.clients.size());
    for (std::size_t i = 0; i < clients.size(); ++i) {
      clients[i] =
          P::start_client("client " + std::to_string(i + 1), [this, i] { runner_.perform(i); });
    }

    rest();
    blocked = waits();
    if (want_outcome) outcome = hooks_.judge.outcome(static_cast<int>(state_), hooks_.workers);
    wind_down();
    for (auto& client : clients) client.join();
    // After a failure, tasks may still be using the pool. And if one destroyed it, nobody waited.
    detail::attempt([this] { hooks_.core->threads->join_all(); });
    runner_.pool.reset();
    hooks_.core.reset();
  }

  /// Null before the pool is made and after it is gone. Use it quietly.
  [[nodiscard]] const PoolHooks<P>* hooks() const { return hooks_.core ? &hooks_ : nullptr; }
  [[nodiscard]] const Judge& judge() const { return hooks_.judge; }

  /// Call quietly, when no thread can move. `next` is when the first pending timeout is due.
  void judge_rest(detail::Instant next) {
    if (P::failed()) return;
    if (const auto breach = find_breach(next)) P::fail(*breach);
    if (hooks_.monitor != nullptr) hooks_.monitor->at_rest(hooks_.workers);
  }

 private:
  [[nodiscard]] std::string waits() const { return runner_.positions.waits(); }
  [[nodiscard]] bool any_waits() const { return runner_.positions.any_under_way(); }

  /// Frees whatever the scenario left waiting, gently at first, and judges the pool at each rest.
  void wind_down() {
    if (state_ != RunState::terminated || !blocked.empty()) {
      P::note("end of the scenario");
      if (!blocked.empty() || P::failed()) runner_.sync.release();
      {
        const typename detail::Threads<P>::Inside inside(*hooks_.core->threads,
                                                         detail::PoolCall::shutdown);
        hooks_.core->executor.shutdown();
      }
      rest();
    }
    if (!P::failed() && !any_waits()) return;
    // Each cancellation may let a script go on to another wait.
    std::string before;
    do {
      before = waits();
      free_everything();
    } while (!P::failed() && any_waits() && waits() != before);
    if (any_waits()) P::fail({"terminates", "every task is stopped or cancelled, yet " + before});
  }

  void free_everything() {
    runner_.sync.release();
    runner_.pool_steps.shutdown_now([this] {
      const typename detail::Threads<P>::Inside inside(*hooks_.core->threads,
                                                       detail::PoolCall::shutdown_now);
      return hooks_.core->executor.shutdown_now();
    });
    for (std::size_t task = 0; task < hooks_.scenario.tasks.size(); ++task) {
      if (const auto future = runner_.sync.await_receipt(task).state())
        runner_.future_steps.cancel(task, *future, /*request_stop=*/true);
    }
    P::request_stop(runner_.future_steps.last_resort);
    rest();
  }

  void rest() {
    P::await_rest();
    P::quietly([this] { judge_rest(detail::never); });
  }

  std::optional<model::Breach> find_breach(detail::Instant next) {
    FuturesAtRest<P> futures(hooks_, runner_.sync, runner_.positions, next != detail::never);
    if (auto breach = futures.judge_futures()) return breach;
    hooks_.match_failures_for_no_memory();
    const PoolState pool = hooks_.peek();
    state_ = pool.run_state;
    const detail::Sizes sizes = hooks_.core->limits.sizes();
    const bool starts_work = P::faults() == 0;
    model::Rest rest{.run_state = static_cast<int>(pool.run_state),
                     .queued = pool.queued,
                     .workers = hooks_.workers,
                     .core = std::int64_t(sizes.core),
                     .max = std::int64_t(sizes.max),
                     .floor = starts_work ? std::min<int>(lowest_core_, hooks_.peak_count) : 0,
                     .core_times_out = sizes.core_times_out,
                     .grows_first = hooks_.scenario.pool.grow_before_queueing && starts_work,
                     .terminated_hooks = hooks_.judge.terminated_hooks,
                     .timeouts_pending = next != detail::never};
    if (auto breach = judge_timers(next, rest.not_yet_due)) return breach;
    const auto& target = *hooks_.core->target;
    const auto turns =
        static_cast<std::int64_t>(target.turns_made.load() - target.turns_gone.load());
    if (auto breach = hooks_.judge.at_rest(rest, turns)) return breach;
    if (auto breach = judge_counters()) return breach;
    if (hooks_.errors_to_report != 0 || (hooks_.threads_ended_by_tasks > 0 && P::faults() == 0)) {
      return model::Breach{"one-fate", "the error handler was not told of each error exactly once"};
    }
    // A call that is under way may hold one on its stack.
    if (hooks_.moved_from_tasks != 0 && !any_waits()) {
      return model::Breach{"one-fate",
                           "the pool keeps a moved-from task, and whatever that still owns"};
    }
    return futures.judge_waits(pool);
  }

  /// With no monitor there is no ordered clock either, so no timer is pending at a rest.
  std::optional<model::Breach> judge_timers(detail::Instant next, std::int64_t& not_yet_due) const {
    if (hooks_.monitor == nullptr || !hooks_.scenario.pool.scheduled) return std::nullopt;
    not_yet_due = std::min<std::int64_t>(std::ranges::count(hooks_.monitor->queued_tags(), 0),
                                         hooks_.timeouts_under_way);
    for (const std::int64_t tag : hooks_.monitor->queued_tags()) {
      const auto task = static_cast<std::size_t>(tag - 1);
      if (tag == 0 || !is_timer(hooks_.judge.tasks[task].start.verb)) continue;
      if (hooks_.timers.due(task) >= next) {
        ++not_yet_due;
      } else if (hooks_.workers > hooks_.judge.in_task) {
        return model::Breach{
            "on-time", "a worker sleeps past the time of task " + hooks_.judge.tasks[task].name};
      } else if (is_below_core()) {
        return model::Breach{"on-time",
                             "task " + hooks_.judge.tasks[task].name +
                                 " is due and has no worker, though the pool is below core"};
      }
    }
    return std::nullopt;
  }

  [[nodiscard]] bool is_below_core() const {
    return state_ == RunState::running && P::faults() == 0 &&
           std::cmp_less(int{hooks_.workers}, hooks_.core->limits.sizes().core);
  }

  /// The fewest workers that the scenario's settings ever ask the pool to keep.
  static int lowest_core(const Scenario& scenario) {
    std::uint32_t lowest = scenario.pool.allow_core_timeout ? 0 : scenario.pool.core;
    for (std::size_t i = 0; i < scenario.scripts(); ++i) {
      for (const Step& step : scenario.script(i)) {
        if (step.verb == Verb::set_core || step.verb == Verb::set_sizes)
          lowest = std::min(lowest, step.first);
        if (step.verb == Verb::allow_core_timeout && step.first != 0) lowest = 0;
      }
    }
    return static_cast<int>(lowest);
  }

  [[nodiscard]] std::optional<model::Breach> judge_counters() const {
    const detail::WorkerCounts counts = hooks_.core->executor.count_workers();
    const int in_task = hooks_.judge.in_task;
    const std::array<std::int64_t, 4> said{std::int64_t(counts.size), std::int64_t(counts.active),
                                           std::int64_t(counts.starting_with_task),
                                           std::int64_t(counts.users_tasks)};
    const std::array<std::int64_t, 4> seen{hooks_.workers, in_task, 0,
                                           hooks_.tasks_taken - in_task};
    if (said == seen) return std::nullopt;
    const auto text = [](const std::array<std::int64_t, 4>& n) {
      using std::to_string;
      return to_string(n[0]) + " workers, " + to_string(n[1]) + " active, " + to_string(n[2]) +
             " starting and " + to_string(n[3]) + " completed";
    };
    return model::Breach{"bounded",
                         "the pool counts " + text(said) + ", but there are " + text(seen)};
  }

  PoolHooks<P> hooks_;
  ScriptRunner<P> runner_;
  const int lowest_core_ = lowest_core(hooks_.scenario);
  RunState state_ = RunState::running;
};

}  // namespace lockstep::check
