// What a user of the pool could write down about a run, and the promises judged from it. The
// checker, the stress test and the conformance kit all tell it the same events.
#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <optional>
#include <string>

#include "check/parts/relaxed_counter.hpp"
#include "check/scenario/scenario.hpp"
#include "model/promises.hpp"

namespace lockstep::check {

enum Refusal : std::uint8_t { not_refused, rejected, taken_back, failed };

struct TaskRecord {
  std::string name;
  RelaxedCounter created, destroyed, runs, returned, results_taken;
  RelaxedCounter after_shutdown;  ///< Its call began after a shutdown had returned.
  RelaxedCounter accepted;
  RelaxedCounter refusal;
  RelaxedCounter excused;      ///< It may or may not run.
  RelaxedCounter turned_away;  ///< It is with the rejection handler, or stayed there.
  RelaxedCounter given_to_worker;
  RelaxedCounter stop_allowed;  ///< Someone has asked to cancel it with a stop request.
  RelaxedCounter stop_due;      ///< And that call has returned true.
  RelaxedCounter cancelled;     ///< A call to cancel it has returned true.
  RelaxedCounter running;
  RelaxedCounter with_workers;  ///< That are between its two hooks.
  RelaxedCounter running_thread;
  RelaxedCounter calling_thread;  ///< That put it in a group.
  RelaxedCounter fetch_dropped;   ///< It is a subtask, and the pool will not come for it.
  RelaxedCounter in_timed_wait;   ///< It is a subtask, and its group's wait has a time limit.
  RelaxedCounter
      waiters;  ///< Actions `with_timeout` and `execute_when_room` that wait on its account.
  RelaxedCounter queued_at_return;  ///< The tag of a plain task that was queued when it returned.
  RelaxedCounter said_to_be_over;   ///< By `wait_idle`.
  Action start;                     ///< The action that gives it to the pool.

  [[nodiscard]] bool has_thrown() const { return runs != 0 && running == 0 && returned == 0; }
  /// Whether it follows the future of task `start.first`.
  [[nodiscard]] bool has_source() const {
    return info(start.verb).operand == Operand::future_and_new_task;
  }
  /// Cancelling a coroutine's future does not reach the task that resumes it.
  [[nodiscard]] bool can_be_cancelled() const { return !is_coroutine(start.verb); }
};

/// Any thread may call any function but `add_task`. Those that return nothing give a breach to the
/// `Report` at once.
class Judge {
 public:
  using Report = std::function<void(const model::Breach&)>;

  Judge(const PoolSpec& pool, Report report);

  TaskRecord& add_task(std::string name);
  /// Says that the maximum size may be set to this, now or later.
  void allow_max(int max) { ceiling_.raise_to(max); }

  // One task's life, in order.
  void call_begins(TaskRecord& task) const;
  void call_returned(TaskRecord& task) const;
  void refuse(TaskRecord& task, Refusal how) const;
  /// `task` is null if the worker cannot tell which it has.
  void worker_takes(TaskRecord* task);
  void task_runs(TaskRecord& task) const;
  void worker_finishes() { in_task.add(-1); }

  /// Ask before the task reads its token, and pass the answer on afterwards.
  [[nodiscard]] bool stop_is_due(const TaskRecord& task) const;
  void stop_was_read(const TaskRecord& task, bool due, bool seen) const;

  void terminated_hook_runs();
  void await_termination_succeeded() const;

  /// The task, the one whose future it follows, and so on.
  [[nodiscard]] std::vector<std::uint32_t> chain_behind(std::uint32_t task) const {
    std::vector chain{task};
    while (tasks[chain.back()].has_source() && chain.size() < tasks.size())
      chain.push_back(tasks[chain.back()].start.first);
    return chain;
  }

  /// When no thread can move. `rest` has what only the caller can know; the rest is filled in here.
  /// `turns` of the queued tasks are those of strands, which take no room.
  [[nodiscard]] std::optional<model::Breach> at_rest(model::Rest rest,
                                                     std::int64_t turns = 0) const;

  /// Each task's fate, the run state and the worker count.
  [[nodiscard]] std::string outcome(int run_state, int workers) const;

  [[nodiscard]] int ceiling() const { return ceiling_; }

  std::deque<TaskRecord> tasks;
  RelaxedCounter in_task, terminated_hooks;
  RelaxedCounter shutdown_returned, stop_begun, stop_returned;
  RelaxedCounter awaiting_termination, awaiting_room, workers_awaiting_room;

 private:
  void judge_fate(const TaskRecord& task) const;
  [[nodiscard]] bool has_room(const model::Rest& rest) const;

  const PoolSpec pool_;
  const Report report_;
  RelaxedCounter ceiling_;  ///< The highest maximum size that may have been set.
};

}  // namespace lockstep::check
