// Judges a scenario's futures, and the actions that are still waiting, when no thread can move.
#pragma once

#include <algorithm>
#include <cstddef>
#include <optional>
#include <string>

#include "check/judge/observed.hpp"
#include "check/parts/script_positions.hpp"
#include "check/parts/task_body.hpp"

namespace lockstep::check {

/// Use it quietly.
template <TestPlatform P>
class FuturesAtRest {
  using Verdict = std::optional<model::Breach>;

 public:
  FuturesAtRest(Observed<P>& seen, ScriptSync<P>& sync, const ScriptPositions& positions,
                bool timeouts_pending)
      : seen_(seen),
        judge_(seen.judge),
        sync_(sync),
        positions_(positions),
        timeouts_pending_(timeouts_pending) {}

  Verdict judge_futures() {
    for (std::size_t task = 0; task < judge_.tasks.size(); ++task) {
      TaskRecord& record = judge_.tasks[task];
      const auto future = gives_future(record.start.verb) ? sync_.peek(task).state() : nullptr;
      if (auto breach = judge_fetch(task)) return breach;
      if (!future) continue;
      if (auto breach = judge_cancelled_continuation(task, *future)) return breach;
      if (auto breach = judge_future(record, *future)) return breach;
      if (auto breach = judge_cancelled(task, *future)) return breach;
      if (auto breach = judge_continuation(record, *future)) return breach;
      if (auto breach = judge_strand(record, *future)) return breach;
    }
    if (sync_.any_unneeded_is_kept())
      return breach("no-leftovers", "a when_any is over, yet a pending future keeps it");
    return std::nullopt;
  }

  /// A wait that should have ended is the pool's fault, and not the scenario's.
  Verdict judge_waits(const PoolState& pool) {
    for (std::size_t script = 0; script < seen_.scenario.scripts(); ++script) {
      const Action* action = positions_.current_action(script);
      if (action == nullptr) continue;
      if (auto breach = judge_wait(script, *action, pool)) return breach;
      const bool heeds_stop =
          action->verb == Verb::wait_for_stop ||
          (action->verb == Verb::get_or_stop && sync_.peek(action->first).posted);
      if (!heeds_stop) continue;
      const TaskRecord& task = judge_.tasks[script - seen_.scenario.clients.size()];
      if (judge_.stop_is_due(task))
        return breach("interrupts",
                      "a stop request has been made, yet task " + task.name + " sees none");
    }
    return std::nullopt;
  }

 private:
  [[gnu::cold]] static Verdict breach(const char* promise, std::string sentence) {
    return model::Breach{promise, std::move(sentence)};
  }

  static Verdict judge_future(TaskRecord& task, const detail::Record<P>& future) {
    if (task.destroyed == 0) return std::nullopt;
    if (!future.is_done())
      return breach("futures-complete",
                    "task " + task.name + " is gone, but its future is pending for ever");
    if (task.refusal == failed && P::faults() == 0 && future.is_cancelled() && task.excused == 0)
      return breach("futures-complete",
                    "task " + task.name + " was failed, but its future does not say why");
    // Being told of a failed start through the future is a fate.
    if (task.runs == 0 && !future.is_cancelled() && P::faults() > 0 && future.error())
      task.refusal.set(failed);
    return std::nullopt;
  }

  static bool is_waiting_subtask(const TaskRecord& task) {
    return is_group(task.start.verb) && task.created != 0 && task.runs == 0 && task.destroyed == 0;
  }

  [[nodiscard]] Verdict judge_fetch(std::size_t index) const {
    const TaskRecord& task = judge_.tasks[index];
    if (!is_group(task.start.verb) || task.created == 0) return std::nullopt;
    // A fetch has the tag of the subtask that was oldest when it was made.
    if (seen_.is_queued(index) && std::ranges::none_of(judge_.tasks, is_waiting_subtask))
      return breach("no-leftovers",
                    "task " + task.name + " has begun, yet keeps its place in the queue");
    if (is_waiting_subtask(task) && seen_.workers > judge_.in_task &&
        seen_.worker_could_fetch(task))
      return breach("no-stranding",
                    "task " + task.name + " waits in its group while a worker sleeps");
    return std::nullopt;
  }

