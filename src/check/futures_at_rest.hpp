// Judges a scenario's futures, and the steps that are still waiting, when no thread can move.
#pragma once

#include <algorithm>
#include <cstddef>
#include <optional>
#include <string>

#include "check/pool_hooks.hpp"
#include "check/script_positions.hpp"
#include "check/task_body.hpp"

namespace lockstep::check {

/// Use it quietly.
template <TestPlatform P>
class FuturesAtRest {
  using Verdict = std::optional<model::Breach>;

 public:
  FuturesAtRest(PoolHooks<P>& hooks, ScriptSync<P>& sync, const ScriptPositions& positions)
      : hooks_(hooks), judge_(hooks.judge), sync_(sync), positions_(positions) {}

  Verdict judge_futures() {
    for (std::size_t task = 0; task < judge_.tasks.size(); ++task) {
      TaskRecord& record = judge_.tasks[task];
      const auto future = gives_future(record.start.verb) ? sync_.peek(task).state() : nullptr;
      if (!future) continue;
      if (auto breach = judge_future(record, *future)) return breach;
      if (auto breach = judge_cancelled(task, *future)) return breach;
      if (auto breach = judge_continuation(record, *future)) return breach;
    }
    return std::nullopt;
  }

  /// A wait that should have ended is the pool's fault, and not the scenario's.
  Verdict judge_waits(const PoolState& pool) {
    for (std::size_t script = 0; script < hooks_.scenario.scripts(); ++script) {
      const Step* step = positions_.current_step(script);
      if (step == nullptr) continue;
      if (auto breach = judge_wait(*step, pool)) return breach;
      const bool heeds_stop = step->verb == Verb::wait_for_stop ||
                              (step->verb == Verb::get_or_stop && sync_.peek(step->first).posted);
      if (!heeds_stop) continue;
      const TaskRecord& task = judge_.tasks[script - hooks_.scenario.clients.size()];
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

  static Verdict judge_future(TaskRecord& task, const detail::Completion<P>& future) {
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

  [[nodiscard]] Verdict judge_cancelled(std::size_t index,
                                        const detail::Completion<P>& future) const {
    const TaskRecord& task = judge_.tasks[index];
    if (!future.is_cancelled() || !task.can_be_cancelled()) return std::nullopt;
    if (task.running == 0 && task.destroyed == 0)
      return breach("futures-complete",
                    "task " + task.name + " is cancelled, yet keeps its captures");
    const bool must_leave =
        is_timer(task.start.verb) || (hooks_.scenario.pool.remove_on_cancel && P::faults() == 0);
    if (must_leave && hooks_.monitor != nullptr &&
        std::ranges::count(hooks_.monitor->queued_tags(), tag_of(index)) != 0)
      return breach("futures-complete",
                    "task " + task.name + " is cancelled, yet keeps its place in the queue");
    return std::nullopt;
  }

  Verdict judge_continuation(const TaskRecord& task, const detail::Completion<P>& future) {
    if (!is_continuation(task.start.verb) || task.runs != 0) return std::nullopt;
    const auto source =
        task.start.verb == Verb::resume_on ? nullptr : sync_.peek(task.start.first).state();
    if (source && !source->is_done()) {
      if (!future.is_done() || task.cancelled != 0) return std::nullopt;
      return breach("in-sequence",
                    "task " + task.name + " is done before the future that it follows");
    }
    if (!future.is_done() && hooks_.core->queue.size() == 0)
      return breach("in-sequence",
                    "task " + task.name + " could run, yet is neither queued nor done");
    const bool has_cause =
        task.cancelled != 0 || task.refusal == taken_back || (source && source->is_cancelled());
    if (future.is_cancelled() && !has_cause)
      return breach("in-sequence",
                    "task " + task.name + " will never run, and its future does not say why");
    return std::nullopt;
  }

  Verdict judge_wait(const Step& step, const PoolState& pool) {
    const auto is_done = [this](std::uint32_t task) {
      const auto future = sync_.peek(task).state();
      return future && future->is_done();
    };
    switch (step.verb) {
      case Verb::get:
      case Verb::get_timed:
      case Verb::get_or_stop:
        if (!is_done(step.first)) break;
        return breach("futures-complete", "a future is done, yet get still waits for it");
      case Verb::await_end:
        if (!is_done(step.first) || judge_.tasks[step.first].destroyed == 0) break;
        return breach("waits-for-all", "a task has ended, yet await_end still waits for it");
      case Verb::when_all:
      case Verb::when_any: {
        const int done = int{is_done(step.first)} + int{is_done(step.second)};
        const bool has_both = sync_.peek(step.first).posted && sync_.peek(step.second).posted;
        if (!has_both || done < (step.verb == Verb::when_all ? 2 : 1)) break;
        return breach("in-sequence",
                      "its futures are done, yet " + hooks_.scenario.text(step) + " is not");
      }
      case Verb::wait_idle:
        if (pool.queued != 0 || judge_.in_task != 0) break;
        return breach("waits-for-all", "the pool is idle, yet wait_idle still waits");
      case Verb::group: return judge_group(judge_.tasks[step.first], judge_.tasks[step.second]);
      default: break;
    }
    return std::nullopt;
  }

  static Verdict judge_group(const TaskRecord& first, const TaskRecord& second) {
    const auto runs_on_waiter = [](const TaskRecord& task) {
      return task.running != 0 && task.thread == task.calling_thread;
    };
    const auto is_queued = [](const TaskRecord& task) {
      return task.runs == 0 && task.destroyed == 0;
    };
    if (runs_on_waiter(first) || runs_on_waiter(second)) return std::nullopt;
    if (!is_queued(first) && !is_queued(second)) return std::nullopt;
    return breach("waits-for-all", "a group's wait sleeps, though it has a subtask to run");
  }

  PoolHooks<P>& hooks_;
  Judge& judge_;
  ScriptSync<P>& sync_;
  const ScriptPositions& positions_;
};

}  // namespace lockstep::check
