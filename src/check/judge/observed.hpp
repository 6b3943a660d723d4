// The pool of one run, and all that its hooks, tasks and callers have seen so far.
#pragma once

#include <algorithm>
#include <memory>
#include <new>

#include "check/judge/judge.hpp"
#include "check/judge/monitor.hpp"
#include "check/judge/timer_judge.hpp"
#include "check/parts/either_queue.hpp"
#include "check/parts/task_body.hpp"
#include "lockstep/scheduled_thread_pool_executor.hpp"

namespace lockstep::check {

/// What a scenario's `throw` actions, hooks and factory throw.
struct Planned : std::exception {
  [[nodiscard]] const char* what() const noexcept override { return "thrown by the scenario"; }
};

template <TestPlatform P>
class Observed {
 public:
  using Pool = BasicThreadPoolExecutor<P, EitherQueue<P>>;
  using ScheduledPool = BasicScheduledThreadPoolExecutor<P, EitherQueue<P>>;

  /// With no monitor, only the judge's promises are checked.
  Observed(const Scenario& watched, Monitor* model)
      : scenario(watched),
        judge(watched.pool, [](const model::Breach& breach) { P::fail(breach); }),
        timers(watched),
        monitor(model) {
    for (const TaskSpec& task : scenario.tasks) judge.add_task(task.name);
    for (std::size_t i = 0; i < scenario.scripts(); ++i) {
      for (const Action& action : scenario.script(i)) {
        if (action.verb == Verb::set_max || action.verb == Verb::set_sizes)
          judge.allow_max(int(action.first));
        for (const std::uint32_t task : action.started()) judge.tasks[task].start = action;
      }
    }
  }

  const Scenario& scenario;
  Judge judge;
  TimerJudge timers;
  Monitor* const monitor;
  std::shared_ptr<detail::PoolCore<P, EitherQueue<P>>> core;
  RelaxedCounter workers, peak_count, tasks_taken;
  /// Exceptions that have no caller or future to go to, less those that the error handler has had.
  RelaxedCounter errors_to_report;
  RelaxedCounter threads_ended_by_tasks, rejections, factory_throws;
  RelaxedCounter
      timeouts_under_way;  ///< Actions `with_timeout`, each of which has a timer with no tag.
  RelaxedCounter moved_from_tasks;  ///< That have yet to be destroyed.

  /// Call quietly.
  [[nodiscard]] PoolState peek() const {
    const detail::Word word = core->control.load();
    return {word.state, std::int64_t(word.count), std::int64_t(core->queue.size())};
  }

  /// A task's tag is one more than its index. Those of `invoke_all` and `invoke_any` have none.
  void refuse(std::uint32_t tag, Refusal how) {
    if (tag == 0) return;
    TaskRecord& task = judge.tasks[tag - 1];
    constexpr std::array verbs{"", " is rejected", " is taken back", " is failed"};
    if (P::tracing() && task.refusal == not_refused) P::note(task.name + verbs[how]);
    judge.refuse(task, how);
  }

  /// Call at rest. When the error handler is told `std::bad_alloc`, no task is named. Each time
  /// accounts for one task that is gone with no other fate.
  void match_failures_for_no_memory() {
    for (std::size_t i = 0; i < judge.tasks.size() && failed_for_no_memory_ > 0; ++i) {
      const TaskRecord& task = judge.tasks[i];
      const bool has_fate = task.runs != 0 || task.refusal != not_refused || task.excused != 0;
      if (task.destroyed == 0 || has_fate) continue;
      failed_for_no_memory_.add(-1);
      refuse(tag_of(i), failed);
    }
  }

  [[nodiscard]] bool is_queued(std::size_t task) const {
    return monitor != nullptr && std::ranges::count(monitor->queued_tags(), tag_of(task)) != 0;
  }

  /// The tag of a queued task from `execute` or `submit`, or 0.
  [[nodiscard]] int some_queued_task() const {
    if (monitor == nullptr || monitor->queued_tags().empty()) return 0;
    const std::int64_t tag = monitor->queued_tags().back();
    const Verb verb =
        tag == 0 ? Verb::strand : judge.tasks[static_cast<std::size_t>(tag - 1)].start.verb;
    return verb == Verb::execute || verb == Verb::submit ? static_cast<int>(tag) : 0;
  }

  /// Call when a run or a cancel ends. By the time of a rest, a worker has usually dropped such a
  /// task.
  void judge_next_run(std::size_t index) const {
    const TaskRecord& task = judge.tasks[index];
    if (!is_periodic(task.start.verb) || task.with_workers != 0 || !is_queued(index)) return;
    if (task.cancelled != 0)
      P::fail({"futures-complete", "task " + task.name + " is cancelled, yet is queued again"});
    if (task.accepted != 0 && judge.shutdown_returned != 0 &&
        !scenario.pool.periodic_after_shutdown)
      P::fail({"terminates", "task " + task.name + " is queued again after a shutdown"});
  }

  /// Call quietly, of a subtask that has not begun.
  [[nodiscard]] bool worker_could_fetch(const TaskRecord& subtask) const {
    return subtask.fetch_dropped == 0 && P::faults() == 0 && core->control.load().is_running();
  }

  [[nodiscard]] bool has_back_pressure() const {
    return scenario.pool.rejection == Policy::block ||
           scenario.pool.rejection == Policy::caller_runs;
  }

  void left_pool_code() const {
    if (monitor != nullptr) monitor->leaves(P::self());
  }

  /// For a wait of `length` that began at `start` and has just run out.
  static void judge_timeout(detail::Instant start, Timeout length, const char* promise) {
    const detail::Instant waited = quiet_now() - start;
    if (waited < length.value()) P::fail({promise, "a timed wait ended before its time"});
    if (P::clock_is_ordered() && waited > length.value())
      P::fail({promise, "a timed wait went on past its time"});
  }

  static detail::Instant quiet_now() {
    detail::Instant now{};
    P::quietly([&] { now = P::now(); });
    return now;
  }

  void error_is_reported(const std::exception_ptr& error) {
    const NotInPool ours;
    try {
      std::rethrow_exception(error);
    } catch (const ThreadStartError& failure) {
      refuse(failure.tag(), failed);
      if (P::faults() == 0) P::fail({"one-fate", "a task was failed, though no start failed"});
    } catch (const Planned&) {
      errors_to_report.add(-1);
      P::note("error handler is told");
    } catch (const std::bad_alloc&) {
      failed_for_no_memory_.add();
    } catch (...) {
      if (threads_ended_by_tasks.add(-1) >= 0) return;
      P::fail({"exception", "the error handler was told: " + detail::describe(error)});
    }
  }

 private:
  RelaxedCounter failed_for_no_memory_;
};

}  // namespace lockstep::check