  /// The only owners of such a future are its receipt and our caller.
  Verdict judge_cancelled_continuation(std::size_t index, const detail::Record<P>& future) {
    const TaskRecord& task = judge_.tasks[index];
    if (task.start.verb != Verb::then && task.start.verb != Verb::recover) return std::nullopt;
    if (task.cancelled == 0 || future.count() <= detail::one_handle + 1) return std::nullopt;
    if (sync_.peek(task.start.first).state()->is_done() || is_followed(index)) return std::nullopt;
    return breach("no-leftovers",
                  "task " + task.name + " is cancelled, yet the future that it follows keeps it");
  }

  [[nodiscard]] bool is_followed(std::size_t task) const {
    for (std::size_t script = 0; script < seen_.scenario.scripts(); ++script) {
      for (const Action& action : seen_.scenario.script(script)) {
        if (names_two_tasks(action.verb) && std::ranges::count(action.referred(), task) != 0)
          return true;
      }
    }
    return false;
  }

  [[nodiscard]] Verdict judge_cancelled(std::size_t index, const detail::Record<P>& future) const {
    const TaskRecord& task = judge_.tasks[index];
    if (task.start.verb == Verb::await_future && task.stop_due != 0 && !may_go_on(task))
      return breach("no-leftovers",
                    "task " + task.name + " is cancelled, yet still awaits a future");
    if (!future.is_cancelled() || !task.can_be_cancelled()) return std::nullopt;
    if (task.running == 0 && task.destroyed == 0)
      return breach("futures-complete",
                    "task " + task.name + " is cancelled, yet keeps its captures");
    const bool must_leave =
        is_timer(task.start.verb) || (seen_.scenario.pool.remove_on_cancel && P::faults() == 0);
    // What is queued for a strand is its turn, which the tasks behind this one need.
    if (must_leave && task.start.verb != Verb::strand && seen_.is_queued(index))
      return breach("futures-complete",
                    "task " + task.name + " is cancelled, yet keeps its place in the queue");
    return std::nullopt;
  }

  Verdict judge_continuation(const TaskRecord& task, const detail::Record<P>& future) {
    if (!is_continuation(task.start.verb) || task.runs != 0) return std::nullopt;
    const auto source =
        task.start.verb == Verb::resume_on ? nullptr : sync_.peek(task.start.first).state();
    const bool may_be_cancelled = task.cancelled != 0 || task.stop_allowed != 0;
    if (source && !source->is_done()) {
      const bool could_not_suspend = task.start.verb == Verb::await_future && P::faults() != 0;
      if (!future.is_done() || may_be_cancelled || could_not_suspend) return std::nullopt;
      return breach("in-sequence",
                    "task " + task.name + " is done before the future that it follows");
    }
    if (task.start.verb == Verb::await_future) return judge_awaiting(task, future);
    if (was_refused_for_room(future))
      return breach("in-sequence", "task " + task.name + " was refused, and did not wait its turn");
    if (!future.is_done() && seen_.core->queue.size() == 0)
      return breach("in-sequence",
                    "task " + task.name + " could run, yet is neither queued nor done");
    const bool has_cause =
        may_be_cancelled || task.refusal == taken_back || (source && source->is_cancelled());
    if (future.is_cancelled() && !has_cause)
      return breach("in-sequence",
                    "task " + task.name + " will never run, and its future does not say why");
    return std::nullopt;
  }

  [[nodiscard]] Verdict judge_strand(const TaskRecord& task,
                                     const detail::Record<P>& future) const {
    if (task.start.verb != Verb::strand || task.runs != 0) return std::nullopt;
    if (!future.is_done()) {
      if (may_wait_for_thread()) return std::nullopt;
      return breach("in-sequence", "task " + task.name + " waits in a strand that has no turn");
    }
    const bool has_cause =
        future.is_cancelled()
            ? task.cancelled != 0 || task.stop_allowed != 0 || judge_.stop_begun != 0
            : P::faults() != 0 || task.refusal == failed || may_lose_a_turn();
    if (has_cause) return std::nullopt;
    return breach("one-fate", "a strand gave up task " + task.name + " for no reason");
  }

  /// After a shutdown, the pool does not take a turn back from a policy, or from a thread that
  /// ends.
  [[nodiscard]] bool may_lose_a_turn() const {
    return !seen_.core->control.load().is_running() &&
           (seen_.scenario.pool.rejection == Policy::discard_oldest ||
            any_task_has(Verb::end_thread) || judge_.stop_begun != 0);
  }

  /// A task of the strand, or a coroutine, which may be one too or share its thread with others.
  static bool may_hold_others_up(const TaskRecord& task) {
    return task.running != 0 &&
           (task.start.verb == Verb::strand || task.start.verb == Verb::await_future);
  }

  [[nodiscard]] bool may_wait_for_thread() const {
    return seen_.core->queue.size() != 0 || std::ranges::any_of(judge_.tasks, may_hold_others_up);
  }

  /// Of a coroutine that awaits a future: whether it has gone on, or waits only for a thread.
  [[nodiscard]] bool may_go_on(const TaskRecord& task) const {
    return task.runs != 0 || task.destroyed != 0 || may_wait_for_thread();
  }

  [[nodiscard]] bool any_task_has(Verb verb) const {
    return std::ranges::any_of(seen_.scenario.tasks,
                               [&](const TaskSpec& task) { return task.has(verb); });
  }

  /// Its source is done.
  [[nodiscard]] Verdict judge_awaiting(const TaskRecord& task,
                                       const detail::Record<P>& future) const {
    if (future.is_done() || may_go_on(task)) return std::nullopt;
    return breach("in-sequence", "task " + task.name + " awaits a future that is done");
  }

  [[nodiscard]] bool was_refused_for_room(const detail::Record<P>& future) const {
    if (!seen_.has_back_pressure() || P::faults() != 0 || !future.is_done() ||
        future.is_cancelled() || !future.error() || !seen_.core->control.load().is_running())
      return false;
    return detail::describe(future.error()).starts_with("task rejected");
  }

  /// A continuation that a timeout has cancelled ends only after the work behind it.
  [[nodiscard]] bool awaits_source(std::uint32_t index) const {
    const std::vector<std::uint32_t> chain = judge_.chain_behind(index);
    return std::any_of(chain.begin() + 1, chain.end(), [this](std::uint32_t source) {
      return judge_.tasks[source].stop_allowed != 0 && judge_.tasks[source].destroyed == 0;
    });
  }

  Verdict judge_wait(std::size_t script, const Action& action, const PoolState& pool) {
    const auto is_done = [this](std::uint32_t task) {
      const auto future = sync_.peek(task).state();
      return future && future->is_done();
    };
    const auto fails = [&](std::uint32_t task) {
      return is_done(task) && has_failed(*sync_.peek(task).state());
    };
    switch (action.verb) {
      case Verb::get:
      case Verb::get_timed:
      case Verb::get_or_stop:
        if (!is_done(action.first)) break;
        return breach("futures-complete", "a future is done, yet get still waits for it");
      case Verb::with_timeout:
        if (judge_.tasks[action.first].waiters == 0) break;
        if (pool.run_state >= RunState::stop && judge_.stop_returned != 0)
          return breach("on-time", "its timer is gone, yet with_timeout still waits");
        if (!is_done(action.first)) break;
        return breach("in-sequence", "its work is done, yet with_timeout still waits");
      case Verb::await_end:
        if (!is_done(action.first) || judge_.tasks[action.first].destroyed == 0 ||
            awaits_source(action.first))
          break;
        return breach("waits-for-all", "a task has ended, yet await_end still waits for it");
      case Verb::completion_queue:
      case Verb::when_all:
      case Verb::when_all_succeed:
      case Verb::when_any: {
        const int done = int{is_done(action.first)} + int{is_done(action.second)};
        const bool has_both = sync_.peek(action.first).posted && sync_.peek(action.second).posted;
        const bool one_is_enough =
            action.verb == Verb::when_any || (action.verb == Verb::when_all_succeed &&
                                              (fails(action.first) || fails(action.second)));
        if (!has_both || done < (one_is_enough ? 1 : 2)) break;
        return breach("in-sequence",
                      "its futures are done, yet " + seen_.scenario.text(action) + " is not");
      }
      case Verb::wait_idle:
        if (pool.queued != 0 || judge_.in_task != 0) break;
        return breach("waits-for-all", "the pool is idle, yet wait_idle still waits");
      case Verb::execute_when_room:
        if (pool.queued != 0 || judge_.tasks[action.first].waiters == 0) break;
        return breach("admission", "the queue is empty, yet execute_when_room still waits");
      case Verb::group:
      case Verb::group_cancelled:
      case Verb::group_until_error:
      case Verb::group_nested:
      case Verb::group_timed:
      case Verb::group_or_stop: return judge_group(script, action);
      default: break;
    }
    return std::nullopt;
  }

  [[nodiscard]] Verdict judge_group(std::size_t script, const Action& action) const {
    if (auto breach = judge_first_error(action)) return breach;
    bool has_one_to_run = false;
    for (const std::uint32_t index : action.started()) {
      const TaskRecord& task = judge_.tasks[index];
      if (task.running != 0 && task.running_thread == task.calling_thread)
        return judge_helping(script, index);
      if (task.created == 0) continue;
      has_one_to_run =
          has_one_to_run || (task.runs == 0 && task.destroyed == 0 && task.in_timed_wait == 0);
    }
    if (!has_one_to_run) return std::nullopt;
    return breach("waits-for-all", "a group's wait sleeps, though it has a subtask to run");
  }

  [[nodiscard]] Verdict judge_first_error(const Action& action) const {
    if (action.verb != Verb::group_until_error || P::faults() != 0) return std::nullopt;
    for (const auto& [one, other] :
         {std::pair(action.first, action.second), std::pair(action.second, action.first)}) {
      const Action* waits = positions_.current_action(seen_.scenario.clients.size() + other);
      if (judge_.tasks[one].has_thrown() && waits != nullptr && waits->verb == Verb::wait_for_stop)
        return breach("interrupts", "a subtask has thrown, yet task " + judge_.tasks[other].name +
                                        " sees no stop request");
    }
    return std::nullopt;
  }

  /// The waiter, which performs `script`, is running the subtask.
  [[nodiscard]] Verdict judge_helping(std::size_t script, std::size_t subtask) const {
    const std::size_t clients = seen_.scenario.clients.size();
    const TaskRecord& task = judge_.tasks[subtask];
    const Action* action = positions_.current_action(clients + subtask);
    if (action == nullptr || action->verb != Verb::wait_for_stop) return std::nullopt;
    const bool is_past_limit =
        (task.in_timed_wait != 0 && !timeouts_pending_) ||
        (task.start.verb == Verb::group_or_stop && judge_.tasks[script - clients].stop_due != 0);
    // Passing the limit on takes memory, and a time limit takes a thread.
    if (!is_past_limit || P::faults() != 0) return std::nullopt;
    return breach("interrupts", "a group's wait is past its limit, yet task " + task.name +
                                    " sees no stop request");
  }

  Observed<P>& seen_;
  Judge& judge_;
  ScriptSync<P>& sync_;
  const ScriptPositions& positions_;
  const bool timeouts_pending_;
};

}  // namespace lockstep::check
